"""A site's problem, as the rest of this package sees it."""

from __future__ import annotations

import functools
import math
import re
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

# Scalars, and sizes that no argument carries, by name.
Numbers = dict[str, Any]


@dataclass(frozen=True)
class Parameter:
    name: str
    role: str  # in, out, inout or scalar
    type: str | None = None  # of a scalar; a buffer has that of the tensors that the site passes

    @property
    def is_input(self) -> bool:
        return self.role in ("in", "inout")


@dataclass
class Case:
    """One of the site's tests. It lacks the outputs if only the reference knows their shapes."""

    numbers: Numbers
    tensors: dict[str, Any]  # the large ones are on the meta device
    samples: dict[str, Any]  # values: a tensor itself, or a miniature made by the same code
    timed: bool = False

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self.tensors[name].shape)


class Site(Protocol):
    title: str  # the site's
    name: str
    entry: str
    parameters: list[Parameter]

    def cases(self) -> list[Case]: ...

    def variations(self) -> list[Case]:
        """Cases that the site does not run, which tell apart sizes that are equal in its own."""

    def statement(self) -> list[str]:
        """The lines of the problem's text that may make promises."""

    def tolerance(self) -> tuple[float, float] | None:
        """atol and rtol."""

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the reference. Returns the outputs that it does not write in place."""


_FUNCTIONS = {"__builtins__": {}, "min": min, "max": max, "ceil_div": lambda a, b: -(-a // b)}


@functools.cache
def _compile(expression: str) -> types.CodeType:
    return compile(expression, "expression", "eval")


def evaluate(expression: str, numbers: Numbers) -> Any:
    """Expressions here are both Python and a problem file's. Dividing by zero gives 0."""
    try:
        return eval(_compile(expression), _FUNCTIONS, numbers)
    except ZeroDivisionError:
        return 0


def always(condition: str, cases: list[Case]) -> bool:
    return all(evaluate(condition, case.numbers) for case in cases)


def names_in(expression: str) -> list[str]:
    return [name for name in re.findall(r"\b[A-Za-z_]\w*", expression) if name not in _FUNCTIONS]


def product(factors: list[str]) -> str:
    kept = [factor for factor in factors if factor != "1"]
    if len(kept) == 1:
        return kept[0]
    return " * ".join(f if re.fullmatch(r"\w+", f) else f"({f})" for f in kept) or "1"


@dataclass(frozen=True)
class Layout:
    """A buffer's extents. Python code sees only those whose condition holds; the rest are 1."""

    extents: list[str]
    conditions: list[str] | None = None

    def shape(self, numbers: Numbers) -> tuple[int, ...]:
        conditions = self.conditions or ["1"] * len(self.extents)
        return tuple(
            evaluate(extent, numbers)
            for extent, condition in zip(self.extents, conditions, strict=True)
            if evaluate(condition, numbers)
        )

    def count(self, numbers: Numbers) -> int:
        return math.prod(self.shape(numbers))

    def exists(self, numbers: Numbers) -> bool:
        return all(evaluate(extent, numbers) >= 1 for extent in self.extents)


@dataclass
class Size:
    """The values of an integer that becomes an axis."""

    low: int
    high: int
    multiple: int = 1
    values: list[int] | None = None

    def every(self) -> Sequence[int]:
        allowed = range(-(-self.low // self.multiple) * self.multiple, self.high + 1, self.multiple)
        return [value for value in self.values if value in allowed] if self.values else allowed


@dataclass
class Space:
    """The shapes and scalars that a problem allows."""

    sizes: dict[str, Size] = field(default_factory=dict)
    derived: dict[str, str] = field(default_factory=dict)  # scalars that follow from the sizes
    drawn: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # the others, with their ends
    constraints: list[str] = field(default_factory=list)
    layouts: dict[str, Layout] = field(default_factory=dict)
    listed: list[Numbers] = field(default_factory=list)  # if any, the only shapes, smallest first

    def complete(self, sizes: Numbers) -> Numbers:
        fixed = {name: low for name, (low, high) in self.drawn.items() if low == high}
        return sizes | fixed | {name: evaluate(text, sizes) for name, text in self.derived.items()}
