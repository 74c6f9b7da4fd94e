"""Structure that an input has in all of a site's cases, and so must have in ours."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from kernvet.formats.sites.model import Numbers, evaluate

# A kind, and what that kind needs to know. It is kept as JSON.
Structure = list[Any]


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


def _square(change: Callable[[Any], Any]) -> Callable[[Any, Numbers], Any]:
    def changed(tensor: Any, numbers: Numbers) -> Any:
        side = math.isqrt(tensor.numel())
        return change(tensor.reshape(side, side)).reshape(tensor.shape)

    return changed


def _two_valued(tensor: Any, numbers: Numbers, low: float, high: float) -> Any:
    return torch.where(tensor > (low + high) / 2, high, low)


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
    "either of": _two_valued,
    "lower triangular": _square(torch.tril),
    "upper triangular": _square(torch.triu),
    "symmetric": _square(lambda matrix: matrix.triu() + matrix.triu(1).T),
    "zero on the diagonal": _square(lambda matrix: matrix.clone().fill_diagonal_(0)),
    "fixed at": _pinned,
    "often": _often,
    "equal to": _listing,
    "nonzero in as many places as": _counted,
}


def impose(structure: Structure, tensor: Any, numbers: Numbers) -> Any:
    """A tensor that has the structure. One that has it already keeps its values."""
    kind, *details = structure
    return _KINDS[kind](tensor, numbers, *details)


def holds(structure: Structure, tensor: Any, numbers: Numbers) -> bool:
    return bool(torch.allclose(impose(structure, tensor, numbers).double(), tensor, 1e-5, 0))


def describe(structure: Structure) -> str:
    kind, *details = structure
    if kind == "often":
        return f"often {details[0]}"
    if kind == "fixed at":
        return f"{details[1]:g} at [{details[0]}]"
    return f"{kind} {', '.join(map(str, details))}".strip()
