"""What an input holds: its typical values, and the range and structure that the site promises."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import torch

from kernvet.formats.core import structures
from kernvet.formats.core.expressions import Numbers, evaluate
from kernvet.formats.core.structures import LARGEST_POSITIVE, LEAST_POSITIVE
from kernvet.formats.core.values import Structure, Values
from kernvet.formats.sites import statement
from kernvet.formats.sites.model import Case, Layout

# With fewer distinct values, a structure could be chance or an author's habit.
TELLING = 16

LARGE_SAMPLE = 1 << 21

# The gate's own smallest and largest scale.
_SIGNS = {
    "positive": (LEAST_POSITIVE, LARGEST_POSITIVE),
    "non-negative": (0.0, LARGEST_POSITIVE),
    "negative": (-LARGEST_POSITIVE, -LEAST_POSITIVE),
}

# For integers of which nothing is known.
_SMALL = ("0", "100")

_SQUARE_KINDS = ["lower triangular", "upper triangular", "symmetric", "zero on the diagonal"]


class Evidence:
    """One input, in each case that shows its values."""

    def __init__(self, name: str, cases: list[Case]) -> None:
        self.name = name
        self.is_float = bool(cases[0].tensors[name].is_floating_point())
        shown = [case for case in cases if name in case.samples]
        # Each is copied twice, so of those that could not be made in miniature one must do.
        self.cases = shown[:1] + [c for c in shown[1:] if c.samples[name].numel() <= LARGE_SAMPLE]
        self.samples = [case.samples[name].double() for case in self.cases]
        finite = [sample[sample.isfinite()] for sample in self.samples]
        self.finite = [values if len(values) else torch.zeros(1) for values in finite]
        self.low = min((float(values.min()) for values in self.finite), default=0.0)
        self.high = max((float(values.max()) for values in self.finite), default=0.0)
        self.is_whole = all(torch.equal(values, values.round()) for values in self.finite)

    def complete(self) -> list[tuple[Any, Numbers]]:
        """The samples that are not miniatures."""
        pairs = zip(self.samples, self.cases, strict=True)
        return [(s, case.numbers) for s, case in pairs if s.shape == case.shape(self.name)]

    def shows(self, structure: Structure) -> bool:
        pairs = zip(self.samples, self.cases, strict=True)
        return all(structures.has(structure, sample, case.numbers) for sample, case in pairs)

    def richest(self) -> Any:
        """The timed case's values if they are known, and else those of the largest case."""
        pairs = zip(self.finite, self.cases, strict=True)
        return max(pairs, key=lambda pair: (pair[1].timed, len(pair[0])))[0][: 1 << 16]


def _typical(evidence: Evidence) -> tuple[str, float, float]:
    values = evidence.richest()
    if len(values) < TELLING or values.min() == values.max():
        values = torch.cat([finite[:1024] for finite in evidence.finite])
    mean, spread = float(values.mean()), float(values.std(unbiased=False))
    if spread == 0:
        return "normal", mean, 1.0
    digits = 1 - math.floor(math.log10(spread))
    # The fourth moment is 1.8 for a uniform distribution, and 3 for a normal one.
    if float(((values - mean) / spread).pow(4).mean()) < 2.3:
        return "uniform", round(float(values.min()), digits), round(float(values.max()), digits)
    return "normal", round(mean, digits - 1) + 0.0, round(spread, digits)


