"""From a source file to the Stage that calls it."""

import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernvet import folder_copy
from kernvet.calling import (
    Call,
    Candidate,
    Run,
    Stage,
    Staged,
    compile_call,
    find_function,
    load_module,
)
from kernvet.errors import Faulty
from kernvet.worker import extension
from kernvet.worker.job import Job


class Neighbours:
    """Finds modules in a folder, such as the source's, that the sandbox does not let be listed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        for file in (self.folder / f"{name}.py", self.folder / name / "__init__.py"):
            if path is None and os.path.isfile(file):
                spec = importlib.util.spec_from_file_location(name, file)
                assert spec
                spec.origin = str(folder_copy.copy_of(file))  # becomes its __file__
                return spec
        return None


def choose_arguments(function: Callable[..., object], name: str, job: Job) -> list[str]:
    """All of them; or all but the outputs, which it returns; or those that it names."""
    signature = inspect.signature(function)
    arguments = [argument for argument in job.arguments if not argument.gradient_of]
    every = [argument.name for argument in arguments]
    given = [argument.name for argument in arguments if argument.role != "out"]
    known = set(every)
    named = [name for name in signature.parameters if name in known]
    parameters = list(signature.parameters)
    inputs = {argument.name for argument in arguments if argument.role in ("in", "inout")}
    # Further parameters, with defaults, may be settings of its own or ours under other names.
    has_own_settings = inputs <= set(named) and len(parameters) != len(every)
    by_name = named == parameters or (named == parameters[: len(named)] and has_own_settings)
    for names in ([named] if by_name else []) + [every, given]:
        try:
            signature.bind(*names)
        except TypeError:
            continue
        return names
    raise Faulty(f"{name}{signature} takes neither ({', '.join(every)}) nor ({', '.join(given)})")


def plain_stage(job: Job, entry: str) -> Stage:
    module = (
        extension.load(job, entry)
        if job.is_extension
        else load_module(job.source, "kernvet_kernel")
    )
    if "call" in job.settings:
        evaluate = compile_call(job.settings["call"])

        def stage_call(call: Call) -> Run:
            scope = {**vars(module), **call.axes, **call.values}
            return lambda: evaluate(scope)

        return stage_call
    function = find_function(module, entry)
    if isinstance(function, Staged):
        return function.stage
    given = [argument.name for argument in job.arguments if argument.role != "out"]
    names = given if job.is_extension else choose_arguments(function, entry, job)

    def stage(call: Call) -> Run:
        values: list[Any] = [call.values[name] for name in names]
        return lambda: function(*values)

    return stage


def load_stage(job: Job, entry: str) -> Stage:
    # Of a project that is installed in place, only the packages can be read: see editable.py.
    closed = (at for at in map(Path, sys.path) if at.is_dir() and not folder_copy.can_read(at))
    sys.meta_path.extend(map(Neighbours, closed))
    if job.use == "kernel":
        folder_copy.enter(job.source)
        sys.meta_path.append(Neighbours(job.source.parent))
    else:
        sys.path.append(str(job.source.parent))
    adapter = job.path("adapter")
    if adapter and job.is_extension:
        raise Faulty("this problem's format takes a Python file, which may load the extension")
    if adapter:
        load = find_function(load_module(adapter, "kernvet_adapter"), "load")
        stage: Stage = load(Candidate(job.source, entry, job.settings.get("call")))
        return stage
    if job.source.suffix == ".json":
        raise Faulty("a solution in JSON needs a problem in the same format")
    return plain_stage(job, entry)
