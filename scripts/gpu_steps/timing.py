"""What needs a clock: how often timing errs, each of its parts, and the built-in kernels' times."""

import fcntl
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from gpu_steps import KERNELS, ONLY_TIMING, ROOT, Machine, OutOfTime, Record, Trial, summarize

CYCLES_PER_MICROSECOND = 1800  # near enough, on any recent GPU
MICROSECONDS = 5, 100, 5000
GAIN = 1.25
REPEATS = 20  # more than there is time for
LOCKED_SECONDS = 10


def time_spin(machine: Machine, microseconds: int, gain: float) -> Record:
    def source(name: str, cycles: float) -> Path:
        text = f"#define CYCLES {round(cycles)}\n" + (KERNELS / "spin.cuh").read_text()
        return machine.write(f"{name}_{round(cycles)}.cu", text)

    cycles = microseconds * CYCLES_PER_MICROSECOND
    flags = "--baseline", source("baseline", cycles), "--budget", 6, *ONLY_TIMING
    result = machine.verify(KERNELS / "small.yaml", source("candidate", cycles / gain), *flags)
    sensible = ["faster"] if gain > 1 else ["equivalent", "inconclusive"]
    return summarize(result, result.get("speed", {}).get("decision") in sensible)


def decisions(machine: Machine) -> Iterator[Trial]:
    """The same code must never win, and a true gain should. Repeats of a trial share its name."""
    for _ in range(REPEATS):
        for microseconds in MICROSECONDS:
            for gain in GAIN, 1:
                yield f"{microseconds}us/{gain}x", partial(time_spin, machine, microseconds, gain)


def claims_of(shape: Record, side: str) -> list[float]:
    return [claim for block in shape["samples"][side]["calls"] for claim in block]


def time_problem(machine: Machine, folder: Path) -> Record:
    """Several run at once, each with its own lock. Another's turn only adds to a kernel's time."""
    locks = Path(tempfile.mkdtemp(dir=machine.folder))
    flags = "--budget", 0.1, *ONLY_TIMING
    result = machine.verify(folder, folder / "solution.cu", *flags, locks=locks)
    shapes = [
        {
            "axes": shape["axes"],
            "traced": shape["traced"],
            "solution_seconds": min(claims_of(shape, "candidate")),
            "baseline_seconds": min(claims_of(shape, "baseline")),
        }
        for shape in result.pop("speed", {}).get("shapes", [])
    ]
    return summarize(result, bool(shapes)) | {"shapes": shapes}


def catalogue(machine: Machine) -> Iterator[Trial]:
    for solution in sorted((ROOT / "problems").glob("*/solution.cu")):
        yield solution.parent.name, partial(time_problem, machine, solution.parent)


class Features:
    """Each method tries one thing that only hardware can show, and says whether it held."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.result: Record = {}

    def run(self, name: str, *flags: object) -> Record:
        self.result = self.machine.verify(KERNELS, KERNELS / name, *flags)
        return self.result

    def time(self, name: str, baseline: str, *flags: str) -> Record:
        against = "--baseline", KERNELS / baseline, "--budget", 2
        speed: Record = self.run(name, *against, *ONLY_TIMING, *flags)["speed"]
        return speed

    def every_stream_is_timed(self) -> bool:
        speed = self.time("side_stream.cu", "plain.cu")
        claims = claims_of(speed["shapes"][0], "candidate")
        return bool(statistics.median(claims) > 0.7 * speed["baseline_seconds"])

    def the_l2_is_cold_unless_asked(self) -> bool:
        warm = self.time("plain.cu", "plain.cu", "--warm")["candidate_seconds"]
        return bool(self.time("plain.cu", "plain.cu")["candidate_seconds"] > 1.1 * warm)

    def persisting_lines_are_reset(self) -> bool:
        return bool(self.time("persisting.cu", "plain.cu")["speedup"] < 1.1)

    def a_brief_kernel_is_traced_and_has_peaks_and_clocks(self) -> bool:
        speed = self.time("quick.cu", "quick.cu")
        shape = speed["shapes"][0]
        plausible = shape["bytes"]["per_second"] < 2 * shape["bytes"]["peak"] < 4e13
        return bool(plausible and shape["traced"] and speed["clocks"]["core_mhz"][0] > 0)

    def checks_go_on_after_a_sticky_error(self) -> bool:
        result = self.run("sticky.cu", "--keep-going", "--only", "edges,fresh_inputs")
        statuses = {check["name"]: check["status"] for check in result["checks"]}
        return (statuses["edges"], statuses["fresh_inputs"]) == ("fail", "pass")

    def cublas_is_accepted(self) -> bool:
        result = self.run("cublas.cu", "--no-time")
        return result["verdict"] == "accepted" and "work" in result["unchecked"]

    def triton_is_timed(self) -> bool:
        return bool(self.time("with_triton.py", "quick.cu")["shapes"][0]["traced"])

    def the_lock_keeps_others_out(self) -> bool:
        locks = Path(tempfile.mkdtemp(dir=self.machine.folder))
        smoke = partial(self.machine.verify, KERNELS, KERNELS / "plain.cu", "--only", "smoke")
        self.result = smoke(locks=locks)
        with open(next(locks.glob("kernvet-GPU-*.lock"))) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                smoke(locks=locks, seconds=LOCKED_SECONDS)
            except OutOfTime:
                return True
        return False


def try_feature(machine: Machine, method: Callable[[Features], bool]) -> Record:
    tried = Features(machine)
    try:
        held = method(tried)
    except (KeyError, TypeError, StopIteration):  # the run did not get that far
        held = False
    return summarize(tried.result, held)


def features(machine: Machine) -> Iterator[Trial]:
    methods: list[Callable[[Features], bool]] = [
        Features.a_brief_kernel_is_traced_and_has_peaks_and_clocks,
        Features.every_stream_is_timed,
        Features.checks_go_on_after_a_sticky_error,
        Features.cublas_is_accepted,
        Features.the_l2_is_cold_unless_asked,
        Features.persisting_lines_are_reset,
        Features.the_lock_keeps_others_out,
        Features.triton_is_timed,
    ]
    for method in methods:
        yield method.__name__, partial(try_feature, machine, method)
