"""The source of a live function and of all that it uses, so that another process can run it.

Importing its whole module there would run the user's script again, and show a candidate the
reference beside it.
"""

import ast
import inspect
import linecache
import sys
import textwrap
import types
from typing import Any

from kernvet.api import WrongCall


def innermost(function: Any) -> Any:
    """Triton's decorators keep the function in `fn`."""
    while not inspect.isfunction(function) and hasattr(function, "fn"):
        function = function.fn
    return inspect.unwrap(function)


def is_installed(value: Any) -> bool:
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    file = getattr(module, "__file__", None) or ""
    return inspect.isbuiltin(value) or "-packages" in file or file.startswith(sys.base_prefix)


def names_used(node: ast.AST) -> set[str]:
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    used = {name.id for name in names if isinstance(name.ctx, ast.Load)}
    if not isinstance(node, ast.FunctionDef | ast.Lambda):
        return used
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {n.arg for n in ast.walk(node) if isinstance(n, ast.arg)}
    declared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
    defaults = [d for d in (*node.args.defaults, *node.args.kw_defaults) if d]
    return used - (own - declared) | {name for default in defaults for name in names_used(default)}


def names_bound(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.split(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.comprehension):
        return set()
    return {name for child in ast.iter_child_nodes(node) for name in names_bound(child)}


def first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def is_literal(value: object) -> bool:
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (ValueError, SyntaxError):
        return False


class Extraction:
    """Gathers statements, each after those that it needs."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.seen: set[object] = set()

    def is_new(self, key: object) -> bool:
        known = key in self.seen
        self.seen.add(key)
        return not known

    def add_value(self, name: str, value: Any) -> None:
        """Defines `name` as a value that is at hand."""
        inner = innermost(value)
        if isinstance(value, types.ModuleType):
            self.statements.append(f"import {value.__name__} as {name}")
        elif callable(value) and is_installed(inner) and hasattr(value, "__name__"):
            self.statements.append(f"from {value.__module__} import {value.__name__} as {name}")
        elif inspect.isfunction(inner):
            self.add_function(name, inner)
        elif is_literal(value):
            self.statements.append(f"{name} = {value!r}")
        else:
            raise WrongCall(f"{name} is a {type(value).__name__}; pass it as an input instead")

    def add_function(self, name: str, function: types.FunctionType) -> None:
        code = function.__code__
        lines = linecache.getlines(code.co_filename, function.__globals__)
        tree = ast.parse("".join(lines))
        kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
        nodes = [n for n in ast.walk(tree) if isinstance(n, ast.Lambda | ast.FunctionDef)]
        found = [n for n in nodes if isinstance(n, kind) and first_line(n) == code.co_firstlineno]
        if len(found) != 1:
            raise WrongCall(f"cannot find the source of {name}; define it in a file, with def")
        node = found[0]
        if isinstance(node, ast.Lambda):
            self.add_needs(node, function, tree, lines)
            self.statements.append(f"{name} = {ast.unparse(node)}")
            return
        self.add_statement(node, function, tree, lines)
        if name != node.name:
            self.statements.append(f"{name} = {node.name}")

    def add_statement(
        self, node: ast.stmt, user: types.FunctionType, tree: ast.Module, lines: list[str]
    ) -> None:
        if self.is_new((user.__code__.co_filename, node.lineno, node.col_offset)):
            self.add_needs(node, user, tree, lines)
            text = "".join(lines[first_line(node) - 1 : node.end_lineno])
            self.statements.append(
                textwrap.dedent(text) if not node.col_offset else ast.unparse(node)
            )

    def add_needs(
        self, node: ast.AST, user: types.FunctionType, tree: ast.Module, lines: list[str]
    ) -> None:
        cells = dict(zip(user.__code__.co_freevars, user.__closure__ or (), strict=True))
        for name in sorted(names_used(node)):
            if not self.is_new((user.__code__.co_filename, name, name in cells)):
                continue
            if name in cells:
                self.add_value(name, cells[name].cell_contents)
            elif name in user.__globals__:
                self.add_global(name, user, tree, lines)

    def add_global(
        self, name: str, user: types.FunctionType, tree: ast.Module, lines: list[str]
    ) -> None:
        """By the statement that made it, where its value cannot be written down."""
        value = user.__globals__[name]
        is_importable = isinstance(value, types.ModuleType) and value.__name__ in sys.modules
        inner = innermost(value)
        is_plain = is_literal(value) or (inspect.isfunction(inner) and not is_installed(inner))
        makers = [node for node in tree.body if name in names_bound(node)]
        is_imported = all(isinstance(node, ast.Import | ast.ImportFrom) for node in makers)
        is_assigned = any(isinstance(node, ast.Assign) for node in makers)
        if (
            not makers
            or (is_importable and is_imported)
            or is_literal(value)
            or (is_plain and not is_assigned)
        ):
            self.add_value(name, value)
            return
        for node in makers:
            self.add_statement(node, user, tree, lines)


def extract(function: Any, name: str) -> str:
    """A module's text in which `name` is the function."""
    extraction = Extraction()
    extraction.add_value(name, function)
    return "\n".join(extraction.statements) + "\n"
