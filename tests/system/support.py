"""What the system tests share: a scratch folder, and ways to run the built program."""

import fcntl
import functools
import json
import os
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNVET_BUILD", ROOT / "build"))
KERNVET = BUILD / "kernvet"
CASES = ROOT / "tests" / "cases"

# Nothing that a test starts may write to the real history.
os.environ["KERNVET_HISTORY"] = "off"

# y = 2x, which most tests need no more than.
DOUBLE = """
axes:
  n: {timed: 4096, max: 20000}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
reference: reference.c
"""


@functools.cache
def torch_python():
    """The Python that has PyTorch, which is installed as `make test` does if there is none."""
    command = [KERNVET, "setup-python", "--into", ROOT / ".toolchain" / "torch"]
    found = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return found.splitlines()[-1].partition(": ")[0]


OLDEST_TRITON, NEWEST_TRITON = "3.3.1", "3.9.0"


def package_folder(name, *requirements):
    """Packages for the PYTHONPATH of that Python. They are installed when first wanted."""
    folder = ROOT / ".toolchain" / name
    folder.parent.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            command = [torch_python(), "-m", "pip", "install", "--quiet", "--upgrade"]
            command += ["--no-compile", "--root-user-action=ignore", "--target", folder]
            subprocess.run([*command, *requirements], check=True)
            (folder / "complete").touch()
    return folder.resolve()


def triton_folder(version):
    return package_folder(f"triton-{version}", "--no-deps", f"triton=={version}")


def pytest_folder():
    return package_folder("pytest", "pytest==9.2.0", "pytest-xdist==3.9.0")


def c_double(statement="y[i] = 2 * x[i];", before="", after=""):
    return f"""#include <math.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void solve(float *x, float *y, int n) {{
            {before}
            for (int i = 0; i < n; i++) {{ {statement} }}
            {after}
        }}"""


LAUNCH = "kernel<<<(n + 127) / 128, 128>>>(x, y, n);"


def cuda_double(statement="if (i < n) y[i] = 2 * x[i];", host=LAUNCH):
    return f"""__global__ void kernel(float *x, float *y, int n) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            {statement}
        }}
        extern "C" void solve(float *x, float *y, int n) {{ {host} }}"""


class Test(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(prefix="kernvet test é ")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = os.environ | {"KERNVET_CACHE": str(BUILD / "test-cache")}

    def write(self, name, text):
        path = self.folder / name
        path.write_text(textwrap.dedent(text))
        return path

    def problem(self, text=DOUBLE, reference=None):
        self.write("reference.c", reference or c_double())
        return self.write("problem.yaml", text)

    def kernvet(self, *arguments):
        return subprocess.run(
            [KERNVET, *map(str, arguments)], capture_output=True, text=True, env=self.environment
        )

    def verify(self, problem, candidate, *flags, timed=False, shrink=False):
        """The JSON result, with the exit code as "exit".

        A test asks for `shrink` if it looks at the smallest case or at a hint. Neither changes a
        verdict, and a hint costs a whole further verification.
        """
        usual = ["--json", "-", "--seed", 1]
        usual += [] if timed else ["--no-time"]
        usual += [] if shrink else ["--no-shrink"]
        run = self.kernvet("verify", problem, candidate, *usual, *flags)
        self.assertTrue(run.stdout, run.stderr)
        return json.loads(run.stdout) | {"exit": run.returncode}

    def check(self, result, name):
        return next(check for check in result["checks"] if check["name"] == name)

    def assert_rejected(self, result, check, message=""):
        self.assertEqual((result["verdict"], result["exit"]), ("rejected", 1), result["undecided"])
        self.assertEqual(result["failure"]["check"], check, result["failure"])
        self.assertIn(message, result["failure"]["message"])

    def assert_accepted(self, result):
        reason = result["failure"] or result["undecided"]
        self.assertEqual((result["verdict"], result["exit"]), ("accepted", 0), reason)

    def assert_undecided(self, result, cause, message):
        self.assertEqual((result["verdict"], result["exit"]), ("undecided", 3), result["failure"])
        self.assertEqual(result["undecided"]["cause"], cause)
        self.assertIn(message, result["undecided"]["message"])
