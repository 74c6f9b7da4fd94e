"""The values of each input: the benchmark's typical ones, and what get_inputs promises."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.dispatch import tensors_in
from kernvet.formats.kernelbench.sample import Sample
from kernvet.formats.kernelbench.tracing import Origin

MOST_LEVELS = 16
LEAST_POSITIVE = 1e-6
LARGEST_POSITIVE = 1e4

# Only get_inputs knows how to make such values, so it makes them for every case.
VERBATIM = "verbatim"
LEVELS = "levels"


def _probabilities(values: Any) -> Any:
    values = values.abs().clamp(min=LEAST_POSITIVE)
    return values / values.sum(-1, keepdim=True)


# Each gives any tensor a structure, and leaves alone one that has it. The strictest come first.
STRUCTURES: dict[str, Callable[[Any], Any]] = {
    "diagonal": lambda values: values.triu().tril(),
    "upper triangular": torch.triu,
    "lower triangular": torch.tril,
    "symmetric": lambda values: values.triu() + values.triu(1).mT,
    "rows that sum to 1": _probabilities,
}


@dataclass
class Values:
    typical: str = ""
    within: tuple[object, object] | None = None
    structure: str | None = None
    levels: list[float] = field(default_factory=list)

    def text(self) -> str:
        within = f" within [{self.within[0]}, {self.within[1]}]" if self.within else ""
        return (f" ~ {self.typical}" if self.typical else "") + within


def _distribution(kind: str, first: float, second: float) -> str:
    return f"{'normal' if kind == 'normal' else 'uniform'}({first:.3g}, {second:.3g})"


def _as_drawn(origin: Origin) -> str:
    return _distribution(origin.kind, origin.first, origin.second)


def _as_seen(tensor: Any) -> str:
    return _distribution("uniform", float(tensor.min()), float(tensor.max()))


def describe_input(tensor: Any, origin: Origin | None, ends: tuple[str, str] | None) -> Values:
    """`ends` are the formulas for the range of integers that are drawn from one."""
    floating = tensor.is_floating_point()
    if origin is None:  # constants, or a pattern such as a causal mask
        return Values(structure=VERBATIM)
    if ends and not floating:
        return Values(within=None if tensor.dtype == torch.bool else ends)
    if floating and origin.kind != "integers" and not origin.reshaped:
        return Values(_as_drawn(origin))
    if floating and (structure := _structure_of(tensor)):
        if structure == "rows that sum to 1":  # what a softmax makes of uniform(0, 1)
            return Values("uniform(0.37, 1)", (0, 1), structure)
        return Values(_as_drawn(origin), structure=structure)
    levels = tensor.unique().tolist()
    if floating and origin.kind == "integers" and 1 < len(levels) <= MOST_LEVELS:
        return Values(_as_seen(tensor), (levels[0], levels[-1]), LEVELS, levels)
    return Values(structure=VERBATIM)


def _structure_of(tensor: Any) -> str | None:
    for name, impose in STRUCTURES.items():
        try:
            imposed = impose(tensor)
        except (RuntimeError, IndexError):  # it has no such dimensions
            continue
        if imposed.shape == tensor.shape and torch.allclose(imposed, tensor, 1e-4, 0):
            return name
    return None


def describe_state(path: str, tensor: Any, origin: Origin | None) -> Values:
    """A parameter that starts as a constant is random too, or a kernel could ignore it."""
    if path.endswith("running_var"):
        return Values("uniform(0.5, 1.5)", (0, LARGEST_POSITIVE))
    if path.endswith("running_mean"):
        return Values("uniform(-0.5, 0.5)")
    if origin and not origin.reshaped:
        return Values(_as_drawn(origin))
    tensor = tensor.detach()
    if tensor.min() < tensor.max():
        return Values(_distribution("normal", float(tensor.mean()), float(tensor.std())))
    value = float(tensor.max())
    spread = abs(value) / 2 or 0.5
    return Values(_distribution("uniform", value - spread, value + spread))


def must_be_positive(sample: Sample, tensor: Any) -> bool:
    """Whether negative values take the model out of its domain, as under a logarithm."""
    if not tensor.is_floating_point() or tensor.min() < 0 or not _is_finite(sample):
        return False
    kept = tensor.detach().clone()
    with torch.no_grad():
        tensor.copy_(-1 - kept)
        finite = _is_finite(sample)
        tensor.copy_(kept)
    return not finite


def _is_finite(sample: Sample) -> bool:
    inputs = [value.clone() if torch.is_tensor(value) else value for value in sample.inputs]
    with torch.no_grad():
        return all(output.isfinite().all() for output in tensors_in(sample.model(*inputs)))
