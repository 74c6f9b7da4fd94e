"""What the importer tells the reference and the adapter: which argument is what to the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import Call, read_source
from kernvet.containers import leaves, with_leaves
from kernvet.formats.core.axes import Space
from kernvet.formats.core.deferred import Meter
from kernvet.formats.core.document import read_plan
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.values import Structure
from kernvet.formats.kernelbench.program import Program
from kernvet.formats.kernelbench.sample import running_on

SOURCE_FILE = "model.py"


@dataclass
class Binding:
    """One argument of the problem, and how the model sees it."""

    name: str
    place: int | str  # a position among the inputs' leaves or the outputs, or a path in the model
    # The buffer's dimensions in the model's order. A single number has none; a scalar has None.
    order: list[int] | None = None
    structures: list[Structure] = field(default_factory=list)
    generated: bool = False
    is_packed: bool = False  # the buffer has bytes, which the model takes for pairs of fp4
    is_private: bool = False  # the model may change it, and that is not compared

    def _arranged(self, call: Call) -> Any:
        value = call.values[self.name]
        if self.order is None:
            return value
        if self.order == sorted(self.order):
            return value if self.order else value.view(())
        return value.permute(self.order)

    def view(self, call: Call) -> Any:
        value = self._arranged(call)
        return value.view(torch.float4_e2m1fn_x2) if self.is_packed else value

    def own_view(self, call: Call) -> Any:
        """For a model to keep as its state."""
        value = self.view(call).detach()
        return value.clone() if self.is_private else value

    def store(self, call: Call, values: Any) -> None:
        self._arranged(call).copy_(values.view(torch.uint8) if self.is_packed else values)


@dataclass
class Layout:
    settings: dict[str, str]
    derived: dict[str, str]  # sizes that follow an axis
    small_sizes: dict[str, int]  # of the axes; the model is quick to build there
    training: bool
    device: str  # meta, unless get_inputs or the model cannot run there
    dtype: str | None  # PyTorch's name for the type of all floats, unless the model has its own
    is_narrow: bool  # it computes in f16 or bf16
    input_names: list[str]
    are_inputs_plain: bool  # each argument of `forward` is one argument of the problem
    inputs: list[Binding]
    state: list[Binding]
    outputs: list[Binding]
    changes_inputs: bool
    changes_itself: bool  # as a batch norm does, or a model that keeps a hidden state


class Problem:
    """A translated problem, as the worker finds it."""

    def __init__(self, shim: str, public: Path) -> None:
        fields = read_plan(shim)
        for key in ("inputs", "state", "outputs"):
            fields[key] = [Binding(**binding) for binding in fields[key]]
        self.layout = Layout(**fields)
        source = public / SOURCE_FILE
        self.program = Program(read_source(source), str(source), self.layout.settings)

    def sizes(self, axes: Sizes) -> Sizes:
        return Space(derived=self.layout.derived).complete(axes)

    def inputs(self, call: Call, namespace: dict[str, Any]) -> list[Any]:
        """The arguments of `forward`."""
        if self.layout.are_inputs_plain:
            return [binding.view(call) for binding in self.layout.inputs]
        with running_on(self.layout.device, Meter()):
            examples = list(namespace["get_inputs"]())
        values = leaves(examples)
        for binding in self.layout.inputs:
            values[int(binding.place)] = binding.view(call)
        return with_leaves(examples, values)
