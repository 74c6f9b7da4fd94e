"""The languages that kernels are written in, other than CUDA and Triton, on the virtual GPU.

Each compiles and launches with its own code. An adapter only sees to it that the stand-in runtime
gets PTX and not machine code, that the PTX names lines of the user's file, and that nothing is
chosen by measuring time. It is loaded when its package is imported, so all of them are optional.
Gluon needs none, as it is compiled and launched by Triton.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kernvet import lacks
from kernvet.errors import Unsupported
from kernvet.imports import around_import, is_installed, missing_package

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime

PACKAGES = ("cutlass", "cuda", "helion", "tilelang")

# For each module, an adapter here and its generator, which yields where the import is to happen.
ADAPTERS = {
    "torch._dynamo": ("inductor", "adapt_dynamo"),
    "torch._inductor.runtime.triton_heuristics": ("inductor", "adapt_kernels"),
    "helion": ("helion", "adapt"),
    "tilelang": ("tilelang", "adapt"),
    "cutlass": ("cute", "adapt"),
    "cuda.bindings.runtime": ("bindings", "adapt_runtime"),
    "cuda.bindings.nvrtc": ("bindings", "adapt_nvrtc"),
}


@contextlib.contextmanager
def adapting(name: str, runtime: Runtime, setting: Setting) -> Iterator[None]:
    """A version that has none of the parts that its adapter changes is no fault of the code's."""
    adapter, function = ADAPTERS[name]
    steps = getattr(importlib.import_module(f"{__name__}.{adapter}"), function)(runtime, setting)
    next(steps)
    yield
    try:
        next(steps, None)
    except (AttributeError, ImportError) as error:
        lacks.stop(Unsupported(f"this version of {name} does not work on the virtual GPU: {error}"))


class Absent:
    """A finder that ends the run when the candidate asks for a language that is not installed.

    Much code catches the ImportError, and falls back on something that its author never runs.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name not in PACKAGES or is_library(importing_package()):
            return
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        if not any(finder.find_spec(name, None) for finder in later):
            lacks.stop(missing_package(ModuleNotFoundError(name=name), "it") or ImportError(name))


def is_library(package: str) -> bool:
    """One that merely looks for the others, wherever it is installed."""
    return is_installed(package) or package in (*PACKAGES, "torch", "triton", "tvm", "tvm_ffi")


def importing_package() -> str:
    names = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(None))
    machinery = ("importlib", "_frozen_importlib", "kernvet.imports", __name__)
    return next((n.partition(".")[0] for n in names if not n.startswith(machinery)), "")


def install(runtime: Runtime, setting: Setting) -> None:
    for name in ADAPTERS:
        around_import(name, functools.partial(adapting, name, runtime, setting))
    if not setting.is_session:
        sys.meta_path.append(Absent())
