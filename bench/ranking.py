"""How often does `kernvet profile` order two kernels as their recorded times do?

Give it files with a JSON object on each line: `group`, `seconds` as recorded, and `profile`, which
is what `kernvet profile --json` wrote, or its path. Only kernels of one group are compared. A tie
counts as half right, and so does a pair that lacks an estimate.
"""

import argparse
import itertools
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

# As in src/judge/profile/forecast.c.
CLEAR_RATIO, LIBRARY_SHARE = 1.5, 0.1


class Kernel(NamedTuple):
    recorded: float
    estimate: float  # NaN if it was withheld
    least: float
    most: float
    instructions: float
    bytes: float
    leans_on_library: bool


RULES: dict[str, Callable[[Kernel], float]] = {
    "the estimate": lambda kernel: kernel.estimate,
    "fewest instructions": lambda kernel: kernel.instructions,
    "fewest bytes": lambda kernel: kernel.bytes,
}


def read_kernel(row: dict[str, Any], folder: Path) -> Kernel:
    profile = row["profile"]
    if isinstance(profile, str):
        profile = json.loads((folder / profile).read_text())
    least, most = profile["estimate"]["range"]
    sectors = sum(kernel["sectors"] for kernel in profile["kernels"])
    return Kernel(
        recorded=row["seconds"],
        estimate=profile["estimate"]["seconds"] or math.nan,
        least=least,
        most=most or math.inf,
        instructions=sum(kernel["instructions"] for kernel in profile["kernels"]),
        bytes=32 * sectors + sum(operator["bytes"] for operator in profile["operators"]),
        leans_on_library=(profile.get("library_share") or 0) > LIBRARY_SHARE,
    )


def credit(faster: float, slower: float) -> float:
    return 0.5 + ((faster < slower) - (faster > slower)) / 2


def wins(one: Kernel, other: Kernel) -> bool:
    return not one.leans_on_library and one.estimate * CLEAR_RATIO < other.estimate


def ranks(values: list[float]) -> list[float]:
    return [sum(credit(other, value) for other in values) for value in values]


def share(parts: list[float] | list[bool]) -> str:
    return f"{statistics.mean(parts):.1%} of {len(parts)}" if parts else "none"


def report(groups: list[list[Kernel]], gap: float) -> None:
    pairs = [pair for group in groups for pair in itertools.combinations(sorted(group), 2)]
    apart = [(fast, slow) for fast, slow in pairs if slow.recorded >= gap * fast.recorded]
    estimated = [k for group in groups for k in group if not math.isnan(k.estimate)]
    print(f"  {sum(map(len, groups))} kernels, of which {len(estimated)} have an estimate")
    for name, rule in RULES.items():
        line = f"  {name} orders {share([credit(rule(a), rule(b)) for a, b in apart])} pairs"
        if len(groups) == 1 and len(set(map(rule, estimated))) > 1:
            orders = ranks([k.recorded for k in estimated]), ranks(list(map(rule, estimated)))
            line += f"; rank correlation {statistics.correlation(*orders):.2f}"
        print(line)

    def calls(among: list[tuple[Kernel, Kernel]]) -> list[bool]:
        return [wins(a, b) for a, b in among if wins(a, b) or wins(b, a)]

    print(f"  likely_faster is right on {share(calls(pairs))} pairs, among {len(pairs)}")
    print(f"  it calls {len(calls(apart))} of the {len(apart)} that are apart")
    print(f"  the range holds {share([k.least <= k.recorded <= k.most for k in estimated])} times")
    if estimated:
        errors = [abs(math.log(kernel.estimate / kernel.recorded)) for kernel in estimated]
        print(f"  the median error is a factor of {math.exp(statistics.median(errors)):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--gap", type=float, default=1.2, help="between times that are apart")
    options = parser.parse_args()
    for path in options.files:
        groups = defaultdict(list)
        for row in map(json.loads, path.read_text().splitlines()):
            groups[row["group"]].append(read_kernel(row, path.parent))
        print(path.name)
        report(list(groups.values()), options.gap)


if __name__ == "__main__":
    main()
