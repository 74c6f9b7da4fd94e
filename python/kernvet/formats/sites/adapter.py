"""Calls a Python solution as the sites do."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kernvet import calling, quantised
from kernvet.calling import Call, Candidate, Run, Stage
from kernvet.formats.core.document import read_plan
from kernvet.formats.core.expressions import Numbers
from kernvet.formats.sites import modules
from kernvet.formats.sites.model import Layout


def _as_passed(tensor: Any) -> Any:
    """The sites give quantised values as bytes."""
    return tensor.view(torch.uint8) if quantised.is_quantised(tensor.dtype) else tensor


class Facts:
    def __init__(self, shim: str) -> None:
        self.folder = Path(shim).parent
        self.data = read_plan(shim)
        self.layouts = {name: Layout(**each) for name, each in self.data["layouts"].items()}

    def numbers(self, call: Call) -> Numbers:
        scalars = {name: call.values[name] for name, role in call.roles.items() if role == "scalar"}
        listed = self.data["listed"]
        return dict(listed[call.axes["case"] - 1] if listed else call.axes) | scalars

    def arguments(self, call: Call) -> dict[str, Any]:
        """With each tensor in the shape that the site gives it."""
        numbers = self.numbers(call)
        return call.values | {
            name: _as_passed(call.values[name]).view(layout.shape(numbers))
            for name, layout in self.layouts.items()
        }


def loader(shim: str) -> Callable[[Candidate], Stage]:
    facts = Facts(shim)

    def load(candidate: Candidate) -> Stage:
        module = calling.load_module(candidate.source, "candidate")
        spelt = calling.compile_call(candidate.call) if candidate.call else None
        entry: Any = None if spelt else calling.find_function(module, candidate.entry)

        def stage(call: Call) -> Run:
            arguments = modules.assemble(facts.arguments(call), facts.data.get("modules", []))

            def run() -> None:  # the sites ignore what a solution returns
                if spelt:
                    spelt(module.__dict__ | arguments)
                else:
                    entry(*arguments.values())

            return run

        return stage

    return load
