"""Scaled dot-product attention, by the rules of a GPU's back ends: see gpu_rules.py.

All of them compute alike here. They differ in what they take, and in the layout of their result.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from kernvet.virtual.products import HALVES, Kernel, require
from kernvet.virtual.runtime import Runtime

WIDEST_HEAD = 256
WIDEST_HEAD_FOR_EARLY_CUDNN = 128


class Request(NamedTuple):
    """With the fields of PyTorch's SDPAParams."""

    query: Any
    key: Any
    value: Any
    attn_mask: Any = None
    dropout: float = 0.0
    is_causal: bool = False
    enable_gqa: bool = False


def suits_a_kernel(request: Request) -> bool:
    query, key, value = operands = request.query, request.key, request.value
    if not all(t.dim() == 4 and t.shape[2] and 1 in (t.stride(3), t.shape[3]) for t in operands):
        return False
    if key.shape[:2] != value.shape[:2] or len(query) != len(key):
        return False
    if request.enable_gqa:
        return bool(key.shape[1] and query.shape[1] % key.shape[1] == 0)
    return bool(query.shape[1] == key.shape[1])


def has_aligned_heads(request: Request) -> bool:
    return all(t.shape[-1] * t.element_size() % 16 == 0 for t in (request.query, request.value))


def can_use_flash(request: Request, debug: bool = False) -> bool:
    query = request.query
    return bool(
        torch.backends.cuda.flash_sdp_enabled()
        and suits_a_kernel(request)
        and query.dtype in HALVES
        and request.attn_mask is None
        and query.shape[3] == request.value.shape[3] <= WIDEST_HEAD
        and not (request.is_causal and query.shape[2] != request.key.shape[2])
    )


def can_use_efficient(request: Request, debug: bool = False) -> bool:
    return bool(
        torch.backends.cuda.mem_efficient_sdp_enabled()
        and suits_a_kernel(request)
        and request.query.dtype in (*HALVES, torch.float32)
        and has_aligned_heads(request)
        and (request.attn_mask is None or request.attn_mask.stride(-1) == 1)
    )


def can_use_cudnn(architecture: int, request: Request, debug: bool = False) -> bool:
    widest = WIDEST_HEAD if architecture >= 90 else WIDEST_HEAD_FOR_EARLY_CUDNN
    return bool(
        torch.backends.cuda.cudnn_sdp_enabled()
        and suits_a_kernel(request)
        and request.query.dtype in HALVES
        and has_aligned_heads(request)
        and max(request.query.shape[3], request.value.shape[3]) <= widest
    )


def like_query(result: Any, query: Any) -> Any:
    order = [*sorted(range(3), key=lambda dimension: -query.stride(dimension)), 3]
    return result.permute(order).contiguous().movedim(tuple(range(4)), order)


def heads_within_tokens(result: Any, query: Any) -> Any:
    return result.transpose(1, 2).contiguous().transpose(1, 2)


def contiguous(result: Any, query: Any) -> Any:
    return result.contiguous()


def attend(arrange: Callable[[Any, Any], Any], *arguments: Any, **keywords: Any) -> Any:
    query, key, value, mask, dropout, is_causal, _ = Request(*arguments)
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill(~mask, -math.inf)
    steps = torch.ops.aten._scaled_dot_product_attention_math
    return arrange(steps(query, key, value, mask, dropout, is_causal, **keywords)[0], query)


def choose(runtime: Runtime, operator: Any, given: dict[str, Any]) -> Kernel:
    request = Request(**{name: given[name] for name in Request._fields if name in given})
    query, key, value, mask = request[:4]
    require(query.dtype == key.dtype == value.dtype, operator, "operands of one type")
    require(min(query.dim(), key.dim(), value.dim()) >= 2, operator, "two dimensions or more")
    fits = mask is None or mask.dtype in (torch.bool, torch.float32, query.dtype)
    require(fits, operator, "a mask of bool, f32 or the query's type")
    if can_use_flash(request):
        return functools.partial(attend, like_query)
    if can_use_efficient(request):
        return functools.partial(attend, heads_within_tokens)
    if torch.backends.cuda.math_sdp_enabled():
        return functools.partial(attend, contiguous)
    require(can_use_cudnn(runtime.architecture, request), operator, "an enabled back end that fits")
    return functools.partial(attend, like_query)


def install(runtime: Runtime) -> None:
    torch._C._is_flash_attention_available = lambda: True
    torch._C._can_use_flash_attention = can_use_flash
    torch._C._can_use_mem_efficient_attention = can_use_efficient
    torch._C._can_use_cudnn_attention = functools.partial(can_use_cudnn, runtime.architecture)
