"""A launch of a compiled Triton kernel. It does in Python what Triton's generated C module does."""

from __future__ import annotations

import ctypes
import math
import operator
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.runtime import _allocation

from kernvet.virtual.triton_calls import (
    LAUNCH_CLUSTER_DIMENSION,
    LAUNCH_COOPERATIVE,
    WARP_LANES,
    DriverCalls,
    LaunchAttribute,
    LaunchConfig,
)


def pack_integer(value: Any) -> bytes:
    """The driver reads as many bytes as the parameter has, and the low ones come first."""
    return (operator.index(value) % 2**64).to_bytes(8, "little")


def pack_float(kind: str, value: float) -> bytes:
    if kind in ("fp64", "fp16"):
        return struct.pack("d" if kind == "fp64" else "e", value)
    single = bytes(ctypes.c_float(value))
    return single[2:] if kind == "bf16" else single


def flatten(kinds: Iterable[Any], values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The arguments that reach the kernel, each with its type."""
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from flatten(kind, value)
        elif kind != "constexpr":
            yield kind, value


class Launcher:
    def __init__(self, calls: DriverCalls, source: Any, metadata: Any) -> None:
        self.calls = calls
        self.kinds = list(source.signature.values())
        self.metadata = metadata
        attributes = []
        if metadata.launch_cooperative_grid:
            attributes.append(LaunchAttribute(LAUNCH_COOPERATIVE, (1,)))
        if metadata.num_ctas != 1:
            attributes.append(LaunchAttribute(LAUNCH_CLUSTER_DIMENSION, (metadata.num_ctas, 1, 1)))
        self.attributes = (LaunchAttribute * len(attributes))(*attributes)

    def pack_pointer(self, value: Any, position: int) -> bytes:
        if value is None or isinstance(value, int):
            return pack_integer(value or 0)
        address = value.data_ptr()
        if (
            address
            and not getattr(value, "is_cuda", False)
            and not self.calls.is_reachable(address)
        ):
            raise ValueError(
                f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)"
            )
        return pack_integer(address)

    def pack_arguments(self, arguments: Iterable[Any]) -> Iterator[bytes]:
        layouts = iter(self.metadata.tensordesc_meta or ())
        for position, (kind, value) in enumerate(flatten(self.kinds, arguments)):
            if kind.startswith("*"):
                yield self.pack_pointer(value, position)
            elif kind.startswith("tensordesc"):
                # A tensor map on sm_90, and before that a pointer; then sizes and strides.
                first, *sizes = make_tensordesc_arg(value, next(layouts, None))
                yield first if isinstance(first, bytes) else self.pack_pointer(first, position)
                yield from map(pack_integer, sizes)
            elif kind.startswith(("f", "bf")):
                yield pack_float(kind, value)
            else:
                yield pack_integer(value)

    def allocate_scratch(self, blocks: int, stream: int) -> list[Any]:
        """What the two hidden parameters at the end point to."""
        metadata = self.metadata
        needs = (
            (_allocation._allocator, metadata.global_scratch_size, metadata.global_scratch_align),
            (
                _allocation._profile_allocator,
                metadata.profile_scratch_size,
                metadata.profile_scratch_align,
            ),
        )
        return [
            allocator.get()(blocks * size, alignment, stream) if size else None
            for allocator, size, alignment in needs
        ]

    def __call__(
        self,
        grid_x: int,
        grid_y: int,
        grid_z: int,
        stream: int,
        function: int,
        packed_metadata: tuple[int, int, int],
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *arguments: Any,
    ) -> None:
        warps, cluster_blocks, shared_bytes = packed_metadata
        grid = tuple(map(operator.index, (grid_x * cluster_blocks, grid_y, grid_z)))
        if max(grid) >= 2**31:
            raise OverflowError("signed integer is greater than maximum")
        scratch = self.allocate_scratch(math.prod(grid), stream)
        if enter_hook is not None:
            enter_hook(launch_metadata)
        parameters = [*self.pack_arguments(arguments)]
        parameters += [self.pack_pointer(buffer, -1) for buffer in scratch]
        if math.prod(grid) > 0:
            block = (WARP_LANES * warps, 1, 1)
            config = LaunchConfig(
                grid, block, shared_bytes, stream, self.attributes, len(self.attributes)
            )
            self.calls.launch(config, function, parameters)
        if exit_hook is not None:
            exit_hook(launch_metadata)
