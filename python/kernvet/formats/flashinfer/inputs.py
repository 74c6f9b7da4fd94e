"""From a definition and its workloads to the arguments, and to how each input is made."""

from __future__ import annotations

import math
import shutil
from pathlib import Path
from typing import Any

from kernvet.dtypes import PACKED, QUANTISED
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Request
from kernvet.formats.core.arguments import Argument, Signature, type_of
from kernvet.formats.core.axes import VARIANT
from kernvet.formats.core.expressions import Sizes, evaluate
from kernvet.formats.core.values import Values
from kernvet.formats.flashinfer import files
from kernvet.formats.flashinfer.axes import Axes
from kernvet.formats.flashinfer.files import SOURCE, Workload
from kernvet.formats.flashinfer.indices import Indices, describe_rule
from kernvet.formats.flashinfer.values import structure_of, unnamed_values, values_of

# The type of every input, where there are no workloads to give one.
UNSTATED = "unstated"


def _random_values(dtype: str) -> Values:
    if "float" in dtype:
        return Values(("normal", 0, 1))
    ranges = {"bool": (0, 1), "int8": (-128, 127), "uint8": (0, 255)}
    return Values(within=ranges.get(dtype, (-1024, 1023)))


class Planner:
    """`workloads` and `shapes` go together, and `timed` are indices into them."""

    def __init__(
        self,
        request: Request,
        definition: dict[str, Any],
        axes: Axes,
        workloads: list[Workload],
        shapes: list[Sizes],
        timed: list[int],
    ) -> None:
        self._request = request
        self._path = definition_path(request)
        self._definition = definition
        self._axes = axes
        self._workloads = workloads
        self._shapes = shapes
        self._timed = timed
        self._custom_values: dict[str, Values] = {}
        self._custom_scalars: dict[str, str] = {}
        self.indices = Indices(definition, axes, shapes)
        self.signature = Signature([*axes.formulas(), VARIANT, "seed"])
        self.inputs: dict[str, str | None] = {}  # each one's argument; None if the variant has it
        self.outputs: dict[str, str] = {}
        self.rules: dict[str, Any] = {}
        self.custom: list[str] = []
        self.recorded: dict[int, dict[str, list[int]]] = {}  # by workload
        self.only_recorded: list[str] = []
        self.notes: list[str] = []

    def _type(self, name: str, tensor: dict[str, Any]) -> str:
        stated = type_of(tensor["dtype"], name)
        changes = "float" in tensor["dtype"] and tensor.get("shape") is not None
        changes &= stated not in QUANTISED
        return self._request.dtype if self._request.dtype and changes else stated

    def _buffer(self, role: str, name: str, tensor: dict[str, Any], extents: list[str]) -> Argument:
        kind = self._type(name, tensor)
        if kind == PACKED and extents:  # a definition counts pairs of values, as PyTorch does
            extents = [*extents[:-1], f"2 * ({extents[-1]})"]
        values = self._values(name, tensor) if role == "in" else Values()
        return Argument(role, kind, name, extents, values)

    def _observe_custom(self) -> None:
        first = self._workloads[0]
        names = [name for name in self._definition["inputs"] if first.kind(name) == "custom"]
        if not names:
            return
        from kernvet.formats.flashinfer.custom import observe  # only this needs PyTorch

        entry = files.member(self._definition, "custom_inputs_entrypoint", str, "the definition")
        shapes = sorted(self._shapes, key=lambda shape: math.prod(shape.values()))[:3]
        formulas = self._axes.formulas()
        runs = [{axis: evaluate(formulas[axis], shape) for axis in formulas} for shape in shapes]
        given = {name: first.inputs[name]["value"] for name in scalar_names(first)}
        custom = observe(self._request.folder / SOURCE, entry, [r | given for r in runs], names)
        self._custom_values = custom.values
        for name, seen in custom.scalars.items():
            same = [axis for axis in formulas if [run[axis] for run in runs[: len(seen)]] == seen]
            if len(set(seen)) > 1 and not same:
                raise Unsupported(f"the custom scalar {name} is neither fixed nor an axis")
            fixed = len(set(seen)) == 1
            self._custom_scalars[name] = repr(seen[0] + 0) if fixed else formulas[same[0]]

    def _scalar(self, name: str, kind: str) -> Argument | None:
        """None if the workloads differ on it."""
        if name in self._custom_scalars:
            return Argument("scalar", kind, name, equals=self._custom_scalars[name])
        if self._workloads[0].kind(name) != "scalar":
            drawn = _random_values(self._definition["inputs"][name]["dtype"])
            return Argument("scalar", kind, name, values=drawn)
        values = [workload.inputs[name]["value"] for workload in self._workloads]
        if name in self._axes.free and values == [shape[name] for shape in self._shapes]:
            return Argument("scalar", kind, name, equals=name)
        fixed = len(set(values)) == 1
        return Argument("scalar", kind, name, equals=repr(values[0] + 0)) if fixed else None

    def _blob(self, name: str, index: int) -> Path | None:
        workload = self._workloads[index]
        is_recorded = workload.kind(name) == "safetensors"
        return files.find_blob(self._path, workload.inputs[name]) if is_recorded else None

    def _record_integers(self, name: str) -> bool:
        """Whether every timed workload's values were found."""
        for index in self._timed:
            blob = self._blob(name, index)
            if blob is None:
                return False
            key = self._workloads[index].inputs[name].get("tensor_key", name)
            values = files.read_integers(blob, key)
            sizes = [evaluate(extent, self._shapes[index]) for extent in self._axes.extents(name)]
            if len(values) != math.prod(sizes):
                if self._request.sizes:
                    return False
                raise Faulty(f"{name} in {blob} has {len(values)} elements, not {math.prod(sizes)}")
            self.recorded.setdefault(index, {})[name] = values
        return True

    def _forget(self, name: str) -> None:
        for tensors in self.recorded.values():
            tensors.pop(name, None)

    def _integers(self, name: str, tensor: dict[str, Any]) -> Values:
        is_recorded = self._workloads[0].kind(name) == "safetensors"
        found = is_recorded and self._record_integers(name)
        rule = self.indices.rules.get(name)
        if found and rule and "indices" in rule and not self._indices_agree(name, rule["indices"]):
            rule = None
        if rule:
            self.rules[name] = rule
            if not found:
                self._forget(name)
                self.notes += [f"{name} is drawn, as its recording is absent"] * is_recorded
            return describe_rule(rule)
        if found:
            self.only_recorded.append(name)
            values = [value for tensors in self.recorded.values() for value in tensors[name]]
            return Values(within=(min(values), max(values)), generated=True)
        if is_recorded or self._workloads[0].kind(name) == UNSTATED:
            raise Unsupported(
                f"the recorded values of {name} were not found, and nothing says which are valid"
            )
        return _random_values(tensor["dtype"])

    def _indices_agree(self, name: str, pool: str) -> bool:
        return all(
            0 <= value < self._shapes[index][pool]
            for index in self._timed
            for value in self.recorded[index][name]
        )

    def _floats(self, name: str, tensor: dict[str, Any]) -> Values:
        first = self._workloads[self._timed[0]]
        blob = self._blob(name, self._timed[0])
        if blob:
            copy = f"recorded{len(self.signature.arguments)}.safetensors"
            shutil.copyfile(blob, self._request.folder / copy)
            key = first.inputs[name].get("tensor_key", name)
            return Values(("file", f'"{copy}"', f'"{key}"'))
        if first.kind(name) == "safetensors":
            self.notes.append(f"{name} is drawn, as its recording is absent")
        plain = unnamed_values(tensor, self._definition["reference"])
        if self._path.name != "definition.json":
            return plain
        extents = self._axes.extents(name)
        structure = structure_of(name, tensor, extents)
        if structure:
            self.rules[name] = {"floats": structure, "dtype": tensor["dtype"]}
            self.notes.append(f"{name} has the site's structure: {structure}")
            return Values(generated=True)
        sizes = [evaluate(extent, self._shapes[self._timed[0]]) for extent in extents]
        return values_of(name, sizes, self._definition["reference"]) or plain

    def _values(self, name: str, tensor: dict[str, Any]) -> Values:
        if name in self._custom_values:
            self.custom += [name] * self._custom_values[name].generated
            return self._custom_values[name]
        return (self._floats if "float" in tensor["dtype"] else self._integers)(name, tensor)

    def _input(self, name: str, tensor: dict[str, Any]) -> Argument | None:
        if tensor.get("shape") is None:
            return self._scalar(name, self._type(name, tensor))
        return self._buffer("in", name, tensor, self._axes.extents(name))

    def add_all(self) -> None:
        self._observe_custom()
        for name, tensor in self._definition["inputs"].items():
            argument = self._input(name, tensor)
            self.inputs[name] = self.signature.add(argument) if argument else None
        order = [*self.indices.rules, *self.rules]
        self.rules = {name: self.rules[name] for name in order if name in self.rules}
        for name, tensor in self._definition["outputs"].items():
            extents = [self._axes.text(axis) for axis in tensor.get("shape") or []]
            self.outputs[name] = self.signature.add(self._buffer("out", name, tensor, extents))


def definition_path(request: Request) -> Path:
    path = request.path.resolve()
    return path / "definition.json" if path.is_dir() else path


def scalar_names(workload: Workload) -> list[str]:
    return [name for name in workload.inputs if workload.kind(name) == "scalar"]
