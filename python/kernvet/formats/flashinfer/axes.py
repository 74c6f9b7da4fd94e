"""A definition's axes and constraints, which are Python, as expressions of a problem file."""

from __future__ import annotations

import ast
import re
from typing import Any

from kernvet.errors import Faulty, Unsupported
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.flashinfer.files import member

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "/",
    ast.Mod: "%",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "&&",
    ast.Or: "||",
}
_LAST_OFFSET = r"(\w+)\[-1\](?:\.item\(\))?"


class _NotOfSizes(Exception):
    """The expression is about values, or is prose."""


class Axes:
    """`free` axes vary. Each of the others is written as a number or a formula of those."""

    def __init__(self, definition: dict[str, Any], settings: Sizes) -> None:
        self._shapes = {
            name: tensor.get("shape") or []
            for name, tensor in (definition["outputs"] | definition["inputs"]).items()
        }
        self._formulas: dict[str, str] = {}
        self._expanding: set[str] = set()
        self.constants: Sizes = {}
        self.free: list[str] = []
        self.totals: dict[str, str] = {}  # an input of offsets, and the axis at which they end
        self.constraints: list[str] = []
        self.unread: list[str] = []
        for name, axis in definition["axes"].items():
            self._declare(name, axis, settings)
        rest = [text for text in definition.get("constraints") or [] if not self._defines(text)]
        for text in rest:
            try:
                self.constraints.append(self._translate(text))
            except _NotOfSizes:
                self.unread.append(text)

    def _declare(self, name: str, axis: Any, settings: Sizes) -> None:
        kind = member(axis, "type", str, f"the axis {name}")
        if kind == "var":
            self.free.append(name)
        elif kind == "const":
            self.constants[name] = settings.get(
                name, member(axis, "value", int, f"the axis {name}")
            )
        elif kind == "expr":
            self._formulas[name] = member(axis, "expression", str, f"the axis {name}")
        else:
            raise Faulty(f"the axis {name} has the type '{kind}', not const, var or expr")

    def _defines(self, text: str) -> bool:
        """Takes a constraint such as `len_indptr == batch_size + 1` as the meaning of its left."""
        left, _, right = (side.strip() for side in text.partition("=="))
        for total, offsets in ((left, right), (right, left)):
            match = re.fullmatch(_LAST_OFFSET, offsets)
            if match and match[1] in self._shapes and total in [*self.free, *self.constants]:
                self.totals[match[1]] = total
                return True
        if left not in self.free or re.search(r"[<>=]|\b(and|or)\b", right):
            return False
        self._formulas[left] = right
        try:
            self._expand(left)
        except _NotOfSizes:
            del self._formulas[left]
            return False
        self.free.remove(left)
        return True

    def _expand(self, name: str) -> str:
        if name in self._formulas and name not in self._expanding:
            self._expanding.add(name)
            try:
                return self._translate(self._formulas[name])
            finally:
                self._expanding.remove(name)
        if name in self.constants:
            return str(self.constants[name])
        if name.isdigit() or (name in self.free and name not in self._formulas):
            return name
        raise _NotOfSizes

    def _translate(self, text: str) -> str:
        try:
            return self._write(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, KeyError, IndexError):
            raise _NotOfSizes from None

    def _operand(self, node: ast.expr) -> str:
        text = self._write(node)
        return text if text.isalnum() or text.isidentifier() else f"({text})"

    def _write(self, node: ast.expr) -> str:
        if isinstance(node, ast.Name) or (
            isinstance(node, ast.Constant) and node.value is not None
        ):
            return self._expand(ast.unparse(node))
        if match := re.fullmatch(r"(\w+)\.shape\[(-?\d+)\]", ast.unparse(node)):
            return self._expand(str(self._shapes[match[1]][int(match[2])]))
        if isinstance(node, ast.BinOp):
            left, right = self._operand(node.left), self._operand(node.right)
            if isinstance(node.op, ast.Pow) and right.isdigit():
                return " * ".join([left] * int(right)) or "1"
            return f"{left} {_OPERATORS[type(node.op)]} {right}"
        if isinstance(node, ast.BoolOp):
            return f" {_OPERATORS[type(node.op)]} ".join(map(self._operand, node.values))
        if isinstance(node, ast.Compare):
            sides = [self._operand(side) for side in (node.left, *node.comparators)]
            steps = zip(sides, node.ops, sides[1:], strict=False)
            return " && ".join(f"{a} {_OPERATORS[type(test)]} {b}" for a, test, b in steps)
        raise _NotOfSizes

    def text(self, name: object) -> str:
        try:
            return self._expand(str(name))
        except _NotOfSizes:
            raise Unsupported(f"the formula of the axis {name} cannot be read") from None

    def extents(self, tensor: str) -> list[str]:
        return [self.text(axis) for axis in self._shapes[tensor]]

    def formulas(self) -> dict[str, str]:
        return {name: self.text(name) for name in [*self.free, *self.constants, *self._formulas]}
