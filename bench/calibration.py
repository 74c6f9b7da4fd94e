"""How often the speed verdict is wrong, beside three usual rules on the same samples.

Times a C kernel of about 1 ms against itself, and against a version that does 1/1.1 of the work.
Each run adds a line to the state file, and the same command again goes on where it stopped.
"""

import argparse
import contextlib
import json
import math
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROBLEM = HERE / "timed_kernel"
CANDIDATES = {"identical": "baseline.c", "gain": "gain.c"}
TRUTH = {"identical": 1.0, "gain": 1.1}
RESAMPLES = 1000
ROPE = 0.02

# Ends with the benchmark, however that ends.
HOG = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100000))"

Record = dict[str, Any]
Samples = list[float]


def direction(speedup: float) -> str:
    return "faster" if speedup > 1 else "slower"


def one_percent_rule(baseline: Samples, candidate: Samples) -> str:
    speedup = statistics.fmean(baseline) / statistics.fmean(candidate)
    return direction(speedup) if abs(math.log(speedup)) > math.log(1.01) else "same"


def welch_test(baseline: Samples, candidate: Samples) -> str:
    """Two-sided at 5%, with Student's quantile from its expansion in the degrees of freedom."""
    parts = [(statistics.variance(side) / len(side), len(side)) for side in (baseline, candidate)]
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / (count - 1) for part, count in parts)
    critical = 1.95996 + 2.37227 / freedom + 2.82250 / freedom**2
    means = statistics.fmean(baseline), statistics.fmean(candidate)
    differs = abs(means[0] - means[1]) > critical * math.sqrt(variance)
    return direction(means[0] / means[1]) if differs else "same"


def plain_bootstrap(baseline: Samples, candidate: Samples) -> str:
    """Calls resampled as if independent; 95% of the ratios must lie on one side of the ROPE."""
    draw = random.Random(1).choices
    ratios = sorted(
        sum(draw(baseline, k=len(baseline))) / sum(draw(candidate, k=len(candidate)))
        for _ in range(RESAMPLES)
    )
    if ratios[RESAMPLES // 20] > 1 + ROPE:
        return "faster"
    return "slower" if ratios[-1 - RESAMPLES // 20] < 1 / (1 + ROPE) else "same"


RULES: dict[str, Callable[[Samples, Samples], str]] = {
    "1% rule": one_percent_rule,
    "Welch": welch_test,
    "bootstrap": plain_bootstrap,
}


def compare(kernvet: Path, kind: str, budget: float) -> Record:
    command = [str(kernvet), "verify", str(PROBLEM), str(PROBLEM / CANDIDATES[kind])]
    flags = ["--only", "timed_outputs", "--budget", str(budget), "--json", "-"]
    start = time.monotonic()
    run = subprocess.run(command + flags, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if not run.stdout:
        sys.exit(run.stderr)
    result = json.loads(run.stdout)
    speed = result["speed"]
    record = {"seconds": seconds, "seed": result["seed"], "kernvet": speed["decision"]}
    if speed["decision"] == "not_timed":
        return record | {"failure": result["failure"] or result["undecided"]}
    samples = speed["shapes"][0]["samples"]
    sides = [
        [call for block in samples[side]["calls"] for call in block]
        for side in ("baseline", "candidate")
    ]
    kept = ["speedup", "interval", "blocks", "baseline_seconds", "inconclusive"]
    verdicts = {name: rule(*sides) for name, rule in RULES.items()}
    return record | {key: speed[key] for key in kept} | verdicts


@contextlib.contextmanager
def hogs(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", HOG]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def read_state(path: Path) -> list[Record]:
    """A line that an interruption cut short is run again."""
    records = []
    for line in path.read_text().splitlines() if path.exists() else []:
        with contextlib.suppress(json.JSONDecodeError):
            records.append(json.loads(line))
    return records


def print_row(load: str, kind: str, budget: float, records: list[Record]) -> None:
    def share(rule: str, decisions: tuple[str, ...]) -> str:
        count = sum(record.get(rule) in decisions for record in records)
        return f"{count} ({100 * count / len(records):.1f}%)"

    called = ("faster", "slower") if kind == "identical" else ("faster",)
    intervals = [record["interval"] for record in records if "interval" in record]
    cells = [
        f"{load}, {kind}, {budget:g} s",
        str(len(records)),
        *(share(rule, called) for rule in ["kernvet", *RULES]),
        share("kernvet", ("inconclusive",)),
        share("kernvet", ("not_timed",)),
        str(sum(low <= TRUTH[kind] <= high for low, high in intervals)),
        f"{statistics.median(record['seconds'] for record in records):.2f} s",
    ]
    print("| " + " | ".join(cells) + " |")


def print_table(records: list[Record]) -> None:
    print("Runs called faster or slower (identical), or called faster (gain):\n")
    names = ["case, budget", "runs", "kernvet", *RULES, "inconclusive", "not timed"]
    names += ["interval covers", "median time"]
    print("| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")
    for load, kind, budget in sorted({tuple(record["case"]) for record in records}):
        print_row(load, kind, budget, [r for r in records if r["case"] == [load, kind, budget]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernvet", type=Path, default=HERE.parent / "build" / "kernvet")
    parser.add_argument("--state", type=Path, default=HERE.parent / "build" / "calibration.jsonl")
    parser.add_argument("--identical", type=int, default=300, help="runs (default 300)")
    parser.add_argument("--gain", type=int, default=100, help="runs (default 100)")
    parser.add_argument("--budget", type=float, default=2, help="for identical code (default 2)")
    parser.add_argument("--gain-budget", type=float, default=10, help="(default 10)")
    parser.add_argument("--hog", action="store_true", help="keep every core busy meanwhile")
    options = parser.parse_args()

    load = "hog" if options.hog else "idle"
    records = read_state(options.state)
    options.state.write_text("".join(json.dumps(record) + "\n" for record in records))
    plan = [
        ("identical", options.identical, options.budget),
        ("gain", options.gain, options.gain_budget),
    ]
    with hogs(len(os.sched_getaffinity(0)) * options.hog), options.state.open("a") as state:
        for kind, runs, budget in plan:
            case = [load, kind, budget]
            for _ in range(sum(record["case"] == case for record in records), runs):
                records.append({"case": case} | compare(options.kernvet, kind, budget))
                print(json.dumps(records[-1]), file=state, flush=True)
    print_table(records)


if __name__ == "__main__":
    main()
