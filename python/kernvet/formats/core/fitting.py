"""Finds the expression over some sizes that gives a number which was measured at each of them.

Guesses come in families, the simplest first, and the first that is right in every example wins.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from kernvet.formats.core.axes import distinct
from kernvet.formats.core.expressions import Numbers, evaluate, names_in, product

MAX_FACTORS = 4
LARGEST_STRIDE = 256
LARGEST_UPSAMPLING = 16
# A line goes through any two points, so it takes a third to bear one out.
FEWEST_FOR_OFFSET = 3

_DIVISORS = (2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
# Of the factors of a product. Each group is tried only if those before it explain nothing.
_FORMS = [
    ["{0}"],
    ["{0} + {1}", "{0} - {1} + 1", "{0} + 1", "{0} - 1", "2 * {0} - 1", "{0} / 2"],
    ["{0} / {1}", "ceil_div({0}, {1})", "({0} - {1} + {2}) / {2}"],
    # How many places a window has, given its size, stride, padding and dilation.
    ["({0} + 2 * {3} - {1} + {2}) / {2}"],
    ["({0} + 2 * {3} - {4} * ({1} - 1) - 1 + {2}) / {2}"],
]

_Factor = tuple[str, list[int]]  # with its value in each example


def fit(
    examples: Sequence[Numbers], measured: Sequence[int], names: list[str], used: Sequence[str] = ()
) -> str | None:
    """Between equally good products, it avoids the names that other extents have `used`."""
    far = {name: _farthest_along(name, examples, names) for name in names}
    # A size that moved alone to no effect is tried last, as it could well fit by chance.
    active = [name for name, index in far.items() if not index or measured[index] != measured[0]]
    pairs = list(zip(examples, measured, strict=True))
    for chosen in distinct([active, names]):
        for guess in itertools.chain(
            _simplest_product(examples, list(measured), chosen, used),
            [str(measured[0])],
            _lines(examples, measured, chosen),
            _slopes(examples, measured, chosen),
        ):
            if all(evaluate(guess, numbers) == value for numbers, value in pairs):
                return guess
    return None


def slope_between(rise: int, run: int) -> Fraction:
    return Fraction(rise, run).limit_denominator(LARGEST_STRIDE)


def _dividing_factors(
    forms: list[str], names: list[str], examples: Sequence[Numbers], measured: list[int]
) -> Iterator[_Factor]:
    for form in forms:
        holes = [f"_{index}" for index in range(5) if f"{{{index}}}" in form]
        general = form.format(*holes)
        for chosen in itertools.permutations(names, len(holes)):
            values = []
            for numbers, wanted in zip(examples, measured, strict=True):
                value = evaluate(general, dict(zip(holes, map(numbers.get, chosen), strict=True)))
                if value < 1 or wanted % value:
                    break
                values.append(value)
            if len(values) == len(measured) and max(values) > 1:
                yield form.format(*chosen), values


def _products(
    measured: list[int], factors: list[_Factor], room: int
) -> Iterator[tuple[list[str], int]]:
    """Each choice of factors that leaves the same whole coefficient in every example."""
    if len(set(measured)) == 1:
        yield [], measured[0]
    for index, (text, values) in enumerate(factors if room else []):
        if all(wanted % value == 0 for wanted, value in zip(measured, values, strict=True)):
            rest = [wanted // value for wanted, value in zip(measured, values, strict=True)]
            for others, coefficient in _products(rest, factors[index:], room - 1):
                yield [text, *others], coefficient


def _simplest_product(
    examples: Sequence[Numbers], measured: list[int], names: list[str], used: Sequence[str]
) -> Iterator[str]:
    """Such as 3 * n * (width - 1)."""

    def awkwardness(choice: tuple[list[str], int]) -> tuple[int, ...]:
        chosen, coefficient = choice
        leading = [names_in(text)[0] for text in chosen]
        repeats = len(leading) - len(set(leading) - set(used))
        return len(chosen) + (coefficient > 1), coefficient > 1, repeats

    factors: list[_Factor] = []
    for forms in _FORMS if min(measured) >= 1 else []:
        factors += _dividing_factors(forms, names, examples, measured)
        if best := min(_products(measured, factors, MAX_FACTORS), key=awkwardness, default=None):
            yield product([str(best[1]), *best[0]])


def _terms(names: list[str]) -> Iterator[str]:
    pairs = list(itertools.permutations(names, 2))
    quotients = [*itertools.product(names, _DIVISORS), *pairs]
    yield from names
    yield from (f"{a} / {b}" for a, b in quotients)
    yield from (f"ceil_div({a}, {b})" for a, b in quotients)
    for count in (2, 3):
        yield from map(" * ".join, itertools.combinations_with_replacement(names, count))
    for a, b in pairs:
        yield from (f"{a} + {b}", f"{a} - {b}", f"min({a}, {b})", f"max({a}, {b})")
    yield from (f"{a} * {b} / {c}" for (a, b), c in itertools.product(pairs, [*_DIVISORS, *names]))


def _lines(examples: Sequence[Numbers], measured: Sequence[int], names: list[str]) -> Iterator[str]:
    """A whole multiple of one term, and an offset, such as 2 * ceil_div(n, 16) + 1."""
    low, high = measured.index(min(measured)), measured.index(max(measured))
    for term in _terms(names):
        run = evaluate(term, examples[high]) - evaluate(term, examples[low])
        if run > 0 and (measured[high] - measured[low]) % run == 0:
            line = product([str((measured[high] - measured[low]) // run), term])
            offset = measured[low] - evaluate(line, examples[low])
            if offset == 0 or len(set(measured)) >= FEWEST_FOR_OFFSET:
                yield _shifted(line, offset)


def _farthest_along(name: str, examples: Sequence[Numbers], names: list[str]) -> int:
    """The index of the example that is farthest from the first in this size alone, or else 0."""
    first = examples[0]

    def distance(index: int) -> int:
        alone = all(examples[index][other] == first[other] for other in names if other != name)
        return int(abs(examples[index][name] - first[name])) if alone else 0

    return max(range(len(examples)), key=distance)


def _slopes(
    examples: Sequence[Numbers], measured: Sequence[int], names: list[str]
) -> Iterator[str]:
    """What can be read off where each size was moved alone: a sum, a staircase or powers."""
    first, value = examples[0], measured[0]
    far = {name: _farthest_along(name, examples, names) for name in names}
    if not all(far.values()) or len(set(measured)) < FEWEST_FOR_OFFSET:
        return
    slopes = {
        name: slope_between(measured[index] - value, examples[index][name] - first[name])
        for name, index in far.items()
    }
    if not slopes or min(slopes.values()) <= 0:
        return
    shapes = [" + ".join(_times(name, slope) for name, slope in slopes.items())]
    if len(names) == 1:
        shapes += _staircases(names[0], slopes[names[0]])
    yield from (_shifted(shape, value - evaluate(shape, first)) for shape in shapes)
    if min(measured) > 0 and all(numbers[name] > 0 for numbers in examples for name in names):
        factors = []
        for name, index in far.items():
            power = math.log(measured[index] / value, examples[index][name] / first[name])
            factors += [name] * max(1, round(power))
        yield _times(product(factors), Fraction(value, evaluate(product(factors), first)))


def _staircases(name: str, slope: Fraction) -> Iterator[str]:
    """q * ((p * name + b) / s), which chains of convolutions and pools come to."""
    for factor in range(1, LARGEST_UPSAMPLING + 1):
        inner = slope / factor
        for shift in range(inner.denominator if inner.denominator > 1 else 0):
            dividend = _times(name, Fraction(inner.numerator))
            dividend = f"({dividend} + {shift})" if shift else dividend
            yield product([str(factor), f"{dividend} / {inner.denominator}"])


def _times(term: str, factor: Fraction) -> str:
    term = term if factor.numerator == 1 else f"{factor.numerator} * {term}"
    return term if factor.denominator == 1 else f"{term} / {factor.denominator}"


def _shifted(formula: str, offset: int) -> str:
    if offset < 0:
        return f"{formula} - {-offset}"
    return f"{formula} + {offset}" if offset else formula
