"""Structure that an input has in all of a problem's own cases, and so must have in ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from kernvet.formats.core.expressions import Numbers, evaluate
from kernvet.formats.core.values import Structure, Values

LEAST_POSITIVE = 1e-6
LARGEST_POSITIVE = 1e4


def _sorted(tensor: Any, numbers: Numbers) -> Any:
    return tensor.sort(dim=-1).values


def _normalised(tensor: Any, numbers: Numbers) -> Any:
    """Rows that are distributions already stay as they are, so that this can be repeated."""
    fine = (tensor >= 0).all(-1, keepdim=True) & ((tensor.sum(-1, keepdim=True) - 1).abs() < 1e-5)
    weights = tensor.abs().clamp(1e-9, 1e9)
    return torch.where(fine, tensor, weights / weights.sum(-1, keepdim=True))


def _positive(tensor: Any, numbers: Numbers) -> Any:
    return torch.where(tensor == 0, 1e-9, tensor.abs())


def _distinct(tensor: Any, numbers: Numbers) -> Any:
    """Moves ties apart by steps of one f32, towards zero so that no range is left."""
    values, order = tensor.float().abs().sort(dim=-1, descending=True, stable=True)
    places = torch.arange(values.shape[-1], dtype=torch.int32)
    least = 0x0D800000  # the bits of 2^-100, below which there is room for every zero
    bits = (values.view(torch.int32).clamp(min=least) + places).cummin(-1).values - places
    sizes = torch.empty_like(values).scatter_(-1, order, bits.view(torch.float32))
    return sizes.to(tensor.dtype).copysign(tensor)


def _probabilities(tensor: Any, numbers: Numbers) -> Any:
    """None is so small that its logarithm would depend on how denormals are treated."""
    weights = tensor.abs().clamp(min=LEAST_POSITIVE)
    return weights / weights.sum(-1, keepdim=True)


def _of_matrices(change: Callable[[Any], Any]) -> Callable[[Any, Numbers], Any]:
    """The matrices are the last two dimensions. A flat buffer holds one square one."""

    def changed(tensor: Any, numbers: Numbers) -> Any:
        if tensor.dim() > 1:
            return change(tensor)
        side = math.isqrt(tensor.numel())
        return change(tensor.reshape(side, side)).reshape(tensor.shape)

    return changed


def _nearest(tensor: Any, numbers: Numbers, *levels: float) -> Any:
    choices = torch.tensor(levels, dtype=torch.float64)
    places = torch.bucketize(tensor.double().contiguous(), (choices[1:] + choices[:-1]) / 2)
    return choices[places].to(tensor.dtype)


def _pinned(tensor: Any, numbers: Numbers, index: str, value: float) -> Any:
    pinned = tensor.flatten().clone()
    place = evaluate(index, numbers)
    pinned[place : place + 1] = value  # a probe's place may be outside
    return pinned.reshape(tensor.shape)


def _often(tensor: Any, numbers: Numbers, name: str, low: float, high: float) -> Any:
    value = evaluate(name, numbers)
    return torch.where(tensor % 4 == 2, value, tensor) if low <= value <= high else tensor


def _listing(tensor: Any, numbers: Numbers, *items: str) -> Any:
    values = [evaluate(item, numbers) for item in items[: tensor.numel()]]
    return torch.tensor(values, dtype=tensor.dtype).reshape(tensor.shape)


def _counted(tensor: Any, numbers: Numbers, count: str) -> Any:
    """Keeps the elements that a hash of their bits ranks first, so the pattern follows the draw."""
    flat = tensor.flatten()
    bits = flat.float().view(torch.int32).long() + torch.arange(len(flat)) * 40503
    ranks = (bits * 2654435761 % 1000003 + 1) * (flat != 0)
    kept = ranks.topk(evaluate(count, numbers), sorted=False).indices
    sparse = torch.zeros_like(flat)
    sparse[kept] = torch.where(flat[kept] == 0, 1, flat[kept])
    return sparse.reshape(tensor.shape)


_KINDS: dict[str, Callable[..., Any]] = {
    "sorted": _sorted,
    "normalised": _normalised,
    "positive": _positive,
    "not negative": lambda tensor, numbers: tensor.abs(),
    "without ties": _distinct,
    "whole": lambda tensor, numbers: tensor.round(),
    "rows that sum to 1": _probabilities,
    "one of": _nearest,
    "diagonal": _of_matrices(lambda matrix: matrix.triu().tril()),
    "lower triangular": _of_matrices(torch.tril),
    "upper triangular": _of_matrices(torch.triu),
    "symmetric": _of_matrices(lambda matrix: matrix.triu() + matrix.triu(1).mT),
    "zero on the diagonal": _of_matrices(lambda matrix: matrix.triu(1) + matrix.tril(-1)),
    "fixed at": _pinned,
    "often": _often,
    "equal to": _listing,
    "nonzero in as many places as": _counted,
}


def impose(structures: list[Structure], tensor: Any, numbers: Numbers) -> Any:
    """A tensor that has the structures. One that has them already keeps its values."""
    for kind, *details in structures:
        tensor = _KINDS[kind](tensor, numbers, *details)
    return tensor


def has(structure: Structure, tensor: Any, numbers: Numbers, tolerance: float = 1e-5) -> bool:
    try:
        imposed = impose([structure], tensor, numbers)
    except (RuntimeError, IndexError):  # it has no such dimensions
        return False
    return bool(imposed.shape == tensor.shape and torch.allclose(imposed, tensor, tolerance, 0))


def draw(values: Values, shape: tuple[int, ...], dtype: Any, numbers: Numbers) -> Any:
    """A tensor such as the judge would make."""
    low, high = (evaluate(str(end), numbers) for end in values.within or (-1e9, 1e9))
    kind, first, second = values.typical or ("uniform", low, high)
    tensor = torch.empty(shape, dtype=torch.float64)
    tensor = getattr(tensor, f"{kind}_")(first, second).clamp(low, high)
    tensor = tensor if dtype.is_floating_point else tensor.round()
    return impose(values.structures, tensor, numbers).to(dtype)


def describe(name: str, structure: Structure) -> str:
    """For a note."""
    kind, *details = structure
    if kind == "often":
        return f"{name} is often {details[0]}"
    if kind == "fixed at":
        return f"{name} is {details[1]:g} at [{details[0]}]"
    if kind == "rows that sum to 1":
        return f"{name} has {kind}"
    items = (f"{item:g}" if isinstance(item, float) else item for item in details)
    return f"{name} is {kind} {', '.join(items)}".strip()
