"""The files that a job needs, carried to a node that shares no file system with us."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernvet.errors import Faulty

# Contents by absolute path.
Bundle = dict[str, bytes]

MAX_BYTES = 256 << 20
CODE = {".py", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", ".cl", ".ptx"}
DOCUMENTS = {".yaml", ".yml"}
PATH_LIKE = re.compile(r"[\w.+/-]+")


def files_below(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if Path(folder, name).is_file())


def named_by(path: Path, text: str) -> Iterator[Path]:
    """Code gets only code, since a candidate could name any file of the user's."""
    is_document = path.suffix in DOCUMENTS
    if is_document:
        text = re.sub(r"(?m)(^|\s)#.*", "", text)
    elif path.suffix not in CODE:
        return
    for word in set(PATH_LIKE.findall(text)):
        if word.startswith("/") or not word.strip("./") or len(word) > 250:
            continue
        for name in (word, f"{word}.py") if path.suffix == ".py" else (word,):
            named = Path(os.path.normpath(path.parent / name))
            if is_document or (named.suffix in CODE and named.is_file()):
                yield from files_below(named)


def gather(paths: Iterable[str]) -> Bundle:
    """These files and folders, and what they name by relative paths."""
    bundle: Bundle = {}
    size = 0
    pending = [file for path in paths for file in files_below(Path(os.path.abspath(path)))]
    while pending:
        path = pending.pop()
        if str(path) in bundle:
            continue
        size += path.stat().st_size
        if size > MAX_BYTES:
            raise Faulty(f"a job's files come to over {MAX_BYTES >> 20} MiB, at {path}")
        bundle[str(path)] = path.read_bytes()
        pending += named_by(path, bundle[str(path)].decode(errors="replace"))
    return bundle


def gather_problem(problem: str) -> Bundle:
    """Empty for a built-in problem."""
    path = Path(problem)
    names = ("problem.yaml", "challenge.py", "def.py", "task.yml", "definition.json")
    own = [path / name for name in names] if path.is_dir() else [path]
    workloads = [file.with_name("workload.jsonl") for file in own if file.suffix == ".json"]
    return gather(str(file) for file in own + workloads)


def private_files(problem: Bundle) -> set[str]:
    """Those that the sandbox would hide, and that a candidate must not get a copy of."""
    hidden = set()
    for name, contents in problem.items():
        path = Path(name)
        if path.suffix in DOCUMENTS:
            words = PATH_LIKE.findall(contents.decode(errors="replace"))
            hidden |= {os.path.normpath(path.parent / word) for word in words}
    return hidden & problem.keys() | set(list(problem)[:1])


def unpack(bundle: Bundle, root: Path) -> None:
    for name, contents in bundle.items():
        path = root / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
