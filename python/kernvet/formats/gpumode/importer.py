"""Turns a GPU MODE task into a problem file."""

from __future__ import annotations

import itertools
import sys
from typing import Any

from kernvet.dtypes import PACKED
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.core.arguments import Argument, Signature
from kernvet.formats.core.axes import (
    VARIANT,
    Space,
    choose_timed,
    distinct,
    space_around,
    with_variant,
)
from kernvet.formats.core.cost import guess_from_source
from kernvet.formats.core.document import Description, listing, write
from kernvet.formats.core.expressions import Sizes, evaluate, holds
from kernvet.formats.core.probing import explain_failures, report_missing_package
from kernvet.formats.gpumode.data import Flattener, unpacked_names
from kernvet.formats.gpumode.runs import Run, Runner, without
from kernvet.formats.gpumode.source import open_reference
from kernvet.formats.gpumode.task import SOURCES, Case, Task, read_task


def _load(request: Request) -> Any:
    sys.path.insert(0, str(request.folder / SOURCES))
    try:
        module = open_reference(request.folder / SOURCES).module()
    except Exception as error:
        report_missing_package(error)
        raise Faulty(f"the task's reference.py does not load: {error!r}") from error
    for name in ("generate_input", "ref_kernel"):
        if not hasattr(module, name):
            raise Unsupported(f"the task has a harness of its own: reference.py has no {name}")
    return module


def _sizing_keys(space: Space, runs: list[Run]) -> list[str]:
    """The keys that were seen to change a shape, or a number in the data."""

    def sizes(run: Run) -> list[Any]:
        ranges = [(x.first, x.second) for x in run.origins.values() if x and x.kind == "integers"]
        return [*(getattr(x, "shape", x) for x in run.leaves + run.results), ranges]

    base = runs[0]
    return [
        key
        for key in space.axes
        if {
            sizes(run) == sizes(base)
            for run in runs[1:]
            if run.results and without(run.case, [key]) == without(base.case, [key])
        }
        != {True}
    ]


def _notes(variants: list[Case], signature: Signature, checked: bool) -> list[str]:
    notes = []
    if any(variants):
        spelled = [" ".join(f"{key}={value}" for key, value in v.items()) for v in variants]
        numbered = [f"{VARIANT} {number}: {text}" for number, text in enumerate(spelled, 1)]
        notes += numbered if len(variants) > 1 else [f"every case has {spelled[0]}"]
    if generated := signature.generated():
        notes.append(f"only generate_input's values are tried for {listing(generated)}")
    return notes + ["the task's check_implementation judges the results"] * checked


def _relations(
    keys: list[str], task: Task, runs: list[Run], refused: list[Case], arguments: list[Argument]
) -> list[str]:
    """Between two keys: what all stated cases keep, and an extent or a failure calls for."""
    pairs = list(itertools.permutations(keys, 2))
    extents = {extent for argument in arguments for extent in argument.extents}
    divided = [f"{a} % {b} == 0" for a, b in pairs if any(f"{a} / {b}" in each for each in extents)]
    kept = [relation for relation in divided if holds(relation, task.cases)]
    passed = task.cases + [run.case for run in runs]
    guesses = [f"{a} >= {b}" for a, b in pairs] + [f"{a} % {b} == 0" for a, b in pairs]
    unexplained = [case for case in refused if all(evaluate(known, case) for known in kept)]
    return kept + explain_failures(passed, unexplained, [g for g in guesses if holds(g, passed)])


def translate(request: Request) -> Document:
    if request.dtype:
        raise Faulty("--dtype does not apply: a GPU MODE task's own code chooses its types")
    task = read_task(request)
    runner = Runner(_load(request), task)
    base, runs = runner.base, runner.survey()
    keys = _sizing_keys(runner.space, runs)
    variants = distinct(without(case, keys) for case in task.cases)

    def shape_of(case: Case) -> Sizes:
        return with_variant({key: case[key] for key in keys}, without(case, keys), variants)

    timed = choose_timed(list(map(shape_of, task.timed)))
    examples = [runner.shrunk(each | {k: base.case[k] for k in keys}) or base for each in variants]
    source = (request.folder / SOURCES / "reference.py").read_text(encoding="utf-8")
    flattener = Flattener(runs + examples, examples, keys)
    flattener.add_data(unpacked_names(source))
    flattener.add_results()
    arguments = flattener.signature.arguments
    shapes = "stated" if request.shapes == "stated" else "similar"
    space = space_around(list(map(shape_of, task.cases)), timed, shapes)
    space.constraints += _relations(keys, task, runs, runner.prober.refused, arguments)
    inputs = [argument for argument in arguments if argument.role in ("in", "inout")]
    # Block scales have the same axes as their fp4 operands, but in tiles, which look like others.
    operands = [argument for argument in inputs if argument.type == PACKED] or inputs
    checked = runner.checks_properties()
    notes = _notes(variants, flattener.signature, checked)
    cost = guess_from_source(source, [each.extents for each in operands], timed[0])
    problem = Description(
        task.name, space, timed, arguments, cost, notes, {"refusals": "warn"}, checked
    )
    plan = {
        "data": base.nesting,
        "leaves": flattener.leaves,
        "result": base.result_nesting,
        "results": flattener.results,
        "keys": keys,
        "variants": variants,
        "seeded": task.seeded,
    }
    return write(problem, request.folder, __package__, plan)
