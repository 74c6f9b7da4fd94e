"""Tensors within lists, tuples and dictionaries, always in the same order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch


def _parts(value: Any) -> list[tuple[object, Any]]:
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: str(item[0]))
    return list(enumerate(value)) if isinstance(value, list | tuple) else []


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for _, part in _parts(value) for tensor in tensors_in(part)]


def holds_tensors(value: Any) -> bool:
    return any(tensors_in(part) for _, part in _parts(value))


def named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A container with no tensor in it, such as a shape, stays whole."""
    if not holds_tensors(value):
        yield name, value
        return
    for key, part in _parts(value):
        yield from named_leaves(f"{name}_{key}", part)


def leaves(values: list[Any]) -> list[Any]:
    return [leaf for value in values for _, leaf in named_leaves("", value)]


def with_leaves(values: list[Any], others: list[Any]) -> list[Any]:
    """New containers like those in `values`, which hold `others` in the order of `leaves`."""
    remaining = iter(others)

    def rebuilt(value: Any) -> Any:
        if not holds_tensors(value):
            return next(remaining)
        parts = {key: rebuilt(part) for key, part in _parts(value)}
        if isinstance(value, dict):
            return {key: parts[key] for key in value}
        return getattr(value, "_make", type(value))(parts.values())

    return [rebuilt(value) for value in values]


def cloned(values: list[Any]) -> list[Any]:
    copies = [leaf.clone() if torch.is_tensor(leaf) else leaf for leaf in leaves(values)]
    return with_leaves(values, copies)
