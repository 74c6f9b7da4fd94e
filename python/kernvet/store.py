"""Folders in the cache that are made once, though several processes may want them at once."""

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def fingerprint(words: Iterable[object], files: Iterable[Path]) -> str:
    digest = hashlib.sha256(repr(list(words)).encode(errors="backslashreplace"))
    for file in sorted(files):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(hashlib.sha256(os.fsencode(file.name) + file.read_bytes()).digest())
    return digest.hexdigest()[:32]


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
