"""Runs a reference that was written for a GPU and narrow floats on the CPU, and in f64.

The source is rewritten once, rather than its calls caught as they happen, so that a reference that
is timed as the baseline runs at its own speed.
"""

from __future__ import annotations

import ast
import contextlib
import sys
import types
from collections.abc import Iterator
from pathlib import Path

import torch

from kernvet.calling import Call, read_source

_NARROW = ("float", "float32", "float16", "half", "bfloat16")
# Where a type's name is about its bits or its limits, and not about rounding.
_ABOUT_BITS = ("view", "finfo")
_CUDA_ONLY = ("synchronize", "empty_cache", "set_device")


class _OnCpu(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return ast.Constant("cpu") if node.value in ("cuda", "cuda:0") else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        function = node.func
        if not isinstance(function, ast.Attribute):
            return node
        if function.attr == "cuda":
            return ast.Call(ast.Attribute(function.value, "cpu", ast.Load()), [], [])
        if function.attr in _CUDA_ONLY and ast.unparse(function.value) == "torch.cuda":
            return ast.Constant(None)
        return node


class _InDouble(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr in _NARROW and ast.unparse(node.value) == "torch":
            node.attr = "float64"
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        if isinstance(function, ast.Attribute) and function.attr in _ABOUT_BITS:
            self.visit(function)
            return node
        self.generic_visit(node)
        if isinstance(function, ast.Attribute) and function.attr in _NARROW and not node.args:
            function.attr = "double"
        return node


@contextlib.contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class Source:
    """A reference's file, as a module for each way in which it is run. `changes` come first."""

    def __init__(self, path: Path, *changes: ast.NodeTransformer) -> None:
        # The public function does the same, after seconds spent on importing torch.compile.
        torch.use_deterministic_algorithms = torch._C._set_deterministic_algorithms
        self._path = path
        self._changes = changes
        self._modules: dict[tuple[bool, bool], types.ModuleType] = {}

    def module(self, wide: bool = False, on_cpu: bool = True) -> types.ModuleType:
        if (wide, on_cpu) not in self._modules:
            tree = ast.parse(read_source(self._path), str(self._path))
            for change in self._changes:
                tree = change.visit(tree)
            tree = _OnCpu().visit(tree) if on_cpu else tree
            tree = _InDouble().visit(tree) if wide else tree
            module = types.ModuleType(f"kernvet_reference_{wide:d}{on_cpu:d}")
            module.__file__ = str(self._path)
            sys.modules[module.__name__] = module
            with default_dtype(torch.float64 if wide else torch.float32):
                exec(compile(ast.fix_missing_locations(tree), self._path, "exec"), vars(module))
            self._modules[wide, on_cpu] = module
        return self._modules[wide, on_cpu]

    def module_for(self, call: Call) -> types.ModuleType:
        return self.module(torch.get_default_dtype() == torch.float64, call.device == "cpu")
