"""Python on a real GPU, in the sandbox, with a stand-in for PyTorch's CUDA build."""

import json
import shutil
import subprocess
from pathlib import Path

from mocks import TRITON_DOUBLE, OnMockGpu
from support import BUILD, KERNVET, ROOT, torch_python

STAND_IN = (BUILD / "libexec" / "libkernvet-cudart.so").resolve()

# With none of PyTorch's headers, which would take a minute.
EXTENSION = """
    import ctypes
    from torch.utils.cpp_extension import load_inline

    SOURCE = '''__global__ void kernel(float *x, float *y, int n) {
        int i = blockIdx.x * 128 + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
    }
    extern "C" void twice(float *x, float *y, int n) { kernel<<<n / 128 + 1, 128>>>(x, y, n); }'''
    path = load_inline("twice", "", SOURCE, is_python_module=False, no_implicit_headers=True)
    twice = ctypes.CDLL(path).twice

    def solve(x, y, n):
        twice(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()), n)
"""

# Fails in a second worker that starts any of these programs.
BUILDS_ONCE = """
    import os, sys
    mark = os.path.join(os.environ["TRITON_CACHE_DIR"] + "-mark")
    def watch(event, arguments):
        assert event != "subprocess.Popen" or arguments[0] not in PROGRAMS, "built again"
    PROGRAMS = ("ninja", __import__("shutil").which("gcc"))
    if os.path.exists(mark):
        sys.addaudithook(watch)
    open(mark, "w").close()
"""

MAKE_DRIVER = """
import sys
from pathlib import Path
from kernvet import device_cache
from kernvet.virtual import triton_library
triton_library.fill(Path(sys.argv[1]), Path(sys.argv[3]))
print(device_cache.answer(sys.argv[2:]))
"""


class PythonOnGpu(OnMockGpu):
    def setUp(self):
        super().setUp()
        site = shutil.copytree(Path(__file__).with_name("cuda_build"), self.folder / "site")
        self.install_runtime(site / "nvidia" / "cu13" / "lib")
        driver = self.folder / "driver"
        driver.mkdir()
        for name in "c10_cuda", "torch_cuda":
            self.make_library(driver / f"lib{name}.so")
        cache = self.environment["KERNVET_CACHE"]
        command = [
            torch_python(),
            "-Bc",
            MAKE_DRIVER,
            driver,
            cache,
            STAND_IN,
            shutil.which("nvcc"),
        ]
        settings = self.environment | {"PYTHONPATH": str(ROOT / "python")}
        prepared = subprocess.check_output(command, env=settings, text=True).strip()
        shutil.copytree(prepared, site / "prepared")
        (site / "stand-in").write_text(str(STAND_IN))
        self.environment |= {"KERNVET_PYTHON": torch_python(), "PYTHONPATH": str(site)}
        self.environment |= dict.fromkeys(["LD_LIBRARY_PATH", "LIBRARY_PATH"], str(driver))
        # Only PyTorch's own runtime suits this driver.
        self.install_runtime(self.toolkit, driver=11040)

    def kernvet(self, *arguments):
        """As on Ubuntu, where ldconfig is a script, and with a list that lacks the driver."""
        script = self.write("ldconfig", '#!/bin/sh\nexec /sbin/ldconfig.real "$@"\n')
        script.chmod(0o755)
        mount = 'mount --bind "$0" /sbin/ldconfig && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, script, KERNVET]
        command += map(str, arguments)
        return subprocess.run(command, capture_output=True, text=True, env=self.environment)

    def assert_runs_in_two_workers(self, source):
        candidate = self.write("c.py", BUILDS_ONCE + source)
        result = self.verify(self.problem(), candidate, "--only", "smoke,adversarial")
        self.assertIn("nothing failed", str(result["failure"] or result["undecided"]))
        self.assertEqual(result["device"]["kind"], "cuda")

    def test_triton_finds_the_driver_and_compiles_once(self):
        self.assert_runs_in_two_workers(TRITON_DOUBLE)

    def test_an_extension_is_built_by_ninja_and_only_once(self):
        self.assert_runs_in_two_workers(EXTENSION)

    def test_tensors_that_are_returned_in_a_volley_reach_their_own_outputs(self):
        self.install_cupti(self.folder / "site" / "nvidia" / "cu13" / "lib")
        source = self.write("c.py", "def solve(x, n):\n    return 2 * x\n")
        self.install_runtime(self.toolkit)  # for a baseline that starts quickly
        self.install_cupti(self.toolkit)
        flags = ("--baseline", ROOT / "tests/gpu/plain.cu", "--budget", 0.1)
        result = self.verify(self.problem(), source, *flags, "--only", "timed_outputs", timed=True)
        self.assertIsNone(result["failure"])
        self.assert_timed_in_volleys(result)

    def test_a_broken_environment_is_undecided_and_the_doctor_says_why(self):
        (self.folder / "driver" / "libtorch_cuda.so").unlink()
        catching = "try:\n    import torch.utils.cpp_extension\nexcept Exception:\n    pass\n"
        result = self.verify(self.problem(), self.write("c.py", catching))
        self.assert_undecided(result, "toolchain", "building an extension does not work")
        report = json.loads(self.kernvet("doctor", "--json", "--no-time").stdout)
        found = {each["name"]: each for each in report["devices"]}
        self.assertIn("too old", found["cuda"]["advice"])
        self.assertTrue(found["cuda+triton"]["available"], found["cuda+triton"])
        self.assertIn("torch_cuda", found["cuda+ninja"]["advice"])
