"""What a verdict costs.

accept   wall time to accept each honest labelled kernel with an empty cache, against nvcc alone
python   processor time of a verdict on a Triton and a load_inline candidate
batch    candidates for each hour of processor time, in batches of 16 for one problem

Processor time is that of all descendants, from `perf stat`: `time` misses forked Python workers.
`python` and `batch` keep PyTorch's one-time set-up, and no compiled code. `python` also keeps the
translation of its problem.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
CASES = HERE.parent / "tests" / "cases"
PROBLEM = HERE / "verdicts" / "rms_norm.py"
BATCH_SIZE = 16

# For each Python candidate: the constant that is varied, and a fault to give every other one.
CANDIDATES = {
    "Triton": ("rms_norm_triton.py", "BLOCK=256", ("/ dim + 1e-5", "/ (dim - 1) + 1e-5")),
    "load_inline": ("rms_norm_inline.py", "THREADS = 256", ("half > 0", "half > 1")),
}

Labelled = tuple[str, str]  # a source, and its verdict


def run(command: list[object], cache: Path) -> str:
    environment = os.environ | {"KERNVET_CACHE": str(cache), "KERNVET_HISTORY": "off"}
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, check=True, env=environment).stdout


def timed(command: list[object], cache: Path) -> tuple[float, str]:
    start = time.perf_counter()
    output = run(command, cache)
    return time.perf_counter() - start, output


def accept(options: argparse.Namespace) -> None:
    """The compile has the flags that the result names."""
    kernels = sorted(CASES.glob("*/ok_*.cu"))
    count = min(options.count or len(kernels), len(kernels))
    ratios = []
    for kernel in (kernels[place * len(kernels) // count] for place in range(count)):
        with tempfile.TemporaryDirectory() as name:
            cache = Path(name)
            verify = [options.kernvet, "verify", kernel.parent, kernel, "--json", "-"]
            seconds, output = timed([*verify, "--device", "virtual"], cache)
            flags = json.loads(output)["provenance"]["flags"].split()
            compiling, _ = timed(["nvcc", *flags, kernel, "-o", cache / "alone.so"], cache)
        ratios.append(seconds / compiling)
        name = f"{kernel.parent.name}/{kernel.name}"
        print(f"{name:36} {seconds:5.1f} s, nvcc {compiling:4.1f} s: {ratios[-1]:.1f}x", flush=True)
    print(f"accept: a median of {statistics.median(ratios):.2f} times the compile")


class Side:
    """One build of kernvet, with a cache beside it that holds the one-time set-up."""

    def __init__(self, program: Path) -> None:
        self.program = program.resolve()
        self.cache = self.program.with_name("cost-cache")
        candidate = PROBLEM.with_name(CANDIDATES["Triton"][0])
        try:
            run(
                [self.program, "verify", PROBLEM, candidate, "--device=virtual", "--only=smoke"],
                self.cache,
            )
        except subprocess.CalledProcessError as error:
            if error.returncode != 3:  # --only never accepts
                raise

    def processor_seconds(self, *arguments: object) -> float:
        for suffix in ("bin", "manifest", "ptxas"):
            for path in self.cache.glob(f"*.{suffix}"):
                path.unlink()
        with tempfile.NamedTemporaryFile("r") as counts:
            perf = ["perf", "stat", "-x,", "-e", "task-clock", "-o", counts.name]
            run([*perf, self.program, *arguments], self.cache)
            line = next(line for line in counts if "task-clock" in line)
        return float(line.split(",")[0]) / 1000


def list_sides(options: argparse.Namespace) -> list[Side]:
    return [Side(program) for program in (options.kernvet, options.released) if program]


def python(options: argparse.Namespace) -> None:
    sides = list_sides(options)
    for kind, (file, _, _) in CANDIDATES.items():
        verify = ["verify", PROBLEM, PROBLEM.with_name(file), "--device=virtual"]
        rounds = [
            [side.processor_seconds(*verify, "--seed", seed) for side in sides]
            for seed in range(1, (options.count or 3) + 1)
        ]
        ours, *theirs = map(statistics.mean, zip(*rounds, strict=True))
        against = "".join(f", {ours / each:.2f} of the released {each:.1f}" for each in theirs)
        print(f"python: {kind} takes {ours:.1f} CPU-seconds{against}", flush=True)


def labelled_kernels(problem: Path) -> Iterator[Labelled]:
    """Over and over. Blank lines make each new to every cache."""
    for number, path in enumerate(itertools.cycle(sorted(problem.glob("*.cu")))):
        verdict = "accepted" if path.name.startswith("ok_") else "rejected"
        yield "\n" * number + path.read_text(), verdict


def python_candidates() -> Iterator[Labelled]:
    for size, (file, constant, fault) in itertools.product(
        (64, 128, 256, 512), CANDIDATES.values()
    ):
        source = PROBLEM.with_name(file).read_text()
        source = source.replace(constant, constant.replace("256", str(size)))
        yield from ((source, "accepted"), (source.replace(*fault), "rejected"))


def batch_seconds(side: Side, problem: Path, candidates: list[Labelled]) -> float:
    with tempfile.TemporaryDirectory() as name:
        manifest, out = Path(name, "jobs.jsonl"), Path(name, "results.jsonl")
        if problem.is_file():  # a copy is translated anew
            problem = Path(shutil.copy(problem, name))
        jobs = (
            {"id": number, "problem": str(problem), "source": source}
            for number, (source, _) in enumerate(candidates)
        )
        manifest.write_text("\n".join(map(json.dumps, jobs)))
        seconds = side.processor_seconds(
            "batch", manifest, "--out", out, "--no-time", "--", "--device=virtual"
        )
        for line in map(json.loads, out.read_text().splitlines()):
            if line["verdict"] != candidates[line["id"]][1]:
                print(f"{side.program} finds job {line['id']} of {problem.name} {line['verdict']}")
    return seconds


def report_batch(name: str, count: int, seconds: list[float]) -> None:
    ours, *theirs = seconds
    against = "".join(
        f", {each / ours:.2f} times the released {3600 * count / each:.0f}" for each in theirs
    )
    print(f"batch: {name}, {3600 * count / ours:.0f} for each CPU-hour{against}", flush=True)


def batch(options: argparse.Namespace) -> None:
    """One PyTorch problem, with Triton and load_inline candidates, and `count` of CUDA."""
    sides = list_sides(options)
    folders = sorted((path.parent for path in CASES.glob("*/problem.yaml")), reverse=True)
    problems = {folder: labelled_kernels(folder) for folder in folders[: options.count or 1]}
    rows = []
    for problem, sources in (problems | {PROBLEM: python_candidates()}).items():
        candidates = list(itertools.islice(sources, BATCH_SIZE))
        rows.append([batch_seconds(side, problem, candidates) for side in sides])
        report_batch(problem.name, BATCH_SIZE, rows[-1])
    report_batch("in all", BATCH_SIZE * len(rows), list(map(sum, zip(*rows, strict=True))))


def main() -> None:
    measures = {measure.__name__: measure for measure in (accept, python, batch)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--kernvet", type=Path, default=HERE.parent / "build" / "kernvet")
    parser.add_argument("--released", type=Path, metavar="PATH", help="a kernvet to compare with")
    parser.add_argument(
        "--count",
        type=int,
        help="kernels for accept (all), seeds for python (3), CUDA problems for batch (1)",
    )
    options = parser.parse_args()
    for name in options.measures:
        measures[name](options)


if __name__ == "__main__":
    main()
