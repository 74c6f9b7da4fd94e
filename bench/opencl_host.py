"""The OpenCL twin of host.cu, with the same arguments and output."""

import ctypes
import sys
import time
from array import array
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

ALL_DEVICES = 0xFFFFFFFF
COPY_HOST_POINTER = 32

# Through the global namespace, where Oclgrind's preloaded library comes first.
ctypes.CDLL("libOpenCL.so.1", ctypes.RTLD_GLOBAL)
OPENCL = ctypes.CDLL(None)


def call(name: str, *arguments: Any) -> None:
    status = getattr(OPENCL, name)(*arguments)
    if status:
        sys.exit(f"{name} failed with {status}")


def create(name: str, *arguments: Any) -> c_void_p:
    function = getattr(OPENCL, name)
    function.restype = c_void_p
    return c_void_p(function(*arguments, None) or sys.exit(f"{name} failed"))


def main(name: str, n: int, repeats: int) -> None:
    platform, device = c_void_p(), c_void_p()
    call("clGetPlatformIDs", 1, byref(platform), None)
    call("clGetDeviceIDs", platform, c_uint64(ALL_DEVICES), 1, byref(device), None)
    context = create("clCreateContext", None, 1, byref(device), None, None)
    queue = create("clCreateCommandQueue", context, device, c_uint64(0))
    source = c_char_p(Path(__file__).with_name("kernels.h").read_bytes())
    program = create("clCreateProgramWithSource", context, 1, byref(source), None)
    call("clBuildProgram", program, 0, None, b"", None, None)
    kernel = create("clCreateKernel", program, name.encode())

    values = array("f", (i / 16 for i in range(16))) * (n * n // 16)
    data, size = c_void_p(values.buffer_info()[0]), c_size_t(4 * n * n)
    flags = c_uint64(COPY_HOST_POINTER)
    buffers = [create("clCreateBuffer", context, flags, size, data) for _ in range(3)]
    arguments: list[c_void_p | c_int] = [*buffers, c_int(n)]
    for index, argument in enumerate(arguments):
        call("clSetKernelArg", kernel, index, c_size_t(ctypes.sizeof(argument)), byref(argument))

    sizes = byref(c_size_t(n * n)), byref(c_size_t(256))
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call("clEnqueueNDRangeKernel", queue, kernel, 1, None, *sizes, 0, None, None)
        call("clFinish", queue)
        times.append(time.perf_counter() - start)
    call("clEnqueueReadBuffer", queue, buffers[2], 1, c_size_t(0), size, data, 0, None, None)
    print(min(times), sum(values))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
