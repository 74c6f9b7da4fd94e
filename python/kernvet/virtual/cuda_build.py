"""Makes a CUDA build of PyTorch, as `pip install torch` gives, behave like a CPU build.

Its own kernels are machine code, which the virtual GPU cannot run, so each gives way to what a CPU
build would do (operators.py). And it brings NVIDIA's runtime, whose names are those of the
stand-in. Whichever library is loaded first answers to them, so the stand-in must come before it.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from pathlib import Path

from kernvet.errors import MissingTool


@contextlib.contextmanager
def importing_torch(runtime: Path) -> Iterator[None]:
    """The device does not hear of the thousands of kernels that PyTorch registers meanwhile."""
    library = ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)
    library.kernvetIgnoreModules(True)
    try:
        yield
    finally:
        library.kernvetIgnoreModules(False)


def require_first_place(runtime: ctypes.CDLL) -> None:
    def address(library: ctypes.CDLL) -> int | None:
        return ctypes.cast(library.cudaMalloc, ctypes.c_void_p).value

    if address(ctypes.CDLL(None)) != address(runtime):
        raise MissingTool(
            "NVIDIA's runtime was loaded before the virtual GPU's, as by an early `import torch`; "
            "start the program with `kernvet run`"
        )
