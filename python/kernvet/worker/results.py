"""From what a kernel returns to the judge's buffers. Nothing of the result's own is called."""

import collections
import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kernvet.dtypes import PACKED, THEIR_NAMES
from kernvet.errors import Faulty, Overwritten, WrongDtype, WrongShape

# To, from and bytes, on whatever device.
Copy = Callable[[int, int, int], None]

# Values, each with the name of its output.
Named = list[tuple[str, Any]]

WRITTEN = ("out", "zeroed", "inout")

WATCHED_RESULTS = 4
WATCHED_BYTES = 1 << 14


def pair_up(result: object, roles: dict[str, str]) -> Named:
    """Each returned value, with the name of its output."""
    if result is None or type(result).__name__ == "CompiledKernel":  # what a Triton launch gives
        return []
    if isinstance(result, tuple):
        values = list(tuple.__iter__(result))  # not a subclass's own
    else:
        values = list.copy(result) if isinstance(result, list) else [result]
    names = [name for name, role in roles.items() if role == "out"]
    if len(names) != len(values):
        names = [name for name, role in roles.items() if role in WRITTEN]
    if len(names) != len(values):
        raise Faulty(f"it returns {len(values)} values for the outputs {', '.join(names)}")
    return list(zip(names, values, strict=True))


def assign(buffer: Any, value: Any, name: str) -> None:
    """For the problem's own code, and for NumPy: converts the type, and accepts a number."""
    value = (
        buffer.new_tensor(value)
        if hasattr(buffer, "new_tensor") and not hasattr(value, "detach")
        else value
    )
    if str(getattr(value, "dtype", "")) == f"torch.{THEIR_NAMES[PACKED]}":
        from kernvet import quantised  # needs PyTorch

        value = quantised.decode(value, buffer.dtype, buffer.shape)
    sizes = [[size for size in getattr(v, "shape", ()) if size != 1] for v in (value, buffer)]
    if sizes[0] != sizes[1]:
        raise WrongShape(f"it returns the shape {sizes[0]} for {name}, not {list(buffer.shape)}")
    buffer[...] = value.reshape(buffer.shape) if hasattr(value, "reshape") else value


def check_tensor(value: Any, buffer: Any, name: str) -> None:
    import torch

    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        lazy = ": a subclass could put off its work" if isinstance(value, torch.Tensor) else ""
        raise Faulty(f"it returns a {type(value).__name__} for {name}, not a plain tensor{lazy}")
    faults = {"device": Faulty, "dtype": WrongDtype, "shape": WrongShape, "layout": Faulty}
    for what, fault in faults.items():
        got, wanted = (getattr(torch._C.TensorBase, what).__get__(t) for t in (value, buffer))
        if got != wanted:
            raise fault(f"it returns the {what} {got} for {name}, not {wanted}")


@dataclass
class Watched:
    tensor: Any  # keeps its memory from being given out again
    name: str
    address: int
    size: int
    contents: bytes | None = None


class Courier:
    """Delivers tensors, and sees to it that a later call does not change an earlier result."""

    def __init__(self, copy: Copy) -> None:
        self.copy = copy
        self.watched: collections.deque[Watched] = collections.deque(maxlen=WATCHED_RESULTS)

    def deliver(self, value: Any, name: str, buffers: dict[str, Any]) -> None:
        import torch

        # The C type's methods cannot be replaced, as those of torch.Tensor can.
        plain, buffer = torch._C.TensorBase, buffers[name]
        with torch._C.DisableTorchFunction():
            check_tensor(value, buffer, name)
            if plain.numel(value) == 0:
                return
            dense = plain.is_contiguous(value) and not plain.is_neg(value)
            if not (dense and plain.is_contiguous(buffer)):
                plain.copy_(buffer, value)
                return
            address, size = plain.data_ptr(value), plain.numel(value) * plain.element_size(value)
            if address != plain.data_ptr(buffer):
                self.copy(plain.data_ptr(buffer), address, size)
            spans = ((plain.data_ptr(b), b.untyped_storage().nbytes()) for b in buffers.values())
            if not any(start <= address < start + length for start, length in spans):
                self.watched.append(Watched(value, name, address, min(size, WATCHED_BYTES)))

    def look_again(self) -> None:
        """Runs between calls, where reading the device does not count as the kernel's doing."""
        for watched in self.watched:
            contents = ctypes.create_string_buffer(watched.size)
            self.copy(ctypes.addressof(contents), watched.address, watched.size)
            if watched.contents not in (None, contents.raw):
                raise Overwritten(
                    f"the tensor returned for {watched.name} was overwritten by a later call\n"
                    "return a new tensor, or a clone of the one that is kept"
                )
            watched.contents = contents.raw
