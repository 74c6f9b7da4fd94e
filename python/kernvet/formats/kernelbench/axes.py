"""Finds by experiment which of a problem's numbers are axes, and how its tensors follow them."""

from __future__ import annotations

import itertools
import math
import random
import re
from dataclasses import dataclass, field, replace

from kernvet.formats.kernelbench import formulas
from kernvet.formats.kernelbench.program import Sizes
from kernvet.formats.kernelbench.sample import Sample, Sampler

Key = tuple[int, int | str]

MOST_AXES = 16
FAR = 1 + 5040  # times the stated size: so far that a slope can be read off, whatever the stride
RANDOM_POINTS = 10
CORNER_STEPS = 8

# For models that hand these to functions, where no layer's attributes show them.
HYPERPARAMETER = re.compile(
    r"kernel|stride|padding|dilation|groups|pool|window|factor|^(min|max|ceil_div|inf)$", re.I
)


@dataclass(frozen=True)
class Axis:
    stated: int
    least: int
    multiple: int


@dataclass
class Space:
    """The shapes that a problem can take."""

    axes: dict[str, Axis] = field(default_factory=dict)
    followers: dict[str, tuple[str, int]] = field(default_factory=dict)  # an axis, and a factor
    formulas: dict[Key, str] = field(default_factory=dict)
    doubled: dict[str, Sample] = field(default_factory=dict)  # with one axis twice as long

    def stated(self) -> Sizes:
        return {name: axis.stated for name, axis in self.axes.items()}

    def least(self) -> Sizes:
        return {name: axis.least for name, axis in self.axes.items()}


def with_followers(sizes: Sizes, followers: dict[str, tuple[str, int]]) -> Sizes:
    return sizes | {
        name: sizes[leader] * factor
        for name, (leader, factor) in followers.items()
        if leader in sizes
    }


class Explorer:
    def __init__(self, sampler: Sampler, stated: Sample) -> None:
        self.sampler = sampler
        self.stated = stated
        self.sizes = sampler.program.stated
        self.space = Space()
        self._samples: dict[object, Sample | None] = {}

    def at(self, sizes: Sizes, device: str = "meta") -> Sample | None:
        sizes = self.sizes | with_followers(sizes, self.space.followers)
        key = (device, *sizes.values())
        if key not in self._samples:
            self._samples[key] = self.sampler.attempt(sizes, self.stated, device)
        return self._samples[key]

    def explore(self) -> Space:
        names = [name for name in self.sizes if not HYPERPARAMETER.search(name)]
        stuck = [name for name in names if not self._try_axis(name)]
        self._tie(stuck)
        axes = self.space.axes
        order = [name for name in self.sizes if name in axes][:MOST_AXES]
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
                self.space.axes[name] = Axis(size, self._least(name, step), step)
                self.space.doubled[name] = doubled
                return True
        return False

    def _tie(self, stuck: list[str]) -> None:
        """Sizes that only work together, as two that are broadcast against each other."""
        stuck = sorted(stuck, key=self.sizes.__getitem__)
        groups = [group for count in (2, 3) for group in itertools.combinations(stuck, count)]
        for leader, *others in groups:
            used = self.space.axes.keys() | self.space.followers.keys()
            size = self.sizes[leader]
            if used & {leader, *others} or any(self.sizes[name] % size for name in others):
                continue
            before = self.space.followers
            self.space.followers = before | {
                name: (leader, self.sizes[name] // size) for name in others
            }
            self._try_axis(leader)
            if leader not in self.space.axes:
                self.space.followers = before

    def _changes(self, sample: Sample) -> list[Key]:
        stated = self.stated.numbers()
        return [key for key, value in sample.numbers().items() if value != stated[key]]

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
        far: dict[str, tuple[Sizes, Sample]] = {}
        for name, axis in self.space.axes.items():
            sizes = self.space.stated() | {name: axis.stated * FAR}
            sample = self.at(sizes)
            near = self.space.stated() | {name: 2 * axis.stated}
            far[name] = (sizes, sample) if sample else (near, self.space.doubled[name])
        if not self._open_corner():
            return self._blame(self.space.least())
        points = []
        for sizes in self._points(far):
            sample = self.at(sizes)
            if sample is None:
                return self._blame(sizes)
            points.append((sizes, sample.numbers()))
        far_numbers = {name: (sizes, sample.numbers()) for name, (sizes, sample) in far.items()}
        for key, value in self.stated.numbers().items():
            matter = {
                name: (sizes, numbers[key])
                for name, (sizes, numbers) in far_numbers.items()
                if numbers[key] != value
            }
            measured = [(sizes, numbers[key]) for sizes, numbers in points]
            formula = formulas.fit((self.space.stated(), value), matter, measured)
            if formula is None:
                return list(matter or self.space.axes)[-1]
            self.space.formulas[key] = formula
        return None

    def _open_corner(self) -> bool:
        """Raises least sizes that do not work together: a batch norm needs two values."""
        axes = self.space.axes
        if self.at(self.space.least()):
            return True
        for steps in range(1, CORNER_STEPS + 1):
            for names in [*([name] for name in reversed(axes)), list(axes)]:
                raised = {
                    name: min(axes[name].least + steps * axes[name].multiple, axes[name].stated)
                    for name in names
                }
                if self.at(self.space.least() | raised):
                    axes.update({name: replace(axes[name], least=raised[name]) for name in names})
                    return True
        return False

    def _points(self, far: dict[str, tuple[Sizes, Sample]]) -> list[Sizes]:
        """The least shape, a whole period of every stride from there, and random shapes."""
        stated = (self.space.stated(), self.stated.numbers())
        period = max(
            (
                formulas.slope_between(
                    name, (stated[0], stated[1][key]), (sizes, value)
                ).denominator
                for name, (sizes, sample) in far.items()
                for key, value in sample.numbers().items()
            ),
            default=1,
        )
        axes = self.space.axes.items()
        generator = random.Random(0)
        return [
            {name: min(axis.least + step * axis.multiple, axis.stated) for name, axis in axes}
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
    size: float = axis.least * (axis.stated / axis.least) ** generator.random()
    return round(size / axis.multiple) * axis.multiple
