"""The problem's `args`: the inputs of `forward`, the model's own tensors, and the outputs."""

from __future__ import annotations

import inspect
import re
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.dispatch import storage_of
from kernvet.dtypes import THEIR_NAMES
from kernvet.errors import Unsupported
from kernvet.formats.kernelbench import values as promised
from kernvet.formats.kernelbench.axes import Space
from kernvet.formats.kernelbench.layout import Binding
from kernvet.formats.kernelbench.program import unique
from kernvet.formats.kernelbench.sample import Sample
from kernvet.formats.kernelbench.values import Values

RESERVED = {"seed", "complaint", "dtype", "min", "max", "ceil_div"}


def input_names(sample: Sample) -> list[str]:
    parameters = inspect.signature(sample.model.forward).parameters.values()
    names = [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]
    return [
        names[index] if index < len(names) else f"input_{index}"
        for index in range(len(sample.inputs))
    ]


def is_statistic(path: str) -> bool:
    return path.endswith(("running_mean", "running_var"))


@dataclass(frozen=True)
class Options:
    dtype: str | None  # of all floats
    seeded: bool  # the model's own tensors are no arguments
    ignores_statistics: bool


class Arguments:
    """Made from a small sample with real values."""

    def __init__(self, sample: Sample, space: Space, options: Options) -> None:
        self.lines: list[str] = []
        self.updated: list[str] = []  # the names of `inout` arguments
        self._sample = sample
        self._space = space
        self._dtype = options.dtype
        self._taken = RESERVED | set(space.axes)
        self._index = 0  # among the sample's tensors
        self.inputs = self._add_inputs()
        self.state = self._add_state(options)
        self.outputs = self._add_outputs()

    def _add_inputs(self) -> list[Binding]:
        bindings = []
        for place, name in enumerate(input_names(self._sample)):
            value = self._sample.inputs[place]
            if torch.is_tensor(value):
                formulas = self._space.formulas
                ends = None
                if (self._index, "low") in formulas:
                    ends = (formulas[self._index, "low"], formulas[self._index, "high"])
                values = promised.describe_input(value, self._sample.origin(value), ends)
                bindings.append(self._add("in", name, place, value, values))
                self._index += 1
            elif isinstance(value, float) and abs(value) < 1e6 and not value.is_integer():
                # A whole one may be an exponent. Towards zero, a probability stays one.
                bindings.append(Binding(self._claim(name), place))
                low, high = sorted((value / 2, value))
                self.lines.append(f"f32 {bindings[-1].name} ~ uniform({low}, {high})")
        return bindings

    def _add_state(self, options: Options) -> list[Binding]:
        sample = self._sample
        bindings = []
        for path, tensor in sample.state.items():
            origin = sample.origin(tensor)
            # Other buffers are tables and masks, which each constructor makes for itself.
            learned = origin or sample.kinds[path] == "parameter" or is_statistic(path)
            updated = sample.model.training and is_statistic(path)
            updated |= storage_of(tensor) in sample.forward.written
            used = storage_of(tensor) in sample.forward.read and tensor.is_floating_point()
            left_out = options.seeded or (updated and options.ignores_statistics)
            if learned and used and not left_out:
                values = promised.describe_state(path, tensor, origin)
                bindings.append(self._add("inout" if updated else "in", path, path, tensor, values))
                self.updated += [bindings[-1].name] if updated else []
            self._index += 1
        return bindings

    def _add_outputs(self) -> list[Binding]:
        bindings = []
        for place, tensor in enumerate(self._sample.outputs):
            name = "output" if len(self._sample.outputs) == 1 else f"output_{place}"
            bindings.append(self._add("out", name, place, tensor, Values()))
            self._index += 1
        return bindings

    def _add(self, role: str, name: str, place: int | str, tensor: Any, values: Values) -> Binding:
        dimensions = list(range(tensor.dim()))
        if role == "in" and isinstance(place, int) and not tensor.is_contiguous():
            dimensions.sort(key=lambda dimension: -tensor.stride(dimension))
        open_range = role == "in" and not values.within and values.structure != promised.VERBATIM
        if open_range and promised.must_be_positive(self._sample, tensor):
            values.within = (promised.LEAST_POSITIVE, promised.LARGEST_POSITIVE)
        extents = [self._space.formulas[self._index, dimension] for dimension in dimensions]
        name = self._claim(name)
        self.lines.append(
            f"{role} {self._type_of(tensor)} {name}[{', '.join(extents) or 1}]{values.text()}"
        )
        order = [dimensions.index(dimension) for dimension in range(tensor.dim())]
        return Binding(name, place, order, values.structure, values.levels)

    def _type_of(self, tensor: Any) -> str:
        if self._dtype and tensor.is_floating_point():
            return self._dtype
        for ours, theirs in THEIR_NAMES.items():
            if tensor.dtype == getattr(torch, theirs):
                return ours
        raise Unsupported(f"the problem has a tensor of type {tensor.dtype}")

    def _claim(self, name: str) -> str:
        name = unique(re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII), self._taken)
        self._taken.add(name)
        return name
