"""What a call costs at each shape. It only steers how far the judge shrinks a shape.

An importer measures parts of the work in a few runs and gives each a price. Here each part becomes
a product of sizes, such as 2 * m * n * k.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from kernvet.formats.core.expressions import Sizes, evaluate, product

MOST_TERMS = 12
HIGHEST_POWER = 3

# Matrix products, as functions and as operators, with the place of their left operand.
_PRODUCTS = dict.fromkeys(("matmul", "__matmul__", "mm", "bmm", "mv", "linear"), 0)
_PRODUCTS |= dict.fromkeys(("addmm", "baddbmm", "addmv"), 1)
_CONTRACTION = re.compile(r"\s@\s|matmul|einsum|[lL]inear\(|conv\dd|\b(b|add)?mm\(|attention\(")


def multiplications(name: str, tensors: list[Any], result: Any) -> int:
    """Those of a plain kernel for a matrix product or a convolution. Other operators have none."""
    count: int = result.numel()
    if name in _PRODUCTS:
        return count * int(tensors[_PRODUCTS[name]].shape[-1])
    if name.startswith("conv"):
        weights = tensors[1]
        return count * int(weights.numel() // result.shape[1 - weights.dim()])
    if name == "einsum":
        counts = [tensor.numel() for tensor in tensors]
        return int(max(*counts, math.sqrt(math.prod(counts) * count)))
    if name == "scaled_dot_product_attention":
        return 2 * count * int(tensors[1].shape[-2])
    if name == "linalg_matrix_power":
        return 8 * count * int(result.shape[-1])
    return 0


@functools.lru_cache(4)
def _pseudoinverse(rows: tuple[tuple[float, ...], ...]) -> Any:
    import torch

    return torch.linalg.pinv(torch.tensor(rows, dtype=torch.float64), rtol=1e-6).tolist()


def _power_law(amounts: Sequence[float], examples: Sequence[Sizes]) -> str:
    """A product of sizes that grows as the amounts do, by least squares on their logarithms."""
    pairs = [(amount, sizes) for amount, sizes in zip(amounts, examples, strict=True) if amount]
    names = [name for name in examples[0] if len({sizes[name] for _, sizes in pairs}) > 1]
    rows = tuple((*(math.log(max(1, sizes[name])) for name in names), 1.0) for _, sizes in pairs)
    logarithms = [math.log(amount) for amount, _ in pairs]
    factors = []
    for name, weights in zip(names, _pseudoinverse(rows), strict=False):
        slope = sum(weight * each for weight, each in zip(weights, logarithms, strict=True))
        # Constant terms flatten the slopes at small sizes, so they are mostly rounded up.
        factors += [name] * min(HIGHEST_POWER, math.floor(slope + 0.7))
    return product(factors)


def estimate(parts: Iterable[Sequence[float]], examples: Sequence[Sizes], exact: int) -> str:
    """Each part has its price in every example. The sum is right in the one numbered `exact`."""
    prices: dict[str, float] = {}
    for part in parts:
        if part[exact]:
            law = _power_law(part, examples)
            prices[law] = prices.get(law, 0) + part[exact]
    terms = []
    for law in sorted(prices, key=prices.__getitem__, reverse=True)[:MOST_TERMS]:
        factor = prices[law] / max(1, evaluate(law, examples[exact]))
        if factor < 0.7:
            terms.append(f"{law} / {round(1 / factor)}")
        else:
            terms.append(str(round(factor)) if law == "1" else f"{round(factor)} * {law}")
    return " + ".join(terms) or "0"


def multiplies_tensors(source: str) -> bool:
    return bool(_CONTRACTION.search(source))


def guess_from_source(source: str, inputs: list[list[str]], sizes: Sizes) -> str | None:
    """With no run to measure: if the source multiplies tensors, the dearest product of two."""
    if not multiplies_tensors(source) or len(inputs) < 2:
        return None
    shapes = [Counter(extents) for extents in dict.fromkeys(map(tuple, inputs))]
    pairs = list(itertools.combinations(shapes, 2)) or [(shapes[0], shapes[0])]
    products = [product((left | right).elements()) for left, right in pairs]
    return f"({max(products, key=lambda each: evaluate(each, sizes))}) / 25"
