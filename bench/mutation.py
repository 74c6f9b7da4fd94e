"""How many small faults in the catalogue's solutions does the gate find, and the usual check?

A mutant counts if it compiles to other code than the solution and every earlier mutant. One that
the gate does not reject lowers the score, unless harmless_mutants.tsv says why it is harmless. The
same command goes on where it stopped; delete the state file to start again. Exits 1 below 99%.

With --large, the mutants are those of large_mutants.py, which are wrong only at a large stated
shape. Exits 1 below 95%, or if a kernel that they were made from is rejected.
"""

import argparse
import csv
import itertools
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import large_mutants
from large_mutants import Fault
from mutants import KINDS, Mutant, all_mutants
from runs import Journal, Kernvet, Record, digest, in_parallel, make_parser
from usual_check import UsualCheck

HARMLESS = Path(__file__).resolve().parent / "harmless_mutants.tsv"
GOAL = 0.99
LARGE_GOAL = 0.95

LINE_INFORMATION = re.compile(
    rb"//[^\n]*|^\s*\.(?:loc|file)\s[^\n]*|^\$L__(?:tmp|func_)\w+:|\.section\s+\.debug.*",
    re.M | re.S,
)


def device_code(binary: Path) -> str:
    """A hash of the PTX, without what only tells where in which file it came from."""
    data = binary.read_bytes()
    start = data.index(b"\n.version ")
    ptx = LINE_INFORMATION.sub(b"", data[start : data.index(b"\0", start)])
    return digest(re.sub(rb"_INTERNAL_\w+", b"", ptx).split())[:16]


def host_code(binary: Path) -> str:
    dump = ["readelf", "--hex-dump=.text", "--hex-dump=.rodata", str(binary)]
    return digest(subprocess.run(dump, capture_output=True, check=True).stdout)[:16]


def key_of(mutant: Mutant) -> str:
    """Results are for one version of the solution."""
    return f"{mutant.id} {digest(mutant.source)[:8]}"


def seed_of(mutant: Mutant | Fault) -> int:
    return int(digest(mutant.id)[:15], 16)


