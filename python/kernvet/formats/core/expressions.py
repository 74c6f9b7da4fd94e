"""Expressions over sizes. They are kept as text, in the language of problem files."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Iterable
from typing import Any

Sizes = dict[str, int]
# Sizes, and scalars of any type.
Numbers = dict[str, Any]

NAME = re.compile(r"\b[A-Za-z_]\w*")
_FUNCTIONS = {"__builtins__": {}, "min": min, "max": max, "ceil_div": lambda a, b: -(-a // b)}


@functools.cache
def _compile(expression: str) -> types.CodeType:
    python = expression.replace("/", "//").replace("&&", " and ").replace("||", " or ")
    return compile(python.strip(), "expression", "eval")


def evaluate(expression: str, numbers: Numbers) -> Any:
    """Dividing by zero gives 0. Python rounds a quotient down, so divide nothing negative."""
    try:
        return eval(_compile(expression), _FUNCTIONS, numbers)
    except ZeroDivisionError:
        return 0


def holds(condition: str, examples: Iterable[Numbers]) -> bool:
    return all(evaluate(condition, numbers) for numbers in examples)


def names_in(*expressions: str) -> list[str]:
    return [name for name in NAME.findall(" ".join(expressions)) if name not in _FUNCTIONS]


def product(factors: Iterable[str]) -> str:
    kept = [factor for factor in factors if factor != "1"]
    if len(kept) == 1:
        return kept[0]
    return " * ".join(f if re.fullmatch(r"\w+", f) else f"({f})" for f in kept) or "1"
