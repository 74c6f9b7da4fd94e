"""What the sandbox denies would work on the candidate's own machine, so it is no fault of its own.

It is seen as it is attempted, since the candidate may catch the error and go another way.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from kernvet import folder_copy, lacks
from kernvet.errors import Unsupported

STREAMS = (os.devnull, "/dev/stdout", "/dev/stderr")
ADVICE = "it may write beside itself, in its home and in TMPDIR; --no-sandbox lifts the limit"


def written_path(event: str, arguments: tuple[Any, ...]) -> str | None:
    path = arguments[0]
    if isinstance(path, int):
        return None
    if event == "open":
        return os.fsdecode(path) if arguments[2] & os.O_ACCMODE != os.O_RDONLY else None
    return None if os.path.lexists(path) else os.fsdecode(path)


def install(*writable: Path) -> None:
    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "os.mkdir", "os.symlink", "os.link") or not folder_copy.entered:
            return
        if event in ("os.symlink", "os.link"):
            lacks.stop(Unsupported("it makes a link, which only --no-sandbox allows"))
        path = written_path(event, arguments)
        if path is None or path in STREAMS:
            return
        if not any(map(Path(path).resolve().is_relative_to, writable)):
            lacks.stop(Unsupported(f"it writes {path}, which the sandbox denies; {ADVICE}"))

    sys.addaudithook(watch)
