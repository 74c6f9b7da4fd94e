"""A session's default generator for `cuda`, which is apart from the CPU's, as on a GPU.

Tests fit their tolerances to what a seed gives on a GPU, so the usual distributions are drawn as
PyTorch draws them there: each resident thread has a Philox sequence, and makes four values in each
round. That is also many times as fast as the CPU's generator. Any other operator gets the CPU's,
seeded from this one's state.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Iterator
from typing import Any

import torch

from kernvet.virtual import transfers
from kernvet.virtual.products import HALVES, Kernel
from kernvet.virtual.runtime import Runtime

STATE = struct.Struct("=QQ")  # the seed and the offset
BLOCK_THREADS = 256
ROUND_VALUES = 4
WIDEST_RANGE = 1 << 28  # of integers that are made of 32 bits
BITS, UNIFORM, NORMAL = range(3)
FLOATS = (*HALVES, torch.float32)


class PhiloxStep(ctypes.Structure):
    """As in src/cudart/vendor/philox.h."""

    _fields_ = (
        ("seed", ctypes.c_uint64),
        ("offset", ctypes.c_uint64),
        ("threads", ctypes.c_uint32),
        ("distribution", ctypes.c_uint32),
        ("scale", ctypes.c_float),
        ("shift", ctypes.c_float),
    )


class Generator(torch.Generator):  # type: ignore[misc]
    def serve(self, runtime: Runtime) -> Generator:
        self.runtime = runtime
        return self.manual_seed(torch.initial_seed())

    def manual_seed(self, seed: int) -> Generator:
        super().manual_seed(seed)
        self.offset = 0
        return self

    def seed(self) -> int:
        return int(self.manual_seed(super().seed()).initial_seed())

    def get_offset(self) -> int:
        return self.offset

    def set_offset(self, offset: int) -> Generator:
        if offset % ROUND_VALUES:
            raise RuntimeError("offset must be a multiple of 4")
        self.offset = offset
        return self

    def get_state(self) -> Any:
        state = STATE.pack(self.initial_seed(), self.offset)
        return torch.tensor(list(state), dtype=torch.uint8, device="cpu")

    def set_state(self, state: Any) -> Generator:
        if state.dtype != torch.uint8 or state.numel() != STATE.size:
            raise RuntimeError("RNG state is wrong size")
        seed, offset = STATE.unpack(bytes(state.tolist()))
        return self.manual_seed(seed).set_offset(offset)

    @functools.cached_property
    def resident_threads(self) -> int:
        card = torch.cuda.get_device_properties(0)
        return int(card.multi_processor_count * card.max_threads_per_multi_processor)

    def drive(self, kernel: Kernel, given: dict[str, Any]) -> Kernel:
        """Makes a random operator's kernel draw from this generator, unless it is given another."""
        chosen = given.get("generator")
        if chosen is not None and chosen._cdata != self._cdata:
            return kernel
        aten = torch.ops.aten
        fill, types = {
            aten.normal_.default: (self.fill_normal, FLOATS),
            aten.uniform_.default: (self.fill_uniform, FLOATS),
            getattr(aten.random_, "from"): (self.fill_integers, (torch.int32, torch.int64)),
        }.get(kernel, (None, ()))

        def run(*arguments: Any, **keywords: Any) -> Any:
            if "generator" in keywords:
                keywords["generator"] = None
            if fill and arguments[0].dtype in types and not arguments[0].is_meta:
                tensor, *parameters = arguments
                kernel(tensor.new_empty(0), *parameters)  # which checks them
                if tensor.numel() and transfers.is_dense(tensor) and fill(tensor, *parameters):
                    return tensor
            return self.run_on_cpu(kernel, *arguments, **keywords)

        return run

    def run_on_cpu(self, kernel: Kernel, *arguments: Any, **keywords: Any) -> Any:
        cpu = torch.default_generator
        theirs = cpu.get_state()
        try:
            ours = cpu.manual_seed(hash((self.initial_seed(), self.offset))).get_state()
            result = kernel(*arguments, **keywords)
            if not torch.equal(cpu.get_state(), ours):  # attention draws only for dropout
                self.offset += ROUND_VALUES
            return result
        finally:
            cpu.set_state(theirs)

    def rounds(self, tensor: Any, draw: PhiloxStep) -> Iterator[tuple[Any, Any]]:
        """Yields each round's part of the tensor, in the order of memory, and its values."""
        flat = tensor.as_strided([tensor.numel()], [1])
        draw.threads = min(len(flat) + -len(flat) % BLOCK_THREADS, self.resident_threads)
        dtype = torch.uint32 if draw.distribution == BITS else torch.float32
        values = torch.empty(ROUND_VALUES * draw.threads, dtype=dtype)
        for part in flat.split(len(values)):
            draw.seed, draw.offset = self.initial_seed(), self.offset
            self.offset += ROUND_VALUES
            self.runtime.call("kernvetLibraryDraw", values.data_ptr(), ctypes.byref(draw))
            yield part, values[: len(part)]

    def fill_normal(self, tensor: Any, mean: float = 0, deviation: float = 1) -> bool:
        draw = PhiloxStep(distribution=NORMAL, scale=deviation, shift=mean)
        for part, values in self.rounds(tensor, draw):
            part.copy_(values)
        return True

    def fill_uniform(self, tensor: Any, low: float = 0, high: float = 1) -> bool:
        ends = torch.tensor([low, high], dtype=tensor.dtype)
        low, high = ends.tolist()
        draw = PhiloxStep(distribution=UNIFORM, scale=float(ends[1] - ends[0]), shift=low)
        for part, values in self.rounds(tensor, draw):
            if part.copy_(values).amax() >= high:
                part.masked_fill_(part == high, low)
        return True

    def fill_integers(self, tensor: Any, low: int, high: int | None) -> bool:
        if high is None or high - low >= WIDEST_RANGE:
            return False
        for part, values in self.rounds(tensor, PhiloxStep(distribution=BITS)):
            part.copy_(values.long().remainder_(high - low).add_(low))
        return True
