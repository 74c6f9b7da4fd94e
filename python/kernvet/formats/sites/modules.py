"""A linear layer that a site passes as an nn.Module, as two buffers and a scalar."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from kernvet.errors import Unsupported
from kernvet.formats.sites.model import Parameter


def parameters(name: str) -> list[Parameter]:
    buffers = [Parameter(f"{name}_{part}", "in") for part in ("weight", "bias")]
    return [*buffers, Parameter(f"{name}_has_bias", "scalar", "i32")]


def take_apart(name: str, layer: Any) -> dict[str, Any]:
    if type(layer) is not torch.nn.Linear:
        raise Unsupported(f"{name} is a {type(layer).__name__}; of modules, only Linear is passed")
    weight = layer.weight.detach()
    bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()
    values = (weight, bias, int(layer.bias is not None))
    return {each.name: value for each, value in zip(parameters(name), values, strict=True)}


def _layer(weight: Any, bias: Any, has_bias: int) -> Any:
    layer = torch.nn.Linear(weight.shape[1], len(weight), bool(has_bias), device="meta")
    layer.weight = torch.nn.Parameter(weight, requires_grad=False)
    if has_bias:
        layer.bias = torch.nn.Parameter(bias, requires_grad=False)
    return layer


def assemble(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """`values` in their order, but with the parts of each named layer put together again."""
    owners = {part.name: name for name in names for part in parameters(name)}
    assembled = {owners.get(name, name): value for name, value in values.items()}
    for name in set(owners.values()):
        assembled[name] = _layer(*(values[part.name] for part in parameters(name)))
    return assembled
