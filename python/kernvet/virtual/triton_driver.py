"""Triton on the virtual GPU. Nothing here imports Triton before someone else has."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from kernvet import autotune
from kernvet.imports import after_import

if TYPE_CHECKING:
    from kernvet.virtual import Setting

UNUSABLE = "KERNVET_TRITON_UNUSABLE"  # is set when its canary has failed: see run/call/canary.h


def install(setting: Setting) -> None:
    if UNUSABLE in os.environ:
        sys.modules["triton"] = None  # type: ignore[assignment]  # as if it were not installed
        return
    # This cache holds PTX under the name of machine code, so it must never be the user's own.
    os.environ["TRITON_CACHE_DIR"] = str(setting.triton_cache or setting.work / "triton")
    autotune.install(benchmarks=False)
    after_import("triton", lambda: _attach(setting))


def _attach(setting: Setting) -> None:
    from kernvet.virtual import triton_backend, triton_host

    triton_backend.attach(setting.runtime, setting.work, announces=not setting.is_session)
    triton_host.hasten(setting.prepared)
