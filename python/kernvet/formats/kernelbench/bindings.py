"""The problem's `args`: the inputs of `forward`, the model's own tensors, and the outputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.containers import leaves, named_leaves, tensors_in
from kernvet.dispatch import storage_of
from kernvet.formats.core.arguments import Argument, Signature, memory_order, type_of
from kernvet.formats.core.probing import TooLarge
from kernvet.formats.core.values import Values
from kernvet.formats.kernelbench.exploring import Shapes
from kernvet.formats.kernelbench.indices import describe_indices
from kernvet.formats.kernelbench.layout import Binding
from kernvet.formats.kernelbench.program import unique
from kernvet.formats.kernelbench.sample import Sample
from kernvet.formats.kernelbench.values import describe_input, describe_state, promise_signs
from kernvet.quantised import is_packed

RESERVED = {"seed", "complaint", "dtype", "min", "max", "ceil_div"}
NETWORK_LAYERS = 4


def input_names(sample: Sample) -> list[str]:
    parameters = inspect.signature(sample.model.forward).parameters.values()
    names = [item.name for item in parameters if item.kind <= item.POSITIONAL_OR_KEYWORD]
    return [
        names[index] if index < len(names) else f"input_{index}"
        for index in range(len(sample.inputs))
    ]


def is_statistic(path: str) -> bool:
    return path.endswith(("running_mean", "running_var"))


def _unless_too_large(describe: Callable[[], Values]) -> Values:
    try:
        return describe()
    except TooLarge:
        return Values(generated=True)


@dataclass(frozen=True)
class Options:
    dtype: str | None  # of all floats
    seeded: bool  # the model's own tensors are no arguments
    ignores_statistics: bool


class Binder:
    """Makes an argument of each of the model's tensors, from a sample that is real if it can be."""

    def __init__(self, sample: Sample, space: Shapes, options: Options) -> None:
        self.signature = Signature(RESERVED | set(space.axes), unique)
        self.sample = sample
        self._space = space
        self._dtype = options.dtype
        self._index = 0  # among the sample's tensors
        self._read: list[tuple[Any, Values]] = []  # those whose role is `in`
        self._is_real = not sample.recipes
        self._related = sample.making.are_related(tensors_in(sample.inputs))
        self.layouts: dict[str, dict[str, object]] = {}  # of the inputs that are views
        self.gradients: list[str] = []  # the inputs that require one
        self.inputs = self._add_inputs()
        self.state = self._add_state(options)
        self.outputs = self._add_outputs()
        if self._is_real:
            promise_signs(sample, self._read)

    def weights_of_network(self) -> list[str]:
        """None for a model of a layer or two, whose parameters are tried as any other input is."""
        matrices = [binding for binding in self.state if len(binding.order or ()) >= 2]
        return [binding.name for binding in self.state] if len(matrices) >= NETWORK_LAYERS else []

    def _input_values(self) -> Values:
        sample, index, formulas = self.sample, self._index, self._space.formulas
        if self._related[index] or is_packed(sample.tensors()[index].dtype):
            return Values(generated=True)
        if self._is_real and (indices := describe_indices(sample, index, self._space)):
            return indices
        ends = None
        if (index, "low") in formulas:
            ends = (formulas[index, "low"], formulas[index, "high"])
        return _unless_too_large(lambda: describe_input(sample, index, ends))

    def _state_values(self, path: str) -> Values:
        if is_packed(self.sample.state[path].dtype):
            return Values(generated=True)
        return _unless_too_large(lambda: describe_state(self.sample, self._index, path))

    def _add_inputs(self) -> list[Binding]:
        bindings = []
        arguments = zip(input_names(self.sample), self.sample.inputs, strict=True)
        named = [leaf for name, value in arguments for leaf in named_leaves(name, value)]
        for place, (name, value) in enumerate(named):
            if torch.is_tensor(value):
                bindings.append(self._add("in", name, place, value, self._input_values()))
                self._note_layout(bindings[-1], leaves(self._space.anchor.inputs)[place])
                self.gradients += [bindings[-1].name] if value.requires_grad else []
                self._index += 1
            elif isinstance(value, float) and abs(value) < 1e6 and not value.is_integer():
                # A whole one may be an exponent. Towards zero, a probability stays one.
                values = Values(("uniform", *sorted((value / 2, value))))
                scalar = Argument("scalar", "f32", name, values=values)
                bindings.append(Binding(self.signature.add(scalar), place))
        return bindings

    def _note_layout(self, binding: Binding, example: Any) -> None:
        """The buffer's dimensions are in the order of memory, so a mere transpose is dense."""
        order = binding.order or []
        if stated := getattr(self.sample.model, "input_layouts", {}).get(binding.place):
            sizes, strides, offset = stated
            room = torch.empty(1 << 48, dtype=torch.uint8, device="meta")
            example = room.as_strided(sizes, strides, offset)
        buffer = example.permute([order.index(place) for place in range(len(order))])
        if order and (not buffer.is_contiguous() or buffer.storage_offset()):
            self.layouts[binding.name] = {
                "sizes": list(buffer.shape),
                "strides": list(buffer.stride()),
                "offset": buffer.storage_offset(),
            }

    def _add_state(self, options: Options) -> list[Binding]:
        sample = self.sample
        bindings = []
        changed_attributes = sample.changed_attributes()
        for path, tensor in sample.state.items():
            origin = sample.making.origin(tensor)
            # Other buffers are tables and masks, which each constructor makes for itself.
            learned = origin or sample.kinds[path] == "parameter" or is_statistic(path)
            updated = sample.model.training and is_statistic(path)
            updated |= storage_of(tensor) in sample.forward.written
            # A plain attribute is in no state_dict, so a candidate may keep it as it likes.
            updated &= sample.kinds[path] != "attribute"
            used = storage_of(tensor) in sample.forward.read
            used &= tensor.is_floating_point() or origin is not None
            left_out = options.seeded or (updated and options.ignores_statistics)
            if learned and used and not left_out:
                values = self._state_values(path)
                bindings.append(self._add("inout" if updated else "in", path, path, tensor, values))
                bindings[-1].is_private = path in changed_attributes
            self._index += 1
        return bindings

    def _add_outputs(self) -> list[Binding]:
        bindings = []
        names = getattr(self.sample.model, "output_names", ())
        for place, tensor in enumerate(self.sample.outputs):
            name = "output" if len(self.sample.outputs) == 1 else f"output_{place}"
            name = names[place] if len(names) == len(self.sample.outputs) else name
            bindings.append(self._add("out", name, place, tensor, Values()))
            self._index += 1
        return bindings

    def _add(self, role: str, name: str, place: int | str, tensor: Any, values: Values) -> Binding:
        dimensions = list(range(tensor.dim()))
        if role == "in" and isinstance(place, int) and not tensor.is_contiguous():
            dimensions = memory_order(tensor)
        if role == "in":
            self._read.append((tensor, values))
        extents = [self._space.formulas[self._index, dimension] for dimension in dimensions]
        chosen = self._dtype if tensor.is_floating_point() else None
        chosen = "u8" if is_packed(tensor.dtype) else chosen
        argument = Argument(role, chosen or type_of(tensor.dtype, name), name, extents, values)
        order = [dimensions.index(dimension) for dimension in range(tensor.dim())]
        name = self.signature.add(argument)
        return Binding(
            name, place, order, values.structures, values.generated, is_packed(tensor.dtype)
        )
