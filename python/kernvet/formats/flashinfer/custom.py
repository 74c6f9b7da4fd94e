"""Inputs that a definition's own function makes (`custom_inputs_entrypoint`)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kernvet.errors import Faulty, Unsupported
from kernvet.formats.core.probing import Prober
from kernvet.formats.core.rewrite import Source, default_dtype
from kernvet.formats.core.tracing import Tracer
from kernvet.formats.core.values import Values, plain_values

# More than the gate could afford at any shape.
_BUDGET = 2**26


@dataclass(frozen=True)
class Custom:
    values: dict[str, Values]  # of each tensor
    scalars: dict[str, list[Any]]  # in each run


def make_custom(module: Any, entry: str, settings: dict[str, Any]) -> dict[str, Any]:
    with default_dtype(torch.float32):
        return dict(getattr(module, entry)(settings, torch.device("cpu")))


def observe(source: Path, entry: str, runs: list[dict[str, Any]], names: list[str]) -> Custom:
    """Calls the function with each of `runs`, but for later ones that are too large."""
    origins: dict[str, list[Any]] = {}
    scalars: dict[str, list[Any]] = {}

    def watch(settings: dict[str, Any]) -> bool:
        module = Source(source).module()
        with Tracer(_BUDGET) as tracer:
            made = make_custom(module, entry, settings)
        tensors = {name: made[name] for name in names if isinstance(made[name], torch.Tensor)}
        found = tracer.plain_origins(list(tensors.values()))
        for name, origin in zip(tensors, found, strict=True):
            origins.setdefault(name, []).append(origin)
        for name in set(names) - tensors.keys():
            scalars.setdefault(name, []).append(made[name])
        return True

    for probe in map(Prober(watch).probe, runs):
        if probe.failure:
            raise Faulty(f"{entry} does not make the custom inputs: {probe.failure}")
        if not probe.seen:
            break
    if not origins and not scalars:
        raise Unsupported(f"its smallest workload has over {_BUDGET} elements")
    return Custom({name: plain_values(seen) for name, seen in origins.items()}, scalars)
