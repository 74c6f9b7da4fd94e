"""The arguments of a problem: their names, types, extents and values."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from kernvet.dtypes import OUR_NAMES
from kernvet.errors import Unsupported, WrongShape
from kernvet.formats.core.values import Values


@dataclass
class Argument:
    role: str  # in, out, zeroed, inout, scratch or scalar
    type: str
    name: str
    extents: list[str] = field(default_factory=list)  # a tensor of rank 0 has none
    values: Values = field(default_factory=Values)
    strides: list[str] | None = None
    equals: str | None = None  # what a scalar always is


def _underscored(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


class Signature:
    """Arguments in their order, with names that differ from each other and from `reserved`."""

    def __init__(
        self, reserved: Iterable[str], rename: Callable[[str, set[str]], str] = _underscored
    ) -> None:
        self.arguments: list[Argument] = []
        self._taken = set(reserved)
        self._rename = rename

    def add(self, argument: Argument) -> str:
        """Returns the name that it was given, which is an identifier like the one that it had."""
        wanted = re.sub(r"^(?=\d|$)|\W", "_", argument.name, flags=re.ASCII)
        argument.name = self._rename(wanted, self._taken)
        self._taken.add(argument.name)
        self.arguments.append(argument)
        return argument.name

    def generated(self) -> list[str]:
        return [argument.name for argument in self.arguments if argument.values.generated]


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def type_of(dtype: Any, name: str) -> str:
    """Our name for one of PyTorch's types, or for its name."""
    if dtype_name(dtype) not in OUR_NAMES:
        raise Unsupported(f"{name} has the type {dtype_name(dtype)}, which kernvet lacks")
    return OUR_NAMES[dtype_name(dtype)]


def memory_order(tensor: Any) -> list[int]:
    """A tensor's dimensions, the outermost in memory first."""
    return sorted(range(tensor.dim()), key=lambda dimension: -tensor.stride(dimension))


def as_buffer(returned: Any, name: str) -> Any:
    """A result of rank 0 as a buffer of one element. The worker refuses what is no plain tensor."""
    import torch

    if type(returned) is not torch.Tensor:
        return returned
    if returned.dim() > 0:
        raise WrongShape(f"it returns the shape {list(returned.shape)} for {name}, not []")
    return returned.view(1)
