"""Reads what a compiler, the linker or the loader said, and decides whose fault it is."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.virtual.rules import Rules

# nvcc writes FILE(LINE), and other compilers FILE:LINE:COLUMN.
LOCATED = re.compile(
    r"^(?P<file>\S.*?)(?:\((?P<line>\d+)\)|:(?P<row>\d+)(?::\d+)?): "
    r"(?:fatal |catastrophic )?error(?: #\S+)?: (?P<message>.*)\n?(?P<quoted>.*)",
    re.MULTILINE,
)
UNLOCATED = re.compile(r"^.*(error|fatal|multiple definition|cannot find).*", re.MULTILINE)
EXHAUSTION = re.compile(
    r"^\S.*(No space left on device|memory exhausted|out of memory|Killed|File size limit"
    r"|Too many open files|died due to signal|signal terminated program|terminated with signal)",
    re.MULTILINE,
)
MISSING_FILE = re.compile(r"(\S+): No such file or directory")
TOOLKIT_HEADER = re.compile(
    r"(cublas(_v2|Lt)?|cudnn|cufft|curand(_kernel)?|cusolver\w+|cusparse|nccl|nvrtc|Python)\.h$"
    r"|(cute|cutlass|pybind11)/"
)
UNKNOWN_NAME = re.compile(
    r"""identifier "(\w+)" is undefined|has no member (?:named )?["'](\w+)["']"""
    r"|'(\w+)' (?:was not declared|has not been declared|is not a member|in namespace"
    r"|does not name)"
)
SYNTAX = re.compile(
    r"expected (an? |')|missing (closing|terminating)|unrecognized token|stray |unterminated "
    r"|invalid preprocessing|#include expects|redefinition of|.* has already been de"
)
# These come before any header is read, or after all have done their part.
WHATEVER_THE_HEADERS = re.compile(
    r"unrecognized command|Unknown option|^ptxas|multiple definition|cannot find -l"
)
PYTORCH_SYMBOL = re.compile(r"(\w+ )*(at|c10|caffe2|torch|pybind11|kernvet)::|_?(TH)?Py|THP")


@dataclass(frozen=True)
class Complaint:
    """A log's first error."""

    log: str
    message: str
    file: str = ""
    line: str = ""
    quoted: str = ""  # the source line that the compiler shows

    @staticmethod
    def read(log: str) -> Complaint:
        if found := LOCATED.search(log):
            line = found["line"] or found["row"]
            return Complaint(log, found["message"], found["file"], line, found["quoted"])
        found = UNLOCATED.search(log)
        return Complaint(log, found[0] if found else log.strip()[:600])

    def holds_with_real_headers(self, own_files: set[str], real_text: Callable[[], str]) -> bool:
        """Whether PyTorch's own headers, preprocessed in `real_text`, could not have mended it."""
        if not self.file:
            return bool(WHATEVER_THE_HEADERS.search(self.message))
        if self.file not in own_files:
            return False
        if MISSING_FILE.match(self.message):
            return True
        if unknown := UNKNOWN_NAME.search(self.message):
            name, text = "".join(unknown.groups("")), real_text()
            return bool(text) and not re.search(rf"\b{name}\b", text)
        if not SYNTAX.match(self.message) or "::" in self.quoted:
            return False
        macros = set(re.findall(r"^#define ([A-Za-z]\w*)", real_text(), re.MULTILINE))
        return bool(macros) and macros.isdisjoint(re.findall(r"\w+", self.quoted))

    def error(self, own_files: set[str]) -> Exception:
        if exhausted := EXHAUSTION.search(self.log):
            return MemoryError(
                f"the compiler was ended, or ran out of disk or memory: {exhausted[0]}"
            )
        missing = MISSING_FILE.match(self.message)
        if missing and TOOLKIT_HEADER.match(missing[1]):
            return MissingTool(f"it needs the header {missing[1]}, which is not installed")
        place = f"{Path(self.file).name}:{self.line}: " if self.file else ""
        is_instantiated = re.search("required from|instantiation of|in expansion of", self.log)
        if self.file in own_files or is_instantiated or WHATEVER_THE_HEADERS.search(self.message):
            return Faulty(f"does not compile: {place}{self.message}")
        return MissingTool(
            f"the compiler fails outside the extension's code: {place}{self.message}"
        )


def demangle(symbol: str) -> str:
    if not shutil.which("c++filt"):
        return symbol
    return subprocess.run(["c++filt", symbol], capture_output=True, text=True).stdout.strip()


def explain_loading(error: Exception, rules: Rules) -> Exception:
    """`error` has the words of Python's importer, or of the system's loader."""
    if "does not define module export function" in str(error):
        return Faulty("the extension has neither `functions` nor a PYBIND11_MODULE of its name")
    found = re.search(r"undefined symbol: (\w+)", str(error))
    if not found:
        return Unsupported(f"the extension cannot be loaded: {error}")
    symbol = demangle(found[1])
    if PYTORCH_SYMBOL.match(symbol) or symbol.startswith("_Z"):
        return Unsupported(f"it uses {symbol}, which the virtual device's PyTorch lacks")
    return rules.explain_missing(symbol)
