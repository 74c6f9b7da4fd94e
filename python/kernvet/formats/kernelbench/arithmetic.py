"""The arithmetic on sizes in a problem's source, as expressions of a problem file.

No experiment would find `max(batch * ceil_div(length, page) + 8, 64)`, but the source spells it
out. These are only guesses: each is held to the extents that were measured.
"""

from __future__ import annotations

import ast
import re

OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "/", ast.Mod: "%"}
LONGEST = 300  # characters; names that are defined by each other can double the text each time

Known = dict[str, str | None]  # what each variable stands for


def expressions_in(module: ast.Module, table: str) -> list[str]:
    """A size appears in the module as `table["name"]`."""
    reader = _Reader(table)
    outer = reader.read(module.body, {})
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef):  # parameters are mostly named after the globals
            reader.read(node.body, outer)
    return sorted(reader.found, key=lambda text: (len(text), text))


def _operand(text: str) -> str:
    return text if re.fullmatch(r"\w+", text) else f"({text})"


class _Reader:
    def __init__(self, table: str) -> None:
        self.found: set[str] = set()
        self._table = table

    def read(self, block: list[ast.stmt], outer: Known) -> Known:
        known = dict(outer)
        for statement in block:
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                continue
            texts = (self._text(node, known) for node in ast.walk(statement))
            self.found.update(filter(None, texts))
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    known[name] = self._text(value, known)
        return known

    def _text(self, node: ast.AST, known: Known) -> str | None:
        match node:
            case ast.Constant(value=int(number)):
                return str(int(number))
            case ast.Name(id=name):
                return known.get(name)
            case ast.Subscript(ast.Name(id=self._table), ast.Constant(value=str(name))):
                return name
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return self._pair(f"{{}} {OPERATORS[type(operator)]} {{}}", left, right, known)
            case ast.Call(ast.Name(id="min" | "max" as name), [left, right]):
                return self._pair(f"{name}({{}}, {{}})", left, right, known)
            case ast.Call(ast.Attribute(attr="ceil"), [ast.BinOp(left, ast.Div(), right)]):
                return self._pair("ceil_div({}, {})", left, right, known)
        return None

    def _pair(self, form: str, left: ast.AST, right: ast.AST, known: Known) -> str | None:
        first, second = self._text(left, known), self._text(right, known)
        if not first or not second or len(first) + len(second) > LONGEST:
            return None
        if form.endswith(")"):
            return form.format(first, second)
        return form.format(_operand(first), _operand(second))
