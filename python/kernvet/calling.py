"""How the worker calls Python code: what references, adapters and the worker agree on."""

from __future__ import annotations

import importlib.util
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernvet import folder_copy
from kernvet.errors import Faulty

SOURCE_SUFFIXES = (
    *(".cu", ".c", ".cc", ".cpp", ".cxx"),
    *(".cuh", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl"),
)


@dataclass
class Tape:
    """The inputs whose gradients are wanted, each with the tensors in which autograd leaves it."""

    leaves: dict[str, list[Any]]
    parameters: set[str] = field(default_factory=set)

    def find_in_model(self, name: str, tensors: list[Any]) -> None:
        """A model reads the input through these tensors of its own, if it uses it at all."""
        if name in self.leaves:
            self.leaves[name] = list({id(tensor): tensor for tensor in tensors}.values())
            self.parameters.add(name)


@dataclass(frozen=True)
class Call:
    """One call's arguments, by name and in the problem's order.

    Buffers are tensors on `device`; a reference gets its floats widened to f64, unless it is run
    as a baseline or to see its own rounding error. Scalars are numbers, and `null` is None.
    """

    axes: dict[str, int]
    values: dict[str, Any]
    roles: dict[str, str]  # in, out, zeroed, inout, scratch, null or scalar
    device: str  # cpu or cuda
    jitter: float = 0  # the relative noise on a reference's inputs, while the bound is derived
    tape: Tape | None = None  # if autograd is on, for a backward pass to follow


# Is timed. It writes the outputs in place, or returns those whose role is `out`, in their order.
Run = Callable[[], object]

# Does all that should not be timed, such as building a model for this shape.
Stage = Callable[[Call], Run]


@dataclass(frozen=True)
class Staged:
    """Decorates a reference, generator, `prepare` or check that is written as a Stage."""

    stage: Stage


@dataclass(frozen=True)
class Candidate:
    """What an adapter's `load` is given. It returns a Stage."""

    source: Path
    entry: str
    call: str | None  # from `call` or --call


def read_source(path: Path) -> str:
    """The text of a Python file, as Python itself decodes it."""
    try:
        return importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        advice = "if it was saved as UTF-16 or in a Windows code page, save it as UTF-8"
        raise Faulty(f"{path.name} is not UTF-8 text ({error}); {advice}") from None


def read_text(path: Path) -> str:
    """For C++ and prose, where a comment in another encoding does no harm."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def load_module(path: Path, name: str, names: dict[str, Any] | None = None) -> types.ModuleType:
    """Runs a file as a module that starts with `names`. Triton can find its source afterwards."""
    module = types.ModuleType(name)
    module.__dict__.update(names or {}, __name__=name, __file__=str(folder_copy.copy_of(path)))
    sys.modules[name] = module
    exec(compile(read_source(path), str(path), "exec"), module.__dict__)
    return module


def find_function(module: types.ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        raise Faulty(f"it has no function named {name}")
    return getattr(module, name)


def compile_call(text: str) -> Callable[[dict[str, Any]], object]:
    """`call` as a function of the names in scope. An expression's value is the result."""
    try:
        code = compile(text.strip(), "--call", "eval")
    except SyntaxError:
        code = compile(text.strip(), "--call", "exec")
    return lambda scope: eval(code, scope)


class Variants:
    """Code that an autotuner chooses between. The judge asks for each in turn."""

    def __init__(self) -> None:
        self.wanted: int | None = None  # None leaves the choice to the code
        self.count = 0  # the most that any choice has offered in this call
        self.running: list[str] = []  # the names of what this call has chosen
        self.known: set[str] = set()  # the names of all so far, offered or not
        self.ran: set[str] = set()

    def begin_call(self, wanted: int | None) -> None:
        self.wanted, self.count, self.running = wanted, 0, []

    def offer(self, count: int) -> int | None:
        self.count = max(self.count, count)
        return None if self.wanted is None else self.wanted % count


variants = Variants()
