"""Is the bound for bf16 and f16 tight enough for a wrong scale, and wide enough for honest code?

Each built-in problem that computes floats is restated in both types, with its formula in PyTorch as
the reference. That formula is then run on the CPU in three honest ways and with a wrong scale. The
same command goes on where it stopped. Exits 1 unless every honest run is accepted, and 95% of the
others rejected.
"""

import itertools
import re
import secrets
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from runs import Journal, Kernvet, Record, in_parallel, make_parser

NORMALISED = "(c := x - x.mean({0}, keepdim=True)) * (c.square().mean({0}, keepdim=True) + eps)"

# The arguments, and the result in as many separate operators as people write it.
FORMULAS = {
    "attention": ("q, k, v", "(q @ k.mT * 32**-0.5).softmax(-1) @ v"),
    "batched_matmul": ("a, b", "a @ b"),
    "batchnorm": (
        "x, gamma, beta, eps",
        NORMALISED.format("(0, 2)") + ".rsqrt() * gamma[:, None] + beta[:, None]",
    ),
    "conv1d": ("x, weights", "x.unfold(0, len(weights), 1) @ weights"),
    "conv2d": ("x, weights", "F.conv2d(x, weights, padding=1)"),
    "cross_entropy": ("logits, labels", "F.cross_entropy(logits, labels.long(), reduction='none')"),
    "embedding_grad": (
        "grad, idx, vocab",
        "grad.new_zeros(vocab, grad.shape[1]).index_add_(0, idx, grad)",
    ),
    "gelu": ("x", "F.gelu(x, approximate='tanh')"),
    "gemv": ("a, x", "a @ x"),
    "layernorm": ("x, gamma, beta, eps", NORMALISED.format(1) + ".rsqrt() * gamma + beta"),
    "matmul": ("a, b", "a @ b"),
    "relu": ("x", "x.relu()"),
    "rmsnorm": ("x, gamma, eps", "x * (x.square().mean(1, keepdim=True) + eps).rsqrt() * gamma"),
    "rope": (
        "x, cosines, sines",
        "x * cosines.repeat(1, 2)[:, None] + "
        "x.roll(sines.shape[1], 2) * torch.cat([-sines, sines], 1)[:, None]",
    ),
    "saxpy": ("alpha, x, y", "alpha * x + y"),
    "scan": ("x", "x.cumsum(0)"),
    "softmax": ("x", "(e := (x - x.amax(1, keepdim=True)).exp()) / e.sum(1, keepdim=True)"),
    "sum": ("x", "x.sum().view(1)"),
    "sum_rows": ("x", "x.sum(1)"),
    "swiglu": ("gate, bias, up", "F.silu(gate + bias) * up"),
}

TYPES = {"bf16": ("bfloat16", 0.01), "f16": ("float16", 0.002)}

SOURCE = """import torch
import torch.nn.functional as F

NARROW = torch.{narrow}


def formula({arguments}):
    return {formula}


def in_f32(*values):
    return formula(*(v.float() if getattr(v, "dtype", None) == NARROW else v for v in values))


def truncated(value):
    nearest = value.to(NARROW)
    return (nearest.view(torch.int16) - (nearest.abs() > value.abs()).short()).view(NARROW)


def solve({arguments}):
    return {result}
"""

HONEST = {
    "eager": "formula({arguments})",
    "rounded once": "in_f32({arguments}).to(NARROW)",
    "truncated": "truncated(in_f32({arguments}))",
}
WRONG = {
    "too large": "(in_f32({arguments}) * (1 + {off})).to(NARROW)",
    "too small": "(in_f32({arguments}) * (1 - {off})).to(NARROW)",
}


class Run(NamedTuple):
    problem: str
    dtype: str
    way: str
    turn: int


def write_source(path: Path, run: Run, way: str) -> Path:
    arguments, formula = FORMULAS[run.problem]
    narrow, off = TYPES[run.dtype]
    result = (HONEST | WRONG)[way].format(arguments=arguments, off=off)
    path.write_text(
        SOURCE.format(narrow=narrow, arguments=arguments, formula=formula, result=result)
    )
    return path


def write_files(folder: Path, original: Path, run: Run) -> Path:
    """Makes the problem in `folder`, and returns the candidate."""
    folder.mkdir(parents=True, exist_ok=True)
    text = re.sub(r"f32(?= \w+\[)", run.dtype, (original / "problem.yaml").read_text())
    text = re.sub(r"^baseline:.*\n", "", text.replace("reference.c", "reference.py"), flags=re.M)
    (folder / "problem.yaml").write_text(text)
    write_source(folder / "reference.py", run, "eager")
    return write_source(folder / "candidate.py", run, run.way)


def report(results: dict[Run, Record]) -> bool:
    right: Counter[tuple[str, str]] = Counter()
    for run, record in results.items():
        if record["verdict"] == ("accepted" if run.way in HONEST else "rejected"):
            right[run.dtype, run.way] += 1
        else:
            print(f"{run}, seed {record['seed']}: {record['verdict']}: {record['message']}")
    totals = Counter((run.dtype, run.way) for run in results)
    for (dtype, way), total in sorted(totals.items()):
        verdict = "accepted" if way in HONEST else "rejected"
        print(f"{dtype:5} {way:13} {right[dtype, way]} of {total} {verdict}")
    return all(
        right[group] >= total * (1 if group[1] in HONEST else 0.95)
        for group, total in totals.items()
    )


def main() -> int:
    parser = make_parser("narrow", __doc__, count=1)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="only these (default: all)")
    options = parser.parse_args()
    journal = Journal(options.state)
    kernvet = Kernvet(options.kernvet, journal.path.parent)
    catalogue = kernvet.problems()
    choices = options.problems or FORMULAS, TYPES, HONEST | WRONG, range(options.count)
    runs = [Run(*choice) for choice in itertools.product(*choices)]

    def verify(run: Run) -> Record:
        folder = journal.path.parent / "-".join(map(str, run))
        candidate = write_files(folder, Path(catalogue[run.problem]["folder"]), run)
        return kernvet.verify(folder, candidate, secrets.randbits(63), "--device", "cpu")

    waiting = [run for run in runs if not journal.get(str(run))]
    for done, (run, record) in enumerate(in_parallel(verify, waiting, options.jobs), 1):
        journal.add(str(run), record)
        print(f"{done}/{len(waiting)} {run} {record['verdict']}", file=sys.stderr)
    return 0 if report({run: journal.get(str(run)) for run in runs}) else 1


if __name__ == "__main__":
    sys.exit(main())
