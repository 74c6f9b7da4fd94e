"""What a call costs on the virtual GPU, and the shapes that follow from that."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

from kernvet.dispatch import tensors_in
from kernvet.formats.kernelbench.axes import Axis, Space
from kernvet.formats.kernelbench.formulas import evaluate
from kernvet.formats.kernelbench.program import Sizes
from kernvet.formats.kernelbench.sample import Sample

# The judge's largest call costs 4e7. These prices make that a million elements or 4e7 FLOP of a
# naive kernel, since the gate makes dozens of such calls along five or six axes.
ELEMENT_PRICE = 40
INTERMEDIATE_PRICE = 8
FLOP_PRICE = 1

REPEATED_COST = 2_000_000  # the judge's limit for shapes that it runs many times
MOST_TERMS = 12
LARGEST_TILE = 128


def _prices(sample: Sample) -> list[int]:
    return [ELEMENT_PRICE * tensor.numel() for tensor in sample.tensors()] + [
        INTERMEDIATE_PRICE * elements + FLOP_PRICE * flops
        for elements, flops in sample.forward.steps
    ]


def estimate_cost(space: Space, stated: Sample) -> str:
    """A product of axes for each tensor and operator, with the powers that doubling shows."""
    prices = _prices(stated)
    doubled = {name: _prices(space.doubled[name]) for name in space.axes}
    if any(len(other) != len(prices) for other in doubled.values()):  # a loop over an axis
        prices = [sum(prices)]
        doubled = {name: [sum(other)] for name, other in doubled.items()}
    terms: Counter[tuple[str, ...]] = Counter()
    for index, price in enumerate(prices):
        factors = [
            name
            for name, other in doubled.items()
            for _ in range(round(math.log2(max(other[index], 1) / max(price, 1))))
        ]
        terms[tuple(factors)] += price
    return " + ".join(
        _term(factors, Fraction(price, math.prod(space.axes[name].stated for name in factors)))
        for factors, price in terms.most_common(MOST_TERMS)
        if price
    )


def _term(factors: tuple[str, ...], coefficient: Fraction) -> str:
    if coefficient >= 1:
        return " * ".join([str(round(coefficient)), *factors])
    return f"{' * '.join(factors)} / {round(1 / coefficient)}"


def discounted(cost: str, least: Sizes) -> str:
    """A model with no small shape is better checked slowly than not at all."""
    discount = min(evaluate(cost, least) // REPEATED_COST + 1, ELEMENT_PRICE)
    return cost if discount == 1 else f"({cost}) / {discount}"


def shrink(axes: dict[str, Axis], cost: str, limit: int) -> Sizes:
    """Halves the largest axis until the shape is affordable, as the judge does."""
    sizes = {name: axis.stated for name, axis in axes.items()}
    while evaluate(cost, sizes) > limit:
        free = [name for name, axis in axes.items() if sizes[name] > axis.least]
        if not free:
            break
        name = max(free, key=sizes.__getitem__)
        axis = axes[name]
        sizes[name] = max(axis.least, sizes[name] // 2 // axis.multiple * axis.multiple)
    return sizes


def similar_axes(space: Space, stated: Sample, cost: str) -> dict[str, Axis]:
    """Sizes that keep as many of the stated ones' factors of two as can be afforded.

    Kernels are mostly written around the model's own sizes, so those give way last.
    """
    first_state = len(list(tensors_in(stated.inputs)))
    state = range(first_state, first_state + len(stated.state))
    of_model = {
        word for key, text in space.formulas.items() if key[0] in state for word in text.split()
    }
    steps = {
        name: axis.stated
        if name in of_model and axis.stated <= LARGEST_TILE
        else math.lcm(axis.multiple, math.gcd(axis.stated, LARGEST_TILE))
        for name, axis in space.axes.items()
    }
    while True:
        axes = {
            name: replace(
                axis, multiple=steps[name], least=-(-axis.least // steps[name]) * steps[name]
            )
            for name, axis in space.axes.items()
        }
        loose = [
            name for name, axis in space.axes.items() if steps[name] % (2 * axis.multiple) == 0
        ]
        least = {name: axis.least for name, axis in axes.items()}
        if not loose or evaluate(cost, least) <= 4 * REPEATED_COST:
            return axes
        steps[max(loose, key=lambda name: steps[name] * (1 if name in of_model else 16))] //= 2
