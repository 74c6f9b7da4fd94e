"""Statements that make a live object again, so that another process can run it.

What comes from a package is imported there. What a script defines is taken out of its source, with
all that it uses: importing the script would run it again. Any other object is pickled.
"""

import ast
import base64
import inspect
import io
import linecache
import pickle
import sys
import textwrap
import types
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernvet.api import WrongCall
from kernvet.live.examples import is_tensor
from kernvet.live.keeping import is_at_hand

# An exception that these raise is no refusal of the candidate's.
FRAMEWORKS = {"torch", "triton", "numpy", "kernvet", *sys.stdlib_module_names}


def is_model(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def layers_of(value: Any) -> list[Any]:
    """The value, and what each decorator wrapped. Triton's keep the function in `fn`."""
    layers = [value]
    while callable(layers[-1]) or hasattr(layers[-1], "fn"):
        inner = getattr(layers[-1], "fn", None) or getattr(layers[-1], "__wrapped__", None)
        if inner is None or any(inner is layer for layer in layers):
            break
        layers.append(inner)
    return layers


def running_modules() -> set[str]:
    """The script or test that has called us, and all between."""
    names, frame = {"__main__"}, inspect.currentframe()
    while frame:
        names.add(frame.f_globals.get("__name__", ""))
        frame = frame.f_back
    return names


def names_used(node: ast.AST) -> set[str]:
    if isinstance(node, ast.ClassDef):
        return {name for child in ast.iter_child_nodes(node) for name in names_used(child)}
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


def innermost_around(
    code: types.CodeType, nodes: list[ast.Lambda | ast.FunctionDef]
) -> list[ast.Lambda | ast.FunctionDef]:
    """Tells apart the lambdas of one line, where Python records columns."""
    positions: Any = getattr(code, "co_positions", tuple)()
    starts = [(line, start) for line, _, start, end in positions if end]
    around = [
        node
        for node in nodes
        if isinstance(body := node.body, ast.expr) and starts
        if all(
            (node.lineno, node.col_offset) <= start <= (body.end_lineno, body.end_col_offset)
            for start in starts
        )
    ]
    return around[-1:]


def modules_imported(node: ast.AST) -> list[str]:
    parts = list(ast.walk(node))
    whole = [alias.name for each in parts if isinstance(each, ast.Import) for alias in each.names]
    sources = [each for each in parts if isinstance(each, ast.ImportFrom) and not each.level]
    return whole + [each.module for each in sources if each.module]


def is_function(value: object) -> bool:
    """Decorated or not. A method belongs to its object, and a module may have a part named `fn`."""
    is_other = inspect.ismethod(value) or is_model(value) or isinstance(value, type)
    return not is_other and inspect.isfunction(layers_of(value)[-1])


def is_literal(value: object) -> bool:
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (ValueError, SyntaxError):
        return False


@dataclass
class Scope:
    """Where a function or a class was defined."""

    file: str
    globals: dict[str, Any]
    cells: dict[str, Any]

    @staticmethod
    def of_function(function: types.FunctionType) -> "Scope":
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        values = {name: cell.cell_contents for name, cell in cells if name != "__class__"}
        return Scope(function.__code__.co_filename, function.__globals__, values)

    @staticmethod
    def of_class(kind: type) -> "Scope":
        scopes = list(map(Scope.of_function, methods_of(kind)))
        names = scopes[0].globals if scopes else vars(sys.modules[kind.__module__])
        cells = {name: value for scope in scopes for name, value in scope.cells.items()}
        cells |= {base.__name__: base for base in kind.__bases__ if "<locals>" in base.__qualname__}
        return Scope(scopes[0].file if scopes else names.get("__file__", ""), names, cells)

    @cached_property
    def lines(self) -> list[str]:
        return linecache.getlines(self.file, self.globals)

    @cached_property
    def tree(self) -> ast.Module:
        return ast.parse("".join(self.lines))


def methods_of(kind: type) -> list[types.FunctionType]:
    """Those that its own statement defines, and no decorator has added."""
    inner = (layers_of(value)[-1] for value in vars(kind).values())
    methods = [each for each in inner if inspect.isfunction(each)]
    named = [each for each in methods if each.__globals__.get("__name__") == kind.__module__]
    return [each for each in named if each.__code__.co_filename != "<string>"]


class Extraction:
    """Gathers statements, each after those that it needs."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.seen: set[object] = set()
        self.values: dict[str, Any] = {}
        self.imported: set[str] = set()  # packages, and modules that are in none
        self._running = running_modules()

    def own_modules(self) -> set[str]:
        """Those that the other process must be given."""
        return {top for top in self.imported if not is_at_hand(top)}

    def libraries(self) -> set[str]:
        return self.imported - FRAMEWORKS

    def name_of(self, value: Any) -> str:
        """An expression for the value, after the statements so far."""
        if is_literal(value):
            return repr(value)
        known = (name for name, each in self.values.items() if each is value)
        if name := next(known, None):
            return name
        name = f"kernvet_{len(self.values)}"
        self.claim(name, value)
        self.add_value(name, value)
        return name

    def pickled(self, value: Any, tensors: dict[int, str]) -> str:
        """An expression that restores it. `tensors` has one for each that it holds, by its id."""
        parts = list(tensors.values())
        places = {key: place for place, key in enumerate(tensors)}
        name_of = self.name_of

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                is_code = isinstance(part, type | types.ModuleType) or is_function(part)
                if id(part) not in places and is_tensor(part) and not isinstance(part, type):
                    raise pickle.PicklingError("it is or holds a tensor")
                if id(part) not in places and is_code and part is not type(None):
                    places[id(part)] = len(parts)
                    parts.append(name_of(part))
                return places.get(id(part))

        stream = io.BytesIO()
        Pickler(stream).dump(value)
        text = base64.b64encode(stream.getvalue()).decode()
        return f"kernvet_restoring.restore({text!r}, [{', '.join(parts)}])"

    def without(self, reserved: set[str], text: str) -> str:
        """Some of what was written, with other names for the code's own of these."""
        taken = reserved & self.values.keys()
        if not taken:
            return text
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in taken:
                node.id += "_"
            elif isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in taken:
                node.name += "_"
            elif isinstance(node, ast.alias) and (node.asname or node.name) in taken:
                node.asname = f"{node.asname or node.name}_"
        return ast.unparse(tree)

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

    def may_import(self, module: str) -> bool:
        """A file that stands alone may be a script, so what it defines is taken out of it."""
        if module not in sys.modules:
            return False
        is_in_package = "." in module or hasattr(sys.modules[module], "__path__")
        return module != "__main__" and (
            is_at_hand(module) or (is_in_package and module not in self._running)
        )

    def add_import(self, module: str, statement: str) -> None:
        self.imported.add(module.partition(".")[0])
        self.statements.append(statement)

    def add_value(self, name: str, value: Any) -> None:
        """Defines `name` as a value that is at hand."""
        *wrappers, inner = layers_of(value)
        module, own_name = str(getattr(value, "__module__", "")), getattr(value, "__name__", "")
        if isinstance(value, types.ModuleType):
            self.add_import(own_name, f"import {own_name} as {name}")
        elif self.may_import(module) and getattr(sys.modules[module], own_name, None) is value:
            self.add_import(module, f"from {module} import {own_name} as {name}")
        elif isinstance(value, type):
            self.add_class(name, value)
        elif is_function(value):
            self.add_function(name, inner, len(wrappers))
        elif is_literal(value):
            self.statements.append(f"{name} = {value!r}")
        else:
            self.add_object(name, value)

    def add_object(self, name: str, value: Any) -> None:
        try:
            self.statements.append(f"{name} = {self.pickled(value, {})}")
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            advice = "pass it as an input instead"
            advice = "give the module itself, and no function" if is_model(value) else advice
            raise WrongCall(f"{name} is a {type(value).__name__} ({error}); {advice}") from None

    def add_class(self, name: str, kind: type) -> None:
        scope = Scope.of_class(kind)
        starts = [method.__code__.co_firstlineno for method in methods_of(kind)]
        found = [
            node
            for node in ast.walk(scope.tree)
            if isinstance(node, ast.ClassDef) and node.name == kind.__name__
            if all(node.lineno <= start <= (node.end_lineno or 0) for start in starts)
        ]
        if len(found) != 1:
            raise WrongCall(f"cannot find the source of {kind.__name__}; define it in a file")
        self.claim(kind.__name__, kind)
        self.add_statement(found[0], scope)
        if name != kind.__name__:
            self.statements.append(f"{name} = {kind.__name__}")

    def add_function(self, name: str, function: types.FunctionType, wrappers: int) -> None:
        code, scope = function.__code__, Scope.of_function(function)
        kind = ast.Lambda if code.co_name == "<lambda>" else ast.FunctionDef
        nodes = [n for n in ast.walk(scope.tree) if isinstance(n, ast.Lambda | ast.FunctionDef)]
        found = [n for n in nodes if isinstance(n, kind) and first_line(n) == code.co_firstlineno]
        found = found if len(found) == 1 else innermost_around(code, found)
        if len(found) != 1:
            raise WrongCall(
                f"cannot find the source of {function.__name__}; define it in a file, with def"
            )
        node = found[0]
        if wrappers != len(getattr(node, "decorator_list", ())):
            raise WrongCall(
                f"{function.__name__} is wrapped otherwise than its source says; call it from a def"
            )
        self.add_needs(node, scope)  # also if another closure had the same def
        if isinstance(node, ast.Lambda):
            self.statements.append(f"{name} = {ast.unparse(node)}")
            return
        if (
            name != node.name
            and node.name in self.values
            and layers_of(self.values[node.name])[-1] is not function
        ):
            raise WrongCall(f"two different things are named {node.name}; rename one of them")
        self.add_statement(node, scope)
        if name != node.name:
            self.statements.append(f"{name} = {node.name}")

    def add_statement(self, node: ast.stmt, scope: Scope) -> None:
        if self.is_new((scope.file, node.lineno, node.col_offset)):
            self.add_needs(node, scope)
            text = "".join(scope.lines[first_line(node) - 1 : node.end_lineno])
            self.statements.append(
                textwrap.dedent(text) if not node.col_offset else ast.unparse(node)
            )

    def add_needs(self, node: ast.AST, scope: Scope) -> None:
        self.imported |= {module.partition(".")[0] for module in modules_imported(node)}
        for name in sorted(names_used(node)):
            if name in scope.cells:
                if self.claim(name, scope.cells[name]):
                    self.add_value(name, scope.cells[name])
            elif name in scope.globals and self.claim(name, scope.globals[name]):
                self.add_global(name, scope)

    def add_global(self, name: str, scope: Scope) -> None:
        """By the statement that made it, where its value cannot be written down."""
        value = scope.globals[name]
        makers = [node for node in scope.tree.body if name in names_bound(node)]
        is_computed = any(isinstance(node, ast.Assign | ast.AnnAssign) for node in makers)
        is_foreign = all(
            isinstance(node, ast.ImportFrom)
            and not node.level
            and self.may_import(node.module or "")
            for node in makers
        )
        if makers and (is_computed or is_foreign) and not (is_literal(value) or is_model(value)):
            for node in makers:
                self.add_statement(node, scope)
            return
        self.add_value(name, value)
        for module in (module for node in makers for module in modules_imported(node)):
            if module.startswith(f"{name}.") and module in sys.modules:  # `import name.part`
                self.add_import(module, f"import {module}")
