"""Runs usual_check.cu on a compiled kernel, on the virtual GPU without its checkers."""

import math
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from runs import Kernvet, Record

DRIVER = Path(__file__).resolve().with_suffix(".cu")
SEED = 0  # the same draws for a solution and its mutants
SCALAR_TYPES = {"f32": "float", "i32": "int"}

# An honest kernel takes under a second. CPU time, so that a busy machine makes no false hang.
CPU_LIMIT = ("prlimit", "--cpu=5:6", "--core=0")


def describe(argument: Record) -> str:
    draw, a, b = [*(argument["typical"] or ["fixed", 0]), 0][:3]
    return f"{argument['role']} {argument['type']} {math.prod(argument['shape'])} {draw} {a} {b}"


def call_source(arguments: list[Record]) -> str:
    types = [SCALAR_TYPES[a["type"]] if a["role"] == "scalar" else "void *" for a in arguments]
    values = [f"a[{i}]" if t == "void *" else f"*({t} *)a[{i}]" for i, t in enumerate(types)]
    return (
        f"void call(void (*entry)({', '.join(types)}), void **a) {{ entry({', '.join(values)}); }}"
    )


class UsualCheck:
    """Of one problem. Its tolerances are KernelBench's."""

    def __init__(self, kernvet: Kernvet, problem: Record, folder: Path) -> None:
        self.kernvet = kernvet
        self.arguments = problem["arguments"]
        narrow = any(argument["type"] in ("f16", "bf16") for argument in self.arguments)
        self.tolerance = 1e-2 if narrow else 1e-4
        self.loosened = False
        self.reference = folder / f"{problem['name']}-reference.so"
        compiler = ["cc", "-O3", "-march=native", "-shared", "-fPIC", "-o", str(self.reference)]
        subprocess.run(
            [*compiler, problem["reference"], "-x", "c", "-", "-lm"],
            input=call_source(self.arguments),
            text=True,
            check=True,
        )

    def calibrate(self, solution: Path) -> bool:
        """Loosens the tolerance tenfold if the solution itself misses it, as its author would."""
        outcome = self.run(solution, limit=())  # this call may compile the driver
        self.loosened = outcome == "differs"
        if self.loosened:
            self.tolerance *= 10
            outcome = self.run(solution)
        return outcome == "passes"

    def run(self, binary: Path, limit: Sequence[str] = CPU_LIMIT) -> str:
        """One of: passes, differs, hangs, faults."""
        words = [binary, self.reference, SEED, self.tolerance, *map(describe, self.arguments)]
        run = self.kernvet.run("run", DRIVER, "--no-checks", "--", *words, under=limit)
        lines = run.stdout.splitlines()
        if "started" in lines and f"signal {signal.SIGXCPU.value} " in run.stderr:
            return "hangs"
        if "started" not in lines or run.returncode == 3:
            raise RuntimeError(f"the usual check could not judge {binary}: {run.stderr}")
        return lines[-1] if lines[-1] in ("passes", "differs") else "faults"
