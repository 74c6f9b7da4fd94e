"""Operators whose rules differ on a GPU, mostly on an sm_90. Runs inside a worker, as a module."""

import functools

import torch
from kernvet import quantised
from kernvet.virtual import flops, tiles
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_graphs import captured
from torch_operators import compare, fails

FP8 = torch.float8_e4m3fn


def whole(*shape, dtype=torch.float32):
    """Small whole numbers, whose products are exact in any type."""
    return torch.randint(-2, 3, shape).to(dtype).cuda()


def exactly(function, expected):
    """When it is called, and when it is replayed."""
    graph, replayed = captured(function)
    graph.replay()
    for found in (function(), replayed):
        assert found.is_cuda and found.dtype == expected.dtype, found
        assert torch.equal(found.cpu().double(), expected.cpu().double()), (found, expected)


def check_scaled_products():
    a, b, bias = whole(8, 256, dtype=FP8), whole(32, 256, dtype=FP8).t(), whole(32).bfloat16()
    product = a.float() @ b.float()
    two, rows, columns = torch.full((), 2.0).cuda(), whole(8, 1), whole(1, 32)

    def scaled(*arguments, out_dtype=torch.float32, **keywords):
        return lambda: torch._scaled_mm(*arguments, out_dtype=out_dtype, **keywords)

    exactly(scaled(a, b, two, two, use_fast_accum=True), 4 * product)
    exactly(scaled(a, b, two, two, out=torch.empty_like(product)), 4 * product)
    exactly(scaled(a, b, two, two * 8, out_dtype=None), (32 * product).clamp(-448, 448).to(FP8))
    expected = (product * rows * columns + bias).bfloat16()
    exactly(scaled(a, b, rows, columns, bias, out_dtype=torch.bfloat16), expected)
    by_row, by_block = whole(2, 8).t(), whole(1, 2).t()
    left = a.float() * by_row.repeat_interleave(128, 1)
    exactly(scaled(a, b, by_row, by_block), left @ (b.float() * by_block.repeat_interleave(128, 0)))
    recipe = functional.ScalingType.RowWise
    expected = (product * rows * columns).bfloat16()
    exactly(lambda: functional.scaled_mm(a, b, rows, recipe, columns, recipe), expected)
    fails(scaled(a, b.contiguous(), two, two), "column-major")
    fails(scaled(a[:, :24], b[:24], two, two), "multiples of 16")
    fails(scaled(a, b, rows[:, 0], columns[0]), "one scale for each factor")
    fails(scaled(a, b, two, columns), "one scale for each factor")
    fails(scaled(a, b, two, two, bias), "16-bit bias")
    fails(scaled(a.half(), b.half(), two, two), "fp8 factors")
    assert flops.estimate("_scaled_mm", [a, b], [], []) == 2 * 8 * 256 * 32


