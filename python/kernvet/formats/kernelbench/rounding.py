"""Shows the error bound what is rounded between a model's layers.

The bound comes from jitter on the inputs. But a bias that a later normalisation takes away again
moves no output, while in f32 it has cost the sum its digits. So computed tensors are jittered too.
"""

from __future__ import annotations

from typing import Any

import torch

from kernvet.formats.kernelbench.tracing import COPIES, Observer, is_view, name_of, operands_of

# These only move or choose values.
EXACT = COPIES | {
    *("cat", "stack", "flip", "roll", "repeat", "triu", "tril", "gather", "index", "embedding"),
    *("index_select", "constant_pad_nd", "where", "masked_fill", "neg", "abs", "relu", "clamp"),
    *("hardtanh", "max", "min", "amax", "amin", "maximum", "minimum", "sort", "topk"),
    *("floor", "ceil", "round", "trunc", "sign"),
}

ROUNDOFF = 2.0**-24


def _term_within_gelu(operand: Any, result: Any) -> Any:
    """GELU is x/2 + x/2 * erf, in PyTorch's kernels too, and below zero the two cancel.

    Far out, erf rounds to -1, and no more than the result itself is lost.
    """
    term = torch.minimum((result - operand / 2).abs(), result.abs() / ROUNDOFF)
    return term.nan_to_num(0, 0, 0)


class Rounding(Observer):
    def __init__(self, size: float, generator: Any) -> None:
        super().__init__()
        self._reach = size * 3**0.5  # of uniform noise with that deviation
        self._generator = generator
        self._pending: Any = None

    def _noise(self, like: Any, mean: float) -> Any:
        noise = torch.empty(like.shape, dtype=like.dtype)
        return noise.uniform_(mean - self._reach, mean + self._reach, generator=self._generator)

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        operands = [] if is_view(operator) else operands_of(operator, args, kwargs)
        if not any(operand.is_floating_point() for operand in operands):
            return operator(*args, **kwargs)
        # Only now, since the bound already has the rounding of the last result.
        if self._pending is not None:
            self._pending.mul_(self._noise(self._pending, 1))
        result = operator(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) else result
        name = name_of(operator)
        if name == "gelu":
            first.addcmul_(_term_within_gelu(args[0], first), self._noise(first, 0))
        exact = name.rstrip("_") in EXACT or name in EXACT or name.startswith("max_pool")
        rounded = not exact and torch.is_tensor(first) and first.is_floating_point()
        self._pending = first if rounded else None
        return result
