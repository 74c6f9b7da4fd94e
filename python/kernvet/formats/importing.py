"""Imports an importer, and PyTorch with it, at less cost."""

import functools
import gc
import importlib
import os
import sys
from types import ModuleType
from typing import Any

from kernvet.imports import after_import


def as_it_is(function: Any = None, *_more: Any, **_named: Any) -> Any:
    return function or as_it_is


def spare_compiler() -> None:
    """Many operators on the meta device would import all of torch.compile, only to turn it off."""
    vars(sys.modules["torch._compile"])["_disable_dynamo"] = as_it_is


@functools.cache
def import_importer(name: str) -> ModuleType:
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # or a compiled model has our own tracer compiled
    after_import("torch._compile", spare_compiler)
    gc.disable()  # every collection would visit the many lasting objects that the import makes
    try:
        return importlib.import_module(f"kernvet.formats.{name}")
    finally:
        gc.freeze()
        gc.enable()
