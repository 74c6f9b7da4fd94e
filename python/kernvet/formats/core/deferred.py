"""Runs PyTorch code on the meta device, and computes values only when the code asks for them.

A meta tensor has a shape and no memory, so a model of any size runs at once. But a model may steer
itself by values, as with `lengths[b].item()`. So each tensor keeps a `Recipe`: the operator that
last wrote its storage, and the recipes of that operator's operands. Reading a length then computes
the lengths on the CPU, and never the gigabytes of keys beside them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.dispatch import Observer, is_view, name_of, storage_of
from kernvet.formats.core.cost import multiplications
from kernvet.formats.core.probing import TooLarge

# Effort is counted, so that a slow machine learns the same problem as a fast one. Its unit is one
# watched operator, about 50 microseconds, and these take about as long.
ELEMENTS_PER_UNIT = 2_000
MULTIPLICATIONS_PER_UNIT = 200_000
NEW_SHAPE_UNITS = 5  # PyTorch works out most meta results in Python

_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@dataclass
class Meter:
    limit: float = math.inf
    spent: float = 0

    def charge(self, units: float) -> None:
        if self.spent + units > self.limit:
            raise TooLarge
        self.spent += units


@dataclass(eq=False, slots=True)
class Step:
    """An operator, with recipes for its tensors. Once it has run, it has a storage for each."""

    operator: Any
    arguments: Any  # positional and named
    changed: list[Recipe] = field(default_factory=list)  # operands that it writes
    results: list[Any] = field(default_factory=list)  # new meta tensors
    storages: list[Any] | None = None  # of those changed, then of the results


@dataclass(eq=False, slots=True)
class Recipe:
    """A tensor's values at one moment: a view of one of a step's storages."""

    step: Step
    place: int
    dtype: Any
    layout: tuple[int, Any, Any]  # offset, shape and strides

    def over(self, storage: Any) -> Any:
        return torch.empty(0, dtype=self.dtype, device="cpu").set_(storage, *self.layout)

    def compute(self, meter: Meter) -> Any:
        pending = [self.step]  # no recursion: a loop makes a chain of thousands
        while pending:
            step = pending[-1]
            if step.storages is None:
                needed = [each.step for each in _recipes_in(step.arguments)]
                if waiting := [each for each in needed if each.storages is None]:
                    pending += waiting
                    continue
                step.storages = _replay(step, meter)
            pending.pop()
        return self.over((self.step.storages or [])[self.place])


def _layout(tensor: Any) -> tuple[int, Any, Any]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _mapped(value: Any, kind: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, list | tuple):
        parts = [_mapped(part, kind, change) for part in value]
        return parts if isinstance(value, list) else tuple(parts)
    if isinstance(value, dict):
        return {name: _mapped(part, kind, change) for name, part in value.items()}
    return value


def _recipes_in(arguments: Any) -> list[Recipe]:
    found: list[Recipe] = []
    _mapped(arguments, Recipe, found.append)
    return found


def _run_real(operator: Any, args: Any, kwargs: dict[str, Any], meter: Meter) -> Any:
    """PyTorch says what an operator will cost, by running it on the meta device first."""
    operands = tensors_in(args)
    try:
        shapes = _mapped(args, torch.Tensor, lambda tensor: tensor.to("meta"))
        placed = kwargs | {"device": "meta"} if "device" in kwargs else kwargs
        results = [] if operator._schema.is_mutable else tensors_in(operator(*shapes, **placed))
    except Exception:  # such as one whose result's shape depends on values
        results = []
    products = multiplications(name_of(operator), operands, results[0]) if results else 0
    elements = sum(tensor.numel() for tensor in operands + results)
    meter.charge(elements / ELEMENTS_PER_UNIT + products / MULTIPLICATIONS_PER_UNIT)
    return operator(*args, **(kwargs | {"device": "cpu"} if "device" in kwargs else kwargs))


def _replay(step: Step, meter: Meter) -> list[Any]:
    # Earlier recipes still need what a storage held before.
    copies = {each: each.compute(meter).untyped_storage().clone() for each in step.changed}
    meter.charge(sum(copy.nbytes() for copy in copies.values()) / 4 / ELEMENTS_PER_UNIT)
    args, kwargs = _mapped(
        step.arguments,
        Recipe,
        lambda each: each.over(copies[each]) if each in copies else each.compute(meter),
    )
    made = tensors_in(_run_real(step.operator, args, kwargs, meter))
    storages = list(copies.values())
    for shape, values in zip(step.results, made, strict=False):
        storages.append(torch.UntypedStorage(shape.untyped_storage().nbytes(), device="cpu"))
        Recipe(step, 0, shape.dtype, _layout(shape)).over(storages[-1]).copy_(values)
    return storages


def _key(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.stride(), value.is_meta
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return type(value), value


@functools.cache
def _written_places(operator: Any) -> list[tuple[int, str]]:
    arguments = enumerate(operator._schema.arguments)
    return [(i, each.name) for i, each in arguments if each.alias_info and each.alias_info.is_write]


def _written(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [args[i] if i < len(args) else kwargs.get(name) for i, name in _written_places(operator)]


@functools.cache
def _moves_no_values(operator: Any) -> bool:
    return is_view(operator) or torch.Tag.inplace_view in operator.tags


def _blank_like(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


class Deferring(Observer):
    """Raises TooLarge at the meter's limit. Tensors that are on the CPU are computed as usual."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter
        self.read_values = False
        self._writers: dict[int, tuple[Step, int, Any]] = {}  # by storage, which is kept alive
        self._results: dict[object, Any] = {}  # a loop repeats its operators at the same shapes

    def recipe(self, tensor: Any) -> Recipe:
        if tensor.is_meta and storage_of(tensor) in self._writers:
            step, place, _ = self._writers[storage_of(tensor)]
            return Recipe(step, place, tensor.dtype, _layout(tensor))
        if tensor.is_meta:
            raise RuntimeError("a tensor on the meta device was made without an operator")
        known = Step(None, (), storages=[tensor.untyped_storage().clone()])
        return Recipe(known, 0, tensor.dtype, _layout(tensor))

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        self.meter.charge(1)
        if _moves_no_values(operator):
            return operator(*args, **kwargs)
        target = kwargs.get("device")
        reads_meta = any(tensor.is_meta for tensor in tensors_in(args))
        if not reads_meta and not (target and target.type == "meta"):
            return _run_real(operator, args, kwargs, self.meter)
        written = tensors_in(_written(operator, args, kwargs))
        if (target and target.type != "meta") or not all(each.is_meta for each in written):
            return self._compute(operator, args, kwargs)
        try:
            result = self._shapes(operator, args, kwargs)
        except Exception as error:
            if not isinstance(error, NotImplementedError) and not _READS_VALUES & {*operator.tags}:
                raise
            return _mapped(self._compute(operator, args, kwargs), torch.Tensor, self._as_meta)
        self._record(operator, args, kwargs, written, result)
        return result

    def _shapes(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        key = operator, _key(args), _key(list(kwargs.items()))
        places = _written_places(operator)
        if key in self._results:
            return args[0] if places else _mapped(self._results[key], torch.Tensor, _blank_like)
        self.meter.charge(NEW_SHAPE_UNITS)
        shapes = _mapped(args, torch.Tensor, lambda each: each if each.is_meta else each.to("meta"))
        result = operator(*shapes, **kwargs)
        if not places or (len(places) == 1 and result is args[0]):
            self._results[key] = _mapped(result, torch.Tensor, _blank_like)
        return result

    def _compute(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def real(tensor: Any) -> Any:
            return self.recipe(tensor).compute(self.meter) if tensor.is_meta else tensor

        self.read_values = True
        args, kwargs = _mapped((args, kwargs), torch.Tensor, real)
        return _run_real(operator, args, kwargs, self.meter)

    def _as_meta(self, tensor: Any) -> Any:
        tensor = tensor.clone(memory_format=torch.contiguous_format)
        blank = _blank_like(tensor)
        self._writers[storage_of(blank)] = self.recipe(tensor).step, 0, blank
        return blank

    def _record(self, operator: Any, args: Any, kwargs: Any, written: Any, result: Any) -> None:
        step = Step(operator, _mapped((args, kwargs), torch.Tensor, self.recipe))
        if written:
            step.changed = _recipes_in(_written(operator, *step.arguments))
        else:
            step.results = [tensor.detach() for tensor in tensors_in(result)]
        for place, tensor in enumerate(written or step.results):
            self._writers[storage_of(tensor)] = step, place, tensor
