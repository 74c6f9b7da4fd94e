"""CuTe DSL. Each block reverses one row in shared memory."""

import cuda.bindings.driver as cuda
import cutlass
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import make_ptr

COLS = 128


@cute.kernel
def mirror(x: cute.Tensor, y: cute.Tensor):
    col, _, _ = cute.arch.thread_idx()
    row, _, _ = cute.arch.block_idx()
    held = cutlass.memory.SmemAllocator().allocate_tensor(cutlass.Float32, cute.make_layout(COLS))
    held[col] = x[row, col]
    cute.arch.sync_threads()
    y[row, col] = 2 * held[COLS - 1 - col]


@cute.jit
def launch(x: cute.Pointer, y: cute.Pointer, rows: cutlass.Int32, stream: cuda.CUstream):
    layout = cute.make_layout((rows, COLS), stride=(COLS, 1))
    kernel = mirror(cute.make_tensor(x, layout), cute.make_tensor(y, layout))
    kernel.launch(grid=(rows, 1, 1), block=(COLS, 1, 1), stream=stream)


def pointer(address):
    return make_ptr(cutlass.Float32, address, cutlass.AddressSpace.gmem)


compiled = cute.compile(launch, pointer(0), pointer(0), 1, cuda.CUstream(0))


def solve(x):
    y = torch.empty_like(x)
    stream = cuda.CUstream(torch.cuda.current_stream().cuda_stream)
    compiled(pointer(x.data_ptr()), pointer(y.data_ptr()), len(x), stream)
    return y
