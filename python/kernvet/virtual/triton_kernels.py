"""Tells the virtual GPU of Triton kernels before they are compiled.

Triton compiles a kernel at its first launch, so the device would never hear of one that no case
reaches. An empty kernel of the same name stands for it, and counts as run once the real one has.
"""

from __future__ import annotations

import ast
import functools
import re
from pathlib import Path
from typing import Any

from triton.runtime.jit import JITFunction

from kernvet.virtual.triton_calls import DriverCalls

PTX_NAME = re.compile(r"[A-Za-z]\w*|_\w+", re.ASCII)
PLACEHOLDER = ".version 8.0\n.target sm_80\n.address_size 64\n.entry {name} {{ret;}}\n"


@functools.cache
def launched_names(path: Path) -> set[str]:
    """Those that a file of the candidate's own uses as `name[grid]`. The others are helpers."""
    if {"site-packages", "dist-packages"} & set(path.parts):
        return set()
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return set()
    indexed = (node.value for node in ast.walk(tree) if isinstance(node, ast.Subscript))
    names = {node.id for node in indexed if isinstance(node, ast.Name)}
    return {name for name in names if PTX_NAME.fullmatch(name)}


def announce(calls: DriverCalls) -> None:
    initialise = JITFunction.__init__
    announced: set[str] = set()

    def initialise_and_announce(kernel: Any, function: Any, *rest: Any, **named: Any) -> None:
        initialise(kernel, function, *rest, **named)
        name = function.__name__
        is_launched = name in launched_names(Path(function.__code__.co_filename))
        # With a `repr`, the compiled kernel has another name.
        if is_launched and name not in announced and not named.get("repr"):
            announced.add(name)
            calls.load_module(PLACEHOLDER.format(name=name).encode())

    JITFunction.__init__ = initialise_and_announce
