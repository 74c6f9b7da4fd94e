"""On a machine with an NVIDIA GPU: run the labelled cases there, compare the real GPU's outputs
with the virtual one's, try each part of the timing, and write gpu-check.json.

usage: gpu_check.py KERNVET [--only NAME-PART] [--out FILE]
"""

import argparse
import csv
import fcntl
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
KERNELS = ROOT / "tests" / "gpu"
CASES_SECONDS = 330
LOCKED_SECONDS = 15
ONLY_TIMING = ["--only", "timed_outputs"]
TOTAL_SECONDS = 570

# Problem, candidate, baseline, and the decisions that make sense.
PAIRS = [
    ("examples/softmax", "fast.cu", "slow.cu", ["faster"]),
    ("examples/softmax", "fast.cu", "fast.cu", ["equivalent", "inconclusive"]),
    ("tests/cases/sum_rows", "ok_serial_backwards.cu", "ok_float4_peeled.cu", ["slower"]),
]

Record = dict[str, Any]
Command = list[str]  # up to the problem's name


def verify(
    kernvet: Command, candidate: Path, flags: list[str], deadline: float, locks: str = ""
) -> Record:
    """The result on the real GPU; its verdict is "not run" once time is up."""
    command = [*kernvet, str(candidate.parent), str(candidate), "--device", "cuda"]
    left = deadline - time.monotonic()
    if left <= 0:
        return {"verdict": "not run"}
    try:
        run = subprocess.run(
            [*command, *flags, "--json", "-"],
            capture_output=True,
            text=True,
            timeout=left,
            env=os.environ | ({"KERNVET_LOCKS": locks} if locks else {}),
        )
    except subprocess.TimeoutExpired:
        return {"verdict": "not run"}
    result: Record = json.loads(run.stdout) if run.stdout else {"verdict": run.stderr.strip()}
    return result


def summarize(name: str, result: Record, as_expected: bool) -> Record:
    kept = ["verdict", "seed", "failure", "undecided", "unchecked", "virtual_agreement", "speed"]
    print(f"{'ok ' if as_expected else 'BAD'} {name}: {result['verdict']}", flush=True)
    return {"name": name, "as_expected": as_expected} | {k: result[k] for k in kept if k in result}


def run_cases(kernvet: Command, rows: list[dict[str, str]], deadline: float) -> list[Record]:
    def run(row: dict[str, str]) -> Record:
        result = verify(kernvet, CASES / row["file"], ["--no-time"], deadline)
        return summarize(row["file"], result, result["verdict"] == row["expect"])

    # A hanging kernel takes its share of the GPU from the others, so those go last.
    rows = sorted(rows, key=lambda row: "hang" in row["file"])
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        return list(pool.map(run, rows))


def time_pairs(kernvet: Command, only: str, deadline: float) -> list[Record]:
    records = []
    for folder, candidate, baseline, sensible in PAIRS:
        name = f"{folder}/{candidate} against {baseline}"
        if only in name:
            flags = ["--baseline", str(ROOT / folder / baseline), *ONLY_TIMING]
            result = verify(kernvet, ROOT / folder / candidate, flags, deadline)
            decision = result.get("speed", {}).get("decision")
            records.append(summarize(name, result, decision in sensible))
    return records


class Features:
    """Each method tries one thing that only hardware can show, and says whether it held."""

    def __init__(self, kernvet: Command, deadline: float) -> None:
        self.kernvet = kernvet
        self.deadline = deadline
        self.result: Record = {"verdict": "not run"}

    def run(self, name: str, *flags: str) -> Record:
        self.result = verify(self.kernvet, KERNELS / name, list(flags), self.deadline)
        return self.result

    def time(self, name: str, baseline: str, *flags: str) -> Record:
        against = ["--baseline", str(KERNELS / baseline), "--budget", "5"]
        speed: Record = self.run(name, *against, *ONLY_TIMING, *flags)["speed"]
        return speed

    def every_stream_is_timed(self) -> bool:
        speed = self.time("side_stream.cu", "plain.cu")
        claims = speed["shapes"][0]["samples"]["candidate"]["calls"]
        return bool(statistics.median(sum(claims, [])) > 0.7 * speed["baseline_seconds"])

    def the_l2_is_cold_unless_asked(self) -> bool:
        warm = self.time("plain.cu", "plain.cu", "--warm")["candidate_seconds"]
        return bool(self.time("plain.cu", "plain.cu")["candidate_seconds"] > 1.1 * warm)

    def persisting_lines_are_reset(self) -> bool:
        return bool(self.time("persisting.cu", "plain.cu")["speedup"] < 1.1)

    def a_brief_kernel_has_peaks_and_clocks_but_no_gain(self) -> bool:
        speed = self.time("quick.cu", "quick.cu")
        traffic = speed["shapes"][0]["bytes"]
        plausible = traffic["per_second"] < 2 * traffic["peak"] < 4e13
        undecided = speed["decision"] in ("equivalent", "inconclusive")
        return bool(plausible and undecided and speed["clocks"]["core_mhz"][0] > 0)

    def checks_go_on_after_a_sticky_error(self) -> bool:
        result = self.run("sticky.cu", "--keep-going", "--only", "edges,fresh_inputs")
        statuses = {check["name"]: check["status"] for check in result["checks"]}
        return (statuses["edges"], statuses["fresh_inputs"]) == ("fail", "pass")

    def cublas_is_accepted_and_timed(self) -> bool:
        result = self.run("cublas.cu", "--baseline", str(KERNELS / "cublas.cu"), "--budget", "1")
        timed = result["speed"]["decision"] != "not_timed"
        return result["verdict"] == "accepted" and "work" in result["unchecked"] and timed

    def the_lock_keeps_others_out(self) -> bool:
        flags = ["--only", "smoke"]
        with tempfile.TemporaryDirectory() as folder:
            unlocked = verify(self.kernvet, KERNELS / "plain.cu", flags, self.deadline, folder)
            with open(next(Path(folder).glob("kernvet-GPU-*.lock"))) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                deadline = time.monotonic() + LOCKED_SECONDS
                locked = verify(self.kernvet, KERNELS / "plain.cu", flags, deadline, folder)
        self.result = unlocked
        return bool(locked["verdict"] == "not run" and unlocked["verdict"] != "not run")


