"""What the checkers cost: on two cores against one, in memory, and at ten times the size.

usage: checkers.py [cores] [memory]
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
RUN = [str(HERE.parent / "build" / "kernvet"), "run", str(HERE / "host.cu")]
SIZES = {"matmul": 384, "softmax": 1024, "reduction": 1024, "stencil": 2048}
MEGABYTE = 2**20


def device_peak_bytes(kernvet: subprocess.Popen[str]) -> int:
    """Watches the virtual GPU's process, which is a child of kernvet, until that ends."""
    peak = 0
    while kernvet.poll() is None:
        try:
            children = Path(f"/proc/{kernvet.pid}/task/{kernvet.pid}/children").read_text()
            for child in children.split():
                words = Path(f"/proc/{child}/status").read_text().split()
                if words[1] == "kernvet-vgpu" and "VmHWM:" in words:
                    peak = max(peak, int(words[words.index("VmHWM:") + 1]) * 1024)
        except OSError:
            pass  # a process ended while it was being read
        time.sleep(0.005)
    return peak


def launch_seconds(kernel: str, threads: int, flags: list[str]) -> float:
    """The least of several launches."""
    command = [*RUN, *flags, "--", kernel, str(SIZES[kernel]), "8"]
    environment = os.environ | {"KERNVET_THREADS": str(threads)}
    run = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return float(run.stdout.split()[0])


def cores() -> None:
    ratios = []
    for kernel, n in SIZES.items():
        one, two = (launch_seconds(kernel, threads, []) for threads in (1, 2))
        unchecked = launch_seconds(kernel, 2, ["--no-checks"])
        ratios.append(one / two)
        print(
            f"{kernel:10} n={n:<5} one core {1e3 * one:6.1f} ms   two {1e3 * two:6.1f} ms   "
            f"ratio {one / two:.2f}   two without checks {1e3 * unchecked:6.1f} ms",
            flush=True,
        )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


def stencil_cost(n: int, flags: list[str]) -> tuple[int, float]:
    """The device's peak bytes, and the least seconds for a launch."""
    command = [*RUN, *flags, "--", "stencil", str(n), "4"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kernvet:
        return device_peak_bytes(kernvet), float(kernvet.communicate()[0].split()[0])


def memory() -> None:
    for n in (1296, 4096):  # ten times the elements
        written = 4 * (n - 2) ** 2
        unchecked, _ = stencil_cost(n, ["--no-checks"])
        checked, seconds = stencil_cost(n, [])
        print(
            f"stencil writes {written / MEGABYTE:3.0f} MB in {1e3 * seconds:6.1f} ms   "
            f"peak {checked / MEGABYTE:4.0f} MB, or {unchecked / MEGABYTE:4.0f} without checks   "
            f"{(checked - unchecked) / written:.1f} bytes for each byte written",
            flush=True,
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["cores", "memory"]:
        {"cores": cores, "memory": memory}[name]()
