"""Triton on the virtual GPU. Nothing of Triton is imported until the candidate imports it."""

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


def install(setting: Setting) -> None:
    # This cache holds PTX under the name of machine code, so it must never be the user's own.
    os.environ["TRITON_CACHE_DIR"] = str(setting.work / "triton")
    autotune.install(benchmarks=False)
    after_import("triton", lambda: _attach(setting))


def _attach(setting: Setting) -> None:
    import triton

    if ".".join(triton.__version__.split(".")[:2]) not in SUPPORTED_VERSIONS:
        raise MissingTool(
            f"the virtual GPU runs Triton {' or '.join(SUPPORTED_VERSIONS)}, "
            f"but this Python has Triton {triton.__version__}"
        )
    from kernvet.virtual import triton_backend

    triton_backend.attach(setting.runtime, setting.architecture)
