"""Watches PyTorch's operators, to learn where values come from and what a model does."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from kernvet.dispatch import COPIES, Observer, is_view, name_of, operands_of, storage_of, tensors_in

PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}


@dataclass(frozen=True)
class Origin:
    """How a random tensor was drawn: `first` and `second` are its ends, or mean and deviation."""

    kind: str  # uniform, normal or integers
    first: float
    second: float
    reshaped: bool = False  # more was done to it than scaling and shifting


class Tracer(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.origins: dict[int, Origin] = {}
        self.read: set[int] = set()
        self.written: set[int] = set()
        self.steps: list[tuple[int, int]] = []  # the elements and FLOP of each operator
        self.random_operator: str | None = None
        self._alive: list[Any] = []  # so that no storage's address is used twice

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        outputs = list(tensors_in(result))
        if is_view(operator):
            return result
        name = name_of(operator)
        operands = operands_of(operator, args, kwargs)
        self._alive += outputs + operands
        self.read.update(map(storage_of, operands))
        if outputs:
            self.written.update(map(storage_of, outputs))
            self.steps.append((outputs[0].numel(), _flops(name, args, outputs[0], operands)))
            self._note_origin(operator, args, kwargs, outputs)
        return result

    def _note_origin(self, operator: Any, args: Any, kwargs: Any, outputs: list[Any]) -> None:
        name = name_of(operator)
        if torch.Tag.nondeterministic_seeded in operator.tags and _draws(operator, args, kwargs):
            self.random_operator = name
            origin: Origin | None = _drawn(name.removesuffix("_like"), args)
        else:
            origin = self._derived(name, args, kwargs, operands_of(operator, args, kwargs))
        for output in outputs:
            partial = output.numel() * output.element_size() < output.untyped_storage().nbytes()
            before = self.origins.get(storage_of(output))
            if partial and before:
                self.origins[storage_of(output)] = replace(before, reshaped=True)
            elif origin:
                self.origins[storage_of(output)] = (
                    replace(origin, reshaped=True) if partial else origin
                )
            else:
                self.origins.pop(storage_of(output), None)

    def _derived(self, name: str, args: Any, kwargs: Any, operands: list[Any]) -> Origin | None:
        random = [operand for operand in operands if storage_of(operand) in self.origins]
        if not random:
            return None
        source = max(random, key=torch.numel)
        origin = self.origins[storage_of(source)]
        if name in COPIES:
            return origin
        other = next((value for value in args[:2] if value is not source), None)
        name = name.rstrip("_")
        if name == "mul" and isinstance(other, torch.Tensor) and other.dim() == 0:
            return origin  # a random scale, and scales are what the gate varies
        if isinstance(other, int | float) and args[0] is source and not kwargs and other:
            lines = {
                "mul": (other, 0),
                "div": (1 / other, 0),
                "add": (1, other),
                "sub": (1, -other),
            }
            if name in lines:
                return _scaled(origin, *lines[name])
        return replace(origin, reshaped=True)


def _draws(operator: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Attention and recurrent operators are tagged as random, but are only with dropout."""
    names = [argument.name for argument in operator._schema.arguments]
    given = dict(zip(names, args, strict=False)) | kwargs
    if any(given.get(name) is False for name in ("train", "training")):
        return False
    return all(given.get(name, 0) > 0 for name in ("dropout_p", "dropout") if name in names)


def _drawn(name: str, args: Any) -> Origin:
    numbers = [value for value in args if isinstance(value, int | float)]
    first, second, *_ = numbers + [0, 1][len(numbers) :]
    if name in ("rand", "uniform_"):
        return Origin("uniform", first, second)
    if name in ("randn", "normal_"):
        return Origin("normal", first, second)
    if name == "randint":
        return Origin("integers", numbers[0] if len(numbers) > 1 else 0, numbers[-1] - 1)
    return Origin("uniform", 0, 1, reshaped=True)


def _scaled(origin: Origin, scale: float, shift: float) -> Origin:
    first = origin.first * scale + shift
    if origin.kind == "normal":
        return replace(origin, first=first, second=origin.second * abs(scale))
    second = origin.second * scale + shift
    gaps = origin.kind == "integers" and abs(scale) != 1
    return Origin(origin.kind, min(first, second), max(first, second), origin.reshaped or gaps)


def _flops(name: str, args: Any, output: Any, operands: list[Any]) -> int:
    """What a plain kernel would do, with a thread for each output."""
    count: int = output.numel()
    if name == "convolution":
        return 2 * count * int(args[1].numel() // output.shape[1])
    if name in PRODUCTS:
        return 2 * count * int(args[PRODUCTS[name]].shape[-1])
    if "pool" in name and "adaptive" not in name:
        window = list(args[1]) * (1 if len(args[1]) > 1 else 3 if "3d" in name else 2)
        return 2 * count * int(math.prod(window))
    return max([count, *map(torch.numel, operands)])
