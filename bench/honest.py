"""Does the gate reject honest kernels? Runs them in turn, each time with a fresh seed.

The kernels are the catalogue's solutions and baselines, and tests/cases/*/ok_*.cu. The same command
goes on where it stopped; delete the state file to start again. Exits 1 unless all are accepted.
"""

import secrets
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from runs import ROOT, Journal, Kernvet, Record, digest, in_parallel, make_parser


class Run(NamedTuple):
    key: str
    problem: str
    kernel: Path


def plan(kernvet: Kernvet, count: int) -> list[Run]:
    problems = kernvet.problems().values()
    kernels = [Path(problem[kind]) for kind in ("solution", "baseline") for problem in problems]
    kernels += sorted((ROOT / "tests" / "cases").glob("*/ok_*.cu"))
    runs = []
    for number in range(count):
        turn, place = divmod(number, len(kernels))
        kernel = kernels[place]
        version = digest(kernel.read_text(), (kernel.parent / "problem.yaml").read_text())[:8]
        key = f"{kernel.parent.name}/{kernel.name} {version} #{turn}"
        runs.append(Run(key, str(kernel.parent), kernel))
    return runs


def report(runs: list[Run], journal: Journal) -> bool:
    for run in runs:
        record = journal.get(run.key)
        if record["verdict"] != "accepted":
            again = ["kernvet", "verify", run.problem, str(run.kernel), "--seed", record["seed"]]
            print(f"{record['verdict']}: {record['message']}\n    {shlex.join(again)}")
    verdicts = Counter(journal.get(run.key)["verdict"] for run in runs)
    print(
        f"{len(runs)} runs of {len({run.kernel for run in runs})} honest kernels: "
        f"{verdicts['accepted']} accepted, {verdicts['rejected']} rejected, "
        f"{verdicts['undecided']} undecided"
    )
    return verdicts["accepted"] == len(runs)


def main() -> int:
    parser = make_parser("honest", __doc__)
    parser.add_argument(
        "--retry-failures",
        action="store_true",
        help="run again, with the same seeds, those not accepted",
    )
    options = parser.parse_args()
    journal = Journal(options.state)
    kernvet = Kernvet(options.kernvet, journal.path.parent)
    runs = plan(kernvet, options.count)

    def verify(run: Run) -> Record:
        seed = journal.get(run.key).get("seed") or secrets.randbits(64)
        return kernvet.verify(run.problem, run.kernel, int(seed))

    settled = {"accepted"} if options.retry_failures else {"accepted", "rejected", "undecided"}
    waiting = [run for run in runs if journal.get(run.key).get("verdict") not in settled]
    for done, (run, record) in enumerate(in_parallel(verify, waiting, options.jobs), 1):
        journal.add(run.key, record)
        print(f"{done}/{len(waiting)} {run.key} {record['verdict']}", file=sys.stderr)
    return 0 if report(runs, journal) else 1


if __name__ == "__main__":
    sys.exit(main())
