"""Where compilers run for a candidate: with the settings that the worker started with.

A candidate's own PATH, CUDA_HOME and TORCH_CUDA_ARCH_LIST are about its author's machine.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import resource
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen
from typing import TYPE_CHECKING

from kernvet.errors import MissingTool
from kernvet.virtual import toolchain
from kernvet.virtual.rules import Rules

if TYPE_CHECKING:
    from kernvet.virtual import Setting

# In the worker's scratch folder: see src/run/call/compiling.h.
NOTICES = ".notices"

RUNTIME_LIBRARY = re.compile(r"cuda|cudart\w*|c10_cuda|torch_cuda")
LEAST_FREE_BYTES = 1 << 24

Run = CompletedProcess[str]


class Workshop:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.rules = Rules(setting)
        self.environment = os.environ | {"LC_ALL": "C"}
        self.scratch = Path(setting.work if setting.is_session else tempfile.gettempdir()).resolve()
        self.builds = setting.work.absolute() / "extensions"
        self.turn = threading.Lock()

    def host_compiler(self) -> str:
        return toolchain.host_compiler(self.environment)

    def nvcc(self) -> str:
        if not self.setting.nvcc:
            raise MissingTool("nvcc was not found: put it on PATH, or set KERNVET_NVCC")
        return str(self.setting.nvcc)

    def toolkit_headers(self) -> list[Path]:
        if not self.setting.nvcc:
            return []
        home = self.setting.nvcc.resolve().parents[1]
        return [home / "include", *home.glob("targets/*/include"), home / "include/cccl"]

    def searched_folders(self) -> list[Path]:
        """Those of `-I` and CUTLASS's are among them: see src/run/build/headers.h."""
        return [Path(name) for name in self.environment.get("CPATH", "").split(":") if name]

    def is_answered(self, flag: str) -> bool:
        """Whether it names a library whose calls the stand-in runtime or the stubs answer."""
        name = flag.removeprefix("-l")
        return name != flag and (
            bool(RUNTIME_LIBRARY.fullmatch(name)) or self.rules.is_vendor_library(name)
        )

    def folder_for(self, ingredients: object) -> Path:
        return self.builds / hashlib.sha256(ascii(ingredients).encode()).hexdigest()[:24]

    def tell(self, notice: str) -> None:
        """The judge shows it to the user at once."""
        if self.setting.is_session:
            print(f"kernvet: note: {notice}", file=sys.stderr)
            return
        with open(self.scratch / NOTICES, "a", encoding="utf-8", errors="replace") as notices:
            notices.write(" ".join(notice.split())[:400] + "\n")

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        """Other workers wait, and then find the build done."""
        self.builds.mkdir(parents=True, exist_ok=True)
        with self.turn, open(self.builds / "lock", "w") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            yield

    def run(self, command: list[str], folder: Path) -> Run:
        # nvcc hands the names of its temporary files to a shell.
        temporary = str(self.scratch) if self.rules.is_plain(str(self.scratch)) else "."
        try:
            with Popen(
                command,
                cwd=folder,
                env=self.environment | {"TMPDIR": temporary},
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                encoding="utf-8",
                errors="replace",
            ) as process:
                output, errors = process.communicate()
        except OSError as error:
            raise MissingTool(f"{command[0]} cannot be run: {error.strerror}") from None
        if process.returncode < 0:
            raise MemoryError(f"the compiler was killed by signal {-process.returncode}")
        return CompletedProcess(command, process.returncode, output, errors)

    def require_room(self) -> None:
        """After a failure, since a compiler blames the line that it had reached."""
        if min(shutil.disk_usage(at).free for at in (self.scratch, self.builds)) < LEAST_FREE_BYTES:
            raise MemoryError("the compiler ran out of disk")
        limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
        most = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        if limit != resource.RLIM_INFINITY and 2 * most > limit:
            raise MemoryError("the compiler ran out of memory (see --memory)")
