"""The reference, `prepare` and adapter of a translated problem. Each is given its shim's path."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kernvet import calling
from kernvet.calling import Call, Candidate, Run, Stage, Staged
from kernvet.errors import Faulty
from kernvet.formats.sites import loading, structures
from kernvet.formats.sites.model import Layout, Numbers, Site


class _Facts:
    def __init__(self, shim: str) -> None:
        self.folder = Path(shim).parent
        self.data = json.loads((self.folder / "site.json").read_text())
        self.layouts = {name: Layout(**each) for name, each in self.data["layouts"].items()}

    def numbers(self, call: Call) -> Numbers:
        scalars = {name: call.values[name] for name, role in call.roles.items() if role == "scalar"}
        listed = self.data["listed"]
        return dict(listed[call.axes["case"] - 1] if listed else call.axes) | scalars

    def arguments(self, call: Call) -> dict[str, Any]:
        """With each tensor in the shape that the site gives it."""
        numbers = self.numbers(call)
        return call.values | {
            name: call.values[name].view(layout.shape(numbers))
            for name, layout in self.layouts.items()
        }


def _open_site(facts: _Facts) -> Site:
    from kernvet.formats import leetgpu, tensara

    kind = leetgpu.LeetGPU if facts.data["site"] == "LeetGPU" else tensara.Tensara
    return kind(facts.folder / "definition.py", facts.folder / "base.py")


def _has_nonfinite(call: Call) -> bool:
    inputs = [call.values[name] for name, role in call.roles.items() if role in ("in", "inout")]
    return any(tensor.is_floating_point() and not tensor.isfinite().all() for tensor in inputs)


def _leave_undefined(call: Call) -> None:
    """NaN makes the judge count the case as void."""
    for name, role in call.roles.items():
        if role in ("out", "zeroed", "inout"):
            call.values[name].fill_(torch.nan if call.values[name].is_floating_point() else 0)


def reference(shim: str) -> Staged:
    facts = _Facts(shim)
    site = _open_site(facts)
    narrow = [name for name, kind in facts.data["types"].items() if kind in ("f32", "f16", "bf16")]

    def stage(call: Call) -> Run:
        arguments = facts.arguments(call)
        wide = any(call.values[name].dtype == torch.float64 for name in narrow)

        def run() -> None:
            try:
                with loading.targeting(call.device, wide):
                    returned = site.evaluate(arguments)
            except Exception as error:
                if not isinstance(error, torch.linalg.LinAlgError) and not _has_nonfinite(call):
                    raise
                return _leave_undefined(call)
            for name, tensor in returned.items():
                if tensor.numel() != arguments[name].numel():
                    raise Faulty(f"{name} has the shape {list(tensor.shape)}, against its rule")
                arguments[name].copy_(tensor.reshape(arguments[name].shape))

        return run

    return Staged(stage)


def prepare(shim: str) -> Staged:
    facts = _Facts(shim)

    def stage(call: Call) -> Run:
        def run() -> None:
            arguments, numbers = facts.arguments(call), facts.numbers(call)
            for name, promised in facts.data["structures"].items():
                tensor = arguments[name]
                tensor = (
                    tensor.nan_to_num(0, 1, -1) if tensor.is_floating_point() else tensor.long()
                )
                for structure in promised:
                    tensor = structures.impose(structure, tensor, numbers)
                arguments[name].copy_(tensor)

        return run

    return Staged(stage)


def adapter(shim: str) -> Callable[[Candidate], Stage]:
    facts = _Facts(shim)

    def load(candidate: Candidate) -> Stage:
        module = calling.load_module(candidate.source, "candidate")
        spelt = calling.compile_call(candidate.call) if candidate.call else None
        entry: Any = None if spelt else calling.find_function(module, candidate.entry)

        def stage(call: Call) -> Run:
            arguments = facts.arguments(call)

            def run() -> None:  # the sites ignore what a solution returns
                if spelt:
                    spelt(module.__dict__ | arguments)
                else:
                    entry(*arguments.values())

            return run

        return stage

    return load
