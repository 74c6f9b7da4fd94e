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
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernvet import openmp
from kernvet.probe import is_tested, package_folder
from kernvet.worker.bridge import serve

Texts = ctypes.POINTER(ctypes.c_char_p)

VIRTUAL_MODULES = ("blas", "extension", "operators", "torch_cuda", "triton_driver")


def list_modules() -> Iterator[str]:
    """What workers would otherwise import, each time that one starts."""
    yield "torch"
    yield from (f"kernvet.virtual.{name}" for name in VIRTUAL_MODULES)
    for peer in ("flashinfer", "gpumode", "kernelbench", "sites"):
        yield from (f"kernvet.formats.{peer}.{part}" for part in ("adapter", "reference"))
    if is_tested("triton"):
        yield from ("kernvet.virtual.triton_backend", "kernvet.virtual.triton_host")
        if Path(package_folder("triton"), "experimental/gluon/nvidia/hopper.py").is_file():
            yield "triton.experimental.gluon.nvidia.hopper"  # for any launch's arguments


def preload() -> None:
    gc.disable()
    for name in list_modules():
        importlib.import_module(name)
        openmp.remove_registration()
    sys.modules["kernvet.virtual.operators"].register()
    sys.dont_write_bytecode = True  # it was for our own code, and is not to lie beside the user's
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
