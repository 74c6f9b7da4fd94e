"""torch.compile. Inductor's kernel reverses the rows, and one of our own doubles them."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, y, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + index, mask=index < count)
    tl.store(y + index, 2 * values, mask=index < count)


@torch.compile(dynamic=True)
def mirror(x):
    reversed_rows = x.flip(1).contiguous()
    y = torch.empty_like(reversed_rows)
    double[(triton.cdiv(x.numel(), 512),)](reversed_rows, y, x.numel(), BLOCK=512)
    return y


def solve(x):
    return mirror(x)
