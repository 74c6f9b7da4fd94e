"""A tensor of rank 0 is a buffer of one element in a problem file."""

from __future__ import annotations

from typing import Any

from kernvet.errors import Faulty


def sizes_text(extents: list[str]) -> str:
    return f"[{', '.join(extents) or 1}]"


def as_buffer(returned: Any, name: str) -> Any:
    """Whatever is not a plain tensor is left for the worker to refuse."""
    import torch

    if type(returned) is not torch.Tensor:
        return returned
    if returned.dim() > 0:
        raise Faulty(f"it returns the shape {list(returned.shape)} for {name}, not []")
    return returned.view(1)
