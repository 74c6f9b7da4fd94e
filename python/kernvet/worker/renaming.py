"""Moving a file to another folder, where the sandbox cannot allow that.

The first version of Landlock (Linux 5.13 to 5.18) refuses every such move as if it crossed file
systems. Triton's cache makes one for each file, and expects it to work within one folder's tree.
"""

from __future__ import annotations

import errno
import functools
import os
import shutil
from collections.abc import Callable
from typing import Any


def move_by_copy(rename: Callable[..., None], source: str, target: str) -> None:
    """The target still appears at once, by a move within its own folder."""
    passing = os.path.join(os.path.dirname(target), f".moving-{os.urandom(8).hex()}")
    if os.path.isdir(source):
        os.mkdir(passing)
        for name in os.listdir(source):
            move_by_copy(rename, os.path.join(source, name), os.path.join(passing, name))
        rename(passing, target)
        os.rmdir(source)
    else:
        shutil.copyfile(source, passing)
        rename(passing, target)
        os.unlink(source)


def falling_back(rename: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(rename)
    def move(src: Any, dst: Any, **folders: int | None) -> None:
        try:
            rename(src, dst, **folders)
        except OSError as error:
            if error.errno != errno.EXDEV or folders:
                raise
            move_by_copy(rename, os.fsdecode(src), os.fsdecode(dst))

    return move


def install() -> None:
    for name in ("rename", "replace"):
        setattr(os, name, falling_back(getattr(os, name)))
