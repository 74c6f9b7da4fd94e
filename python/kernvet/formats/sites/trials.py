"""Runs the reference at small shapes, to learn which it takes and how its work grows."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.errors import Unsupported
from kernvet.formats.core import structures
from kernvet.formats.core.axes import Axis
from kernvet.formats.core.expressions import Numbers
from kernvet.formats.core.probing import FEWEST_PROBES, Probe, Prober
from kernvet.formats.core.values import Values
from kernvet.formats.sites.model import Site, SiteSpace
from kernvet.formats.sites.sampling import ARBITRARY
from kernvet.formats.sites.work import Meter, Work

PROBES_A_ROUND = 60
STEPS = 24  # how far above its least value a size goes
# A round ends early after this many operators, each counting once more for 1000 elements.
ROUND_EFFORT = 40_000


@dataclass
class Trial:
    outputs: dict[str, Any]  # those that the reference returns
    work: Work


class Trials:
    def __init__(
        self, site: Site, space: SiteSpace, values: dict[str, Values], dtypes: dict[str, Any]
    ) -> None:
        self.site = site
        self.space = space
        self.values = values
        self.dtypes = dtypes
        self.random = random.Random(0)
        self.prober = Prober(self.run)
        self.effort = 0.0

    def pick(self, axis: Axis) -> int:
        return self.random.choice(axis.every()[: self.random.choice([2, 6, STEPS, STEPS])])

    def shapes(self) -> Iterator[Numbers]:
        for _ in range(200 * PROBES_A_ROUND):
            sizes = {name: self.pick(axis) for name, axis in self.space.axes.items()}
            numbers = self.space.complete(sizes)
            if self.space.allows(numbers):
                yield numbers

    def arguments(self, numbers: Numbers) -> dict[str, Any]:
        arguments = numbers | {
            name: low if low == high or isinstance(low, int) else self.random.uniform(low, high)
            for name, (low, high) in self.space.drawn.items()
        }
        for name, dtype in self.dtypes.items():
            shape = self.space.layouts[name].shape(numbers)
            if name in self.values:
                arguments[name] = structures.draw(self.values[name], shape, dtype, numbers)
            else:
                blank = torch.nan if dtype.is_floating_point else ARBITRARY
                arguments[name] = torch.full(shape, blank, dtype=dtype)
        return arguments

    def run(self, numbers: Numbers) -> Trial:
        arguments, work = self.arguments(numbers), Work()
        state = torch.get_rng_state()
        try:
            with Meter(work):
                outputs = self.site.evaluate(arguments)
        finally:
            drawn = sum(layout.count(numbers) for layout in self.space.layouts.values())
            self.effort += work.operators + (work.elements + 10 * drawn) / 1000
        if not torch.equal(state, torch.get_rng_state()):
            raise Unsupported(
                "the reference draws from PyTorch's random numbers, which differ between devices"
            )
        return Trial(outputs, work)

    def round(self) -> list[Probe[Trial]]:
        probes: list[Probe[Trial]] = []
        self.effort = 0.0
        for numbers in self.shapes():
            probes.append(self.prober.probe(numbers))
            if len(probes) >= (FEWEST_PROBES if self.effort > ROUND_EFFORT else PROBES_A_ROUND):
                break
        return probes
