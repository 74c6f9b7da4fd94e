"""Turns a definition and its workloads into a problem file."""

from __future__ import annotations

import ast
import ctypes
from typing import Any

from kernvet.dtypes import QUANTISED
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.core.arguments import type_of
from kernvet.formats.core.axes import VARIANT, choose_timed, distinct, space_around, with_variant
from kernvet.formats.core.cost import guess_from_source
from kernvet.formats.core.document import Description, Plan, listing, write
from kernvet.formats.core.expressions import Sizes, holds
from kernvet.formats.flashinfer import files
from kernvet.formats.flashinfer.axes import Axes
from kernvet.formats.flashinfer.files import SOURCE, Workload
from kernvet.formats.flashinfer.inputs import UNSTATED, Planner, definition_path, scalar_names


def _check_supported(definition: dict[str, Any]) -> None:
    if definition.get("op_type") == "sampling":
        raise Unsupported("a sampling operator is random, and its distribution is not tested")
    for name, tensor in (definition["inputs"] | definition["outputs"]).items():
        type_of(tensor["dtype"], name)
    try:
        tree = ast.parse(definition["reference"], "reference")
    except SyntaxError as error:
        raise Faulty(f"the definition's reference is not Python: {error}") from None
    if not any(isinstance(node, ast.FunctionDef) and node.name == "run" for node in tree.body):
        raise Faulty("the definition's reference has no function named run")


def _settings(request: Request, definition: dict[str, Any]) -> dict[str, Any]:
    axes = [name for name, axis in definition["axes"].items() if "expression" not in axis]
    scalars = [name for name, x in definition["inputs"].items() if x.get("shape") is None]
    settings = request.settings()
    for name, value in settings.items():
        if name not in axes + scalars:
            raise Faulty(f"--set {name}: the definition has only {', '.join(axes + scalars)}")
        if isinstance(value, str) or (name in axes and (type(value) is not int or value < 1)):
            raise Faulty(f"--set {name}: expected {'a size' if name in axes else 'a number'}")
    return settings


def _blank(definition: dict[str, Any]) -> Workload:
    kind = "custom" if definition.get("custom_inputs_entrypoint") else UNSTATED
    return Workload({}, {name: {"type": kind} for name in definition["inputs"]})


def _workloads(
    request: Request, definition: dict[str, Any], axes: Axes, settings: dict[str, Any]
) -> list[Workload]:
    """With what --set says, and without those that have an empty tensor."""
    sizes = {name: value for name, value in settings.items() if name in axes.free}
    scalars = {
        name: {"type": "scalar", "value": value}
        for name, value in settings.items()
        if name in definition["inputs"]
    }
    found = files.read_workloads(definition_path(request), definition["name"])
    workloads = [
        Workload(w.axes | sizes, w.inputs | scalars) for w in found or [_blank(definition)]
    ]
    for workload in workloads:
        missing = [name for name in axes.free if name not in workload.axes]
        missing += [
            name
            for name, tensor in definition["inputs"].items()
            if tensor.get("shape") is None and workload.kind(name) == UNSTATED
        ]
        if missing:
            cause = "a workload lacks an axis" if found else "no workloads were found"
            raise Faulty(f"{cause}; give {' '.join(f'--set {name}=VALUE' for name in missing)}")
        if {*scalar_names(workload)} != {*scalar_names(workloads[0])}:
            raise Unsupported("its workloads differ in which scalars they give")
        for name in scalar_names(workload):
            scalar = workload.inputs[name]
            if not isinstance(scalar.get("value"), (int, float)):
                raise Faulty(f"a workload's scalar {name} needs 'value', a number")
            # Workloads that spell one f32 in two ways are not two variants.
            if definition["inputs"].get(name, {}).get("dtype") == "float32":
                scalar["value"] = ctypes.c_float(scalar["value"]).value
    workloads = [w for w in workloads if all(w.axes[name] > 0 for name in axes.free)]
    if not workloads:
        raise Unsupported("every workload has an axis of size 0")
    return workloads


def _variants(workloads: list[Workload], axes: Axes) -> list[dict[str, Any]]:
    """Each workload's scalars, but for those that repeat one of its axes."""
    names = [
        name
        for name in scalar_names(workloads[0])
        if name not in axes.free or any(w.inputs[name]["value"] != w.axes[name] for w in workloads)
    ]
    return [{name: workload.inputs[name]["value"] for name in names} for workload in workloads]


