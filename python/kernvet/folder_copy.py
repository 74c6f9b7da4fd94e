"""The copy of its folder that a confined candidate runs in: see src/run/build/neighbours.h.

Its `__file__` is there, so it can write beside itself. Its code keeps the original's name, so that
a fault names the user's file.
"""

from __future__ import annotations

import os
import traceback
from dataclasses import dataclass
from pathlib import Path

from kernvet.errors import Unsupported

NAME = "candidate"  # in the folder that the worker starts in


@dataclass(frozen=True)
class Folders:
    original: Path
    copy: Path


entered: list[Folders] = []


def enter(source: Path) -> None:
    """The judge makes no copy for the CPU, or where nothing confines the candidate."""
    copy = Path.cwd() / NAME
    if (copy / source.name).is_file():
        entered.append(Folders(source.parent, copy))
        os.chdir(copy)


def copy_of(path: Path) -> Path:
    """The path itself, unless it has a copy."""
    for folders in entered:
        if path.is_relative_to(folders.original):
            copy = folders.copy / path.relative_to(folders.original)
            return copy if os.path.exists(copy) else path
    return path


def original_of(path: Path) -> Path:
    """Also of a path that leaves the copy by `..`."""
    for folders in entered:
        if path.is_relative_to(folders.copy.parent):
            return Path(os.path.normpath(folders.original / os.path.relpath(path, folders.copy)))
    return path


def can_read(path: Path) -> bool:
    """Only an attempt tells what the sandbox allows."""
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def find(path: Path) -> Path | None:
    """Where a file or folder that the candidate names can be read."""
    path = path.absolute()
    return next(filter(can_read, (copy_of(path), original_of(path))), None)


def explain_absence(path: Path) -> Unsupported:
    path = path.absolute()
    is_own = any(path.is_relative_to(folders.copy) for folders in entered)
    original = original_of(path)
    if os.path.exists(original):
        return Unsupported(
            f"it needs {original}, which the sandbox does not let it read; name that in "
            "KERNVET_SANDBOX_READ, or use --no-sandbox"
        )
    return Unsupported(f"it needs the file {original if is_own else path}, which is missing")


def _arose_in_import(error: BaseException) -> bool:
    frames = traceback.extract_tb(error.__traceback__)
    return bool(frames) and frames[-1].filename == "<frozen importlib._bootstrap_external>"


def missing_file(error: BaseException) -> Unsupported | None:
    """If the error is about a module or a file beside the candidate, which may be right."""
    if not isinstance(error, FileNotFoundError | PermissionError):
        return None
    if not isinstance(error.filename, str):
        return None
    path = Path(error.filename).absolute()
    if not _arose_in_import(error) and not any(path.is_relative_to(f.copy) for f in entered):
        return None
    return explain_absence(path)
