"""Verifies public solutions against LeetGPU's and Tensara's own problem files.

Give it your checkouts of AlphaGPU/leetgpu-challenges with Young-TW/LeetGPU, of tensara/problems
with thealper2/tensara-solutions, or both. It goes on where it stopped.
"""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from runs import Journal, Kernvet, Record, digest, in_parallel, make_parser

# A solution's name, its problem's file and its own.
Job = tuple[str, Path, Path]

# Where a file's name, with hyphens, is not its problem's.
TENSARA_NAMES = {
    "1d_average_pooling": "avg-pool-1d",
    "1d_convolution": "conv-1d",
    "1d_max_pooling": "max-pool-1d",
    "diagonal_matrix_multiplication": "diagonal-matmul",
    "frobenius_normalization": "frobenius-norm",
    "image_histogram": "histogram",
    "image_thresholding": "threshold",
    "matrix_vector_multiplication": "matrix-vector",
    "mean_squared_error_loss": "mse-loss",
    "softplus": "soft-plus",
    "square_matrix_multiplication": "square-matmul",
    "sum_over_dimension": "sum-dim",
}


def leetgpu_jobs(problems: Path, solutions: Path) -> Iterator[Job]:
    """Each solution has a copy of its statement, whose name starts with the problem's number."""
    for page in sorted(solutions.glob("problems/*.md")):
        number, name = page.stem.split("_", 1)
        for problem in problems.glob(f"challenges/*/{int(number)}_*/challenge.py"):
            for source in solutions.glob(f"src/{name}.*"):
                yield f"leetgpu/{name}", problem, source


def tensara_jobs(problems: Path, solutions: Path) -> Iterator[Job]:
    for source in sorted(solutions.glob("*.cpp")):
        slug = TENSARA_NAMES.get(source.stem, source.stem.replace("_", "-"))
        yield f"tensara/{source.stem}", problems / "problems" / slug / "def.py", source


def verify(kernvet: Kernvet, job: Job, seed: int, limit: float) -> Record:
    flags = ["--device", "virtual", "--no-time", "--no-shrink", "--seed", str(seed), "--json", "-"]
    start = time.monotonic()
    with subprocess.Popen(
        [kernvet.program, "verify", job[1], job[2], *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        env=os.environ | {"KERNVET_CACHE": str(kernvet.cache)},
    ) as process:
        try:
            output, messages = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGTERM)
            return {"verdict": "stopped", "check": None, "message": f"it took over {limit:g} s"}
    result = json.loads(output) if output else {}
    reason = result.get("failure") or result.get("undecided") or {"message": messages.strip()}
    verdict = result.get("verdict", "undecided" if process.returncode == 3 else "error")
    return {
        "verdict": verdict,
        "check": reason.get("check"),
        "message": None if verdict == "accepted" else reason["message"],
        "axes": reason.get("axes"),
        "seconds": round(time.monotonic() - start, 1),
    }


def describe(name: str, record: Record) -> str:
    details = [record.get(field) for field in ("check", "message", "axes")]
    return " ".join([f"{name}: {record['verdict']}", *map(str, filter(None, details))])


def main() -> None:
    parser = make_parser("sites", __doc__)
    for site in ("leetgpu", "tensara"):
        parser.add_argument(f"--{site}", type=Path, nargs=2, metavar=("PROBLEMS", "SOLUTIONS"))
    parser.add_argument("--only", default="", metavar="PATTERN", help="run only these names")
    parser.add_argument("--again", action="store_true", help="also if they have a result")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=float, default=600, metavar="SECONDS", help="for each")
    options = parser.parse_args()
    jobs = [
        *(leetgpu_jobs(*options.leetgpu) if options.leetgpu else []),
        *(tensara_jobs(*options.tensara) if options.tensara else []),
    ]
    if not jobs:
        parser.error("no solutions were found; give --leetgpu or --tensara")
    journal = Journal(options.state)
    kernvet = Kernvet(options.kernvet, options.state.parent)
    keys = {job: digest(job[1].read_bytes(), job[2].read_bytes(), options.seed) for job in jobs}
    # In an order that makes a run that was cut short a fair sample.
    chosen = sorted((job for job in jobs if re.search(options.only, job[0])), key=keys.__getitem__)
    wanted = [job for job in chosen if options.again or not journal.get(keys[job])]
    for job, record in in_parallel(
        lambda job: verify(kernvet, job, options.seed, options.limit),
        wanted[: options.count],
        options.jobs,
    ):
        journal.add(keys[job], {"name": job[0]} | record)
        print(describe(job[0], record), flush=True)
    verdicts = [(job[0].split("/")[0], journal.get(keys[job]).get("verdict")) for job in jobs]
    for (site, verdict), count in sorted(Counter((s, v or "not run") for s, v in verdicts).items()):
        print(f"{site:8} {verdict:10} {count:3}")


if __name__ == "__main__":
    main()