def _degeneracy(sizes: Sizes) -> int:
    """Many checks start from the first timed shape, and one row leaves offsets nothing to say."""
    return sum(size <= 2 for size in sizes.values())


def _constraints(axes: Axes, planner: Planner, shapes: list[Sizes]) -> list[str]:
    """Those that an axis has a part in. The others are true or false for good."""
    constraints = distinct(axes.constraints + planner.indices.constraints)
    for constraint in constraints:
        if not holds(constraint, shapes):
            raise Faulty(f"a workload breaks the definition's constraint {constraint}")
    return [text for text in constraints if any(name in text for name in axes.free)]


def _notes(axes: Axes, planner: Planner, variants: list[dict[str, Any]]) -> list[str]:
    notes = [*planner.notes, *(f"this constraint is not read: {text}" for text in axes.unread)]
    if planner.custom:
        notes.append(f"only the definition's values are tried for {listing(planner.custom)}")
    if planner.only_recorded:
        names = ", ".join(planner.only_recorded)
        notes.append(f"only the timed shapes are tried, with the recorded values of {names}")
    for number, scalars in enumerate(variants if len(variants) > 1 else [], 1):
        notes.append(f"{VARIANT} {number}: {' '.join(f'{k}={v}' for k, v in scalars.items())}")
    return notes


def _plan(definition: dict[str, Any], axes: Axes, planner: Planner) -> Plan:
    inputs, outputs = definition["inputs"].items(), definition["outputs"].items()
    return {
        "axes": axes.formulas(),
        "inputs": planner.inputs,
        "outputs": planner.outputs,
        "rules": planner.rules,
        "custom": planner.custom,
        "custom_entry": definition.get("custom_inputs_entrypoint"),
        "rankless_inputs": [name for name, tensor in inputs if tensor.get("shape") == []],
        "rankless_outputs": [name for name, tensor in outputs if not tensor.get("shape")],
        "quantised": {
            name: kind for name, x in inputs if (kind := type_of(x["dtype"], name)) in QUANTISED
        },
        "booleans": [name for name, tensor in inputs if tensor["dtype"] == "bool"],
    }


def _cost(definition: dict[str, Any], axes: Axes, planner: Planner, sizes: Sizes) -> str | None:
    # Only the indexed part of a pool is worked on.
    pools = {rule.get("indices") for rule in planner.rules.values()}
    tensors = [x for x in map(axes.extents, definition["inputs"]) if pools.isdisjoint(x)]
    return guess_from_source(definition["reference"], tensors, sizes)


def translate(request: Request) -> Document:
    definition = files.read_definition(definition_path(request))
    _check_supported(definition)
    (request.folder / SOURCE).write_text(definition["reference"], encoding="utf-8")
    settings = _settings(request, definition)
    axes = Axes(definition, settings)
    workloads = _workloads(request, definition, axes, settings)
    scalars = _variants(workloads, axes)
    variants = distinct(scalars)
    sizes = [{name: workload.axes[name] for name in axes.free} for workload in workloads]
    shapes = [with_variant(*pair, variants) for pair in zip(sizes, scalars, strict=True)]
    # `kernvet export` credits a time to the first workload that has its sizes.
    timed = choose_timed([shapes[sizes.index(x)] for x in sorted(sizes, key=_degeneracy)])
    planner = Planner(request, definition, axes, workloads, shapes, [*map(shapes.index, timed)])
    planner.add_all()
    if planner.only_recorded:
        space = space_around(timed, timed, "stated")
    else:
        # A definition's own generator may need the divisibility that its workloads have.
        similar = request.shapes == "any" and definition.get("custom_inputs_entrypoint")
        space = space_around(shapes, timed, "similar" if similar else request.shapes)
    space.constraints += _constraints(axes, planner, shapes)
    problem = Description(
        name=definition["name"],
        space=space,
        timed=timed,
        arguments=planner.signature.arguments,
        cost=_cost(definition, axes, planner, timed[0]),
        notes=_notes(axes, planner, variants),
        keys={"entry": "run", "refusals": "warn"},
    )
    plan = _plan(definition, axes, planner) | {"variants": variants}
    recorded = [[shapes[index], tensors] for index, tensors in planner.recorded.items()]
    return write(problem, request.folder, __package__, plan, {"recorded": recorded})
