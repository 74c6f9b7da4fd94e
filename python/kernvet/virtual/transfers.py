"""Host twins of device tensors, and the copies between the two."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch

# Copies `size` bytes: (to, from, size).
Mover = Callable[[int, int, int], None]

# Each piece is a round trip to the device. With more than this, a read takes in the gaps too.
MOST_PIECES_READ = 256


def pieces(tensor: Any) -> tuple[list[int], int]:
    """The offsets of a tensor's unbroken stretches of memory, and their length, in bytes."""
    if tensor.numel() == 0:
        return [], 0
    width = tensor.element_size()
    length = width
    outer: list[range] = []
    for stride, extent in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        step = stride * width
        if extent > 1 and not outer and step <= length:
            length += (extent - 1) * step
        elif extent > 1:
            outer.append(range(0, extent * step, step))
    return [sum(steps) for steps in itertools.product(*outer)], length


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
    offsets, length = pieces(device)
    if len(offsets) > MOST_PIECES_READ:
        offsets, length = [0], max(offsets) + length
    to, source = host.data_ptr(), device.data_ptr()
    for offset in offsets:
        move(to + offset, source + offset, length)


def upload(device: Any, host: Any, move: Mover) -> None:
    """Never touches a gap, which the checkers would take for a store."""
    offsets, length = pieces(device)
    to, source = device.data_ptr(), host.data_ptr()
    for offset in offsets:
        move(to + offset, source + offset, length)


class Twins:
    """Makes host tensors, with no values yet, that overlap just as their device tensors do."""

    def __init__(self) -> None:
        self.storages: dict[int, Any] = {}

    def of(self, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        if storage._cdata not in self.storages:
            self.storages[storage._cdata] = torch.UntypedStorage(storage.nbytes(), device="cpu")
        twin = torch.empty(0, dtype=tensor.dtype, device="cpu")
        twin.set_(
            self.storages[storage._cdata], tensor.storage_offset(), tensor.shape, tensor.stride()
        )
        torch._C._set_conj(twin, tensor.is_conj())
        torch._C._set_neg(twin, tensor.is_neg())
        return twin
