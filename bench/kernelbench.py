"""KernelBench, from a checkout of your own: do its problems lint, and are its verdicts right?

The same command goes on where it stopped; delete the state file to start again.

lint       Imports and lints each problem. Run it with the Python that has PyTorch.
solutions  Verifies a seeded sample of the solutions in run folders that have an eval_results.json.
"""

import argparse
import json
import random
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from runs import ROOT, Journal, Kernvet, Record, in_parallel, make_parser

OWN_VALUES = "wrong on the benchmark's own values, at a shape like the stated one"
OTHER_VALUES = "wrong on other values"
OTHER_SHAPES = "wrong only at other shapes"
OTHER_WEIGHTS = "right with the model's weights, but its constructor draws others"
STATISTICS = "the output is right, but running statistics are not updated"
NO_WORK = "the output is right, but its own kernels do not make it"
UNCLASSED = "unexplained"

VALUE_CHECKS = "smoke,shapes,adversarial"

# Typical values, the weights of the benchmark's seed, and no look at running statistics.
TYPICAL_CHECKS = "smoke,fresh_inputs"
AS_THE_BENCHMARK = ("--similar-shapes", "--only", TYPICAL_CHECKS, "--set", "parameters=seeded")


class Solution(NamedTuple):
    key: str
    problem: Path
    source: Path
    recorded: str  # correct or mismatched


def find_problems(checkout: Path, level: int) -> dict[int, Path]:
    folders = (checkout / "KernelBench" / f"level{level}", checkout / f"level{level}")
    paths = [path for folder in folders for path in folder.glob("[0-9]*_*.py")]
    if not paths:
        sys.exit(f"{checkout} has no KernelBench/level{level}")
    return dict(sorted((int(path.name.partition("_")[0]), path) for path in paths))


def import_problem(path: Path, folder: Path) -> Record:
    """In this process, since starting PyTorch takes ten times as long as importing a problem."""
    from kernvet import errors
    from kernvet.formats import Request
    from kernvet.formats.translation import as_yaml, run_importer

    folder.mkdir(parents=True, exist_ok=True)
    try:
        document = run_importer(Request(path, folder, {}, None, None, "any"))
    except (errors.Faulty, errors.Unsupported, errors.MissingTool) as error:
        return {"verdict": "not loaded", "findings": [str(error)]}
    (folder / "problem.yaml").write_text(as_yaml(document))
    return {}


def lint_problem(kernvet: Kernvet, folder: Path, flags: list[str]) -> Record:
    run = kernvet.run("lint", folder, "--json", "-", *flags)
    if not run.stdout:
        return {"verdict": "error", "findings": [run.stderr.strip()]}
    result = json.loads(run.stdout)
    findings = [
        f"{lint['name']} ({lint['status']}): {lint['message']}"
        for lint in result["lint"]
        if lint["status"] in ("fail", "warn")
    ]
    findings += [result["undecided"]["message"]] if result["undecided"] else []
    return {"verdict": result["verdict"], "findings": findings}


def run_lint(options: argparse.Namespace, kernvet: Kernvet, journal: Journal) -> None:
    sys.path.insert(0, str(ROOT / "python"))
    flags = ["--seed", str(options.seed), *(["--quick"] if options.quick else [])]
    prefix = "quick" if options.quick else "lint"
    importing = threading.Lock()

    def import_and_lint(path: Path) -> Record:
        folder = journal.path.parent / "problems" / f"{path.parent.name}-{path.stem}"
        with importing:
            failure = import_problem(path, folder)
        return failure or lint_problem(kernvet, folder, flags)

    for level in options.levels:
        paths = list(find_problems(options.checkout, level).values())
        if options.count < len(paths):
            paths = random.Random(options.seed).sample(paths, options.count)
        keys = {f"{prefix} {level}/{path.stem}": path for path in paths}
        verdicts = {key: journal.get(key).get("verdict") for key in keys}
        wanted = [
            key
            for key, verdict in verdicts.items()
            if verdict is None or (options.retry and verdict != "sound")
        ]
        for (key, _), record in in_parallel(
            lambda item: import_and_lint(item[1]),
            [(key, keys[key]) for key in wanted],
            options.jobs,
        ):
            journal.add(key, record)
        for key in keys:
            for finding in journal.get(key)["findings"]:
                print(f"{key.partition(' ')[2]}: {journal.get(key)['verdict']}: {finding}")
        print(f"level {level}: {tally([journal.get(key)['verdict'] for key in keys])}", flush=True)


