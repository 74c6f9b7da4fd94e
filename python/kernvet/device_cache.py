"""Keeps the one-time set-up of PyTorch's virtual device, for each Python and toolkit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from kernvet import probe
from kernvet.errors import MissingTool
from kernvet.store import PACKAGE, fingerprint, locked


def prepare(folder: Path, tools: list[str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    done = subprocess.run(
        [sys.executable, "-B", "-m", "kernvet.virtual.prepare", str(folder), *tools],
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *sys.path[1:]])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        version = probe.version("torch")
        raise MissingTool(
            f"the virtual GPU cannot be added to PyTorch {version}; 'kernvet setup-python' "
            f"installs one that is known to work: {done.stdout[-700:]}"
        )


def sources() -> list[Path]:
    virtual = PACKAGE / "virtual"
    version = Path(probe.package_folder("torch"), "version.py")
    return [version, virtual / "prepare.py", virtual / "native" / "device.cpp"]


def folder_for(cache: str, tools: list[str]) -> Path:
    words = [sys.executable, sys.version, probe.package_folder("torch"), tools[1:]]
    return Path(cache).resolve() / f"torch-{fingerprint(words, sources())}"


def basis(arguments: list[str]) -> list[object]:
    cache, *tools = arguments
    return [*probe.basis([]), *sources(), folder_for(cache, tools) / "complete"]


def answer(arguments: list[str]) -> str:
    cache, *tools = arguments
    folder = folder_for(cache, tools)
    if not (folder / "complete").exists():
        with locked(folder):
            if not (folder / "complete").exists():
                prepare(folder, tools)
                (folder / "complete").touch()
    return str(folder)
