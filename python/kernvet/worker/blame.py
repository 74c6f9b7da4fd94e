"""Whose fault an exception is, in the words of src/run/worker/interpreter.c."""

import dis
import gc
import sys
import traceback
from pathlib import Path
from types import BuiltinFunctionType, ModuleType, TracebackType

from kernvet import errors, virtual
from kernvet.imports import is_installed, missing_package

KINDS: dict[type[BaseException], str] = {
    errors.Refusal: "refusal",
    errors.WrongShape: "wrong_shape",
    errors.WrongDtype: "wrong_dtype",
    errors.Overwritten: "overwritten_result",
    errors.Unsupported: "unsupported",
    errors.LibraryCall: "library",
    errors.MissingTool: "toolchain",
    MemoryError: "resources",
}

# Triton's functions that refuse a block for its size.
TRITONS_RULES = {"arange", "dot", "validate_block_shape"}

JUMPS = {*dis.hasjrel, *dis.hasjabs}
OPERATORS = "torch._ops."  # then a namespace, as the module of a registered operator


def instructions_up_to(entry: TracebackType) -> list[dis.Instruction]:
    """A frame's instructions, as far as the one that raised."""
    return [i for i in dis.get_instructions(entry.tb_frame.f_code) if i.offset <= entry.tb_lasti]


def start_of_call(instructions: list[dis.Instruction]) -> int:
    """Where the expression begins that the last instruction ends: one slot lower on the stack."""
    depth = 0
    depth_at_target: dict[int, int] = {}
    latest_at_depth: dict[int, int] = {}
    for index, instruction in enumerate(instructions):
        depth = depth_at_target.get(instruction.offset, depth)
        latest_at_depth[depth] = index
        if instruction.opcode in JUMPS:
            effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=True)
            depth_at_target[instruction.argval] = depth + effect
        depth += dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
    return latest_at_depth.get(depth - 1, len(instructions))


def raising_call(entry: TracebackType) -> list[dis.Instruction]:
    """The instructions of the call that a frame was making when it raised, if it was."""
    instructions = [i for i in instructions_up_to(entry) if i.opname != "EXTENDED_ARG"]
    if "CALL" not in instructions[-1].opname:
        return []
    return [i for i in instructions[start_of_call(instructions) :] if i.opname != "PUSH_NULL"]


def called_function(entry: TracebackType, call: list[dis.Instruction]) -> object:
    """What the call's first names stand for, as in `name.name.name(...)`."""
    if not call or not isinstance(call[0].argval, str):
        return None
    value = {**entry.tb_frame.f_globals, **entry.tb_frame.f_locals}.get(call[0].argval)
    for instruction in call[1:]:
        if instruction.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
            break
        value = getattr(value, instruction.argval, None)
    return value


def is_own_module(name: str) -> bool:
    return name.partition(".")[0] != "torch" and not is_installed(name)


def own_compiled_functions() -> set[str]:
    """An extension that load_inline builds need not be in sys.modules."""
    return {
        name
        for module in gc.get_objects()
        if type(module) is ModuleType
        for name, value in vars(module).items()
        if isinstance(value, BuiltinFunctionType) and is_own_module(value.__module__ or "torch")
    }


def calls_own_extension(entry: TracebackType, is_in_source: bool) -> bool:
    """Whether it calls compiled code that is part of neither Python nor an installed package."""
    call = raising_call(entry)
    function = called_function(entry, call)
    if not isinstance(function, BuiltinFunctionType):
        # Such as `get_extension().forward(x)`, where only the function's name can be known.
        names = {i.argval for i in call if isinstance(i.argval, str)}
        return is_in_source and bool(names & own_compiled_functions())
    module = function.__module__ or "torch"
    if module.startswith(OPERATORS):
        return module.removeprefix(OPERATORS) not in ("aten", "prims")
    return is_in_source and is_own_module(module)


def is_in_own_library(entry: TracebackType) -> bool:
    """The candidate that verify_function writes only calls its `__libraries__`."""
    package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
    return package in getattr(sys.modules.get("candidate"), "__libraries__", ())


def is_own_check(error: BaseException, source: Path) -> bool:
    """An `assert` or `raise` in the source, or a TORCH_CHECK in its extension."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None:
        return False
    is_in_source = last.tb_frame.f_code.co_filename == str(source) or is_in_own_library(last)
    if instructions_up_to(last)[-1].opname == "RAISE_VARARGS":
        # The stand-ins for PyTorch's headers mark the checks that are not their own.
        return is_in_source or getattr(error, "kernvet_on_purpose", False)
    # PyTorch's own headers do not say whose check failed, so any in the extension counts.
    return type(error) in (RuntimeError, ValueError) and calls_own_extension(last, is_in_source)


def is_refused_by_triton(error: BaseException) -> bool:
    """`tl.static_assert`, or a rule of Triton's own, as that a block's sides are powers of two."""
    errors_of_triton = sys.modules.get("triton.compiler.errors")
    if not errors_of_triton or not isinstance(error, errors_of_triton.CompilationError):
        return False
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, errors_of_triton.CompileTimeAssertionFailure):
        return True
    frames = traceback.extract_tb(error.__traceback__)
    is_rule = bool(frames) and frames[-1].name in TRITONS_RULES
    return is_rule and isinstance(error, AssertionError | ValueError)


def kind_of(error: BaseException, source: Path) -> str:
    for known, kind in KINDS.items():
        if isinstance(error, known):
            return kind
    if virtual.is_lack(error):
        return "unsupported"
    if type(error).__name__ == "OutOfMemoryError":
        return "resources"
    on_purpose = is_own_check(error, source) or is_refused_by_triton(error)
    # A check of the code's own often passes on a failed CUDA call, and keeps only CUDA's words.
    return "refusal" if on_purpose and "cuda error" not in str(error).lower() else "fault"


def complaint(error: BaseException, source: Path) -> str:
    traceback.print_exception(error, file=sys.stderr)
    error = missing_package(error, "it", is_trusted=False) or error
    return f"{kind_of(error, source)} {errors.describe(error, source)}"
