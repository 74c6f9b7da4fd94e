"""Finds by experiment which of a problem's numbers are axes, and how its tensors follow them."""

from __future__ import annotations

import itertools
import math
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kernvet.formats.core.axes import MAX_AXES, Axis, Space
from kernvet.formats.core.expressions import NAME, Sizes, evaluate, product
from kernvet.formats.core.fitting import fit, slope_between
from kernvet.formats.core.probing import Probe, Prober, TooLarge
from kernvet.formats.kernelbench.sample import Sample, Sampler

Key = tuple[int, int | str]  # see Sample.numbers

FAR = 1 + 5040  # times the stated size: so far that a slope can be read off, whatever the stride
RANDOM_POINTS = 10
CORNER_STEPS = 8
# A run may take this many times the effort of the first, so that a loop over a far size ends.
SLOWEST = 5
LEAST_LIMIT = 5_000

# For models that hand these to functions, where no layer's attributes show them.
HYPERPARAMETER = re.compile(
    r"kernel|stride|padding|dilation|groups|pool|window|factor|^(min|max|ceil_div|inf)$", re.I
)


@dataclass(kw_only=True)
class Shapes(Space):
    """Each axis ends at its largest stated size."""

    anchor: Sample  # the others were taken around it
    formulas: dict[Key, str] = field(default_factory=dict)
    moved: dict[str, Sample] = field(default_factory=dict)  # along one axis, mostly to its double
    far: dict[str, Sample] = field(default_factory=dict)  # along one axis
    others: list[Sample] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)

    def sizes_of(self, sample: Sample) -> Sizes:
        return {name: sample.sizes[name] for name in self.axes}

    def samples(self) -> list[Sample]:
        return [self.anchor, *self.far.values(), *self.others]

    def axes_behind(self, measured: tuple[int, ...]) -> list[str]:
        pairs = zip(self.far, measured[1:], strict=False)
        return [name for name, value in pairs if value != measured[0]]

    def fit(self, measured: tuple[int, ...]) -> str | None:
        """The formula for a number that was measured in each of the samples."""
        examples = list(map(self.sizes_of, self.samples()))
        right = (
            guess
            for guess in self.guesses
            if measured == tuple(evaluate(guess, sizes) for sizes in examples)
        )
        return fit(examples, measured, self.axes_behind(measured)) or next(right, None)

    def formula_for(self, measure: Callable[[Sample], int]) -> str | None:
        try:
            return self.fit(tuple(map(measure, self.samples())))
        except TooLarge:
            return None


