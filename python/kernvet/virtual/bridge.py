"""The Python half of native/thin/: PyTorch's operators, and pybind11's rules for arguments."""

from __future__ import annotations

import builtins
import ctypes
import functools
import numbers
import types
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from kernvet import lacks
from kernvet.errors import Faulty, Unsupported

ENTRY = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object)
DESTRUCTOR = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)

# As c10::ScalarType numbers them.
TYPES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])),
    **{5: torch.float16, 6: torch.float32, 7: torch.float64, 11: torch.bool, 15: torch.bfloat16},
    **{23: torch.float8_e5m2, 24: torch.float8_e4m3fn, 25: torch.float8_e5m2fnuz},
    **{26: torch.float8_e4m3fnuz, 27: torch.uint16, 28: torch.uint32, 29: torch.uint64},
    **{44: torch.float8_e8m0fnu, 45: torch.float4_e2m1fn_x2},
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


def lack(name: str) -> None:
    lacks.stop(Unsupported(f"it uses {name}, which the virtual device's PyTorch lacks"))


def show(tensor: Any) -> str:
    return str(tensor)


# What the caching allocator's raw_alloc has given out, by address.
held_memory: dict[int, Any] = {}


def hold_memory(tensor: Any) -> None:
    held_memory[tensor.data_ptr()] = tensor


def release_memory(address: int) -> None:
    if held_memory.pop(address, None) is None and address:
        raise RuntimeError(f"invalid device pointer: {address:#x}")


def require(condition: bool, value: Any) -> Any:
    if not condition:
        raise TypeError(f"a {type(value).__name__} does not convert")
    return value


def is_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor)


def as_tensor(value: Any) -> Any:
    return require(is_tensor(value), value)


def as_type_number(value: Any) -> int:
    return TYPE_NUMBERS[value]


def as_device_name(value: Any) -> str:
    return str(require(isinstance(value, torch.device), value))


def as_truth(value: Any) -> bool:
    return bool(require(hasattr(type(value), "__bool__"), value))


def as_integer(value: Any, bits: int, is_signed: bool) -> int:
    number = int(require(hasattr(value, "__int__") and not isinstance(value, float), value))
    lowest = -(1 << bits - 1) if is_signed else 0
    require(lowest <= number < lowest + (1 << bits), value)
    return number - (1 << 64) if number >= 1 << 63 else number


def as_real(value: Any) -> float:
    return float(require(hasattr(value, "__float__"), value))


def as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    return bytes(require(isinstance(value, bytes | bytearray), value))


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
        unnamed = self.count - len(self.parameters)  # a method's instance, or else all or none
        for name, *default in self.parameters[max(len(values) - unnamed, 0) :]:
            values += [unused.pop(name)] if name in unused else default
        return values if len(values) == self.count and not unused else None


def make_overload(entry: int, function: int, count: int, extras: tuple[Any, ...]) -> Overload:
    return Overload(ENTRY(entry), function, count, [extra for extra in extras if extra])


class Function:
    def __init__(self, name: str, *overloads: Overload) -> None:
        self.__name__ = name
        self.overloads = list(overloads)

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


class Method(Function):
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def define(owner: Any, name: str, overload: Overload) -> None:
    if not isinstance(vars(owner).get(name), Function):
        setattr(owner, name, Method(name) if isinstance(owner, type) else Function(name))
    vars(owner)[name].overloads.append(overload)


def define_class(module: types.ModuleType, name: str) -> type:
    made = type(name, (), {"__module__": module.__name__})
    setattr(module, name, made)
    return made


def define_property(owner: type, name: str, *accessors: Overload) -> None:
    read, *write = (Function(name, accessor) for accessor in accessors)
    setattr(owner, name, property(read, write[0] if write else None))


def own(instance: Any, address: int, destructor: int) -> None:
    instance._kernvet_address = address
    weakref.finalize(instance, DESTRUCTOR(destructor), address).atexit = False


class Library:
    """One TORCH_LIBRARY block. `key` is the dispatch key of a TORCH_LIBRARY_IMPL, or empty."""

    def __init__(self, space: str, key: str, block: Overload) -> None:
        self.space, self.key, self.block = space, key, block
        self.registered: Any = None

    def register(self) -> None:
        self.registered = torch.library.Library(self.space, "FRAGMENT")
        Function("TORCH_LIBRARY", self.block)(id(self))

    def declare(self, schema: str) -> None:
        self.registered.define(schema)

    def define(self, name: str, key: str, signature: str, overload: Overload) -> None:
        self.declare(name if "(" in name else name + signature)
        self.implement(name.partition("(")[0].strip(), key, signature, overload)

    def implement(self, name: str, key: str, signature: str, overload: Overload) -> None:
        name = name.rpartition("::")[2]
        packet, _, form = name.partition(".")
        function = Function(name, overload)

        def call(*given: Any, **keywords: Any) -> Any:
            """The dispatcher leaves out the arguments that have their default values."""
            operator = getattr(getattr(getattr(torch.ops, self.space), packet), form or "default")
            rest = operator._schema.arguments[len(given) :]
            return function(*given, *(keywords.get(each.name, each.default_value) for each in rest))

        self.registered.impl(name, call, key or self.key or "CompositeImplicitAutograd")


# Each one's operators last as long as it does.
libraries: list[Library] = []


def note_library(space: str, key: str, block: Overload) -> None:
    libraries.append(Library(space, key, block))


@functools.cache
def open_library(path: Path) -> ctypes.PyDLL:
    """Registers its operators: those that are declared, before any is implemented."""
    known = len(libraries)
    opened = ctypes.PyDLL(str(path))
    for library in sorted(libraries[known:], key=lambda library: bool(library.key)):
        library.register()
    return opened


def load(name: str, path: Path) -> types.ModuleType:
    library = open_library(path)
    if not hasattr(library, "kernvet_initialize"):
        raise Faulty(f"the extension {name} has neither `functions` nor a PYBIND11_MODULE")
    module = types.ModuleType(name)
    module.__file__ = str(path)
    library.kernvet_initialize.restype = ctypes.py_object
    if error := library.kernvet_initialize(ctypes.py_object(module)):
        raise error
    return module
