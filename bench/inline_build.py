"""Builds one load_inline extension with the thin headers and with PyTorch's own, and compares.

    KERNVET_PYTHON=... python3 bench/inline_build.py [--thin-only]

The extension is that of the tests, and both builds must pass its checks. The second takes minutes.
"""

import importlib
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("KERNVET_BUILD", ROOT / "build"))


def compiler_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def instructions(library: Path) -> list[bytes]:
    """The opcodes of its PTX. Names and line numbers differ with the headers."""
    text = re.search(rb"\.version \d[^\0]*", library.read_bytes())
    assert text, f"{library} has no PTX"
    return sorted(re.findall(rb"^\s*(?:@\S+ )?([a-z][\w.]+)\s.*;", text[0], re.MULTILINE))


def measure(folder: Path) -> None:
    from kernvet import virtual
    from kernvet.virtual import prepare, thin_headers

    prepare.prepare(folder)
    print(f"one-time set-up {compiler_seconds():6.1f} CPU-seconds", flush=True)
    nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    virtual.activate(
        virtual.Setting(folder, folder, BUILD / "libexec/libkernvet-cudart.so", nvcc, 80)
    )
    # Only now, since it binds load_inline, which activating replaces.
    torch_extension = importlib.import_module("torch_extension")
    code = []
    for route in ["thin"] if "--thin-only" in sys.argv else ["thin", "stock"]:
        before = compiler_seconds()
        module = torch_extension.build()
        library = Path(module.__file__)
        assert library.parent.name.endswith("stock") == (route == "stock"), library
        code.append(instructions(library))
        seconds = compiler_seconds() - before
        print(f"{route:15} {seconds:6.1f} CPU-seconds, {len(code[-1])} instructions", flush=True)
        torch_extension.check_extension(module)
        library.unlink()
        thin_headers.STAND_IN_OF.clear()
    if len(code) == 2:
        print("the instructions", "are the same" if code[0] == code[1] else "DIFFER")


def main() -> None:
    if "--inside" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            return measure(Path(folder))
    python = os.environ.get("KERNVET_PYTHON", sys.executable)
    tests = ROOT / "tests" / "system"
    command = [str(BUILD / "kernvet"), "run", str(tests / "triton" / "start.cu"), "--", python]
    settings = os.environ | {"PYTHONPATH": f"{ROOT / 'python'}:{tests}"}
    sys.exit(subprocess.call([*command, __file__, "--inside", *sys.argv[1:]], env=settings))


if __name__ == "__main__":
    main()
