"""Makes Triton's autotuner run the configuration that the judge asks for.

Which configuration is fastest differs from machine to machine, so every one has to be right.
"""

from __future__ import annotations

import functools
import math
import os
from typing import Any
from weakref import WeakKeyDictionary

from kernvet import probe
from kernvet.calling import variants
from kernvet.imports import after_import

# For each autotuner, the keys that it would have tuned for by now.
_tuned_keys: WeakKeyDictionary[Any, set[tuple[Any, ...]]] = WeakKeyDictionary()


def install(*, benchmarks: bool) -> None:
    """`benchmarks` says whether the autotuner is left to measure when no choice is forced."""
    if benchmarks:
        # A restarted worker must come to the same winner, or equal calls give different bits.
        os.environ["TRITON_CACHE_AUTOTUNING"] = "1"
    after_import("triton", lambda: _patch(benchmarks))


def _patch(benchmarks: bool) -> None:
    from triton.runtime.autotuner import Autotuner

    measure_and_run = Autotuner.run

    def run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(tuner.configs) == 1:
            return measure_and_run(tuner, *arguments, **keywords)
        if tuner not in _tuned_keys:
            _tuned_keys[tuner] = set()
            variants.known.update(_name(tuner, config) for config in tuner.configs)
        if variants.wanted is not None or not benchmarks:
            return _Launch(tuner, arguments, keywords).run_chosen()
        # This call may be timed, so as little as possible comes before its launch.
        result = measure_and_run(tuner, *arguments, **keywords)
        variants.running.append(_name(tuner, tuner.best_config))
        return result

    Autotuner.run = run


def _name(tuner: Any, config: Any) -> str:
    settings = config.all_kwargs()
    if settings.get("num_ctas") == 1:
        del settings["num_ctas"]
    listed = ", ".join(
        f"{name}={value}"
        for name, value in settings.items()
        if value or name in config.kwargs or name == "num_stages"  # not what is merely turned off
    )
    return f"{tuner.base_fn.__name__}({listed})"


def _tile_size(config: Any) -> int:
    """Small tiles come first: they compile fastest, and even a small shape needs several."""
    return math.prod(max(value, 1) for value in config.kwargs.values() if isinstance(value, int))


def reasons_to_skip() -> tuple[type[Exception], ...]:
    """What makes the stock autotuner pass over a configuration, before anything is launched."""
    from triton.compiler.errors import CompileTimeAssertionFailure
    from triton.runtime.errors import OutOfResources, PTXASError

    return OutOfResources, CompileTimeAssertionFailure, PTXASError


@functools.cache
def _measures_a_lone_survivor() -> bool:
    """Whether the stock autotuner still tunes, hooks and all, when pruning leaves no choice."""
    return probe.release("triton") < (3, 8)


class _Launch:
    """One call of an autotuned kernel."""

    def __init__(self, tuner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.tuner = tuner
        self.arguments = arguments
        self.keywords = keywords
        tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
        self.named = {**tuner.nargs, **keywords}
        self.is_measured = True

    def key(self) -> tuple[Any, ...]:
        """The stock autotuner tunes once for each of these."""
        sizes = [self.named[name] for name in self.tuner.keys if name in self.named]
        types = [str(value.dtype) for value in self.named.values() if hasattr(value, "dtype")]
        return (*sizes, *types)

    def run_chosen(self) -> Any:
        """The forced one or else the first; if that does not fit the GPU, the next that does.

        On a GPU, the first call with each key launches the kernel many times on the real tensors,
        which ruins an output that is updated in place. Forcing the first configuration shows that:
        it is the one that is launched just once in every other call.
        """
        configs = sorted(self.tuner.prune_configs(self.keywords), key=_tile_size)
        forced = variants.offer(len(configs))
        self.is_measured = len(configs) > 1 or _measures_a_lone_survivor()
        rehearses = forced == 0 and self.is_measured
        *preferred, last = configs[forced or 0 :] + configs[: forced or 0]
        for config in preferred:
            try:
                return self.run(config, rehearses=rehearses)
            except reasons_to_skip():
                variants.running.pop()
        return self.run(last, rehearses=rehearses)

    def run(self, config: Any, *, rehearses: bool) -> Any:
        tuner, name = self.tuner, _name(self.tuner, config)
        named = {**self.named, **config.all_kwargs()}
        variants.running.append(f"{name}, launched twice as in tuning" if rehearses else name)
        if rehearses:
            self.launch(config, named, as_in_tuning=True)
        if rehearses or (self.is_measured and self.key() not in _tuned_keys[tuner]):
            tuner.pre_hook(named, reset_only=True)
        result = self.launch(config, named, as_in_tuning=False)
        _tuned_keys[tuner].add(self.key())
        variants.known.add(name)  # pruning may make up configurations
        variants.ran.add(name)
        tuner.best_config = config
        return result

    def launch(self, config: Any, named: dict[str, Any], *, as_in_tuning: bool) -> Any:
        if config.pre_hook is not None:
            config.pre_hook(named)
        if as_in_tuning:
            self.tuner.pre_hook(named)
        result = self.tuner.fn.run(*self.arguments, **self.keywords, **config.all_kwargs())
        if as_in_tuning:
            self.tuner.post_hook(named, exception=None)
        return result
