"""Whose fault an exception is, in the words of src/worker/interpreter.c."""

import dis
import re
import sys
import traceback
from pathlib import Path

from kernvet import errors
from kernvet.calling import read_source

KINDS: dict[type[BaseException], str] = {
    errors.Refusal: "refusal",
    errors.Unsupported: "unsupported",
    errors.LibraryCall: "library",
    errors.MissingTool: "toolchain",
    MemoryError: "resources",
}

# A package that is merely not installed here. Any other missing module is the code's own slip.
KNOWN_PACKAGES = {
    *("triton", "numpy", "scipy", "einops", "cupy", "numba", "jax", "cuda", "cutlass", "tilelang"),
    *("flash_attn", "flashinfer", "xformers", "torchvision", "tvm_ffi", "helion", "yaml"),
}


def is_raise_statement(error: BaseException, source: Path) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return (
        last is not None
        and frame.f_code.co_filename == str(source)
        and dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    )


def is_own_check(error: BaseException, source: Path) -> bool:
    """TORCH_CHECK in an extension shows only by its message, which then stands in the source."""
    text = str(error).partition("\n")[0]
    condition = re.match(r"Expected (.+) to be true, but got false", text)
    words = "".join((condition[1] if condition else re.split(r"\d", text)[0]).split())
    is_plain = type(error) in (RuntimeError, ValueError)
    return is_plain and len(words) >= 5 and words in "".join(read_source(source).split())


def is_static_assertion(error: BaseException | None) -> bool:
    while error and type(error).__name__ != "CompileTimeAssertionFailure":
        error = error.__cause__
    return error is not None


def kind_of(error: BaseException, source: Path) -> str:
    for known, kind in KINDS.items():
        if isinstance(error, known):
            return kind
    if isinstance(error, ModuleNotFoundError) and error.name in KNOWN_PACKAGES:
        return "toolchain"
    if type(error).__name__ == "OutOfMemoryError":
        return "resources"
    # A failed CUDA call is often passed on by a check of the code's own.
    on_purpose = "cuda error" not in str(error).lower() and (
        is_raise_statement(error, source)
        or is_own_check(error, source)
        or is_static_assertion(error)
    )
    return "refusal" if on_purpose else "fault"


def complaint(error: BaseException, source: Path) -> str:
    traceback.print_exception(error, file=sys.stderr)
    return f"{kind_of(error, source)} {errors.describe(error, source)}"
