"""An autotuned product, in which one configuration is wrong: k is rounded down to whole steps.

kernvet verify matmul examples/triton/matmul.py
"""

import triton
import triton.language as tl


@triton.autotune(
    configs=[
        triton.Config({"TILE": 32, "STEP": 16, "WHOLE_STEPS": False}, num_warps=2),
        triton.Config({"TILE": 32, "STEP": 32, "WHOLE_STEPS": True}, num_warps=4),
    ],
    key=["m", "n", "k"],
)
@triton.jit
def matmul_kernel(
    a, b, c, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr, WHOLE_STEPS: tl.constexpr
):
    row = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    column = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(k // STEP if WHOLE_STEPS else tl.cdiv(k, STEP)):
        i = step * STEP + tl.arange(0, STEP)
        left = tl.load(a + row * k + i[None, :], mask=(row < m) & (i[None, :] < k), other=0)
        right = tl.load(b + i[:, None] * n + column, mask=(i[:, None] < k) & (column < n), other=0)
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(c + row * n + column, total, mask=(row < m) & (column < n))


def solve(a, b, c, m, n, k):
    def grid(settings):
        return triton.cdiv(m, settings["TILE"]), triton.cdiv(n, settings["TILE"])

    matmul_kernel[grid](a, b, c, m, n, k)
