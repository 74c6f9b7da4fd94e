"""Inputs that a definition's own function makes (`custom_inputs_entrypoint`)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.formats.core.probing import TooLarge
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
    for settings in runs:
        try:
            module = Source(source).module()
            with Tracer(_BUDGET) as tracer:
                made = make_custom(module, entry, settings)
            tensors = {name: made[name] for name in names if isinstance(made[name], torch.Tensor)}
        except TooLarge:
            if origins or scalars:
                break
            raise Unsupported(f"its smallest workload has over {_BUDGET} elements") from None
        except ModuleNotFoundError as error:
            raise MissingTool(f"the definition needs the Python package {error.name}") from None
        except Exception as error:
            raise Faulty(f"{entry} does not make the custom inputs: {error!r}") from error
        found = tracer.plain_origins(list(tensors.values()))
        for (name, tensor), origin in zip(tensors.items(), found, strict=True):
            # Whole numbers may be indices, whose range two runs need not reveal.
            is_plain = tensor.is_floating_point() and origin and origin.kind != "integers"
            origins.setdefault(name, []).append(origin if is_plain else None)
        for name in set(names) - tensors.keys():
            scalars.setdefault(name, []).append(made[name])
    return Custom({name: plain_values(seen) for name, seen in origins.items()}, scalars)
