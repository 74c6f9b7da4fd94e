"""Whose fault an exception is, in the words of src/run/worker/interpreter.c."""

import dis
import re
import sys
import traceback
from pathlib import Path

from kernvet import errors, virtual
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

PLAIN_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(.{1,80})$", re.MULTILINE)
MACRO_DEPTH = 3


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


def with_macros_expanded(text: str) -> str:
    macros = {name: body.partition("//")[0] for name, body in PLAIN_MACRO.findall(text)}
    for _ in range(MACRO_DEPTH):
        text = re.sub(r"\w+", lambda word: macros.get(word[0], word[0]), text)
    return text


def without_spaces(text: str) -> str:
    return "".join(text.split())


def is_own_check(error: BaseException, source: Path) -> bool:
    """TORCH_CHECK in an extension shows only by its message, which then stands in the source."""
    if type(error) not in (RuntimeError, ValueError):
        return False
    message, text = str(error).partition("\n")[0], read_source(source)
    if condition := re.match(r"Expected (.+) to be true, but got false", message):
        # PyTorch's own headers quote the condition after its macros are expanded.
        words, text = condition[1], text + with_macros_expanded(text)
    else:
        words = message if f'"{message}"' in text else re.split(r"\d", message)[0]
    return len(without_spaces(words)) >= 5 and without_spaces(words) in without_spaces(text)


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
    if virtual.is_lack(error):
        return "unsupported"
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
