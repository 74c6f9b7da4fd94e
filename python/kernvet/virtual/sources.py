"""An extension's sources: what load_inline would write, and the headers that those read."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernvet import folder_copy
from kernvet.calling import read_text

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)
CUTLASS_HEADER = re.compile(r"(cutlass|cute)/")
LIBRARY_HEADER = re.compile(r"(ATen|c10|torch|pybind11|cutlass|cute|cub|thrust|cuda)/")
GENERATED = HOST_UNIT, CUDA_UNIT = "main.cpp", "cuda.cu"  # as load_inline names them


@dataclass(frozen=True)
class Unit:
    """One translation unit."""

    path: Path  # a relative one is written into the build's folder
    text: str

    @property
    def is_cuda(self) -> bool:
        return self.path.suffix in (".cu", ".cuh")


@dataclass(frozen=True)
class Headers:
    """The folders of headers that a candidate names."""

    folders: list[Path]
    absent: list[Path]  # on this machine, or closed by the sandbox

    @staticmethod
    def locate(names: Sequence[str], toolkit: Sequence[Path]) -> Headers:
        """Those of the toolkit are searched in any case."""
        known = {folder.resolve() for folder in toolkit}
        places = {Path(name): folder_copy.find(Path(name)) for name in names}
        return Headers(
            [place for place in places.values() if place and place.resolve() not in known],
            [path for path, place in places.items() if not place],
        )


def files_of(unit: Unit, folders: Sequence[Path]) -> dict[Path, str]:
    """The texts of a unit and of the headers that it includes, but for those of large libraries."""
    files = {unit.path: unit.text}
    pending = [unit.path]
    while pending:
        path = pending.pop()
        beside = [path.parent] if path.is_absolute() else []
        for name in INCLUDE.findall(files[path]):
            searched = [Path(name).parent] if Path(name).is_absolute() else [*beside, *folders]
            places = [] if LIBRARY_HEADER.match(name) else [at / name for at in searched]
            header = next((at.resolve() for at in places if folder_copy.can_read(at)), None)
            if header and header.is_file() and header not in files:
                files[header] = read_text(header)
                pending.append(header)
    return files


@dataclass(frozen=True)
class Extension:
    name: str
    units: list[Unit]
    host_flags: list[str]
    cuda_flags: list[str]
    link_flags: list[str]
    headers: Headers
    is_python_module: bool = True


class Sources:
    """All that an extension's units read of its own."""

    def __init__(self, extension: Extension, searched: Sequence[Path]) -> None:
        self.extension = extension
        folders = [*extension.headers.folders, *searched]
        self.files = {unit: files_of(unit, folders) for unit in extension.units}
        self.text = "\n".join(map(self.text_of, extension.units))
        self.uses_cutlass = any(map(CUTLASS_HEADER.match, INCLUDE.findall(self.text)))

    def text_of(self, unit: Unit) -> str:
        return "\n".join(self.files.get(unit, {}).values())

    def borrows_cutlass(self) -> bool:
        """Whether it names a CUTLASS that is not here, and may get another version."""
        headers = self.extension.headers
        has_own = any((folder / "cutlass/cutlass.h").is_file() for folder in headers.folders)
        return self.uses_cutlass and bool(headers.absent) and not has_own

    def owns(self, file: str) -> bool:
        """Whether a compiler's name for a file is that of a unit, a header or the Python file."""
        paths = {path for files in self.files.values() for path in files}
        is_marked = re.search(rf"^#line \d+ {re.escape(line_name(Path(file)))}", self.text, re.M)
        return bool(is_marked) or Path(file) in paths or Path(file).resolve() in paths

    def ingredients(self, scratch: Path) -> object:
        """What a build depends on. Each worker has another scratch folder to write sources in."""
        extension = self.extension
        return (
            (extension.name, extension.is_python_module),
            (extension.host_flags, extension.cuda_flags, extension.link_flags),
            [(unit.path.name, list(files.values())) for unit, files in self.files.items()],
            [folder for folder in extension.headers.folders if not folder.is_relative_to(scratch)],
        )


def line_name(path: Path) -> str:
    """As a #line directive spells it."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[\r\n]", "?", str(path))) + '"'


def module_definition(functions: Sequence[str], wrapped: bool) -> list[str]:
    form = "torch::wrap_pybind_function({})" if wrapped else "{}"
    return [
        '#line 1 "the bindings of load_inline"',
        "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {",
        *(f'm.def("{name}", {form.format(name)}, "{name}");' for name in functions),
        "}",
    ]
