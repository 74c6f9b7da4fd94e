"""Do KernelBench's problems import and lint? Give it a checkout of your own.

Run it with the Python that has PyTorch. The same command goes on where it stopped; delete the state
file to start again.
"""

import argparse
import json
import random
import sys
import threading
from collections import Counter
from pathlib import Path

from runs import ROOT, Journal, Kernvet, Record, in_parallel, make_parser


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


def main() -> None:
    parser = make_parser("kernelbench", __doc__, count=100)
    parser.add_argument("mode", choices=("lint",))
    parser.add_argument("checkout", type=Path, help="the folder that has KernelBench/level1")
    parser.add_argument("--levels", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="lint with --quick")
    parser.add_argument("--retry", action="store_true", help="lint again those that were not sound")
    options = parser.parse_args()
    journal = Journal(options.state)
    run_lint(options, Kernvet(options.kernvet, journal.path.parent), journal)


if __name__ == "__main__":
    main()