class Explorer:
    def __init__(self, sampler: Sampler, anchor: Sample) -> None:
        self.anchor = anchor
        self.sizes = anchor.sizes
        self.space = Shapes(anchor=anchor)
        self._program = sampler.program
        self._swept = sampler.swept
        self._numbers = anchor.numbers()
        limit = max(LEAST_LIMIT, SLOWEST * anchor.effort)
        self._prober = Prober(lambda sizes: sampler.take_like(anchor, sizes, limit))

    def probe(self, sizes: Sizes) -> Probe[Sample]:
        return self._prober.recall(self.sizes | self.space.complete(sizes))

    def at(self, sizes: Sizes) -> Sample | None:
        return self.probe(sizes).seen

    def explore(self) -> Shapes:
        names = [k for k in self.sizes if k in self._swept or not HYPERPARAMETER.search(k)]
        stuck = [name for name in names if not self._try_axis(name) and not self._try_listed(name)]
        self._tie(stuck)
        axes = self.space.axes
        order = [name for name in self.sizes if name in axes][:MAX_AXES]
        self.space.axes = {name: axes[name] for name in order}
        while (culprit := self._fit()) is not None:
            if self.space.axes[culprit].values or not self._try_listed(culprit):
                del self.space.axes[culprit]
        return self.space

    def _try_axis(self, name: str) -> bool:
        """False if the size cannot change by itself. One that shapes no input is left as it is."""
        size, stated = self.sizes[name], self._program.stated[name]
        doubled = self.at({name: 2 * size})
        if doubled is None:
            return False
        outputs = len(self.anchor.tensors()) - len(self.anchor.outputs)
        if name not in self._swept and not any(key[0] < outputs for key in self._changes(doubled)):
            return True
        common = math.gcd(size, stated, *self._swept.get(name, []))
        for step in (step for step in _divisors(common) if step < stated):
            if (step == size or self.at({name: size - step})) and self.at({name: size + step}):
                self.space.axes[name] = Axis(self._least(name, step), stated, step)
                self.space.moved[name] = doubled
                return True
        return False

    def _try_listed(self, name: str) -> bool:
        """A size that cannot vary freely may still take each of its stated values."""
        others = [size for size in self._swept.get(name, []) if size != self.sizes[name]]
        samples = [sample for size in others if (sample := self.at({name: size}))]
        if samples:
            self.space.axes[name] = Axis.of(each.sizes[name] for each in [self.anchor, *samples])
            self.space.moved[name] = samples[0]
        return bool(samples)

    def _tie(self, stuck: list[str]) -> None:
        """Sizes that only work together, as two that are broadcast against each other."""
        stuck = sorted(stuck, key=self.sizes.__getitem__)
        groups = [group for count in (2, 3) for group in itertools.combinations(stuck, count)]
        for leader, *others in groups:
            used = self.space.axes.keys() | self.space.derived.keys()
            size = self.sizes[leader]
            if used & {leader, *others} or any(self.sizes[name] % size for name in others):
                continue
            before = self.space.derived
            self.space.derived = before | {
                name: product([str(self.sizes[name] // size), leader]) for name in others
            }
            self._try_axis(leader)
            if leader not in self.space.axes:
                self.space.derived = before

    def _changes(self, sample: Sample) -> list[Key]:
        return [key for key, value in sample.numbers().items() if value != self._numbers[key]]

    def _least(self, name: str, step: int) -> int:
        """Gallops up from one step, since the answer is nearly always small."""
        # With one channel in each group, a group norm hides what the layers before it did.
        groups = {vars(module).get("num_groups") for module in self.anchor.model.modules()}
        failing, working = (1, 2) if step > 1 and step in groups else (0, 1)
        most = self.sizes[name] // step
        while working < most and not self.at({name: working * step}):
            failing, working = working, min(2 * working, most)
        while working - failing > 1:
            middle = (failing + working) // 2
            failing, working = (
                (failing, middle) if self.at({name: middle * step}) else (middle, working)
            )
        return working * step

    def _fit(self) -> str | None:
        """Fits every formula, or names an axis that must be frozen first."""
        space = self.space
        space.far = {name: self._far_along(name) for name in space.axes}
        if not self._open_corner():
            return self._blame(space.least())
        space.others = []
        for sizes in self._shapes_to_check():
            probe = self.probe(sizes)
            if probe.failure:
                return self._blame(sizes)
            space.others += [probe.seen] if probe.seen else []
        space.guesses = [NAME.sub(self._over_axes, text) for text in self._program.arithmetic]
        points = [sample.numbers() for sample in space.samples()]
        fitted: dict[tuple[int, ...], str] = {}  # a network's tensors share a few extents
        for key in self._numbers:
            measured = tuple(numbers[key] for numbers in points)
            formula = fitted.get(measured) or space.fit(measured)
            if formula is None:
                return (space.axes_behind(measured) or list(space.axes))[-1]
            space.formulas[key] = fitted[measured] = formula
        return None

    def _over_axes(self, found: re.Match[str]) -> str:
        name, space = found[0], self.space
        if name in space.derived and name in space.complete(space.least()):
            return f"({space.derived[name]})"
        return name if name in space.axes else str(self.sizes.get(name, name))

    def _far_along(self, name: str) -> Sample:
        sizes = self.space.sizes_of(self.anchor)
        return self.at(sizes | {name: sizes[name] * FAR}) or self.space.moved[name]

    def _open_corner(self) -> bool:
        """Raises least sizes that do not work together: a batch norm needs two values."""
        axes = self.space.axes
        if self.at(self.space.least()):
            return True
        ranges = [name for name, axis in axes.items() if not axis.values]
        for steps in range(1, CORNER_STEPS + 1):
            for names in [*([name] for name in reversed(ranges)), ranges]:
                raised = {name: _after(axes[name], steps) for name in names}
                if self.at(self.space.least() | raised):
                    axes.update({name: replace(axes[name], low=raised[name]) for name in names})
                    return True
        return False

    def _shapes_to_check(self) -> list[Sizes]:
        """The least shape, a whole period of every stride from there, and random shapes."""
        slopes = (
            slope_between(value - self._numbers[key], sample.sizes[name] - self.sizes[name])
            for name, sample in self.space.far.items()
            for key, value in sample.numbers().items()
        )
        period = max((slope.denominator for slope in slopes), default=1)
        axes = self.space.axes.items()
        generator = random.Random(0)
        return [{name: _after(axis, step) for name, axis in axes} for step in range(period + 2)] + [
            {name: _random_size(axis, 2 * self.sizes[name], generator) for name, axis in axes}
            for _ in range(RANDOM_POINTS)
        ]

    def _blame(self, sizes: Sizes) -> str:
        """Listed sizes come last, as freezing one gives up a stated shape."""
        axes = self.space.axes
        names = sorted(reversed(axes), key=lambda name: bool(axes[name].values))
        fixes = (name for name in names if self.at(sizes | {name: self.sizes[name]}))
        return next(fixes, names[0])


def _divisors(number: int) -> list[int]:
    small = [factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0]
    return sorted({*small, *(number // factor for factor in small)})


def _after(axis: Axis, steps: int) -> int:
    return axis.every()[: steps + 1][-1]


def _random_size(axis: Axis, most: int, generator: random.Random) -> int:
    if axis.values:
        return generator.choice(axis.every())
    size: float = axis.low * (min(axis.high, most) / axis.low) ** generator.random()
    return round(size / axis.multiple) * axis.multiple
