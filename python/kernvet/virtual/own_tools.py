"""For a candidate that runs nvcc itself, and opens what it makes with ctypes or the driver.

Its command is run with our target, so that the result is PTX that calls the stand-in runtime.
Tools that cannot be steered so leave the verdict undecided.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any, NoReturn

import torch

from kernvet import folder_copy, lacks
from kernvet.calling import read_text
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.virtual import complaints, flags
from kernvet.virtual.sources import Extension, Headers, Sources, Unit
from kernvet.virtual.workshop import Run, Workshop

INPUT = re.compile(r"[^-].*\.(cu|cpp|cc|cxx|c|ptx|o|a)")
OUTPUT_FLAG = re.compile(r"(?:-o|--output-file)(?:=(.+))?")
FORM_FLAG = re.compile(r"--?(shared|c|compile|ptx|fatbin|cubin)")
RUNTIME_FILE = re.compile(r"lib(cuda|cudart)\.so[.\d]*")
SHELL_SYNTAX = re.compile(r"[|&;<>$`*\n]")
BUILDERS = {"make", "cmake", "ninja"}
FETCHERS = {"curl", "wget", "git clone", "git submodule"}

# Prints what a compiler printed, and ends as it did.
REPLAY = 'printf %s "$1"; printf %s "$2" >&2; exit $3'
REPLAYED_CHARACTERS = 1 << 14


def refuse(what: str) -> NoReturn:
    lacks.stop(Unsupported(what))


class Nvcc:
    """One command of the candidate's."""

    def __init__(self, workshop: Workshop, given: list[str], folder: Path) -> None:
        self.workshop, self.folder = workshop, folder
        self.output: Path | None = None
        self.inputs: list[Path] = []
        self.flags: list[str] = []
        others, named = flags.part_folders(given)
        words = flags.without_target(others)
        for word in words:
            if found := OUTPUT_FLAG.fullmatch(word):
                self.output = folder / (found[1] or next(words, ""))
            elif INPUT.fullmatch(word):
                self.inputs.append(self.find(folder / word))
            elif not workshop.is_answered(word):
                self.flags.append("-fatbin" if word in ("-cubin", "--cubin") else word)
        headers = Headers.locate([str(folder / at) for at in named], workshop.toolkit_headers())
        units = [Unit(path, read_text(path)) for path in self.inputs]
        self.flags.append(flags.standard(given, "-std=c++17"))
        extension = Extension("nvcc", units, [], self.flags, [], headers)
        self.sources = Sources(extension, workshop.searched_folders())

    @staticmethod
    def find(path: Path) -> Path:
        return folder_copy.find(path) or lacks.stop(folder_copy.explain_absence(path))

    def run(self, *more: str) -> Run:
        workshop = self.workshop
        folders = (f"-I{folder}" for folder in self.sources.extension.headers.folders)
        target = flags.for_architecture(workshop.setting.architecture)
        command = [workshop.nvcc(), *target, "-cudart", "none", *folders, *more]
        return workshop.run(command, self.folder)

    def preprocess(self, text: str) -> Run:
        canary = self.workshop.builds / "canary.cu"
        canary.write_text(text)
        return self.run("-E", str(canary))

    def blame(self, run: Run) -> Exception:
        workshop, complaint = self.workshop, complaints.Complaint.read(run)
        workshop.require_room()
        if not complaint.file and not complaint.is_in_ptx:
            return MissingTool(f"its own nvcc command fails here: {complaint}")
        if absent := complaints.absent_headers(self.preprocess, self.sources):
            return complaints.explain_header(absent[0], self.sources)
        return complaints.explain_error(complaint, self.sources)

    def compile(self, output: Path) -> list[str]:
        """Once for a verification. Returns what nvcc printed, and its exit status."""
        workshop = self.workshop
        contents = [path.read_bytes() for path in self.inputs]
        ingredients = self.sources.ingredients(workshop.scratch), contents, output.suffix
        kept = workshop.folder_for((ingredients, workshop.setting.architecture))
        made, outcome = kept / f"made{output.suffix}", kept / "outcome"
        with workshop.compiling():
            if not outcome.exists():
                kept.mkdir(exist_ok=True)
                run = self.run(*map(str, self.inputs), *self.flags, "-o", str(made))
                if run.returncode != 0 and not isinstance(error := self.blame(run), Faulty):
                    raise error
                printed = [text[:REPLAYED_CHARACTERS] for text in (run.stdout, run.stderr)]
                outcome.write_text(json.dumps([*printed, str(run.returncode)]))
        if made.exists():
            output.unlink(missing_ok=True)  # an earlier one may be loaded
            shutil.copyfile(made, output)
        return list(json.loads(outcome.read_text()))


