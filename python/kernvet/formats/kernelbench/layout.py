"""What the importer tells the reference and the adapter: which argument is what to the model."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import Call, read_source
from kernvet.formats.kernelbench.axes import with_followers
from kernvet.formats.kernelbench.program import Program, Sizes

LAYOUT_FILE = "layout.json"
SOURCE_FILE = "model.py"


@dataclass
class Binding:
    """One argument of the problem, and how the model sees it."""

    name: str
    place: int | str  # a position among the inputs or outputs, or a path in the model
    # The buffer's dimensions in the model's order. A single number has none; a scalar has None.
    order: list[int] | None = None
    structure: str | None = None  # what get_inputs promises of its values
    levels: list[float] = field(default_factory=list)  # the only values that it takes

    def view(self, call: Call) -> Any:
        value = call.values[self.name]
        if self.order is None:
            return value
        if self.order == sorted(self.order):
            return value if self.order else value.view(())
        return value.permute(self.order)


@dataclass
class Layout:
    settings: dict[str, str]
    followers: dict[str, tuple[str, int]]
    training: bool
    dtype: str | None  # PyTorch's name for the type of --dtype
    input_names: list[str]
    inputs: list[Binding]
    state: list[Binding]
    outputs: list[Binding]
    changes_inputs: bool

    def save(self, folder: Path) -> None:
        (folder / LAYOUT_FILE).write_text(json.dumps(asdict(self), indent=1))


class Problem:
    """A translated problem, as the worker finds it."""

    def __init__(self, folder: Path) -> None:
        fields = json.loads((folder / LAYOUT_FILE).read_text())
        for key in ("inputs", "state", "outputs"):
            fields[key] = [Binding(**binding) for binding in fields[key]]
        self.layout = Layout(**fields)
        source = folder / SOURCE_FILE
        self.program = Program(read_source(source), str(source), self.layout.settings)

    def sizes(self, call: Call) -> Sizes:
        return with_followers(dict(call.axes), self.layout.followers)

    def inputs(self, call: Call, namespace: dict[str, Any]) -> list[Any]:
        """The arguments of `forward`."""
        inputs: list[Any] = [None] * len(self.layout.input_names)
        if len(self.layout.inputs) < len(inputs):
            with torch.device("meta"):
                inputs = list(namespace["get_inputs"]())
        for binding in self.layout.inputs:
            inputs[int(binding.place)] = binding.view(call)
        return inputs
