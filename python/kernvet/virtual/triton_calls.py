"""The CUDA driver calls that Triton needs, made on the stand-in runtime through ctypes.

The methods that Triton calls have the names and results of those in its own C module.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from ctypes import byref, c_char_p, c_int, c_uint, c_uint64, c_void_p
from pathlib import Path

from triton.runtime.errors import PTXASError

WARP_LANES = 32

# The numbers below are those of the enumerations in cuda.h.
DEVICE_ATTRIBUTES = {
    "max_shared_mem": 97,
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}
FUNCTION_MAX_THREADS = 0
FUNCTION_LOCAL_BYTES = 3
FUNCTION_REGISTERS = 4
FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8
FUNCTION_LARGE_CLUSTERS = 14
LAUNCH_COOPERATIVE = 2
LAUNCH_CLUSTER_DIMENSION = 4
L2_PROMOTION_128_BYTES = 2

TENSOR_MAP_BYTES = 128


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("attribute_count", c_uint),
    )


class PointerAttributes(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("device", c_int),
        ("device_pointer", c_void_p),
        ("host_pointer", c_void_p),
        ("reserved", c_uint64 * 8),
    )


class Refused(PTXASError):  # type: ignore[misc]
    def __init__(self, ptx: bytes) -> None:
        super().__init__("ptxas refuses the kernel")
        self.ptx = ptx


class Properties(Mapping[str, int]):
    """Asks for each when it is read, so the device knows who depends on its multiprocessors."""

    def __init__(self, calls: DriverCalls, device: int) -> None:
        self.calls = calls
        self.device = device

    def __getitem__(self, name: str) -> int:
        return self.calls.ask("cuDeviceGetAttribute", DEVICE_ATTRIBUTES[name], self.device)

    def __iter__(self) -> Iterator[str]:
        return iter(DEVICE_ATTRIBUTES)

    def __len__(self) -> int:
        return len(DEVICE_ATTRIBUTES)


class DriverCalls:
    def __init__(self, runtime: Path) -> None:
        self.library = ctypes.CDLL(str(runtime))
        # An autotuner passes over what ptxas refuses. Anywhere else that is a fault of the build.
        self.is_tuning = False

    def call(self, name: str, *arguments: object) -> None:
        status = getattr(self.library, name)(*arguments)
        if status:
            text = c_char_p()
            self.library.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"Triton Error [CUDA]: {(text.value or b'').decode()}")

    def ask(self, name: str, *arguments: object) -> int:
        answer = c_int()
        self.call(name, byref(answer), *arguments)
        return answer.value

    def get_device_properties(self, device: int) -> Mapping[str, int]:
        return Properties(self, device)

    def load_module(self, ptx: bytes) -> c_void_p:
        if self.is_tuning and self.ask("kernvetTryModule", ptx):
            raise Refused(ptx)
        module = c_void_p()
        self.call("cuModuleLoadData", byref(module), ptx)
        return module

    def load_binary(
        self, name: str, ptx: bytes, shared_bytes: int, device: int
    ) -> tuple[int | None, int | None, int, int, int]:
        """The module, the function, its registers, its spilled words, and its most threads."""
        module, function = self.load_module(ptx), c_void_p()
        self.call("cuModuleGetFunction", byref(function), module, name.encode())
        self.call("cuFuncSetAttribute", function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, shared_bytes)
        self.call("cuFuncSetAttribute", function, FUNCTION_LARGE_CLUSTERS, 1)
        registers, local_bytes, threads = (
            self.ask("cuFuncGetAttribute", attribute, function)
            for attribute in (FUNCTION_REGISTERS, FUNCTION_LOCAL_BYTES, FUNCTION_MAX_THREADS)
        )
        return module.value, function.value, registers, local_bytes // 4, threads

    def set_printf_fifo_size(self, size: int) -> None:
        """The virtual GPU prints at once, so there is no buffer to enlarge."""

    def fill_tma_descriptor(
        self,
        address: int,
        swizzle: int,
        element_bytes: int,
        element_type: int,
        box: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[int],
        fills_nan: int,
    ) -> bytes:
        """A tensor map. Triton lists the contiguous dimension last, and the driver first."""
        rank = len(box)
        storage = ctypes.create_string_buffer(2 * TENSOR_MAP_BYTES)
        aligned = ctypes.addressof(storage) + -ctypes.addressof(storage) % TENSOR_MAP_BYTES
        self.call(
            "cuTensorMapEncodeTiled",
            c_void_p(aligned),
            element_type,
            rank,
            c_void_p(address),
            (c_uint64 * rank)(*reversed(shape)),
            (c_uint64 * rank)(*(element_bytes * stride for stride in reversed(strides[:-1]))),
            (c_uint * rank)(*reversed(box)),
            (c_uint * rank)(*[1] * rank),
            0,  # not interleaved
            swizzle,
            L2_PROMOTION_128_BYTES,
            fills_nan,
        )
        return ctypes.string_at(aligned, TENSOR_MAP_BYTES)

    def is_reachable(self, address: int) -> bool:
        """Whether a kernel may be given this address, as one of device or pinned memory may."""
        attributes = PointerAttributes()
        self.call("cudaPointerGetAttributes", byref(attributes), c_void_p(address))
        return bool(attributes.device_pointer)

    def launch(self, config: LaunchConfig, function: int, parameters: Sequence[bytes]) -> None:
        pointers = (c_char_p * len(parameters))(*parameters)
        self.call("cuLaunchKernelEx", byref(config), c_void_p(function), pointers, None)
