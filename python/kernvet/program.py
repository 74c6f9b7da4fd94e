"""Finds the kernvet program, and is the `kernvet` command of the wheel."""

import importlib.util
import os
import shutil
import signal
import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def find_program() -> str:
    if chosen := os.environ.get("KERNVET_PROGRAM"):
        return chosen
    # In the wheel; beside share/kernvet/python; in a checkout.
    for place in ("_native/kernvet", "../../../../kernvet", "../../build/kernvet"):
        program = (PACKAGE / place).resolve()
        if program.is_file() and (program.parent / "libexec").is_dir():
            return str(program)
    if found := shutil.which("kernvet"):
        return found
    raise FileNotFoundError("the kernvet program was not found; name it in KERNVET_PROGRAM")


def environment() -> dict[str, str]:
    """Tells the program of this Python, and of an nvcc that pip installed in it."""
    settings = {**os.environ, "KERNVET_CALLING_PYTHON": sys.executable}
    nvidia = importlib.util.find_spec("nvidia")
    for folder in (nvidia.submodule_search_locations or []) if nvidia else []:
        for nvcc in Path(folder).glob("cu*/bin/nvcc"):
            if not shutil.which("nvcc"):
                settings.setdefault("KERNVET_NVCC", str(nvcc))
    return settings


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    program = find_program()
    os.execve(program, [program, *sys.argv[1:]], environment())
