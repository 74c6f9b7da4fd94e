"""Host twins of device tensors, and the copies between the two."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from kernvet.virtual.runtime import Runtime

# Copies `size` bytes: (to, from, size).
Mover = Callable[[int, int, int], None]

# Each piece is a round trip to the device. With more than this, a read takes in the gaps too.
MOST_PIECES_READ = 256
LARGEST_SCATTERED_STEP = 4096  # beyond this, sending the gaps costs more than a round trip
SMALLEST_POOLED = 1 << 20  # as in src/contract/device.h


def pieces(tensor: Any) -> tuple[list[range], int]:
    """The length of its unbroken stretches, and ranges whose sums are their offsets, in bytes."""
    if tensor.numel() == 0:
        return [range(0)], 0
    width = tensor.element_size()
    length = width
    outer: list[range] = []
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        step = stride * width
        if extent > 1 and not outer and step <= length:
            length += (extent - 1) * step
        elif extent > 1 and outer and step == outer[-1].stop:
            outer[-1] = range(0, extent * step, outer[-1].step)
        elif extent > 1:
            outer.append(range(0, extent * step, step))
    return outer, length


def offsets(ranges: list[range]) -> Iterator[int]:
    return map(sum, itertools.product(*ranges))


def span(tensor: Any) -> tuple[int, int]:
    """The address of its first element, and the bytes from there to the end of its last."""
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), (last + 1) * tensor.element_size() if tensor.numel() else 0


def is_dense(tensor: Any) -> bool:
    """Whether its elements fill one stretch of memory, each once, in any order."""
    expected = 1
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if extent > 1 and stride != expected:
            return False
        expected *= extent
    return True


def download(host: Any, device: Any, move: Mover) -> None:
    """Both have the same shape and strides."""
    ranges, length = pieces(device)
    if math.prod(map(len, ranges)) > MOST_PIECES_READ:
        ranges, length = [], span(device)[1]
    to, source = host.data_ptr(), device.data_ptr()
    for offset in offsets(ranges):
        move(to + offset, source + offset, length)


def upload(device: Any, host: Any, move: Mover) -> None:
    """Never touches a gap, which the checkers would take for a store."""
    ranges, length = pieces(device)
    to, source = device.data_ptr(), host.data_ptr()
    for offset in offsets(ranges):
        move(to + offset, source + offset, length)


def write(device: Any, host: Any, runtime: Runtime) -> None:
    """Uploads an operator's result. Small, evenly spaced pieces go together, as for `x[::2]`."""
    ranges, length = pieces(device)
    if not ranges or ranges[0].step > LARGEST_SCATTERED_STEP or not length:
        upload(device, host, runtime.library_write)
        return
    to, source = device.data_ptr(), host.data_ptr()
    for offset in offsets(ranges[1:]):
        runtime.library_scatter(to + offset, source + offset, length, ranges[0])


class Twins:
    """Makes host tensors that overlap just as their device tensors do.

    A twin has no values until it is downloaded. If the runtime is given, the twin of a pooled
    tensor is the same memory, and a transfer between the two only tells the device of the access.
    """

    def __init__(self, runtime: Runtime | None = None) -> None:
        self.has_pool = bool(runtime and runtime.has_pool)
        self.storages: dict[int, Any] = {}

    def storage_for(self, tensor: Any, is_overwritten: bool) -> Any:
        storage = tensor.untyped_storage()
        size = storage.nbytes()
        if self.has_pool and size >= SMALLEST_POOLED:
            overwrites = is_overwritten and tensor.nbytes == size and is_dense(tensor)
            pooled = torch.ops.kernvet.open_pooled(storage.data_ptr(), size, overwrites)
            if pooled is not None:
                return pooled.untyped_storage()
        return torch.UntypedStorage(size, device="cpu")

    def of(self, tensor: Any, *, is_overwritten: bool = False) -> Any:
        storage = tensor.untyped_storage()
        if storage._cdata not in self.storages:
            self.storages[storage._cdata] = self.storage_for(tensor, is_overwritten)
        twin = torch.empty(0, dtype=tensor.dtype, device="cpu")
        twin.set_(
            self.storages[storage._cdata], tensor.storage_offset(), tensor.shape, tensor.stride()
        )
        torch._C._set_conj(twin, tensor.is_conj())
        torch._C._set_neg(twin, tensor.is_neg())
        return twin
