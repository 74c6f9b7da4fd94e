"""A site's problem, as the rest of this package sees it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from kernvet.formats.core.axes import Space
from kernvet.formats.core.expressions import Numbers, evaluate, names_in


@dataclass(frozen=True)
class Parameter:
    name: str
    role: str  # in, out, inout or scalar
    type: str | None = None  # of a scalar; a buffer has that of the tensors that the site passes

    def convert(self, value: Any) -> Any:
        if self.type is None:
            return value
        return float(value) if self.type.startswith("f") else int(value)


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
    modules: list[str]  # the layers that it passes, each as several of the parameters

    def cases(self) -> list[Case]: ...

    def variations(self) -> list[Case]:
        """Cases that the site does not run, which tell apart sizes that are equal in its own."""

    def statement(self) -> list[str]:
        """The lines of the problem's text that may make promises."""

    def tolerance(self) -> tuple[float, float] | None:
        """atol and rtol."""

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the reference. Returns the outputs that it does not write in place."""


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
class SiteSpace(Space):
    """An axis here may start at 0. Scalars that are neither axes nor derived are drawn."""

    drawn: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # with their ends
    layouts: dict[str, Layout] = field(default_factory=dict)
    listed: list[Numbers] = field(default_factory=list)  # if any, the only shapes, smallest first

    def complete(self, sizes: Numbers) -> Numbers:
        fixed = {name: low for name, (low, high) in self.drawn.items() if low == high}
        return super().complete(sizes) | fixed

    def allows(self, numbers: Numbers) -> bool:
        layouts = self.layouts.values()
        return super().allows(numbers) and all(layout.exists(numbers) for layout in layouts)

    def in_extents(self) -> set[str]:
        return {name for layout in self.layouts.values() for name in names_in(*layout.extents)}
