import torch
import triton
import triton.language as tl
from torch import nn


@triton.jit  # type: ignore[untyped-decorator]
def rms_norm_kernel(x, y, dim, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    start = tl.program_id(0) * dim
    squares = tl.zeros([BLOCK], tl.float32)
    for first in range(0, dim, BLOCK):
        column = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + column, mask=column < dim, other=0.0)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares) / dim + 1e-5)
    for first in range(0, dim, BLOCK):
        column = first + tl.arange(0, BLOCK)
        values = tl.load(x + start + column, mask=column < dim)
        tl.store(y + start + column, values * scale, mask=column < dim)


class ModelNew(nn.Module):  # type: ignore[misc]
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.contiguous()
        y = torch.empty_like(x)
        rms_norm_kernel[(x.shape[0],)](x, y, x.shape[1], BLOCK=256)
        return y
