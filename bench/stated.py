"""What a large stated shape adds to the cost of the small ones, and how that grows with its size.

Each kernel runs at its stated shape and at ten times the elements. `--only smoke` against
`--only smoke,scale` shows what the shape adds, and the whole gate shows how a verification grows.
Exits 1 unless each is accepted as `sampled` within the limits of time, memory and growth.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from runs import LARGE, ROOT, Kernvet, Record, declarations

MOST_SECONDS = 20
MOST_MEGABYTES = 2048
MOST_GROWTH = 2


class Case(NamedTuple):
    problem: str | Path
    stated: dict[str, int]
    tenfold: dict[str, int]


CASES = {
    "gemm": Case("matmul_f16", dict.fromkeys("mnk", 4096), dict.fromkeys("mnk", 12928)),
    "attention": Case(
        LARGE / "attention",
        {"batch": 4, "heads": 16, "length": 8192},
        {"batch": 40, "heads": 16, "length": 8192},
    ),
    "relu": Case(LARGE / "relu", {"n": 2**32}, {"n": 10 * 2**32}),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    result: Record

    @property
    def how(self) -> str:
        return ",".join(shape["how"] for shape in self.result["stated_shapes"])

    @property
    def reason(self) -> str:
        reason = self.result["failure"] or self.result["undecided"] or {}
        return str(reason.get("message", ""))


def family(pid: int) -> dict[int, tuple[float, float]]:
    """The CPU-seconds and resident megabytes of a process and of each of its descendants."""
    members = {}
    with contextlib.suppress(OSError):  # a process ended while it was being read
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        members[pid] = (seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                members |= family(int(child))
    return members


def measure(kernvet: Kernvet, name: str, shape: dict[str, int], *flags: str) -> Cost:
    """Watches all the processes, since the system's count omits those that nobody waits for, and
    gives only the largest one's memory. A page that two of them share counts twice."""
    command = [kernvet.program, "verify", CASES[name].problem, LARGE / name / "kernel.cu"]
    command += ["--device", "virtual", "--no-time", "--seed", "1", "--json", "-"]
    command += [*declarations(shape), *flags]
    seconds: dict[int, float] = {}
    peak = 0.0
    with tempfile.TemporaryFile() as output:
        run = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=subprocess.DEVNULL,
            env=kernvet.environment,
        )
        while not (ended := os.wait4(run.pid, os.WNOHANG))[0]:
            members = family(run.pid)
            seconds |= {pid: used for pid, (used, _) in members.items()}
            peak = max(peak, sum(megabytes for _, megabytes in members.values()))
            time.sleep(0.03)
        run.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        result = json.load(output)
    usage = ended[2]
    total = max(sum(seconds.values()), usage.ru_utime + usage.ru_stime)
    return Cost(total, max(peak, usage.ru_maxrss / 1024), result)


def compare(kernvet: Kernvet, name: str, shape: dict[str, int]) -> Cost:
    """The time that the stated shape adds, and the peak of memory with it."""
    small = measure(kernvet, name, shape, "--only", "smoke")
    large = measure(kernvet, name, shape, "--only", "smoke,scale")
    print(
        f"{name:10}{'x'.join(map(str, shape.values())):18}"
        f" smoke {small.seconds:5.1f} s {small.megabytes:5.0f} MiB,"
        f" with scale {large.seconds:5.1f} s {large.megabytes:5.0f} MiB: {large.how}",
        large.reason if large.how != "sampled" or large.result["failure"] else "",
        flush=True,
    )
    return large._replace(seconds=large.seconds - small.seconds)


def adds_little(kernvet: Kernvet, name: str) -> bool:
    case = CASES[name]
    measure(kernvet, name, case.stated, "--only", "smoke")  # fills the cache of builds
    costs = [compare(kernvet, name, shape) for shape in (case.stated, case.tenfold)]
    print(f"{name:10}adds {costs[0].seconds:.1f} s, and tenfold {costs[1].seconds:.1f} s")
    return all(cost.seconds <= MOST_SECONDS for cost in costs)


def grows_little(kernvet: Kernvet, name: str) -> bool:
    costs = [measure(kernvet, name, shape) for shape in (CASES[name].stated, CASES[name].tenfold)]
    for cost in costs:
        print(
            f"{name:10}the whole gate {cost.seconds:5.1f} s {cost.megabytes:5.0f} MiB:",
            f"{cost.result['verdict']}, {cost.how} {cost.reason}",
        )
    growth = (costs[1].seconds / costs[0].seconds, costs[1].megabytes / costs[0].megabytes)
    print(f"{name:10}time grows {growth[0]:.2f}x, memory {growth[1]:.2f}x", flush=True)
    return max(growth) <= MOST_GROWTH and all(
        (cost.result["verdict"], cost.how) == ("accepted", "sampled")
        and cost.megabytes <= MOST_MEGABYTES
        for cost in costs
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="KERNEL", help=f"of {', '.join(CASES)}")
    parser.add_argument("--kernvet", type=Path, default=ROOT / "build" / "kernvet", metavar="PATH")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"there is no kernel {min(unknown)}")
    names = options.names or list(CASES)
    with tempfile.TemporaryDirectory() as folder:
        kernvet = Kernvet(options.kernvet, Path(folder))
        results = [check(kernvet, name) for check in (adds_little, grows_little) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
