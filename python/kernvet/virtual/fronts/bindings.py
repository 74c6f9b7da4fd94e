"""NVIDIA's package cuda-bindings, which CuTe DSL and some candidates call.

Its `driver` finds the stand-in as libcuda.so.1, and needs no help. Its `runtime` has a copy of
NVIDIA's runtime inside, which works only with NVIDIA's driver. So the calls that front ends make go
to the stand-in, and any other leaves the verdict undecided.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from kernvet import lacks
from kernvet.errors import Unsupported

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime

# All of their arguments are numbers or handles. The second kind also gives a number.
COMMANDS = (
    *("cudaDeviceSynchronize", "cudaStreamSynchronize", "cudaSetDevice", "cudaLibraryUnload"),
    *("cudaGetLastError", "cudaPeekAtLastError", "cudaMemsetAsync", "cudaMemcpyAsync"),
)
QUESTIONS = (
    *("cudaGetDeviceCount", "cudaGetDevice", "cudaDeviceGetAttribute"),
    *("cudaRuntimeGetVersion", "cudaDriverGetVersion"),
)
WORDINGS = ("cudaGetErrorName", "cudaGetErrorString")  # need no driver


def refuse(name: str, *arguments: Any, **keywords: Any) -> NoReturn:
    lacks.stop(Unsupported(f"the virtual GPU does not implement {name} of cuda.bindings"))


def refuse_all(module: Any, prefix: str, spared: tuple[str, ...]) -> None:
    for name, value in list(vars(module).items()):
        is_function = callable(value) and not isinstance(value, type)
        if is_function and name.startswith(prefix) and name not in spared:
            setattr(module, name, functools.partial(refuse, name))


def forward(runtime: Runtime, name: str, status: Callable[[int], Any]) -> Callable[..., Any]:
    function = runtime.library[name]

    def call(*arguments: Any) -> tuple[Any, ...]:
        words = [ctypes.c_void_p(int(argument or 0)) for argument in arguments]
        if name in COMMANDS:
            return (status(function(*words)),)
        answer = ctypes.c_int()
        return status(function(ctypes.byref(answer), *words)), answer.value

    return call


def adapt_runtime(runtime: Runtime, setting: Setting) -> Iterator[None]:
    yield
    module = sys.modules["cuda.bindings.runtime"]
    refuse_all(module, "cuda", WORDINGS)
    for name in COMMANDS + QUESTIONS:
        setattr(module, name, forward(runtime, name, module.cudaError_t))


def adapt_nvrtc(runtime: Runtime, setting: Setting) -> Iterator[None]:
    yield
    refuse_all(sys.modules["cuda.bindings.nvrtc"], "nvrtc", ())
