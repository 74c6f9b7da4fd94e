"""Helion and Inductor write Triton code to files of their own. A fault must name the user's line.

An adapter says where a generated file came from, and `relocate` writes that into its kernels' PTX.
"""

from __future__ import annotations

import contextlib
import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

FILE = re.compile(r'^(\s*\.file\s+)(\d+)\s+"(.*)"', re.MULTILINE)
PLACE = re.compile(r"(\.loc|inlined_at)\s+(\d+)\s+(\d+)\s+(\d+)")


@dataclass(frozen=True)
class Origin:
    file: str
    lines: dict[int, int]  # from some lines of the generated file; each holds until the next

    def line_of(self, generated: int) -> int:
        earlier = [line for line in self.lines if line <= generated]
        return self.lines[max(earlier, default=min(self.lines))]


Finder = Callable[[Path], Origin | None]

finders: list[Finder] = []


@contextlib.contextmanager
def finding(finder: Finder) -> Iterator[None]:
    finders.insert(0, finder)
    try:
        yield
    finally:
        finders.remove(finder)


def find_lines(lines: Sequence[str], origin: Sequence[str]) -> dict[int, int]:
    """From a line's index to its number in the origin. Lines that Python changed are left out."""
    stripped = [[line.strip() for line in text] for text in (lines, origin)]
    matcher = difflib.SequenceMatcher(None, stripped[0], stripped[1], autojunk=False)
    return {
        block.a + offset: block.b + offset + 1
        for block in matcher.get_matching_blocks()
        for offset in range(block.size)
        if len(stripped[0][block.a + offset]) > 1  # a blank or a brace matches anywhere
    }


def _quoted(path: str) -> str:
    return "".join(
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}"
        for byte in path.encode(errors="surrogateescape")
    )


def _unquoted(text: str) -> Path:
    raw = text.encode().decode("unicode_escape").encode("latin-1")
    return Path(raw.decode(errors="surrogateescape"))


def relocate(ptx: str) -> str:
    """Columns are dropped, so all that a line has become counts as one statement."""
    found: dict[str, Origin] = {}

    def rename(file: re.Match[str]) -> str:
        origin = next(filter(None, (find(_unquoted(file[3])) for find in finders)), None)
        if not origin or not origin.lines:
            return file[0]
        found[file[2]] = origin
        return f'{file[1]}{file[2]} "{_quoted(origin.file)}"'

    def move(place: re.Match[str]) -> str:
        word, file, line, _ = place.groups()
        if file not in found or line == "0":
            return place[0]
        return f"{word} {file} {found[file].line_of(int(line))} 0"

    renamed = FILE.sub(rename, ptx)
    return PLACE.sub(move, renamed) if found else ptx
