"""An extension's sources: what load_inline would write, with the lines of the Python file."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernvet.calling import read_source, read_text

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """One translation unit."""

    path: Path  # a relative one is written into the build's folder
    text: str

    @property
    def is_cuda(self) -> bool:
        return self.path.suffix in (".cu", ".cuh")


@dataclass(frozen=True)
class Extension:
    name: str
    units: list[Unit]
    host_flags: list[str]
    cuda_flags: list[str]
    link_flags: list[str]
    include_folders: list[Path]
    is_python_module: bool = True

    def text_of(self, unit: Unit) -> str:
        """With the text of the extension's own headers."""
        files = {unit.path: unit.text}
        pending = [unit.path]
        while pending:
            path = pending.pop()
            beside = [path.parent] if path.is_absolute() else []
            for name in INCLUDE.findall(files[path]):
                places = (folder / name for folder in beside + self.include_folders)
                header = next((place.resolve() for place in places if place.is_file()), None)
                if header and header not in files:
                    files[header] = read_text(header)
                    pending.append(header)
        return "\n".join(files.values())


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


def line_name(path: Path) -> str:
    """As a #line directive spells it."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[\r\n]", "?", str(path))) + '"'


def with_origin(text: str, origin: Path | None) -> str:
    """Adds #line directives, so that errors and faults name a line of the Python file."""
    if origin is None or 'R"' in text:  # a directive would become part of a raw string
        return text
    lines, origin_lines = text.split("\n"), read_source(origin).split("\n")
    numbers = find_lines(lines, origin_lines)
    if len(lines) == 1 and text:  # a short source shares its line with Python code
        places = [at for at, line in enumerate(origin_lines, 1) if text in line]
        numbers = {0: places[0]} if places else {}
    name = line_name(origin)
    marked: list[str] = []
    expected = None
    for index, line in enumerate(lines):
        number = numbers.get(index)
        is_continued = index > 0 and lines[index - 1].rstrip().endswith("\\")
        if number not in (None, expected) and not is_continued:
            marked.append(f"#line {number} {name}")
            expected = number
        # A directive is lost within a comment or a skipped branch, so the next line repeats it.
        may_be_lost = "*/" in line or re.match(r"\s*#\s*(el|endif)", line)
        expected = None if expected is None or may_be_lost else expected + 1
        marked.append(line)
    return "\n".join(marked)


def module_definition(functions: Sequence[str], wrapped: bool) -> list[str]:
    form = "torch::wrap_pybind_function({})" if wrapped else "{}"
    return [
        '#line 1 "the bindings of load_inline"',
        "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {",
        *(f'm.def("{name}", {form.format(name)}, "{name}");' for name in functions),
        "}",
    ]
