"""A small library with one fault of each sort. A comment names the line of each."""

import torch
import triton
import triton.language as tl


@triton.jit
def _twice(x, y, n, read, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < read)  # overread
    tl.store(y + i, 2 * values, i < n)  # overrun


@triton.jit
def _collide(first, second):
    block = tl.program_id(0)
    tl.store(first, block)  # first race
    if second is not None:
        tl.store(second, block)  # second race


@triton.jit
def _count(total, rounds):
    for _ in range(rounds):
        tl.atomic_add(total, 1)


def twice(x, more_read=0, more_written=0):
    y, n = torch.empty_like(x), x.numel()
    _twice[(triton.cdiv(n, 128),)](x, y, n + more_written, n + more_read, 128)
    return y


def collide(blocks=2, twice_over=False):
    first = torch.zeros(1, dtype=torch.int32, device="cuda")
    _collide[(blocks,)](first, torch.zeros_like(first) if twice_over else None)
    return first


def count(blocks, rounds):
    total = torch.zeros(1, dtype=torch.int32, device="cuda")
    _count[(blocks,)](total, rounds)
    return total.item()
