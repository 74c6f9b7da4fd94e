"""What a call costs on the virtual GPU."""

from __future__ import annotations

from kernvet.formats.core.cost import estimate
from kernvet.formats.core.expressions import Sizes, evaluate
from kernvet.formats.kernelbench.exploring import Shapes
from kernvet.formats.kernelbench.sample import Sample

# The judge's largest call costs 4e7. These prices make that a million elements or 4e7 FLOP of a
# naive kernel, since the gate makes dozens of such calls along five or six axes.
ELEMENT_PRICE = 40
INTERMEDIATE_PRICE = 8
FLOP_PRICE = 1
LOOPED_OPERATOR_PRICE = 1000  # the reference pays Python's toll, however small the operands are
JITTERED_OPERATOR_PRICE = 200_000  # that toll, in all the runs that one case's bound takes

REPEATED_COST = 2_000_000  # the judge's limit for shapes that it runs many times
LARGEST_COST = 40_000_000
FEWEST_CASES = 0.02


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


def make_affordable(cost: str, least: Sizes, sample: Sample) -> tuple[str, float | None]:
    """The cost to state, and the share of cases to run, for a model that may have no small shape.

    It gets the whole gate, however slowly, unless its least shape is dearer than the judge's
    largest, as a whole network's is.
    """
    least_cost = evaluate(cost, least)
    if least_cost <= LARGEST_COST:
        discount = least_cost // REPEATED_COST + 1
        return cost if discount == 1 else f"({cost}) / {discount}", None
    price = least_cost + JITTERED_OPERATOR_PRICE * len(sample.forward.steps)
    return cost, max(FEWEST_CASES, float(f"{LARGEST_COST / 2 / price:.1g}"))
