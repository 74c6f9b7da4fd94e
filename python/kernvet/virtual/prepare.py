"""The one-time set-up: python -m kernvet.virtual.prepare FOLDER RUNTIME [NVCC].

What it builds finds the runtime when it is loaded, and needs no CUDA toolkit, so that FOLDER stays
good when either changes.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from kernvet.errors import MissingTool
from kernvet.virtual import toolchain


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    command = [
        toolchain.host_compiler(),
        *toolchain.compile_flags(),
        *("-shared", "-fPIC", "-w", "-o", str(folder / toolchain.DEVICE_LIBRARY)),
        str(toolchain.NATIVE / "device.cpp"),
        *toolchain.link_flags("c10", "torch_cpu"),
    ]
    run = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if run.returncode != 0:
        errors = [line for line in run.stderr.splitlines() if "error" in line] or [run.stderr]
        raise MissingTool(f"the virtual device does not compile with this PyTorch: {errors[0]}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: python -m kernvet.virtual.prepare FOLDER RUNTIME [NVCC]")
    try:
        prepare(Path(sys.argv[1]))
    except MissingTool as error:
        sys.exit(str(error))
