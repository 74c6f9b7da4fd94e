"""Lets the cuBLAS handle that extensions borrow from PyTorch follow PyTorch's choice of tf32."""

from __future__ import annotations

import ctypes

import torch

from kernvet.virtual.runtime import Runtime


def allows_tf32() -> bool:
    products = torch.backends.cuda.matmul
    # Where the newer setting exists, the older one sets it too, and may itself refuse to be read.
    precision = getattr(products, "fp32_precision", None)
    return bool(products.allow_tf32 if precision is None else precision == "tf32")


# The runtime keeps its address, so it must live as long as the process.
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_bool)(allows_tf32)


def install(runtime: Runtime) -> None:
    runtime.library.kernvetBlasFollowPyTorch(CALLBACK)
