"""What verification costs beside nvcc's own compile, and how time and memory grow with size.

usage: cost.py [accept] [growth]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNVET = str(HERE.parent / "build" / "kernvet")


def timed(command: list[str], cache: str) -> tuple[float, str]:
    start = time.perf_counter()
    environment = os.environ | {"KERNVET_CACHE": cache, "KERNVET_HISTORY": "off"}
    run = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    return time.perf_counter() - start, run.stdout


def accept() -> None:
    """Each honest labelled kernel, with an empty cache, against the same nvcc command alone."""
    ratios = []
    for kernel in sorted((HERE.parent / "tests" / "cases").glob("*/ok_*.cu")):
        with tempfile.TemporaryDirectory() as cache:
            verify = [KERNVET, "verify", str(kernel.parent), str(kernel), "--json", "-"]
            seconds, output = timed([*verify, "--device", "virtual"], cache)
            flags = json.loads(output)["provenance"]["flags"].split()
            compiling, _ = timed(["nvcc", *flags, str(kernel), "-o", f"{cache}/alone.so"], cache)
        ratios.append(seconds / compiling)
        name = f"{kernel.parent.name}/{kernel.name}"
        print(f"{name:36} {seconds:5.1f} s, nvcc {compiling:4.1f} s: {ratios[-1]:.1f}x", flush=True)
    print(f"median {statistics.median(ratios):.1f}x")


def device_peak_megabytes(kernvet: subprocess.Popen[str]) -> float:
    """Watches the virtual GPU's process, which is a child of kernvet, until that ends."""
    peak = 0.0
    while kernvet.poll() is None:
        try:
            children = Path(f"/proc/{kernvet.pid}/task/{kernvet.pid}/children").read_text()
            for child in children.split():
                words = Path(f"/proc/{child}/status").read_text().split()
                if words[1] == "kernvet-vgpu" and "VmHWM:" in words:
                    peak = max(peak, int(words[words.index("VmHWM:") + 1]) / 1024)
        except OSError:
            pass  # a process ended while it was being read
        time.sleep(0.005)
    return peak


def growth() -> None:
    for mode in (["--no-checks"], []):
        for n in (1296, 4096):  # ten times the elements
            command = [KERNVET, "run", str(HERE / "host.cu"), *mode, "--", "stencil", str(n), "5"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kernvet:
                peak = device_peak_megabytes(kernvet)
                seconds = float(kernvet.communicate()[0].split()[0])
            allocated = 3 * 4 * n * n / 2**20
            print(
                f"{'unchecked' if mode else 'checked':9} {allocated:4.0f} MB allocated: "
                f"peak {peak:5.0f} MB ({peak / allocated:.1f}x), {1e3 * seconds:7.1f} ms a launch"
            )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["accept", "growth"]:
        {"accept": accept, "growth": growth}[name]()
