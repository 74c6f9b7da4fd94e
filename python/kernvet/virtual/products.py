"""The rules of a GPU's matrix products: see gpu_rules.py."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from kernvet import quantised
from kernvet.virtual.runtime import Runtime

# Takes an operator's arguments, on the host or the meta device. A graph keeps it, so it must not
# hold on to the program's tensors.
Kernel = Callable[..., Any]

FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
HALVES = (torch.float16, torch.bfloat16)
TF32_DROPPED_BITS = 13
SCALE_BLOCK = 128
# The rows and the depth that one scale covers, for the two factors. 0 stands for all of them.
SCALINGS = [
    ((0, 0), (0, 0)),
    ((1, 0), (1, 0)),
    ((SCALE_BLOCK, SCALE_BLOCK), (1, SCALE_BLOCK)),
    ((1, SCALE_BLOCK), (SCALE_BLOCK, SCALE_BLOCK)),
    ((1, SCALE_BLOCK), (1, SCALE_BLOCK)),
]
Block = tuple[int, int]
# Blackwell's scales are narrow floats, stored in tiles. By their type: the recipe that names them
# in torch.nn.functional.scaled_mm, the depth that one covers, and the factors that they may scale.
NARROW_SCALINGS = {
    torch.float8_e4m3fn: (2, 16, [torch.float4_e2m1fn_x2]),
    torch.float8_e8m0fnu: (3, 32, [torch.float4_e2m1fn_x2, torch.float8_e4m3fn]),
}
TENSORWISE, ROWWISE, TILED = 0, 1, 1  # two recipes, and a swizzle


def require(condition: Any, operator: Any, need: str) -> None:
    if not condition:
        raise RuntimeError(f"{operator._schema.name} on a GPU needs {need}")


def with_out(kernel: Kernel) -> Kernel:
    """Lets a kernel serve the overload that has `out` too."""

    def run(*arguments: Any, out: Any = None, **keywords: Any) -> Any:
        result = kernel(*arguments, **keywords)
        if out is None:
            return result
        if out.dtype != result.dtype:
            raise RuntimeError(f"out is {out.dtype}, but the result is {result.dtype}")
        return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)

    return run


def uses_tf32(backend: Any) -> bool:
    """Once the newer switch has been set, reading the older one may raise."""
    switch = getattr(getattr(backend, "conv", backend), "fp32_precision", None)
    return bool(backend.allow_tf32 if switch is None else switch == "tf32")


def round_to_tf32(tensor: Any) -> Any:
    if tensor.is_meta:
        return tensor
    half = 1 << TF32_DROPPED_BITS - 1
    rounded = ((tensor.view(torch.int32) + half) & -2 * half).view(torch.float32)
    return torch.where(tensor.isnan(), tensor, rounded)


def in_tf32(kernel: Kernel, factors: tuple[int, int]) -> Kernel:
    def run(*arguments: Any, **keywords: Any) -> Any:
        rounded = [round_to_tf32(a) if at in factors else a for at, a in enumerate(arguments)]
        # set_float32_matmul_precision also lets some CPUs multiply in bf16, which no GPU does.
        was_enabled = torch._C._get_mkldnn_enabled()
        torch._C._set_mkldnn_enabled(False)
        try:
            return kernel(*rounded, **keywords)
        finally:
            torch._C._set_mkldnn_enabled(was_enabled)

    return run


def in_f32(kernel: Kernel, dtype: Any, *, has_statistics: bool = False) -> Kernel:
    """A GPU sums narrow values in f32, and rounds once. Statistics, after the result, stay so."""

    def run(*arguments: Any, **keywords: Any) -> Any:
        wide = [a.float() if getattr(a, "dtype", None) == dtype else a for a in arguments]
        results = kernel(*wide, **keywords)
        if not isinstance(results, tuple):
            return results.to(dtype)
        count = 1 if has_statistics else len(results)
        return *(None if r is None else r.to(dtype) for r in results[:count]), *results[count:]

    return run


def plain(
    factors: tuple[int, int], runtime: Runtime, operator: Any, given: dict[str, Any]
) -> Kernel | None:
    """mm and its like. `factors` are places among the arguments."""
    left, right = (list(given.values())[place] for place in factors)
    if left.dtype in FP8 or not (left.is_floating_point() or left.is_complex()):
        raise NotImplementedError(f"{operator.name()} is not implemented for {left.dtype}")
    kernel = operator
    if "out_dtype" in given:
        kernel = widening(operator, given, left, right)
    elif left.dtype in HALVES and given["self"].dtype == left.dtype == right.dtype:
        # Most CPUs would also take many times as long over narrow factors.
        kernel = kernel if operator._schema.is_mutable else in_f32(operator, left.dtype)
    if left.dtype == right.dtype == torch.float32 and uses_tf32(torch.backends.cuda.matmul):
        return in_tf32(kernel, factors)
    return None if kernel is operator else kernel


def widening(operator: Any, given: dict[str, Any], left: Any, right: Any) -> Kernel:
    dtype = given["out_dtype"]
    require(left.dtype == right.dtype, operator, "factors of one type")
    widens = dtype == torch.float32 and left.dtype in HALVES
    require(widens or dtype == left.dtype, operator, "out_dtype to be theirs, or f32 for 16 bits")
    require(given["self"].dtype in (dtype, left.dtype), operator, "an addend of either type")

    def multiply(*arguments: Any, **keywords: Any) -> Any:
        return operator.overloadpacket(*(a.to(dtype) for a in arguments[:-1]), **keywords)

    return with_out(multiply)


def require_matrices(operator: Any, left: Any, right: Any) -> None:
    fits = left.dim() == right.dim() == 2 and left.shape[1] == right.shape[0]
    require(fits, operator, f"matrices that fit, not {list(left.shape)} and {list(right.shape)}")


def integer(runtime: Runtime, operator: Any, given: dict[str, Any]) -> None:
    left, right = given["self"], given["mat2"]
    require_matrices(operator, left, right)
    require(left.dtype == right.dtype == torch.int8, operator, "int8 factors")
    require(len(left) > 16, operator, f"more than 16 rows, not {len(left)}")
    aligned = all(size > 0 and size % 8 == 0 for size in right.shape)
    require(aligned, operator, f"k and n to be multiples of 8, not {list(right.shape)}")


def has_scaling(factor: Any, scale: Any, block: Block) -> bool:
    """The factor's second dimension is the one that is summed over."""
    if block == (0, 0):
        return bool(scale.numel() == 1)
    steps = zip(factor.shape, block, strict=True)
    if list(scale.shape) != [math.ceil(size / step) if step else 1 for size, step in steps]:
        return False
    return bool((scale.t() if block == (1, SCALE_BLOCK) else scale).is_contiguous())


