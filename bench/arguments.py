"""How a verification's time and memory grow with the number of arguments.

The problem adds up its inputs. It is verified with COUNT of them and with ten times as many, in C
and in CUDA, with the compiled code already in the cache. Exits 1 if a right candidate is not
accepted, or one that drops an input is not rejected.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from runs import Kernvet, make_parser

ADD_IN_C = """
    for (int i = 0; i < n; i++) {
        TYPE sum = 0;
        for (unsigned k = 0; k < sizeof inputs / sizeof *inputs; k++) sum += inputs[k][i];
        y[i] = sum;
    }"""

KERNEL = """
struct Inputs { const float *of[COUNT]; };
__global__ void add(const __grid_constant__ Inputs inputs, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; i < n && k < COUNT; k++) sum += inputs.of[k][i];
    if (i < n) y[i] = sum;
}
"""


class Cost(NamedTuple):
    exit_code: int
    seconds: float
    megabytes: float


def write_source(path: Path, count: int, used: list[int], sum_type: str = "float") -> Path:
    parameters = "".join(f"const float *x{k}, " for k in range(count)) + "float *y, int n"
    names = ", ".join(f"x{k}" for k in used)
    if path.suffix == ".cu":
        body = f"add<<<(n + 63) / 64, 64>>>(Inputs{{{{{names}}}}}, y, n);"
        before = KERNEL.replace("COUNT", str(len(used))) + 'extern "C" '
    else:
        body = f"const float *inputs[] = {{{names}}};" + ADD_IN_C.replace("TYPE", sum_type)
        before = ""
    path.write_text(f"{before}void solve({parameters}) {{\n{body}\n}}\n")
    return path


def write_problem(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    inputs = "".join(f"  - in f32 x{k}[n]\n" for k in range(count))
    (folder / "problem.yaml").write_text(
        f"axes:\n  n: {{timed: 64, max: 128}}\nargs:\n{inputs}  - out f32 y[n]\n  - i32 n\n"
        "reference: reference.c\n"
    )
    write_source(folder / "reference.c", count, list(range(count)), "double")


def measure(kernvet: Kernvet, folder: Path, candidate: Path, *flags: str) -> Cost:
    """Processor time of all the processes together, and the memory of the largest."""
    command = [kernvet.program, "verify", folder, candidate, "--no-time", "--seed", "1", *flags]
    settings = os.environ | {"KERNVET_CACHE": str(kernvet.cache), "KERNVET_HISTORY": "off"}
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=settings)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(process.returncode, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main() -> int:
    options = make_parser("arguments", __doc__, count=300).parse_args()
    kernvet = Kernvet(options.kernvet, options.state.parent)
    all_right = True
    for suffix in (".c", ".cu"):
        costs = []
        for count in (options.count, 10 * options.count):
            folder = options.state.parent / str(count)
            write_problem(folder, count)
            used = list(range(count))
            right = write_source(folder / f"right{suffix}", count, used)
            used.remove(count // 2)
            wrong = write_source(folder / f"wrong{suffix}", count, used)
            all_right &= measure(kernvet, folder, wrong, "--no-shrink").exit_code == 1
            measure(kernvet, folder, right, "--only", "smoke")
            costs.append(measure(kernvet, folder, right))
            all_right &= costs[-1].exit_code == 0
            print(f"{suffix:3} {count:5} inputs: {costs[-1]}", flush=True)
        few, many = costs
        print(
            f"{suffix:3} ten times the inputs take {many.seconds / few.seconds:.1f} times the time"
            f" and {many.megabytes / few.megabytes:.1f} times the memory"
        )
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
