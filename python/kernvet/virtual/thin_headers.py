"""Lays out small stand-ins for PyTorch's headers, fitted to one translation unit.

nvcc needs minutes for the real ones. native/thin/ has the hand-written part; operators are taken
from PyTorch's own generated headers, so that their overloads and defaults are exact.
"""

from __future__ import annotations

import functools
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from kernvet.virtual import toolchain
from kernvet.virtual.sources import INCLUDE

# A stand-in declares no more than its original, so that a forgotten #include stays an error.
STAND_INS = {
    "torch.h": """ATen/ATen.h ATen/Dispatch.h ATen/Functions.h ATen/Tensor.h ATen/core/Tensor.h
        ATen/core/TensorAccessor.h ATen/core/TensorBase.h ATen/core/TensorBody.h ATen/TensorUtils.h
        c10/core/Device.h c10/core/InferenceMode.h c10/core/Scalar.h c10/core/ScalarType.h
        c10/core/TensorOptions.h c10/util/ArrayRef.h c10/util/BFloat16.h c10/util/Exception.h
        c10/util/Float8_e4m3fn.h c10/util/Float8_e5m2.h c10/util/Half.h c10/util/Optional.h
        torch/all.h torch/types.h""",
    "library.h": "torch/library.h torch/script.h",
    "extension.h": """pybind11/pybind11.h pybind11/pytypes.h pybind11/stl.h torch/extension.h
        torch/python.h torch/torch.h torch/csrc/Exceptions.h
        torch/csrc/autograd/python_variable.h""",
    "accumulate.h": "ATen/AccumulateType.h ATen/OpMathType.h",
    "cuda_context.h": "ATen/cuda/CUDAContext.h ATen/cuda/CUDAContextLight.h ATen/cuda/Exceptions.h",
    "cuda_event.h": "ATen/cuda/CUDAEvent.h",
    "cuda_guard.h": "c10/cuda/CUDAGuard.h",
    "cuda_memory.h": "ATen/cuda/EmptyTensor.h c10/cuda/CUDACachingAllocator.h",
    "cuda_stream.h": "c10/cuda/CUDAException.h c10/cuda/CUDAFunctions.h c10/cuda/CUDAStream.h",
}
STAND_IN_OF = {name: thin for thin, names in STAND_INS.items() for name in names.split()}
ONE_OPERATOR = re.compile(r"ATen/ops/\w+\.h")
LIGHT_ORIGINALS = {
    *("Python.h", "ATen/ceil_div.h", "c10/cuda/CUDAMathCompat.h", "c10/macros/Macros.h"),
    "c10/util/irange.h",
}
PYTORCH_HEADER = re.compile(r"(ATen|c10|torch|pybind11|THC?)/|Python\.h")

NARROW_TYPES = """Float8_e4m3fn Float8_e4m3fnuz Float8_e5m2 Float8_e5m2fnuz Float8_e8m0fnu
    Float4_e2m1fn_x2"""
NAMESAKES = "array atomic chrono deque list map set unordered_map unordered_set"

# Code relies on PyTorch's headers to include these. Each costs time, so it must be asked for.
WANTED = {
    r"(?i)half|fp16": "#include <torch/headeronly/util/Half.h>",
    r"(?i)bfloat|bf16": "#include <torch/headeronly/util/BFloat16.h>",
    **{name: f"#include <torch/headeronly/util/{name}.h>" for name in NARROW_TYPES.split()},
    r"(?i)cublas|CUDABlas": "#define KERNVET_WANTS_CUBLAS",
    r"\bPy[A-Z][a-z]|THPVariable": "#define KERNVET_WANTS_PYTHON",
    r"c10::irange": "#include <c10/util/irange.h>",
    r"std::(min|max|clamp|swap|\w*sort|fill|copy|find|reverse|equal|transform|count|unique"
    r"|nth_element|\w+_bound|\w+_of)": "#include <algorithm>",
    r"\bc(out|err)\b": "#include <iostream>",
    r"\b(accumulate|iota|gcd|lcm|partial_sum)\b": "#include <numeric>",
    r"\bassert\b": "#include <cassert>",
    r"std::(function|multiplies|plus|greater|less)": "#include <functional>",
    r"std::\w+_ptr|std::make_(shared|unique)": "#include <memory>",
    r"std::(mutex|call_once|lock_guard)": "#include <mutex>",
    r"std::set(w|precision)": "#include <iomanip>",
    **{rf"std::{name}\b": f"#include <{name}>" for name in NAMESAKES.split()},
}