def _indexed_size(evidence: Evidence, sizes: list[str]) -> str | None:
    """The size that the values are indices into: always above them, and seldom far above."""
    tops = [float(values.max()) + 1 for values in evidence.finite]
    best, closest = None, 0.6
    for size in sizes if evidence.low >= 0 else []:
        limits = [case.numbers[size] for case in evidence.cases]
        if len(set(limits)) > 1 and all(t <= limit for t, limit in zip(tops, limits, strict=True)):
            shares = sorted(top / limit for top, limit in zip(tops, limits, strict=True))
            if shares[len(shares) // 2] > closest:
                best, closest = size, shares[len(shares) // 2]
    return best


def _stated_range(
    evidence: Evidence, lines: list[str], buffers: list[str]
) -> tuple[float, float] | None:
    """A range that names the input grows to hold the cases. One that names none must hold them."""
    general = None
    for subject, low, high, is_open in statement.value_ranges(lines):
        # Well inside an open end: a sum that is meant to reach it may round to just below.
        high -= is_open * ((high - low) / 1024 if evidence.is_float else 1)
        named = statement.mentioned(subject, buffers)
        if evidence.name in named:
            return min(low, evidence.low), max(high, evidence.high)
        if not named and low <= evidence.low and evidence.high <= high:
            general = general or (low, high)
    for sign in statement.signs(lines, evidence.name):
        low, high = _SIGNS[sign]
        if evidence.low * low >= 0 and evidence.high * high >= 0 and evidence.low * high >= 0:
            return min(low, evidence.low), max(high, evidence.high)
    return general


def _pins(evidence: Evidence, lines: list[str], sizes: list[str]) -> Iterator[Structure]:
    """The first element if the statement fixes it, and cells that scalars give the place of."""
    places = ["0"] if any(re.match(rf"{evidence.name}\[0\] =", line) for line in lines) else []
    for row in sizes:
        column = re.sub(r"row$", "col", row)
        if column != row and column in sizes and "cols" in sizes:
            places.append(f"{row} * cols + {column}")
    for place in places:
        found = set()
        for sample, numbers in evidence.complete():
            index = evaluate(place, numbers)
            found.add(float(sample.flatten()[index]) if index < sample.numel() else None)
        if len(found) == 1 and None not in found:
            yield ["fixed at", place, found.pop()]


def _sought(evidence: Evidence, lines: list[str], sizes: list[str]) -> Iterator[Structure]:
    """A scalar that shares the values' range is looked for among them, and chance would miss it."""
    for subject, low, high, _ in statement.value_ranges(lines):
        if not evidence.is_float and statement.mentioned(subject, [evidence.name]):
            items = subject.lower().split(", ")
            yield from (["often", size, low, high] for size in sizes if size.lower() in items)


def _arrangements(evidence: Evidence, layout: Layout) -> Iterator[Structure]:
    factors = " * ".join(layout.extents).split(" * ")
    is_square = len(factors) == 2 and factors[0] == factors[1]
    if is_square and any(s.numel() >= TELLING and s.any() for s in evidence.samples):
        found = [kind for kind in _SQUARE_KINDS if evidence.shows([kind])]
        yield from ([kind] for kind in found)
        if "zero on the diagonal" in found and evidence.richest().min() >= 0:
            yield ["not negative"]  # the weights of a graph, which has no negative cycle then
    if max(len(values[:1024].unique()) for values in evidence.finite) < TELLING:
        return
    if evidence.shows(["sorted"]):
        yield ["sorted"]
    if evidence.is_float and evidence.shows(["normalised"]):
        yield ["positive"]
        yield ["normalised"]


def _levels(evidence: Evidence) -> Iterator[Structure]:
    if not evidence.is_float or not evidence.is_whole or evidence.low == evidence.high:
        return
    two = ["one of", evidence.low, evidence.high]
    if sum(map(len, evidence.finite)) >= 2 * TELLING and evidence.shows(two):
        yield two
    elif len(evidence.richest()) >= 4 * TELLING and evidence.richest().std():
        yield ["whole"]


def counts_nonzeros(evidence: Evidence, size: str) -> bool:
    """In most cases: a site miscounts now and then, where its reference ignores the count."""
    complete = evidence.complete()
    sparse = [(s, numbers) for s, numbers in complete if 0 < s.count_nonzero() < s.numel()]
    right = [s for s, numbers in sparse if s.count_nonzero() == numbers[size]]
    return len(right) >= 3 and 2 * len(right) > len(sparse)


def _text(number: float, is_float: bool) -> str:
    return repr(float(number)) if is_float and number != int(number) else str(int(number))


def learn_values(
    evidence: Evidence, layout: Layout, lines: list[str], buffers: list[str], sizes: list[str]
) -> Values:
    if not evidence.samples:
        return Values(("normal", 0, 1)) if evidence.is_float else Values(None, _SMALL)
    first = evidence.samples[0]
    is_fixed = len(evidence.samples) >= 3 and all(torch.equal(s, first) for s in evidence.samples)
    if is_fixed and 1 < first.numel() <= 64 and all(e.isdigit() for e in layout.extents):
        listing = [_text(number, evidence.is_float) for number in first.flatten().tolist()]
        return Values(_typical(evidence), None, [["equal to", *listing]])
    found = [*_levels(evidence), *_arrangements(evidence, layout), *_pins(evidence, lines, sizes)]
    found += _sought(evidence, lines, sizes)
    ends = _stated_range(evidence, lines, buffers)
    if not evidence.is_float or any(kind in ("whole", "one of") for kind, *_ in found):
        if size := _indexed_size(evidence, sizes):
            return Values(None, ("0", f"{size} - 1"), found)
        just_missed_one = 1 < evidence.low < evidence.high / 1000
        ends = ends or (1 if just_missed_one else evidence.low, evidence.high)
        if evidence.high > 2**53:  # its last digits were lost on the way here
            ends = ends[0], ends[1] * (1 - 2**-50)
    within = ends and (_text(ends[0], evidence.is_float), _text(ends[1], evidence.is_float))
    return Values(_typical(evidence), within, found)
