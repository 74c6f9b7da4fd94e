"""Where an operator on a GPU differs from the CPU's: in what it takes, and in how it computes.

A rule sees the arguments as the program gave them, and raises as a CUDA build would. It returns
what is to compute on the host in the operator's place, if anything is.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from kernvet.virtual import attention, products, tiles
from kernvet.virtual.products import FP8, Kernel
from kernvet.virtual.runtime import Runtime

Rule = Callable[[Runtime, Any, dict[str, Any]], Kernel | None]

# Overloads that get a kernel although the CPU has none of its own.
GPU_ONLY = {
    *(f"{name}.dtype{out}" for name in ("mm", "bmm", "addmm", "baddbmm") for out in ("", "_out")),
    *(f"cudnn_convolution{end}" for end in ("", ".out", "_transpose", "_relu", "_add_relu")),
    *("_grouped_mm", "scaled_dot_product_attention"),
}

# A GPU moves, selects and compares fp8 values. Names are without the underscores at either end.
TAKES_FP8 = frozenset(
    """cat eq fill flip gather index index_put_impl index_select masked_fill ne scatter
    where""".split()  # noqa: SIM905
)
MASKS = (torch.bool, torch.uint8)


def exists(name: str) -> bool:
    """Whether this version of PyTorch has the overload."""
    packet, _, overload = name.partition(".")
    return hasattr(getattr(torch.ops.aten, packet, None), overload or "default")


def waits_for_host(operator: Any, given: dict[str, Any]) -> bool:
    """Whether a GPU's version needs a value on the host, or an index from there."""
    if isinstance(given.get("indices"), list | tuple):
        indices = [index for index in given["indices"] if torch.is_tensor(index)]
        masks = sum(index.dtype in MASKS for index in indices)
        on_host = any(not index.is_cuda for index in indices)
        if (
            "values" in given and not given["values"].is_cuda
        ):  # only a masked fill takes it as it is
            return on_host or (masks, len(indices)) != (1, 1) or bool(given.get("accumulate"))
        return on_host or masks > 0
    if given.get("output_size") is not None:
        return False
    return bool(
        {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & {*operator.tags}
    )


def refuse_fp8(runtime: Runtime, operator: Any, given: dict[str, Any]) -> None:
    """The CPU does arithmetic on it."""
    operand = given["self"]
    if torch.is_tensor(operand) and operand.dtype in FP8 and given.get("dtype") is None:
        raise NotImplementedError(f"{operator.name()} is not implemented for {operand.dtype}")


def sum_widely(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel | None:
    """For operators whose CPU kernels keep a sum, or a mean for later, in the narrow type."""
    operands = [given[name] for name in given if name not in ("mean", "rstd")]
    types = {each.dtype for each in operands if torch.is_tensor(each) and each.is_floating_point()}
    if len(types) != 1 or not types <= {*products.HALVES} or operator._schema.is_mutable:
        return None
    has_statistics = operator is torch.ops.aten.native_layer_norm.default
    return products.in_f32(operator, *types, has_statistics=has_statistics)


def convolve(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel | None:
    cudnn, weight = torch.backends.cudnn, given["weight"]
    is_depthwise = weight.dim() < 2 or weight.shape[1] == 1  # which tensor cores do not run
    rounds = cudnn.enabled and not is_depthwise and products.uses_tf32(cudnn)
    if rounds and weight.dtype == torch.float32:
        return products.in_tf32(operator, (0, 1))
    return None


def cudnn_plain(x: Any, weight: Any, padding: Any, stride: Any, dilation: Any, *rest: Any) -> Any:
    return torch.convolution(x, weight, None, stride, padding, dilation, False, [0], rest[0])


def cudnn_transposed(x: Any, weight: Any, padding: Any, extra: Any, *rest: Any) -> Any:
    stride, dilation, groups = rest[:3]
    return torch.convolution(x, weight, None, stride, padding, dilation, True, extra, groups)


def cudnn_add_relu(x: Any, weight: Any, z: Any, alpha: Any, bias: Any, *rest: Any) -> Any:
    stride, padding, dilation, groups = rest
    result = torch.convolution(x, weight, bias, stride, padding, dilation, False, [0], groups)
    return torch.relu(result + (1 if alpha is None else alpha) * z)


def cudnn_relu(x: Any, weight: Any, *rest: Any) -> Any:
    return cudnn_add_relu(x, weight, 0, None, *rest)


def by_cudnn(kernel: Kernel, runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel:
    allowed = given.get("allow_tf32", products.uses_tf32(torch.backends.cudnn))
    rounds = allowed and given["weight"].dtype == torch.float32
    return products.with_out(products.in_tf32(kernel, (0, 1)) if rounds else kernel)


# By the operator's name, without the underscore of one that works in place.
RULES: dict[str, Rule] = {
    **dict.fromkeys(["mm", "bmm"], functools.partial(products.plain, (0, 1))),
    **dict.fromkeys(
        ["addmm", "baddbmm", "addbmm", "_addmm_activation"],
        functools.partial(products.plain, (1, 2)),
    ),
    **dict.fromkeys(["add", "sub", "mul", "div", "sum"], refuse_fp8),
    **dict.fromkeys(["native_layer_norm", "native_layer_norm_backward"], sum_widely),
    **dict.fromkeys(["nll_loss_forward", "nll_loss2d_forward"], sum_widely),
    **dict.fromkeys(["embedding_dense_backward", "convolution_backward"], sum_widely),
    "_softmax": functools.partial(tiles.along_rows, torch.softmax),
    "_log_softmax": functools.partial(tiles.along_rows, tiles.log_softmax),
    "_softmax_backward_data": functools.partial(tiles.along_rows, tiles.softmax_backward),
    "_log_softmax_backward_data": functools.partial(tiles.along_rows, tiles.log_softmax_backward),
    "isclose": tiles.closeness,
    **dict.fromkeys(["convolution", "_convolution"], convolve),
    "cudnn_convolution": functools.partial(by_cudnn, cudnn_plain),
    "cudnn_convolution_transpose": functools.partial(by_cudnn, cudnn_transposed),
    "cudnn_convolution_relu": functools.partial(by_cudnn, cudnn_relu),
    "cudnn_convolution_add_relu": functools.partial(by_cudnn, cudnn_add_relu),
    "_int_mm": products.integer,
    "_scaled_mm": products.scaled,
    "_scaled_mm_v2": products.scaled_by_recipe,
    "_grouped_mm": products.grouped,
    "scaled_dot_product_attention": attention.choose,
}
