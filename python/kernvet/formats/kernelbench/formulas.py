"""Finds an expression of the problem language that gives a measured number at every point."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

from kernvet.formats.kernelbench.program import Sizes

Point = tuple[Sizes, int]

LARGEST_STRIDE = 256
LARGEST_UPSAMPLING = 16


def evaluate(formula: str, sizes: Sizes) -> int:
    """No dividend here is negative, so Python's division is the language's."""
    return int(eval(formula.replace("/", "//"), {}, dict(sizes)))


def slope_between(axis: str, first: Point, second: Point) -> Fraction:
    slope = Fraction(second[1] - first[1], second[0][axis] - first[0][axis])
    return slope.limit_denominator(LARGEST_STRIDE)


def fit(stated: Point, far: dict[str, Point], points: list[Point]) -> str | None:
    """`far` has, for each axis that matters, a point that is far along that axis alone."""
    points = [stated, *far.values(), *points]
    for formula in _guesses(stated, far):
        if all(evaluate(formula, sizes) == value for sizes, value in points):
            return formula
    return None


def _guesses(stated: Point, far: dict[str, Point]) -> Iterator[str]:
    slopes = {axis: slope_between(axis, stated, point) for axis, point in far.items()}
    if not far:
        yield str(stated[1])
    if any(slope <= 0 for slope in slopes.values()) or not far:
        return
    yield _completed(" + ".join(_times(axis, slope) for axis, slope in slopes.items()), stated)
    if len(far) == 1:
        yield from _staircases(*next(iter(slopes.items())), stated)
    if stated[1] > 0:
        yield _product(stated, far)


def _staircases(axis: str, slope: Fraction, stated: Point) -> Iterator[str]:
    """q * ((p * axis + b) / s) + c, which chains of convolutions and pools come to."""
    for factor in range(1, LARGEST_UPSAMPLING + 1):
        inner = slope / factor
        for shift in range(inner.denominator if inner.denominator > 1 else 0):
            dividend = _times(axis, Fraction(inner.numerator))
            quotient = f"({dividend} + {shift})" if shift else dividend
            quotient = f"{quotient} / {inner.denominator}"
            yield _completed(quotient if factor == 1 else f"{factor} * ({quotient})", stated)


def _product(stated: Point, far: dict[str, Point]) -> str:
    sizes, value = stated
    factors = [
        axis
        for axis, (moved, grown) in far.items()
        for _ in range(max(1, round(math.log(grown / value, moved[axis] / sizes[axis]))))
    ]
    return _times(" * ".join(factors), Fraction(value, math.prod(sizes[axis] for axis in factors)))


def _times(term: str, factor: Fraction) -> str:
    term = term if factor.numerator == 1 else f"{factor.numerator} * {term}"
    return term if factor.denominator == 1 else f"{term} / {factor.denominator}"


def _completed(formula: str, stated: Point) -> str:
    rest = stated[1] - evaluate(formula, stated[0])
    return f"{formula} {'+' if rest > 0 else '-'} {abs(rest)}" if rest else formula
