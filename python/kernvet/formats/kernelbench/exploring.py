"""Finds by experiment which of a problem's numbers are axes, and how its tensors follow them."""

from __future__ import annotations

import itertools
import math
import random
import re
from dataclasses import dataclass, field, replace

from kernvet.formats.core.axes import MAX_AXES, Axis, Space
from kernvet.formats.core.expressions import Sizes, product
from kernvet.formats.core.fitting import fit, slope_between
from kernvet.formats.core.probing import Prober
from kernvet.formats.kernelbench.sample import Sample, Sampler

Key = tuple[int, int | str]  # see Sample.numbers
Point = tuple[Sizes, dict[Key, int]]

FAR = 1 + 5040  # times the stated size: so far that a slope can be read off, whatever the stride
RANDOM_POINTS = 10
CORNER_STEPS = 8

# For models that hand these to functions, where no layer's attributes show them.
HYPERPARAMETER = re.compile(
    r"kernel|stride|padding|dilation|groups|pool|window|factor|^(min|max|ceil_div|inf)$", re.I
)


@dataclass
class Shapes(Space):
    """Each axis ends at its stated size."""

    formulas: dict[Key, str] = field(default_factory=dict)
    doubled: dict[str, Sample] = field(default_factory=dict)  # with one axis twice as long


class Explorer:
    def __init__(self, sampler: Sampler, stated: Sample) -> None:
        self.stated = stated
        self.sizes = sampler.program.stated
        self.space = Shapes()
        self._numbers = stated.numbers()
        self._prober = Prober(lambda sizes: sampler.take_like(stated, sizes))

    def at(self, sizes: Sizes) -> Sample | None:
        return self._prober.at(self.sizes | self.space.complete(sizes))

    def explore(self) -> Shapes:
        names = [name for name in self.sizes if not HYPERPARAMETER.search(name)]
        stuck = [name for name in names if not self._try_axis(name)]
        self._tie(stuck)
        axes = self.space.axes
        order = [name for name in self.sizes if name in axes][:MAX_AXES]
        self.space.axes = {name: axes[name] for name in order}
        while (culprit := self._fit()) is not None:
            del self.space.axes[culprit]
        return self.space

    def _try_axis(self, name: str) -> bool:
        """False if the size cannot change by itself. One that shapes no input is left as it is."""
        size = self.sizes[name]
        doubled = self.at({name: 2 * size})
        if doubled is None:
            return False
        outputs = len(self.stated.tensors()) - len(self.stated.outputs)
        if not any(key[0] < outputs for key in self._changes(doubled)):
            return True
        for step in _divisors(size)[:-1]:
            if self.at({name: size - step}) and self.at({name: size + step}):
                self.space.axes[name] = Axis(self._least(name, step), size, step)
                self.space.doubled[name] = doubled
                return True
        return False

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
        groups = {vars(module).get("num_groups") for module in self.stated.model.modules()}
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
        stated = self.space.greatest()
        far = {name: self._far_along(name) for name in stated}
        if not self._open_corner():
            return self._blame(self.space.least())
        points = [(stated, self._numbers), *far.values()]
        for sizes in self._shapes_to_check(far):
            sample = self.at(sizes)
            if sample is None:
                return self._blame(sizes)
            points.append((sizes, sample.numbers()))
        examples = [sizes for sizes, _ in points]
        fitted: dict[tuple[int, ...], str] = {}  # a network's tensors share a few extents
        for key, value in self._numbers.items():
            measured = tuple(numbers[key] for _, numbers in points)
            matter = [name for name, (_, numbers) in far.items() if numbers[key] != value]
            formula = fitted.get(measured) or fit(examples, measured, matter)
            if formula is None:
                return (matter or list(stated))[-1]
            self.space.formulas[key] = fitted[measured] = formula
        return None

    def _far_along(self, name: str) -> Point:
        stated = self.space.greatest()
        sizes = stated | {name: stated[name] * FAR}
        if sample := self.at(sizes):
            return sizes, sample.numbers()
        return stated | {name: 2 * stated[name]}, self.space.doubled[name].numbers()

    def _open_corner(self) -> bool:
        """Raises least sizes that do not work together: a batch norm needs two values."""
        axes = self.space.axes
        if self.at(self.space.least()):
            return True
        for steps in range(1, CORNER_STEPS + 1):
            for names in [*([name] for name in reversed(axes)), list(axes)]:
                raised = {
                    name: min(axes[name].low + steps * axes[name].multiple, axes[name].high)
                    for name in names
                }
                if self.at(self.space.least() | raised):
                    axes.update({name: replace(axes[name], low=raised[name]) for name in names})
                    return True
        return False

    def _shapes_to_check(self, far: dict[str, Point]) -> list[Sizes]:
        """The least shape, a whole period of every stride from there, and random shapes."""
        slopes = (
            slope_between(value - self._numbers[key], sizes[name] - self.sizes[name])
            for name, (sizes, numbers) in far.items()
            for key, value in numbers.items()
        )
        period = max((slope.denominator for slope in slopes), default=1)
        axes = self.space.axes.items()
        generator = random.Random(0)
        return [
            {name: min(axis.low + step * axis.multiple, axis.high) for name, axis in axes}
            for step in range(period + 2)
        ] + [
            {name: _random_size(axis, generator) for name, axis in axes}
            for _ in range(RANDOM_POINTS)
        ]

    def _blame(self, sizes: Sizes) -> str:
        names = list(reversed(self.space.axes))
        fixes = (name for name in names if self.at(sizes | {name: self.sizes[name]}))
        return next(fixes, names[0])


def _divisors(number: int) -> list[int]:
    small = [factor for factor in range(1, math.isqrt(number) + 1) if number % factor == 0]
    return sorted({*small, *(number // factor for factor in small)})


def _random_size(axis: Axis, generator: random.Random) -> int:
    size: float = axis.low * (axis.high / axis.low) ** generator.random()
    return round(size / axis.multiple) * axis.multiple
