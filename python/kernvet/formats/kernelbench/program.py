"""A problem's source, rewritten so that it can be run again with other sizes."""

from __future__ import annotations

import ast
import copy
import difflib
from collections.abc import Iterator
from typing import Any

from kernvet.errors import Faulty
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.probing import report_missing_package
from kernvet.formats.kernelbench.arithmetic import expressions_in

SIZES = "__sizes__"
FACTORIES = ("rand", "randn", "zeros", "ones", "empty")
REQUIRED = ("Model", "get_inputs")


class Program:
    """`stated` has every whole number that might be a size, under a name of its own."""

    def __init__(self, text: str, filename: str, settings: dict[str, str]) -> None:
        self.settings = settings
        self.stated: Sizes = {}
        try:
            tree = ast.parse(text, filename)
        except SyntaxError as error:
            raise Faulty(f"line {error.lineno}: {error.msg}") from error
        self._taken = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        self._unused = dict(settings)
        self.known: list[str] = []  # what --set can name
        tree.body = self._rewrite_block(tree.body)
        for node in tree.body:
            if isinstance(node, ast.FunctionDef) and node.name == "get_inputs":
                node.body = self._rewrite_block(node.body)
                self._rewrite_literals(node)
        for name in self._unused:
            close = difflib.get_close_matches(name, self.known, 1)
            hint = f"did you mean '{close[0]}'?" if close else f"it has {', '.join(self.known)}"
            raise Faulty(f"--set {name}: the problem has no such size; {hint}")
        self.arithmetic = expressions_in(tree, SIZES)
        self._code = compile(ast.fix_missing_locations(tree), filename, "exec")

    def run(self, sizes: Sizes) -> dict[str, Any]:
        """The module's globals. Sizes that are not given are the stated ones."""
        namespace: dict[str, Any] = {SIZES: self.stated | sizes, "__name__": "kernelbench_problem"}
        try:
            exec(self._code, namespace)
        except ModuleNotFoundError as error:
            report_missing_package(error)
            raise
        for name in REQUIRED:
            if name not in namespace:
                raise Faulty(f"a KernelBench problem must define {name}")
        namespace.setdefault("get_init_inputs", list)
        return namespace

    def _rewrite_block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        statements = [part for statement in block for part in _split(statement)]
        last = {
            statement.targets[0].id: statement
            for statement in statements
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
        }
        for name, statement in last.items():
            statement.value = self._rewrite_value(name, statement.value)
        return statements

    def _rewrite_value(self, name: str, value: ast.expr) -> ast.expr:
        value = self._apply_setting(name, value)
        if isinstance(value, ast.Tuple | ast.List):
            for index, element in enumerate(value.elts):
                if _whole_number(element) is not None:
                    value.elts[index] = self._rewrite_value(self._fresh(f"{name}_{index}"), element)
            return value
        number = _whole_number(value)
        if number is None or number < 2:
            return value
        name = self._fresh(name) if name in self.stated else name
        self.stated[name] = number
        lookup = ast.Subscript(ast.Name(SIZES, ast.Load()), ast.Constant(name), ast.Load())
        return ast.copy_location(lookup, value)

    def _apply_setting(self, name: str, value: ast.expr) -> ast.expr:
        self.known.append(name)
        if name not in self._unused:
            return value
        text = self._unused.pop(name)
        try:
            return ast.parse(text.strip(), mode="eval").body
        except SyntaxError as error:
            raise Faulty(f"--set {name}={text}: the value is not a Python expression") from error

    def _rewrite_literals(self, function: ast.FunctionDef) -> None:
        """Sizes that are written out, as in torch.rand(batch_size, 3, 224, 224)."""
        for node in ast.walk(function):
            if not isinstance(node, ast.Call) or getattr(node.func, "attr", "") not in FACTORIES:
                continue
            first = node.args[0] if node.args else None
            extents = first.elts if isinstance(first, ast.Tuple | ast.List) else node.args
            for index, extent in enumerate(extents):
                if _whole_number(extent) is not None:
                    extents[index] = self._rewrite_value(self._fresh(f"size_{index}"), extent)

    def _fresh(self, name: str) -> str:
        name = unique(name, self._taken)
        self._taken.add(name)
        return name


def unique(name: str, taken: set[str]) -> str:
    candidates = (name if count == 1 else f"{name}_{count}" for count in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


def _whole_number(node: ast.expr) -> int | None:
    """The value of arithmetic on literals alone."""
    plain = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
    if not all(isinstance(part, plain) for part in ast.walk(node)):
        return None
    value = eval(compile(ast.Expression(node), "a size", "eval"), {})
    return value if type(value) is int else None


def _split(statement: ast.stmt) -> Iterator[ast.stmt]:
    """`a = b = 1` and `a, b = 1, 2` as one assignment for each name, where that means the same."""
    if isinstance(statement, ast.AnnAssign) and statement.value:
        statement = ast.copy_location(ast.Assign([statement.target], statement.value), statement)
    if not isinstance(statement, ast.Assign) or not _is_separable(statement):
        yield statement
        return
    for target in statement.targets:
        value = copy.deepcopy(statement.value)
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            plain = not any(isinstance(part, ast.Starred) for part in target.elts + value.elts)
            if plain and len(target.elts) == len(value.elts):
                pairs = list(zip(target.elts, value.elts, strict=True))
        for name, part in pairs:
            yield ast.copy_location(ast.Assign([name], part), statement)


def _is_separable(statement: ast.Assign) -> bool:
    written = {
        node.id
        for target in statement.targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name)
    }
    return not any(
        isinstance(node, ast.Call) or (isinstance(node, ast.Name) and node.id in written)
        for node in ast.walk(statement.value)
    )
