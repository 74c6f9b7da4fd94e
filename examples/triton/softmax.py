"""Softmax with one program for each row.

kernvet verify softmax examples/triton/softmax.py
"""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, y, cols, BLOCK: tl.constexpr):
    start = tl.program_id(0) * cols
    column = tl.arange(0, BLOCK)
    values = tl.load(x + start + column, mask=column < cols, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(y + start + column, powers / tl.sum(powers), mask=column < cols)


def solve(x):
    rows, cols = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, cols, BLOCK=triton.next_power_of_2(cols))
    return y
