"""A task's reference.py, made to run on a CPU."""

from __future__ import annotations

import ast
from pathlib import Path

from kernvet.formats.core.rewrite import Source


class _OwnScaledProduct(ast.NodeTransformer):
    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node) != "torch._scaled_mm":
            return self.generic_visit(node)
        ours = "__import__('kernvet.quantised').quantised.scaled_mm"
        return ast.parse(ours, mode="eval").body


def open_reference(sources: Path) -> Source:
    return Source(sources / "reference.py", _OwnScaledProduct())
