"""What an input may hold: its typical values, and the range and structure that are promised."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

# A kind of structures.py, and what that kind needs to know. It is kept as JSON.
Structure = list[Any]
# The name of a distribution in a problem file, and its arguments.
Distribution = tuple[Any, ...]


@dataclass(frozen=True)
class Origin:
    """How a tensor was drawn: `first` and `second` are its ends, or its mean and deviation."""

    kind: str  # uniform, normal or integers
    first: float
    second: float
    draw: int  # tells apart the tensors that were made afresh
    reshaped: bool = False  # more was done to it than scaling and shifting
    rescaled: bool = False  # by a number that is itself a tensor, so its ends are not known
    packed: bool = False  # its bits were put together from several fields

    def moved(self, scale: float, shift: float) -> Origin:
        first = self.first * scale + shift
        if self.kind == "normal":
            return replace(self, first=first, second=self.second * abs(scale))
        low, high = sorted((first, self.second * scale + shift))
        gaps = self.kind == "integers" and (abs(scale) != 1 or shift != int(shift))
        return replace(self, first=low, second=high, reshaped=self.reshaped or gaps)

    def distribution(self) -> Distribution:
        return "normal" if self.kind == "normal" else "uniform", self.first, self.second


@dataclass
class Values:
    typical: Distribution | None = None  # None leaves the choice to the judge
    within: tuple[Any, Any] | None = None  # numbers, or expressions over the sizes
    structures: list[Structure] = field(default_factory=list)  # which `prepare` imposes
    holds: list[str] = field(default_factory=list)  # its first values, as expressions
    generated: bool = False  # only the problem's own code can make them, so it does for each case


def plain_values(seen: list[Origin | None]) -> Values:
    """From an input's origin in each run. A generator that is uniform promises its range.

    Whole numbers are not plain here: they may be indices, whose range a few runs need not reveal.
    """
    origins = [origin for origin in seen if origin]
    kinds = {origin.kind for origin in origins}
    if len(origins) == len(seen):
        last = origins[-1]
        if kinds == {"normal"}:
            return Values(last.distribution())
        if kinds == {"uniform"} and len({origin.distribution() for origin in origins}) == 1:
            return Values(last.distribution(), (last.first, last.second))
    return Values(generated=True)
