"""GPU MODE's tasks: a task.yml, with a reference.py that generates the inputs and answers them."""

from __future__ import annotations

import re
import sys
from typing import Any

from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.gpumode.arguments import Arguments, unpacked_names
from kernvet.formats.gpumode.fit import relations
from kernvet.formats.gpumode.probes import Probe, Prober
from kernvet.formats.gpumode.task import SOURCES, Case, Task, read_task
from kernvet.formats.stated import document
from kernvet.formats.stated.document import VARIANT, Sizes, distinct
from kernvet.formats.stated.rewrite import Source


def _load(request: Request) -> Any:
    sys.path.insert(0, str(request.folder / SOURCES))
    try:
        module = Source(request.folder / SOURCES / "reference.py").module()
    except ModuleNotFoundError as error:
        raise MissingTool(f"the task needs the Python package {error.name}") from None
    except Exception as error:
        raise Faulty(f"the task's reference.py does not load: {error!r}") from error
    for name in ("generate_input", "ref_kernel"):
        if not hasattr(module, name):
            raise Unsupported(f"the task has a harness of its own: reference.py has no {name}")
    return module


def _without(case: Case, keys: list[str]) -> Case:
    return {key: value for key, value in case.items() if key not in keys}


def _probe(prober: Prober, task: Task, base: Probe, budget: int) -> list[Probe]:
    """At least one for each setting of the keys that are not sizes."""
    probes = [base, *prober.around(base.case, budget)]
    for case in task.cases:
        if _without(case, prober.keys) not in (_without(p.case, prober.keys) for p in probes):
            probe = prober.shrunk(case | prober.sizes(base.case), budget)
            if probe is None:
                raise Unsupported(f"the case {case} is too large at any size")
            probes.append(probe)
    probes += prober.affordable(distinct(task.cases), budget)
    if any(probe.nesting != base.nesting for probe in probes):
        raise Unsupported("the number of tensors in its data depends on the case; --set fixes it")
    return probes


def _sizing_keys(prober: Prober, probes: list[Probe]) -> list[str]:
    """The keys that were seen to change a shape, or a number in the data."""

    def sizes(probe: Probe) -> list[Any]:
        ranges = [(x.first, x.second) for x in probe.origins.values() if x and x.kind == "integers"]
        return [*(getattr(x, "shape", x) for x in probe.leaves + probe.results), ranges]

    base = probes[0]
    return [
        key
        for key in prober.keys
        if {
            sizes(probe) == sizes(base)
            for probe in probes[1:]
            if probe.results and _without(probe.case, [key]) == _without(base.case, [key])
        }
        != {True}
    ]


def _notes(variants: list[Case], arguments: Arguments, checked: bool) -> list[str]:
    notes = []
    if any(variants):
        spelled = [" ".join(f"{key}={value}" for key, value in v.items()) for v in variants]
        numbered = [f"{VARIANT} {number}: {text}" for number, text in enumerate(spelled, 1)]
        notes += numbered if len(variants) > 1 else [f"every case has {spelled[0]}"]
    generated = [leaf["argument"] for leaf in arguments.leaves if leaf.get("generated")]
    if generated:
        notes.append(f"only generate_input's values are tried for {', '.join(generated)}")
    return notes + ["the task's check_implementation judges the results"] * checked


def translate(request: Request) -> Document:
    if request.dtype:
        raise Faulty("--dtype does not apply: a GPU MODE task's own code chooses its types")
    task = read_task(request)
    prober = Prober(_load(request), task)
    base, budget = prober.first()
    probes = _probe(prober, task, base, budget)
    keys = _sizing_keys(prober, probes)
    variants = distinct(_without(case, keys) for case in task.cases)
    if len(variants) > document.MAX_VALUES:
        raise Unsupported(f"its cases have over {document.MAX_VALUES} settings besides their sizes")
    examples = [
        prober.shrunk(variant | {key: base.case[key] for key in keys}, budget) or base
        for variant in variants
    ]
    source = (request.folder / SOURCES / "reference.py").read_text(encoding="utf-8")
    arguments = Arguments(probes + examples, examples, keys)
    arguments.add_data(unpacked_names(source))
    arguments.add_results()
    document.check_argument_count(arguments.lines)

    def sizes_of(cases: list[Case]) -> list[Sizes]:
        return [{key: case[key] for key in keys} for case in cases]

    def shapes_of(cases: list[Case]) -> list[Sizes]:
        numbers = [{VARIANT: variants.index(_without(case, keys)) + 1} for case in cases]
        pairs = zip(sizes_of(cases), numbers, strict=True)
        return [sizes | number if len(variants) > 1 else sizes for sizes, number in pairs]

    timed = document.choose_timed(shapes_of(task.timed))
    shapes = "stated" if request.shapes == "stated" else "similar"
    axes, constraints = document.axes_of(shapes_of(task.cases), timed, shapes)
    extents = re.findall(r"\[.*?\]", " ".join(arguments.lines))
    taken = sizes_of([probe.case for probe in probes])
    constraints += relations(sizes_of(task.cases), taken, sizes_of(prober.refused), extents)
    checked = prober.checks_properties(base.case, budget)
    plan = {
        "data": base.nesting,
        "leaves": arguments.leaves,
        "result": base.result_nesting,
        "results": arguments.results,
        "keys": keys,
        "variants": variants,
        "seeded": task.seeded,
    }
    generated = any(leaf.get("generated") for leaf in arguments.leaves)
    optional = {
        "axes": axes,
        "constraints": constraints,
        "generator": generated and "reference.py",
        "check": checked and "reference.py",
        "notes": _notes(variants, arguments, checked),
    }
    return {
        "name": task.name,
        **{key: value for key, value in optional.items() if value},
        "args": arguments.lines,
        **document.write_shims(request.folder, __name__, plan),
        **document.cost_of(source, arguments.input_extents, timed[0]),
        "deterministic": False,
        "refusals": "warn",
    }
