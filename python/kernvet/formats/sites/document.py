"""Writes what was learnt of a site's problem as a problem file of ours, with its helpers."""

from __future__ import annotations

import dataclasses
import json
import re
import shutil
from pathlib import Path
from typing import Any

from kernvet.dtypes import OUR_NAMES
from kernvet.errors import Faulty
from kernvet.formats import Document, Request
from kernvet.formats.sites import structures
from kernvet.formats.sites.learning import Lesson, keep_to_cases, learn
from kernvet.formats.sites.model import Numbers, Parameter, Site, evaluate, names_in
from kernvet.formats.sites.sizes import keep_divisibility

MAX_TIMED_SHAPES = 16

# Products in tf32 are off by up to 1e-3. A site that allows twice that has room for them.
ROOM_FOR_TF32 = 2e-3

_SHIM = """from kernvet.formats.sites import running

{name} = running.{maker}(__file__)
"""


class _Writer:
    """An axis starts at 1, so a size that can be 0 has an axis that is one more."""

    def __init__(self, lesson: Lesson, timed: list[Numbers]) -> None:
        self.lesson = lesson
        self.space = lesson.space
        self.timed = timed

    def axis_name(self, name: str) -> str:
        return name if self.space.sizes[name].low >= 1 else f"{name}_plus_1"

    def render(self, expression: str) -> str:
        if self.space.listed and names_in(expression):
            values = [int(evaluate(expression, numbers)) for numbers in self.space.listed]
            table = [f"(case == {index}) * {value}" for index, value in enumerate(values, 1)]
            return str(values[0]) if len(set(values)) == 1 else " + ".join(table)

        def replace(found: re.Match[str]) -> str:
            name = found[0]
            if name in self.space.derived:
                return f"({self.render(self.space.derived[name])})"
            if name in self.space.sizes and self.axis_name(name) != name:
                return f"({self.axis_name(name)} - 1)"
            low, high = self.space.drawn.get(name, (0, 1))
            return str(low) if low == high else name

        return re.sub(r"\b[A-Za-z_]\w*", replace, expression).replace("//", "/")

    def axes(self) -> dict[str, Any]:
        if listed := self.space.listed:
            timed = [n for n, numbers in enumerate(listed, 1) if numbers in self.timed]
            return {"case": {"timed": timed, "values": list(range(1, len(listed) + 1))}}
        axes = {}
        for name, size in self.space.sizes.items():
            shift = int(size.low < 1)
            timed = [numbers[name] + shift for numbers in self.timed]
            axis: dict[str, Any] = {"timed": timed if len(set(timed)) > 1 else timed[0]}
            axis |= {"min": min(size.low + shift, *timed), "max": max(size.high + shift, *timed)}
            if size.multiple > 1:
                axis["multiple"] = size.multiple
            if size.values:
                axis["values"] = sorted({value + shift for value in size.values} | set(timed))
            axes[self.axis_name(name)] = axis
        return axes

    def scalar(self, parameter: Parameter) -> str:
        name, head = parameter.name, f"{parameter.type} {parameter.name}"
        is_listed = self.space.listed and name in self.space.listed[0]
        if is_listed or name not in self.space.drawn:
            value = self.render(name)
            return head if value == name else f"{head} = {value}"
        low, high = self.space.drawn[name]
        if low == high:
            return f"{head} = {low}"
        if name in self.lesson.floats():
            return f"{head} ~ uniform({low:.9g}, {high:.9g})"
        return f"{head} within [{low}, {high}]"

    def arrives_zeroed(self, name: str) -> bool:
        """An output that the site makes from the reference's result is made of zeros."""
        samples = [case.samples[name] for case in self.lesson.cases if name in case.samples]
        return not any(sample.double().any() for sample in samples)

    def buffer(self, parameter: Parameter) -> str:
        name = parameter.name
        role = "zeroed" if parameter.role == "out" and self.arrives_zeroed(name) else parameter.role
        extents = ", ".join(map(self.render, self.space.layouts[name].extents))
        line = f"{role} {_type_name(self.lesson.dtypes[name])} {name}[{extents}]"
        values = self.lesson.values.get(name)
        if values and values.typical:
            line += " ~ {}({:.10g}, {:.10g})".format(*values.typical)
        if values and values.within:
            line += " within [{}, {}]".format(*map(self.render, values.within))
        return line


def _type_name(dtype: Any) -> str:
    return OUR_NAMES[str(dtype).removeprefix("torch.")]


