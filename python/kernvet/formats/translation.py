"""Picks a problem's importer, and keeps what it makes until a file that it read has changed."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from kernvet import errors
from kernvet.calling import read_source
from kernvet.formats import Document, Request
from kernvet.formats.core.probing import report_missing_package
from kernvet.formats.hardware import named_architecture
from kernvet.formats.importing import import_importer
from kernvet.formats.progress import Progress
from kernvet.store import PACKAGE, fingerprint, locked

# Each importer of Python files, and what marks a file as being in its format.
MARKS = {
    "kernelbench.importer": r"^def get_inputs\b",
    "sites.leetgpu": r"\bChallengeBase\b|\bget_solve_signature\b",
    "sites.tensara": r"\bdef reference_solution\b",
}


def choose_importer(path: Path) -> str:
    if path.suffix != ".py":
        return "flashinfer.importer" if path.suffix == ".json" else "gpumode.importer"
    text = read_source(path)
    for name, mark in MARKS.items():
        if re.search(mark, text, re.MULTILINE):
            return name
    raise errors.Faulty(
        f"{path} is in no format that kernvet knows: a KernelBench problem has Model and "
        "get_inputs, LeetGPU's a Challenge, and Tensara's reference_solution"
    )


def as_yaml(document: Document) -> str:
    """JSON is YAML; this puts one item on each line, for people and for error messages."""
    lines = []
    for key, value in document.items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(f"  - {json.dumps(item)}" for item in value)]
        elif isinstance(value, dict) and value:
            lines += [f"{key}:", *(f"  {name}: {json.dumps(v)}" for name, v in value.items())]
        else:
            lines.append(f"{key}: {json.dumps(value)}")
    return "\n".join(lines) + "\n"


def watch_reading(ignored: list[Path]) -> set[str]:
    """A set that gains each file opened and each folder listed from now on."""
    paths: set[str] = set()
    installed = (sys.prefix, sys.base_prefix, *(p for p in sys.path if "-packages" in p))
    prefixes = ("/proc/", "/sys/", "/dev/", *(f"{path}/" for path in (*installed, *ignored)))

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir") and isinstance(details[0], str | Path):
            path = os.path.abspath(details[0])
            if not f"{path}/".startswith(prefixes):
                paths.add(path)

    sys.addaudithook(note)
    return paths


def state_of(name: str) -> str:
    path = Path(name)
    if path.is_dir():
        return fingerprint(sorted(os.listdir(path)), [])
    return fingerprint([], [path])


def run_importer(request: Request) -> Document:
    importer = import_importer(choose_importer(request.path))
    try:
        document: Document = importer.translate(request)
    except (errors.Faulty, errors.Unsupported, errors.MissingTool, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        report_missing_package(error)
        raise errors.Faulty(f"{request.path}: {errors.describe(error, request.path)}") from error
    if architecture := named_architecture(request.path):
        document["arch"] = architecture
    return document


def translate(options: argparse.Namespace, path: Path, cache: Path) -> dict[str, Any]:
    """Each translation has a new folder, since a verification may still be using the last."""
    if not all("=" in setting for setting in options.set):
        raise errors.Faulty("--set takes NAME=VALUE, as in batch_size=16")
    sizes = dict(setting.split("=", 1) for setting in options.set)
    import_importer(choose_importer(path))  # before the watch, which slows every import
    folder = Path(tempfile.mkdtemp(prefix="problem-", dir=cache))
    read = watch_reading([PACKAGE.parent, folder])
    report = Progress(path.name).report
    request = Request(path, folder, sizes, options.dtype, options.mode, options.shapes, report)
    try:
        text = as_yaml(run_importer(request))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    states = {name: state_of(name) for name in sorted({*read, str(path)})}
    # The comment ties a result's hash of the problem to the files that it came from.
    comment = f"# Translated from sources with the hash {fingerprint(states.values(), [])}\n"
    (folder / "problem.yaml").write_text(comment + text, encoding="utf-8")
    return {"problem": str(folder / "problem.yaml"), "read": states}


def recall(record: Path) -> str | None:
    try:
        known = json.loads(record.read_text())
        unchanged = all(state_of(name) == state for name, state in known["read"].items())
        return known["problem"] if unchanged and os.path.isfile(known["problem"]) else None
    except (OSError, ValueError, KeyError):
        return None


def read_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("problem", "cache", "dtype", "mode", "shapes"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--set", action="append", default=[])
    return parser.parse_args(arguments)


def importers() -> list[Path]:
    return list((PACKAGE / "formats").rglob("*.py"))


def record_for(options: argparse.Namespace) -> Path:
    path, cache = Path(options.problem).resolve(), Path(options.cache).resolve()
    settings = [str(path), options.dtype, options.mode, options.shapes, options.set]
    return cache / f"problem-{fingerprint([sys.executable, *settings], importers())}.json"


def basis(arguments: list[str]) -> list[object]:
    options = read_options(arguments)
    record = record_for(options)
    with locked(record):
        known = json.loads(record.read_text())
    return [options.problem, record, known["problem"], *known["read"], *importers()]


def answer(arguments: list[str]) -> str:
    options = read_options(arguments)
    record = record_for(options)
    with locked(record):
        if known := recall(record):
            return known
        made = translate(options, Path(options.problem).resolve(), record.parent)
        record.write_text(json.dumps(made))
        return str(made["problem"])