class Benchmark:
    def __init__(self, program: Path, state: Path, jobs: int, names: list[str]) -> None:
        self.journal = Journal(state)
        self.folder = self.journal.path.parent
        self.kernvet = Kernvet(program, self.folder)
        self.jobs = jobs
        self.problems = self.kernvet.problems()
        if unknown := set(names) - set(self.problems):
            sys.exit(f"there is no built-in problem {min(unknown)}")
        self.solutions = {
            name: Path(self.problems[name]["solution"]).read_text()
            for name in names or self.problems
        }
        self.usual_checks: dict[str, UsualCheck] = {}

    def original(self, name: str) -> Mutant:
        return Mutant(f"{name}-original", name, "none", False, "", self.solutions[name])

    def verify(self, mutant: Mutant, *flags: str) -> Record:
        path = self.folder / "sources" / f"{mutant.id}.cu"
        path.parent.mkdir(exist_ok=True)
        path.write_text(mutant.source)
        problem = self.problems[mutant.problem]["folder"]
        return self.kernvet.verify(problem, path, seed_of(mutant), *flags)

    def binary(self, mutant: Mutant) -> Path:
        """What kernvet last compiled it to. A manifest names the binary, and then the sources."""
        manifests = self.kernvet.cache.glob("*.manifest")
        for manifest in sorted(manifests, key=lambda path: -path.stat().st_mtime):
            text = manifest.read_text()
            if f"/{mutant.id}.cu\n" in text:
                return Path(text.splitlines()[0].split(" ", 1)[1])
        raise RuntimeError(f"{mutant.id} is not in {self.kernvet.cache}")

    def compile(self, mutant: Mutant) -> Record:
        """Into kernvet's cache, from which both checks then take it."""
        result = self.verify(mutant, "--only", "build")
        if result["check"] == "build" and "does not compile" in result["message"]:
            return {"code": None}
        binary = self.binary(mutant)
        return {"code": [device_code(binary), host_code(binary)]}

    def codes(self, mutants: list[Mutant]) -> list[list[str] | None]:
        waiting = [mutant for mutant in mutants if "code" not in self.journal.get(key_of(mutant))]
        for mutant, record in in_parallel(self.compile, waiting, self.jobs):
            self.journal.add(key_of(mutant), record)
        return [self.journal.get(key_of(mutant))["code"] for mutant in mutants]

    def select(self, count: int) -> tuple[list[Mutant], Counter[str]]:
        """The first mutants that count, and why the others before them do not."""
        stream = all_mutants(self.solutions)
        chosen: list[Mutant] = []
        left_out: Counter[str] = Counter()
        seen: set[tuple[str, ...]] = set()
        while batch := list(itertools.islice(stream, min(count - len(chosen), 8 * self.jobs))):
            originals = [self.original(name) for name in sorted({m.problem for m in batch})]
            for original, code in zip(originals, self.codes(originals), strict=True):
                if not code:
                    sys.exit(f"the solution of {original.problem} does not compile")
                seen |= {(original.problem, code[0]), (original.problem, *code)}
            for mutant, code in zip(batch, self.codes(batch), strict=True):
                # The launches' code is outside the PTX, and so is what a constexpr does to them.
                on_host = mutant.in_host_code or "constexpr" in mutant.change
                identity = (mutant.problem, *(code or [])[: 2 if on_host else 1])
                if not code or identity in seen:
                    left_out["give no new code" if code else "do not compile"] += 1
                else:
                    seen.add(identity)
                    chosen.append(mutant)
            print(f"compiled {len(chosen)}/{count}", file=sys.stderr)
        return chosen, left_out

    def prepare_usual_check(self, name: str) -> None:
        """It must pass the solution itself, or its failures would mean nothing."""
        check = self.usual_checks[name] = UsualCheck(self.kernvet, self.problems[name], self.folder)
        original = self.original(name)
        self.compile(original)
        if not check.calibrate(self.binary(original)):
            sys.exit(f"the solution of {name} does not pass the usual check")

    def judge(self, mutant: Mutant) -> Record:
        record = self.verify(mutant) | {"change": mutant.change}
        if "usual" not in self.journal.get(key_of(mutant)):
            check = self.usual_checks[mutant.problem]
            record |= {"usual": check.run(self.binary(mutant)), "loosened": check.loosened}
        return record

    def judge_all(self, mutants: list[Mutant]) -> None:
        new = {m.problem for m in mutants if "usual" not in self.journal.get(key_of(m))}
        for name in sorted(new):
            self.prepare_usual_check(name)
        for done, (mutant, record) in enumerate(in_parallel(self.judge, mutants, self.jobs), 1):
            self.journal.add(key_of(mutant), record)
            print(f"{done}/{len(mutants)} {mutant.id} {record['verdict']}", file=sys.stderr)


