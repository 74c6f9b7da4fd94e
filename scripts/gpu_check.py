"""On a machine with an NVIDIA GPU: run the labelled cases there, compare the real GPU's outputs
with the virtual one's, time a few pairs, and write gpu-check.json.

usage: gpu_check.py KERNVET [--only NAME-PART] [--out FILE]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "cases"
CASES_SECONDS = 330
TOTAL_SECONDS = 460

# Problem, candidate, baseline, and the decisions that make sense.
PAIRS = [
    ("examples/softmax", "fast.cu", "slow.cu", ["faster"]),
    ("examples/softmax", "fast.cu", "fast.cu", ["equivalent", "inconclusive"]),
    ("tests/cases/sum_rows", "ok_serial_backwards.cu", "ok_float4_peeled.cu", ["slower"]),
]

Record = dict[str, Any]


def verify(kernvet: str, candidate: Path, flags: list[str], deadline: float) -> Record:
    """The result on the real GPU; its verdict is "not run" once time is up."""
    command = [kernvet, "verify", str(candidate.parent), str(candidate), "--device", "cuda"]
    left = deadline - time.monotonic()
    if left <= 0:
        return {"verdict": "not run"}
    try:
        run = subprocess.run(
            [*command, *flags, "--json", "-"], capture_output=True, text=True, timeout=left
        )
    except subprocess.TimeoutExpired:
        return {"verdict": "not run"}
    result: Record = json.loads(run.stdout) if run.stdout else {"verdict": run.stderr.strip()}
    return result


def summarize(name: str, result: Record, as_expected: bool) -> Record:
    kept = ["verdict", "seed", "failure", "undecided", "unchecked", "virtual_agreement", "speed"]
    print(f"{'ok ' if as_expected else 'BAD'} {name}: {result['verdict']}", flush=True)
    return {"name": name, "as_expected": as_expected} | {k: result[k] for k in kept if k in result}


def run_cases(kernvet: str, rows: list[dict[str, str]], deadline: float) -> list[Record]:
    def run(row: dict[str, str]) -> Record:
        result = verify(kernvet, CASES / row["file"], ["--no-time"], deadline)
        return summarize(row["file"], result, result["verdict"] == row["expect"])

    # A hanging kernel takes its share of the GPU from the others, so those go last.
    rows = sorted(rows, key=lambda row: "hang" in row["file"])
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        return list(pool.map(run, rows))


def time_pairs(kernvet: str, only: str, deadline: float) -> list[Record]:
    records = []
    for folder, candidate, baseline, sensible in PAIRS:
        name = f"{folder}/{candidate} against {baseline}"
        if only in name:
            flags = ["--baseline", str(ROOT / folder / baseline)]
            result = verify(kernvet, ROOT / folder / candidate, flags, deadline)
            decision = result.get("speed", {}).get("decision")
            records.append(summarize(name, result, decision in sensible))
    return records


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernvet")
    parser.add_argument("--only", default="")
    parser.add_argument("--out", type=Path, default=Path(os.getenv("OUT", ".")) / "gpu-check.json")
    options = parser.parse_args()
    start = time.monotonic()

    probe = verify(options.kernvet, CASES / "relu/ok_naive.cu", ["--only", "smoke"], start + 120)
    if not any(c["name"] == "smoke" and c["status"] == "pass" for c in probe.get("checks", [])):
        cause = probe.get("failure") or probe.get("undecided") or {"message": probe["verdict"]}
        print(f"gpu-check needs a working NVIDIA GPU: {cause['message']}", file=sys.stderr)
        return 3

    with open(CASES / "cases.tsv", newline="") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if options.only in row["file"]]
    cases = run_cases(options.kernvet, rows, start + CASES_SECONDS)
    pairs = time_pairs(options.kernvet, options.only, start + TOTAL_SECONDS)
    agreements = [case["virtual_agreement"] for case in cases if "virtual_agreement" in case]
    summary = {
        "device": probe["device"]["name"],
        "compiler": probe["provenance"]["compiler"],
        "seconds": round(time.monotonic() - start),
        "as_expected": sum(record["as_expected"] for record in cases + pairs),
        "of": len(cases + pairs),
        "elements_compared_with_virtual": sum(each["elements"] for each in agreements),
        "elements_identical": sum(each["identical"] for each in agreements),
    }
    options.out.write_text(json.dumps(summary | {"cases": cases, "pairs": pairs}, indent=2) + "\n")
    print(json.dumps(summary, indent=2), f"\nwrote {options.out}")
    return 0 if summary["as_expected"] == summary["of"] else 1


if __name__ == "__main__":
    sys.exit(main())
