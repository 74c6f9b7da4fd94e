"""An autotuned Triton kernel. With FACTOR replaced, it is gpu-check's wrong one too."""

import triton
import triton.language as tl

FACTOR = 2


@triton.autotune([triton.Config({"BLOCK": block}) for block in (256, 1024)], key=[])
@triton.jit
def scale(x, y, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, factor * tl.load(x + i, i < n), i < n)


def solve(x, y, n):
    scale[lambda settings: (triton.cdiv(n, settings["BLOCK"]),)](x, y, n, FACTOR)
