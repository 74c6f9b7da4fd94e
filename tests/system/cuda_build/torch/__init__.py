"""Stands in for a CUDA build of PyTorch: the CPU build, with a device on the mock GPU.

Only what needs hardware is replaced. PyTorch builds extensions with its own code and ninja, and
Triton finds the driver and keeps its cache in its own way.
"""

import ctypes
import functools
import os
import sys
import tempfile
from pathlib import Path

from kernvet import virtual
from kernvet.imports import after_import

SITE = Path(__file__).parents[1]


def stop_triton_at_ptx():
    import triton.testing
    from kernvet.virtual import triton_backend
    from kernvet.virtual.triton_calls import DriverCalls

    compiler = triton.backends.backends["nvidia"].compiler
    triton_backend.stop_at_ptx(compiler, DriverCalls(STAND_IN))
    triton.testing.do_bench = triton_backend.run_once


def as_tensor(plain, data, **options):
    described = getattr(data, "__cuda_array_interface__", None)
    if described is None:
        return plain(data, **options)
    return virtual.wrap(described["data"][0], described["shape"], [1], sys.modules["torch"].uint8)


def become_pytorch():
    sys.path.remove(str(SITE))
    del sys.modules["torch"]
    from kernvet.virtual import operators, torch_cuda
    from kernvet.virtual.runtime import Runtime

    import torch

    setting = virtual.Setting(SITE / "prepared", Path(tempfile.gettempdir()), STAND_IN, None, 89)
    runtime = Runtime(setting)
    operators.install(runtime)
    torch_cuda.install(runtime, setting)
    torch.as_tensor = functools.partial(as_tensor, torch.as_tensor)
    torch.cuda._is_compiled = lambda: True
    after_import("triton", stop_triton_at_ptx)


# A real one would be bound to whichever library of that name came first.
ctypes.CDLL(str(SITE / "nvidia/cu13/lib/libcudart.so.13"), os.RTLD_NOLOAD)
STAND_IN = Path((SITE / "stand-in").read_text())
become_pytorch()
