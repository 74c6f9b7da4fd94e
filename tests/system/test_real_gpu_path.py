"""The path for a real GPU, with a mock in the place of NVIDIA's runtime."""

import fcntl
import json
import subprocess
import sys

from support import BUILD, KERNVET, LAUNCH, ROOT, Test, cuda_double

LOCK = "kernvet-GPU-00112233-4455-6677-8899-aabbccddeeff"
KERNELS = ROOT / "tests" / "gpu"

# The virtual GPU has neither of these, so they are weak.
MOCK = """extern "C" __attribute__((weak)) bool mock_gpu_cache_is_cold();
    extern "C" __attribute__((weak)) void mock_gpu_work_aside(unsigned microseconds);
"""


def busy_when(condition):
    """At the timed shape, 20 ms of work on another stream."""
    test = f"mock_gpu_work_aside && n == 4096 && {condition}"
    return MOCK + cuda_double(host=f"if ({test}) mock_gpu_work_aside(20000); {LAUNCH}")


class RealGpuPath(Test):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        self.environment["KERNVET_NVML"] = str(BUILD / "tests" / "libmock-nvml.so")
        self.environment["KERNVET_LOCKS"] = str(self.folder)
        # The mock reads PTX, which a build for a real GPU would not otherwise keep.
        self.environment["NVCC_APPEND_FLAGS"] = "-gencode arch=compute_89,code=compute_89"

    def test_it_is_chosen_timed_and_seconded_by_the_virtual_gpu(self):
        baseline = self.write("slow.cu", busy_when("mock_gpu_cache_is_cold()"))
        candidate = self.write("c.cu", busy_when("!mock_gpu_cache_is_cold()"))
        flags = ("--baseline", baseline, "--budget", 60)
        result = self.verify(self.problem(), candidate, *flags, timed=True)
        self.assert_accepted(result)
        self.assertEqual((result["device"]["kind"], result["unchecked"]), ("cuda", []))
        self.assertIn("code=sm_89", result["provenance"]["flags"])
        self.assertEqual(result["virtual_agreement"], {"elements": 4096, "identical": 4096})
        speed = result["speed"]
        self.assertEqual((speed["decision"], speed["cache"]), ("faster", "cold"))
        self.assertGreater(min(speed["shapes"][0]["samples"]["baseline"]["calls"][0]), 0.0199)
        self.assertGreater(speed["shapes"][0]["bytes"]["peak"], 0)
        clocks = {"core_mhz": [1200, 1800], "memory_mhz": [9000, 9000], "reasons": ["power_cap"]}
        counts = {"readings": speed["blocks"], "throttled": speed["blocks"] // 2}
        self.assertEqual(speed["clocks"], clocks | counts)

        self.environment["KERNVET_NVML"] = str(self.folder / "none.so")
        flags += ("--warm", "--only", "timed_outputs")
        speed = self.verify(self.problem(), candidate, *flags, timed=True)["speed"]
        self.assertEqual((speed["decision"], speed["clocks"]), ("slower", None))

    def test_a_gate_shares_the_device_but_timing_waits_for_it(self):
        problem, plain = self.problem(), KERNELS / "plain.cu"
        command = [KERNVET, "verify", problem, plain, "--baseline", plain, "--budget", "0.1"]
        command += ["--only", "smoke,timed_outputs"]
        with open(self.folder / f"{LOCK}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            run = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE, text=True)
            self.addCleanup(run.kill)
            self.assertTrue(any(line.startswith("✓ smoke") for line in run.stdout))
            with self.assertRaises(subprocess.TimeoutExpired):
                run.wait(5)
        self.assertRegex(run.communicate()[0], "timed_outputs .*(calls checked|judge's clock)")

    def test_checks_go_on_after_a_sticky_error(self):
        flags = ("--keep-going", "--only", "edges,fresh_inputs")
        result = self.verify(self.problem(), KERNELS / "sticky.cu", *flags)
        self.assert_rejected(result, "edges", "CUDA error")
        self.assertEqual(self.check(result, "fresh_inputs")["status"], "pass")

    def test_cublas_runs_on_a_real_gpu_with_its_counts_unchecked(self):
        result = self.verify(self.problem(), KERNELS / "cublas.cu")
        self.assert_accepted(result)
        self.assertLessEqual({"work", "races"}, set(result["unchecked"]))
        result = self.verify(self.problem(), KERNELS / "cublas.cu", "--device", "virtual")
        self.assert_undecided(result, "library", "cublas")

    def test_guard_bands_and_launch_errors(self):
        for source, check, cause in [
            (cuda_double("if (i <= n) y[i] = 2 * x[i];"), "poison", "out-of-bounds write"),
            (cuda_double(host="kernel<<<1, 2048>>>(x, y, n);"), "smoke", "CUDA error 9"),
        ]:
            result = self.verify(self.problem(), self.write("c.cu", source))
            self.assert_rejected(result, check, cause)

    def test_without_a_runtime(self):
        self.environment["KERNVET_CUDART"] = str(self.folder / "none.so")
        candidate = self.write("c.cu", cuda_double())
        result = self.verify(self.problem(), candidate, "--device", "cuda")
        self.assert_undecided(result, "toolchain", "cannot load the CUDA runtime")
        result = self.verify(self.problem(), candidate, "--only", "smoke")
        self.assertEqual(result["device"]["kind"], "virtual")

    def test_gpu_check_writes_its_results(self):
        out = self.folder / "results.json"
        script = ROOT / "scripts" / "gpu_check.py"
        command = [sys.executable, script, KERNVET, "--only", "relu/ok_naive", "--out", out]
        run = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, run.stderr)
        results = json.loads(out.read_text())
        self.assertEqual((results["as_expected"], results["elements_identical"]), (1, 262144))
        self.assertEqual(results["sandbox"], "worked")
