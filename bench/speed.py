"""The virtual GPU's speed beside PoCL's and Oclgrind's, on the same kernels in one run.

Needs Debian's pocl-opencl-icd and oclgrind. A ratio above 1 means that kernvet is faster. Neither
has tensor cores, so `tensor` holds the FLOP/s of kernels that use them against those of PoCL's
tiled matmul. Its attention needs Triton in KERNVET_PYTHON.
usage: speed.py [pocl] [oclgrind] [tensor]
"""

import math
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
RUN = [str(HERE.parent / "build" / "kernvet"), "run"]
OURS = [*RUN, str(HERE / "host.cu")]
OPENCL = [sys.executable, str(HERE / "opencl_host.py")]

# For each peer: our command, its command and repeats, and each kernel's n.
PEERS = {
    "pocl": (
        [*OURS, "--no-checks", "--"],
        OPENCL,
        10,
        {"matmul": 512, "softmax": 2048, "reduction": 2048, "stencil": 2048},
    ),
    "oclgrind": (
        [*OURS, "--"],
        ["oclgrind", "--data-races", "--uninitialized", *OPENCL],
        1,
        {"matmul": 96, "softmax": 128, "reduction": 192, "stencil": 256},
    ),
}

# For each kernel: its program with flags, its n, and the FLOP of its products.
GEMM = [str(HERE / "tensor_host.cu")]
ATTENTION = [str(HERE / "attention_host.py"), "--check-budget", "inf"]
TENSOR_KERNELS = {
    "mma": (GEMM, 1024, 2 * 1024**3),
    "wgmma": (GEMM, 1024, 2 * 1024**3),
    "attention": (ATTENTION, 1024, 4 * 4 * 64 * 1024**2),
}


def measure(command: list[str], kernel: str, n: int, repeats: int) -> tuple[float, float]:
    """The least seconds for a launch, and the sum of the output."""
    arguments = [*command, kernel, str(n), str(repeats)]
    run = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"{' '.join(arguments)} failed:\n{run.stderr}")
    seconds, total = map(float, run.stdout.split())
    return seconds, total


def compare_with(peer: str) -> None:
    ours, theirs, repeats, sizes = PEERS[peer]
    ratios = []
    for kernel, n in sizes.items():
        their_seconds, their_sum = measure(theirs, kernel, n, repeats)
        our_seconds, our_sum = measure(ours, kernel, n, 10)
        if not math.isclose(our_sum, their_sum, rel_tol=1e-5):
            sys.exit(f"{kernel}: the outputs differ: {our_sum} and {their_sum}")
        ratios.append(their_seconds / our_seconds)
        print(
            f"{kernel:10} n={n:<5} kernvet {1e3 * our_seconds:8.2f} ms   "
            f"{peer} {1e3 * their_seconds:9.2f} ms   ratio {ratios[-1]:8.2f}",
            flush=True,
        )
    print(f"geometric mean against {peer}: {statistics.geometric_mean(ratios):.2f}", flush=True)


def measure_tensor_cores() -> None:
    _, opencl, repeats, sizes = PEERS["pocl"]
    theirs = 2 * sizes["matmul"] ** 3 / measure(opencl, "matmul", sizes["matmul"], repeats)[0]
    print(f"pocl's tiled matmul {theirs / 1e9:.2f} GFLOP/s", flush=True)
    ratios = {}
    for kernel, (program, n, flop) in TENSOR_KERNELS.items():
        command = [*RUN, *program, "--arch", "sm_90"]
        seconds, total = measure([*command, "--no-checks", "--"], kernel, n, 5)
        checked_seconds, checked_total = measure([*command, "--"], kernel, n, 2)
        if total != checked_total:
            sys.exit(f"{kernel}: the outputs differ: {total} and {checked_total}")
        ratios[kernel] = flop / seconds / theirs
        print(
            f"{kernel:10} n={n:<5} unchecked {flop / seconds / 1e9:6.2f} GFLOP/s   "
            f"checked {flop / checked_seconds / 1e9:6.2f} GFLOP/s   ratio {ratios[kernel]:6.2f}",
            flush=True,
        )
    mean = statistics.geometric_mean([ratios["mma"], ratios["wgmma"]])
    print(f"geometric mean of the two GEMMs against pocl's tiled matmul: {mean:.2f}")


def main() -> None:
    parts = sys.argv[1:] or [*PEERS, "tensor"]
    if not set(parts) <= {*PEERS, "tensor"}:
        sys.exit(__doc__)
    for part in parts:
        if part in PEERS:
            compare_with(part)
        else:
            measure_tensor_cores()


if __name__ == "__main__":
    main()
