"""Shows the error bound what is rounded between a model's layers.

The bound comes from jitter on the inputs. But a bias that a later normalisation takes away again
moves no output, while in f32 it has cost the sum its digits. So computed tensors are jittered too.
A derivative is often a difference that cancels, so those are taken apart to jitter their terms.
"""

from __future__ import annotations

import random
from typing import Any

import torch
from torch._decomp import decomposition_table

from kernvet.dispatch import Observer, is_exact, is_view, name_of, operands_of

NORMALISATIONS = {"native_layer_norm", "native_group_norm", "native_batch_norm"}
DERIVATIVES = {
    *(f"{name}_backward" for name in NORMALISATIONS),
    *(f"{name}_backward" for name in ("gelu", "silu", "mish", "softplus", "elu", "glu")),
    *("_softmax_backward_data", "_log_softmax_backward_data"),
}
ROUNDOFF = 2.0**-24
STARTING_PLACES = 1 << 18

# Narrow kernels take a sigmoid as (1 + tanh.approx(x / 2)) / 2, which errs by 2^-18 however small
# it is. That is as much as the roundings of a term of this size in f16.
COARSE_TANH = 2.0**-9


def _inner_term(name: str, operand: Any, result: Any) -> Any:
    """GELU has 1 + erf(x) in it and Mish 1 + exp(x), and x multiplies the rounding of those.

    Far below zero the sum rounds to a whole number, and no more than the result itself is lost.
    """
    term = result - operand / 2 if name == "gelu" else operand.clamp(max=0)
    return torch.minimum(term.abs(), result.abs() / ROUNDOFF).nan_to_num(0, 0, 0)


def _over_elements(name: str, args: Any, shift: Any) -> Any:
    """What a normalisation's result gains when each group's normalised values gain `shift`."""
    operand, scale = args[0], args[2 if name == "native_layer_norm" else 1]
    if name == "native_group_norm":
        shift = shift.repeat_interleave(operand.shape[1] // shift.shape[1], dim=1)
    shift = shift if scale is None else shift * scale
    if name != "native_layer_norm":
        shift = shift.view(*shift.shape, *[1] * (operand.dim() - 2))
    return shift.nan_to_num(0, 0, 0)


class Noise:
    """Uniform noise of deviation 1. Drawing costs more than most operators, so a pool is reused."""

    def __init__(self) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._places = random.Random(0)
        self._pool = torch.empty(0)

    def like(self, tensor: Any) -> Any:
        count = tensor.numel()
        if len(self._pool) < count + STARTING_PLACES:
            self._pool = torch.empty(2 * count + STARTING_PLACES, dtype=torch.float64)
            self._pool.uniform_(-(3**0.5), 3**0.5, generator=self._generator)
        start = self._places.randrange(len(self._pool) - count)
        return self._pool[start : start + count].view(tensor.shape)


class Rounding(Observer):
    def __init__(self, size: float, noise: Noise, is_narrow: bool = False) -> None:
        super().__init__()
        self._is_narrow = is_narrow
        self._size = size
        self._source = noise
        self._pending: Any = None

    def _noise(self, like: Any, mean: float) -> Any:
        return (self._source.like(like) * self._size).add_(mean).to(like.dtype)

    def _round_within(self, name: str, args: Any, result: Any) -> None:
        """Roundings inside one operator, which no change of its operands imitates."""
        if name in ("gelu", "mish"):
            result.addcmul_(_inner_term(name, args[0], result), self._noise(result, 0))
        elif name in ("sigmoid", "silu") and self._is_narrow:
            factor = args[0].nan_to_num(0, 0, 0) if name == "silu" else torch.ones_like(result)
            result.addcmul_(factor, self._noise(result, 0), value=COARSE_TANH)
        elif name in NORMALISATIONS and result[1].numel():
            # Two close values become -1 and 1 however they are jittered, but not if the mean errs.
            output, mean, inverse_deviation = result
            output.add_(_over_elements(name, args, mean * inverse_deviation * self._noise(mean, 0)))

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if name_of(operator) in DERIVATIVES and operator in decomposition_table:
            with self:
                return decomposition_table[operator](*args, **kwargs)
        operands = [] if is_view(operator) else operands_of(operator, args, kwargs)
        if not any(operand.is_floating_point() for operand in operands):
            return operator(*args, **kwargs)
        # Only now, since the bound already has the rounding of the last result.
        if self._pending is not None:
            self._pending.mul_(self._noise(self._pending, 1))
        result = operator(*args, **kwargs)
        first = result[0] if isinstance(result, tuple) else result
        name = name_of(operator)
        self._round_within(name, args, result)
        rounded = not is_exact(operator) and torch.is_tensor(first) and first.is_floating_point()
        self._pending = first if rounded else None
        return result
