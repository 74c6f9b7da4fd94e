"""Several stated shapes: a list SHAPES in a file shapes.py beside the problem.

Each item gives values to some of the module's globals, whose names may differ in case.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernvet.calling import read_source
from kernvet.errors import Faulty
from kernvet.formats.core.axes import distinct
from kernvet.formats.core.expressions import Sizes

FILE = "shapes.py"


@dataclass
class Sweep:
    """Each shape has the sizes in which the shapes differ. The module's own comes first."""

    shapes: list[Sizes] = field(default_factory=lambda: [{}])
    left_out: list[dict[str, Any]] = field(default_factory=list)  # items that are no such shape

    def values(self) -> dict[str, list[int]]:
        return {name: sorted({shape[name] for shape in self.shapes}) for name in self.shapes[0]}


def read_items(problem: Path) -> list[dict[str, Any]]:
    path = problem.with_name(FILE)
    try:
        text = read_source(path)
    except FileNotFoundError:
        return []
    if path == problem or not re.search(r"^SHAPES\b", text, re.MULTILINE):
        return []
    names: dict[str, Any] = {}
    exec(compile(text, path, "exec"), names)
    items = names["SHAPES"]
    if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
        raise Faulty(f"SHAPES in {path} must be a list of dictionaries, as in [{{'n': 1024}}]")
    return list(items)


def arrange(items: list[dict[str, Any]], own: dict[str, Any], chosen: set[str]) -> Sweep:
    """`own` has the module's globals. Those that --set has `chosen` are the same in every shape."""
    folded = {name.casefold(): name for name in own}
    changes, left_out = [], []
    for item in items:
        named = {k if k in own else folded.get(k.casefold(), k): v for k, v in item.items()}
        change = {k: v for k, v in named.items() if k not in chosen and own.get(k, item) != v}
        if all(type(v) is type(own.get(k)) is int and v > 0 for k, v in change.items()):
            changes.append(change)
        else:
            left_out.append(item)
    first = {name: own[name] for change in changes for name in change}
    return Sweep(distinct([first, *(first | change for change in changes)]), left_out)
