"""TileLang. Each block reverses one row in shared memory."""

import tilelang
import tilelang.language as T
import torch

COLS = 128


@tilelang.jit
def build():
    rows = T.dynamic("rows")

    @T.prim_func
    def mirror(x: T.Tensor((rows, COLS), "float32"), y: T.Tensor((rows, COLS), "float32")):
        with T.Kernel(rows, threads=COLS) as row:
            held = T.alloc_shared((COLS,), "float32")
            T.copy(x[row, :], held)
            for col in T.Parallel(COLS):
                y[row, col] = 2 * held[COLS - 1 - col]

    return mirror


kernel = build()


def solve(x):
    y = torch.empty_like(x)
    kernel(x, y)
    return y
