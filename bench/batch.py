"""Does a large batch stay right, flat in memory and tidy, and how much does a second core give?

Runs mixed C candidates, with crashes, hangs and memory hogs among them, on all cores; then the
first of them again on one core and on two. With --cuda, counts the labelled CUDA kernels instead.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]

SOURCE = """#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void solve(const float *x, float *y, int n) {{ /* {number} */
    {before}
    for (int i = 0; i < n; i++) y[i] = {value};
}}"""
PROBLEM = """axes: {n: {timed: 4096, max: 20000}}
args: ["in f32 x[n]", "out f32 y[n]", "i32 n"]
reference: reference.c
"""
RIGHT = "x[i] > 0 ? x[i] : 0"
HOG = "for (;;) *(char *volatile *)memset(malloc(1 << 24), 1, 1 << 24) = 0;"
# What comes first, the value, and the verdict.
KINDS = [
    *[("", RIGHT, "accepted")] * 8,
    *[("", "x[i]", "rejected")] * 4,
    *[("", f"n == 77 ? 1 : {RIGHT}", "rejected")] * 3,
    *[("abort();", RIGHT, "rejected")] * 2,
    ("no such word", RIGHT, "rejected"),
    ("for (;;);", RIGHT, "rejected"),
    (HOG, RIGHT, "rejected"),
]

Job = dict[str, Any]


def mixed_jobs(folder: Path, count: int) -> list[Job]:
    (folder / "problem.yaml").write_text(PROBLEM)
    (folder / "reference.c").write_text(SOURCE.format(number=-1, before="", value=RIGHT))
    jobs = []
    for number in range(count):
        before, value, verdict = KINDS[number * 7 % len(KINDS)]
        source = SOURCE.format(number=number, before=before, value=value)
        options = {"timeout": 1, "memory": "256M"}
        jobs.append(
            {"id": number, "problem": ".", "source": source, "options": options, "label": verdict}
        )
    return jobs


def labelled_jobs() -> list[Job]:
    return [
        {
            "id": str(path),
            "problem": str(path.parent),
            "candidate": str(path),
            "label": "accepted" if path.name.startswith("ok_") else "rejected",
        }
        for path in sorted((ROOT / "tests" / "cases").glob("*/*.cu"))
    ]


def resident_kibibytes(process: int) -> int:
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * resource.getpagesize() // 1024


def strays(folder: Path) -> list[str]:
    """Scratch folders, and processes that have this run's cache or work in it."""
    found = [str(path) for path in folder.glob("cache/scratch-*")]
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(folder / "cache") in (process / "environ").read_bytes():
                found.append(f"process {process.name}")
        except OSError:
            continue
    return found


def run_batch(kernvet: Path, folder: Path, jobs: list[Job], cores: list[int]) -> float:
    """Prints a line, and returns the jobs done in an hour."""
    manifest, out = folder / "jobs.jsonl", folder / "results.jsonl"
    manifest.write_text("".join(json.dumps(job) + "\n" for job in jobs))
    out.unlink(missing_ok=True)
    command = ["taskset", "-c", ",".join(map(str, cores)), str(kernvet), "batch", str(manifest)]
    start, used = time.monotonic(), sum(os.times()[2:4])
    batch = subprocess.Popen(
        [*command, "--out", str(out), "--no-time"],
        env=os.environ | {"KERNVET_CACHE": str(folder / "cache")},
        stdout=subprocess.DEVNULL,
    )
    memory = []
    while batch.poll() is None:
        memory.append(resident_kibibytes(batch.pid))
        time.sleep(0.1)
    seconds, used = time.monotonic() - start, sum(os.times()[2:4]) - used
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    labels = {job["id"]: job["label"] for job in jobs}
    right = sum(labels.pop(line["id"], None) == line["verdict"] for line in lines)
    left = strays(folder)
    print(
        f"{len(cores)} cores: {right} of {len(jobs)} right in {len(lines)} lines, {seconds:.0f} s, "
        f"{3600 * len(jobs) / used:.0f} for each hour of processor time; "
        f"{max(memory[: len(memory) // 5 + 1])} KiB after a fifth, {max(memory)} at most; "
        f"{len(left)} strays, {len(list(folder.glob('cache/*')))} files in the cache",
        flush=True,
    )
    if right != len(jobs) or len(lines) != len(jobs) or left:
        sys.exit(f"wrong or missing lines, or strays: {left}")
    return 3600 * len(jobs) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernvet", type=Path, default=ROOT / "build" / "kernvet")
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--compared", type=int, default=100, help="on one core and two; 0 for none")
    parser.add_argument("--cuda", action="store_true")
    options = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = labelled_jobs() if options.cuda else mixed_jobs(folder, options.count)
        run_batch(options.kernvet, folder, jobs, cores)
        if options.compared and not options.cuda:
            part = jobs[: options.compared]
            one, two = (run_batch(options.kernvet, folder, part, cores[:n]) for n in (1, 2))
            print(f"two cores give {two / one:.2f} times the throughput of one")


if __name__ == "__main__":
    main()
