"""The judge's buffers and scalars as Python values, with no copy."""

import ctypes
import struct
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernvet import autotune
from kernvet.dtypes import PACKED, QUANTISED, THEIR_NAMES
from kernvet.errors import Unsupported
from kernvet.worker.job import Job

STRUCT_CODES = {
    **{"f64": "d", "f32": "f", "f16": "e", "bf16": "H", "bool": "?"},
    **{"i64": "q", "i32": "i", "i16": "h", "i8": "b"},
    **{"u64": "Q", "u32": "I", "u16": "H", "u8": "B"},
    **dict.fromkeys(QUANTISED, "B"),
}

# From an address, extents, strides in elements, and a type.
Wrap = Callable[[int, list[int], list[int], str], Any]


def element_bytes(kind: str) -> int:
    return struct.calcsize(STRUCT_CODES[kind])


def scalar(bits: int, kind: str) -> Any:
    if kind == "bf16":
        bits, kind = (bits & 0xFFFF) << 16, "f32"
    return struct.unpack_from(STRUCT_CODES[kind], bits.to_bytes(8, "little"))[0]


def layout(extent: list[int], stride: list[int], kind: str) -> tuple[list[int], list[int]]:
    """Extents and strides as PyTorch counts them: an element of its fp4 type is a pair."""
    if kind != PACKED:
        return extent, stride
    pairs = list(zip(extent, stride, strict=True))
    halved = [size // 2 if step == 1 and size > 1 else size for size, step in pairs]
    return halved, [step // 2 if step > 1 else step for step in stride]


def torch_type(kind: str) -> Any:
    import torch

    if not hasattr(torch, THEIR_NAMES[kind]):
        raise Unsupported(f"PyTorch {torch.__version__} has no {THEIR_NAMES[kind]}")
    return getattr(torch, THEIR_NAMES[kind])


def span_bytes(extent: list[int], stride: list[int], kind: str) -> int:
    """An empty buffer gets an element of its guard band, since no array can be made of nothing."""
    if 0 in extent:
        return element_bytes(kind)
    last = sum((size - 1) * step for size, step in zip(extent, stride, strict=True))
    return (last + 1) * element_bytes(kind)


def host_bytes(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)


class HeldTensors:
    """While code holds a tensor, PyTorch gives its address to no other, and counts its changes.

    The judge's addresses do come back, so such a tensor is passed again, as changed in place.
    """

    def __init__(self) -> None:
        self._tensors: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()

    def renew(self, tensor: Any) -> Any:
        import torch

        def form(each: Any) -> object:
            return each.data_ptr(), each.shape, each.stride(), each.dtype

        held = self._tensors.get(form(tensor))
        if held is None or form(held) != form(tensor):
            self._tensors[form(tensor)] = tensor
            return tensor
        torch.autograd.graph.increment_version(held)
        return held


class Copies:
    """Tensors that stand in for inputs, with their layouts, for code that may overwrite them."""

    ALIGNMENT = 256

    def __init__(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._pairs: list[tuple[Any, Any]] = []

    def of(self, tensor: Any) -> Any:
        """Autograd follows the copy back to the tensor."""
        if 0 in tensor.stride() or tensor.numel() == 0:
            return tensor.clone()
        start = tensor.data_ptr() % self.ALIGNMENT // tensor.element_size()
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        room = tensor.detach().new_empty(start + 1 + sum((n - 1) * step for n, step in steps))
        copy = room.as_strided(tensor.shape, tensor.stride(), start).detach().copy_(tensor)
        self._pairs.append((copy, tensor))
        return copy

    def of_inputs(self, values: dict[str, Any], roles: dict[str, str]) -> dict[str, Any]:
        return {k: self.of(value) if roles[k] == "in" else value for k, value in values.items()}

    def refill(self) -> None:
        """The virtual GPU must see the inputs read within the call. Elsewhere that is timed."""
        for copy, tensor in self._pairs if self._is_watched else ():
            copy.data.copy_(tensor.data)


def open_numpy() -> Wrap:
    import numpy

    def wrap(address: int, extent: list[int], stride: list[int], kind: str) -> Any:
        if kind in ("bf16", *QUANTISED):
            raise Unsupported(f"NumPy has no {kind}; write the code with PyTorch")
        memory = host_bytes(address, span_bytes(extent, stride, kind))
        steps = [step * element_bytes(kind) for step in stride]
        return numpy.ndarray(extent, THEIR_NAMES[kind], memory, strides=steps)

    return wrap


def open_host() -> Wrap:
    import torch

    def wrap(address: int, extent: list[int], stride: list[int], kind: str) -> Any:
        memory = host_bytes(address, span_bytes(extent, stride, kind))
        flat = torch.frombuffer(memory, dtype=torch_type(kind))
        return flat.as_strided(extent, stride)

    return wrap


def open_virtual(job: Job) -> Wrap:
    from kernvet import virtual

    prepared, work, runtime = (Path(job.settings[k]) for k in ("prepared", "work", "runtime"))
    architecture = int(job.settings["architecture"])
    virtual.activate(virtual.Setting(prepared, work, runtime, job.path("nvcc"), architecture))
    return lambda address, extent, stride, kind: virtual.wrap(
        address, extent, stride, torch_type(kind)
    )


class DeviceBytes:
    def __init__(self, address: int, size: int) -> None:
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 2,
        }


def open_gpu(job: Job) -> Wrap:
    import torch

    from kernvet import real

    real.activate(Path(job.settings["work"]), job.path("nvcc"), int(job.settings["architecture"]))
    autotune.install(benchmarks=True)
    torch.cuda.set_device(int(job.settings["index"]))
    # PyTorch's own operators would otherwise be less precise than the problem's types.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False

    def wrap(address: int, extent: list[int], stride: list[int], kind: str) -> Any:
        memory = DeviceBytes(address, span_bytes(extent, stride, kind))
        flat = torch.as_tensor(memory, device="cuda").view(torch_type(kind))
        return flat.as_strided(extent, stride)

    return wrap


def open_device(job: Job) -> Wrap:
    if job.settings["arrays"] == "numpy":
        return open_numpy()
    wrap = open_virtual(job) if job.device == "virtual" else None  # before PyTorch's import
    import torch

    torch.set_grad_enabled(False)
    if job.use == "oracle":
        torch.set_default_dtype(torch.float64)
    if job.device == "cpu":
        return open_host()
    return wrap or open_gpu(job)
