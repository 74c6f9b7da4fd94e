"""Why a kernel or a problem could not be run. Any other exception is the fault of its code."""

import linecache
import re
import traceback
from pathlib import Path


class Faulty(Exception):
    """The problem, the command line, or the code that was being loaded is wrong."""


class WrongShape(Faulty):
    """The code returns a tensor of another shape than its output's."""


class WrongDtype(Faulty):
    """The code returns a tensor of another type than its output's."""


class Overwritten(Faulty):
    """A call changes a tensor that an earlier one returned."""


class Unsupported(Exception):
    """It needs something that kernvet does not implement. The verdict is undecided."""


class MissingTool(Exception):
    """It needs a compiler or a package that this machine lacks. The verdict is undecided."""


class LibraryCall(Exception):
    """It calls a vendor's library that cannot run on this device. The verdict is undecided."""


class Refusal(Exception):
    """The candidate says in so many words that it does not take this shape."""


def fence_in(error: SyntaxError) -> str:
    """Names the likely cause if a model's whole answer was saved as the source."""
    lines = linecache.getlines(error.filename or "")
    for number, line in enumerate(lines, 1):
        if re.match(r" *(```|~~~)", line) and (number == 1 or number >= (error.lineno or 0)):
            return f"\nline {number} is a Markdown code fence; give only the code inside"
    return ""


def describe(error: BaseException, source: Path) -> str:
    """The exception, after the last line of `source` that it came through."""
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {type(error).__name__}: {error.msg}{fence_in(error)}"
    text = str(error).strip()
    text = text if len(text) < 700 else f"{text[:350]} ... {text[-350:]}"
    if not isinstance(error, Faulty | Unsupported | MissingTool | LibraryCall | Refusal):
        text = f"{type(error).__name__}: {text}" if text else type(error).__name__
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(source)]
    return f"line {lines[-1]}: {text}" if lines else text
