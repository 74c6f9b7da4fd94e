"""Reads where a compiler found fault, and decides whose fault it is."""

from __future__ import annotations

import ctypes
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernvet import folder_copy
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.virtual import toolchain
from kernvet.virtual.sources import CUTLASS_HEADER, GENERATED, INCLUDE, Sources
from kernvet.virtual.workshop import Run, Workshop

# nvcc writes FILE(LINE), and other compilers FILE:LINE:COLUMN.
LOCATED = re.compile(
    r"^(?P<file>\S.*?)(?:\((?P<line>\d+)\)|:(?P<row>\d+)(?::\d+)?): "
    r"(?:fatal |catastrophic )?error(?: #\S+)?: (?P<message>.*)\n?(?P<quoted>.*)",
    re.MULTILINE,
)
LOCATED_IN_PTX = re.compile(r"^ptxas (?:.*, line \d+; )?(?:error|fatal) *: (.*)", re.MULTILINE)
TOOLKIT_HEADER = re.compile(
    r"(cublas(_v2|Lt)?|cudnn\w*|cufft|curand(_kernel)?|cusolver\w+|cusparse\w*|nccl|nvrtc|nvml"
    r"|nvToolsExt|Python|kittens)\.(h|cuh)$|(pybind11|nvtx3|flashinfer)/"
)
PYTORCH_SYMBOL = re.compile(r"(\w+ )*(at|c10|caffe2|torch|pybind11|kernvet)::|_?(TH)?Py|THP")

# The only words of a compiler's that are read. They spare a broken source the minutes of a second
# failure; any other words lead to that second build, which then decides.
UNKNOWN_NAME = re.compile(
    r"""identifier "(\w+)" is undefined|has no member (?:named )?["'](\w+)["']"""
    r"|'(\w+)' (?:was not declared|has not been declared|is not a member|in namespace"
    r"|does not name)"
)
SYNTAX = re.compile(
    r"expected (an? |')|missing (closing|terminating)|unrecognized token|stray |unterminated "
    r"|invalid preprocessing|#include expects|redefinition of|.* has already been de"
)


class DoesNotBuild(Faulty, RuntimeError):
    """PyTorch raises a RuntimeError, and a candidate may catch just that."""


@dataclass(frozen=True)
class Complaint:
    """A log's first error."""

    message: str
    file: str = ""
    line: str = ""
    quoted: str = ""  # the source line that the compiler shows
    is_in_ptx: bool = False

    @staticmethod
    def read(run: Run) -> Complaint:
        log = run.stderr + run.stdout
        if found := LOCATED.search(log):
            line = found["line"] or found["row"]
            return Complaint(found["message"], found["file"], line, found["quoted"])
        if found := LOCATED_IN_PTX.search(log):
            return Complaint(f"ptxas: {found[1]}", is_in_ptx=True)
        return Complaint(log.strip()[:600])

    def __str__(self) -> str:
        if not self.file:
            return self.message
        located = f"{Path(self.file).name}:{self.line}: {self.message}"
        code = re.sub(r"^\s*(\d+ \|)?\s*", "", self.quoted)[:160]
        return f"{located}, in `{code}`" if code and self.file in GENERATED else located

    def holds_with_real_headers(self, real_text: Callable[[], str]) -> bool:
        """Whether PyTorch's own headers, preprocessed in `real_text`, could not have mended it."""
        if unknown := UNKNOWN_NAME.search(self.message):
            name, text = "".join(unknown.groups("")), real_text()
            return bool(text) and not re.search(rf"\b{name}\b", text)
        if not SYNTAX.match(self.message) or "::" in self.quoted:
            return False
        macros = set(re.findall(r"^#define ([A-Za-z]\w*)", real_text(), re.MULTILINE))
        return bool(macros) and macros.isdisjoint(re.findall(r"\w+", self.quoted))


def absent_headers(preprocess: Callable[[str], Run], sources: Sources) -> list[str]:
    """`preprocess` runs the compiler on a text, with the folders that the sources are given."""
    beside = {path.parent for files in sources.files.values() for path in files}
    names = [
        name
        for name in dict.fromkeys(INCLUDE.findall(sources.text))
        if re.fullmatch(r"[\w./+-]+", name)
        and not any(folder_copy.can_read(at / name) for at in beside if at.is_absolute())
    ]
    tests = (f'#if !__has_include("{name}")\n"absent {name}"\n#endif\n' for name in names)
    return re.findall(r'^"absent (.*)"', preprocess("".join(tests)).stdout, re.MULTILINE)


def explain_header(name: str, sources: Sources) -> Exception:
    absent = sources.extension.headers.absent
    if CUTLASS_HEADER.match(name):
        return MissingTool(
            f"it needs CUTLASS's header {name}, which was not found; add it with "
            f"`{shlex.quote(sys.executable)} -m pip install --no-deps nvidia-cutlass`, or set "
            "CUTLASS_PATH to a checkout"
        )
    if TOOLKIT_HEADER.match(name):
        return MissingTool(f"it needs the header {name}, which is not installed")
    if absent or f'"{name}"' in sources.text:
        cause = f"; {folder_copy.explain_absence(absent[0])}" if absent else ""
        return Unsupported(f"it needs the header {name}, which is missing{cause}")
    return DoesNotBuild(f"does not compile: there is no header {name}")


def explain_error(complaint: Complaint, sources: Sources) -> Exception:
    """An error in the source is its own, unless it was written for another CUTLASS."""
    if sources.borrows_cutlass():
        own = folder_copy.original_of(sources.extension.headers.absent[0].absolute())
        return MissingTool(
            f"it does not compile with the installed CUTLASS, in place of {own}: {complaint}"
        )
    return DoesNotBuild(f"does not compile: {complaint}")


def symbols(workshop: Workshop, files: Sequence[str], kind: str, folder: Path) -> list[str]:
    """Those of one kind, in the letters of nm."""
    table = workshop.run(["nm", "--portability", *files], folder).stdout.splitlines()
    rows = (line.split() for line in table)
    return [row[0].partition("@")[0] for row in rows if row[1:2] == [kind]]


def defines(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except AttributeError:
        return False
    return True


def explain_loading(workshop: Workshop, library: Path, error: Exception) -> Exception:
    """Looks for a symbol that nothing in this process defines."""
    providers = [ctypes.CDLL(name) for name in (None, *toolchain.link_flags("torch_python"))]
    for name in symbols(workshop, [str(library)], "U", library.parent):
        if any(defines(provider, name) for provider in providers):
            continue
        symbol = workshop.run(["c++filt", name], library.parent).stdout.strip()
        if PYTORCH_SYMBOL.match(symbol) or symbol.startswith("_Z"):
            return Unsupported(f"it uses {symbol}, which the virtual device's PyTorch lacks")
        explained = workshop.rules.explain_missing(symbol)
        return DoesNotBuild(str(explained)) if isinstance(explained, Faulty) else explained
    return Unsupported(f"{library.name} cannot be loaded: {error}")
