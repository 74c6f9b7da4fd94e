"""Packs a build for a machine that has a GPU but no network, and none of kernvet's libraries.

usage: gpu_bundle.py BUILD FOLDER
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 60 << 20  # with the source tree, which has the kernels to try

# Every system has its own, and they must match its loader.
GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux.*)\.so\.\d+")

# The sandbox passes these variables on, and lets the folders of the second be read.
LAUNCHER = """#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
export PATH="$PATH:$here/lib"
LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$here/lib" exec "$here/kernvet.bin" "$@"
"""


def libraries_of(binaries: list[Path]) -> set[Path]:
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    found = map(Path, re.findall(r"=> (/.*) \(0x", listing))
    return {path for path in found if not GLIBC.fullmatch(path.name)}


def pack(build: Path, folder: Path) -> None:
    shutil.copytree(build / "libexec", folder / "libexec")
    shutil.copytree(build / "share", folder / "share", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(build / "kernvet", folder / "kernvet.bin")
    binaries = [folder / "kernvet.bin", *(folder / "libexec").iterdir()]
    subprocess.run(["strip", *binaries], check=True)
    (folder / "lib").mkdir()
    if ninja := shutil.which("ninja", path=os.defpath):  # PyTorch needs it, and does not bring it
        shutil.copy(ninja, folder / "lib")
    for library in libraries_of(binaries):
        shutil.copy(library, folder / "lib")
    (folder / "kernvet").write_text(LAUNCHER)
    (folder / "kernvet").chmod(0o755)


def tree_files() -> list[Path]:
    """None, outside a checkout."""
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True)
    return [ROOT / name for name in listed.stdout.split("\0")]


def main() -> int:
    if len(sys.argv) != 3:
        print(__doc__, file=sys.stderr)
        return 2
    build, folder = map(Path, sys.argv[1:])
    pack(build, folder)
    size = sum(
        path.stat().st_size for path in (*folder.rglob("*"), *tree_files()) if path.is_file()
    )
    print(f"{folder} and the tree take {size / (1 << 20):.1f} MiB, of {MOST_BYTES >> 20} allowed")
    return 0 if size <= MOST_BYTES else 1


if __name__ == "__main__":
    sys.exit(main())
