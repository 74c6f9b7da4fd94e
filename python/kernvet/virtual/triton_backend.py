"""Triton's own NVIDIA compiler up to PTX, and a driver that gives the PTX to the virtual GPU."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import triton
import triton.testing
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime.autotuner import Autotuner

from kernvet.calling import variants
from kernvet.virtual import triton_kernels
from kernvet.virtual.triton_calls import WARP_LANES, DriverCalls, Refused
from kernvet.virtual.triton_launcher import Launcher


class PtxBackend(CUDABackend):  # type: ignore[misc]
    def make_cubin(self, ptx: str, metadata: Any, options: Any, capability: int) -> bytes:
        return ptx.encode()


class VirtualDriver(CudaDriver):  # type: ignore[misc]
    def __init__(self, runtime: Path, architecture: int) -> None:
        # The base class's constructor would compile a C module against NVIDIA's driver.
        self.utils = DriverCalls(runtime)
        self.launcher_cls = functools.partial(Launcher, self.utils)
        self.architecture = architecture

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.architecture, WARP_LANES)

    def get_device_capability(self, device: int = 0) -> tuple[int, int]:
        return divmod(self.architecture, 10)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        self.get_device_interface().set_device(device)

    def get_current_stream(self, device: int = 0) -> int:
        return int(self.get_device_interface().current_stream(device).cuda_stream)


def run_once(
    function: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: object = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """Stands for `do_bench`. Emulation has no meaningful time, so everything takes 1 ms.

    Code that tunes itself therefore makes the same choice in every process, and what else
    it might have chosen stays unrun.
    """
    variants.known.add("another choice by do_bench")
    function()
    if quantiles is not None and len(quantiles) > 1:
        return [1.0] * len(quantiles)
    return [1.0] if quantiles is None and return_mode == "all" else 1.0


def excuse_refusals_in_tuning(calls: DriverCalls) -> None:
    run = Autotuner.run

    def run_excused(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        was_tuning, calls.is_tuning = calls.is_tuning, True
        try:
            return run(tuner, *arguments, **keywords)
        except Refused as refusal:
            # No configuration is left. The device holds a module that is loaded against the build.
            calls.is_tuning = was_tuning
            calls.load_module(refusal.ptx)
            raise
        finally:
            calls.is_tuning = was_tuning

    Autotuner.run = run_excused


def attach(runtime: Path, architecture: int) -> None:
    triton.backends.backends["nvidia"] = triton.backends.Backend(PtxBackend, VirtualDriver)
    # As the default too, so that `reset_active` comes back to it.
    drivers = triton.runtime.driver
    drivers._default = VirtualDriver(runtime, architecture)
    drivers.reset_active()
    excuse_refusals_in_tuning(drivers._default.utils)
    triton_kernels.announce(drivers._default.utils)
    triton.testing.do_bench = lambda fn, *rest, **named: run_once(fn, *rest, **named)
    triton.testing.do_bench_cudagraph = lambda fn, *rest, **named: run_once(fn, 0, *rest, **named)
    # The stock key hashes 400 MB of Triton in every process. This cache sees only one Triton.
    triton.runtime.cache.triton_key = lambda: triton.__version__
