"""Helion, with two configurations. Without `static_shapes=False` it compiles for every shape."""

import helion
import helion.language as hl
import torch

CONFIGS = [helion.Config(block_sizes=[4, 128]), helion.Config(block_sizes=[8, 32])]


@helion.kernel(configs=CONFIGS, static_shapes=False)
def mirror(x):
    rows, cols = x.shape
    y = torch.empty_like(x)
    for row, col in hl.tile([rows, cols]):
        values = x[row, cols - 1 - col.index]
        y[row, col] = 2 * values
    return y


def solve(x):
    return mirror(x)
