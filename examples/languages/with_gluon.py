"""Gluon, which comes with Triton. Each program takes four rows."""

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def mirror(x, y, rows, ROWS: gl.constexpr, COLS: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [1, 32], [4, 1], [1, 0])
    row = gl.program_id(0) * ROWS + gl.arange(0, ROWS, gl.SliceLayout(1, layout))[:, None]
    col = gl.arange(0, COLS, gl.SliceLayout(0, layout))[None, :]
    values = gl.load(x + row * COLS + COLS - 1 - col, mask=row < rows)
    gl.store(y + row * COLS + col, 2 * values, mask=row < rows)


def solve(x):
    y = torch.empty_like(x)
    mirror[((len(x) + 3) // 4,)](x, y, len(x), ROWS=4, COLS=x.shape[1])
    return y
