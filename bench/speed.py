"""The virtual GPU's speed beside PoCL's and Oclgrind's, on the same kernels in one run.

Needs Debian's pocl-opencl-icd and oclgrind. A ratio above 1 means that kernvet is faster.
usage: speed.py [pocl] [oclgrind]
"""

import math
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
OURS = [str(HERE.parent / "build" / "kernvet"), "run", str(HERE / "host.cu")]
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


def measure(command: list[str], kernel: str, n: int, repeats: int) -> tuple[float, float]:
    """The least seconds for a launch, and the sum of the output."""
    arguments = [*command, kernel, str(n), str(repeats)]
    output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    seconds, total = map(float, output.split())
    return seconds, total


def main() -> None:
    for peer in sys.argv[1:] or PEERS:
        ours, theirs, repeats, sizes = PEERS[peer]
        for kernel, n in sizes.items():
            their_seconds, their_sum = measure(theirs, kernel, n, repeats)
            our_seconds, our_sum = measure(ours, kernel, n, 10)
            if not math.isclose(our_sum, their_sum, rel_tol=1e-5):
                sys.exit(f"{kernel}: the outputs differ: {our_sum} and {their_sum}")
            print(
                f"{kernel:10} n={n:<5} kernvet {1e3 * our_seconds:8.2f} ms   "
                f"{peer} {1e3 * their_seconds:9.2f} ms   ratio {their_seconds / our_seconds:8.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
