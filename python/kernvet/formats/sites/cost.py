"""A price for each shape, from what the reference does at small ones. It only steers shrinking."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.formats.sites.model import Numbers, Space, evaluate, names_in, product

# The judge allows 4e7 for a shape that it runs once, and 2e6 for one that it runs often. These
# prices make that about a million elements or 7e6 multiplications, and a fifth or a twentieth.
CHEAP_ELEMENTS = 25_000
PRICE_OF_PRODUCT = 6.0
PRICE_OF_STEP = 2.0
PRICE_OF_OPERATOR = 6000.0  # for a reference that loops in Python
FREE_OPERATORS = 200  # or its small shapes, on which the bound is calibrated, would be trivial

PLAIN_STEPS = 12  # for each element; up to this many are part of its own price
SORTING_STEPS = 200  # for each element, as in a bitonic network

_PRODUCTS = {"matmul", "mm", "bmm", "mv", "linear", "__matmul__"}


@dataclass
class Work:
    products: float = 0  # in matrix products and convolutions
    elements: float = 0  # of the largest tensor of each other operator
    operators: float = 0
    ranks: bool = False  # whether it uses an operator that leaves the order of ties open
    scans: bool = False  # whether it takes a running sum of floats
    searches: bool = False


def _products(name: str, tensors: list[Any], result: Any) -> int:
    if name in _PRODUCTS:
        return int(result.numel() * tensors[0].shape[-1])
    if name.startswith("conv"):
        return int(result.numel() * tensors[1][0].numel())
    if name == "einsum":
        counts = [tensor.numel() for tensor in tensors]
        return int(max(*counts, math.sqrt(math.prod(counts) * result.numel())))
    if name == "scaled_dot_product_attention":
        return int(2 * result.numel() * tensors[1].shape[-2])
    if name == "linalg_matrix_power":
        return int(8 * result.numel() * result.shape[-1])
    return 0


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
            self.work.products += _products(name, tensors, result)
            self.work.elements += _elements(name, tensors, result)
        return returned


def _power_law(amounts: list[float], examples: list[Numbers], price: float) -> str:
    """A product of sizes that follows the amounts, by least squares on their logarithms."""
    pairs = [(amount, numbers) for amount, numbers in zip(amounts, examples, strict=True) if amount]
    if not pairs:
        return "0"
    names = [name for name in examples[0] if len({numbers[name] for _, numbers in pairs}) > 1]
    rows = [[math.log(max(1, numbers[name])) for name in names] + [1.0] for _, numbers in pairs]
    logarithms = [[math.log(amount)] for amount, _ in pairs]
    slopes = (torch.linalg.pinv(torch.tensor(rows)) @ torch.tensor(logarithms)).flatten().tolist()
    # Constant terms flatten the slopes at small sizes, so they are mostly rounded up.
    powers = {name: min(3, math.floor(slopes[index] + 0.7)) for index, name in enumerate(names)}
    law = product([name for name, power in powers.items() for _ in range(power)])
    amount, numbers = max(pairs, key=lambda pair: pair[0])
    factor = price * amount / max(1, evaluate(law, numbers))
    return f"{round(factor)} * {law}" if factor >= 0.7 else f"{law} // {round(1 / factor)}"


def learn_cost(space: Space, examples: list[Numbers], works: list[Work]) -> str:
    """What is the same at every shape is left out, since no shrinking would save it."""
    counts = Counter(product(layout.extents) for layout in space.layouts.values())
    varying = [product([str(times), count]) for count, times in counts.items() if names_in(count)]
    elements = " + ".join(varying) or "1"
    sizes = [{name: numbers[name] for name in space.sizes} for numbers in examples]
    operators = _power_law([work.operators for work in works], sizes, PRICE_OF_OPERATOR)
    terms = [
        f"({elements}) * ({elements}) // {CHEAP_ELEMENTS}",
        _power_law([work.products for work in works], sizes, PRICE_OF_PRODUCT),
        f"max(0, {operators} - {round(FREE_OPERATORS * PRICE_OF_OPERATOR)})",
    ]
    pairs = zip(works, examples, strict=True)
    steps = [work.elements / evaluate(elements, numbers) for work, numbers in pairs]
    if max(steps, default=0) > PLAIN_STEPS:
        terms.append(f"({elements}) * {_power_law(steps, sizes, PRICE_OF_STEP)}")
    return " + ".join(filter(names_in, terms)) or "0"
