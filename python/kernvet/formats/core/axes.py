"""The sizes that may vary, and the shapes that they allow together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kernvet.errors import Unsupported
from kernvet.formats.core.expressions import Numbers, Sizes, evaluate, names_in

# The limits of a problem file.
MAX_AXES = 16
MAX_TIMED = 16
MAX_VALUES = 64

# The axis that numbers, from 1, the settings of a format's cases that are not sizes.
VARIANT = "variant"
# An axis that is free is tried up to here, even if no case has more than one of it.
_SEVERAL = 8


@dataclass
class Axis:
    low: int
    high: int
    multiple: int = 1
    values: list[int] | None = None  # if given, no others are allowed

    @staticmethod
    def of(values: Iterable[int]) -> Axis:
        ordered = sorted(set(values))
        return Axis(ordered[0], ordered[-1], values=ordered)

    def every(self) -> Sequence[int]:
        allowed = range(-(-self.low // self.multiple) * self.multiple, self.high + 1, self.multiple)
        return [value for value in self.values if value in allowed] if self.values else allowed


@dataclass
class Space:
    """The shapes that a problem allows."""

    axes: dict[str, Axis] = field(default_factory=dict)
    derived: dict[str, str] = field(default_factory=dict)  # numbers that follow from the axes
    constraints: list[str] = field(default_factory=list)

    def least(self) -> Sizes:
        return {name: axis.low for name, axis in self.axes.items()}

    def greatest(self) -> Sizes:
        return {name: axis.high for name, axis in self.axes.items()}

    def complete(self, sizes: Numbers) -> Numbers:
        """With the derived numbers that follow from these sizes."""
        return sizes | {
            name: evaluate(formula, sizes)
            for name, formula in self.derived.items()
            if sizes.keys() >= set(names_in(formula))
        }

    def allows(self, numbers: Numbers) -> bool:
        return all(evaluate(constraint, numbers) for constraint in self.constraints)

    def halved(self, numbers: Numbers) -> Numbers | None:
        """With the largest axis at half its size, as the judge shrinks. None at the least shape."""
        free = [name for name, axis in self.axes.items() if numbers[name] > axis.low]
        if not free:
            return None
        name = max(free, key=numbers.__getitem__)
        axis = self.axes[name]
        half = numbers[name] // 2 // axis.multiple * axis.multiple
        sizes = [size for size in axis.values or [half] if size <= half]
        return numbers | {name: max([axis.low, *sizes])}


def distinct(items: Iterable[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept


def variant_of(sizes: Sizes) -> int:
    """An index into the variants."""
    return sizes.get(VARIANT, 1) - 1


def with_variant(sizes: Sizes, variant: Numbers, variants: list[Numbers]) -> Sizes:
    if len(variants) > MAX_VALUES:
        raise Unsupported(f"its cases have over {MAX_VALUES} settings besides their sizes")
    return sizes | {VARIANT: variants.index(variant) + 1} if len(variants) > 1 else sizes


def choose_timed(shapes: Sequence[Sizes]) -> list[Sizes]:
    """As many as can be timed: the first, and others spread from the smallest to the largest."""
    first, *others = distinct(shapes)
    if len(others) >= MAX_TIMED:
        others.sort(key=lambda shape: math.prod(shape.values()))
        step = (len(others) - 1) / (MAX_TIMED - 2)
        others = [others[round(i * step)] for i in range(MAX_TIMED - 1)]
    return [first, *others]


def _axis_around(sizes: list[int], shapes: str) -> Axis:
    if shapes == "stated":
        return Axis.of(sizes)
    if shapes == "similar":
        return Axis(math.gcd(*sizes), max(sizes), math.gcd(*sizes))
    return Axis(1, max(*sizes, _SEVERAL))


def only_these(cases: list[Sizes]) -> list[str]:
    """Constraints that admit these shapes alone. There are several, as each has a limited size."""
    varying = [name for name in cases[0] if len({case[name] for case in cases}) > 1]
    if len(varying) < 2:
        return []
    constraints = []
    pivot = max(varying, key=lambda name: len({case[name] for case in cases}))
    for size in sorted({case[pivot] for case in cases}):
        choices = [
            " && ".join(f"{name} == {case[name]}" for name in varying if name != pivot)
            for case in cases
            if case[pivot] == size
        ]
        constraints.append(" || ".join([f"{pivot} != {size}", *choices]))
    return constraints


def space_around(cases: list[Sizes], timed: list[Sizes], shapes: str) -> Space:
    """For a format that lists its cases: the `stated` shapes, those `similar` to them, or `any`."""
    if shapes == "stated":
        cases = distinct([*timed, *cases])[:MAX_VALUES]
    axes = {
        name: _axis_around([case[name] for case in cases], "stated" if name == VARIANT else shapes)
        for name in cases[0]
    }
    return Space(axes, constraints=only_these(cases) if shapes == "stated" else [])
