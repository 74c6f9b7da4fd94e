"""Compiles an extension by the quickest route that will do.

The first has the thin headers and a small C++ library, and its failures mean nothing. The second
has the thin headers and the real library, and the last has PyTorch's own headers.
"""

from __future__ import annotations

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernvet.errors import MissingTool, Unsupported
from kernvet.virtual import complaints, flags, small_library, thin_headers, toolchain
from kernvet.virtual.complaints import Complaint, DoesNotBuild
from kernvet.virtual.sources import INCLUDE, LIBRARY_HEADER, Extension, Sources, Unit, line_name
from kernvet.virtual.workshop import Run, Workshop

SMALL, THIN, STOCK = "small", "thin", "stock"

# As torch.utils.cpp_extension passes them. They decide which code compiles, and to what.
PYTORCH_NVCC_FLAGS = [
    *("-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__"),
    *("-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"),
    "--expt-relaxed-constexpr",
]
# What libc10_cuda and libtorch_cuda define.
CUDA_SYMBOL = re.compile(r"_ZNK?\d+(c10|at|torch)(4cuda|6detail\d+empty\w*_cuda)")
CUTLASS_FILE = re.compile(r"/include/(cutlass|cute)/")
LASTING_FAILURES = {kind.__name__: kind for kind in (DoesNotBuild, MissingTool, Unsupported)}


class NeedsStock(Exception):
    """The thin headers did not do, and the source may well be right."""

    def __init__(self, reason: str, unit: Unit | None = None) -> None:
        super().__init__(reason)
        self.unit = unit


