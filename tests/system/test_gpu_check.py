"""make gpu-bundle and make gpu-check, as far as they can be tried with no GPU."""

import json
import os
import re
import subprocess
import sys

from mocks import OnMockGpu
from support import BUILD, KERNVET, ROOT, Test

sys.path.insert(0, str(ROOT / "scripts"))

from gpu_steps.gates import compare_bits  # noqa: E402


class Bundle(Test):
    def test_it_fits_and_runs_from_anywhere_on_its_own_libraries(self):
        made = self.folder / "made"
        subprocess.run([sys.executable, ROOT / "scripts/gpu_bundle.py", BUILD, made], check=True)
        bundle = made.rename(self.folder / "moved")
        binaries = [bundle / "kernvet.bin", *(bundle / "libexec").iterdir()]
        settings = os.environ | {"LD_LIBRARY_PATH": str(bundle / "lib")}
        listing = subprocess.check_output(["ldd", *binaries], env=settings, text=True)
        outside = set(re.findall(rf"(\S+) => (?!{re.escape(str(bundle))})", listing))
        self.assertLessEqual(outside, {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2"})
        kernels = ROOT / "tests" / "gpu"
        command = [bundle / "kernvet", "verify", kernels / "small.yaml", kernels / "quick.cu"]
        run = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)


class Check(OnMockGpu):
    def test_it_goes_on_past_a_failure_and_writes_its_results(self):
        self.install_cupti(self.toolkit)
        out = self.folder / "results.json"
        only = "relu/ok_naive|languages/quick|bits/|catalogue/saxpy"
        command = [sys.executable, ROOT / "scripts/gpu_check.py", KERNVET, "--only", only]
        run = subprocess.run(
            [*command, "--out", out], env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(run.returncode, 1, run.stderr)
        results = json.loads(out.read_text())
        trials = {trial["name"]: trial for trial in results["trials"]}
        # That one runs a program on NVIDIA's own runtime.
        self.assertFalse(trials.pop("bits/instructions")["as_expected"])
        self.assertEqual([trial["as_expected"] for trial in trials.values()], [True] * 3, trials)
        (shape,) = trials["catalogue/saxpy"]["shapes"]
        self.assertAlmostEqual(shape["solution_seconds"], 4e-6, delta=1e-9)
        self.assertEqual((results["sandbox"], results["elements_identical"]), ("worked", 262400))


class Bits(Test):
    def test_the_program_runs_on_the_virtual_gpu_and_differences_are_weighed(self):
        run = self.kernvet(
            "run", ROOT / "tests/gpu/bits.cu", "--arch", "sm_90", "-DARCHITECTURE=90"
        )
        self.assertEqual(run.returncode, 0, run.stderr)
        same = compare_bits(run.stdout, run.stdout)
        self.assertEqual((same["as_expected"], len(same["instructions"])), (True, 22))
        for line in run.stdout.splitlines():
            self.assertGreater(len(set(line.split())), 4000, line[:30])
        self.assertTrue(compare_bits("approximate_sin 5", "approximate_sin 7")["as_expected"])
        differing = compare_bits("tensor_mma 5 1", "tensor_mma 7 1")
        self.assertFalse(differing["as_expected"])
        counts = {"words": 2, "identical": 1, "worst_ulps": 2}
        self.assertEqual(differing["instructions"], {"tensor_mma": counts})
