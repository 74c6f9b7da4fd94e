"""Makes a site's test cases without their gigabytes.

A generator runs twice. Its large tensors are first made on the meta device, which gives their
shapes, and then in miniature, which shows their values.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from kernvet.formats.core.probing import TooLarge
from kernvet.formats.sites.model import Case

LARGE = 1 << 18
MINIATURE = 1 << 14
LARGEST_REAL = 1 << 23

# Fills what `empty` returns, which could otherwise be taken for zeros.
ARBITRARY = 85

_FACTORIES = {"empty", "zeros", "ones", "rand", "randn", "full", "randint", "eye", "randperm"}
_ARITHMETIC = {"add", "sub", "mul", "div", "__rsub__"}

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Generator = Callable[[], list[dict[str, Any]]]


def _size_of(name: str, args: Arguments, kwargs: Keywords) -> list[int]:
    if "size" in kwargs:
        return list(kwargs["size"])
    for argument in args:
        if isinstance(argument, (tuple, list)):
            return list(argument)
    return [args[0], args[-1]] if name == "eye" else list(args)


def _with_size(
    name: str, args: Arguments, kwargs: Keywords, size: list[int]
) -> tuple[Arguments, Keywords]:
    if "size" in kwargs:
        return args, kwargs | {"size": size}
    if any(isinstance(argument, (tuple, list)) for argument in args):
        return tuple(size if isinstance(a, (tuple, list)) else a for a in args), kwargs
    return tuple(size), kwargs


def _is_meta(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and bool(value.is_meta)


class _Factories(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Makes large tensors in one `way`: meta, miniature or real."""

    def __init__(self, way: str) -> None:
        super().__init__()
        self.way = way

    def __torch_function__(
        self, function: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name in _FACTORIES:
            result = self.make(function, name, args, kwargs or {})
        elif any(map(_is_meta, args)):
            result = self.apply_to_meta(function, name, args, kwargs or {})
        else:
            result = function(*args, **(kwargs or {}))
        if name in ("empty", "empty_like") and not result.is_meta:
            result.fill_(ARBITRARY)
        return result

    def make(self, function: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
        size = _size_of(name, args, kwargs)
        if math.prod(size) <= (LARGEST_REAL if self.way == "real" else LARGE):
            return function(*args, **kwargs)
        if self.way == "real":
            raise TooLarge
        if self.way == "meta":
            usual = torch.int64 if name in ("randint", "randperm") else None
            return torch.empty(size, dtype=kwargs.get("dtype") or usual, device="meta")
        side = round(MINIATURE ** (1 / len(size)))
        args, kwargs = _with_size(name, args, kwargs, [min(extent, side) for extent in size])
        return function(*args, **kwargs)

    def apply_to_meta(self, function: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
        # PyTorch's own rules for these first import its compiler, which takes seconds.
        scales = name in _ARITHMETIC and isinstance(args[-1], (int, float))
        in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        if _is_meta(args[0]) and (in_place or (scales and args[0].is_floating_point())):
            return args[0]
        if name == "to":  # it stays where it is
            types = [a for a in (*args, *kwargs.values()) if isinstance(a, torch.dtype)]
            return args[0].to(*types) if types else args[0]
        if name != "__getitem__":
            args = tuple(a.to("meta") if isinstance(a, torch.Tensor) else a for a in args)
        return function(*args, **kwargs)


def _generate(generator: Generator, way: str) -> list[dict[str, Any]]:
    torch.manual_seed(0)
    with _Factories(way):
        return generator()


def _tensors(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if isinstance(value, torch.Tensor)}


def _add_miniatures(generator: Generator, cases: list[Case]) -> None:
    try:
        miniatures = _generate(generator, "miniature")
    except Exception:  # it relies on its sizes, so these values stay unknown
        return
    for case, values in zip(cases, miniatures, strict=True):
        case.samples = _tensors(values) | case.samples


def make_cases(generator: Generator, timed: bool = False, sampled: bool = True) -> list[Case]:
    """Leaves out empty cases, and those that cannot be made without a huge tensor's values."""
    try:
        made = _generate(generator, "meta")
    except RuntimeError:  # it looks at values
        try:
            made = _generate(generator, "real")
        except TooLarge:
            return []
    cases = []
    for values in made:
        tensors = _tensors(values)
        numbers = {name: value for name, value in values.items() if name not in tensors}
        real = {name: tensor for name, tensor in tensors.items() if not tensor.is_meta}
        cases.append(Case(numbers, tensors, real if sampled else {}, timed))
    if sampled and any(len(case.samples) < len(case.tensors) for case in cases):
        _add_miniatures(generator, cases)
    return [case for case in cases if all(tensor.numel() for tensor in case.tensors.values())]
