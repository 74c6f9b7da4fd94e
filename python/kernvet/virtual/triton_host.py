"""Makes the builds of Triton's own host code quick.

Triton compiles its driver with a C compiler, and up to version 3.6 a launcher for each signature
too. Nearly all of that time goes on two headers and on optimising, which the virtual GPU has no use
for. The headers are precompiled by the first trusted process that builds, which is the canary.
"""

from __future__ import annotations

import contextlib
import functools
import os
import platform
import subprocess
import types
from pathlib import Path
from typing import Any

import triton
from triton.runtime import build

from kernvet.store import fingerprint

HEADERS = '#include "cuda.h"\n#define PY_SSIZE_T_CLEAN\n#include <Python.h>\n'


def precompile(header: Path, command: list[str]) -> None:
    """With those of the command's flags that the result must agree with."""
    flags = [word for word in command if word.startswith(("-I", "-D", "-f"))]
    partial = header.with_suffix(f".{os.getpid()}")
    partial.write_text(HEADERS)
    subprocess.run([command[0], *flags, "-x", "c-header", partial, "-o", f"{partial}.gch"])
    os.replace(f"{partial}.gch", f"{header}.gch")
    partial.replace(header)


def run_compiler(prepared: Path, command: list[str], **settings: Any) -> None:
    header = (
        prepared / f"triton-{fingerprint([command[0], triton.__file__, triton.__version__], [])}.h"
    )
    with contextlib.suppress(OSError):  # a worker may not write there
        if not header.exists():
            precompile(header, command)
    quick = [*command, "-O0", "-include", str(header)]
    if subprocess.call(quick, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) != 0:
        subprocess.check_call(command, **settings)


def hasten(prepared: Path) -> None:
    replaced = {"check_call": functools.partial(run_compiler, prepared)}
    build.subprocess = types.SimpleNamespace(**vars(subprocess) | replaced)
    # The stock key runs `file` on the interpreter, in every process.
    build.platform_key = platform.machine
