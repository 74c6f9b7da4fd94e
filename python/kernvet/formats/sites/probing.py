"""Runs the reference at small shapes, to learn which it takes and how its work grows."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.errors import MissingTool, Unsupported
from kernvet.formats.sites import loading
from kernvet.formats.sites.cost import Meter, Work
from kernvet.formats.sites.model import Numbers, Site, Size, Space, evaluate
from kernvet.formats.sites.sampling import ARBITRARY
from kernvet.formats.sites.values import Values

PROBES_A_ROUND = 60
FEWEST_PROBES = 4
STEPS = 24  # how far above its least value a size goes
# A round ends early after this many operators, each counting once more for 1000 elements.
ROUND_EFFORT = 40_000


@dataclass
class Probe:
    numbers: Numbers
    failure: str | None = None
    outputs: dict[str, Any] = field(default_factory=dict)  # those that the reference returns
    work: Work = field(default_factory=Work)


def report_missing_package(error: BaseException | None) -> None:
    """Also if the site's code has wrapped the error in one of its own."""
    while error:
        if isinstance(error, ImportError):
            raise MissingTool(f"the problem needs the package {error.name}") from error
        error = error.__context__


class Prober:
    def __init__(
        self, site: Site, space: Space, values: dict[str, Values], dtypes: dict[str, Any]
    ) -> None:
        self.site = site
        self.space = space
        self.values = values
        self.dtypes = dtypes
        self.random = random.Random(0)

    def pick(self, size: Size) -> int:
        return self.random.choice(size.every()[: self.random.choice([2, 6, STEPS, STEPS])])

    def allows(self, numbers: Numbers) -> bool:
        return all(evaluate(text, numbers) for text in self.space.constraints) and all(
            layout.exists(numbers) for layout in self.space.layouts.values()
        )

    def shapes(self) -> Iterator[Numbers]:
        for _ in range(200 * PROBES_A_ROUND):
            sizes = {name: self.pick(size) for name, size in self.space.sizes.items()}
            numbers = self.space.complete(sizes)
            if self.allows(numbers):
                yield numbers

    def arguments(self, numbers: Numbers) -> dict[str, Any]:
        arguments = numbers | {
            name: low if low == high or isinstance(low, int) else self.random.uniform(low, high)
            for name, (low, high) in self.space.drawn.items()
        }
        for name, dtype in self.dtypes.items():
            shape = self.space.layouts[name].shape(numbers)
            if name in self.values:
                arguments[name] = self.values[name].draw(shape, dtype, numbers)
            else:
                blank = torch.nan if dtype.is_floating_point else ARBITRARY
                arguments[name] = torch.full(shape, blank, dtype=dtype)
        return arguments

    def run(self, numbers: Numbers) -> Probe:
        probe = Probe(numbers)
        arguments = self.arguments(numbers)
        state = torch.get_rng_state()
        try:
            with loading.targeting("cpu", wide=False), Meter(probe.work):
                probe.outputs = self.site.evaluate(arguments)
        except Exception as error:
            report_missing_package(error)
            probe.failure = f"{type(error).__name__}: {error}"
        if not torch.equal(state, torch.get_rng_state()):
            raise Unsupported(
                "the reference draws from PyTorch's random numbers, which differ between devices"
            )
        return probe

    def corners(self) -> list[Probe]:
        """Every size at its least, but for up to two. Chance seldom finds these."""
        choices = {name: size.every()[:2] for name, size in self.space.sizes.items()}
        shapes = []
        for raised in itertools.combinations_with_replacement(["", *choices], 2):
            sizes = {name: two[-1 if name in raised else 0] for name, two in choices.items()}
            shapes.append(self.space.complete(sizes))
        return [self.run(numbers) for numbers in shapes if self.allows(numbers)]

    def round(self) -> list[Probe]:
        probes: list[Probe] = []
        effort = 0.0
        for numbers in self.shapes():
            probes.append(self.run(numbers))
            drawn = sum(layout.count(numbers) for layout in self.space.layouts.values())
            effort += probes[-1].work.operators + (probes[-1].work.elements + 10 * drawn) / 1000
            if len(probes) >= (FEWEST_PROBES if effort > ROUND_EFFORT else PROBES_A_ROUND):
                break
        return probes


def explain_failures(probes: list[Probe], guesses: list[str]) -> list[str]:
    """Conditions that rule out the probes that failed, and as few as possible of the others."""
    failed = [probe.numbers for probe in probes if probe.failure]
    passed = [probe.numbers for probe in probes if not probe.failure]

    def breaches(guess: str, examples: list[Numbers]) -> int:
        return sum(not evaluate(guess, numbers) for numbers in examples)

    def merit(guess: str) -> tuple[bool, float]:
        harm = breaches(guess, passed)
        return harm == 0, breaches(guess, failed) / (1 + harm)

    chosen = []
    while useful := [guess for guess in guesses if breaches(guess, failed)]:
        best = max(useful, key=merit)
        chosen.append(best)
        if breaches(best, passed) or len(passed) < FEWEST_PROBES:
            break  # a doubtful choice, which may make others needless
        failed = [numbers for numbers in failed if evaluate(best, numbers)]
    return chosen
