"""Installs conda-forge's micromamba into a folder, with py-rattler. scripts/setup runs it.

usage: install_micromamba.py FOLDER
"""

import asyncio
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_micromamba(folder: Path) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_micromamba(Path(sys.argv[1]).absolute()))
