"""A task's `data` and its result are tuples, lists and dicts, with tensors and numbers in them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch

from kernvet import quantised
from kernvet.errors import Unsupported
from kernvet.formats.core.axes import variant_of
from kernvet.formats.core.expressions import evaluate

Place = tuple[Any, ...]  # the indices and keys that lead to a leaf


def leaves(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, (tuple, list, dict)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def skeleton(value: Any) -> Any:
    """The nesting alone, as JSON. A leaf is None."""
    if isinstance(value, dict):
        return {"dict": [[key, skeleton(item)] for key, item in value.items()]}
    if isinstance(value, (tuple, list)):
        return {"tuple" if isinstance(value, tuple) else "list": [skeleton(x) for x in value]}
    if value is None or isinstance(value, (torch.Tensor, int, float, str)):
        return None
    raise Unsupported(f"the task passes an object of the class {type(value).__name__}")


def rebuild(nesting: Any, values: Iterator[Any]) -> Any:
    if nesting is None:
        return next(values)
    if "dict" in nesting:
        return {key: rebuild(item, values) for key, item in nesting["dict"]}
    items = [rebuild(item, values) for item in nesting.get("tuple", nesting.get("list"))]
    return tuple(items) if "tuple" in nesting else items


def _leaf_value(leaf: dict[str, Any], axes: dict[str, int], values: dict[str, Any]) -> Any:
    if "size" in leaf:
        return evaluate(leaf["size"], axes)
    if "values" in leaf:
        return leaf["values"][variant_of(axes)]
    tensor = values[leaf["argument"]]
    tensor = tensor.view(()) if leaf["rankless"] else tensor
    if leaf["zeroed"]:
        tensor.zero_()
    dtype = getattr(torch, leaf["dtypes"][variant_of(axes)])
    if tensor.is_floating_point() and not dtype.is_floating_point:
        return tensor.round().to(dtype)
    # The worker gives a reference quantised values in a wide type, but the task expects their bits.
    return quantised.encode(tensor, dtype) if quantised.is_quantised(dtype) else tensor


def build_data(plan: dict[str, Any], axes: dict[str, int], values: dict[str, Any]) -> Any:
    """What `custom_kernel` and `ref_kernel` take, from a call's arguments."""
    return rebuild(plan["data"], (_leaf_value(leaf, axes, values) for leaf in plan["leaves"]))
