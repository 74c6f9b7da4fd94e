"""Verifies each example in examples/languages, and a twin of it that has one fault.

usage: python3 bench/languages.py [--kernvet PATH] [--only CHECKS] [--twins] [LANGUAGE...]

The example must be accepted, and its twin rejected at the faulty line. The packages must be
installed in KERNVET_PYTHON's environment, or with `pip install --target` in a folder on PYTHONPATH.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples" / "languages"


class Twin(NamedTuple):
    file: str
    right: str
    wrong: str
    kind: str
    blamed: tuple[str, ...]  # a part of each line that the rejection may name

    def text(self) -> str:
        source = (EXAMPLES / self.file).read_text()
        assert self.right in source
        return source.replace(self.right, self.wrong)

    def is_found(self, result: dict[str, Any]) -> bool:
        failure = result["failure"]
        if not failure or failure["kind"] != self.kind or "line" not in failure:
            return False
        if Path(failure["file"]).name != self.file:
            return False
        line = self.text().split("\n")[failure["line"] - 1]
        return any(part in line for part in self.blamed)


BOUNDS = "out_of_bounds"
TWINS = {
    "gluon": Twin("with_gluon.py", "values, mask=row < rows", "values", BOUNDS, ("gl.store",)),
    "compile": Twin(
        "with_compile.py", "values, mask=index < count", "values", BOUNDS, ("tl.store",)
    ),
    "helion": Twin("with_helion.py", "cols - 1 -", "-1 -", BOUNDS, ("values = x",)),
    "tilelang": Twin("with_tilelang.py", "COLS - 1 - col", "COLS - col", BOUNDS, ("2 * held",)),
    "cute": Twin("with_cute.py", "cute.arch.sync_threads()", "", "race", ("held[",)),
    "cutlass": Twin("with_cutlass.cu", "__syncthreads();", "", "race", ("copy(", "held(")),
}


def verify(options: argparse.Namespace, candidate: Path) -> dict[str, Any]:
    command = [options.kernvet, "verify", EXAMPLES / "problem.yaml", candidate, "--json", "-"]
    command += ["--no-time", "--no-shrink", "--seed", "1"]
    command += ["--only", options.only] if options.only else []
    run = subprocess.run(command, capture_output=True, text=True)
    return dict(json.loads(run.stdout or sys.exit(run.stderr)))


def describe(result: dict[str, Any]) -> str:
    if failure := result["failure"]:
        place = f"{Path(failure.get('file', '')).name}:{failure.get('line')}"
        return f"rejected, {failure['kind']} at {place}: {failure['message'][:200]}"
    if result["undecided"]:
        return f"undecided: {result['undecided']['message'][:400]}"
    return f"accepted; unchecked: {' '.join(result['unchecked'])}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernvet", default=ROOT / "build" / "kernvet")
    parser.add_argument("--only", help="these checks, with which nothing is accepted")
    parser.add_argument("--twins", action="store_true", help="leave out the examples themselves")
    parser.add_argument("languages", nargs="*", help=", ".join(TWINS))
    options = parser.parse_args()
    if unknown := set(options.languages) - set(TWINS):
        parser.error(f"there is no example for {', '.join(unknown)}")
    misses = 0
    for language in options.languages or TWINS:
        twin = TWINS[language]
        if not options.twins:
            result = verify(options, EXAMPLES / twin.file)
            misses += result["verdict"] != "accepted"
            print(f"{language}: {describe(result)}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, twin.file).write_text(twin.text())
            result = verify(options, Path(folder, twin.file))
        misses += not twin.is_found(result)
        print(f"{language}'s twin: {describe(result)}", flush=True)
    print(f"{misses} not as expected")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
