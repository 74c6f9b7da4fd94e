"""Gives a candidate's model the problem's parameters.

The benchmark loads no weights: both models are built after the same seed. So a constructor may
rename, transpose, cast or fold what its initialisers give it. We therefore find the operator in the
constructor that yields each parameter, and make that operator yield our values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.dispatch import (
    Observer,
    is_view,
    name_of,
    operands_of,
    storage_of,
    tensors_in,
)
from kernvet.errors import Unsupported
from kernvet.formats.kernelbench.sample import Slot, slots_of


@dataclass(eq=False)
class Step:
    """An operator that a constructor ran, and the floats that it gave."""

    number: int
    values: Any
    random: bool
    ancestors: set[Step]
    read: bool = False
    holders: list[Slot] = field(default_factory=list)  # that have these values in the end

    def matters(self) -> bool:
        return self.read or bool(self.holders)


@dataclass(frozen=True)
class Route:
    """Where one of the problem's parameters enters the candidate."""

    step: int
    holders: list[str]  # parameters and buffers that can be the problem's buffer itself
    derived: bool  # the model also keeps something that was made from it


def _floats_written(operator: Any, result: Any) -> Any:
    """The tensor that an operator gave new values, if that is one tensor of floats."""
    name = name_of(operator)
    writes = name == "lift_fresh" or not (is_view(operator) or "empty" in name)
    return result if writes and torch.is_tensor(result) and result.is_floating_point() else None


class Recorder(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.latest: dict[int, Step] = {}  # by storage
        self._alive: list[Any] = []  # so that no storage's address is used twice

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        written = _floats_written(operator, result)
        operands = [] if is_view(operator) else operands_of(operator, args, kwargs)
        if written is not None and written.nbytes < written.untyped_storage().nbytes():
            operands.append(written)  # the rest of it stays
        parents = {self.latest[key] for key in map(storage_of, operands) if key in self.latest}
        for parent in parents:
            parent.read = True
        if written is not None:
            random = torch.Tag.nondeterministic_seeded in operator.tags
            random |= any(parent.random for parent in parents)
            ancestors = parents.union(*(parent.ancestors for parent in parents))
            values = written.detach().to("cpu", copy=True)
            self.steps.append(Step(len(self.steps), values, random, ancestors))
            self.latest[storage_of(written)] = self.steps[-1]
            self._alive += tensors_in(result)
        return result


class Injector(Observer):
    """Replaces what the numbered steps give."""

    def __init__(self, values: dict[int, Any]) -> None:
        super().__init__()
        self._values = values
        self._count = 0

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = operator(*args, **(kwargs or {}))
        written = _floats_written(operator, result)
        if written is not None:
            values = self._values.get(self._count)
            self._count += 1
            if values is not None:
                if values.numel() != written.numel():
                    raise Unsupported("the candidate's constructor does not do the same each time")
                written.copy_(values.reshape(written.shape))
        return result


@dataclass(frozen=True)
class Wanted:
    """A tensor of the problem's model, as the benchmark's seed makes it."""

    path: str
    kind: str
    values: Any
    random: bool


def _record(build: Callable[[], Any]) -> tuple[Any, Recorder]:
    with Recorder() as recorder:
        model = build()
    for slot in slots_of(model):
        if step := recorder.latest.get(storage_of(slot.get())):
            step.holders.append(slot)
    return model, recorder


def _wanted(build: Callable[[], Any]) -> list[Wanted]:
    model, recorder = _record(build)
    wanted = {}
    for slot in slots_of(model):
        tensor = slot.get()
        step = recorder.latest.get(storage_of(tensor))
        if tensor.is_floating_point():
            random = step is not None and step.random
            wanted[id(tensor)] = Wanted(slot.path, slot.kind, tensor.detach(), random)
    return list(wanted.values())


def _equal(wanted: Wanted, step: Step) -> bool:
    return (
        wanted.random == step.random
        and wanted.values.numel() == step.values.numel()
        and torch.equal(wanted.values.flatten().to(step.values.dtype), step.values.flatten())
    )


def _same_shape(wanted: Wanted, step: Step) -> bool:
    return bool(wanted.values.squeeze().shape == step.values.squeeze().shape)


def _same_path(wanted: Wanted, step: Step) -> bool:
    return any(slot.path == wanted.path for slot in step.holders)


def _same_kind(wanted: Wanted, step: Step) -> bool:
    return any(slot.kind == wanted.kind for slot in step.holders)


def _same_ending(wanted: Wanted, step: Step) -> bool:
    return any(slot.name.endswith(wanted.path.rpartition(".")[2]) for slot in step.holders)


def _is_random(wanted: Wanted, step: Step) -> bool:
    return wanted.random and step.random


def _is_parameter(wanted: Wanted, step: Step) -> bool:
    return wanted.kind == "parameter" and _same_kind(wanted, step)


# From the surest evidence to the weakest. Equal random values are proof, but ones and zeros are
# everywhere. Among equally good steps the earliest wins, so order is kept.
RULES = (
    (_is_random, _equal),
    (_equal, _same_path),
    (_equal, _same_ending),
    (_same_shape, _same_path),
    (_equal, _same_kind),
    (_equal,),
    (_same_shape, _is_random, _is_parameter),
    (_same_shape, _is_parameter),
)


def _match(wanted: list[Wanted], steps: list[Step]) -> dict[str, Step]:
    matches: dict[str, Step] = {}
    for rule in RULES:
        for tensor in wanted:
            fitting = (
                step
                for step in steps
                if all(test(tensor, step) for test in rule)
                and not any(_related(step, other) for other in matches.values())
            )
            if tensor.path not in matches and (step := next(fitting, None)):
                matches[tensor.path] = _first_with_values(step)
    return matches


def _first_with_values(step: Step) -> Step:
    """A parameter may be a copy, and other things be made from what it was copied from."""
    originals = [
        other for other in step.ancestors if torch.equal(other.values, step.values) and step.random
    ]
    return min([step, *originals], key=lambda other: other.number)


def _related(first: Step, second: Step) -> bool:
    return first is second or first in second.ancestors or second in first.ancestors


def find_routes(
    original: Callable[[], Any], candidate: Callable[[], Any], paths: list[str]
) -> dict[str, Route]:
    """A parameter that the candidate simply lacks has no route; its output will show that."""
    model, recorder = _record(candidate)
    matches = _match(_wanted(original), [step for step in recorder.steps if step.matters()])
    missing = [path for path in paths if path not in matches]
    for slot in slots_of(model) if missing else ():
        step = recorder.latest.get(storage_of(slot.get()))
        known = step and any(_related(step, other) for other in matches.values())
        if slot.kind == "parameter" and not known:
            raise Unsupported(
                f"nothing in the candidate has the values, name or shape of the model's "
                f"{missing[0]}, and it is not known what its own {slot.path} stands for"
            )
    return {path: _route(matches[path]) for path in paths if path in matches}


def _route(step: Step) -> Route:
    holders = [
        slot.path
        for slot in step.holders
        if slot.kind != "attribute"
        and slot.get().numel() == step.values.numel()
        and slot.get().is_contiguous()
    ]
    return Route(step.number, holders, step.read or len(holders) < len(step.holders))
