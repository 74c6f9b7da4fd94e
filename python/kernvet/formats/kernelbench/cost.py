"""What a call costs on the virtual GPU, and the shapes that follow from that."""

from __future__ import annotations

import math
from dataclasses import replace

from kernvet.dispatch import tensors_in
from kernvet.formats.core.axes import Axis
from kernvet.formats.core.cost import estimate
from kernvet.formats.core.expressions import Sizes, evaluate, names_in
from kernvet.formats.kernelbench.exploring import Shapes
from kernvet.formats.kernelbench.sample import Sample

# The judge's largest call costs 4e7. These prices make that a million elements or 4e7 FLOP of a
# naive kernel, since the gate makes dozens of such calls along five or six axes.
ELEMENT_PRICE = 40
INTERMEDIATE_PRICE = 8
FLOP_PRICE = 1
LOOPED_OPERATOR_PRICE = 1000  # the reference pays Python's toll, however small the operands are

REPEATED_COST = 2_000_000  # the judge's limit for shapes that it runs many times
LARGEST_TILE = 128


def _prices(sample: Sample) -> list[int]:
    return [ELEMENT_PRICE * tensor.numel() for tensor in sample.tensors()] + [
        INTERMEDIATE_PRICE * elements + FLOP_PRICE * flops
        for elements, flops in sample.forward.steps
    ]


def estimate_cost(space: Shapes) -> str:
    """A part for each tensor and operator, with the powers that moving each axis shows."""
    samples = [space.anchor, *(space.moved[name] for name in space.axes)]
    prices = list(map(_prices, samples))
    if len(set(map(len, prices))) > 1:  # a loop over an axis, whose operators are then one part
        tensors = len(space.anchor.tensors())
        prices = [
            [*each[:tensors], sum(each[tensors:]), LOOPED_OPERATOR_PRICE * len(each[tensors:])]
            for each in prices
        ]
    return estimate(zip(*prices, strict=True), list(map(space.sizes_of, samples)), exact=0)


def discounted(cost: str, least: Sizes) -> str:
    """A model with no small shape is better checked slowly than not at all."""
    discount = min(evaluate(cost, least) // REPEATED_COST + 1, ELEMENT_PRICE)
    return cost if discount == 1 else f"({cost}) / {discount}"


def similar_axes(space: Shapes, timed: list[Sizes], cost: str) -> dict[str, Axis]:
    """Sizes that keep as many of the stated ones' factors of two as can be afforded.

    Kernels are mostly written around the model's own sizes, so those give way last.
    """
    first_state = len(list(tensors_in(space.anchor.inputs)))
    state = range(first_state, first_state + len(space.anchor.state))
    of_model = set(names_in(*(text for key, text in space.formulas.items() if key[0] in state)))
    ranges = {name: axis for name, axis in space.axes.items() if not axis.values}
    common = {name: math.gcd(*(shape[name] for shape in timed)) for name in ranges}
    steps = {
        name: common[name]
        if name in of_model and axis.high <= LARGEST_TILE
        else math.lcm(axis.multiple, math.gcd(common[name], LARGEST_TILE))
        for name, axis in ranges.items()
    }
    while True:
        axes = space.axes | {
            name: replace(axis, multiple=steps[name], low=-(-axis.low // steps[name]) * steps[name])
            for name, axis in ranges.items()
        }
        loose = [name for name, axis in ranges.items() if steps[name] % (2 * axis.multiple) == 0]
        least = {name: axis.low for name, axis in axes.items()}
        if not loose or evaluate(cost, least) <= 4 * REPEATED_COST:
            return axes
        steps[max(loose, key=lambda name: steps[name] * (1 if name in of_model else 16))] //= 2
