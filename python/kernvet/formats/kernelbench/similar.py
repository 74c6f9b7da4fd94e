"""Shapes that are like the stated ones, and still cheap enough to run many times."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from kernvet.containers import tensors_in
from kernvet.formats.core.axes import Axis, distinct, only_these
from kernvet.formats.core.expressions import Sizes, evaluate, names_in
from kernvet.formats.kernelbench.cost import REPEATED_COST
from kernvet.formats.kernelbench.exploring import Shapes

SMALLEST_TILE = 16
LARGEST_TILE = 128
LARGEST_SPLIT = 1024  # a tile, times the parts into which a sum is commonly split
AFFORDABLE = 4 * REPEATED_COST


def similar_axes(space: Shapes, timed: list[Sizes], cost: str) -> dict[str, Axis]:
    """Sizes that keep as many of the stated ones' factors of two as can be afforded.

    Kernels are mostly written around the model's own sizes, so those give way last.
    """
    first_state = len(tensors_in(space.anchor.inputs))
    state = range(first_state, first_state + len(space.anchor.state))
    of_model = set(names_in(*(text for key, text in space.formulas.items() if key[0] in state)))
    common = _common_factors(space, timed)
    steps = {
        name: factor
        if name in of_model and space.axes[name].high <= LARGEST_TILE
        else math.lcm(space.axes[name].multiple, math.gcd(factor, LARGEST_TILE))
        for name, factor in common.items()
    }
    return _loosen(space.axes, steps, cost, lambda name: 1 if name in of_model else 16)


def listed_axes(space: Shapes, timed: list[Sizes], cost: str) -> dict[str, Axis]:
    """For a problem that lists its shapes, and so shows which sizes vary and how.

    A small width, such as a head's, is built into a kernel, so it takes only the listed values.
    A count of less than a tensor core's tile may be lowered, if that is needed to afford a shape.
    """
    outer = _outermost(space)
    common = _common_factors(space, timed)
    listed = {name: Axis.of(shape[name] for shape in timed) for name in common.keys() - outer}
    small = {name: axis for name, axis in listed.items() if axis.high <= 2 * LARGEST_TILE}
    widths = {name: axis for name, axis in small.items() if axis.low >= SMALLEST_TILE}
    steps = {
        name: math.lcm(space.axes[name].multiple, math.gcd(factor, LARGEST_SPLIT))
        for name, factor in common.items()
        if name not in widths
    }
    axes = _loosen(space.axes | widths, steps, cost, lambda name: 64 if name in outer else 1)
    return axes | {name: axis for name, axis in small.items() if axis.low == axes[name].low}


def listed_pairings(axes: dict[str, Axis], timed: list[Sizes]) -> list[str]:
    """Sizes that take only their listed values go together as listed, as two counts of heads do."""
    names = [name for name, axis in axes.items() if axis.values]
    return only_these(distinct({name: shape[name] for name in names} for shape in timed))


def _common_factors(space: Shapes, timed: list[Sizes]) -> Sizes:
    ranges = [name for name, axis in space.axes.items() if not axis.values]
    return {name: math.gcd(*(shape[name] for shape in timed)) for name in ranges}


def _outermost(space: Shapes) -> set[str]:
    """The axes that only count a tensor's slices, as a batch does."""
    inner = [text for (_, place), text in space.formulas.items() if place != 0]
    return space.axes.keys() - set(names_in(*inner))


def _loosen(
    axes: dict[str, Axis], steps: Sizes, cost: str, readiness: Callable[[str], int]
) -> dict[str, Axis]:
    """Halves steps until the least shape is affordable, or halving saves no more."""

    def stepped(steps: Sizes) -> dict[str, Axis]:
        return axes | {
            name: replace(axes[name], multiple=step, low=-(-axes[name].low // step) * step)
            for name, step in steps.items()
        }

    def least_cost(steps: Sizes) -> float:
        return float(evaluate(cost, {name: axis.low for name, axis in stepped(steps).items()}))

    def loosest(name: str) -> Sizes:
        return steps | {name: axes[name].multiple}

    while least_cost(steps) > AFFORDABLE:
        loose = [
            name
            for name, step in steps.items()
            if step % (2 * axes[name].multiple) == 0
            and least_cost(loosest(name)) < 0.9 * least_cost(steps)
        ]
        if not loose:
            break
        name = max(loose, key=lambda name: steps[name] * readiness(name))
        steps = steps | {name: steps[name] // 2}
    return stepped(steps)
