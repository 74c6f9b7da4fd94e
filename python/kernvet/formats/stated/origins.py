"""Watches a problem's own generator, to learn which inputs are plain random numbers.

The gate may put its own values into those. Any other input has a structure, such as being positive
definite, and only the generator can make it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

_DRAWS = {
    **dict.fromkeys(("randn", "randn_like"), ("normal", 0.0, 1.0)),
    **dict.fromkeys(("rand", "rand_like"), ("uniform", 0.0, 1.0)),
    **dict.fromkeys(("empty", "empty_like", "new_empty"), ("empty", 0.0, 0.0)),
    **dict.fromkeys(("zeros", "zeros_like", "new_zeros"), ("zeros", 0.0, 0.0)),
}
_FILLS = {"normal_": ("normal", "mean", "std"), "uniform_": ("uniform", "from", "to")}
_KEEPS_VALUES = [
    "contiguous",
    "to",
    "cpu",
    "clone",
    "detach",
    "float",
    "half",
    "bfloat16",
    "double",
    "long",
    "int",
    "reshape",
    "flatten",
    "unsqueeze",
    "squeeze",
    "t",
    "T",
    "mT",
    "transpose",
    "permute",
]
_AFFINE: dict[str, Callable[[float], tuple[float, float]]] = {
    "mul": lambda number: (number, 0),
    "div": lambda number: (1 / number, 0),
    "truediv": lambda number: (1 / number, 0),
    "add": lambda number: (1, number),
    "sub": lambda number: (1, -number),
}
_ALLOCATES = ("randn", "rand", "empty", "zeros", "ones", "full", "randint", "randperm")


class TooLarge(BaseException):
    """Not an Exception, which the generator might catch."""


@dataclass(frozen=True)
class Origin:
    kind: str  # normal (mean, deviation); uniform or integers (inclusive range); empty; zeros
    first: float
    second: float
    draw: int  # tells apart the tensors that were made afresh

    def moved(self, scale: float, shift: float) -> Origin | None:
        if self.kind == "normal":
            return replace(self, first=self.first * scale + shift, second=self.second * abs(scale))
        if self.kind != "uniform":
            return None
        low, high = sorted((self.first * scale + shift, self.second * scale + shift))
        return replace(self, first=low, second=high)


def _tensors(values: Any) -> list[Any]:
    if isinstance(values, (list, tuple)):
        return [tensor for value in values for tensor in _tensors(value)]
    return [values] if isinstance(values, torch.Tensor) else []


def _requested(name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> int:
    if name == "new" and isinstance(arguments[-1], torch.Size):  # as torch.distributions calls it
        return int(arguments[-1].numel())
    if name not in _ALLOCATES:
        return 0
    lists = [x for x in (keywords.get("size"), *arguments) if isinstance(x, (tuple, list))]
    return int(math.prod(lists[0] if lists else arguments))


class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Raises TooLarge before more than `budget` elements in all are allocated."""

    def __init__(self, budget: int) -> None:
        super().__init__()
        self._budget = self._largest = budget
        self._known: dict[int, tuple[Any, int, Origin]] = {}
        self._feeds_others: set[int] = set()
        self._draws = itertools.count()

    def origin(self, tensor: Any) -> Origin | None:
        """None if it was computed, or has since been written to, also through a view."""
        known = self._known.get(id(tensor))
        return known[2] if known and known[1] == tensor._version else None

    def origins(self, tensors: list[Any]) -> list[Origin | None]:
        """None also for those from which another was made, or that another repeats."""
        origins = [self.origin(tensor) for tensor in tensors]
        draws = [origin.draw for origin in origins if origin]
        tied = {draw for draw in draws if draws.count(draw) > 1}
        tied |= self._feeds_others if None in origins else set()
        return [origin if origin and origin.draw not in tied else None for origin in origins]

    def _derive(self, name: str, arguments: Any, keywords: Any, result: Any) -> Origin | None:
        draw = next(self._draws)
        if name in _DRAWS:
            return Origin(*_DRAWS[name], draw)
        if name in _FILLS:
            kind, *names = _FILLS[name]
            given = dict(zip(names, arguments[1:], strict=False)) | keywords
            return Origin(kind, float(given.get(names[0], 0)), float(given.get(names[1], 1)), draw)
        if name == "randint":
            numbers = [value for value in arguments if isinstance(value, int)]
            high = keywords["high"] if "high" in keywords else numbers.pop()
            return Origin("integers", keywords.get("low", sum(numbers)), high - 1, draw)
        source = self.origin(arguments[0]) if arguments else None
        if source and name in _KEEPS_VALUES:
            rounds = arguments[0].is_floating_point() and not result.is_floating_point()
            return None if rounds else source
        operation = _AFFINE.get(name.strip("_").replace("rmul", "mul").replace("radd", "add"))
        by_number = len(arguments) == 2 and isinstance(arguments[1], (int, float)) and not keywords
        if source and operation and by_number and arguments[1] != 0:
            return source.moved(*operation(arguments[1]))
        return None

    def __torch_function__(
        self, function: Any, classes: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords = keywords or {}
        name = getattr(function, "__name__", "")
        name = getattr(function.__self__, "__name__", "") if name == "__get__" else name
        self._budget -= _requested(name, arguments, keywords)
        if self._budget < 0:
            raise TooLarge
        sources = [self.origin(tensor) for tensor in _tensors([arguments, [*keywords.values()]])]
        result = function(*arguments, **keywords)
        is_tensor = isinstance(result, torch.Tensor)
        # Other ways to a large tensor begin with a view, or with memory that is not yet touched.
        if is_tensor and result.numel() > self._largest:
            raise TooLarge
        origin = self._derive(name, arguments, keywords, result) if is_tensor else None
        if origin:
            self._known[id(result)] = (result, result._version, origin)
        elif _tensors(result) or name == "__setitem__":
            self._feeds_others |= {source.draw for source in sources if source}
        return result


def describe_values(seen: list[Origin | None]) -> str | None:
    """The end of an argument's line, from its origin in several runs; None if it is not plain."""
    origins = [origin for origin in seen if origin]
    if len(origins) < len(seen) or len({origin.kind for origin in origins}) > 1:
        return None
    last = origins[-1]
    numbers = f"{last.first:.9g}, {last.second:.9g}"
    if last.kind == "normal":
        return f" ~ normal({numbers})"
    if len({(origin.first, origin.second) for origin in origins}) > 1:
        return None
    if last.kind == "integers":
        return f" within [{last.first}, {last.second}]"
    return f" ~ uniform({numbers}) within [{numbers}]" if last.kind == "uniform" else None
