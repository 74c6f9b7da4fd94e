"""Lasting folders for what verify_function writes, so that the `again:` line still works later.

They cannot be in kernvet's cache, which the sandbox hides. Each is named after its contents, so a
call that is repeated writes nothing, and finds its problem translated already. One that has
not been used for a week is removed.
"""

import contextlib
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType

from kernvet.editable import installed_in
from kernvet.imports import is_installed
from kernvet.store import fingerprint

LARGEST_DATA_FILE = 1 << 20
KEPT_SECONDS = 7 * 24 * 3600


def is_at_hand(module: str) -> bool:
    """Whether the processes that verify can import it from where it is."""
    top = module.partition(".")[0]
    place = place_of(top)
    if top == "kernvet" or is_installed(top) or place is None:
        return True
    # As `pip install --target` leaves it.
    searched = [Path(each).resolve() for each in os.getenv("PYTHONPATH", "").split(os.pathsep)]
    return place.parent in searched and place in installed_in(place.parent)


def place_of(top: str) -> Path | None:
    """A package's folder, or a module's file."""
    names = vars(sys.modules[top]) if sys.modules.get(top) else {}
    place = next(iter(names.get("__path__", ())), None) or names.get("__file__")
    return Path(place).resolve() if place and os.path.exists(place) else None


def _root() -> Path:
    root = Path(tempfile.gettempdir(), f"kernvet-calls-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    status = root.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{root} is not a private folder of yours; remove it, or set TMPDIR")
    return root.resolve()


def _last_use(folder: Path) -> float:
    """Running the `again:` line reads the files, and a user may have edited them."""
    files = [file.lstat() for file in folder.rglob("*") if file.is_file()]
    return max([folder.lstat().st_mtime, *(max(each.st_atime, each.st_mtime) for each in files)])


def _prune(root: Path) -> None:
    for folder in root.iterdir():
        with contextlib.suppress(OSError):  # another process may prune too
            if _last_use(folder) < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)


def _keep(name: str, files: list[str], fill: Callable[[Path], None]) -> Path:
    """A cleaner of temporary files may have taken some of an earlier one."""
    folder = _root() / name
    with contextlib.suppress(FileNotFoundError):
        os.utime(folder)
    if all((folder / file).is_file() for file in files):
        return folder
    _prune(folder.parent)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        fill(Path(draft))
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            Path(draft, file).replace(folder / file)
    return folder


def keep_sources(texts: dict[str, str]) -> Path:
    def fill(folder: Path) -> None:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")

    return _keep(fingerprint(texts.items(), []), list(texts), fill)


def _with_dependencies(tops: set[str]) -> set[str]:
    """And the user's other modules that any of theirs has imported from."""
    found, pending = set(), set(tops)
    while pending:
        top = pending.pop()
        found.add(top)
        parts = [each for name, each in list(sys.modules.items()) if name.partition(".")[0] == top]
        named = {_home_of(value) for part in parts if part for value in vars(part).values()}
        named |= {name for part in parts if part for name in _imported_by(part)}
        pending |= {name for name in named - found - {"__main__"} if not is_at_hand(name)}
    return found


def _home_of(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else type(value).__module__
    return str(name).partition(".")[0]


def _imported_by(module: ModuleType) -> Iterator[str]:
    """By its text, since `from settings import BLOCK` leaves no other trace."""
    file = vars(module).get("__file__") or ""
    text = Path(file).read_text(errors="replace") if file.endswith(".py") else ""
    for words in map(str.split, text.splitlines()):
        if len(words) > 1 and words[0] in ("from", "import"):
            yield words[1].rstrip(",").partition(".")[0]


def _files_of(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for folder, folders, names in os.walk(place):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        for file in (Path(folder, name) for name in names if not name.startswith(".")):
            is_code = file.suffix in (".py", ".so")
            if file.is_file() and (is_code or file.stat().st_size <= LARGEST_DATA_FILE):
                yield file


def keep_modules(tops: set[str]) -> tuple[Path, dict[Path, Path]]:
    """A folder with copies of these packages and modules, and the original of each."""
    places = {top: place for top in _with_dependencies(tops) if (place := place_of(top))}
    names = {place: top if place.is_dir() else place.name for top, place in places.items()}
    files = {
        str(Path(name, file.relative_to(place))): file
        for place, name in sorted(names.items())
        for file in _files_of(place)
    }

    def fill(folder: Path) -> None:
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)

    folder = _keep(fingerprint(sorted(files), files.values()), list(files), fill)
    return folder, {folder / name: place for place, name in names.items()}
