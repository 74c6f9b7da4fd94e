"""torch.utils.cpp_extension's load and load_inline, for the virtual GPU."""

from __future__ import annotations

import importlib.util
import shlex
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from kernvet import folder_copy, lacks
from kernvet.calling import read_text
from kernvet.errors import LibraryCall, MissingTool, Unsupported
from kernvet.imports import after_import
from kernvet.virtual import bridge, building, complaints, flags, own_tools, sandbox_denials
from kernvet.virtual.sources import Extension, Headers, Unit, module_definition, with_origin
from kernvet.virtual.workshop import Workshop

if TYPE_CHECKING:
    from kernvet.virtual import Setting

MODULE = "torch.utils.cpp_extension"

Strings = str | Iterable[str] | None


def as_list(value: Strings) -> list[str]:
    return [str(value)] if isinstance(value, str | Path) else [str(item) for item in value or []]


def words(flags: Strings) -> list[str]:
    """PyTorch joins flags into a shell command, so one may be empty or hold several."""
    return shlex.split(" ".join(as_list(flags)))


def calling_file() -> Path | None:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    path = Path(next((file for file in files if file != __file__), ""))
    return path.absolute() if path.is_file() else None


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
        origin = calling_file()

        def join(headers: list[str], sources: Strings) -> list[str]:
            implicit = [] if no_implicit_headers else [f"#include <{name}>" for name in headers]
            return implicit + [with_origin(text, origin) for text in as_list(sources)]

        host = join(["torch/extension.h"], cpp_sources)
        if functions is not None:
            host += module_definition(as_list(functions), with_pytorch_error_handling)
        units = [Unit(Path("main.cpp"), "\n".join(host) + "\n")]
        if cuda_sources:
            device = join(["torch/types.h", "cuda.h", "cuda_runtime.h"], cuda_sources)
            units.append(Unit(Path("cuda.cu"), "\n".join(device) + "\n"))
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

    def replace() -> None:
        cpp_extension: Any = sys.modules[MODULE]

        loader = Loader(workshop)
        cpp_extension.load, cpp_extension.load_inline = loader.load, loader.load_inline
        cpp_extension.CUDA_HOME = str(setting.nvcc.parents[1]) if setting.nvcc else None
        cpp_extension.is_ninja_available = lambda: True  # none is needed

    after_import(MODULE, replace)
    own_tools.install(workshop)
    sandbox_denials.install(workshop.scratch, setting.work.resolve())