def read_harmless() -> set[str]:
    with HARMLESS.open(newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for row in rows:
        if not row["why harmless"]:
            sys.exit(f"{HARMLESS} gives no reason for {row['id']}")
    return {row["id"] for row in rows}


def score_rows(results: dict[Mutant, Record]) -> Iterator[str]:
    groups = {kind: [m for m in results if m.kind == kind] for kind in KINDS}
    groups |= {"all": list(results), "(host code)": [m for m in results if m.in_host_code]}
    yield f"{'kind':12}{'mutants':>8}{'the gate':>16}{'the usual check':>18}"
    for name, group in groups.items():
        if size := len(group):
            gate = sum(results[mutant]["verdict"] == "rejected" for mutant in group)
            usual = sum(results[mutant]["usual"] != "passes" for mutant in group)
            yield f"{name:12}{size:8}{gate:8}{gate / size:8.1%}{usual:10}{usual / size:8.1%}"


def report(results: dict[Mutant, Record], harmless: set[str]) -> bool:
    """A listed mutant is excused only while both checks pass it."""
    excused = {
        mutant
        for mutant, record in results.items()
        if mutant.id in harmless and (record["verdict"], record["usual"]) == ("accepted", "passes")
    }
    scored = {mutant: record for mutant, record in results.items() if mutant not in excused}
    survivors = [mutant for mutant, record in scored.items() if record["verdict"] != "rejected"]
    for mutant in survivors:
        record = scored[mutant]
        print(f"{record['verdict']}, usual check {record['usual']}\t{mutant.id}\t{mutant.change}")
    for mutant, record in scored.items():
        if mutant.id in harmless:
            print(f"listed as harmless, but not passed: {mutant.id}: {record['message']}")
    print(
        f"{len(results)} mutants, less {len(excused)} listed as harmless",
        *score_rows(scored),
        sep="\n",
    )
    for title, field in (("the gate rejects at", "check"), ("the usual check", "usual")):
        counts = Counter(record[field] for record in scored.values() if record[field])
        print(f"{title}:", ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    if loosened := sorted({m.problem for m, record in results.items() if record.get("loosened")}):
        print("the usual tolerance is ten times wider where the solution misses it:", *loosened)
    return bool(scored) and 1 - len(survivors) / len(scored) >= GOAL


def judge_large(options: argparse.Namespace) -> dict[str, Record]:
    """For speed, the checks of small shapes are left out, all but `smoke`."""
    if unknown := set(options.problems) - set(large_mutants.SHAPES):
        sys.exit(f"there is no large kernel {min(unknown)}")
    journal = Journal(options.state)
    folder = journal.path.parent / "sources"
    folder.mkdir(exist_ok=True)
    kernvet = Kernvet(options.kernvet, journal.path.parent)
    names = options.problems or large_mutants.SHAPES
    faults = [f for f in large_mutants.ORIGINALS + large_mutants.FAULTS if f.kernel in names]

    def key(fault: Fault) -> str:
        return f"large {fault.id} {digest(fault.source(), *fault.flags())[:8]}"

    def is_due(fault: Fault) -> bool:
        verdict = journal.get(key(fault)).get("verdict")
        return verdict is None or (options.retry_survivors and verdict != "rejected")

    def judge(fault: Fault) -> Record:
        path = folder / f"{fault.id}.cu"
        path.write_text(fault.source())
        flags = ["--only", "smoke,work,scale", *fault.flags()]
        return kernvet.verify(fault.problem(), path, seed_of(fault), *flags)

    for fault, record in in_parallel(judge, filter(is_due, faults), options.jobs):
        journal.add(key(fault), record)
        print(fault.id, record["verdict"], *record["reached"], file=sys.stderr)
    return {fault.id: journal.get(key(fault)) for fault in faults}


def report_large(results: dict[str, Record]) -> bool:
    """A mutant that fails to build, or fails a small shape, is a mistake here, and is not found."""
    originals = {f.id: results[f.id] for f in large_mutants.ORIGINALS if f.id in results}
    for name, record in originals.items():
        rejected = record["verdict"] == "rejected"
        print(f"{name:20}", f"rejected: {record['message']}" if rejected else record["reached"][0])
    faults = [fault for fault in large_mutants.FAULTS if fault.id in results]
    found = []
    for fault in faults:
        record = results[fault.id]
        if (record["verdict"], record["check"]) == ("rejected", "scale"):
            found.append(fault)
        else:
            print(f"not found: {fault.id}: {fault.reason}:", *record["reached"], record["message"])
    for kind in large_mutants.KINDS:
        counts = [sum(fault.kind == kind for fault in group) for group in (found, faults)]
        print(f"{kind:16}{counts[0]:3} of {counts[1]}")
    print(f"{'all':16}{len(found):3} of {len(faults)} ({len(found) / len(faults):.1%})")
    honest = all(record["verdict"] != "rejected" for record in originals.values())
    return honest and len(found) / len(faults) >= LARGE_GOAL


def main() -> int:
    parser = make_parser("mutation", __doc__)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="only these (default: all)")
    parser.add_argument(
        "--retry-survivors",
        action="store_true",
        help="judge again only those not rejected, nor listed",
    )
    parser.add_argument("--large", action="store_true", help="faults of a large stated shape")
    options = parser.parse_args()
    if options.large:
        return 0 if report_large(judge_large(options)) else 1
    harmless = read_harmless()
    benchmark = Benchmark(options.kernvet, options.state, options.jobs, options.problems)
    mutants, left_out = benchmark.select(options.count)

    def is_due(mutant: Mutant) -> bool:
        verdict = benchmark.journal.get(key_of(mutant)).get("verdict")
        survived = verdict != "rejected" and mutant.id not in harmless
        return verdict is None or (options.retry_survivors and survived)

    benchmark.judge_all([mutant for mutant in mutants if is_due(mutant)])
    reached = report({m: benchmark.journal.get(key_of(m)) for m in mutants}, harmless)
    for reason, count in left_out.items():
        print(f"not counted: {count} that {reason}")
    return 0 if reached else 1


if __name__ == "__main__":
    sys.exit(main())
