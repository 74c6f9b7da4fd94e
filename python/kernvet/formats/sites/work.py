"""A price for each shape, from what the reference does at small ones. It only steers shrinking."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.formats.core.cost import estimate, multiplications
from kernvet.formats.core.expressions import Numbers, evaluate, names_in, product
from kernvet.formats.sites.model import SiteSpace

# The judge allows 4e7 for a shape that it runs once, and 2e6 for one that it runs often. These
# prices make that about a million elements or 7e6 multiplications, and a fifth or a twentieth.
CHEAP_ELEMENTS = 25_000
PRICE_OF_PRODUCT = 6.0
PRICE_OF_STEP = 2.0
PRICE_OF_OPERATOR = 6000.0  # for a reference that loops in Python
FREE_OPERATORS = 200  # or its small shapes, on which the bound is calibrated, would be trivial

PLAIN_STEPS = 12  # for each element; up to this many are part of its own price
SORTING_STEPS = 200  # for each element, as in a bitonic network


@dataclass
class Work:
    products: float = 0  # in matrix products and convolutions
    elements: float = 0  # of the largest tensor of each other operator
    operators: float = 0
    ranks: bool = False  # whether it uses an operator that leaves the order of ties open
    scans: bool = False  # whether it takes a running sum of floats
    searches: bool = False


def _elements(name: str, tensors: list[Any], result: Any) -> int:
    if result._base is not None:
        return 0
    largest = int(max(tensor.numel() for tensor in [result, *tensors]))
    if name.startswith("fft_"):  # kernels take the direct sum at most sizes
        return largest * 10 * int(sum(result.shape))
    if name == "topk":  # often a pass over the row for each that is kept
        return largest * 10 * int(result.shape[-1])
    return largest * (SORTING_STEPS if name == "sort" else 1)


class Meter(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work = work

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        returned = function(*args, **(kwargs or {}))
        result = returned[0] if isinstance(returned, tuple) and returned else returned
        self.work.operators += 1
        if isinstance(result, torch.Tensor):
            name = getattr(function, "__name__", "")
            tensors = [argument for argument in args if isinstance(argument, torch.Tensor)]
            self.work.ranks |= name in ("topk", "sort", "argsort")
            self.work.scans |= name == "cumsum" and result.is_floating_point()
            self.work.searches |= name == "searchsorted"
            self.work.products += multiplications(name, tensors, result)
            self.work.elements += _elements(name, tensors, result)
        return returned


def _law(amounts: list[float], examples: list[Numbers], price: float) -> str:
    if not amounts:
        return "0"
    return estimate([[price * amount for amount in amounts]], examples, amounts.index(max(amounts)))


def learn_cost(space: SiteSpace, examples: list[Numbers], works: list[Work]) -> str:
    """What is the same at every shape is left out, since no shrinking would save it."""
    counts = Counter(product(layout.extents) for layout in space.layouts.values())
    varying = [product([str(times), count]) for count, times in counts.items() if names_in(count)]
    elements = " + ".join(varying) or "1"
    sizes = [{name: numbers[name] for name in space.axes} for numbers in examples]
    operators = _law([work.operators for work in works], sizes, PRICE_OF_OPERATOR)
    terms = [
        f"({elements}) * ({elements}) / {CHEAP_ELEMENTS}",
        _law([work.products for work in works], sizes, PRICE_OF_PRODUCT),
        f"max(0, {operators} - {round(FREE_OPERATORS * PRICE_OF_OPERATOR)})",
    ]
    pairs = zip(works, examples, strict=True)
    steps = [work.elements / evaluate(elements, numbers) for work, numbers in pairs]
    if max(steps, default=0) > PLAIN_STEPS:
        terms.append(f"({elements}) * {_law(steps, sizes, PRICE_OF_STEP)}")
    return " + ".join(filter(names_in, terms)) or "0"
