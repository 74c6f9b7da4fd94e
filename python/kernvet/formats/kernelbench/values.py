"""The values of each input: the benchmark's typical ones, and what get_inputs promises."""

from __future__ import annotations

from typing import Any

import torch

from kernvet.containers import cloned, tensors_in
from kernvet.formats.core import structures
from kernvet.formats.core.structures import LARGEST_POSITIVE, LEAST_POSITIVE
from kernvet.formats.core.values import Distribution, Origin, Values
from kernvet.formats.kernelbench.overriding import OnDevice
from kernvet.formats.kernelbench.sample import Sample

MOST_LEVELS = 16
# Tensors are tried in this many groups, so that a large network is run no more often than a small.
MOST_GROUPS = 16

# The strictest come first.
_OF_MATRICES = ["diagonal", "upper triangular", "lower triangular", "symmetric"]


def _rounded(kind: str, first: float, second: float) -> Distribution:
    return kind, float(f"{first:.3g}"), float(f"{second:.3g}")


def _plain(tensor: Any) -> Any:
    """PyTorch has hardly any operators for fp8."""
    return tensor.float() if tensor.is_floating_point() and tensor.element_size() == 1 else tensor


def describe_input(sample: Sample, index: int, ends: tuple[str, str] | None) -> Values:
    """`ends` are the formulas for the range of integers that are drawn from one."""
    tensor = sample.tensors()[index]
    origin = sample.making.origin(tensor)
    if origin is None:  # constants, or a pattern such as a causal mask
        return Values(generated=True)
    if not tensor.is_floating_point():
        if not ends:
            return _describe_integers(sample.values(index), origin)
        return Values(within=None if tensor.dtype == torch.bool else ends)
    as_drawn = _rounded(*origin.distribution())
    if origin.kind != "integers" and not origin.reshaped:
        return Values(as_drawn)
    tensor = _plain(sample.values(index))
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


def _describe_integers(tensor: Any, origin: Origin) -> Values:
    """Packed fields that use every bit can hold any value. Other integers may be indices."""
    if origin.packed and tensor.dtype != torch.bool and tensor.element_size() <= 4:
        limits = torch.iinfo(tensor.dtype)
        words = tensor.long()
        if all((words >> bit & 1).unique().numel() == 2 for bit in range(limits.bits)):
            return Values(within=(str(limits.min), str(limits.max)))
    return Values(generated=True)


def _describe_computed(tensor: Any) -> Values:
    """A kernel may rely on zero points being whole numbers, and on scales being positive."""
    low, high = float(tensor.min()), float(tensor.max())
    typical = _rounded("normal", float(tensor.mean()), float(tensor.std()))
    if torch.equal(tensor, tensor.round()):
        most = 2 ** int(max(high, -low)).bit_length() - 1  # a sample seldom fills its field
        return Values(typical, (0 if low >= 0 else -most, most), [["whole"]])
    if low > 0:
        within = (min(low, LEAST_POSITIVE), max(high, LARGEST_POSITIVE))
        return Values(_rounded("uniform", low, high), within)
    return Values(typical)


def describe_state(sample: Sample, index: int, path: str) -> Values:
    """A parameter that starts as a constant is random too, or a kernel could ignore it."""
    tensor = sample.state[path]
    origin = sample.making.origin(tensor)
    if origin and not tensor.is_floating_point():
        return _describe_integers(sample.values(index), origin)
    if path.endswith("running_var"):
        return Values(("uniform", 0.5, 1.5), (0, LARGEST_POSITIVE))
    if path.endswith("running_mean"):
        return Values(("uniform", -0.5, 0.5))
    if origin and not origin.reshaped:
        return Values(_rounded(*origin.distribution()))
    tensor = _plain(sample.values(index))
    if origin and tensor.min() < tensor.max():
        return _describe_computed(tensor)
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
        if tensor.is_floating_point() and _plain(tensor).min() >= 0
    ]
    if suspects and is_finite(sample, []):
        _search_signs(sample, suspects)


def _search_signs(sample: Sample, suspects: list[tuple[Any, Values]]) -> None:
    # Neighbours go to different groups, since their signs are the likeliest to cancel.
    for start in range(min(MOST_GROUPS, len(suspects))):
        group = suspects[start::MOST_GROUPS]
        if is_finite(sample, [(tensor, -1 - _plain(tensor)) for tensor, _ in group]):
            continue
        if len(group) > 1:
            _search_signs(sample, group)
        else:
            group[0][1].within = (LEAST_POSITIVE, LARGEST_POSITIVE)


def is_finite(sample: Sample, changes: list[tuple[Any, Any]]) -> bool:
    """Whether the model still gives numbers if some of its tensors hold other values."""
    kept = [tensor.detach().clone() for tensor, _ in changes]
    try:
        for tensor, values in changes:
            tensor.detach().copy_(values)
        with torch.no_grad(), OnDevice("cpu"):
            outputs = tensors_in(sample.model(*cloned(sample.inputs)))
    except Exception:  # a model may refuse values in any way
        return False
    finally:
        for (tensor, _), values in zip(changes, kept, strict=True):
            tensor.detach().copy_(values)
    shapes = [output.shape for output in outputs] == [output.shape for output in sample.outputs]
    return shapes and all(_plain(output).isfinite().all() for output in outputs)