def check_narrow_scales():
    """On an sm_100."""
    fp4, two = torch.float4_e2m1fn_x2, torch.full((), 2.0).cuda()
    recipes, tiled = functional.ScalingType, functional.SwizzleType.SWIZZLE_32_4_4
    mx, nv = (torch.float8_e8m0fnu, 32, recipes.BlockWise1x32), (FP8, 16, recipes.BlockWise1x16)
    for dtype, (scale_type, depth, recipe) in (FP8, mx), (fp4, mx), (fp4, nv):
        values = [whole(rows, 64).cpu() for rows in (40, 16)]
        scales = [2.0 ** torch.randint(0, 2, (len(v), 64 // depth)) for v in values]
        left, right = (
            v * s.repeat_interleave(depth, 1) for v, s in zip(values, scales, strict=True)
        )
        a, b = (quantised.encode(v, dtype).cuda() for v in values)
        tiled_scales = [quantised.to_tiles(s).flatten().to(scale_type).cuda() for s in scales]
        product = functools.partial(torch._scaled_mm, a, b.t(), out_dtype=torch.float32)
        exactly(functools.partial(product, *tiled_scales), left @ right.t())
        fails(
            functools.partial(product, tiled_scales[0][:80], tiled_scales[1]),
            "512 contiguous scales",
        )
        product = functools.partial(
            functional.scaled_mm, a, b.t(), swizzle_a=tiled, swizzle_b=tiled
        )
        expected = (left @ right.t()).bfloat16()
        exactly(
            functools.partial(product, tiled_scales[0], recipe, tiled_scales[1], recipe), expected
        )
    both = [recipe, recipes.TensorWise]
    exactly(
        lambda: product([tiled_scales[0], two], both, [tiled_scales[1], two], both), 4 * expected
    )
    fails(
        lambda: product(tiled_scales[0], recipe, tiled_scales[1], recipe, swizzle_a=None),
        "SWIZZLE_32_4_4",
    )


def check_other_products():
    a, b = whole(24, 16), whole(16, 8)
    exactly(lambda: torch._int_mm(a.char(), b.char()), (a @ b).int())
    fails(lambda: torch._int_mm(a[:16].char(), b.char()), "more than 16 rows")
    fails(lambda: torch._int_mm(a.char(), b[:, :4].char()), "multiples of 8")
    fails(lambda: a.int() @ b.int(), "not implemented")
    left, right, wide = (a * 17).bfloat16(), (b * 31).bfloat16(), torch.float32
    exactly(lambda: torch.mm(left, right, out_dtype=wide), a @ b * 527)
    exactly(lambda: torch.bmm(left[None], right[None], out_dtype=wide)[0], a @ b * 527)
    exactly(lambda: torch.addmm(b[0], left, right, out_dtype=wide, beta=2), a @ b * 527 + 2 * b[0])
    fails(lambda: torch.mm(a, b, out_dtype=torch.float16), "out_dtype")
    experts, ends = whole(2, 16, 8).bfloat16(), torch.tensor([8, 24]).int().cuda()
    expected = torch.cat([left[:8] @ experts[0], left[8:] @ experts[1]])
    exactly(lambda: torch._grouped_mm(left, experts, ends), expected)
    fails(lambda: torch._grouped_mm(left, experts, ends.long()), "int32")


def check_tf32():
    x, one = torch.full((8, 8), 1 + 2**-12, device="cuda"), torch.eye(8, device="cuda")
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    for rounds in (False, True, False):
        cudnn.allow_tf32 = matmul.allow_tf32 = rounds
        expected = torch.ones_like(x) if rounds else x
        exactly(lambda: x @ one, expected)
        exactly(lambda: functional.linear(x, one, x[0]), expected + x)
        exactly(lambda: functional.conv1d(x, one[..., None]), expected)
    torch.set_float32_matmul_precision("medium")
    exactly(lambda: (x + 2**-10) @ one, torch.full_like(x, 1 + 2**-10))
    graph, result = captured(torch.mm, x, one)
    torch.set_float32_matmul_precision("highest")
    graph.replay()
    assert (result == 1).all()


def check_attention():
    attend = functional.scaled_dot_product_attention
    q, k, v = torch.randn(2, 4, 5, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    gpu, mask = [t.cuda() for t in (q, k, v)], torch.rand(5, 7) < 0.8
    halves, grouped = [t.half() for t in gpu], {"enable_gqa": True, "scale": 0.3}
    compare(attend(*gpu, mask.cuda(), **grouped), attend(q, k, v, mask, **grouped))
    compare(attend(*gpu, is_causal=True, **grouped), attend(q, k, v, is_causal=True, **grouped))
    assert attend(*gpu, **grouped).transpose(1, 2).is_contiguous()
    for backend in ("FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION", "MATH"):
        with sdpa_kernel(getattr(SDPBackend, backend)):
            found = attend(*halves, **grouped)
        assert found.is_contiguous() == (backend != "EFFICIENT_ATTENTION")
        assert torch.allclose(found.float().cpu(), attend(q, k, v, **grouped), atol=0.01)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        fails(lambda: attend(*gpu, **grouped), "back end")
        fails(lambda: attend(*halves, mask.cuda(), **grouped), "back end")
    fails(lambda: attend(*gpu), "size")
    with torch.autocast("cuda", torch.bfloat16):
        assert attend(*gpu, **grouped).dtype == torch.bfloat16
    with torch.enable_grad():
        pair = [(t.requires_grad_(), others) for t, *others in (gpu, (q, k, v))]
        compare(*(torch.autograd.grad(attend(t, *rest, **grouped).sum(), t) for t, rest in pair))
    assert flops.estimate("scaled_dot_product_attention", gpu, [], [q]) == 4 * q.numel() * 7


def check_fp8_moves():
    x, places = whole(4, 6), torch.tensor([2, 0]).cuda()
    narrow = x.to(FP8)
    for move in (
        lambda t: torch.cat([t, t.flip(0)]).t().contiguous(),
        lambda t: functional.pad(t, (0, 2)),
        lambda t: torch.stack([t[places], t.index_select(0, places)]),
        lambda t: t.gather(0, places[None]),
        lambda t: torch.where(x > 0, t, torch.zeros_like(t)),
        lambda t: t.clone().index_put_((places,), t[:2]),
        lambda t: t.masked_fill(x < 0, 1),
        lambda t: t.view(torch.uint8).view(t.dtype).repeat(2, 1),
    ):
        exactly(lambda move=move: move(narrow), move(x).to(FP8))
    fails(lambda: narrow * narrow, "not implemented")
    fails(lambda: narrow @ narrow.t(), "not implemented")


def check_cudnn():
    x, w, bias = whole(1, 2, 5, 5), whole(2, 2, 3, 3), whole(2)
    one, two, flags = [1, 1], [2, 2], (1, False, False, False)
    expected = functional.conv2d(x, w, None, two, one)
    exactly(lambda: torch.cudnn_convolution(x, w, one, two, one, *flags), expected)
    expected = functional.conv2d(x, w, bias, two, one).relu()
    exactly(lambda: torch.cudnn_convolution_relu(x, w, bias, two, one, one, 1), expected)
    expected = functional.conv_transpose2d(x, w, None, two, one, one)
    exactly(lambda: torch.cudnn_convolution_transpose(x, w, one, one, two, one, *flags), expected)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        torch.nn.LSTM(2, 2).cuda().flatten_parameters()
    compare(torch._fused_rms_norm(x, [5], None, 0.5)[0], functional.rms_norm(x.cpu(), [5], eps=0.5))


def check_softmaxes():
    """A narrow result is rounded once, and a long row's sum does not drift."""
    for dtype, slack in (torch.bfloat16, 2**-8), (torch.float32, 2**-19):
        for shape, dimension in ((40, 5000), -1), ((2000, 3), 0):
            x, cotangent = torch.randn(shape).to(dtype), torch.rand(shape).to(dtype)
            for name in "softmax", "log_softmax":
                forward = getattr(torch, name)
                backward = getattr(torch, f"_{name}_backward_data")
                y = forward(x.cuda(), dimension)
                exact = forward(x.double(), dimension)
                torch.testing.assert_close(y.cpu().double(), exact, rtol=slack, atol=0)
                found = backward(cotangent.cuda(), y, dimension, dtype).cpu()
                exact = backward(cotangent.double(), y.cpu().double(), dimension, torch.float64)
                assert found.dtype == dtype
                torch.testing.assert_close(found.double(), exact, rtol=slack, atol=2e-6)


def check_closeness():
    """Each odd pair lies in a tile of its own, where the others are plainly close."""
    inf, nan = float("inf"), float("nan")
    pairs = [(1, 1), (1, 2), (2, 1), (inf, inf), (1, inf), (inf, 1), (inf, -inf), (nan, nan)]
    for dtype in torch.float32, torch.bfloat16:
        left, right = torch.ones(2, len(pairs), tiles.TILE_ELEMENTS, dtype=dtype)
        left[:, 5], right[:, 5] = torch.tensor(pairs).t()
        for options in {"rtol": 0.5, "atol": 0}, {"equal_nan": True}:
            found = torch.isclose(left.cuda().t(), right.cuda().t(), **options)
            assert torch.equal(found.cpu(), torch.isclose(left.t(), right.t(), **options))


def check_numbers_beside_narrow_tensors():
    """Rounded to either type, the number would be 1024."""
    for dtype in torch.bfloat16, torch.float16:
        x = torch.full((3,), 1024, dtype=dtype).cuda()
        quarter, one = torch.full_like(x, 0.25), torch.ones_like(x)
        exactly(lambda x=x: x + -1024.25, -quarter)
        exactly(lambda x=x: 1024.25 - x, quarter)
        exactly(lambda x=x: x.clone().sub_(1024.25), -quarter)
        exactly(lambda x=x, one=one: torch.sub(x, one, alpha=1024.25), -quarter)
        exactly(lambda x=x: x[0] - 1024.25, -quarter[0])
        exactly(lambda x=x, one=one: torch.sub(x, one.float(), alpha=1024.25), -quarter.float())
