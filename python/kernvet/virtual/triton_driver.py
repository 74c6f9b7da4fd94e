"""Triton on the virtual GPU. Nothing here imports Triton before someone else has."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from kernvet import autotune
from kernvet.errors import MissingTool
from kernvet.imports import after_import

if TYPE_CHECKING:
    from kernvet.virtual import Setting

# A driver is written against Triton's internals, which change with each minor version. A mismatch
# would raise inside the candidate's call, and look like the candidate's fault.
SUPPORTED_VERSIONS = ("3.6",)


def is_supported(version: str) -> bool:
    return ".".join(version.split(".")[:2]) in SUPPORTED_VERSIONS


def install(setting: Setting) -> None:
    # This cache holds PTX under the name of machine code, so it must never be the user's own.
    os.environ["TRITON_CACHE_DIR"] = str(setting.work / "triton")
    autotune.install(benchmarks=False)
    after_import("triton", lambda: _attach(setting))


def _attach(setting: Setting) -> None:
    import triton

    if not is_supported(triton.__version__):
        raise MissingTool(
            f"the virtual GPU runs Triton {' or '.join(SUPPORTED_VERSIONS)}, "
            f"but this Python has Triton {triton.__version__}"
        )
    from kernvet.virtual import triton_backend

    triton_backend.attach(setting.runtime, setting.architecture)
