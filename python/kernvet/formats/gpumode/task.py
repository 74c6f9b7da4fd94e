"""Reads a task.yml, and copies the files that it lists."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernvet.calling import read_source
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Request
from kernvet.formats.core.document import PUBLIC
from kernvet.imports import missing_package

Case = dict[str, Any]

SOURCES = "task"


@dataclass(frozen=True)
class Task:
    name: str
    cases: list[Case]  # without their seeds
    timed: list[Case]  # the one that ranks a submission is the first
    seeded: bool


def _parse(path: Path) -> dict[str, Any]:
    try:
        import yaml
    except ModuleNotFoundError as error:
        raise missing_package(error, "reading a task.yml") or error from None
    try:
        content = yaml.safe_load(read_source(path))
    except yaml.YAMLError as error:
        raise Faulty(f"{path} is not YAML: {error}") from None
    if not isinstance(content, dict):
        raise Faulty(f"{path} is not a GPU MODE task: it has no keys")
    return content


def _maps(content: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = content.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Faulty(f"'{key}' in task.yml is not a list of maps")
    return items


def _copy_files(files: list[dict[str, Any]], source: Path, folder: Path) -> None:
    """The candidate gets all but the reference. The site's harness is left behind."""
    for file in files:
        name, path = str(file.get("name")), source / str(file.get("source"))
        if path.name == "@SUBMISSION@" or name == "eval.py" or not name.endswith(".py"):
            continue
        if Path(name).name != name:
            raise Faulty(f"the name '{name}' in 'files' of task.yml has a folder in it")
        if not path.is_file():
            raise Faulty(f"task.yml lists {file.get('source')}, but there is no {path}")
        for place in [folder] if name == "reference.py" else [folder, folder / PUBLIC]:
            (place / SOURCES).mkdir(parents=True, exist_ok=True)
            (place / SOURCES / name).write_text(read_source(path), encoding="utf-8")
    if not (folder / SOURCES / "reference.py").is_file():
        raise Faulty("'files' in task.yml lists no reference.py")


def read_task(request: Request) -> Task:
    path = request.path / "task.yml" if request.path.is_dir() else request.path
    content = _parse(path)
    if content.get("multi_gpu"):
        raise Unsupported("the task runs on several GPUs")
    if content.get("lang", "py") != "py":
        raise Unsupported(f"the task's language is {content['lang']}, and only py is read")
    _copy_files(_maps(content, "files"), path.parent, request.folder)
    tests, benchmarks = _maps(content, "tests"), _maps(content, "benchmarks")
    if not tests and not benchmarks:
        raise Faulty("task.yml has neither 'tests' nor 'benchmarks'")
    timed = benchmarks or tests
    if content.get("ranking_by", "last") == "last":
        timed = [timed[-1], *timed[:-1]]
    keys = {key for case in tests + benchmarks for key in case}
    for name in request.sizes.keys() - (keys - {"seed"}):
        raise Faulty(f"--set {name}: the cases have only {', '.join(sorted(keys - {'seed'}))}")
    settings = request.settings()

    def settle(cases: list[Case]) -> list[Case]:
        return [{key: case[key] for key in case if key != "seed"} | settings for case in cases]

    return Task(path.resolve().parent.name, settle(timed + tests), settle(timed), "seed" in keys)
