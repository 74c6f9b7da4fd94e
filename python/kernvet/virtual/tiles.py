"""Rules (gpu_rules.py) for operators that take several steps, on tiles that stay in the cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch

from kernvet.virtual.products import HALVES, Kernel
from kernvet.virtual.runtime import Runtime

TILE_ELEMENTS = 1 << 17
LONG_ROW = 1024


def tiles_of(*matrices: Any) -> Iterator[tuple[Any, ...]]:
    """Whole rows of each, by turns."""
    rows = max(TILE_ELEMENTS // matrices[0].shape[1], 1)
    return zip(*(matrix.split(rows) for matrix in matrices), strict=True)


def log_softmax(rows: Any, dimension: int) -> Any:
    shifted = rows - rows.amax(dimension, keepdim=True)
    return shifted.sub_(shifted.exp().sum(dimension, keepdim=True).log_())


def log_softmax_backward(gradient: Any, output: Any, dimension: int) -> Any:
    return torch.addcmul(gradient, output.exp(), gradient.sum(dimension, keepdim=True), value=-1)


def softmax_backward(gradient: Any, output: Any, dimension: int) -> Any:
    product = gradient * output
    return product.addcmul_(output, product.sum(dimension, keepdim=True), value=-1)


def along_rows(
    formula: Callable[..., Any], runtime: Runtime, operator: Any, given: dict[str, Any]
) -> Kernel | None:
    """A GPU adds a row up as a tree, in f32, and rounds once; torch.sum comes near that.

    The CPU's own softmax keeps a row's statistics in the narrow type, and its running sum drifts.
    """
    operands = [value for value in given.values() if torch.is_tensor(value)]
    first, count = operands[0], len(operands)
    if operator._schema.is_mutable or not (first.dim() and first.numel()):
        return None
    is_long = first.dtype == torch.float32 and first.size(given["dim"]) > LONG_ROW
    is_alike = all((each.shape, each.dtype) == (first.shape, first.dtype) for each in operands)
    if not (is_long or first.dtype in HALVES) or not is_alike or given.get("half_to_float"):
        return None
    dimension, dtype = given["dim"] % first.dim(), given.get("input_dtype", first.dtype)

    def compute(*arguments: Any) -> Any:
        shape = arguments[0].shape
        result = arguments[0].new_empty(shape, dtype=dtype)
        if result.is_meta or dimension != len(shape) - 1:
            return result.copy_(formula(*(each.float() for each in arguments[:count]), dimension))
        matrices = (each.reshape(-1, shape[-1]) for each in (result, *arguments[:count]))
        for target, *parts in tiles_of(*matrices):
            target.copy_(formula(*(part.float() for part in parts), 1))
        return result

    return compute


def are_plainly_close(left: Any, right: Any, rtol: float, atol: float) -> bool:
    """By isclose's own arithmetic, but with no mask: the CPU makes those an element at a time."""
    room = (right * rtol).abs_().add_(atol).sub_((left - right).abs_())
    return bool(room.amin() >= 0)  # which a NaN is not


def closeness(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel | None:
    """For isclose, which is most of allclose and of assert_close."""
    first, other = given["self"], given["other"]
    rtol, atol = given.get("rtol", 1e-5), given.get("atol", 1e-8)
    is_alike = torch.is_tensor(other) and (first.shape, first.dtype) == (other.shape, other.dtype)
    if not (is_alike and first.dtype in (*HALVES, torch.float32) and rtol >= 0 and atol >= 0):
        return None
    if first.numel() < TILE_ELEMENTS:
        return None

    def compute(left: Any, right: Any, *rest: Any) -> Any:
        if left.is_meta:
            return operator(left, right, *rest)
        order = sorted(range(left.dim()), key=left.stride, reverse=True)
        result = torch.empty_permuted(left.shape, order, dtype=torch.bool)
        columns = (each.permute(order).reshape(-1, 1) for each in (result, left, right))
        for target, *parts in tiles_of(*columns):
            if are_plainly_close(parts[0], parts[1], rtol, atol):
                target.fill_(True)
            else:
                target.copy_(operator(*parts, *rest))
        return result

    return compute
