"""Lengths and offsets that get_inputs always makes the same.

A kernel could ignore those and never be found out, so they vary if the model allows it.
"""

from __future__ import annotations

from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.formats.core.values import Values
from kernvet.formats.kernelbench.exploring import Shapes
from kernvet.formats.kernelbench.sample import Sample
from kernvet.formats.kernelbench.values import is_finite


def describe_indices(sample: Sample, index: int, space: Shapes) -> Values | None:
    """Of the input at `index` among the sample's tensors, which are real."""
    tensor = sample.tensors()[index]
    is_whole = not tensor.is_floating_point() and tensor.dtype != torch.bool
    if not is_whole or tensor.dim() != 1 or sample.making.origin(tensor):
        return None
    most = space.formula_for(lambda each: int(each.values(index).max()))
    if tensor.min() == tensor.max() and _is_a_size(most, space):
        shortest = torch.ones_like(tensor)
        return Values(within=("1", most)) if is_finite(sample, [(tensor, shortest)]) else None
    if len(tensor) > 1 and tensor[0] == 0 and (tensor.diff() >= 0).all():
        return _as_offsets(sample, index, space, most)
    return None


def _as_offsets(sample: Sample, index: int, space: Shapes, total: str | None) -> Values | None:
    tensor = sample.tensors()[index]
    inputs = range(len(tensors_in(sample.inputs)))
    extents = [text for (place, _), text in space.formulas.items() if place in inputs]
    longest = space.formula_for(lambda each: int(each.values(index).diff().max()))
    # A kernel may have been told the longest part's length, and may rely on it.
    if total not in extents or _is_a_size(longest, space):
        return None
    lopsided: Any = torch.zeros_like(tensor)
    lopsided[-1] = tensor[-1]
    return Values(("offsets", total)) if is_finite(sample, [(tensor, lopsided)]) else None


def _is_a_size(formula: str | None, space: Shapes) -> bool:
    fixed = [str(size) for name, size in space.anchor.sizes.items() if name not in space.axes]
    return formula in [*space.axes, *space.derived.values(), *fixed]
