"""The steps of gpu_check.py. Each yields trials, and each trial returns a record for the JSON."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "cases"
KERNELS = ROOT / "tests" / "gpu"
ONLY_TIMING = ["--only", "timed_outputs"]

Record = dict[str, Any]  # has "as_expected"
Trial = tuple[str, Callable[[], Record]]


class OutOfTime(Exception):
    pass


@dataclass
class Machine:
    kernvet: str
    folder: Path  # for files that trials make
    deadline: float
    flags: list[str] = field(default_factory=list)  # for every verification
    architecture: int = 0

    def run(
        self, *command: object, locks: Path | None = None, seconds: float = float("inf")
    ) -> subprocess.CompletedProcess[str]:
        settings = {"KERNVET_HISTORY": "off"} | ({"KERNVET_LOCKS": str(locks)} if locks else {})
        left = min(self.deadline - time.monotonic(), seconds)
        if left <= 0:
            raise OutOfTime
        try:
            return subprocess.run(
                list(map(str, command)),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=left,
                env=os.environ | settings,
            )
        except subprocess.TimeoutExpired:
            raise OutOfTime from None

    def verify(self, problem: Path, candidate: Path, *flags: object, **how: Any) -> Record:
        words = "--device", "cuda", "--json", "-", *self.flags, *flags
        done = self.run(self.kernvet, "verify", problem, candidate, *words, **how)
        result: Record = json.loads(done.stdout) if done.stdout else {"verdict": done.stderr}
        return result

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name


def summarize(result: Record, as_expected: bool) -> Record:
    kept = ["verdict", "seed", "failure", "undecided", "unchecked", "virtual_agreement", "speed"]
    return {"as_expected": as_expected} | {key: result[key] for key in kept if key in result}
