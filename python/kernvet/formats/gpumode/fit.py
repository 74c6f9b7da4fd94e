"""Finds the expression over a case's keys that gives a size that was observed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from kernvet.formats.stated.document import Sizes, evaluate

_DIVISORS = (2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024)


def _terms(keys: list[str]) -> Iterator[str]:
    """The simplest first."""
    pairs = list(itertools.permutations(keys, 2))
    yield from keys
    yield from (f"{a} / {b}" for a, b in [*itertools.product(keys, _DIVISORS), *pairs])
    yield from (f"ceil_div({a}, {b})" for a, b in [*itertools.product(keys, _DIVISORS), *pairs])
    for count in (2, 3):
        yield from map(" * ".join, itertools.combinations_with_replacement(keys, count))
    for a, b in pairs:
        yield from (f"{a} + {b}", f"{a} - {b}", f"min({a}, {b})", f"max({a}, {b})")
    yield from (f"{a} * {b} / {c}" for (a, b), c in itertools.product(pairs, [*_DIVISORS, *keys]))


def _line(terms: list[int], sizes: Sequence[int]) -> tuple[int, int] | None:
    """The whole numbers with which size = factor * term + offset."""
    low, high = terms.index(min(terms)), terms.index(max(terms))
    if low == high:
        return None
    factor = (sizes[high] - sizes[low]) // (terms[high] - terms[low])
    offset = sizes[low] - factor * terms[low]
    exact = all(size == factor * term + offset for term, size in zip(terms, sizes, strict=True))
    return (factor, offset) if exact and factor > 0 else None


def fit(cases: list[Sizes], sizes: Sequence[int]) -> str | None:
    if len(set(sizes)) == 1:
        return str(sizes[0])
    for term in _terms(list(cases[0])):
        line = _line([evaluate(term, case) for case in cases], sizes)
        if line:
            factor, offset = line
            text = term if term.isidentifier() or factor == 1 else f"({term})"
            text = text if factor == 1 else f"{factor} * {text}"
            return f"{text} {'+' if offset > 0 else '-'} {abs(offset)}" if offset else text
    return None


def relations(
    stated: list[Sizes], taken: list[Sizes], refused: list[Sizes], extents: list[str]
) -> list[str]:
    """Between two keys: what all stated cases keep, and an extent or a failure calls for."""

    def holds(relation: str, cases: list[Sizes]) -> bool:
        return all(evaluate(relation, case) for case in cases)

    pairs = list(itertools.permutations(stated[0], 2))
    divided = [(a, b) for a, b in pairs if any(f"{a} / {b}" in extent for extent in extents)]
    kept = [f"{a} % {b} == 0" for a, b in divided if holds(f"{a} % {b} == 0", stated)]
    for relation in [f"{a} >= {b}" for a, b in pairs] + [f"{a} % {b} == 0" for a, b in pairs]:
        unexplained = [case for case in refused if all(evaluate(known, case) for known in kept)]
        if holds(relation, stated + taken) and not holds(relation, unexplained):
            kept.append(relation)
    return kept
