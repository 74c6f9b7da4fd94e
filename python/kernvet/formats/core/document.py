"""Writes what was learnt as the keys of a problem file, and the files that those name."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernvet.errors import Unsupported
from kernvet.formats import Document
from kernvet.formats.core.arguments import Argument
from kernvet.formats.core.axes import MAX_AXES, Axis, Space
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.values import Values

# What an importer tells its reference and its adapter. It is kept as JSON.
Plan = dict[str, Any]

PUBLIC = "public"  # the only folder that a candidate can read
_MOST_NAMED = 16


@dataclass
class Description:
    name: str
    space: Space
    timed: list[Sizes]  # the first ranks a candidate
    arguments: list[Argument]
    cost: str | None
    notes: list[str]
    keys: Document = field(default_factory=dict)  # any others of docs/reference/problem-file.md
    checked: bool = False  # the problem's own `check` judges the results


def listing(names: list[str]) -> str:
    """For a note, which a network's hundreds of parameters would swamp."""
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _axis_entry(axis: Axis, timed: list[int]) -> object:
    """A size that is timed is allowed, since --set may have chosen it."""
    entry: dict[str, Any] = {"timed": timed if len(set(timed)) > 1 else timed[0]}
    if axis.values:
        values = sorted({*axis.every(), *timed})
        return entry | {"values": values} if len(values) > 1 else values[0]
    entry["max"] = max(axis.high, *timed)
    if min(axis.low, *timed) > axis.multiple:
        entry["min"] = min(axis.low, *timed)
    if axis.multiple > 1:
        entry["multiple"] = axis.multiple
    return entry


def _items(items: Any) -> str:
    return ", ".join(f"{item:.10g}" if isinstance(item, float) else str(item) for item in items)


def _values_text(values: Values) -> str:
    typical = f" ~ {values.typical[0]}({_items(values.typical[1:])})" if values.typical else ""
    within = f" within [{_items(values.within)}]" if values.within else ""
    return typical + within + (f" holds [{_items(values.holds)}]" if values.holds else "")


def _line(argument: Argument) -> str:
    line = f"{argument.type} {argument.name}"
    if argument.role != "scalar":
        line = f"{argument.role} {line}[{_items(argument.extents or [1])}]"
    if argument.strides:
        line += f" strides [{_items(argument.strides)}]"
    if argument.equals:
        line += f" = {argument.equals}"
    return line + _values_text(argument.values)


def _write_shims(folder: Path, package: str, plan: Plan, private: Plan) -> None:
    (folder / PUBLIC).mkdir(exist_ok=True)
    (folder / "plan.json").write_text(json.dumps(plan | private))
    (folder / PUBLIC / "plan.json").write_text(json.dumps(plan))
    (folder / "reference.py").write_text(
        f"from {package}.reference import functions\nglobals().update(functions(__file__))\n"
    )
    (folder / PUBLIC / "adapter.py").write_text(
        f"from {package}.adapter import loader\nload = loader(__file__)\n"
    )


def write(
    problem: Description, folder: Path, package: str, plan: Plan, private: Plan | None = None
) -> Document:
    """`package` has the modules `reference` and `adapter`. Only the first is told `private`."""
    axes = problem.space.axes
    if len(axes) > MAX_AXES:
        raise Unsupported(f"it has {len(axes)} sizes that vary; a problem may have {MAX_AXES}")
    _write_shims(folder, package, plan, private or {})
    values = [argument.values for argument in problem.arguments]
    keys = {
        "name": problem.name,
        "axes": {
            name: _axis_entry(axis, [shape[name] for shape in problem.timed])
            for name, axis in axes.items()
        },
        "constraints": problem.space.constraints,
        "args": [_line(argument) for argument in problem.arguments],
        "reference": "reference.py",
        "adapter": f"{PUBLIC}/adapter.py",
        "generator": any(each.generated for each in values) and "reference.py",
        "prepare": any(each.structures for each in values) and "reference.py",
        "check": problem.checked and "reference.py",
        "cost": problem.cost,
        "notes": problem.notes,
        "default_stream": "warn",  # the peers' own harnesses use no other
    }
    given = {key: value for key, value in (keys | problem.keys).items() if value}
    return given | {"deterministic": False}


def read_plan(shim: str) -> Plan:
    plan: Plan = json.loads(Path(shim).with_name("plan.json").read_text())
    return plan
