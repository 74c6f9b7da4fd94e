"""Runs a site's Python file, with the base module that it imports."""

from __future__ import annotations

import ast
import contextlib
import sys
import types
from pathlib import Path
from typing import Any

from kernvet.calling import load_module, read_source
from kernvet.formats.core.rewrite import Source


class _AsOnTheSite(ast.NodeTransformer):
    """References assert that they are on a GPU, and ask there for the types that they have."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Constant(True) if node.attr == "is_cuda" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "autocast":
            return ast.parse("torch.no_grad()", mode="eval").body
        return self.generic_visit(node)


def run(
    path: Path, base_name: str, base: Path, wide: bool, device: str, *changes: ast.NodeTransformer
) -> dict[str, Any]:
    """The globals of a problem's file, which imports the file `base` as `base_name`."""
    package = base_name.rpartition(".")[0]
    borrowed = {name: sys.modules.get(name) for name in (package, base_name) if name}
    try:
        if package:
            sys.modules[package] = types.ModuleType(package)
        load_module(base, base_name)
        return vars(Source(path, _AsOnTheSite(), *changes).module(wide, device == "cpu"))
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
