"""Stubs for cuBLAS and its like, by the rules of src/run/build/stubs.c.

Making and setting up a handle succeeds. A call that computes tells the device, and the verdict is
then undecided.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

VENDOR_NAME = re.compile(r"(cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc)\w*")

CALLED = "return kernvet_library_called(__func__);"
SUCCEEDS = "return 0;"
CREATES = "return !(*(void **)first = calloc(1, 256));"
# Code saves and restores these settings, so a handle keeps each in a slot.
SETS = "if (!first) return 1; ((void **)first)[{}] = second; return 0;"
GETS = "if (!first) return 1; *({1} *)second = ({1})((long *)first)[{0}]; return 0;"

# The first pattern that matches counts.
BODIES = {
    r"(nccl|nvrtc).*|cublasSet(Vector|Matrix).*": CALLED,
    r"cudnnSetTensor|cusparseCreateIdentityPermutation": CALLED,
    r"cu(blas|dnn|sparse)SetStream.*": SETS.format(0),
    r"cu(blas|dnn|sparse)GetStream.*": GETS.format(0, "long"),
    r"cublasSetMathMode": SETS.format(1),
    r"cublasGetMathMode": GETS.format(1, "int"),
    r"cu(blas|sparse)SetPointerMode.*": SETS.format(2),
    r"cu(blas|sparse)GetPointerMode.*": GETS.format(2, "int"),
    r"cufftCreate": "*(int *)first = 1; return 0;",
    r"cublasLt.*Create|cu(blas|dnn|sparse|rand|solverDn|solverSp)Create.*": CREATES,
    r".*Destroy.*|cublasLt.*SetAttribute": SUCCEEDS,
    r"cu(blas|dnn|fft|sparse|rand|solverDn|solverSp)Set.*": SUCCEEDS,
}


def text(undefined: Iterable[str]) -> str:
    """C++ that defines those of the symbols that are a vendor's; empty if none is."""
    stubs = [
        f'extern "C" int {name}(void *first, void *second) {{ {body_of(name)} }}\n'
        for name in sorted(set(undefined))
        if VENDOR_NAME.fullmatch(name)
    ]
    head = '#include <stdlib.h>\nextern "C" int kernvet_library_called(const char *name);\n'
    return head + "".join(stubs) if stubs else ""


def body_of(name: str) -> str:
    return next((body for pattern, body in BODIES.items() if re.fullmatch(pattern, name)), CALLED)