def tally(words: list[str]) -> str:
    counts = ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())
    return f"{len(words)} in all; {counts}"


def level_of_run(run: Path, levels: list[int]) -> int:
    """Older folders do not name the level in each file."""
    for path in sorted(run.glob("level_*_kernel.py")):
        return int(path.name.split("_")[1])
    config = run / "generation_config.yaml"
    text = config.read_text() if config.is_file() else ""
    named = re.search(r"^level: *(\d+)", text, re.M) or re.search(r"level_?(\d+)", run.name)
    if not named and len(levels) > 1:
        sys.exit(f"nothing says which level {run} is for: give one with --levels")
    return int(named[1]) if named else levels[0]


def recorded_verdict(entry: Record) -> str | None:
    """Others did not compile, or crashed."""
    if entry.get("correctness"):
        return "correct"
    return "mismatched" if "correctness_issue" in str(entry.get("metadata")) else None


def read_run(run: Path, checkout: Path, levels: list[int]) -> Iterator[Solution]:
    results = run / "eval_results.json"
    if not results.is_file():
        sys.exit(f"there is no {results}")
    level = level_of_run(run, levels)
    if level not in levels:
        return
    problems = find_problems(checkout, level)
    for number, entries in json.loads(results.read_text(encoding="utf-8-sig")).items():
        for entry in entries if isinstance(entries, list) else [entries]:
            names = (
                f"level_{level}_problem_{number}_sample_{entry.get('sample_id', 0)}_kernel.py",
                f"problem_{number}_kernel.py",
            )
            source = next((run / name for name in names if (run / name).is_file()), None)
            recorded = recorded_verdict(entry)
            if source and recorded and int(number) in problems:
                yield Solution(f"{run.name}/{source.name}", problems[int(number)], source, recorded)


def choose_solutions(options: argparse.Namespace) -> list[Solution]:
    """A smaller sample is the start of a larger one, and so is a run that is cut short."""
    found = sorted(
        solution
        for run in options.runs
        for solution in read_run(run, options.checkout, options.levels)
    )
    random.Random(options.seed).shuffle(found)
    placed = [
        (place / count, solution)
        for recorded, count in (("correct", options.correct), ("mismatched", options.mismatched))
        for place, solution in enumerate([s for s in found if s.recorded == recorded][:count])
    ]
    return [solution for _, solution in sorted(placed)]


def verify(kernvet: Kernvet, solution: Solution, seed: int, *flags: str) -> Record:
    flags = ("--device", "virtual", "--no-time", "--no-shrink", "--seed", str(seed), *flags)
    run = kernvet.run("verify", solution.problem, solution.source, "--json", "-", *flags)
    if not run.stdout:  # the problem is faulty
        return {"verdict": "no result", "check": None, "message": run.stderr.strip()}
    result = json.loads(run.stdout)
    reason = result["failure"] or result["undecided"] or {}
    return {
        "verdict": result["verdict"],
        "finished": [c["name"] for c in result["checks"] if c["status"] in ("pass", "warn")],
        "report": run.stderr,
    } | {field: reason.get(field) for field in ("check", "message", "axes")}


def passes(record: Record, checks: str) -> bool:
    finished = set(record.get("finished", ()))
    return record["verdict"] != "rejected" and finished >= set(checks.split(","))


