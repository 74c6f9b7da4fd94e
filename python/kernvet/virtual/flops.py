"""How much arithmetic an operator would have cost a GPU. These are estimates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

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
