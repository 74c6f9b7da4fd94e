"""From a site's cases, statement and reference to all that a problem file needs."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.errors import Unsupported
from kernvet.formats.core.arguments import type_of
from kernvet.formats.core.expressions import Numbers, product
from kernvet.formats.core.probing import explain_failures
from kernvet.formats.core.values import Values
from kernvet.formats.sites import layouts, sizes
from kernvet.formats.sites.model import Case, Layout, Site, SiteSpace
from kernvet.formats.sites.trials import Trial, Trials
from kernvet.formats.sites.values import Evidence, counts_nonzeros, learn_values
from kernvet.formats.sites.work import Work, learn_cost

ROUNDS = 8
MOST_LISTED = 32


class NoFit(Exception):
    """No rule was found for the shapes, so only the site's own can be used."""


@dataclass
class Lesson:
    site: Site
    cases: list[Case]  # the timed ones first
    space: SiteSpace = field(default_factory=SiteSpace)
    values: dict[str, Values] = field(default_factory=dict)
    dtypes: dict[str, Any] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # our names for those
    cost: str = "0"
    multiplies: bool = False  # whether the reference has matrix products or convolutions
    samples: bool = False  # whether it looks a value up in a running sum of floats
    notes: list[str] = field(default_factory=list)

    def names(self, *roles: str) -> list[str]:
        return [parameter.name for parameter in self.site.parameters if parameter.role in roles]

    def floats(self) -> list[str]:
        return [p.name for p in self.site.parameters if p.type and p.type.startswith("f")]

    def integers(self) -> list[str]:
        return [name for name in self.cases[0].numbers if name not in self.floats()]

    def returned(self) -> list[str]:
        return [name for name in self.names("out") if name not in self.cases[0].tensors]

    def note_type(self, name: str, tensor: Any) -> None:
        self.types[name] = type_of(tensor.dtype, name)
        self.dtypes[name] = tensor.dtype


def _name_held_shape(lesson: Lesson) -> list[Layout]:
    """If a buffer holds a shape, its elements become sizes. Returns the layouts that they allow."""
    found = layouts.find_shape_buffer(lesson.cases, lesson.names("in"))
    if not found:
        return []
    holder, rank = found
    scalars = [name for name in lesson.integers() if name != rank]
    held = [f"{holder}_{index}" for index in range(max(c.numbers[rank] for c in lesson.cases))]
    for case in lesson.cases:
        extents = case.tensors[holder].tolist()
        case.numbers.update(zip(held, extents + [1] * (len(held) - len(extents)), strict=True))
    lesson.values[holder] = Values(
        None, ("1", f"max(1, {', '.join(held)})"), [["equal to", *held]], held
    )
    lesson.space.constraints += [
        f"{name} < {rank}" for name in scalars if _below(lesson, name, rank)
    ]
    return layouts.ranked_layouts(held, rank, scalars)


def _below(lesson: Lesson, name: str, limit: str) -> bool:
    return all(0 <= case.numbers[name] < case.numbers[limit] for case in lesson.cases)


def _fit_passed_buffers(lesson: Lesson, ranked: list[Layout]) -> None:
    cases = lesson.cases
    variations = [] if ranked else lesson.site.variations()
    for name in cases[0].tensors:
        layout = None
        for shown in ([*cases, *variations], cases):
            shapes, examples = [c.shape(name) for c in shown], [c.numbers for c in shown]
            layout = layout or layouts.first_that_fits(ranked, shapes, examples)
            layout = layout or layouts.fit_layout(shapes, lesson.integers(), examples)
        if not layout:
            raise NoFit(f"the size of {name} follows no rule that kernvet knows")
        lesson.space.layouts[name] = layout


def _learn_inputs(lesson: Lesson) -> None:
    space, timed = lesson.space, lesson.cases[0]
    lines, inputs = lesson.site.statement(), lesson.names("in", "inout")
    integers = [name for name in lesson.names("scalar") if name not in lesson.floats()]
    in_extents = space.in_extents()
    for name in inputs:
        if name in lesson.values:
            continue
        evidence = Evidence(name, lesson.cases)
        values = lesson.values[name] = learn_values(
            evidence, space.layouts[name], lines, inputs, integers
        )
        for count in integers:
            if count not in in_extents and counts_nonzeros(evidence, count):
                values.structures.append(["nonzero in as many places as", count])
                elements, common = timed.tensors[name].numel(), timed.numbers[count]
                divisor = math.gcd(elements, common)
                share = f"{common // divisor} / {elements // divisor}"
                space.derived[count] = f"{product(space.layouts[name].extents)} * {share}"


def _fit_returned_buffers(
    lesson: Lesson, ranked: list[Layout], examples: list[Numbers], trials: list[Trial]
) -> None:
    for name in lesson.returned():
        shapes = [tuple(trial.outputs[name].shape) for trial in trials]
        layout = layouts.first_that_fits(ranked, shapes, examples) or layouts.fit_layout(
            shapes, list(lesson.space.axes), examples
        )
        if not layout or not all(layout.exists(case.numbers) for case in lesson.cases):
            raise NoFit(f"the size of {name} follows no rule that kernvet knows")
        lesson.space.layouts[name] = layout
        lesson.note_type(name, trials[0].outputs[name])