class Build:
    """One extension by one route, in a folder named after all that goes into it."""

    def __init__(self, workshop: Workshop, sources: Sources, route: str) -> None:
        self.workshop, self.sources, self.route = workshop, sources, route
        self.extension, self.rules = sources.extension, workshop.rules
        self.architecture = workshop.setting.architecture
        place = workshop.folder_for((sources.ingredients(workshop.scratch), self.architecture))
        self.folder = place.with_name(f"{place.name}-{route}")
        self.library = self.folder / "extension.so"
        self.failure = place.with_suffix(".failure")

    def write(self, name: str | Path, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")

    def run(self, command: list[str]) -> Run:
        return self.workshop.run(command, self.folder)

    def run_twice(self, command: list[str]) -> Run:
        """A failure at no line of a source counts only if it repeats: it may be a kill."""
        run = self.run(command)
        if run.returncode != 0 and not Complaint.read(run).file:
            run = self.run(command)
        return run

    def past_the_shell(self, words: list[str]) -> list[str]:
        """Flags for nvcc's host compiler, which reads them from a file if they are not plain."""
        if all(map(self.rules.is_plain, words)) and not words[0].startswith("-iquote"):
            return words
        text = "\n".join(re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) for word in words)
        name = hashlib.sha256(ascii(text).encode()).hexdigest()[:16] + ".rsp"
        self.write(name, text)
        return ["-Xcompiler", f"@{name}"]

    def own_flags(self, unit: Unit) -> list[str]:
        if unit.is_cuda:
            return list(flags.without_target(self.extension.cuda_flags))
        return [flag for flag in self.extension.host_flags if not flags.DROPPED.fullmatch(flag)]

    def compiler(self, unit: Unit) -> list[str]:
        """The command, but for the extension's own flags."""
        extension, workshop = self.extension, self.workshop
        given = extension.cuda_flags if unit.is_cuda else extension.host_flags
        common = [
            f"-DTORCH_EXTENSION_NAME={extension.name}",
            *("-DTORCH_API_INCLUDE_EXTENSION_H", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-w"),
            flags.standard(given, toolchain.standard_flag()),
            toolchain.abi_flag(),
        ]
        folders = [f"-I{folder}" for folder in extension.headers.folders] + toolchain.header_flags()
        if not unit.is_cuda:
            toolkit = (f"-idirafter{folder}" for folder in workshop.toolkit_headers())
            return [workshop.host_compiler(), "-fPIC", *common, *folders, *toolkit]
        return [
            *(workshop.nvcc(), "-x", "cu", "-Xcompiler", "-fPIC", *common),
            *self.past_the_shell(folders),
            *flags.for_architecture(self.architecture),
            *PYTORCH_NVCC_FLAGS,
        ]

    def try_text(self, unit: Unit, text: str, *more: str) -> Run:
        """Compiles a canary as it would the unit."""
        self.write("canary.cpp", text)
        return self.run([*self.compiler(unit), *more, "canary.cpp"])

    def library_includes(self, unit: Unit) -> str:
        names = INCLUDE.findall(self.sources.text_of(unit))
        wanted = (name for name in names if thin_headers.stand_in_of(name) or name == "Python.h")
        return "".join(f"#include <{name}>\n" for name in wanted)

    def real_headers(self, unit: Unit) -> str:
        """What the unit would include from PyTorch, with the macros; empty if that fails."""
        keep_macros = ["-Xcompiler", "-dD"] if unit.is_cuda else ["-dD"]
        run = self.try_text(unit, self.library_includes(unit), *keep_macros, "-E")
        return run.stdout if run.returncode == 0 else ""

    def blame_flags(self, complaint: Complaint, unit: Unit) -> Exception:
        """For a failure at no line: an empty source tells whether its flags are the cause."""
        if self.try_text(unit, "", "-c", *self.own_flags(unit)).returncode == 0:
            return MemoryError(f"the compiler ends with no error in the source: {complaint}")
        if self.try_text(unit, "", "-c").returncode == 0:
            return DoesNotBuild(f"does not compile: {complaint}")
        return MissingTool(f"the compiler does not work: {complaint}")

    def blame(self, complaint: Complaint, unit: Unit, command: list[str]) -> Exception:
        self.workshop.require_room()
        if complaint.is_in_ptx:
            return complaints.explain_error(complaint, self.sources)
        if not complaint.file:
            return self.blame_flags(complaint, unit)
        if self.run([*command, "-E", "-o", "preprocessed"]).returncode != 0:
            absent = complaints.absent_headers(lambda t: self.try_text(unit, t, "-E"), self.sources)
            if absent:
                return complaints.explain_header(absent[0], self.sources)
        if self.sources.borrows_cutlass() and CUTLASS_FILE.search(complaint.file):
            return complaints.explain_error(complaint, self.sources)
        is_own = self.sources.owns(complaint.file)
        if self.route == THIN:
            if not (is_own and complaint.holds_with_real_headers(lambda: self.real_headers(unit))):
                return NeedsStock(str(complaint), unit)
        elif not is_own and not self.libraries_compile(unit):
            return MissingTool(f"the compiler fails outside the extension's code: {complaint}")
        return complaints.explain_error(complaint, self.sources)

    def libraries_compile(self, unit: Unit) -> bool:
        """Whether their headers do alone, so that an error in one comes of how it is used."""
        if unit not in self.sources.files:
            return False  # the unit is ours
        names = filter(LIBRARY_HEADER.match, INCLUDE.findall(self.sources.text_of(unit)))
        text = "".join(f"#include <{name}>\n" for name in names)
        return self.try_text(unit, text, "-c").returncode == 0

    def lay_out(self, unit: Unit, stem: str) -> list[str]:
        """Returns its command. The headers that are generated for it lie in the folder `stem`."""
        program, *words = self.compiler(unit)
        source = unit.path
        if not source.is_absolute():
            self.write(source, unit.text)
        elif unit.is_cuda and not self.rules.is_plain(f"{source}{source.resolve()}"):
            words += self.past_the_shell([f"-iquote{source.parent}"])
            source = Path(f"{stem}.cu")
            self.write(source, f"#line 1 {line_name(unit.path)}\n{unit.text}")
        if self.route != STOCK:
            thin_headers.write(self.folder / stem, self.sources.text_of(unit))
        if self.route == SMALL:
            small_library.write(self.folder / stem)
            words += small_library.FLAGS
        return [program, f"-I{stem}", *words, *self.own_flags(unit), str(source)]

    def compile(self, unit: Unit, stem: str) -> str:
        command = self.lay_out(unit, stem)
        run = self.run_twice([*command, "-c", "-o", f"{stem}.o"])
        if run.returncode != 0:
            raise self.blame(Complaint.read(run), unit, command)
        return f"{stem}.o"

    def blame_linker(self, complaint: Complaint, linker: list[str], files: list[str]) -> Exception:
        self.workshop.require_room()
        if self.run([*linker, *files]).returncode == 0:
            return MissingTool(f"it links with what this machine lacks: {complaint}")
        if all(self.run([*linker, file]).returncode == 0 for file in files):
            return DoesNotBuild(f"does not link: {complaint}")
        return MissingTool(f"the linker does not work: {complaint}")

    def link(self, objects: list[str]) -> None:
        undefined = complaints.symbols(self.workshop, objects, "U", self.folder)
        if self.route == STOCK and any(map(CUDA_SYMBOL.match, undefined)):
            (self.folder / "cuda_symbols").mkdir(exist_ok=True)
            self.write("cuda_symbols/unanswered.h", toolchain.allocator_overrides())
            symbols = Unit(toolchain.NATIVE / "cuda_symbols.cpp", "")
            objects = [*objects, self.compile(symbols, "cuda_symbols")]
        if stubs := self.rules.stubs(undefined):
            objects = [*objects, self.compile(Unit(Path("stubs.cpp"), stubs), "stubs")]
        libraries = ["c10", "torch_cpu", "torch", "torch_python"] if self.route == STOCK else []
        # The thin headers' names are also those of symbols in PyTorch's libraries.
        linker = [self.workshop.host_compiler(), "-shared", "-Wl,-Bsymbolic", "-o", "partial.so"]
        files = [*objects, *toolchain.link_flags(*libraries)]
        given = (flag for flag in self.extension.link_flags if not self.workshop.is_answered(flag))
        run = self.run_twice([*linker, *files, *given])
        if run.returncode != 0:
            raise self.blame_linker(Complaint.read(run), linker, files)
        (self.folder / "partial.so").replace(self.library)

    def make(self, first: Unit | None = None) -> None:
        """`first` is the unit most likely to fail."""
        self.folder.mkdir(parents=True, exist_ok=True)
        units = sorted(self.extension.units, key=lambda unit: (unit != first, not unit.is_cuda))
        self.link([self.compile(unit, f"unit{index}") for index, unit in enumerate(units)])

    def try_at_once(self) -> bool:
        """Compiles two units at a time, and blames nobody if one fails."""
        self.folder.mkdir(parents=True, exist_ok=True)
        units = {f"unit{index}": unit for index, unit in enumerate(self.extension.units)}
        commands = [[*self.lay_out(units[stem], stem), "-c", "-o", f"{stem}.o"] for stem in units]
        with ThreadPoolExecutor(2) as pool:
            if any(run.returncode != 0 for run in pool.map(self.run, commands)):
                return False
        self.link([f"{stem}.o" for stem in units])
        return True


def suits_small(build: Build) -> bool:
    """What it links with would have been compiled against the real library."""
    is_alone = all(map(build.workshop.is_answered, build.extension.link_flags))
    may_tell = build.rules.may_probe_library(build.sources.text)
    return is_alone and not may_tell and small_library.may_do(build.sources)


def make_any(small: Build, thin: Build, stock: Build) -> Build:
    if suits_small(small) and small.try_at_once():
        return small
    tell, name = thin.workshop.tell, thin.extension.name
    try:
        if uncovered := thin_headers.uncovered(thin.sources.text):
            raise NeedsStock(f"it includes <{uncovered[0]}>")
        if thin.sources.uses_cutlass:
            tell(f"building {name} with CUTLASS, which may take minutes")
        thin.make()
        return thin
    except NeedsStock as failure:
        tell(f"building {name} with PyTorch's own headers, which takes minutes: {failure}")
        suspect = failure.unit
    stock.make(suspect)
    return stock


def build(workshop: Workshop, extension: Extension) -> Build:
    """Once for a verification, whether it succeeds or fails."""
    sources = Sources(extension, workshop.searched_folders())
    small, thin, stock = (Build(workshop, sources, route) for route in (SMALL, THIN, STOCK))
    with workshop.compiling():
        for earlier in (small, thin, stock):
            if earlier.library.exists():
                return earlier
        if thin.failure.exists():
            kind, message = json.loads(thin.failure.read_text())
            raise LASTING_FAILURES[kind](message)
        try:
            return make_any(small, thin, stock)
        except tuple(LASTING_FAILURES.values()) as error:
            thin.failure.write_text(json.dumps([type(error).__name__, str(error)]))
            if isinstance(error, DoesNotBuild):  # the candidate may say nothing, and fall back
                workshop.tell(f"the extension {extension.name} {error}")
            raise