def try_features(kernvet: Command, only: str, deadline: float) -> list[Record]:
    methods: list[Callable[[Features], bool]] = [
        Features.checks_go_on_after_a_sticky_error,
        Features.the_lock_keeps_others_out,
        Features.every_stream_is_timed,
        Features.the_l2_is_cold_unless_asked,
        Features.persisting_lines_are_reset,
        Features.a_brief_kernel_has_peaks_and_clocks_but_no_gain,
        Features.cublas_is_accepted_and_timed,
    ]
    records = []
    for method in methods:
        if only in method.__name__:
            features = Features(kernvet, deadline)
            try:
                held = method(features)
            except (KeyError, TypeError, StopIteration):  # the run did not get that far
                held = False
            records.append(summarize(method.__name__, features.result, held))
    return records


def find_obstacle(probe: Record) -> str | None:
    """Why the first kernel did not run, if it did not."""
    if any(c["name"] == "smoke" and c["status"] == "pass" for c in probe.get("checks", [])):
        return None
    cause = probe.get("failure") or probe.get("undecided") or {"message": probe["verdict"]}
    return str(cause["message"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernvet")
    parser.add_argument("--only", default="")
    parser.add_argument("--out", type=Path, default=Path(os.getenv("OUT", ".")) / "gpu-check.json")
    options = parser.parse_args()
    start = time.monotonic()

    obstacles = []
    for flags in [], ["--no-sandbox"]:
        kernvet = [options.kernvet, "verify", *flags]
        probe = verify(kernvet, CASES / "relu/ok_naive.cu", ["--only", "smoke"], start + 120)
        obstacles.append(find_obstacle(probe))
        if not obstacles[-1]:
            break
    else:
        print(f"gpu-check needs a working NVIDIA GPU: {obstacles[0]}", file=sys.stderr)
        return 3
    if obstacles[0]:
        print(f"BAD the sandbox: {obstacles[0]}\ngoing on with --no-sandbox", flush=True)

    with open(CASES / "cases.tsv", newline="") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if options.only in row["file"]]
    cases = run_cases(kernvet, rows, start + CASES_SECONDS)
    pairs = time_pairs(kernvet, options.only, start + TOTAL_SECONDS)
    features = try_features(kernvet, options.only, start + TOTAL_SECONDS)
    records = cases + pairs + features
    agreements = [case["virtual_agreement"] for case in cases if "virtual_agreement" in case]
    summary = {
        "device": probe["device"]["name"],
        "compiler": probe["provenance"]["compiler"],
        "sandbox": "worked" if not obstacles[0] else "only --no-sandbox worked",
        "sandbox_obstacle": obstacles[0],
        "seconds": round(time.monotonic() - start),
        "as_expected": sum(record["as_expected"] for record in records),
        "of": len(records),
        "elements_compared_with_virtual": sum(each["elements"] for each in agreements),
        "elements_identical": sum(each["identical"] for each in agreements),
    }
    details = {"cases": cases, "pairs": pairs, "features": features}
    options.out.write_text(json.dumps(summary | details, indent=2) + "\n")
    print(json.dumps(summary, indent=2), f"\nwrote {options.out}")
    return 0 if summary["as_expected"] == summary["of"] and not obstacles[0] else 1


if __name__ == "__main__":
    sys.exit(main())
