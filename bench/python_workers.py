"""What forking Python workers saves, on the Triton softmax of examples/.

The same candidate is verified with workers that start anew, with forked ones, and in a batch on one
core, whose jobs also share the nursery. Each way judges the same seeds.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from runs import ROOT, Kernvet, make_parser

SOURCE = (ROOT / "examples" / "triton" / "softmax.py").read_text()


def one_by_one(kernvet: Kernvet, candidate: Path, seeds: range) -> list[str]:
    return [kernvet.verify("softmax", candidate, seed)["verdict"] for seed in seeds]


def in_a_batch(kernvet: Kernvet, candidate: Path, seeds: range) -> list[str]:
    jobs = ({"id": s, "seed": s, "problem": "softmax", "candidate": candidate.name} for s in seeds)
    manifest, results = candidate.with_name("jobs.jsonl"), candidate.with_name("results.jsonl")
    manifest.write_text("\n".join(map(json.dumps, jobs)))
    kernvet.run(
        "batch", manifest, "--out", results, "--jobs", 1, "--no-time", "--", "--device=virtual"
    )
    return [json.loads(line)["verdict"] for line in results.read_text().splitlines()]


def main() -> None:
    options = make_parser("python_workers", __doc__, count=5).parse_args()
    kernvet = Kernvet(options.kernvet, options.state.parent)
    with tempfile.TemporaryDirectory() as folder:
        plain, anew = Path(folder, "plain.py"), Path(folder, "anew.py")
        plain.write_text(SOURCE)
        anew.write_text(SOURCE + "# Naming a TRITON_ variable makes its workers start anew.\n")
        one_by_one(kernvet, plain, range(1))  # fills the cache
        ways: list[tuple[str, Callable[[Kernvet, Path, range], list[str]], Path]] = [
            ("anew", one_by_one, anew),
            ("forked", one_by_one, plain),
            ("in a batch", in_a_batch, plain),
        ]
        seconds: list[float] = []
        for name, judge, candidate in ways:
            start = time.monotonic()
            verdicts = judge(kernvet, candidate, range(1, options.count + 1))
            seconds.append((time.monotonic() - start) / options.count)
            if verdicts != ["accepted"] * options.count:
                sys.exit(f"{name}: the verdicts are {verdicts}")
            print(f"{name:12} {seconds[-1]:5.1f} s each, {seconds[0] / seconds[-1]:.1f}x")


if __name__ == "__main__":
    main()
