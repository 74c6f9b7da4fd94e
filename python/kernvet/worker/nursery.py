"""Imports PyTorch once, and becomes each worker that is asked for: see src/run/sandbox/birth.h.

Until then it has the user's rights, so it imports nothing but installed packages and ours.
"""

import ctypes
import gc
import importlib
import itertools
import os
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from kernvet import openmp
from kernvet.probe import is_tested
from kernvet.worker.bridge import serve

Texts = ctypes.POINTER(ctypes.c_char_p)


def preload() -> None:
    names = ["torch", *(f"kernvet.virtual.{n}" for n in ("extension", "operators", "torch_cuda"))]
    if is_tested("triton"):
        names.append("kernvet.virtual.triton_backend")
    gc.disable()
    for name in names:
        importlib.import_module(name)
        openmp.remove_registration()
    gc.freeze()
    gc.enable()


def shares_memory() -> bool:
    """Through such a mapping one worker could reach the nursery, and so all later workers."""
    modes = (line.split()[1] for line in Path("/proc/self/maps").read_bytes().splitlines())
    return any(mode.endswith(b"s") and b"w" in mode for mode in modes)


def read_texts(texts: Any) -> list[str]:
    return [os.fsdecode(text) for text in itertools.takewhile(bool, texts)]


def forget_nursery(settings: list[str]) -> None:
    """Leaves the process as if it had started here, with these settings."""
    os.environ.clear()
    for setting in reversed(settings):  # the first of a name counts
        name, _, value = setting.partition("=")
        os.environ[name] = value
    sys.path.insert(0, os.getcwd())
    tempfile.tempdir = None
    random.seed()
    sys.modules["torch"].default_generator.seed()
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    preload()
    if shares_memory():
        return
    arguments, settings = Texts(), Texts()
    library.kernvet_be_born(ctypes.byref(arguments), ctypes.byref(settings))
    forget_nursery(read_texts(settings))
    words = read_texts(arguments)
    serve(words[words.index("kernvet.worker") + 1 :])


main()
