"""The libcuda.so.1 that Triton's own C modules are built against, and how they are built.

It is nearly empty, and depends on the stand-in runtime, so that a name which is looked up in it is
found there. Whatever else this Triton's driver mentions becomes a function that leaves the verdict
undecided if it is called. A later Triton therefore loads even if it knows new calls.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import triton

from kernvet import lacks
from kernvet.errors import MissingTool

NAME = "libcuda.so.1"
DRIVER_CALL = re.compile(r"\bcu[A-Z]\w+")


def c_compiler() -> str:
    for name in ("gcc", "cc", "clang"):
        if path := shutil.which(name):
            return path
    lacks.stop(MissingTool("Triton needs a C compiler: put gcc on PATH"))


def stub_source(runtime: ctypes.CDLL) -> str:
    files = (Path(triton.__file__).parent / "backends" / "nvidia").glob("driver.*")
    names = {name for file in files for name in DRIVER_CALL.findall(file.read_text("utf-8"))}
    return "int kernvetUnsupported(const char *);\n" + "".join(
        f"int {name}(void) {{ return kernvetUnsupported(__func__); }}\n"
        for name in sorted(names)
        if not hasattr(runtime, name)
    )


def fill(folder: Path, runtime: Path) -> None:
    command = [c_compiler(), "-shared", "-fPIC", f"-Wl,-soname,{NAME},--no-as-needed"]
    command += ["-o", str(folder / NAME), str(runtime), "-x", "c", "-"]
    subprocess.run(command, input=stub_source(ctypes.CDLL(str(runtime))), text=True, check=True)
    shutil.copyfile(folder / NAME, folder / "libcuda.so")  # the sandbox makes no links


def load(folder: Path, runtime: Path) -> None:
    """Once it is loaded, its name means this library, even on a machine with NVIDIA's."""
    if not folder.exists():
        made = Path(tempfile.mkdtemp(dir=folder.parent))
        fill(made, runtime)
        with contextlib.suppress(OSError):  # another worker was quicker
            made.rename(folder)
    ctypes.CDLL(str(folder / NAME), ctypes.RTLD_GLOBAL)


@contextlib.contextmanager
def building(folder: Path) -> Iterator[None]:
    """While Triton compiles its host code, which no candidate has written."""
    settings = {"CC": c_compiler(), "TRITON_LIBCUDA_PATH": str(folder)}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    except (subprocess.CalledProcessError, ImportError, OSError) as error:
        if not Path(sysconfig.get_path("include"), "Python.h").is_file():
            lacks.stop(MissingTool("Triton needs Python.h: install python3-dev"))
        lacks.stop(MissingTool(f"Triton's own host code cannot be built: {error}"))
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)
