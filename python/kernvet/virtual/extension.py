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

from kernvet.calling import read_text
from kernvet.errors import Faulty, Unsupported
from kernvet.imports import after_import
from kernvet.virtual import bridge, building, complaints
from kernvet.virtual.sources import Extension, Unit, module_definition, with_origin

if TYPE_CHECKING:
    from kernvet.virtual import Setting

MODULE = "torch.utils.cpp_extension"

Strings = str | Iterable[str] | None


def as_list(value: Strings) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


def words(flags: Strings) -> list[str]:
    """PyTorch joins flags into a shell command, so one may be empty or hold several."""
    return shlex.split(" ".join(as_list(flags)))


def calling_file() -> Path | None:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    path = Path(next((file for file in files if file != __file__), ""))
    return path.absolute() if path.is_file() else None


def open_library(build: building.Build) -> Any:
    name, path = build.extension.name, str(build.library)
    try:
        if not build.extension.is_python_module:
            is_thin = build.route == building.THIN
            (bridge.open_library if is_thin else torch.ops.load_library)(build.library)
            return path
        if build.route == building.THIN:
            return bridge.load(name, build.library)
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    except (OSError, ImportError) as error:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
        raise complaints.explain_loading(cause, build.rules) from None


class Loader:
    """The parameters are PyTorch's, in its order. Those about where and how loudly are ignored."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    def finish(self, extension: Extension) -> Any:
        return open_library(building.build(self.setting, extension))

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
    ) -> Any:
        if sycl_sources:
            raise Unsupported("SYCL sources do not run on the virtual GPU")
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
        flags = words(extra_cflags), words(extra_cuda_cflags), words(extra_ldflags)
        folders = [Path(folder).absolute() for folder in as_list(extra_include_paths)]
        return self.finish(Extension(name, units, *flags, folders, is_python_module))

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
            raise Unsupported("an extension cannot be built as a program for the virtual GPU")
        units = [read_unit(Path(source)) for source in as_list(sources)]
        flags = words(extra_cflags), words(extra_cuda_cflags), words(extra_ldflags)
        folders = [Path(folder).absolute() for folder in as_list(extra_include_paths)]
        return self.finish(Extension(name, units, *flags, folders, is_python_module))


def read_unit(path: Path) -> Unit:
    """The worker does not start in the candidate's folder, as its author's Python would have."""
    origin = calling_file()
    if origin and not path.is_file():
        path = origin.parent / path
    try:
        return Unit(path.absolute(), read_text(path))
    except OSError as error:
        raise Faulty(f"the source {path} cannot be read: {error.strerror}") from None


def install(setting: Setting) -> None:
    def replace() -> None:
        cpp_extension: Any = sys.modules[MODULE]

        loader = Loader(setting)
        cpp_extension.load, cpp_extension.load_inline = loader.load, loader.load_inline
        cpp_extension.CUDA_HOME = str(setting.nvcc.parents[1]) if setting.nvcc else None

    after_import(MODULE, replace)
