"""Learns all that it can from ten minutes on an NVIDIA GPU, and writes gpu-check.json.

The most telling steps come first, and each has its share of the time. A trial that fails stops
nothing, and the file is written anew after each.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gpu_steps import CASES, Machine, OutOfTime, Record, Trial, gates, timing

Step = Callable[[Machine], Iterator[Trial]]


class Phase(NamedTuple):
    steps: list[Step]
    is_parallel: bool
    until: float  # as a share of all the time; what it leaves goes to the next


PHASES = [
    Phase([gates.languages, gates.bits, gates.cases], True, 0.40),
    Phase([timing.decisions], False, 0.65),
    Phase([timing.catalogue], True, 0.80),
    Phase([timing.features], False, 1),
]


class Report:
    def __init__(self, path: Path, facts: Record) -> None:
        self.path = path
        self.facts = facts
        self.records: list[Record] = []
        self.turn = threading.Lock()

    def summary(self) -> Record:
        ran = [record for record in self.records if "as_expected" in record]
        agreements = [each["virtual_agreement"] for each in ran if "virtual_agreement" in each]
        timed = [each for each in ran if each["name"].startswith("decisions/")]
        decided = (f"{each['name']}: {each.get('speed', {}).get('decision')}" for each in timed)
        return self.facts | {
            "as_expected": sum(record["as_expected"] for record in ran),
            "of": len(ran),
            "out_of_time": sorted({e["name"] for e in self.records} - {e["name"] for e in ran}),
            "elements_compared_with_virtual": sum(each["elements"] for each in agreements),
            "elements_identical": sum(each["identical"] for each in agreements),
            "decisions": dict(sorted(Counter(decided).items())),
        }

    def save(self) -> None:
        passing = self.path.with_suffix(".part")
        passing.write_text(json.dumps(self.summary() | {"trials": self.records}) + "\n")
        passing.replace(self.path)

    def run(self, trial: Trial) -> None:
        name, work = trial
        start = time.monotonic()
        try:
            record = work()
        except OutOfTime:
            record = {}
        except Exception:
            record = {"as_expected": False, "error": traceback.format_exc()}
        with self.turn:
            self.records.append({"name": name, "seconds": round(time.monotonic() - start)} | record)
            if record:
                print("ok " if record["as_expected"] else "BAD", name, flush=True)
                self.save()


def find_obstacle(probe: Record) -> str | None:
    """Why the first kernel did not run, if it did not."""
    if any(c["name"] == "smoke" and c["status"] == "pass" for c in probe.get("checks", [])):
        return None
    cause = probe.get("failure") or probe.get("undecided") or {"message": probe["verdict"]}
    return str(cause["message"])


def first_contact(machine: Machine) -> Record:
    """Goes on without the sandbox if only that is in the way. With no GPU there is no "device"."""
    obstacles = []
    for machine.flags in [], ["--no-sandbox"]:
        try:
            probe = machine.verify(CASES / "relu", CASES / "relu/ok_naive.cu", "--only", "smoke")
        except OutOfTime:
            probe = {"verdict": "the first kernel does not finish"}
        obstacles.append(find_obstacle(probe))
        if not obstacles[-1]:
            machine.architecture = int(re.findall(r"code=sm_(\d+)", str(probe["provenance"]))[0])
            return {
                "device": probe["device"]["name"],
                "compiler": probe["provenance"]["compiler"],
                "sandbox": "only --no-sandbox worked" if obstacles[0] else "worked",
                "sandbox_obstacle": obstacles[0],
            }
    return {"obstacle": obstacles[0]}


def run_phase(phase: Phase, machine: Machine, report: Report, only: str) -> None:
    named = [(f"{s.__name__}/{name}", work) for s in phase.steps for name, work in s(machine)]
    workers = max(1, len(os.sched_getaffinity(0)) * 3 // 4) if phase.is_parallel else 1
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(report.run, [trial for trial in named if re.search(only, trial[0])]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernvet")
    parser.add_argument("--only", default="", help="a pattern that trials' names must contain")
    parser.add_argument("--seconds", type=float, default=570)
    parser.add_argument("--out", type=Path, default=Path(os.getenv("OUT", ".")) / "gpu-check.json")
    options = parser.parse_args()
    start = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        machine = Machine(options.kernvet, Path(folder), start + options.seconds * PHASES[0].until)
        report = Report(options.out, first_contact(machine))
        report.save()
        if "obstacle" in report.facts:
            print(f"gpu-check needs a working GPU: {report.facts['obstacle']}", file=sys.stderr)
            return 3
        obstacle = report.facts["sandbox_obstacle"]
        if obstacle:
            print(f"BAD the sandbox: {obstacle}\ngoing on with --no-sandbox", flush=True)
        for phase in PHASES:
            machine.deadline = start + options.seconds * (1 if options.only else phase.until)
            run_phase(phase, machine, report, options.only)
    report.facts["seconds"] = round(time.monotonic() - start)
    report.save()
    summary = report.summary()
    print(json.dumps(summary, indent=2), f"\nwrote {options.out}")
    is_whole = summary["as_expected"] == summary["of"] and not summary["out_of_time"]
    return 0 if is_whole and not obstacle else 1


if __name__ == "__main__":
    sys.exit(main())