def class_rejection(first: Record, again: Callable[..., Record]) -> str:
    """Each further run is made only if the earlier ones leave the class open."""
    if first["check"] == "work":
        return NO_WORK
    if first["check"] == "adversarial":  # typical values were right at every shape before it
        return OTHER_VALUES
    flags = ("--similar-shapes", "--set", "running_statistics=ignored", "--only", VALUE_CHECKS)
    similar = again("similar", *flags)
    if passes(similar, VALUE_CHECKS):
        return STATISTICS if "only what is updated in place" in first["message"] else OTHER_SHAPES
    if similar["verdict"] != "rejected":
        return UNCLASSED
    if similar["check"] == "adversarial":
        return OTHER_VALUES
    own = again("own", *AS_THE_BENCHMARK)
    if own["verdict"] == "rejected":
        return OWN_VALUES
    return OTHER_VALUES if passes(own, TYPICAL_CHECKS) else UNCLASSED


def explain(kernvet: Kernvet, solution: Solution, seed: int, first: Record) -> Record:
    """Where we disagree with the record, further runs find out on what."""
    record: Record = {}

    def again(name: str, *flags: str) -> Record:
        record[name] = result = verify(kernvet, solution, seed, *flags)
        return result

    if solution.recorded == "correct":
        record["class"] = class_rejection(first, again)
    else:
        differs = again("own", *AS_THE_BENCHMARK)["verdict"] == "rejected"
        record["class"] = OTHER_WEIGHTS if differs else UNCLASSED
    return record


def run_solutions(options: argparse.Namespace, kernvet: Kernvet, journal: Journal) -> None:
    solutions = choose_solutions(options)

    def is_settled(solution: Solution) -> bool:
        verdict = journal.get(solution.key).get("verdict")
        agrees = verdict == ("accepted" if solution.recorded == "correct" else "rejected")
        return agrees if options.retry else verdict is not None

    def lacks_class(solution: Solution) -> bool:
        record = journal.get(solution.key)
        contrary = "rejected" if solution.recorded == "correct" else "accepted"
        return record["verdict"] == contrary and not record["class"]

    for solution, record in in_parallel(
        lambda solution: verify(kernvet, solution, options.seed),
        [solution for solution in solutions if not is_settled(solution)],
        options.jobs,
    ):
        journal.add(solution.key, {"class": None} | record)
    for solution, record in in_parallel(
        lambda solution: explain(kernvet, solution, options.seed, journal.get(solution.key)),
        list(filter(lacks_class, solutions)),
        options.jobs,
    ):
        journal.add(solution.key, record)
    print_solutions(solutions, journal)


def print_solutions(solutions: list[Solution], journal: Journal) -> None:
    for recorded in ("correct", "mismatched"):
        records = {s.key: journal.get(s.key) for s in solutions if s.recorded == recorded}
        for key, record in records.items():
            if record["class"] or record["verdict"] not in ("accepted", "rejected"):
                reason = str(record["message"] or "").partition("\n")[0]
                print(f"{key}: {record['verdict']}: {record['class'] or ''}: {reason}")
        print(
            f"recorded as {recorded}: {tally([record['verdict'] for record in records.values()])}"
        )
        classes = Counter(record["class"] for record in records.values() if record["class"])
        for name, count in classes.most_common():
            print(f"    {count} {name}")


def main() -> None:
    parser = make_parser("kernelbench", __doc__, count=100)
    parser.add_argument("mode", choices=("lint", "solutions"))
    parser.add_argument("checkout", type=Path, help="the folder that has KernelBench/level1")
    parser.add_argument("runs", type=Path, nargs="*", help="run folders, for `solutions`")
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="lint with --quick")
    parser.add_argument("--correct", type=int, default=60, help="how many recorded as correct")
    parser.add_argument("--mismatched", type=int, default=40, help="and how many as mismatched")
    parser.add_argument("--retry", action="store_true", help="run failures and disagreements again")
    options = parser.parse_args()
    if options.mode == "solutions" and not options.runs:
        parser.error("`solutions` needs at least one run folder")
    journal = Journal(options.state)
    kernvet = Kernvet(options.kernvet, journal.path.parent)
    (run_lint if options.mode == "lint" else run_solutions)(options, kernvet, journal)


if __name__ == "__main__":
    main()