def _timed_shapes(lesson: Lesson, request: Request) -> list[Numbers]:
    changes = {}
    for name, text in request.sizes.items():
        if lesson.space.listed:
            raise Faulty("--set cannot change a problem that is held to the site's own cases")
        if name not in lesson.space.sizes:
            raise Faulty(f"--set {name}: the sizes are {', '.join(lesson.space.sizes)}")
        if not text.isdecimal():
            raise Faulty(f"--set {name}: '{text}' is not a whole number")
        changes[name] = int(text)
    shapes = []
    for case in lesson.cases:
        numbers = {name: case.numbers[name] for name in lesson.integers()} | changes
        if case.timed and numbers not in shapes:
            shapes.append(numbers)
    return shapes[:MAX_TIMED_SHAPES]


def _notes(lesson: Lesson) -> list[str]:
    notes = list(lesson.notes)
    for index, numbers in enumerate(lesson.space.listed, 1):
        scalars = [f"{name}={numbers[name]}" for name in lesson.names("scalar") if name in numbers]
        notes.append(f"case {index} is {lesson.site.title}'s {' '.join(scalars)}")
    for name, values in lesson.values.items():
        notes += [f"{name} is {structures.describe(each)}" for each in values.structures]
    if tolerance := lesson.site.tolerance():
        notes.append(
            "{} allows atol={:g}, rtol={:g}; the derived bound is used instead".format(
                lesson.site.title, *tolerance
            )
        )
    return notes


def _write_helpers(lesson: Lesson, folder: Path, sources: dict[str, Path]) -> Document:
    """The public folder gets only what a Python candidate needs to be called."""
    calling = {
        "layouts": {name: dataclasses.asdict(each) for name, each in lesson.space.layouts.items()},
        "listed": lesson.space.listed,
    }
    private = calling | {
        "site": lesson.site.title,
        "types": {name: _type_name(dtype) for name, dtype in lesson.dtypes.items()},
        "structures": {n: each.structures for n, each in lesson.values.items() if each.structures},
    }
    (folder / "public").mkdir(exist_ok=True)
    (folder / "public" / "site.json").write_text(json.dumps(calling))
    (folder / "site.json").write_text(json.dumps(private))
    for name, source in sources.items():
        shutil.copyfile(source, folder / name)
    files = {
        "reference": ("reference.py", lesson.site.entry),
        "adapter": ("public/adapter.py", "load"),
    }
    if private["structures"]:
        files["prepare"] = "prepare.py", "prepare"
    for key, (file, name) in files.items():
        (folder / file).write_text(_SHIM.format(name=name, maker=key))
    return {key: file for key, (file, _) in files.items()}


def _check_request(lesson: Lesson, request: Request) -> None:
    types = {_type_name(dtype) for dtype in lesson.dtypes.values()}
    if request.dtype and request.dtype not in types:
        raise Faulty(f"--dtype {request.dtype}: {lesson.site.title} fixes a problem's types")
    if request.mode:
        raise Faulty(f"--mode: a problem of {lesson.site.title} has no model to train")


def translate(site: Site, request: Request, sources: dict[str, Path]) -> Document:
    """`sources` are the files that the reference needs, by the names that their copies get."""
    lesson = learn(site)
    _check_request(lesson, request)
    if request.shapes == "stated":
        keep_to_cases(lesson)
    elif request.shapes == "similar":
        keep_divisibility(lesson.space, [case for case in lesson.cases if case.timed])
    writer = _Writer(lesson, _timed_shapes(lesson, request))
    document: Document = {
        "name": site.name,
        "entry": site.entry,
        "axes": writer.axes(),
        "args": [
            (writer.scalar if p.role == "scalar" else writer.buffer)(p) for p in site.parameters
        ],
        "deterministic": False,
        "cost": writer.render(lesson.cost),
        "notes": _notes(lesson),
    }
    if lesson.space.constraints and not lesson.space.listed:
        document["constraints"] = [writer.render(text) for text in lesson.space.constraints]
    tolerance = site.tolerance()
    is_single = "f32" in map(_type_name, lesson.dtypes.values())
    if lesson.multiplies and is_single and tolerance and tolerance[1] >= ROOM_FOR_TF32:
        document["precision"] = "tf32"
    if lesson.samples:
        document["integers"] = "rounded"
    return document | _write_helpers(lesson, request.folder, sources)
