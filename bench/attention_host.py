"""Flash attention in Triton, over 4 heads of n keys, with the arguments and output of host.cu."""

import sys
import time

import torch
import triton
import triton.language as tl

HEADS = 4
WIDTH = 64
TILE = 64


@triton.jit  # type: ignore[untyped-decorator]
def attention(  # type: ignore[no-untyped-def]
    q, k, v, out, n, WIDTH: tl.constexpr, TILE: tl.constexpr
):
    tile = tl.program_id(1) * n * WIDTH + tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)
    own = tile + tl.program_id(0) * TILE * WIDTH
    queries = tl.load(q + own)
    largest = tl.full((TILE,), float("-inf"), tl.float32)
    total = tl.zeros((TILE,), tl.float32)
    sums = tl.zeros((TILE, WIDTH), tl.float32)
    for first in range(0, n, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + first * WIDTH)))
        scores *= 1.44269504 / WIDTH**0.5
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp2(scores - new_largest[:, None])
        decay = tl.exp2(largest - new_largest)
        total = total * decay + tl.sum(weights, 1)
        values = tl.load(v + tile + first * WIDTH)
        sums = tl.dot(weights.to(tl.float16), values, sums * decay[:, None])
        largest = new_largest
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def main(n: int, repeats: int) -> None:
    torch.manual_seed(0)
    inputs = torch.randn(3, HEADS, n, WIDTH).half()
    q, k, v = (each.cuda() for each in inputs)
    out = torch.empty_like(q)
    times = []
    for _ in range(1 + repeats):  # the first compiles
        start = time.perf_counter()
        attention[n // TILE, HEADS](q, k, v, out, n, WIDTH, TILE)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    results = out.cpu().float()
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs.float())
    torch.testing.assert_close(results, expected, rtol=1e-2, atol=1e-3)
    print(min(times[1:]), results.sum().item())


if __name__ == "__main__":
    main(int(sys.argv[2]), int(sys.argv[3]))
