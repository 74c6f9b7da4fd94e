"""Operators on tensors whose rows repeat, as the judge's do at a shape too large to run whole.

Most operators treat each row alone, so the first few rows of a result give all of it. That is
tried, on a period and one row more: a row's result must not depend on which others are there.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from kernvet.virtual import transfers
from kernvet.virtual.runtime import Runtime


def period_in_rows(runtime: Runtime, tensor: Any) -> int:
    """After how many rows it repeats. All of them, if it does not."""
    if not tensor.is_cuda or tensor.dim() == 0 or tensor.numel() == 0:
        return 0
    period = runtime.period(tensor.data_ptr())
    stride = tensor.stride(0) * tensor.element_size()
    rows = period // math.gcd(period, stride) if period else len(tensor)
    return int(min(rows, len(tensor)))


class Cut(NamedTuple):
    """A guess at which operands have the result's rows as their own."""

    period: int
    operands: frozenset[int]  # by id


def possible_cuts(runtime: Runtime, operands: list[Any], count: int) -> list[Cut]:
    """A weight may have as many rows by chance, so each operand is also tried alone."""
    periods = {id(tensor): period_in_rows(runtime, tensor) for tensor in operands}
    repeating = [id(t) for t in operands if 0 < periods[id(t)] < count and len(t) == count]
    groups = dict.fromkeys([frozenset(repeating), *(frozenset([key]) for key in repeating)])
    return [Cut(math.lcm(*(periods[key] for key in group)), group) for group in groups if group]


def first_rows(runtime: Runtime, tensor: Any, count: int | None) -> Any:
    """On the host."""
    part = tensor if count is None else tensor[:count]
    twin = torch.empty_strided(part.shape, part.stride(), dtype=part.dtype, device="cpu")
    transfers.download(twin, part, runtime.library_read)
    return twin


def are_alike(first: Any, second: Any) -> bool:
    """The CPU may sum in another order when it has another number of rows."""
    if first.shape != second.shape or not first.is_floating_point():
        return bool(torch.equal(first, second))
    slack = 64 * torch.finfo(first.dtype).eps if first.element_size() > 2 else 0.01
    first, second = first.double(), second.double()
    scale = float(first.nan_to_num(0, 0, 0).abs().max())
    return bool(torch.allclose(first, second, rtol=0, atol=slack * scale, equal_nan=True))


def compute_period(
    compute: Callable[[int], list[Any]], period: int, outlines: list[Any]
) -> list[Any] | None:
    """The first period of each result, unless rows affect each other."""
    try:
        results, longer = compute(period), compute(period + 1)
    except (RuntimeError, IndexError):  # as when a size is among its arguments
        return None
    repeats = all(
        result.shape == (period, *outline.shape[1:])
        and are_alike(torch.cat([result, result[:1]]), other)
        for result, other, outline in zip(results, longer, outlines, strict=True)
    )
    return results if repeats else None


def has_whole_rows(tensor: Any) -> bool:
    """Whether each row is one stretch of memory, and the next follows it."""
    return bool(
        tensor.dim() > 0
        and tensor.numel() > 0
        and transfers.is_dense(tensor)
        and tensor.stride(0) * len(tensor) == tensor.numel()
    )


def fill(runtime: Runtime, tensor: Any, rows: Any) -> None:
    part = tensor[: len(rows)]
    twin = torch.empty_strided(part.shape, part.stride(), dtype=part.dtype, device="cpu")
    transfers.write(part, twin.copy_(rows), runtime)
    runtime.call("kernvetLibraryRepeat", *transfers.span(tensor), transfers.span(part)[1])
