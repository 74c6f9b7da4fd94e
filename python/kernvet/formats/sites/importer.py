"""Writes what was learnt of a site's problem as a problem file of ours, with its helpers."""

from __future__ import annotations

import dataclasses
import re
import shutil
from pathlib import Path

from kernvet.errors import Faulty
from kernvet.formats import Document, Request
from kernvet.formats.core import structures
from kernvet.formats.core.arguments import Argument
from kernvet.formats.core.axes import MAX_TIMED, Axis, Space
from kernvet.formats.core.document import Description, Plan, write
from kernvet.formats.core.expressions import NAME, Numbers, Sizes, evaluate, names_in
from kernvet.formats.core.values import Values
from kernvet.formats.sites.learning import Lesson, keep_to_cases, learn
from kernvet.formats.sites.model import Parameter, Site
from kernvet.formats.sites.sizes import keep_divisibility

# Products in tf32 are off by up to 1e-3. A site that allows twice that has room for them.
ROOM_FOR_TF32 = 2e-3


class _Renamer:
    """A problem file's axis starts at 1, so a size that can be 0 has an axis that is one more."""

    def __init__(self, lesson: Lesson, timed: list[Numbers]) -> None:
        self.lesson = lesson
        self.space = lesson.space
        self.timed = timed

    def axis_name(self, name: str) -> str:
        return name if self.space.axes[name].low >= 1 else f"{name}_plus_1"

    def render(self, expression: str) -> str:
        if self.space.listed and names_in(expression):
            values = [int(evaluate(expression, numbers)) for numbers in self.space.listed]
            table = [f"(case == {index}) * {value}" for index, value in enumerate(values, 1)]
            return str(values[0]) if len(set(values)) == 1 else " + ".join(table)

        def replace(found: re.Match[str]) -> str:
            name = found[0]
            if name in self.space.derived:
                return f"({self.render(self.space.derived[name])})"
            if name in self.space.axes and self.axis_name(name) != name:
                return f"({self.axis_name(name)} - 1)"
            low, high = self.space.drawn.get(name, (0, 1))
            return str(low) if low == high else name

        return NAME.sub(replace, expression)

    def shapes(self) -> tuple[Space, list[Sizes]]:
        """Those that are allowed, and those that are timed."""
        if listed := self.space.listed:
            timed = [{"case": n} for n, numbers in enumerate(listed, 1) if numbers in self.timed]
            return Space({"case": Axis.of(range(1, len(listed) + 1))}), timed
        space = Space(constraints=list(map(self.render, self.space.constraints)))
        timed = [{} for _ in self.timed]
        for name, axis in self.space.axes.items():
            shift = int(axis.low < 1)
            values = axis.values and [value + shift for value in axis.values]
            shifted = Axis(axis.low + shift, axis.high + shift, axis.multiple, values)
            space.axes[self.axis_name(name)] = shifted
            for shape, numbers in zip(timed, self.timed, strict=True):
                shape[self.axis_name(name)] = numbers[name] + shift
        return space, timed

    def scalar(self, parameter: Parameter) -> Argument:
        name = parameter.name
        argument = Argument("scalar", str(parameter.type), name)
        is_listed = self.space.listed and name in self.space.listed[0]
        if is_listed or name not in self.space.drawn:
            argument.equals = None if self.render(name) == name else self.render(name)
            return argument
        low, high = self.space.drawn[name]
        if low == high:
            argument.equals = str(low)
        elif name in self.lesson.floats():
            argument.values = Values(("uniform", low, high))
        else:
            argument.values = Values(within=(low, high))
        return argument

    def arrives_zeroed(self, name: str) -> bool:
        """An output that the site makes from the reference's result is made of zeros."""
        samples = [case.samples[name] for case in self.lesson.cases if name in case.samples]
        return not any(sample.double().any() for sample in samples)

    def buffer(self, parameter: Parameter) -> Argument:
        name = parameter.name
        role = "zeroed" if parameter.role == "out" and self.arrives_zeroed(name) else parameter.role
        extents = list(map(self.render, self.space.layouts[name].extents))
        values = self.lesson.values.get(name, Values())
        if values.within:
            low, high = map(self.render, values.within)
            values = dataclasses.replace(values, within=(low, high))
        return Argument(role, self.lesson.types[name], name, extents, values)


def _timed_shapes(lesson: Lesson, request: Request) -> list[Numbers]:
    changes = {}
    for name, text in request.sizes.items():
        if lesson.space.listed:
            raise Faulty("--set cannot change a problem that is held to the site's own cases")
        if name not in lesson.space.axes:
            raise Faulty(f"--set {name}: the sizes are {', '.join(lesson.space.axes)}")
        if not text.isdecimal():
            raise Faulty(f"--set {name}: '{text}' is not a whole number")
        changes[name] = int(text)
    shapes = []
    for case in lesson.cases:
        numbers = {name: case.numbers[name] for name in lesson.integers()} | changes
        if case.timed and numbers not in shapes:
            shapes.append(numbers)
    return shapes[:MAX_TIMED]


def _notes(lesson: Lesson) -> list[str]:
    notes = list(lesson.notes)
    for index, numbers in enumerate(lesson.space.listed, 1):
        scalars = [f"{name}={numbers[name]}" for name in lesson.names("scalar") if name in numbers]
        notes.append(f"case {index} is {lesson.site.title}'s {' '.join(scalars)}")
    for name, values in lesson.values.items():
        notes += [structures.describe(name, each) for each in values.structures]
    if tolerance := lesson.site.tolerance():
        notes.append(
            "{} allows atol={:g}, rtol={:g}; the derived bound is used instead".format(
                lesson.site.title, *tolerance
            )
        )
    return notes


def _plans(lesson: Lesson) -> tuple[Plan, Plan]:
    """The first has only what a Python candidate needs to be called."""
    layouts = {name: dataclasses.asdict(each) for name, each in lesson.space.layouts.items()}
    return {"layouts": layouts, "listed": lesson.space.listed, "modules": lesson.site.modules}, {
        "site": lesson.site.title,
        "types": lesson.types,
        "structures": {n: each.structures for n, each in lesson.values.items() if each.structures},
    }


def _allows_tf32(lesson: Lesson) -> bool:
    tolerance = lesson.site.tolerance()
    is_loose = tolerance is not None and tolerance[1] >= ROOM_FOR_TF32
    return lesson.multiplies and is_loose and "f32" in lesson.types.values()


def _check_request(lesson: Lesson, request: Request) -> None:
    if request.dtype and request.dtype not in lesson.types.values():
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
    renamer = _Renamer(lesson, _timed_shapes(lesson, request))
    space, timed = renamer.shapes()
    arguments = [renamer.scalar(p) if p.type else renamer.buffer(p) for p in site.parameters]
    keys = {
        "entry": site.entry,
        "precision": _allows_tf32(lesson) and "tf32",
        "integers": lesson.samples and "rounded",
    }
    cost = renamer.render(lesson.cost)
    problem = Description(site.name, space, timed, arguments, cost, _notes(lesson), keys)
    for name, source in sources.items():
        shutil.copyfile(source, request.folder / name)
    return write(problem, request.folder, __package__, *_plans(lesson))
