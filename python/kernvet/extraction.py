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
from pathlib import Path
from typing import Any

from kernvet.api import WrongCall


def layers_of(value: Any) -> list[Any]:
    """The value, and what each decorator wrapped. Triton's keep the function in `fn`."""
    layers = [value]
    while callable(layers[-1]) or hasattr(layers[-1], "fn"):
        inner = getattr(layers[-1], "fn", None) or getattr(layers[-1], "__wrapped__", None)
        if inner is None or any(inner is layer for layer in layers):
            break
        layers.append(inner)
    return layers


def is_installed(module: str | None) -> bool:
    """Whether another process can import it, wherever that starts."""
    top = sys.modules.get((module or "").partition(".")[0])
    file = getattr(top, "__file__", None) or ""
    is_standard = (module or "").partition(".")[0] in sys.stdlib_module_names
    return is_standard or any(part.endswith("-packages") for part in Path(file).parts)


def import_of(name: str, value: Any) -> str | None:
    """A statement that gives this very object, if there is one."""
    if isinstance(value, types.ModuleType):
        return f"import {value.__name__} as {name}" if is_installed(value.__name__) else None
    module, own_name = getattr(value, "__module__", None), getattr(value, "__name__", "")
    if is_installed(module) and getattr(sys.modules.get(module or ""), own_name, None) is value:
        return f"from {module} import {own_name} as {name}"
    return None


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
        self.values: dict[str, Any] = {}

    def is_new(self, key: object) -> bool:
        known = key in self.seen
        self.seen.add(key)
        return not known

    def claim(self, name: str, value: Any) -> bool:
        """Whether it is still to be defined. All names share one scope, so each has one value."""
        if name not in self.values:
            self.values[name] = value
            return True
        known = self.values[name]
        if known is not value and not (is_literal(value) and repr(known) == repr(value)):
            raise WrongCall(f"two different things are named {name}; rename one of them")
        return False

    def add_value(self, name: str, value: Any) -> None:
        """Defines `name` as a value that is at hand."""
        *wrappers, inner = layers_of(value)
        if statement := import_of(name, value):
            self.statements.append(statement)
        elif isinstance(value, types.ModuleType):
            raise WrongCall(f"{name} is a module of your own; use 'from {name} import ...' instead")
        elif inspect.isfunction(inner):
            self.add_function(name, inner, len(wrappers))
        elif is_literal(value):
            self.statements.append(f"{name} = {value!r}")
        else:
            raise WrongCall(f"{name} is a {type(value).__name__}; pass it as an input instead")

    def add_function(self, name: str, function: types.FunctionType, wrappers: int) -> None:
        code = function.__code__
        lines = linecache.getlines(code.co_filename, function.__globals__)
        tree = ast.parse("".join(lines))
        kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
        nodes = [n for n in ast.walk(tree) if isinstance(n, ast.Lambda | ast.FunctionDef)]
        found = [n for n in nodes if isinstance(n, kind) and first_line(n) == code.co_firstlineno]
        if len(found) != 1:
            raise WrongCall(f"cannot find the source of {name}; define it in a file, with def")
        node = found[0]
        if wrappers != len(getattr(node, "decorator_list", ())):
            raise WrongCall(f"{name} is wrapped otherwise than its source says; call it from a def")
        if isinstance(node, ast.Lambda):
            self.add_needs(node, function, tree, lines)
            self.statements.append(f"{name} = {ast.unparse(node)}")
            return
        self.add_needs(node, function, tree, lines)  # also if another closure had the same def
        if (
            name != node.name
            and node.name in self.values
            and layers_of(self.values[node.name])[-1] is not function
        ):
            raise WrongCall(f"two different things are named {node.name}; rename one of them")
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
            if name in cells:
                if self.claim(name, cells[name].cell_contents):
                    self.add_value(name, cells[name].cell_contents)
            elif name in user.__globals__ and self.claim(name, user.__globals__[name]):
                self.add_global(name, user, tree, lines)

    def add_global(
        self, name: str, user: types.FunctionType, tree: ast.Module, lines: list[str]
    ) -> None:
        """By the statement that made it, where its value cannot be written down."""
        value = user.__globals__[name]
        makers = [node for node in tree.body if name in names_bound(node)]
        is_computed = any(
            isinstance(node, ast.Assign | ast.AnnAssign | ast.ClassDef) for node in makers
        )
        is_foreign = all(
            isinstance(node, ast.ImportFrom) and not node.level and is_installed(node.module)
            for node in makers
        )
        if not makers or is_literal(value) or not (is_computed or is_foreign):
            self.add_value(name, value)
            return
        for node in makers:
            self.add_statement(node, user, tree, lines)


def extract(function: Any, name: str) -> str:
    """A module's text in which `name` is the function."""
    extraction = Extraction()
    extraction.add_value(name, function)
    return "\n".join(extraction.statements) + "\n"
