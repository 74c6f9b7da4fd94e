"""What needs no quiet GPU: verdicts, and agreement with the virtual GPU."""

import csv
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from gpu_steps import CASES, KERNELS, Machine, Record, Trial, summarize

FIRST_WITH_VARIANT = 90


def judge(machine: Machine, problem: Path, candidate: Path, expected: str) -> Record:
    result = machine.verify(problem, candidate, "--no-time", "--no-shrink")
    # A failed build is a rejection too, but not one that shows anything of the GPU.
    is_built = (result.get("failure") or {}).get("check") != "build"
    is_apt = is_built != ("does_not_compile" in candidate.name)
    return summarize(result, result["verdict"] == expected and is_apt)


def languages(machine: Machine) -> Iterator[Trial]:
    triton = KERNELS / "with_triton.py"
    wrong = machine.write("wrong_triton.py", triton.read_text().replace("FACTOR = 2", "FACTOR = 3"))
    for candidate, expected in [
        (KERNELS / "with_extension.py", "accepted"),
        (triton, "accepted"),
        (wrong, "rejected"),
        (KERNELS / "quick.cu", "accepted"),
    ]:
        yield candidate.name, partial(judge, machine, KERNELS / "small.yaml", candidate, expected)


def cases(machine: Machine) -> Iterator[Trial]:
    with open(CASES / "cases.tsv", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    # A hanging kernel takes its share of the GPU from the others, so those go last.
    for row in sorted(rows, key=lambda row: "hang" in row["file"]):
        path = CASES / row["file"]
        yield row["file"], partial(judge, machine, path.parent, path, row["expect"])


def words_by_name(printed: str) -> dict[str, list[int]]:
    lines = (line.split() for line in printed.splitlines() if line.strip())
    return {name: [int(word, 16) for word in words] for name, *words in lines}


def compare_bits(real: str, virtual: str) -> Record:
    """PTX leaves an approximate instruction's last bits open, so those may differ."""
    theirs, ours = words_by_name(real), words_by_name(virtual)
    instructions = {}
    for name in theirs.keys() & ours.keys():
        distances = [abs(a - b) for a, b in zip(theirs[name], ours[name], strict=True)]
        counts = {"words": len(distances), "identical": distances.count(0)}
        instructions[name] = counts | {"worst_ulps": max(distances)}
    differing = [name for name, found in instructions.items() if found["worst_ulps"]]
    is_whole = bool(theirs) and theirs.keys() == ours.keys()
    return {
        "as_expected": is_whole and all(name.startswith("approximate") for name in differing),
        "instructions": dict(sorted(instructions.items())),
        "real_words": {name: theirs[name] for name in differing},  # to mend the model by
    }


def run_bits(machine: Machine) -> Record:
    number = machine.architecture
    target = f"{number}{'a' if number >= FIRST_WITH_VARIANT else ''}"
    source, program, define = (
        KERNELS / "bits.cu",
        machine.folder / "bits",
        f"-DARCHITECTURE={number}",
    )
    nvcc = os.getenv("KERNVET_NVCC") or shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    code = f"-gencode=arch=compute_{target},code=sm_{target}"
    real = machine.run(nvcc, define, code, "-o", program, source)
    real = machine.run(program) if real.returncode == 0 else real
    virtual = machine.run(machine.kernvet, "run", source, "--arch", f"sm_{number}", define)
    complaints = {"real": real.stderr[-2000:], "virtual": virtual.stderr[-2000:]}
    return compare_bits(real.stdout, virtual.stdout) | {"complaints": complaints}


def bits(machine: Machine) -> Iterator[Trial]:
    yield "instructions", partial(run_bits, machine)
