"""Borrows a device from the session, and tells the session what only this process can see."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any

from kernvet import device_cache, lacks, probe, virtual
from kernvet.calling import variants
from kernvet.errors import MissingTool
from kernvet.imports import after_import
from kernvet.session import VARIABLE, connection
from kernvet.store import PACKAGE, fingerprint
from kernvet.virtual import cuda_build

DESCRIPTORS = "KERNVET_VGPU"  # as in src/contract/device.h
LONGEST_LACK = 800


def find_triton_cache(cache: Path) -> Path:
    """One for each installation of Triton, whose kernels are then compiled only once."""
    library = Path(probe.package_folder("triton"), "_C", "libtriton.so")
    installed = library.stat().st_mtime_ns if library.is_file() else 0
    ours = (PACKAGE / "virtual").glob("triton_*.py")
    return cache / f"triton-{fingerprint([str(library), installed], ours)}"


def read_setting() -> virtual.Setting:
    cache, runtime, nvcc, architecture = (
        os.environ[f"{VARIABLE}_{name}"] for name in ("CACHE", "RUNTIME", "NVCC", "ARCHITECTURE")
    )
    return virtual.Setting(
        prepared=Path(device_cache.answer([cache, runtime, *([nvcc] if nvcc else [])])),
        work=Path(os.environ[VARIABLE]),
        runtime=Path(runtime),
        nvcc=Path(nvcc) if nvcc else None,
        architecture=int(architecture),
        triton_cache=find_triton_cache(Path(cache)),
    )


def connect_runtime(runtime: Path) -> None:
    if refusal := connection().ask(ask="device").get("error"):
        raise MissingTool(refusal)
    os.environ[DESCRIPTORS] = ",".join(str(connection().receive_descriptor()) for _ in range(2))
    ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL).cudaDeviceSynchronize()
    del os.environ[DESCRIPTORS]  # in a child, the numbers would mean other files


def tell_lack(lack: BaseException) -> None:
    connection().ask(lack=str(lack)[:LONGEST_LACK].encode(errors="replace").decode())


def tell_unchecked(what: str) -> None:
    connection().ask(unchecked=what)


def tell_variants() -> None:
    if variants.known - variants.ran:
        tell_unchecked("autotune_configurations")
    variants.begin_call(None)


def watch_uncaught_errors() -> None:
    show = sys.excepthook

    def tell_and_show(kind: Any, error: BaseException, trace: TracebackType | None) -> None:
        if virtual.is_lack(error):
            tell_lack(error)
        show(kind, error, trace)

    sys.excepthook = tell_and_show


def adapt_triton() -> None:
    import triton.testing
    from triton.compiler import ASTSource

    hash_of_text = ASTSource.hash

    def hash_with_file(source: Any) -> str:
        """A cached kernel names its file, and findings would point to where it once lay."""
        return fingerprint([hash_of_text(source), source.fn.fn.__code__.co_filename], [])

    ASTSource.hash = hash_with_file
    # A benchmark's shapes are huge, and its times would mean nothing.
    triton.testing.Mark.run = lambda *_, **__: tell_unchecked("Triton's perf_report")


def adapt_torch() -> None:
    import torch

    wait = torch._C._cuda_synchronize

    def wait_and_free() -> None:
        wait()
        virtual.activated[0].release_held()

    torch._C._cuda_synchronize = wait_and_free


@contextlib.contextmanager
def lent() -> Iterator[None]:
    """Around the import of PyTorch."""
    setting = read_setting()
    connect_runtime(setting.runtime)
    with cuda_build.importing_torch(setting.runtime):
        yield
    virtual.activate(setting)
    adapt_torch()
    after_import("triton", adapt_triton)
    lacks.listeners.append(tell_lack)
    watch_uncaught_errors()
    atexit.register(tell_variants)


def claim() -> dict[str, Any]:
    """What the device has found since the last claim. It then works as at the start."""
    tell_variants()
    lacks.met.clear()
    claimed = connection().ask(ask="claim")
    for runtime in virtual.activated:
        runtime.status("cudaGetLastError")
        runtime.release_held()
    return claimed


def summarise() -> dict[str, Any]:
    """For the whole session, so with the findings of processes that made no claim."""
    return connection().ask(ask="summary")
