"""What the long benchmarks share: their flags, calls of kernvet, and a journal to resume from."""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]
LARGE = ROOT / "bench" / "large"

Record = dict[str, Any]
Item = TypeVar("Item")


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()


def make_parser(name: str, description: str | None, count: int = 400) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--count", type=int, default=count, help="how many (default %(default)s)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many at a time")
    parser.add_argument("--kernvet", type=Path, default=ROOT / "build" / "kernvet", metavar="PATH")
    parser.add_argument(
        "--state",
        type=Path,
        default=ROOT / "build" / name / "state.jsonl",
        metavar="FILE",
        help="the results so far; compiled code is kept beside it (default %(default)s)",
    )
    return parser


def declarations(shape: dict[str, int]) -> list[str]:
    """Flags that make this a problem's timed shape and its largest, with no constraint."""
    keys = [f"axes.{axis}.{key}={shape[axis]}" for axis in shape for key in ("max", "timed")]
    return [word for key in ("constraints=[]", *keys) for word in ("--declare", key)]


class Kernvet:
    def __init__(self, program: Path, folder: Path) -> None:
        if not program.is_file():
            sys.exit(f"there is no {program}: run make, or give --kernvet")
        self.program = program.resolve()
        self.cache = folder / "cache"
        self.environment = os.environ | {"KERNVET_CACHE": str(self.cache), "KERNVET_HISTORY": "off"}

    def run(
        self, *arguments: object, under: Sequence[str] = ()
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*under, self.program, *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            env=self.environment,
        )

    def json(self, *arguments: object) -> Any:
        run = self.run(*arguments)
        if not run.stdout:
            raise RuntimeError(f"{run.args} exited with {run.returncode}: {run.stderr}")
        return json.loads(run.stdout)

    def problems(self) -> dict[str, Record]:
        return {problem["name"]: problem for problem in self.json("problems", "--json")}

    def verify(self, problem: object, kernel: Path, seed: int, *flags: str) -> Record:
        """The verdict and its reason, on the virtual GPU unless the flags say otherwise."""
        flags = ("--device", "virtual", "--no-time", "--no-shrink", "--seed", str(seed), *flags)
        result = self.json("verify", problem, kernel, "--json", "-", *flags)
        reason = result["failure"] or result["undecided"] or {}
        return {
            "verdict": result["verdict"],
            "seed": result["seed"],
            "check": reason.get("check"),
            "message": reason.get("message"),
            "passed": [check["name"] for check in result["checks"] if check["status"] == "pass"],
            "finished": [
                check["name"] for check in result["checks"] if check["status"] in ("pass", "warn")
            ],
            "elements": sum(check["elements"] for check in result["checks"]),
            "reached": [shape["how"] for shape in result["stated_shapes"]],
        }


class Journal:
    """Lines of JSON, only ever appended. Later fields of a key replace its earlier ones."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.records: dict[str, Record] = {}
        self.lock = threading.Lock()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        text = self.path.read_bytes()
        whole = text[: text.rfind(b"\n") + 1]
        os.truncate(self.path, len(whole))  # a run may have been stopped in mid-line
        for line in whole.splitlines():
            record = json.loads(line)
            self.records.setdefault(record["key"], {}).update(record)

    def get(self, key: str) -> Record:
        return self.records.get(key, {})

    def add(self, key: str, fields: Record) -> None:
        with self.lock, self.path.open("a") as file:
            file.write(json.dumps({"key": key} | fields) + "\n")
            self.records.setdefault(key, {}).update(fields)


def in_parallel(
    work: Callable[[Item], Record], items: Iterable[Item], jobs: int
) -> Iterator[tuple[Item, Record]]:
    """Results in order. The caller records them, so none that Ctrl-C cut short is recorded."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(lambda item: (item, work(item)), items)
    finally:
        pool.shutdown(cancel_futures=True)
