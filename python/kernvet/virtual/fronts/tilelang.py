"""TileLang. It writes CUDA and runs nvcc, which own_tools already aims at the virtual GPU."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from kernvet.calling import variants

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime


def adapt(runtime: Runtime, setting: Setting) -> Iterator[None]:
    # This cache holds PTX under the name of machine code, so it must never be the user's own.
    os.environ["TILELANG_CACHE_DIR"] = str(setting.work.resolve() / "tilelang")
    os.environ["TILELANG_EMIT_LINE_DIRECTIVES"] = "2"  # before every line
    yield
    from tilelang.autotuner.tuner import AutoTuner

    tune = AutoTuner.run

    def take_first(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        """The first configuration that compiles and runs, so that every process has the same."""
        configs = tuner.configs
        if callable(configs):
            positional, named = tuner._kernel_parameters
            configs = configs(*positional, **dict(named))
        if len(configs) > 1:
            variants.known.add("another choice by TileLang's autotuner")
        for config in configs[:-1]:
            tuner.configs = [config]
            try:
                return tune(tuner, *arguments, **keywords)
            except RuntimeError:
                continue
        tuner.configs = configs[-1:]
        return tune(tuner, *arguments, **keywords)

    def run_once(function: Any, *arguments: Any, **keywords: Any) -> float:
        variants.known.add("another choice by do_bench")
        function()
        return 1.0

    import tilelang.profiler

    AutoTuner.run = take_first
    tilelang.profiler.do_bench = tilelang.profiler.bench.do_bench = run_once