def apply_scale(factor: Any, scale: Any, block: Block) -> Any:
    if block == (0, 0):
        return factor.double() * scale.reshape(())
    for dimension, step in enumerate(block):
        if step > 1:
            scale = scale.repeat_interleave(step, dimension)
    return factor.double() * scale[: factor.shape[0], : factor.shape[1]]


def multiply_scaled(blocks: tuple[Block, Block], *operands: Any, dtype: Any) -> Any:
    left, right, left_scale, right_scale, bias, result_scale = operands
    dtype = dtype or left.dtype
    right = apply_scale(right.t(), right_scale.t(), blocks[1]).t()
    result = apply_scale(left, left_scale, blocks[0]) @ right
    if bias is not None:
        result = result + bias.reshape(-1)
    if dtype in FP8:
        result = result if result_scale is None else result * result_scale.reshape(())
        result = result.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return result.to(dtype)


def check_scaled_factors(runtime: Runtime, operator: Any, left: Any, right: Any) -> None:
    require(runtime.architecture >= 89, operator, "sm_89 or later")
    require_matrices(operator, left, right)
    if left.dtype == right.dtype == torch.float8_e5m2:
        raise ValueError("a GPU does not multiply two float8_e5m2 matrices")
    aligned = all(size % 16 == 0 for size in right.shape)
    require(aligned, operator, f"k and n to be multiples of 16, not {list(right.shape)}")
    by_depth = left.stride(1) == 1 and right.stride(0) == 1
    require(by_depth, operator, "a row-major and a column-major factor")


def check_scaled_result(operator: Any, given: dict[str, Any], blocks: tuple[Block, Block]) -> None:
    dtype = given.get("out_dtype") or given["self"].dtype
    takes = (*HALVES, torch.float32, *(FP8 if blocks == SCALINGS[0] else ()))
    require(dtype in takes, operator, f"another out_dtype than {dtype} with these scales")
    if (bias := given.get("bias")) is not None:
        require(bias.numel() == given["mat2"].shape[1], operator, "a bias for each column")
        fits = bias.dtype in HALVES and dtype in (bias.dtype, *FP8)
        require(fits, operator, "a 16-bit bias, and a result of its type or of fp8")
    if (scale := given.get("scale_result")) is not None:
        require(
            scale.numel() == 1 and scale.dtype == torch.float32, operator, "one f32 scale_result"
        )


def find_scaling(runtime: Runtime, operator: Any, given: dict[str, Any]) -> tuple[Block, Block]:
    left, right, left_scale, right_scale = list(given.values())[:4]
    require(left.dtype in FP8 and right.dtype in FP8, operator, "fp8 factors")
    check_scaled_factors(runtime, operator, left, right)
    require(left_scale.dtype == right_scale.dtype == torch.float32, operator, "f32 scales")
    for blocks in SCALINGS if runtime.architecture == 90 else SCALINGS[:2]:
        if has_scaling(left, left_scale, blocks[0]) and has_scaling(
            right.t(), right_scale.t(), blocks[1]
        ):
            check_scaled_result(operator, given, blocks)
            return blocks
    raise RuntimeError(
        f"{operator._schema.name} takes one scale for each factor, or contiguous ones of "
        f"[m, 1] and [1, n], or on sm_90 one for each block of {SCALE_BLOCK}; "
        f"not {list(left_scale.shape)} and {list(right_scale.shape)}"
    )


