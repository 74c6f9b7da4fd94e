"""Runs a site's Python file so that its device and its float types can be chosen for each call."""

from __future__ import annotations

import ast
import contextlib
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import load_module, read_source

FLOAT_TYPES = {
    "float32": "float32",
    "float": "float32",
    "float16": "float16",
    "half": "float16",
    "bfloat16": "bfloat16",
}


class Target:
    """What the device and the float types that the site's code spells out stand for just now."""

    def __init__(self) -> None:
        self.choose("cpu", wide=False)

    def choose(self, device: str, wide: bool) -> None:
        self.device = device
        for name in FLOAT_TYPES.values():
            setattr(self, name, torch.float64 if wide else getattr(torch, name))


target = Target()


@contextlib.contextmanager
def targeting(device: str, wide: bool) -> Iterator[None]:
    default = torch.get_default_dtype()
    target.choose(device, wide)
    torch.set_default_dtype(torch.float64 if wide else torch.float32)
    try:
        yield
    finally:
        target.choose("cpu", wide=False)
        torch.set_default_dtype(default)


def _of_target(name: str) -> ast.expr:
    return ast.Attribute(ast.Name("_kernvet_target", ast.Load()), name, ast.Load())


def _is_torch(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id == "torch"


class Redirect(ast.NodeTransformer):
    """Done to the source, since a hook on each operator would slow references that loop."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return _of_target("device") if node.value in ("cuda", "cuda:0") else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if _is_torch(node.value) and node.attr in FLOAT_TYPES:
            return _of_target(FLOAT_TYPES[node.attr])
        if node.attr == "is_cuda":
            return ast.Constant(True)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        function = node.func
        if not isinstance(function, ast.Attribute):
            return node
        if function.attr == "autocast":
            return ast.parse("torch.no_grad()", mode="eval").body
        if function.attr in (*FLOAT_TYPES, "cuda") and not node.args:
            wanted = _of_target(FLOAT_TYPES.get(function.attr, "device"))
            return ast.Call(ast.Attribute(function.value, "to", ast.Load()), [wanted], [])
        return node


def parse(path: Path) -> ast.Module:
    return ast.parse(read_source(path), str(path))


def run(tree: ast.Module, path: Path, base_name: str, base: Path) -> dict[str, Any]:
    """The globals of a problem's file, which imports the file `base` as `base_name`."""
    package = base_name.rpartition(".")[0]
    borrowed = {name: sys.modules.get(name) for name in (package, base_name) if name}
    try:
        if package:
            sys.modules[package] = types.ModuleType(package)
        load_module(base, base_name)
        module = sys.modules["kernvet_site"] = types.ModuleType("kernvet_site")
        module.__dict__.update(__file__=str(path), _kernvet_target=target)
        code = compile(ast.fix_missing_locations(Redirect().visit(tree)), str(path), "exec")
        exec(code, module.__dict__)
        return module.__dict__
    finally:
        for name, before in borrowed.items():
            sys.modules.pop(name, None)
            if before:
                sys.modules[name] = before


def find_base(path: Path, places: list[str], sign: str, stand_in: str) -> Path:
    """The user's own copy of a site's base module, from a folder above `path`, or else ours."""
    for folder in list(path.resolve().parents)[:4]:
        for place in places:
            with contextlib.suppress(OSError):
                if sign in read_source(folder / place):
                    return folder / place
    return Path(__file__).with_name(stand_in)
