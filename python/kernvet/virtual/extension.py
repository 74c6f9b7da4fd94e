"""torch.utils.cpp_extension's load and load_inline, for the virtual GPU."""

from __future__ import annotations

import importlib.util
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from kernvet import folder_copy, lacks
from kernvet.calling import read_text
from kernvet.errors import LibraryCall, MissingTool, Unsupported
from kernvet.imports import after_import
from kernvet.virtual import bridge, building, complaints, flags, own_tools, sandbox_denials
from kernvet.virtual.line_marks import marked
from kernvet.virtual.sources import (
    CUDA_UNIT,
    HOST_UNIT,
    Extension,
    Headers,
    Unit,
    module_definition,
)
from kernvet.virtual.workshop import Workshop
from kernvet.virtual.written import Writings, calling_file

if TYPE_CHECKING:
    from kernvet.virtual import Setting

MODULE = "torch.utils.cpp_extension"

Strings = str | Iterable[str] | None


def as_list(value: Strings) -> list[str]:
    return [str(value)] if isinstance(value, str | Path) else [str(item) for item in value or []]


def words(flags: Strings) -> list[str]:
    """PyTorch joins flags into a shell command, so one may be empty or hold several."""
    return shlex.split(" ".join(as_list(flags)))


def open_module(build: building.Build) -> Any:
    name, path = build.extension.name, str(build.library)
    if build.route != building.STOCK:
        return bridge.load(name, build.library)
    if f"PyInit_{name}" not in complaints.symbols(build.workshop, [path], "T", build.folder):
        raise complaints.DoesNotBuild(
            f"the extension {name} has neither `functions` nor a PYBIND11_MODULE of its name"
        )
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def open_library(build: building.Build) -> Any:
    try:
        if build.extension.is_python_module:
            return open_module(build)
        if build.route != building.STOCK:
            bridge.open_library(build.library)
        else:
            torch.ops.load_library(build.library)
        return str(build.library)
    except (OSError, ImportError) as error:
        raise complaints.explain_loading(build.workshop, build.library, error) from None


class Loader:
    """The parameters are PyTorch's, in its order. Those about where and how loudly are ignored."""

    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        self.writings = Writings(workshop.scratch, workshop.builds)

    def finish(
        self,
        name: str,
        units: list[Unit],
        given: tuple[Strings, Strings, Strings],
        folders: list[str],
        is_python_module: bool,
    ) -> Any:
        """`given` has the flags for the host compiler, for nvcc and for the linker."""
        host, host_folders = flags.part_folders(words(given[0]))
        cuda, cuda_folders = flags.part_folders(words(given[1]))
        named = [*folders, *cuda_folders, *host_folders]
        headers = Headers.locate(named, self.workshop.toolkit_headers())
        extension = Extension(name, units, host, cuda, words(given[2]), headers, is_python_module)
        try:
            return open_library(building.build(self.workshop, extension))
        except (Unsupported, MissingTool, LibraryCall, MemoryError) as lack:
            lacks.stop(lack)

    def load_inline(
        self,
        name: str,
        cpp_sources: Strings,
        cuda_sources: Strings = None,
        sycl_sources: Strings = None,
        functions: Strings = None,
        extra_cflags: Strings = None,
        extra_cuda_cflags: Strings = None,
        extra_sycl_cflags: Strings = None,
        extra_ldflags: Strings = None,
        extra_include_paths: Strings = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        with_pytorch_error_handling: bool = True,
        keep_intermediates: bool = True,
        use_pch: bool = False,
        no_implicit_headers: bool = False,
        gil_not_used: bool = False,
    ) -> Any:
        if sycl_sources:
            lacks.stop(Unsupported("SYCL sources do not run on the virtual GPU"))
        places = self.writings.places()

        def unit(file: Path, headers: list[str], sources: Strings, *ending: str) -> Unit:
            implicit = [] if no_implicit_headers else [f"#include <{name}>" for name in headers]
            lines = marked(file, implicit, "\n".join(as_list(sources)), places)
            return Unit(file, "\n".join([*lines, *ending, ""]))

        bindings = []
        if functions is not None:
            bindings = module_definition(as_list(functions), with_pytorch_error_handling)
        units = [unit(Path(HOST_UNIT), ["torch/extension.h"], cpp_sources, *bindings)]
        if cuda_sources:
            headers = ["torch/types.h", "cuda.h", "cuda_runtime.h"]
            units.append(unit(Path(CUDA_UNIT), headers, cuda_sources))
        # PyTorch writes the units there, so they find the headers that the candidate has written.
        beside = [build_directory] if build_directory and Path(build_directory).is_dir() else []
        given = extra_cflags, extra_cuda_cflags, extra_ldflags
        folders = [*beside, *as_list(extra_include_paths)]
        return self.finish(name, units, given, folders, is_python_module)

    def load(
        self,
        name: str,
        sources: Strings,
        extra_cflags: Strings = None,
        extra_cuda_cflags: Strings = None,
        extra_sycl_cflags: Strings = None,
        extra_ldflags: Strings = None,
        extra_include_paths: Strings = None,
        build_directory: str | None = None,
        verbose: bool = False,
        with_cuda: bool | None = None,
        with_sycl: bool | None = None,
        is_python_module: bool = True,
        is_standalone: bool = False,
        keep_intermediates: bool = True,
    ) -> Any:
        if is_standalone:
            lacks.stop(Unsupported("an extension cannot be built as a program for the virtual GPU"))
        units = [read_unit(Path(source)) for source in as_list(sources)]
        given = extra_cflags, extra_cuda_cflags, extra_ldflags
        return self.finish(name, units, given, as_list(extra_include_paths), is_python_module)


def read_unit(path: Path) -> Unit:
    """Without a sandbox, the worker is not in the candidate's folder, as its author was."""
    origin = calling_file()
    found = folder_copy.find(path) or (origin and folder_copy.find(origin.parent / path))
    if not found or not found.is_file():
        lacks.stop(folder_copy.explain_absence(path))
    return Unit(found, read_text(found))


def install(setting: Setting) -> None:
    workshop = Workshop(setting)
    loader = Loader(workshop)
    sys.addaudithook(loader.writings.hear)

    def replace() -> None:
        cpp_extension: Any = sys.modules[MODULE]
        cpp_extension.load, cpp_extension.load_inline = loader.load, loader.load_inline
        cpp_extension.CUDA_HOME = str(setting.nvcc.parents[1]) if setting.nvcc else None
        cpp_extension.is_ninja_available = lambda: True  # none is needed

    after_import(MODULE, replace)
    own_tools.install(workshop)
    sandbox_denials.install(workshop.scratch, setting.work.resolve())
