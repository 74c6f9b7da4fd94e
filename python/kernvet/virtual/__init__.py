"""A `cuda:0` device for a CPU build of PyTorch, on the stand-in CUDA runtime.

Importing this package does not import PyTorch. See docs/pytorch-device.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Setting:
    prepared: Path  # what `python -m kernvet.virtual.prepare` made; read-only
    work: Path  # writable, and shared by the restarted workers of one verification
    runtime: Path  # libkernvet-cudart.so
    nvcc: Path | None
    architecture: int  # 80, 89 or 90


def activate(setting: Setting) -> None:
    """Gives this process's PyTorch the device, for good. Call it once."""
    from kernvet.virtual import operators, torch_cuda, triton_driver
    from kernvet.virtual.runtime import Runtime

    runtime = Runtime(setting)
    operators.install(runtime)
    torch_cuda.install(runtime, setting)
    triton_driver.install(setting)


def wrap(address: int, extent: Sequence[int], stride: Sequence[int], dtype: Any) -> Any:
    """A tensor on device memory that the caller owns. Strides count elements."""
    import torch

    return torch.ops.kernvet.wrap(address, list(extent), list(stride), dtype)
