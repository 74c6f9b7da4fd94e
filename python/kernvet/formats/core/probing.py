"""Runs a problem's code at chosen sizes, and explains those at which it fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from kernvet.errors import MissingTool, Unsupported
from kernvet.formats.core.axes import Space, distinct
from kernvet.formats.core.expressions import Numbers, evaluate
from kernvet.imports import missing_package

Seen = TypeVar("Seen")

FEWEST_PROBES = 4


class TooLarge(BaseException):
    """A run would allocate too much. It is no Exception, which the problem's code might catch."""


@dataclass
class Probe(Generic[Seen]):
    """One run. If it was too large, it has neither of the last two."""

    numbers: Numbers
    seen: Seen | None = None
    failure: str | None = None


def report_missing_package(error: BaseException | None) -> None:
    if missing := missing_package(error, "the problem"):
        raise missing from error


class Prober(Generic[Seen]):
    """`run` gives what an importer wants to see at some sizes, and raises if they are refused."""

    def __init__(self, run: Callable[[Numbers], Seen]) -> None:
        self._run = run
        self._known: dict[object, Probe[Seen]] = {}
        self.refused: list[Numbers] = []

    def probe(self, numbers: Numbers) -> Probe[Seen]:
        try:
            return Probe(numbers, self._run(numbers))
        except TooLarge:
            return Probe(numbers)
        except (MissingTool, Unsupported):
            raise
        except Exception as error:  # a problem's code may refuse a size in any way
            report_missing_package(error)
            self.refused.append(numbers)
            return Probe(numbers, failure=f"{type(error).__name__}: {error}")

    def recall(self, numbers: Numbers) -> Probe[Seen]:
        """With one run for each shape, however often it is asked for."""
        key = frozenset(numbers.items())
        if key not in self._known:
            self._known[key] = self.probe(numbers)
        return self._known[key]

    def at(self, numbers: Numbers) -> Seen | None:
        return self.recall(numbers).seen

    def forget(self) -> None:
        self._known.clear()

    def shrinking(self, numbers: Numbers, space: Space) -> Iterator[Probe[Seen]]:
        """At these sizes, and then at ever smaller ones."""
        smaller: Numbers | None = numbers
        while smaller is not None:
            yield self.probe(smaller)
            smaller = space.halved(smaller)

    def around(self, base: Numbers, space: Space) -> list[Probe[Seen]]:
        """Each axis changed alone, so that those that always change together are told apart."""
        probes = []
        for name, axis in space.axes.items():
            size, step = base[name], axis.multiple
            others = distinct([size + step, size + 2 * step, 2 * size, 3 * size])
            probes += [self.probe(base | {name: other}) for other in others]
        return probes

    def corners(self, space: Space) -> list[Probe[Seen]]:
        """Every axis at its least, but for up to two. Chance seldom finds these."""
        choices = {name: axis.every()[:2] for name, axis in space.axes.items()}
        shapes = []
        for raised in itertools.combinations_with_replacement(["", *choices], 2):
            sizes = {name: two[-1 if name in raised else 0] for name, two in choices.items()}
            shapes.append(space.complete(sizes))
        return [self.probe(numbers) for numbers in shapes if space.allows(numbers)]


def explain_failures(passed: list[Numbers], failed: list[Numbers], guesses: list[str]) -> list[str]:
    """Conditions that rule out the shapes that failed, and as few as possible of the others."""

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
