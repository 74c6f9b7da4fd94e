"""The lines of C++ that a user wrote, from which a program may have put a source together.

They are those of the strings in its Python files, and of the source files that it has read.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kernvet import folder_copy
from kernvet.calling import SOURCE_SUFFIXES, read_source, read_text
from kernvet.errors import Faulty
from kernvet.store import PACKAGE

# Unlike tokenize, this takes an f-string whole in every version of Python.
COMMENT_OR_STRING = re.compile(
    r"""#[^\n]*|(?P<prefix>\b[A-Za-z]{1,2})?(?P<quote>"{3}|'{3}|"|')"""
    r"(?P<body>(?:\\.|[^\\])*?)(?P=quote)",
    re.DOTALL,
)
ESCAPE_OR_BREAK = re.compile(r"(\\.|\n)", re.DOTALL)
CONCATENATION = re.compile(r"[\s+\\]*")
# Without what Python's escapes and formats double or drop.
TOKEN = re.compile(r"\w+|[^\w\s\\{}%]")

Tokens = tuple[str, ...]


class Place(NamedTuple):
    file: Path
    number: int
    tokens: Tokens


def tokens_of(line: str) -> Tokens:
    """Empty for a line without a word, which would match anywhere."""
    return tuple(TOKEN.findall(line)) if re.search(r"\w", line) else ()


def string_pieces(source: str) -> Iterator[tuple[int, str]]:
    """The values of its strings, in pieces with their line numbers. A line break is a piece."""
    number, counted, end = 1, 0, 0
    for found in COMMENT_OR_STRING.finditer(source):
        if not CONCATENATION.fullmatch(source, end, found.start()):
            yield number, "\n"
        end = found.end()
        if not found["quote"]:
            continue
        number += source.count("\n", counted, found.start())
        counted = end
        is_raw = "r" in (found["prefix"] or "").lower()
        escapes = {"\\\n": "\n"} if is_raw else {"\\\n": "", "\\n": "\n", "\\t": " "}
        for piece in ESCAPE_OR_BREAK.split(found["body"]):
            yield number, escapes.get(piece, piece)
            number += piece.count("\n")
    yield number, "\n"


def string_lines(source: str) -> Iterator[tuple[int, str]]:
    """A line that is joined from several has the number of the first."""
    first, line = 0, ""
    for number, piece in string_pieces(source):
        if piece == "\n":
            yield first, line
            line = ""
        else:
            first = first if line.strip() else number
            line += piece


def places_in(file: Path) -> list[Place]:
    try:
        if file.suffix in SOURCE_SUFFIXES:
            lines = list(enumerate(read_text(file).split("\n"), 1))
        else:
            lines = list(string_lines(read_source(file)))
    except (OSError, Faulty):
        return []
    return [Place(file, number, tokens) for number, line in lines if (tokens := tokens_of(line))]


def as_saved(path: Path) -> Path:
    """The user's own file, if this is the sandbox's copy of one."""
    is_copy = any(path.is_relative_to(folders.copy) for folders in folder_copy.entered)
    return folder_copy.original_of(path) if is_copy else path


def calling_file() -> Path | None:
    """The innermost on the stack that is not ours."""
    files = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(None))
    path = next((file for file in files if not file.is_relative_to(PACKAGE)), Path())
    return as_saved(path.absolute()) if path.is_file() else None


def modules_near(file: Path) -> Iterator[Path]:
    """Those imported from its folder or below, but for an environment that lies there."""
    folders = tuple(f"{at.parent}/" for at in (file, folder_copy.copy_of(file)))
    for module in list(sys.modules.values()):
        name = vars(module).get("__file__") if hasattr(module, "__dict__") else None
        if isinstance(name, str) and name.endswith(".py") and name.startswith(folders):
            path = as_saved(Path(name))
            if "site-packages" not in path.parts[len(file.parent.parts) :]:
                yield path


class Writings:
    """`scratch` has the folders of what is generated, which is gone when the user looks."""

    def __init__(self, *scratch: Path) -> None:
        self.foreign = (PACKAGE, *scratch)
        self.read: dict[str, None] = {}
        self.searchers: set[int] = set()  # the threads in `places`, whose reads are our own

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """An audit hook."""
        if event != "open" or threading.get_ident() in self.searchers:
            return
        if isinstance(arguments[0], str | os.PathLike):
            name = os.fsdecode(arguments[0])
            if name.endswith(SOURCE_SUFFIXES) and arguments[2] & os.O_ACCMODE == os.O_RDONLY:
                self.read[os.path.abspath(name)] = None

    def places(self) -> list[Place]:
        """The likelier files come first."""
        caller = calling_file()
        files = [as_saved(Path(name)) for name in reversed(self.read.copy())]
        files = [file for file in files if not any(map(file.is_relative_to, self.foreign))]
        if caller:
            files = [caller, *files, *modules_near(caller)]
        self.searchers.add(threading.get_ident())
        try:
            return [place for file in dict.fromkeys(files) for place in places_in(file)]
        finally:
            self.searchers.remove(threading.get_ident())
