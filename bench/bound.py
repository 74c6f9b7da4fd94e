"""Does the error bound alone reject honest f32 arithmetic? Compares elements until it has enough.

Each reference of the catalogue computes in double. The same code in float, with float's library
functions and plain serial sums, is honest; it runs on the CPU through the checks that compare
values, so that nothing but the bound can fail it. The same command goes on where it stopped. Exits
1 if anything fails.
"""

import itertools
import re
import secrets
import sys
from pathlib import Path

from runs import Journal, Kernvet, Record, in_parallel, make_parser

CHECKS = "smoke,shapes,adversarial,edges"


def in_float(reference: Path, folder: Path) -> Path | None:
    """None for a reference that has no arithmetic in double."""
    source = reference.read_text()
    narrowed = re.sub(r"\b(long )?double\b", "float", source)
    if narrowed == source:
        return None
    path = folder / f"{reference.parent.name}.c"
    path.write_text(narrowed.replace("<math.h>", "<tgmath.h>"))
    return path


def main() -> int:
    parser = make_parser("bound", __doc__, count=10**9)
    options = parser.parse_args()
    journal = Journal(options.state)
    kernvet = Kernvet(options.kernvet, journal.path.parent)
    folders = [Path(problem["folder"]) for problem in kernvet.problems().values()]
    kernels = {folder: in_float(folder / "reference.c", journal.path.parent) for folder in folders}
    honest = [(folder, kernel) for folder, kernel in kernels.items() if kernel]

    def run(number: int) -> Record:
        folder, kernel = honest[number % len(honest)]
        flags = ("--only", CHECKS, "--device", "cpu")
        return kernvet.verify(folder, kernel, secrets.randbits(63), *flags) | {"name": folder.name}

    def elements() -> int:
        return sum(record["elements"] for record in journal.records.values())

    for start in itertools.count(0, len(honest)):
        if elements() >= options.count:
            break
        waiting = [n for n in range(start, start + len(honest)) if not journal.get(str(n))]
        for number, record in in_parallel(run, waiting, options.jobs):
            journal.add(str(number), record)
            print(f"{elements():.3g} elements", file=sys.stderr)
    records = journal.records.values()
    failed = [record for record in records if not set(CHECKS.split(",")) <= set(record["finished"])]
    for record in failed:
        print(f"{record['name']} --seed {record['seed']}: {record['message']}")
    print(f"{elements():,} elements of {len(honest)} problems in {len(records)} runs")
    print(f"{len(failed)} runs failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
