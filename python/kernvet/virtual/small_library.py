"""Lays out a small stand-in for the dearest parts of the C++ library.

With the thin headers, two thirds of a build go on reading <string>, <optional> and their like, four
times over. Most extensions use next to nothing of them. What native/small/ has behaves as in the
real library, and what it lacks does not compile, after which the real one decides.
"""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from kernvet.virtual import thin_headers, toolchain
from kernvet.virtual.sources import INCLUDE, Sources

# <cmath> would bring in much of the library, for Bessel functions and their like.
FLAGS = ["-D_GLIBCXX_BITS_SPECFUN_H"]

REPLACED = {"algorithm", "functional", "iosfwd", "iostream", "ostream", "sstream", "stdexcept"}
REPLACED |= {"optional", "string", "string_view", "vector"}
# These do not need the real ones.
KEPT = re.compile(
    r"[\w.]+\.(h|cuh)|c(assert|float|limits|math|std(def|int|io|lib)|string)"
    r"|limits|tuple|type_traits|utility|torch/headeronly/util/\w+\.h"
)
# Sure failures, and a directive with which a missing name could go unnoticed.
BEYOND = re.compile(
    r"\bnamespace[\s:]+std\b|\bc(out|err)\b|KERNVET_WANTS_PYTHON|cooperative_groups"
)


def cannot_forget(text: str) -> bool:
    """Any part brings all the others, as PyTorch's headers do, and would hide a lost #include."""
    has_pytorch = any(map(thin_headers.stand_in_of, INCLUDE.findall(text)))
    return has_pytorch or not re.search(r"\bstd\b", text)


def may_do(sources: Sources) -> bool:
    text = "\n".join([sources.text, *thin_headers.wanted_by(sources.text)])
    if not all(cannot_forget(sources.text_of(unit)) for unit in sources.files):
        return False
    return not BEYOND.search(text) and all(
        name in REPLACED or KEPT.fullmatch(name) or thin_headers.stand_in_of(name)
        for name in INCLUDE.findall(text)
    )


def write(folder: Path) -> None:
    """Adds to a folder that goes first on the search path."""
    parts = sorted((toolchain.NATIVE / "small").iterdir())
    (folder / "small").mkdir(exist_ok=True)
    for path in parts:
        shutil.copyfile(path, folder / "small" / path.name)
    for name in REPLACED:
        (folder / name).write_text("".join(f'#include "small/{path.name}"\n' for path in parts))