def run_nvcc(workshop: Workshop, given: list[str], folder: Path) -> list[str]:
    """Returns the command to run in its place."""
    if not any(map(INPUT.fullmatch, given)):
        return [workshop.nvcc(), *given]  # such as --version
    command = Nvcc(workshop, given, folder)
    if not command.output or not any(map(FORM_FLAG.fullmatch, command.flags)):
        refuse("it runs nvcc without -o and one of -shared, -c, -ptx, -cubin and -fatbin")
    return ["/bin/sh", "-c", REPLAY, "nvcc", *command.compile(command.output)]


def steer(workshop: Workshop, command: Any, folder: Any = None) -> list[str] | None:
    """What to run in place of a command, or None. A text is one for a shell."""
    is_text = isinstance(command, str | bytes | os.PathLike)
    words = os.fsdecode(command).split() if is_text else [os.fsdecode(word) for word in command]
    names = [os.path.basename(word) for word in words]
    if "--version" in words and "nvcc" not in names[:1]:
        return None
    program = " ".join(names[:2]) if names[:1] == ["git"] else "".join(names[:1])
    if program in FETCHERS and not workshop.setting.is_session:
        refuse(f"it runs `{' '.join(words)}`, but has no network; put what that fetches in place")
    if program in BUILDERS or (program.startswith("python") and "setup.py" in names):
        refuse(f"it builds with `{' '.join(words)}`, which cannot be aimed at the virtual GPU")
    if is_text and SHELL_SYNTAX.search(os.fsdecode(command)) or "nvcc" not in names[:1]:
        if re.search(r"\bnvcc\b.*\.cu\b", " ".join(words)):
            refuse("it runs nvcc through a shell or another program; a plain command would work")
        return None
    try:
        words = shlex.split(os.fsdecode(command)) if is_text else words
        return run_nvcc(workshop, words[1:], Path(folder or ".").absolute())
    except (Unsupported, MissingTool, MemoryError) as lack:
        lacks.stop(lack)


def watch_commands(workshop: Workshop) -> None:
    system = os.system

    class Popen(subprocess.Popen):  # type: ignore[type-arg]
        def __init__(self, args: Any, *more: Any, **keywords: Any) -> None:
            self._child_created = False  # for __del__
            if instead := steer(workshop, args, keywords.get("cwd")):
                keywords.update(shell=False, executable=None)
            super().__init__(instead or args, *more, **keywords)
            self.args = args

    def run_in_shell(command: Any) -> int:
        instead = steer(workshop, command)
        return system(shlex.join(instead) if instead else command)

    vars(subprocess)["Popen"] = Popen
    os.system = run_in_shell


def watch_libraries(workshop: Workshop) -> None:
    open_library = ctypes.CDLL.__init__

    def open_or_explain(library: Any, name: Any, *more: Any, **keywords: Any) -> None:
        path = Path(os.fsdecode(name or ""))
        is_own = "/" in os.fsdecode(name or "") and path.absolute().is_relative_to(workshop.scratch)
        is_ours = path.is_relative_to(workshop.setting.work)  # Triton's libcuda.so.1 is there
        if RUNTIME_FILE.fullmatch(path.name) and not is_ours:
            name = str(workshop.setting.runtime)
        elif not is_own and workshop.rules.is_vendor_library(path.name.removeprefix("lib")):
            refuse(f"it opens {path.name} itself, which cannot work on the virtual GPU")
        try:
            open_library(library, name, *more, **keywords)
        except OSError as error:
            if not is_own:
                raise
            if not folder_copy.can_read(path):
                raise FileNotFoundError(errno.ENOENT, str(error), str(path)) from None
            explained = complaints.explain_loading(workshop, path.absolute(), error)
            if isinstance(explained, Faulty):
                raise
            lacks.stop(explained)

    ctypes.CDLL.__init__ = open_or_explain  # type: ignore[assignment,method-assign]


def refuse_nvrtc(*arguments: Any, **keywords: Any) -> None:
    refuse("torch.cuda._compile_kernel uses NVRTC, which the virtual GPU lacks")


def install(workshop: Workshop) -> None:
    if nvcc := workshop.setting.nvcc:  # for code that looks for it
        os.environ.setdefault("CUDA_HOME", str(nvcc.parents[1]))
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(nvcc.parent)])
    watch_commands(workshop)
    watch_libraries(workshop)
    torch.cuda._compile_kernel = refuse_nvrtc
