"""Calls a solution, or a Python file with the reference's function `run`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from kernvet.calling import Call, Candidate, Run, Stage, compile_call, find_function, load_module
from kernvet.formats.core.arguments import as_buffer
from kernvet.formats.core.document import read_plan
from kernvet.formats.flashinfer.calls import inputs_of, outputs_of
from kernvet.formats.flashinfer.solution import build_solution


def _needs_outputs(function: Any, input_count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(input_count))
    except TypeError:
        return True
    return False


def _calling(plan: dict[str, Any], function: Any, takes_outputs: bool) -> Stage:
    rankless = plan["rankless_outputs"]

    def stage(call: Call) -> Run:
        inputs = list(inputs_of(plan, call).values())
        outputs = [
            call.values[argument].view(()) if name in rankless else call.values[argument]
            for name, argument in plan["outputs"].items()
        ]

        def run() -> object:
            if takes_outputs:
                function(*inputs, *outputs)
                return None
            returned = zip(plan["outputs"], outputs_of(plan, function(*inputs)), strict=True)
            return tuple(as_buffer(x, name) if name in rankless else x for name, x in returned)

        return run

    return stage


def _evaluating(plan: dict[str, Any], names: dict[str, Any], text: str) -> Stage:
    written = compile_call(text)

    def stage(call: Call) -> Run:
        scope = names | call.values | inputs_of(plan, call)
        return lambda: written(scope)

    return stage


def loader(shim: str) -> Callable[[Candidate], Stage]:
    plan = read_plan(shim)

    def load(candidate: Candidate) -> Stage:
        if candidate.source.suffix == ".json":
            return _calling(plan, *build_solution(candidate.source))
        module = load_module(candidate.source, "solution")
        if candidate.call:
            return _evaluating(plan, vars(module), candidate.call)
        function = find_function(module, candidate.entry)
        return _calling(plan, function, _needs_outputs(function, len(plan["inputs"])))

    return load
