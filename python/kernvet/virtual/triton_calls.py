"""The few calls that we make on the stand-in runtime for Triton, beside those of its own driver."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator, Mapping
from ctypes import byref, c_char_p, c_int, c_void_p
from pathlib import Path

# Triton's names for values of CUdevice_attribute.
DEVICE_ATTRIBUTES = {
    "max_shared_mem": 97,
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}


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
        self.library = ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)
        self.knows_version = functools.cache(self._knows_version)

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

    def load_module(self, ptx: bytes) -> None:
        self.call("cuModuleLoadData", byref(c_void_p()), ptx)

    def refuses(self, ptx: bytes) -> bool:
        """Whether the device's ptxas does. Unlike a load that fails, this is no fault."""
        return bool(self.ask("kernvetTryModule", ptx))

    def _knows_version(self, version: str) -> bool:
        """A ptxas that cannot assemble an empty module of some version refuses nothing of it."""
        return self.refuses(f".version {version}\nnonsense\n".encode())
