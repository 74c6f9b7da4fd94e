"""A `cuda:0` device for PyTorch, on the stand-in CUDA runtime.

A candidate written for PyTorch expects a GPU, and this package lets it run unchanged on the virtual
one. `activate` does four things. It registers a device whose tensors live in the virtual GPU's
memory (runtime, torch_cuda, streams, graphs). It has PyTorch's own operators compute on the CPU, by
a GPU's rules (gpu_rules, products, attention), and tells the device what they read and wrote
(operators, fallback, transfers). It replaces `load_inline` and `load`, so that an extension is
compiled to PTX and calls the stand-in runtime (extension, building). And it gives Triton a driver
that stops at PTX (the triton_ modules). The candidate's own kernels thus all reach the virtual GPU,
where they are checked like those of a CUDA file. Other languages have an adapter each (fronts). A
CUDA build of PyTorch serves too (cuda_build).

Importing this package does not import PyTorch. See docs/reference/python.md.
"""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernvet.virtual import cuda_build

# What the device lacks raises Unsupported. But these come from checks within PyTorch's C++, which
# can be neither replaced nor told from other errors by their type.
UNTYPED_LACK = re.compile(
    "without ATen_cuda library|not compiled with CUDA|missing CUDA kernel"
    "|Storage device not recognized|Backend doesn't support|Allocator not initialized for device"
)


@dataclass(frozen=True)
class Setting:
    prepared: Path  # what `python -m kernvet.virtual.prepare` made; read-only
    work: Path  # writable, and shared by the restarted workers of one verification
    runtime: Path  # libkernvet-cudart.so
    nvcc: Path | None
    architecture: int  # 80 for sm_80
    triton_cache: Path | None = None  # a lasting one, for code that is trusted

    @property
    def is_session(self) -> bool:
        """Whether this is the user's own program, which has no judge: see kernvet.session."""
        return self.triton_cache is not None


activated: list[Any] = []  # the runtime, once this process has the device


def activate(setting: Setting) -> None:
    """Gives this process's PyTorch the device, for good. Call it once, in place of importing it."""
    with cuda_build.importing_torch(setting.runtime):
        importlib.import_module("torch")
    from kernvet.virtual import blas, extension, fronts, operators, torch_cuda, triton_driver
    from kernvet.virtual.runtime import Runtime

    runtime = Runtime(setting)
    activated.append(runtime)
    operators.install(runtime)
    torch_cuda.install(runtime, setting)
    blas.install(runtime)
    extension.install(setting)
    triton_driver.install(setting)
    fronts.install(runtime, setting)


def wrap(address: int, extent: Sequence[int], stride: Sequence[int], dtype: Any) -> Any:
    """A tensor on device memory that the caller owns. Strides count elements."""
    import torch

    return torch.ops.kernvet.wrap(address, list(extent), list(stride), dtype)


def is_sampling() -> bool:
    """Whether this process has the device, and it runs only some blocks of each launch."""
    return any(runtime.is_sampling for runtime in activated)


def is_lack(error: BaseException) -> bool:
    """Whether code that raises this might have run on a real GPU."""
    dynamo = sys.modules.get("torch._dynamo.exc")
    if dynamo and isinstance(error, dynamo.InternalTorchDynamoError):
        return True
    if isinstance(error, AttributeError):
        is_binding = error.obj is not None and error.obj is sys.modules.get("torch._C")
        return is_binding and str(error.name).startswith("_cud")
    return bool(UNTYPED_LACK.search(str(error)))
