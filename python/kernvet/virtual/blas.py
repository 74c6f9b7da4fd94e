"""Lets the cuBLAS handle that extensions borrow from PyTorch follow PyTorch's choice of tf32."""

from __future__ import annotations

import ctypes

import torch

from kernvet.virtual.products import uses_tf32
from kernvet.virtual.runtime import Runtime

# The runtime keeps its address, so it must live as long as the process.
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_bool)(lambda: uses_tf32(torch.backends.cuda.matmul))


def install(runtime: Runtime) -> None:
    runtime.library.kernvetBlasFollowPyTorch(CALLBACK)
