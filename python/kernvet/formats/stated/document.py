"""From a list of cases to the keys of a problem file, and the files that it names."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kernvet.dtypes import OUR_NAMES
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document

Sizes = dict[str, int]

# The limits of a problem file.
MAX_ARGUMENTS = 32
MAX_AXES = 16
MAX_TIMED = 16
MAX_VALUES = 64

# The axis that numbers, from 1, the settings of the cases that are not sizes.
VARIANT = "variant"

FLOATS = ("f64", "f32", "f16", "bf16")

# An axis that is free is tried up to here, even if no case has more than one of it.
_SEVERAL = 8

_CONTRACTION = re.compile(r"\s@\s|matmul|einsum|[lL]inear\(|conv\dd|\b(b|add)?mm\(|attention\(")


def type_of(dtype: str, name: str) -> str:
    if dtype not in OUR_NAMES:
        raise Unsupported(f"{name} has the type {dtype}, which kernvet lacks")
    return OUR_NAMES[dtype]


def fresh_name(wanted: str, taken: set[str]) -> str:
    """An identifier like `wanted` that is not in `taken`, to which it is added."""
    name = re.sub(r"^(?=\d|$)|\W", "_", wanted, flags=re.ASCII)
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def read_setting(name: str, text: str) -> Any:
    """The value of `--set name=text`."""
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        if text.isidentifier():
            return text
        raise Faulty(f"--set {name}={text}: expected a number or a word") from None


def distinct(items: Iterable[Any]) -> list[Any]:
    kept: list[Any] = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept


def choose_timed(shapes: Sequence[Sizes]) -> list[Sizes]:
    """As many as can be timed: the first, and others spread from the smallest to the largest."""
    first, *others = distinct(shapes)
    if len(others) >= MAX_TIMED:
        others.sort(key=lambda shape: math.prod(shape.values()))
        step = (len(others) - 1) / (MAX_TIMED - 2)
        others = [others[round(i * step)] for i in range(MAX_TIMED - 1)]
    return [first, *others]


def _axis(sizes: list[int], timed: list[int], shapes: str) -> Any:
    axis: dict[str, Any] = {"timed": timed if len(set(timed)) > 1 else timed[0]}
    if shapes == "stated":
        return axis | {"values": sorted(set(sizes))} if len(set(sizes)) > 1 else sizes[0]
    if shapes == "similar" and math.gcd(*sizes) > 1:
        axis["multiple"] = math.gcd(*sizes)
    return axis | {"max": max(*sizes, _SEVERAL if shapes == "any" else 1)}


def _only(cases: list[Sizes]) -> list[str]:
    """Constraints that admit these shapes alone. There are several, as each has a limited size."""
    varying = [name for name in cases[0] if len({case[name] for case in cases}) > 1]
    if len(varying) < 2:
        return []
    constraints = []
    pivot = max(varying, key=lambda name: len({case[name] for case in cases}))
    for size in sorted({case[pivot] for case in cases}):
        choices = [
            " && ".join(f"{name} == {case[name]}" for name in varying if name != pivot)
            for case in cases
            if case[pivot] == size
        ]
        constraints.append(" || ".join([f"{pivot} != {size}", *choices]))
    return constraints


def axes_of(
    cases: list[Sizes], timed: list[Sizes], shapes: str
) -> tuple[dict[str, Any], list[str]]:
    """`axes` and `constraints` for shapes that are `stated`, `similar` to those, or `any`."""
    if len(cases[0]) > MAX_AXES:
        raise Unsupported(f"it has {len(cases[0])} sizes that vary; a problem may have {MAX_AXES}")
    if shapes == "stated":
        cases = distinct([*timed, *cases])[:MAX_VALUES]
    axes = {
        name: _axis(
            [case[name] for case in cases],
            [shape[name] for shape in timed],
            "stated" if name == VARIANT else shapes,
        )
        for name in cases[0]
    }
    return axes, _only(cases) if shapes == "stated" else []


def multiplies_tensors(source: str) -> bool:
    return bool(_CONTRACTION.search(source))


def cost_of(source: str, inputs: list[list[str]], sizes: Sizes) -> Document:
    """`cost` for a reference that multiplies tensors: the dearest product of two of its inputs."""
    if not multiplies_tensors(source) or len(inputs) < 2:
        return {}
    products = [
        " * ".join(f"({extent})" for extent in (Counter(left) | Counter(right)).elements()) or "1"
        for left, right in itertools.combinations(inputs, 2)
    ]
    return {"cost": f"{max(products, key=lambda product: evaluate(product, sizes))} / 25"}


def evaluate(expression: str, sizes: Sizes) -> int:
    """A size that an importer wrote, in which nothing that is divided is negative."""
    functions = {"ceil_div": lambda a, b: -(-a // b), "min": min, "max": max, "__builtins__": {}}
    return int(eval(expression.replace("/", "//"), functions, sizes))


def check_argument_count(arguments: Sequence[object]) -> None:
    if len(arguments) > MAX_ARGUMENTS:
        raise Unsupported(f"it has {len(arguments)} arguments; a problem may have {MAX_ARGUMENTS}")


def write_shims(folder: Path, package: str, plan: dict[str, Any]) -> Document:
    """reference.py and the adapter, each with the plan beside it."""
    (folder / "public").mkdir(exist_ok=True)
    for place in (folder, folder / "public"):
        (place / "plan.json").write_text(json.dumps(plan))
    (folder / "reference.py").write_text(
        f"from {package}.reference import functions\nglobals().update(functions(__file__))\n"
    )
    (folder / "public" / "adapter.py").write_text(
        f"from {package}.adapter import loader\nload = loader(__file__)\n"
    )
    return {"reference": "reference.py", "adapter": "public/adapter.py"}


def read_plan(shim: str) -> dict[str, Any]:
    plan: dict[str, Any] = json.loads(Path(shim).with_name("plan.json").read_text())
    return plan
