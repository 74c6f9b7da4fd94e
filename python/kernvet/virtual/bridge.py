"""The Python half of native/thin/: PyTorch's operators, and pybind11's rules for arguments."""

from __future__ import annotations

import builtins
import ctypes
import functools
import numbers
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kernvet.errors import Faulty

ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)

# As c10::ScalarType numbers them.
TYPES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])),
    **{5: torch.float16, 6: torch.float32, 7: torch.float64, 11: torch.bool, 15: torch.bfloat16},
}
TYPE_NUMBERS = {dtype: number for number, dtype in TYPES.items()}


def describe(tensor: Any) -> list[int]:
    if tensor is None:
        return [0, -1, 0, 1, 0, 0, 1, 0, 1]  # an undefined tensor has the sizes [0]
    return [
        *(tensor.data_ptr(), TYPE_NUMBERS.get(tensor.dtype, -1), tensor.is_cuda),
        *(tensor.is_contiguous(), tensor.numel(), tensor.element_size(), tensor.dim()),
        *(number for pair in zip(tensor.shape, tensor.stride(), strict=True) for number in pair),
    ]


@functools.cache
def find_operator(name: str) -> tuple[Any, list[str]]:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    return operator, [
        argument.name for argument in operator._schema.arguments if argument.kwarg_only
    ]


def operate(name: str, values: tuple[Any, ...]) -> Any:
    """`values` has every argument of the schema. C++ is beyond the reach of Python's modes."""
    operator, keywords = find_operator(name)
    count = len(values) - len(keywords)
    with torch._C.DisableTorchFunction():
        return operator(*values[:count], **dict(zip(keywords, values[count:], strict=True)))


def make_tensor(values: list[Any], type_number: int, device: str) -> Any:
    return torch.tensor(values, dtype=TYPES[type_number], device=device)


def synchronize() -> None:
    torch.cuda.synchronize()


def require(condition: bool, value: Any) -> Any:
    if not condition:
        raise TypeError(f"a {type(value).__name__} does not convert")
    return value


def as_tensor(value: Any) -> Any:
    return require(isinstance(value, torch.Tensor), value)


def as_truth(value: Any) -> bool:
    return bool(require(hasattr(type(value), "__bool__"), value))


def as_integer(value: Any, bits: int, is_signed: bool) -> int:
    number = int(require(hasattr(value, "__int__") and not isinstance(value, float), value))
    lowest = -(1 << bits - 1) if is_signed else 0
    require(lowest <= number < lowest + (1 << bits), value)
    return number - (1 << 64) if number >= 1 << 63 else number


def as_real(value: Any) -> float:
    return float(require(hasattr(value, "__float__"), value))


def as_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else require(isinstance(value, str), value)


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral)


def as_list(value: Any, length: int | None = None) -> list[Any]:
    items = list(require(not isinstance(value, (str, bytes, dict)), value))
    require(length in (None, len(items)), value)
    return items


def failure(class_name: str, message: str, on_purpose: bool) -> BaseException:
    error: BaseException = getattr(builtins, class_name)(message)
    vars(error)["kernvet_on_purpose"] = on_purpose  # for worker/blame.py
    return error


@dataclass(frozen=True)
class Overload:
    entry: Any
    function: int
    count: int
    parameters: list[tuple[Any, ...]]  # (name,) or (name, default); empty if none is named

    def arrange(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any] | None:
        values, unused = list(arguments), dict(keywords)
        for name, *default in self.parameters[len(values) :]:
            values += [unused.pop(name)] if name in unused else default
        return values if len(values) == self.count and not unused else None


class Function:
    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.overloads: list[Overload] = []

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        for overload in self.overloads:
            values = overload.arrange(arguments, keywords)
            result = None if values is None else overload.entry(overload.function, values)
            if isinstance(result, BaseException):
                raise result
            if result is not None:
                return result[0]
        given = ", ".join(type(value).__name__ for value in (*arguments, *keywords.values()))
        raise TypeError(
            f"{self.__name__}(): incompatible function arguments. Invoked with: {given}"
        )


def define(module: Any, name: str, entry: int, function: int, count: int, *extras: Any) -> None:
    overload = Overload(ENTRY(entry), function, count, [extra for extra in extras if extra])
    vars(module).setdefault(name, Function(name)).overloads.append(overload)


def load(name: str, path: Path) -> types.ModuleType:
    library = ctypes.PyDLL(str(path))
    if not hasattr(library, "kernvet_initialize"):
        raise Faulty(f"the extension {name} has neither `functions` nor a PYBIND11_MODULE")
    module = types.ModuleType(name)
    module.__file__ = str(path)
    library.kernvet_initialize.restype = ctypes.py_object
    if error := library.kernvet_initialize(ctypes.py_object(module)):
        raise error
    return module
