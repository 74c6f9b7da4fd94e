"""The ranges of a problem's scalars and the relations between them, before any probing."""

from __future__ import annotations

import itertools
import math
import re

from kernvet.formats.core.axes import MAX_VALUES, Axis
from kernvet.formats.core.expressions import evaluate, holds, names_in, product
from kernvet.formats.sites import statement
from kernvet.formats.sites.model import Case, SiteSpace


def always(condition: str, cases: list[Case]) -> bool:
    return holds(condition, (case.numbers for case in cases))


def add_condition(space: SiteSpace, condition: str) -> None:
    """As a property of one axis where it can be, since the judge need not search for those."""
    if found := re.fullmatch(r"(\w+) % (\d+) == 0", condition):
        size = space.axes.get(found[1])
        if size and size.low >= 1:
            size.multiple = math.lcm(size.multiple, int(found[2]))
            return
    if found := re.fullmatch(r"(\w+) >= (\d+)", condition):
        space.axes[found[1]].low = max(space.axes[found[1]].low, int(found[2]))
        return
    if found := re.fullmatch(rf"{statement.LARGE_POWER} % (\w+) == 0", condition):
        size = space.axes[found[1]]
        size.values = [1 << power for power in range(41) if size.low <= 1 << power <= size.high]
        return
    name, *others = names_in(condition)
    size = space.axes[name]
    every = size.every()
    if not others and len(every) <= 2 * MAX_VALUES:
        allowed = [value for value in every if evaluate(condition, {name: value})]
        if len(allowed) <= MAX_VALUES:
            size.values = allowed
            return
    if condition not in space.constraints:
        space.constraints.append(condition)


def _is_number(text: str) -> bool:
    return text.removeprefix("-").isdigit()


def _inherit_ends(space: SiteSpace, links: list[tuple[str, str, str]]) -> None:
    """Of "0 <= S <= E <= N - 1", S and E each take an end from a neighbour."""
    has_low = {right for left, _, right in links if _is_number(left)}
    has_high = {left for left, _, right in links if _is_number(right)}
    for left, _, right in 2 * [link for link in links if link[1] == "<="]:
        if right in space.axes and right not in has_low and left in space.axes:
            space.axes[right].low = min(space.axes[right].low, space.axes[left].low)
        if left in space.axes and left not in has_high and set(names_in(right)) <= {*space.axes}:
            highs = {name: size.high for name, size in space.axes.items()}
            space.axes[left].high = max(space.axes[left].high, evaluate(right, highs))


def _range(name: str, cases: list[Case], links: list[tuple[str, str, str]], floor: bool) -> Axis:
    """What the statement allows, and what the cases use. With no word of it, extents start at 1."""
    seen = [case.numbers[name] for case in cases]
    low, high = 1 if floor else min(seen), max(seen)
    for left, operator, right in links:
        if right == name and _is_number(left) and operator != "==":
            low = int(left) + (operator == "<")
        if left == name and _is_number(right) and operator != "==":
            high = max(high, int(right) - (operator == "<"))
    return Axis(min(low, *seen), high)


def _order_floats(space: SiteSpace, left: str, right: str, timed: Case) -> None:
    """Scalars are drawn one by one, so two that are in order get ranges that do not meet."""
    first, second = timed.numbers[left], timed.numbers[right]
    space.drawn[left] = space.drawn[left][0], min(space.drawn[left][1], (2 * first + second) / 3)
    space.drawn[right] = max(space.drawn[right][0], (first + 2 * second) / 3), space.drawn[right][1]


def learn_scalars(space: SiteSpace, cases: list[Case], lines: list[str], floats: list[str]) -> None:
    """Fills in all but the layouts. `cases` starts with a timed one."""
    names = [name for name in cases[0].numbers if name not in space.derived]
    links = list(statement.comparisons(lines, names))
    in_extents = space.in_extents()
    for name in names:
        seen = [case.numbers[name] for case in cases]
        is_extent = name in in_extents
        size = _range(name, cases, links, is_extent)
        if name in floats or size.low < 0 or (size.low == size.high and not is_extent):
            space.drawn[name] = min(seen), max(seen)
            continue
        space.axes[name] = size
        if chosen := statement.choices(lines, name):
            space.axes[name].values = sorted({*chosen, *seen})
    for left, _, right in links:
        if left in floats and right in floats and always(f"{left} <= {right}", cases):
            _order_floats(space, left, right, cases[0])
    _inherit_ends(space, links)
    bounds = {link for link in links if _is_number(link[0]) or _is_number(link[2])}
    stated = [" ".join(link) for link in links if link not in bounds or not {*link} & {*space.axes}]
    for condition in [*stated, *statement.worded_conditions(lines, list(space.axes))]:
        used = names_in(condition)
        if used and set(used) <= set(space.axes) and always(condition, cases):
            add_condition(space, condition)


def possible_conditions(space: SiteSpace, cases: list[Case]) -> list[str]:
    """All that the cases would bear out, the least demanding first."""
    names = list(space.axes)
    pairs = list(itertools.permutations(names, 2))
    guesses = []
    for form in ("{0} <= {1}", "{0} < {1}", "2 * {0} <= {1}"):
        guesses += [form.format(*pair) for pair in pairs]
    for least in (1, 2, 3, 4, 8, 16):
        guesses += [f"{name} >= {least}" for name in names]
    for form in ("{0} % 2 == 0", "{0} % 2 == 1", "{0} % 4 == 0", "{0} % 8 == 0"):
        guesses += [form.format(name) for name in names]
    for form in ("{0} % {1} == 0", "{0} == {1}"):
        guesses += [form.format(*pair) for pair in pairs]
    # Norms refuse groups of one element.
    for count in dict.fromkeys(product(layout.extents) for layout in space.layouts.values()):
        if names_in(count) and set(names_in(count)) <= set(names):
            guesses += [f"{count} > {name}" for name in ["1", *names]]
    return [guess for guess in guesses if always(guess, cases)]


def keep_divisibility(space: SiteSpace, timed: list[Case]) -> None:
    """Keeps the powers of two, up to 64, that divide an extent in every timed case."""
    for name, size in space.axes.items():
        if size.low >= 1 and name in space.in_extents():
            common = math.gcd(64, *(case.numbers[name] for case in timed))
            size.multiple = math.lcm(size.multiple, common)
