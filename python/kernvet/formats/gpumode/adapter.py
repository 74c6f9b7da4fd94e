"""Calls a submission's `custom_kernel(data)`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import Call, Candidate, Run, Stage, compile_call, find_function, load_module
from kernvet.errors import Faulty, Unsupported
from kernvet.formats.core.arguments import as_buffer
from kernvet.formats.core.document import read_plan
from kernvet.formats.gpumode.nest import build_data, leaves
from kernvet.formats.gpumode.task import SOURCES


def _import(source: Path) -> Any:
    if source.suffix != ".py":
        raise Faulty("a GPU MODE submission is a .py file with custom_kernel(data)")
    try:
        return load_module(source, "submission")
    except ModuleNotFoundError as error:
        if error.name == "reference":
            raise Unsupported("it imports the task's reference, which is kept from it") from None
        raise


def _as_declared(value: Any, result: dict[str, Any]) -> Any:
    value = as_buffer(value, result["argument"]) if result["rankless"] else value
    # A submission may answer in f64 where the reference does.
    if type(value) is torch.Tensor and value.dtype == getattr(torch, result["also"]):
        return value.to(getattr(torch, result["dtype"]))
    return value


def loader(shim: str) -> Callable[[Candidate], Stage]:
    plan = read_plan(shim)
    sys.path.insert(0, str(Path(shim).with_name(SOURCES)))

    def load(candidate: Candidate) -> Stage:
        module = _import(candidate.source)
        written = compile_call(candidate.call) if candidate.call else None
        kernel = None if written else find_function(module, "custom_kernel")

        def stage(call: Call) -> Run:
            data = build_data(plan, call.axes, call.values)
            scope = vars(module) | call.values | {"data": data}

            def run() -> object:
                returned = kernel(data) if kernel else written and written(scope)
                if returned is None:
                    raise Faulty("it returns None, but a submission returns its result")
                values = [value for _, value in leaves(returned)]
                if len(values) != len(plan["results"]):
                    raise Faulty(f"it returns {len(values)} values, not {len(plan['results'])}")
                return tuple(map(_as_declared, values, plan["results"]))

            return run

        return stage

    return load
