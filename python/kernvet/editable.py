"""Packages that are installed in place, as by `pip install -e`, or that are on PYTHONPATH.

Their code lies in the user's projects, beside things that are no business of a candidate's, such as
a repository's history or its secrets. So the sandbox is opened to the packages alone.
"""

from __future__ import annotations

import contextlib
import csv
import importlib.util
import json
import os
import site
from collections.abc import Iterator
from pathlib import Path

PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8", errors="surrogateescape").splitlines()
    except OSError:
        return []


def _added_folders(packages: Path) -> Iterator[Path]:
    """Those that the environment's .pth files put on the path."""
    for file in packages.glob("*.pth"):
        for line in _lines(file):
            is_path = line.strip() and not line.startswith(("#", "import ", "import\t"))
            with contextlib.suppress(OSError):
                if is_path and (packages / line.rstrip()).is_dir():
                    yield packages / line.rstrip()


def _declared_names(packages: Path) -> Iterator[str]:
    """What editable distributions offer for import. An import hook may find it anywhere."""
    for origin in packages.glob("*.dist-info/direct_url.json"):
        with contextlib.suppress(ValueError, LookupError, TypeError):
            if json.loads("".join(_lines(origin)))["dir_info"]["editable"]:
                own_name = origin.parent.name.partition("-")[0].lower()
                yield from _lines(origin.with_name("top_level.txt")) or [own_name]


def _places_of(name: str) -> list[str]:
    with contextlib.suppress(ImportError, ValueError):
        if name.isidentifier() and (spec := importlib.util.find_spec(name)):
            return list(spec.submodule_search_locations or filter(None, [spec.origin]))
    return []


def _is_project(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in PROJECT_MARKS)


def search_path() -> list[str]:
    folders = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    return [os.path.abspath(folder) for folder in folders if os.path.isdir(folder)]


def installed_in(folder: Path) -> list[Path]:
    """What `pip install --target` has put there, which may lie among a user's own files."""
    rows = csv.reader(line for file in folder.glob("*.dist-info/RECORD") for line in _lines(file))
    tops = {row[0].partition("/")[0] for row in rows if row} - {"", ".", ".."}
    return [folder / top for top in sorted(tops) if (folder / top).exists()]


def _code_in(folder: Path) -> list[Path]:
    """A project's `src` is all code. Any other folder may hold anything, such as more projects."""
    has_projects = any(map(_is_project, folder.glob("*/")))
    if folder.name == "src" and _is_project(folder.parent) and not has_projects:
        return [folder]
    inner = (file.parent for file in folder.glob("*/__init__.py"))
    # Tests hold references, which a candidate must not call.
    found = (*inner, *installed_in(folder))
    return [each for each in found if each.name not in ("test", "tests")]


def _folders() -> Iterator[Path]:
    yield from map(Path, search_path())
    for packages in map(Path, site.getsitepackages()):
        yield from _added_folders(packages)


def _declared_places() -> Iterator[Path]:
    for packages in map(Path, site.getsitepackages()):
        yield from (Path(place) for name in _declared_names(packages) for place in _places_of(name))


def basis() -> Iterator[str]:
    """What decides `paths`, beside the folders of packages themselves."""
    for packages in map(Path, site.getsitepackages()):
        yield from map(str, packages.glob("*.pth"))
    for folder in _folders():
        yield from map(str, (folder, *folder.glob("*/")))
    yield from map(str, _declared_places())


def paths() -> list[str]:
    found = [*(place for folder in _folders() for place in _code_in(folder)), *_declared_places()]
    return [str(path) for path in dict.fromkeys(found) if not _is_project(path)]