def _avoid_ties(lesson: Lesson) -> None:
    """Indices of equal values have no one right order, yet the reference's would be demanded."""
    if any(not lesson.dtypes[name].is_floating_point for name in lesson.names("out")):
        for name, values in lesson.values.items():
            if lesson.dtypes[name] == torch.float32 and not values.structures:
                values.structures.append(["without ties"])


def _learn_from_work(lesson: Lesson, examples: list[Numbers], works: list[Work]) -> None:
    lesson.cost = learn_cost(lesson.space, examples, works)
    lesson.multiplies = any(work.products for work in works)
    lesson.samples = any(work.scans and work.searches for work in works)
    if any(work.ranks for work in works):
        _avoid_ties(lesson)


def _probe(lesson: Lesson, ranked: list[Layout]) -> None:
    """Narrows the shapes until the reference takes all that are tried."""
    space = lesson.space
    trials = Trials(lesson.site, space, lesson.values, dict(lesson.dtypes))
    passed: list[Numbers] = []
    seen: list[Trial] = []
    for _ in range(ROUNDS):
        probes = trials.round()
        passed += [probe.numbers for probe in probes if probe.seen]
        seen += [probe.seen for probe in probes if probe.seen]
        if passed:
            _fit_returned_buffers(lesson, ranked, passed, seen)
        corners = trials.prober.corners(space)
        failed = [each for each in probes + corners if each.failure and space.allows(each.numbers)]
        if passed and not failed:
            return _learn_from_work(lesson, passed, [trial.work for trial in seen])
        fine = passed + [probe.numbers for probe in corners if probe.seen]
        guesses = sizes.possible_conditions(space, lesson.cases)
        for condition in explain_failures(fine, [probe.numbers for probe in failed], guesses):
            sizes.add_condition(space, condition)
    reason = failed[0].failure if failed else "no small shape keeps its conditions"
    raise NoFit(f"the reference fails at other shapes than the site's ({reason})")


def _add_returned_tensors(lesson: Lesson, case: Case) -> None:
    hollow = {name: tensor.to("meta") for name, tensor in case.tensors.items()}
    is_large = any(tensor.is_meta for tensor in case.tensors.values())
    try:
        case.tensors |= lesson.site.evaluate(case.numbers | (hollow if is_large else case.tensors))
    except Exception as error:
        raise Unsupported(f"the shapes of the outputs could not be found: {error}") from error


def _name_every_extent(lesson: Lesson) -> None:
    """With no rule for them, each case says what its buffers' extents are."""
    if lesson.returned():
        for case in lesson.cases:
            _add_returned_tensors(lesson, case)
    for name, tensor in lesson.cases[0].tensors.items():
        lesson.note_type(name, tensor)
        rank = max(1, *(len(case.shape(name)) for case in lesson.cases))
        extents = [f"{name}_extent_{index}" for index in range(rank)]
        for case in lesson.cases:
            shape = case.shape(name)
            case.numbers.update(zip(extents, shape + (1,) * (rank - len(shape)), strict=True))
            case.numbers[f"{name}_rank"] = len(shape)
        lesson.space.layouts[name] = Layout(extents, [f"{name}_rank > {i}" for i in range(rank)])


def keep_to_cases(lesson: Lesson) -> None:
    """The judge shrinks a shape by halving its number, so the cases are put in order of size."""

    def elements(numbers: dict[str, Any]) -> int:
        return sum(layout.count(numbers) for layout in lesson.space.layouts.values())

    distinct = []
    for case in lesson.cases:
        numbers = {name: case.numbers[name] for name in lesson.integers()}
        if numbers not in distinct:
            distinct.append(numbers)
    lesson.space.listed = sorted(distinct[:MOST_LISTED], key=elements)


def _begin(site: Site, cases: list[Case]) -> tuple[Lesson, list[Layout]]:
    copies = [Case(dict(c.numbers), dict(c.tensors), c.samples, c.timed) for c in cases]
    lesson = Lesson(site, sorted(copies, key=lambda case: not case.timed))
    for name, tensor in lesson.cases[0].tensors.items():
        lesson.note_type(name, tensor)
    return lesson, _name_held_shape(lesson)


def learn(site: Site) -> Lesson:
    cases = site.cases()
    if not any(case.timed for case in cases):
        raise Unsupported("none of its timed cases can be made without gigabytes of memory")
    lesson, ranked = _begin(site, cases)
    try:
        _fit_passed_buffers(lesson, ranked)
        _learn_inputs(lesson)
        sizes.learn_scalars(lesson.space, lesson.cases, site.statement(), lesson.floats())
        torch.manual_seed(0)
        _probe(lesson, ranked)
    except NoFit as reason:
        lesson, _ = _begin(site, cases)
        lesson.notes.append(str(reason))
        _name_every_extent(lesson)
        _learn_inputs(lesson)
        sizes.learn_scalars(lesson.space, lesson.cases, site.statement(), lesson.floats())
        lesson.cost = learn_cost(lesson.space, [], [])
        keep_to_cases(lesson)
    return lesson
