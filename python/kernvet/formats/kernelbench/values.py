"""The values of each input: the benchmark's typical ones, and what get_inputs promises."""

from __future__ import annotations

from typing import Any

import torch

from kernvet.dispatch import tensors_in
from kernvet.formats.core import structures
from kernvet.formats.core.structures import LARGEST_POSITIVE, LEAST_POSITIVE
from kernvet.formats.core.values import Distribution, Origin, Values
from kernvet.formats.kernelbench.sample import Sample

MOST_LEVELS = 16
# Tensors are tried in this many groups, so that a large network is run no more often than a small.
MOST_GROUPS = 16

# The strictest come first.
_OF_MATRICES = ["diagonal", "upper triangular", "lower triangular", "symmetric"]


def _rounded(kind: str, first: float, second: float) -> Distribution:
    return kind, float(f"{first:.3g}"), float(f"{second:.3g}")


def describe_input(tensor: Any, origin: Origin | None, ends: tuple[str, str] | None) -> Values:
    """`ends` are the formulas for the range of integers that are drawn from one."""
    if origin is None:  # constants, or a pattern such as a causal mask
        return Values(generated=True)
    if not tensor.is_floating_point():
        return Values(within=None if tensor.dtype == torch.bool else ends, generated=not ends)
    as_drawn = _rounded(*origin.distribution())
    if origin.kind != "integers" and not origin.reshaped:
        return Values(as_drawn)
    for kind in _OF_MATRICES if tensor.dim() > 1 else []:
        if structures.has([kind], tensor, {}, 1e-4):
            return Values(as_drawn, structures=[[kind]])
    if structures.has(["rows that sum to 1"], tensor, {}, 1e-4):
        # This is what a softmax makes of uniform(0, 1).
        return Values(("uniform", 0.37, 1), (0, 1), [["rows that sum to 1"]])
    levels = tensor.unique().tolist()
    if origin.kind == "integers" and 1 < len(levels) <= MOST_LEVELS:
        low, high = levels[0], levels[-1]
        return Values(_rounded("uniform", low, high), (str(low), str(high)), [["one of", *levels]])
    return Values(generated=True)


def describe_state(path: str, tensor: Any, origin: Origin | None) -> Values:
    """A parameter that starts as a constant is random too, or a kernel could ignore it."""
    if path.endswith("running_var"):
        return Values(("uniform", 0.5, 1.5), (0, LARGEST_POSITIVE))
    if path.endswith("running_mean"):
        return Values(("uniform", -0.5, 0.5))
    if origin and not origin.reshaped:
        return Values(_rounded(*origin.distribution()))
    tensor = tensor.detach()
    if tensor.min() < tensor.max():
        return Values(_rounded("normal", float(tensor.mean()), float(tensor.std())))
    value = float(tensor.max())
    spread = abs(value) / 2 or 0.5
    return Values(_rounded("uniform", value - spread, value + spread))


def promise_signs(sample: Sample, inputs: list[tuple[Any, Values]]) -> None:
    """Keeps positive those whose negative values take the model out of its domain, as in a log."""
    suspects = [
        (tensor, values)
        for tensor, values in inputs
        if not values.within and not values.generated
        if tensor.is_floating_point() and tensor.min() >= 0
    ]
    if suspects and _is_finite(sample, []):
        _search_signs(sample, suspects)


def _search_signs(sample: Sample, suspects: list[tuple[Any, Values]]) -> None:
    # Neighbours go to different groups, since their signs are the likeliest to cancel.
    for start in range(min(MOST_GROUPS, len(suspects))):
        group = suspects[start::MOST_GROUPS]
        if _is_finite(sample, [tensor for tensor, _ in group]):
            continue
        if len(group) > 1:
            _search_signs(sample, group)
        else:
            group[0][1].within = (LEAST_POSITIVE, LARGEST_POSITIVE)


def _is_finite(sample: Sample, negated: list[Any]) -> bool:
    with torch.no_grad():
        kept = [tensor.clone() for tensor in negated]
        for tensor, values in zip(negated, kept, strict=True):
            tensor.copy_(-1 - values)
        inputs = [value.clone() if torch.is_tensor(value) else value for value in sample.inputs]
        finite = all(output.isfinite().all() for output in tensors_in(sample.model(*inputs)))
        for tensor, values in zip(negated, kept, strict=True):
            tensor.copy_(values)
    return finite
