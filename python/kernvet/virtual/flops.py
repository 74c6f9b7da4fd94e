"""How much arithmetic and traffic an operator would have cost a GPU. These are estimates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from kernvet.virtual import products

# Names are without the underscores at either end.
MOVES = frozenset(
    """arange cat channel_shuffle clone col2im complex constant_pad_nd copy embedding eye fill flip
    gather im2col index index_copy index_fill index_put_impl index_select linspace masked_fill
    masked_scatter masked_select pixel_shuffle pixel_unshuffle put reflection_pad1d reflection_pad2d
    reflection_pad3d repeat_interleave replication_pad1d replication_pad2d replication_pad3d roll
    scatter stack take tril triu upsample_nearest1d upsample_nearest2d upsample_nearest3d
    zero""".split()  # noqa: SIM905
)

# The places of the two factors among the arguments.
PRODUCTS = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "vdot", "int_mm"], (0, 1)),
    **dict.fromkeys(["scaled_mm", "scaled_mm_v2", "grouped_mm"], (0, 1)),
    **dict.fromkeys(["addmm", "addmm_activation", "addmv", "addbmm", "baddbmm"], (1, 2)),
}

# Each token meets each weight matrix once.
LAYERS = frozenset(["lstm", "gru", "native_multi_head_attention", "transformer_encoder_layer_fwd"])

CONVOLUTIONS = frozenset(
    """convolution cudnn_convolution cudnn_convolution_add_relu cudnn_convolution_relu
    cudnn_convolution_transpose""".split()  # noqa: SIM905
)
TRANSPOSED_PLACE = 6

# These read only as much of their first operand as they write.
GATHERS = frozenset(["embedding", "gather", "index", "index_select", "take"])

# ProductPrecision, in src/contract/observations.h.
NOTHING, F64, F32, TF32, SIXTEEN_BITS, EIGHT_BITS = range(6)


def estimate(
    name: str, arguments: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Any]
) -> int:
    """`inputs` and `outputs` are the tensors read and written."""
    name = name.strip("_")
    if name in MOVES:
        return 0
    if name in PRODUCTS:
        left, right = (arguments[place] for place in PRODUCTS[name])
        if left.dim() > right.dim() == 2:  # each group has columns of its own
            return int(2 * left.shape[-2] * right.numel())
        return int(2 * left.numel() * (right.shape[-1] if right.dim() > 1 else 1))
    if name == "scaled_dot_product_attention":
        query, key, value = arguments[:3]
        scores = math.prod(outputs[0].shape[:-1]) * key.shape[-2]
        return int(2 * scores * (query.shape[-1] + value.shape[-1]))
    if name in CONVOLUTIONS:
        is_transposed = name.endswith("transpose") or (
            name == "convolution" and arguments[TRANSPOSED_PLACE]
        )
        spread = arguments[0] if is_transposed else outputs[0]
        return int(2 * spread.numel() * math.prod(arguments[1].shape[1:]))
    if name in LAYERS:
        weights = sum(tensor.numel() for tensor in inputs[1:] if tensor.dim() == 2)
        return int(2 * math.prod(arguments[0].shape[:-1]) * weights)
    return max((int(tensor.numel()) for tensor in (*inputs, *outputs)), default=0)


def traffic(name: str, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
    """The bytes of its operands and results. What is broadcast is read once."""

    def size(tensor: Any) -> int:
        if tensor.layout != torch.strided:
            return 0
        extents = zip(tensor.shape, tensor.stride(), strict=True)
        return int(tensor.element_size() * math.prod(extent for extent, step in extents if step))

    if name.strip("_") in GATHERS:
        inputs = [*outputs, *inputs[1:]]
    return sum(map(size, (*inputs, *outputs)))


def precision(name: str, inputs: Sequence[Any]) -> int:
    """In what a GPU would multiply, if the operator is made of matrix products."""
    name = name.strip("_")
    if name not in {*PRODUCTS, *CONVOLUTIONS, *LAYERS, "scaled_dot_product_attention"}:
        return NOTHING
    size = min(
        (tensor.element_size() for tensor in inputs if tensor.dtype != torch.bool), default=4
    )
    if size != 4:
        return {1: EIGHT_BITS, 2: SIXTEEN_BITS}.get(size, F64)
    backend = torch.backends.cudnn if name in CONVOLUTIONS else torch.backends.cuda.matmul
    return TF32 if products.uses_tf32(backend) else F32
