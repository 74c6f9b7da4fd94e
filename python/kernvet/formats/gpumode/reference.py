"""A task's reference, generator and check, as the worker calls them."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import torch

from kernvet import quantised
from kernvet.calling import Call, Run, Staged
from kernvet.errors import Unsupported
from kernvet.formats.core.axes import variant_of
from kernvet.formats.core.document import read_plan
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.gpumode.nest import build_data, leaves, rebuild
from kernvet.formats.gpumode.runs import generate
from kernvet.formats.gpumode.source import open_reference
from kernvet.formats.gpumode.task import SOURCES

# Some tasks add the seed to their values, which a large one would round away.
_SEEDS = 2**16


class _Functions:
    def __init__(self, shim: str) -> None:
        sources = Path(shim).with_name(SOURCES)
        sys.path.insert(0, str(sources))
        self._plan = read_plan(shim)
        self._source = open_reference(sources)

    def solve(self, call: Call) -> Run:
        reference = self._source.module_for(call).ref_kernel
        data = build_data(self._plan, call.axes, call.values)
        buffers = [call.values[result["argument"]] for result in self._plan["results"]]

        def run() -> object:
            with torch.no_grad():
                results = leaves(reference(data))
            pairs = zip(results, buffers, strict=True)
            return tuple(quantised.decode(x, like.dtype, like.shape) for (_, x), like in pairs)

        return run

    def generate(self, call: Call) -> Run:
        plan = self._plan
        case = plan["variants"][variant_of(call.axes)] | {k: call.axes[k] for k in plan["keys"]}

        def run() -> None:
            seed = call.values["seed"] % _SEEDS
            with default_dtype(torch.float32):
                data = generate(self._source.module(), case, plan["seeded"], seed)
            for leaf, (_, made) in zip(plan["leaves"], leaves(data), strict=True):
                if "argument" not in leaf:
                    continue
                buffer = call.values[leaf["argument"]]
                values = quantised.decode(made, buffer.dtype, buffer.shape)
                if (values.shape or (1,)) != buffer.shape:
                    raise Unsupported(f"at {case}, {leaf['argument']} has an unforeseen shape")
                if leaf["generated"]:
                    buffer.copy_(values)

        return run

    def check(self, call: Call) -> Run:
        plan = self._plan
        results = []
        for result in plan["results"]:
            tensor = quantised.encode(
                call.values[result["argument"]], getattr(torch, result["also"])
            )
            results.append(tensor.view(()) if result["rankless"] else tensor)
        values = {
            leaf["argument"]: quantised.encode(
                call.values[leaf["argument"]], getattr(torch, leaf["dtypes"][variant_of(call.axes)])
            )
            for leaf in plan["leaves"]
            if "argument" in leaf
        }

        def run() -> str | None:
            with default_dtype(torch.float32):
                answer = self._source.module().check_implementation(
                    build_data(plan, call.axes, values), rebuild(plan["result"], iter(results))
                )
            # Older tasks return only the complaint.
            passed, complaint = answer if isinstance(answer, tuple) else (not answer, answer)
            return None if passed else str(complaint) or "check_implementation says no"

        return run


def functions(shim: str) -> dict[str, Any]:
    task = _Functions(shim)
    return {name: Staged(getattr(task, name)) for name in ("solve", "generate", "check")}
