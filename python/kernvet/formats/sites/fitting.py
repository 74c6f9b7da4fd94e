"""Finds a buffer's extents as expressions over the integer scalars, from examples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from kernvet.formats.sites.model import Case, Layout, Numbers, evaluate, names_in, product

MAX_FACTORS = 4

# Each group is tried only if those before it explain nothing.
_FORMS = [
    ["{0}"],
    ["{0} + {1}", "{0} - {1} + 1", "{0} + 1", "{0} - 1", "2 * {0} - 1", "{0} // 2"],
    ["{0} // {1}", "ceil_div({0}, {1})", "({0} - {1} + {2}) // {2}"],
    # How many places a window has, given its size, stride, padding and dilation.
    ["({0} + 2 * {3} - {1} + {2}) // {2}"],
    ["({0} + 2 * {3} - {4} * ({1} - 1) - 1 + {2}) // {2}"],
]

Term = tuple[str, list[int]]


def _dividing_terms(
    forms: list[str], names: list[str], examples: list[Numbers], target: list[int]
) -> Iterator[Term]:
    for form in forms:
        holes = [f"_{index}" for index in range(1 + max(i for i in range(5) if f"{{{i}}}" in form))]
        general = form.format(*holes)
        for chosen in itertools.permutations(names, len(holes)):
            values = []
            for numbers, wanted in zip(examples, target, strict=True):
                filled = dict(zip(holes, map(numbers.get, chosen), strict=True))
                value = evaluate(general, filled)
                if value < 1 or wanted % value:
                    break
                values.append(value)
            if len(values) == len(target) and max(values) > 1:
                yield form.format(*chosen), values


def _products(target: list[int], terms: list[Term], room: int) -> Iterator[tuple[list[str], int]]:
    """Each choice of terms that leaves the same whole factor in every example."""
    if len(set(target)) == 1:
        yield [], target[0]
    for index, (text, values) in enumerate(terms if room else []):
        if all(wanted % value == 0 for wanted, value in zip(target, values, strict=True)):
            rest = [wanted // value for wanted, value in zip(target, values, strict=True)]
            for others, factor in _products(rest, terms[index:], room - 1):
                yield [text, *others], factor


def _fit_extent(
    target: list[int], names: list[str], examples: list[Numbers], used: list[str]
) -> str | None:
    def awkwardness(choice: tuple[list[str], int]) -> tuple[int, ...]:
        factors, factor = choice
        leading = [names_in(text)[0] for text in factors]
        repeats = len(leading) - len(set(leading) - set(used))
        return len(factors) + (factor > 1), factor > 1, repeats

    terms: list[Term] = []
    for forms in _FORMS:
        terms += _dividing_terms(forms, names, examples, target)
        best = min(_products(target, terms, MAX_FACTORS), key=awkwardness, default=None)
        if best:
            return product([*best[0], str(best[1])])
    return None


def fit_layout(
    shapes: list[tuple[int, ...]], names: list[str], examples: list[Numbers]
) -> Layout | None:
    """It has the first shape's rank if it can, and the right number of elements in all."""
    alike = [index for index, shape in enumerate(shapes) if len(shape) == len(shapes[0])]
    extents: list[str] = []
    for axis in range(len(shapes[0])):
        target = [shapes[index][axis] for index in alike]
        used = names_in(" ".join(extents))
        extents.append(_fit_extent(target, names, [examples[i] for i in alike], used) or "0")
    layout = Layout(extents) if extents else Layout(["1"], ["0"])
    counts = [math.prod(shape) for shape in shapes]
    if counts == [layout.count(numbers) for numbers in examples]:
        return layout
    flat = _fit_extent(counts, names, examples, [])
    return Layout([flat]) if flat else None


def first_that_fits(
    layouts: list[Layout], shapes: list[tuple[int, ...]], examples: list[Numbers]
) -> Layout | None:
    for layout in layouts:
        if shapes == [layout.shape(numbers) for numbers in examples]:
            return layout
    return None


def find_shape_buffer(cases: list[Case], inputs: list[str]) -> tuple[str, str] | None:
    """A buffer that holds another's shape, and the scalar that gives the rank."""
    for holder, other in itertools.permutations(inputs, 2):
        if all(
            case.shape(holder) == (len(case.shape(other)),)
            and not case.tensors[holder].is_meta
            and tuple(case.tensors[holder].tolist()) == case.shape(other)
            for case in cases
        ):
            for rank in reversed(cases[0].numbers):
                if all(case.numbers[rank] == len(case.shape(other)) for case in cases):
                    return holder, rank
    return None


def ranked_layouts(sizes: list[str], rank: str, scalars: list[str]) -> list[Layout]:
    """A tensor of the shape that a buffer holds, and what reducing one dimension leaves of it."""

    def layout(counted: list[str], seen: list[str]) -> Layout:
        pairs = zip(sizes, counted, strict=True)
        return Layout([f"max(1, {size} * {condition})" for size, condition in pairs], seen)

    present = [f"({rank} > {index})" for index in range(len(sizes))]
    layouts = [layout(present, present)]
    for scalar in scalars:
        kept = [f"{condition} * ({scalar} != {index})" for index, condition in enumerate(present)]
        layouts += [layout(kept, present), layout(kept, kept)]
    return layouts
