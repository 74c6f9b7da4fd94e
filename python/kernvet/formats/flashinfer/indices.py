"""Integer inputs that must agree with each other: row offsets, and indices into a pool.

A definition states only where offsets end. The rest is read from the inputs' names and shapes, and
an order between two sizes is assumed only where every workload keeps it.
"""

from __future__ import annotations

import re
from typing import Any

from kernvet.formats.core.expressions import Sizes, holds
from kernvet.formats.core.values import Values
from kernvet.formats.flashinfer.axes import Axes

Rule = dict[str, Any]

_INDICES = re.compile(r"(\w*_)?(indices|positions|(block|page)_table)")


def _pool(definition: dict[str, Any], axes: Axes, name: str) -> str | None:
    """The varying axis that starts an input's shape, and that nothing but indices could reach."""
    first_output = next(iter(definition["outputs"]), name)
    reached = {*axes.extents(name), *axes.extents(first_output)[:1]}
    pools = {
        extent
        for other, tensor in definition["inputs"].items()
        if "float" in tensor["dtype"]
        for extent in axes.extents(other)[:1]
        if extent in axes.free and extent not in reached
    }
    return pools.pop() if len(pools) == 1 else None


class Indices:
    """`rules` tells the generator how to make each input, in the order in which it must."""

    def __init__(self, definition: dict[str, Any], axes: Axes, shapes: list[Sizes]) -> None:
        self._axes = axes
        self._shapes = shapes
        self._page = str(axes.constants.get("page_size", 1))
        self.rules: dict[str, Rule] = {}
        self.constraints: list[str] = []
        inputs = {
            name: tensor
            for name, tensor in definition["inputs"].items()
            if "int" in tensor["dtype"] and tensor.get("shape")
        }
        offsets = [name for name in axes.totals if name in inputs]
        for name in sorted(offsets, key=lambda name: not name.startswith("kv_")):
            self._add_offsets(name)
        for name in inputs:
            pool = _pool(definition, axes, name) if _INDICES.fullmatch(name) else None
            if pool:
                count = " * ".join(f"({extent})" for extent in axes.extents(name))
                self.rules[name] = {"indices": pool, "distinct": self._assume(f"{count} <= {pool}")}
            elif name.endswith("last_page_len") and self._page != "1":
                self.rules[name] = {"last_page": int(self._page)}

    def _assume(self, constraint: str) -> bool:
        kept = holds(constraint, self._shapes)
        self.constraints += [constraint] * kept
        return kept

    def _add_offsets(self, name: str) -> None:
        total = self._axes.text(self._axes.totals[name])
        length = self._axes.extents(name)[0]
        rule: Rule = {"offsets": total, "filled": self._assume(f"{length} <= {total} + 1")}
        if length in self._axes.free and "batch_size" in self._axes.free:
            self._assume(f"{length} == batch_size + 1")
        keys = self.rules.get("kv_indptr")
        # A sequence has no more queries than keys.
        if name == "qo_indptr" and keys and keys["filled"] and rule["filled"]:
            rule["inside"] = self._assume(f"{total} <= ({keys['offsets']}) * {self._page}")
            rule["page"] = int(self._page)
        self.rules[name] = rule


def describe_rule(rule: Rule) -> Values:
    if "offsets" in rule:
        return Values(("offsets", rule["offsets"]), generated=True)
    ends = (0, f"{rule['indices']} - 1") if "indices" in rule else (1, rule["last_page"])
    return Values(within=ends, generated=True)
