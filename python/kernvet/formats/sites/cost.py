"""A price for each shape, from what the reference does at small ones. It only steers shrinking."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.formats.sites.model import Numbers, Space, evaluate, names_in, product

# The judge allows 4e7 for a shape that it runs once, and 2e6 for one that it runs often. These
# prices make that about a million elements or 4e7 multiplications, and a fifth or a twentieth.
CHEAP_ELEMENTS = 25_000
PRICE_OF_PRODUCT = 1.0
PRICE_OF_STEP = 0.5
PRICE_OF_OPERATOR = 2000.0  # for a reference that loops in Python

SORTING_STEPS = 400  # for each element, as in a bitonic network

_PRODUCTS = {"matmul", "mm", "bmm", "mv", "linear", "__matmul__"}


@dataclass
class Work:
    products: float = 0  # in matrix products and convolutions
    elements: float = 0  # of the largest tensor of each other operator
    operators: float = 0


def _products(name: str, tensors: list[Any], result: Any) -> int:
    if name in _PRODUCTS:
        return int(result.numel() * tensors[0].shape[-1])
    if name.startswith("conv"):
        return int(result.numel() * tensors[1][0].numel())
    if name == "einsum":
        return int(max(tensor.numel() for tensor in tensors) * max(result.shape[1:], default=1))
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
        return largest * 20 * int(sum(result.shape))
    return largest * (SORTING_STEPS if name in ("sort", "topk") else 1)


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
            self.work.products += _products(name, tensors, result)
            self.work.elements += _elements(name, tensors, result)
        return returned


def _power_law(amounts: list[float], examples: list[Numbers], price: float) -> str | None:
    """A product of sizes that follows the amounts, by least squares on their logarithms."""
    pairs = [(amount, numbers) for amount, numbers in zip(amounts, examples, strict=True) if amount]
    names = [name for name in examples[0] if len({numbers[name] for _, numbers in pairs}) > 1]
    if not names:
        return None
    rows = [[math.log(max(1, numbers[name])) for name in names] + [1.0] for _, numbers in pairs]
    logarithms = [[math.log(amount)] for amount, _ in pairs]
    slopes = (torch.linalg.pinv(torch.tensor(rows)) @ torch.tensor(logarithms)).flatten().tolist()
    powers = {name: min(3, math.floor(slope + 0.7)) for name, slope in zip(names, slopes)}  # noqa: B905
    law = product([name for name, power in powers.items() for _ in range(power)])
    amount, numbers = max(pairs, key=lambda pair: pair[0])
    factor = price * amount / max(1, evaluate(law, numbers))
    if law == "1":
        return None
    return f"{round(factor)} * {law}" if factor >= 1 else f"{law} // {round(1 / factor)}"


def learn_cost(space: Space, examples: list[Numbers], works: list[Work]) -> str:
    counts = Counter(product(layout.extents) for layout in space.layouts.values())
    varying = [product([str(times), count]) for count, times in counts.items() if names_in(count)]
    elements = " + ".join(varying) or "1"
    terms: list[str | None] = [f"({elements}) * (1 + ({elements}) // {CHEAP_ELEMENTS})"]
    sizes = [{name: numbers[name] for name in space.sizes} for numbers in examples]
    if works:
        terms.append(_power_law([work.products for work in works], sizes, PRICE_OF_PRODUCT))
        terms.append(_power_law([work.operators for work in works], sizes, PRICE_OF_OPERATOR))
    pairs = zip(works, examples, strict=True)
    if any(work.elements > 12 * evaluate(elements, numbers) for work, numbers in pairs):
        terms.append(_power_law([work.elements for work in works], sizes, PRICE_OF_STEP))
    return " + ".join(filter(None, terms))
