"""Compiles an extension: against the thin headers if they will do, else against PyTorch's own."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kernvet.errors import MissingTool
from kernvet.virtual import thin_headers, toolchain
from kernvet.virtual.complaints import Complaint
from kernvet.virtual.rules import Rules
from kernvet.virtual.sources import INCLUDE, Extension, Unit, line_name

if TYPE_CHECKING:
    from kernvet.virtual import Setting

THIN, STOCK = "thin", "stock"

# As torch.utils.cpp_extension passes them. They decide which code compiles, and to what.
PYTORCH_NVCC_FLAGS = [
    *("-D__CUDA_NO_HALF_OPERATORS__", "-D__CUDA_NO_HALF_CONVERSIONS__"),
    *("-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "-D__CUDA_NO_HALF2_OPERATORS__"),
    "--expt-relaxed-constexpr",
]
# The target and the form of the device code are ours to choose. Each of these takes a value.
TARGET_FLAG = re.compile(
    r"(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code|-Xfatbin|-ccbin"
    r"|--compiler-bindir|--compress-mode|-rdc|--relocatable-device-code|--?std|-t|--threads)(=.*)?"
)
FORWARDING_FLAG = re.compile(r"-X[a-z]+|--[a-z]+-options")
DROPPED_FLAG = re.compile(r"-G|--device-debug|-lineinfo|--generate-line-info|--?std=.*")
RUNTIME_LIBRARY = re.compile(r"cuda|cudart\w*|c10_cuda|torch_cuda")


class NeedsStock(Exception):
    """The thin headers did not do, and the source may well be right."""

    def __init__(self, unit: Unit | None) -> None:
        self.unit = unit


def without_target(flags: list[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        if found := TARGET_FLAG.fullmatch(word):
            if not found[2]:
                next(words, None)
        elif FORWARDING_FLAG.fullmatch(word):
            yield from (word, next(words, ""))
        elif not DROPPED_FLAG.fullmatch(word):
            yield word


class Build:
    """One extension by one route, in a folder named after all that goes into it."""

    def __init__(self, setting: Setting, extension: Extension, route: str) -> None:
        self.setting, self.extension, self.route = setting, extension, route
        self.rules = Rules(setting)
        texts = [extension.text_of(unit) for unit in extension.units]
        key = hashlib.sha256(ascii((extension, texts, setting.architecture)).encode()).hexdigest()
        self.folder = setting.work.absolute() / "extensions" / f"{key[:24]}-{route}"
        self.library = self.folder / "extension.so"
        self.is_possible = route == STOCK or not any(map(thin_headers.uncovered, texts))
        self.own_files = {str(unit.path) for unit in extension.units}
        named = re.findall(r'^#line \d+ "(.*)"', "\n".join(texts), re.MULTILINE)
        self.own_files.update(re.sub(r"\\(.)", r"\1", name) for name in named)

    def write(self, name: str | Path, text: str) -> None:
        (self.folder / name).write_text(text, encoding="utf-8", errors="surrogateescape")

    def run_twice(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        """A failure at no line of a source counts only if it repeats: it may be a kill."""
        run = self.run(command)
        if run.returncode != 0 and not Complaint.read(run.stderr + run.stdout).file:
            run = self.run(command)
        if run.returncode < 0:
            raise MemoryError(f"the compiler was killed by signal {-run.returncode}")
        return run

    def past_the_shell(self, flags: list[str]) -> list[str]:
        """Flags for nvcc's host compiler, which reads them from a file if they are not plain."""
        if all(map(self.rules.is_plain, flags)) and not flags[0].startswith("-iquote"):
            return flags
        text = "\n".join(re.sub(r"""[\s'"\\]""", r"\\\g<0>", flag) for flag in flags)
        name = hashlib.sha256(ascii(text).encode()).hexdigest()[:16] + ".rsp"
        self.write(name, text)
        return ["-Xcompiler", f"@{name}"]

    def run(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        settings = os.environ | {"LC_ALL": "C", "TMPDIR": "."}
        try:
            return subprocess.run(
                command,
                cwd=self.folder,
                env=settings,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise MissingTool(f"{command[0]} cannot be run: {error.strerror}") from None

    def toolkit_headers(self) -> list[Path]:
        if not self.setting.nvcc:
            return []
        home = self.setting.nvcc.resolve().parents[1]
        return [home / "include", *home.glob("targets/*/include"), home / "include/cccl"]

    def compiler(self, unit: Unit) -> list[str]:
        extension = self.extension
        common = [
            f"-DTORCH_EXTENSION_NAME={extension.name}",
            *("-DTORCH_API_INCLUDE_EXTENSION_H", "-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE", "-w"),
            toolchain.standard_flag(),
            toolchain.abi_flag(),
        ]
        folders = [f"-I{folder}" for folder in extension.include_folders] + toolchain.header_flags()
        if not unit.is_cuda:
            toolkit = (f"-idirafter{folder}" for folder in self.toolkit_headers())
            flags = (flag for flag in extension.host_flags if not DROPPED_FLAG.fullmatch(flag))
            return [toolchain.host_compiler(), "-fPIC", *common, *folders, *toolkit, *flags]
        if not self.setting.nvcc:
            raise MissingTool("nvcc was not found: put it on PATH, or set KERNVET_NVCC")
        number = self.setting.architecture
        target = f"compute_{number}{'a' if number == 90 else ''}"
        return [
            *(str(self.setting.nvcc), "-x", "cu", "-Xcompiler", "-fPIC", *common),
            *self.past_the_shell(folders),
            *("-gencode", f"arch={target},code={target}", "-lineinfo", "--no-compress"),
            *PYTORCH_NVCC_FLAGS,
            *without_target(extension.cuda_flags),
        ]

    def real_headers(self, unit: Unit) -> str:
        """What the unit would include from PyTorch, with the macros; empty if that fails."""
        names = INCLUDE.findall(self.extension.text_of(unit))
        lines = [f"#include <{name}>\n" for name in names if name in thin_headers.STAND_IN_OF]
        (self.folder / "includes.cpp").write_text("".join(lines))
        keep_macros = ["-Xcompiler", "-dD"] if unit.is_cuda else ["-dD"]
        run = self.run([*self.compiler(unit), *keep_macros, "-E", "includes.cpp"])
        return run.stdout if run.returncode == 0 else ""

    def complain(self, log: str, unit: Unit | None) -> Exception:
        complaint = Complaint.read(log)
        if self.route == THIN and not complaint.holds_with_real_headers(
            self.own_files, lambda: self.real_headers(unit) if unit else ""
        ):
            (self.folder / "log").write_text(log, encoding="utf-8")
            return NeedsStock(unit)
        return complaint.error(self.own_files)

    def compile(self, unit: Unit, stem: str) -> str:
        program, *flags = self.compiler(unit)
        source = unit.path
        if not source.is_absolute():
            self.write(source, unit.text)
        elif unit.is_cuda and not self.rules.is_plain(f"{source}{source.resolve()}"):
            flags += self.past_the_shell([f"-iquote{source.parent}"])
            source = Path(f"{stem}.cu")
            self.write(source, f"#line 1 {line_name(unit.path)}\n{unit.text}")
        if self.route == THIN:
            thin_headers.write(self.folder / stem, self.extension.text_of(unit))
            flags.insert(0, f"-I{stem}")
        run = self.run_twice([program, *flags, "-c", str(source), "-o", f"{stem}.o"])
        if run.returncode != 0:
            raise self.complain(run.stderr + run.stdout, unit)
        return f"{stem}.o"

    def is_answered(self, flag: str) -> bool:
        """Whether it names a library whose calls the stand-in runtime or the stubs answer."""
        name = flag.removeprefix("-l")
        return name != flag and (
            bool(RUNTIME_LIBRARY.fullmatch(name)) or self.rules.is_vendor_library(name)
        )

    def link(self, objects: list[str]) -> None:
        undefined = self.run(["nm", "--undefined-only", *objects]).stdout.split()
        if self.route == STOCK and any(
            re.match(r"_ZNK?\d+(c10|at|torch)4cuda", name) for name in undefined
        ):
            symbols = Unit(toolchain.NATIVE / "cuda_symbols.cpp", "")
            objects = [*objects, self.compile(symbols, "cuda_symbols")]
            undefined.append("cublasCreate_v2")
        if stubs := self.rules.stubs(undefined):
            objects = [*objects, self.compile(Unit(Path("stubs.cpp"), stubs), "stubs")]
        libraries = ["c10", "torch_cpu", "torch", "torch_python"] if self.route == STOCK else []
        # Another worker may be building too, and must never load half a file.
        partial = f"partial-{os.getpid()}.so"
        command = [
            # The thin headers' names are also those of symbols in PyTorch's libraries.
            *(toolchain.host_compiler(), "-shared", "-Wl,-Bsymbolic", "-o", partial, *objects),
            *toolchain.link_flags(*libraries),
            *(flag for flag in self.extension.link_flags if not self.is_answered(flag)),
        ]
        run = self.run_twice(command)
        if run.returncode != 0:
            raise self.complain(run.stderr, None)
        (self.folder / partial).replace(self.library)

    def make(self, first: Unit | None = None) -> None:
        """`first` is the unit most likely to fail."""
        self.folder.mkdir(parents=True, exist_ok=True)
        units = sorted(self.extension.units, key=lambda unit: (unit != first, not unit.is_cuda))
        self.link([self.compile(unit, f"unit{index}") for index, unit in enumerate(units)])


def build(setting: Setting, extension: Extension) -> Build:
    thin, stock = Build(setting, extension, THIN), Build(setting, extension, STOCK)
    for earlier in (thin, stock):
        if earlier.library.exists():
            return earlier
    suspect = None
    if thin.is_possible:
        try:
            thin.make()
            return thin
        except NeedsStock as failure:
            suspect = failure.unit
    stock.make(suspect)
    return stock
