"""A CUDA build of PyTorch on a real GPU, from within a worker's sandbox.

PyTorch and Triton run as they are, and build with their own tools. But a worker has none of the
user's variables and a home that dies with it, and timing starts dozens of workers. So `activate`
tells them where the driver and the toolkit are, and keeps what they compile in the folder that the
workers of one verification share.
"""

from __future__ import annotations

import ctypes
import os
import sys
import tempfile
from pathlib import Path

from kernvet.imports import after_import
from kernvet.real import extensions
from kernvet.virtual import sandbox_denials

ORIGIN = 6  # RTLD_DI_ORIGIN
PATH_BYTES = 4096


def driver_folder() -> str | None:
    """Where the loader finds it. Triton would ask ldconfig, whose list may be stale."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    folder = ctypes.create_string_buffer(PATH_BYTES)
    failed = ctypes.CDLL("libdl.so.2").dlinfo(ctypes.c_void_p(driver._handle), ORIGIN, folder)
    return None if failed else os.fsdecode(folder.value)


def activate(work: Path, nvcc: Path | None, architecture: int) -> None:
    # ninja is often among the packages of an environment that was never activated.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.environ["TRITON_CACHE_DIR"] = str(work / "triton")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(work / "inductor")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # its pool needs /dev/shm
    if nvcc:
        os.environ.setdefault("CUDA_HOME", str(nvcc.resolve().parents[1]))
    if folder := driver_folder():
        os.environ.setdefault("TRITON_LIBCUDA_PATH", folder)
    scratch = Path(tempfile.gettempdir()).resolve()
    builds = extensions.Builds(scratch, work / "extensions", architecture)
    after_import(extensions.MODULE, builds.install)
    sandbox_denials.install(scratch, work.resolve())
