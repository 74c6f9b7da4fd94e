"""A definition's reference and generator, as the worker calls them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from kernvet import quantised
from kernvet.calling import Call, Run, Staged
from kernvet.dtypes import THEIR_NAMES
from kernvet.formats.core.document import read_plan
from kernvet.formats.core.expressions import evaluate
from kernvet.formats.core.rewrite import Source
from kernvet.formats.flashinfer import structures
from kernvet.formats.flashinfer.calls import inputs_of, outputs_of
from kernvet.formats.flashinfer.custom import make_custom
from kernvet.formats.flashinfer.files import SOURCE


def _as_values(output: Any, buffer: Any) -> Any:
    if isinstance(output, torch.Tensor):
        output = quantised.decode(output, buffer.dtype, buffer.shape)
    return torch.as_tensor(output, dtype=buffer.dtype, device=buffer.device)


class _Functions:
    def __init__(self, shim: str) -> None:
        self._plan = read_plan(shim)
        self._source = Source(Path(shim).with_name(SOURCE))

    def solve(self, call: Call) -> Run:
        reference = self._source.module_for(call).run
        given = inputs_of(self._plan, call)
        for name, kind in self._plan["quantised"].items():  # the worker has made them wide
            given[name] = quantised.encode(given[name], getattr(torch, THEIR_NAMES[kind]))
        # Some references update a state in place as well as returning it.
        inputs = [
            value.clone() if isinstance(value, torch.Tensor) else value for value in given.values()
        ]
        buffers = [call.values[argument] for argument in self._plan["outputs"].values()]

        def run() -> object:
            with torch.no_grad():
                outputs = outputs_of(self._plan, reference(*inputs))
            return tuple(
                _as_values(output, buffer) for output, buffer in zip(outputs, buffers, strict=True)
            )

        return run

    def _custom(self, call: Call, inputs: dict[str, Any]) -> dict[str, Any]:
        plan = self._plan
        if not plan["custom"]:
            return {}
        sizes = {name: evaluate(formula, call.axes) for name, formula in plan["axes"].items()}
        scalars = {name: x for name, x in inputs.items() if not isinstance(x, torch.Tensor)}
        made = make_custom(self._source.module(), plan["custom_entry"], sizes | scalars)
        return {name: made[name] for name in plan["custom"]}

    def generate(self, call: Call) -> Run:
        def run() -> None:
            torch.manual_seed(call.values["seed"])
            inputs = inputs_of(self._plan, call)
            made = structures.make(self._plan["rules"], inputs, call.axes)
            made |= self._custom(call, inputs)
            for shape, tensors in self._plan["recorded"]:
                if shape == call.axes:
                    made |= {name: torch.tensor(values) for name, values in tensors.items()}
            for name, values in made.items():
                inputs[name].copy_(_as_values(values, inputs[name]).reshape(inputs[name].shape))

        return run


def functions(shim: str) -> dict[str, Any]:
    definition = _Functions(shim)
    return {"run": Staged(definition.solve), "generate": Staged(definition.generate)}
