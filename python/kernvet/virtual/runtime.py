"""The stand-in CUDA runtime as Python calls it. Every status is checked."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from typing import TYPE_CHECKING, Any

import torch

from kernvet.errors import Unsupported
from kernvet.virtual import cuda_build, toolchain

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.generator import Generator

NOT_READY = 600
INFER_DIRECTION = 4

CudaError: type[RuntimeError] = getattr(torch, "AcceleratorError", RuntimeError)

PARAMETERS: dict[str, list[Any]] = {
    "cuDeviceGetAttribute": [c_void_p, c_int, c_int],
    "cuDeviceGetName": [c_void_p, c_int, c_int],
    "cudaDeviceGetAttribute": [c_void_p, c_int, c_int],
    "cudaDeviceSynchronize": [],
    "cudaEventCreateWithFlags": [c_void_p, c_uint],
    "cudaEventDestroy": [c_void_p],
    "cudaEventElapsedTime": [c_void_p, c_void_p, c_void_p],
    "cudaEventQuery": [c_void_p],
    "cudaEventRecord": [c_void_p, c_void_p],
    "cudaEventSynchronize": [c_void_p],
    "cudaGetLastError": [],
    "cudaGraphDestroy": [c_void_p],
    "cudaGraphExecDestroy": [c_void_p],
    "cudaGraphInstantiateWithFlags": [c_void_p, c_void_p, c_uint64],
    "cudaGraphLaunch": [c_void_p, c_void_p],
    "cudaMemGetInfo": [c_void_p, c_void_p],
    "cudaMemcpyAsync": [c_void_p, c_void_p, c_size_t, c_int, c_void_p],
    "cudaMemsetAsync": [c_void_p, c_int, c_size_t, c_void_p],
    "cudaRuntimeGetVersion": [c_void_p],
    "cudaSetDevice": [c_int],
    "cudaStreamBeginCapture": [c_void_p, c_int],
    "cudaStreamCreateWithPriority": [c_void_p, c_uint, c_int],
    "cudaStreamEndCapture": [c_void_p, c_void_p],
    "cudaStreamIsCapturing": [c_void_p, c_void_p],
    "cudaStreamQuery": [c_void_p],
    "cudaStreamSynchronize": [c_void_p],
    "cudaStreamWaitEvent": [c_void_p, c_void_p, c_uint],
    "kernvetLibraryAsk": [c_void_p, c_void_p, c_size_t],
    "kernvetLibraryCall": [c_char_p, c_uint64, c_uint64, c_int],
    "kernvetLibraryDraw": [c_void_p, c_void_p],
    "kernvetLibraryKernel": [c_void_p],
    "kernvetLibraryRead": [c_void_p, c_void_p, c_size_t, c_void_p],
    "kernvetLibraryRepeat": [c_void_p, c_size_t, c_size_t],
    "kernvetLibraryScatter": [c_void_p, c_void_p, c_uint, c_uint, c_size_t, c_void_p],
    "kernvetLibrarySkip": [c_void_p, c_size_t],
    "kernvetLibrarySubmit": [c_void_p, c_void_p, c_void_p],
    "kernvetLibraryWrite": [c_void_p, c_void_p, c_size_t, c_void_p],
    "kernvetNoteTensor": [c_void_p, c_int, c_void_p],
    "kernvetNoteUnfollowedCopy": [],
    "kernvetNoteUnsupported": [c_char_p],
}


class Runtime:
    def __init__(self, setting: Setting) -> None:
        self.library = ctypes.CDLL(str(setting.runtime), ctypes.RTLD_GLOBAL)
        cuda_build.require_first_place(self.library)
        self.library.cudaGetErrorString.restype = c_char_p
        # Global, because extensions ask it for the current stream.
        device = ctypes.CDLL(str(setting.prepared / toolchain.DEVICE_LIBRARY), ctypes.RTLD_GLOBAL)
        device.kernvet_current_stream.restype = c_size_t
        device.kernvet_set_stream.argtypes = [c_void_p]
        device.kernvet_is_pinned.argtypes = [c_void_p]
        device.kernvet_is_pinned.restype = c_bool
        device.kernvet_join_pool.argtypes = device.kernvet_leave_pool.argtypes = [c_int64]
        device.kernvet_bytes_in_use.restype = device.kernvet_most_bytes.restype = c_size_t
        self.bytes_in_use = device.kernvet_bytes_in_use
        self.most_bytes = device.kernvet_most_bytes
        self.reset_most_bytes = device.kernvet_reset_most_bytes
        self.release_held = device.kernvet_release_held
        self.architecture = setting.architecture
        self.join_pool = device.kernvet_join_pool
        self.leave_pool = device.kernvet_leave_pool
        self.is_pinned = device.kernvet_is_pinned
        self.stream = device.kernvet_current_stream
        self.set_stream = device.kernvet_set_stream
        device.kernvet_set_in_operator.restype = c_bool
        self.set_in_operator = device.kernvet_set_in_operator
        self.has_pool = setting.is_session  # see src/vgpu/memory/pool.h
        if self.has_pool:
            device.kernvet_install_pooling()
        self.generator: Generator | None = None  # or else random numbers are the CPU's

    @contextlib.contextmanager
    def pooling(self) -> Iterator[None]:
        """Meanwhile, this thread's large tensors on the CPU come from the pool, if there is one."""
        before = self.set_in_operator(True)
        try:
            yield
        finally:
            self.set_in_operator(before)

    def status(self, name: str, *arguments: object) -> int:
        function = getattr(self.library, name)
        if function.argtypes is None:
            function.argtypes = PARAMETERS[name]
        return int(function(*arguments))

    def check(self, status: int) -> None:
        """As in PyTorch, an error that is raised is not reported again."""
        if status != 0:
            self.status("cudaGetLastError")
            raise CudaError(f"CUDA error: {self.library.cudaGetErrorString(status).decode()}")

    def lack(self, what: str) -> Unsupported:
        """Tells the device too, since code that catches this takes a way that no GPU would."""
        self.status("kernvetNoteUnsupported", what.encode())
        return Unsupported(f"the virtual GPU does not implement {what}")

    def call(self, name: str, *arguments: object) -> None:
        self.check(self.status(name, *arguments))

    def ask(self, kind: Any, name: str, *arguments: object) -> Any:
        """For a function whose first parameter receives the answer."""
        answer = kind()
        self.call(name, ctypes.byref(answer), *arguments)
        return answer.value

    def is_done(self, name: str, handle: int) -> bool:
        status = self.status(name, handle)
        self.check(0 if status == NOT_READY else status)
        return status == 0

    def is_capturing(self) -> bool:
        state = c_int()
        self.call("cudaStreamIsCapturing", self.stream(), ctypes.byref(state))
        return state.value != 0

    def wait(self) -> None:
        """For the current stream. During a capture this raises, and spoils the capture."""
        self.call("cudaStreamSynchronize", self.stream())

    def copy(self, to: int, source: int, size: int) -> None:
        self.call("cudaMemcpyAsync", to, source, size, INFER_DIRECTION, self.stream())

    def ask_device(self, address: int, size: int) -> list[int]:
        answers = (c_uint64 * 3)()
        self.call("kernvetLibraryAsk", answers, address, size)
        return list(answers)

    @functools.cached_property
    def is_sampling(self) -> bool:
        """Whether the device runs only some blocks of each launch, at a shape too large to run."""
        return bool(self.ask_device(0, 0)[0])

    def is_computed(self, address: int, size: int) -> bool:
        return bool(self.ask_device(address, size)[1])

    def period(self, address: int) -> int:
        """The bytes after which an allocation's contents are known to repeat, or 0."""
        return self.ask_device(address, 0)[2]

    def library_read(self, host: int, device: int, size: int) -> None:
        self.call("kernvetLibraryRead", host, device, size, self.stream())

    def library_scatter(self, device: int, host: int, size: int, places: range) -> None:
        arguments = size, places.step, len(places)
        self.call("kernvetLibraryScatter", device, host, *arguments, self.stream())

    def library_write(self, device: int, host: int, size: int) -> None:
        self.call("kernvetLibraryWrite", device, host, size, self.stream())
