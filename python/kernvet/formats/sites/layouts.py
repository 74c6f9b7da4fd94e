"""Finds the layout of a buffer, whose rank may differ between a site's cases."""

from __future__ import annotations

import itertools
import math

from kernvet.formats.core.expressions import Numbers, names_in
from kernvet.formats.core.fitting import fit
from kernvet.formats.sites.model import Case, Layout


def fit_layout(
    shapes: list[tuple[int, ...]], names: list[str], examples: list[Numbers]
) -> Layout | None:
    """It has the first shape's rank if it can, and the right number of elements in all."""
    alike = [index for index, shape in enumerate(shapes) if len(shape) == len(shapes[0])]
    extents: list[str] = []
    for axis in range(len(shapes[0])):
        target = [shapes[index][axis] for index in alike]
        extents.append(fit([examples[i] for i in alike], target, names, names_in(*extents)) or "0")
    layout = Layout(extents) if extents else Layout(["1"], ["0"])
    counts = [math.prod(shape) for shape in shapes]
    if counts == [layout.count(numbers) for numbers in examples]:
        return layout
    flat = fit(examples, counts, names)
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
