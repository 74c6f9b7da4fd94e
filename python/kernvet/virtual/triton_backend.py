"""Triton's own NVIDIA back end, with PTX in the place of machine code.

Its driver and its launchers change with every version, so they are not imitated: they run as they
are, on the stand-in runtime (triton_library). Only three things are replaced: the last stage of the
compiler, the list of the device's properties, and the measuring of time.
"""

from __future__ import annotations

import contextlib
import functools
import io
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import triton
import triton.testing
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import PTXASError

from kernvet import probe
from kernvet.calling import variants
from kernvet.virtual import triton_kernels, triton_library
from kernvet.virtual.fronts import origins
from kernvet.virtual.triton_calls import DriverCalls, Properties

PTX_VERSION = re.compile(r"^\.version (\d+)\.(\d)$", re.MULTILINE)
OLDEST_PTX = 80  # in tenths; the first that has all of sm_90


def in_known_version(calls: DriverCalls, ptx: str) -> str:
    """Triton states the newest version that its own ptxas knows, whatever the kernel uses."""
    stated = PTX_VERSION.search(ptx)
    newest = int(stated[1] + stated[2]) if stated else 0
    for tenths in range(newest, OLDEST_PTX - 1, -1):
        version = f"{tenths // 10}.{tenths % 10}"
        if calls.knows_version(version):
            return PTX_VERSION.sub(f".version {version}", ptx, count=1)
    return ptx


def stop_at_ptx(compiler: Any, calls: DriverCalls) -> None:
    assemble = compiler.make_cubin

    def pass_on(backend: Any, ptx: str, *rest: Any) -> bytes:
        ptx = origins.relocate(ptx)
        older = in_known_version(calls, ptx)
        if older != ptx and calls.refuses(older.encode()):
            # It may need the newer version. Then it runs, and its assembly is listed as unchecked.
            with contextlib.suppress(PTXASError), contextlib.redirect_stdout(io.StringIO()):
                assemble(backend, ptx, *rest)
                return ptx.encode()
        return older.encode()

    compiler.make_cubin = pass_on


def ask_for_true_strides(compiler: Any) -> None:
    """Below PTX 8.6, Triton scales a tensor map's strides to suit a fault of that time's ptxas."""
    parse = compiler.parse_options
    compiler.parse_options = lambda backend, options: parse(backend, {"ptx_version": 86, **options})


class Refused(PTXASError):  # type: ignore[misc]
    def __init__(self, ptx: bytes) -> None:
        super().__init__("ptxas refuses the kernel")
        self.ptx = ptx


class Tuning:
    """An autotuner passes over what ptxas refuses. Anywhere else that is a fault of the build."""

    def __init__(self, calls: DriverCalls) -> None:
        self.calls = calls
        self.is_under_way = False

    def load(self, load_binary: Callable[..., Any], name: str, ptx: bytes, *rest: Any) -> Any:
        if self.is_under_way and self.calls.refuses(ptx):
            raise Refused(ptx)
        return load_binary(name, ptx, *rest)

    def watch_autotuners(self) -> None:
        run = Autotuner.run

        def run_excused(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
            was_under_way, self.is_under_way = self.is_under_way, True
            try:
                return run(tuner, *arguments, **keywords)
            except Refused as refusal:
                # No configuration is left. The device holds a loaded module against the build.
                if not was_under_way:
                    self.calls.load_module(refusal.ptx)
                raise
            finally:
                self.is_under_way = was_under_way

        Autotuner.run = run_excused


def adapt_driver(stock: Any, tuning: Tuning, runtime: Path, folder: Path) -> None:
    """Triton makes its driver when it first needs one, so other candidates pay nothing."""
    initialise = stock.__init__

    def initialise_on_stand_in(driver: Any) -> None:
        with triton_library.building(folder):
            triton_library.load(folder, runtime)
            initialise(driver)
        driver.launcher_cls = triton_library.building(folder)(driver.launcher_cls)
        driver.utils.load_binary = functools.partial(tuning.load, driver.utils.load_binary)
        driver.utils.get_device_properties = functools.partial(Properties, tuning.calls)

    stock.__init__ = initialise_on_stand_in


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


def attach(runtime: Path, work: Path, *, announces: bool) -> None:
    calls = DriverCalls(runtime)
    nvidia = triton.backends.backends["nvidia"]
    tuning = Tuning(calls)
    stop_at_ptx(nvidia.compiler, calls)
    if probe.release("triton") < (3, 4):  # the later ones bring a newer ptxas
        ask_for_true_strides(nvidia.compiler)
    adapt_driver(nvidia.driver, tuning, runtime, work / "triton-driver")
    tuning.watch_autotuners()
    if announces:
        triton_kernels.announce(calls)
    triton.testing.do_bench = lambda fn, *rest, **named: run_once(fn, *rest, **named)
    triton.testing.do_bench_cudagraph = lambda fn, *rest, **named: run_once(fn, 0, *rest, **named)
    # The stock key hashes 400 MB of Triton in every process. This cache sees only one Triton.
    for name, module in list(sys.modules.items()):
        if name.startswith("triton.") and "triton_key" in vars(module):
            vars(module)["triton_key"] = lambda: triton.__version__
