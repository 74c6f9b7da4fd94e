"""Triton's canary. It relies on all that triton_backend and autotune change in Triton."""

# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import torch
import triton
import triton.language as tl

from kernvet.calling import variants
from kernvet.errors import MissingTool

TILE = 32


@triton.autotune([triton.Config({"SHIFT": shift}) for shift in (1, 2)], key=["rows"])
@triton.jit
def canary(a, b, out, rows, scale, TILE: tl.constexpr, SHIFT: tl.constexpr):
    i = tl.arange(0, TILE)
    square = i[:, None] * TILE + i[None, :]
    product = tl.dot(tl.load(a + square, i[:, None] < rows, 0), tl.load(b + square))
    tl.store(out + i, scale * tl.sum(product, 1) + SHIFT, i < rows)


def run() -> None:
    rows, scale = TILE - 3, 0.5
    b = (torch.arange(TILE * TILE) % 7).reshape(TILE, TILE).float()  # so that every sum is exact
    a = b[:rows] - 2
    out = torch.empty(rows, device="cuda")
    variants.begin_call(1)
    kernel = canary[(1,)](a.half().cuda(), b.half().cuda(), out, rows, scale, TILE)
    if not torch.equal(out.cpu(), scale * (a @ b).sum(1) + 2):
        raise MissingTool("the second configuration of an autotuned kernel gives wrong values")
    if "triton_canary.py" not in kernel.asm["ptx"]:
        raise MissingTool("its PTX does not name the lines of the source")
