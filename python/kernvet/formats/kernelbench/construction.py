"""Builds a model whose weights come from elsewhere, without paying for those that it draws.

At a stated shape, drawing the weights takes far longer than the sample of blocks that uses them.
So what was learnt of a constructor at one shape serves at others, while it runs the same operators.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from kernvet.dispatch import Observer, name_of
from kernvet.errors import Faulty, Unsupported
from kernvet.formats.kernelbench.sample import slots_of
from kernvet.formats.kernelbench.weights import Plan, plan_own, plan_routes, written_by

KEPT_SHAPES = 256
MANY_WEIGHTS = 1 << 17  # below this, a plan for the very shape costs next to nothing

Build = Callable[[], Any]


class Injector(Observer):
    """Replaces what the numbered steps give. A hasty one leaves out all that the plan allows."""

    def __init__(self, plan: Plan, buffers: dict[str, Any], is_hasty: bool) -> None:
        super().__init__()
        self.operators: list[str] = []
        self.unfilled: list[StorageWeakRef] = []
        self._skips_draws = is_hasty and not plan.needs_draws
        self._is_hasty = is_hasty
        self._routes = {r.step: (r, buffers[path]) for path, r in plan.routes.items()}

    def _run(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = name_of(operator)
        if self._skips_draws and name in ("normal_", "uniform_"):
            return args[0]
        if self._skips_draws and name in ("randn", "rand"):
            return torch.empty(*args, **{k: v for k, v in kwargs.items() if k != "generator"})
        return operator(*args, **kwargs)

    def _inject(self, written: Any) -> None:
        route, values = self._routes[len(self.operators)]
        if values.numel() != written.numel():
            raise Unsupported("the candidate's constructor does not do the same each time")
        if self._is_hasty and not route.derived:
            self.unfilled.append(StorageWeakRef(written.untyped_storage()))
        else:
            written.copy_(values.reshape(written.shape))

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = self._run(operator, args, kwargs or {})
        written = written_by(operator, result)
        if written is not None:
            if len(self.operators) in self._routes:
                self._inject(written)
            self.operators.append(name_of(operator))
        return result


def _build_by(plan: Plan, build: Build, buffers: dict[str, Any], is_hasty: bool) -> Any:
    """None if haste was wrong: the constructor strayed, or kept a tensor that was not filled."""
    with Injector(plan, buffers, is_hasty) as injector:
        model = build()
    if not isinstance(model, torch.nn.Module):
        raise Faulty(f"{type(model).__name__} is not a torch.nn.Module")
    slots = {slot.path: slot for slot in slots_of(model)}
    for path, route in plan.routes.items():
        for tensor in (slots[holder].get() for holder in route.holders):
            tensor.data = buffers[path].view(tensor.shape)
    kept_to_plan = injector.operators == plan.operators
    is_sound = kept_to_plan and all(storage.expired() for storage in injector.unfilled)
    return model if is_sound or not is_hasty else None


def _try_in_haste(plan: Plan, build: Build, buffers: dict[str, Any]) -> Any:
    """A failure that is the constructor's own comes again when it is given time."""
    with contextlib.suppress(Exception):
        return _build_by(plan, build, buffers, is_hasty=True)
    return None


def _are_many(buffers: dict[str, Any]) -> bool:
    return bool(sum(buffer.numel() for buffer in buffers.values()) >= MANY_WEIGHTS)


class CandidateBuilder:
    def __init__(self, original: Build, candidate: Build, paths: list[str]) -> None:
        self._build = candidate
        self._latest: Plan | None = None
        self._plan_at = functools.lru_cache(KEPT_SHAPES)(
            lambda _sizes: plan_routes(original, candidate, paths) if paths else Plan()
        )

    def wants_rehearsal(self, buffers: dict[str, Any]) -> bool:
        return self._latest is None and _are_many(buffers)

    def rehearse(self) -> None:
        """Learns a plan while the problem has small sizes, unless the constructor refuses those."""
        self._latest = Plan()
        with contextlib.suppress(Exception):
            self._latest = self._plan_at(None)

    def build(self, sizes: tuple[int, ...], buffers: dict[str, Any]) -> tuple[Any, Plan]:
        """The model, with these buffers as its weights, and where each of them went."""
        if self._latest and self._latest.routes and _are_many(buffers):
            model = _try_in_haste(self._latest, self._build, buffers)
            if model is not None:
                return model, self._latest
        self._latest = self._plan_at(sizes)
        return _build_by(self._latest, self._build, buffers, is_hasty=False), self._latest


class OwnBuilder:
    """For the problem's model, whose tensors at `paths` are replaced before it runs."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self._plan: Plan | None = None

    def build(self, build: Build) -> Any:
        if self._plan is None:
            model, self._plan = plan_own(build, self._paths)
            return model
        model = None if self._plan.needs_draws else _try_in_haste(self._plan, build, {})
        if model is None:
            self._plan = replace(self._plan, needs_draws=True)
            return build()
        return model