# What tensor.h and PyTorch's TensorOperators.h call.
NEEDED_METHODS = """add add_ bitwise_and bitwise_or bitwise_xor copy_ div div_ eq fill_ ge gt item
    le lt mul mul_ ne neg remainder remainder_ select sub sub_ to"""
NEEDED_FUNCTIONS = "empty empty_like empty_strided"

DEFINITION = re.compile(
    r"^// aten::(?P<operator>[\w.]+)\(.*\n"
    r"inline (?P<result>.+?) (?:Tensor::)?(?P<name>\w+)\((?P<parameters>.*)\)(?: const)? \{\n"
    r"\s*return at::_ops::\w+::call\((?P<arguments>.*)\);$",
    re.MULTILINE,
)
DECLARATION = re.compile(r"^  (?:\S.*?) (\w+)\((.*)\) const;$", re.MULTILINE)
UNKNOWN_TYPE = re.compile(
    r"Dimname|Sym[A-Z]|Storage|Stream|QScheme|c10::List|array<|&[,>]|ScalarType$|MemoryFormat$"
)


def stand_in_of(name: str) -> str | None:
    return "torch.h" if ONE_OPERATOR.fullmatch(name) else STAND_IN_OF.get(name)


def uncovered(text: str) -> list[str]:
    """Those of PyTorch's headers that the text includes and that have no stand-in."""
    names = (name for name in INCLUDE.findall(text) if PYTORCH_HEADER.match(name))
    return [name for name in names if not stand_in_of(name) and name not in LIGHT_ORIGINALS]


def wanted_by(text: str) -> list[str]:
    return [line for pattern, line in WANTED.items() if re.search(pattern, text)]


def definitions(header: str, names: set[str]) -> Iterator[re.Match[str]]:
    for found in DEFINITION.finditer(header):
        signature = f"{found['parameters']} {found['result']}"
        if found["name"] in names and not UNKNOWN_TYPE.search(signature):
            yield found


def body(found: re.Match[str], changed: str) -> str:
    """`changed` is the tensor that an in-place or out= form returns."""
    call = f'kernvet::operate("{found["operator"]}", {{{found["arguments"]}}})'
    if found["result"].endswith("&"):
        return f"{{ {call}; kernvet::epoch++; return {changed}; }}"
    return f"{{ return kernvet::as<{found['result']}>({call}); }}"


def function_definitions(names: set[str]) -> Iterator[str]:
    stems = {name.removesuffix("_out").removesuffix("_") for name in names}
    for stem in sorted(stems):
        path = toolchain.torch_headers() / "ATen" / "ops" / f"{stem[:200]}.h"
        for found in definitions(path.read_text("utf-8") if path.is_file() else "", names):
            first = found["parameters"].partition(",")[0].rpartition(" ")[2]
            yield f"inline {found['result']} {found['name']}({found['parameters']})"
            yield body(found, first)


@functools.cache
def tensor_body() -> str:
    return (toolchain.torch_headers() / "ATen/core/TensorBody.h").read_text("utf-8")


def methods(names: set[str]) -> Iterator[tuple[str, str]]:
    """Each one's declaration, which has the defaults, and its definition."""
    declared = {
        (found[1], re.sub(r"=(\{[^}]*\}|[^,]+)", "", found[2])): found[0]
        for found in DECLARATION.finditer(tensor_body())
        if found[1] in names
    }
    for found in definitions(tensor_body(), names):
        if declaration := declared.get((found["name"], found["parameters"])):
            head = f"inline {found['result']} Tensor::{found['name']}({found['parameters']}) const"
            yield declaration, f"{head}\n{body(found, 'const_cast<Tensor &>(*this)')}"


def write(folder: Path, text: str) -> None:
    """Fills `folder`, which then goes first on the search path."""
    thin = folder / "kernvet"
    thin.mkdir(parents=True, exist_ok=True)
    for path in (toolchain.NATIVE / "thin").iterdir():
        shutil.copyfile(path, thin / path.name)
    for name in {*STAND_IN_OF, *filter(stand_in_of, INCLUDE.findall(text))}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"#include <kernvet/{stand_in_of(name)}>\n")
    called = {*re.findall(r"\b(\w+)\s*\(", text), *NEEDED_FUNCTIONS.split()}
    members = list(methods({*re.findall(r"(?:\.|->)\s*(\w+)", text), *NEEDED_METHODS.split()}))
    generated = {
        "wanted.h": wanted_by(text),
        "methods.h": [declaration for declaration, _ in members],
        "functions.h": [*(definition for _, definition in members), *function_definitions(called)],
    }
    for name, lines in generated.items():
        (thin / name).write_text("\n".join(lines) + "\n")