def check_narrow_scales(runtime: Runtime, operator: Any, given: dict[str, Any]) -> None:
    left, right, left_scale, right_scale = list(given.values())[:4]
    require(runtime.architecture >= 100, operator, "sm_100 or later for block scales")
    check_scaled_factors(runtime, operator, left, right)
    _, depth, dtypes = NARROW_SCALINGS[left_scale.dtype]
    blocks = math.ceil(left.shape[1] * (2 if quantised.is_packed(left.dtype) else 1) / depth)
    for rows, scale in ((len(left), left_scale), (right.shape[1], right_scale)):
        count = (rows + -rows % quantised.TILE_ROWS) * (blocks + -blocks % quantised.TILE_COLUMNS)
        fits = scale.dtype == left_scale.dtype and scale.numel() == count and scale.is_contiguous()
        require(fits, operator, f"{count} contiguous scales of {left_scale.dtype} for {rows} rows")
    if left.dtype != right.dtype or left.dtype not in dtypes:
        raise runtime.lack(f"scales of {left_scale.dtype} on {left.dtype} and {right.dtype}")
    check_scaled_result(operator, given, ((1, depth), (1, depth)))


def multiply_narrow(left: Any, right: Any, scales: list[Any], bias: Any, dtype: Any) -> Any:
    """The first two scales are the factors' tiles, and any others scale the whole product."""
    result = quantised.scaled_mm(left, right, *scales[:2], out_dtype=torch.float64)
    for scale in scales[2:]:
        result = result * scale.reshape(())
    return (result if bias is None else result + bias.reshape(-1)).to(dtype)


def scaled(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel:
    dtype = given.get("out_dtype") or given.get("out", given["self"]).dtype
    if given["scale_a"].dtype in NARROW_SCALINGS:
        check_narrow_scales(runtime, operator, given | {"out_dtype": dtype})

        def multiply_tiled(left: Any, right: Any, *more: Any) -> Any:
            return multiply_narrow(left, right, list(more[:2]), (*more, None)[2], dtype)

        return with_out(multiply_tiled)
    blocks = find_scaling(runtime, operator, given | {"out_dtype": dtype})

    def multiply(*arguments: Any) -> Any:
        operands = (*arguments, None, None)[:6]
        return multiply_scaled(blocks, *operands, dtype=dtype)

    return with_out(multiply)


def scaled_by_recipe(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel:
    """torch.nn.functional.scaled_mm. Its first two recipes are our first two scalings."""
    narrow = NARROW_SCALINGS.get(given["scale_a"][0].dtype)
    known = [[narrow[0]], [narrow[0], TENSORWISE]] if narrow else [[TENSORWISE], [ROWWISE]]
    recipe = list(given["recipe_a"])
    if recipe not in known or recipe != list(given["recipe_b"]) or given.get("contraction_dim"):
        raise runtime.lack("scaled_mm with these recipes, or with contraction_dim")
    first = {name: given[name] for name in ("self", "mat2")}
    first |= {name: given[name][0] for name in ("scale_a", "scale_b")}
    first |= {name: given[name] for name in ("bias", "out_dtype")}
    names = list(given)
    if narrow:
        swizzles = [*given["swizzle_a"][:1], *given["swizzle_b"][:1]]
        require(swizzles == [TILED, TILED], operator, "block scales in SWIZZLE_32_4_4")
        check_narrow_scales(runtime, operator, first)
    else:
        blocks = find_scaling(runtime, operator, first)

    def multiply(*arguments: Any) -> Any:
        named = dict(zip(names, arguments, strict=False))
        factors = named["self"], named["mat2"]
        scales = [s for pair in zip(named["scale_a"], named["scale_b"], strict=True) for s in pair]
        if narrow:
            return multiply_narrow(*factors, scales, named["bias"], named["out_dtype"])
        operands = *factors, *scales, named["bias"], None
        return multiply_scaled(blocks, *operands, dtype=named["out_dtype"])

    return with_out(multiply)


def grouped(runtime: Runtime, operator: Any, given: dict[str, Any]) -> None:
    """The CPU's version makes the other checks."""
    factors = given["self"], given["mat2"]
    require(all(f.data_ptr() % 16 == 0 for f in factors), operator, "factors aligned to 16 bytes")
    has_kernel = runtime.architecture >= 90 and factors[0].dtype == torch.bfloat16
    if not has_kernel and given.get("offs") is not None:
        runtime.wait()  # the host reads the offsets, and loops over the groups
