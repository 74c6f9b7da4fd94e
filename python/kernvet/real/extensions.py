"""PyTorch's own extension builds, done once for all the workers of a verification.

PyTorch keeps a build only for the same paths, and each worker has a copy of the candidate's folder
to itself. So the library is kept here by what it was made from.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from kernvet import folder_copy
from kernvet.calling import SOURCE_SUFFIXES

MODULE = "torch.utils.cpp_extension"
FIRST_WITH_VARIANT = 90


class Builds:
    def __init__(self, scratch: Path, folder: Path, architecture: int) -> None:
        self.scratch = scratch
        self.folder = folder
        variant = "a" if architecture >= FIRST_WITH_VARIANT else ""
        self.architecture = f"{architecture // 10}.{architecture % 10}{variant}"

    def ingredients(self, given: dict[str, Any]) -> list[Path]:
        """The sources, and what the candidate may have written for them to include."""
        sources = [Path(source) for source in given["sources"]]
        folders = [*(source.parent for source in sources), *given["extra_include_paths"]]
        folders += [entered.copy for entered in folder_copy.entered]
        own = {at for name in folders if (at := Path(name).resolve()).is_relative_to(self.scratch)}
        nearby = {path for at in own for path in at.rglob("*") if path.suffix in SOURCE_SUFFIXES}
        return sources + sorted(filter(Path.is_file, nearby))

    def kept_path(self, given: dict[str, Any]) -> Path:
        # A library remembers the folders that it was linked with, so those count as they are.
        settings = ascii(given).replace(ascii(str(self.scratch))[1:-1], "")
        digest = hashlib.sha256(f"{settings}{given['extra_ldflags']!a}".encode())
        for path in self.ingredients(given):
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return self.folder / digest.hexdigest()[:24]

    def install(self) -> None:
        cpp_extension: Any = sys.modules[MODULE]
        build = cpp_extension._write_ninja_file_and_build_library

        def build_once(**given: Any) -> None:
            library = Path(given["build_directory"], given["name"] + ".so")
            kept = self.kept_path(given)
            if kept.exists():
                shutil.copyfile(kept, library)
                return
            # A candidate's own list is about its author's machine.
            os.environ["TORCH_CUDA_ARCH_LIST"] = self.architecture
            build(**given)
            if library.exists():  # a program has another name
                self.folder.mkdir(exist_ok=True)
                Path(shutil.copyfile(library, f"{kept}.{os.getpid()}")).rename(kept)

        cpp_extension._write_ninja_file_and_build_library = build_once
