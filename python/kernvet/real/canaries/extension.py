"""ninja, nvcc and the linker, as PyTorch runs them. Its larger headers would take a minute."""

import ctypes
import tempfile
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

from kernvet.errors import MissingTool

SOURCE = """
#include <Python.h>
#include <c10/macros/Macros.h>
__global__ void count(int *out) { out[threadIdx.x] = threadIdx.x; }
extern "C" void launch(int *out) { count<<<1, 4>>>(out); }
"""


def solve() -> None:
    source = Path(tempfile.mkdtemp(), "canary.cu")
    source.write_text(SOURCE)
    load("canary", [str(source)], build_directory=str(source.parent), is_python_module=False)
    out = torch.zeros(4, dtype=torch.int32, device="cuda")
    ctypes.CDLL(str(source.with_suffix(".so"))).launch(ctypes.c_void_p(out.data_ptr()))
    if out.tolist() != [0, 1, 2, 3]:
        raise MissingTool("its kernel is built, but does not run")
