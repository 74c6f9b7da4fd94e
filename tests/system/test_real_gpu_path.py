"""The path for a real GPU, with a mock in the place of NVIDIA's runtime."""

import fcntl
import json
import subprocess

from mocks import OnMockGpu
from support import DOUBLE, KERNVET, LAUNCH, ROOT, cuda_double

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


class RealGpuPath(OnMockGpu):
    def test_it_is_chosen_timed_and_seconded_by_the_virtual_gpu(self):
        baseline = self.write("slow.cu", busy_when("mock_gpu_cache_is_cold()"))
        candidate = self.write("c.cu", busy_when("!mock_gpu_cache_is_cold()"))
        flags = ("--baseline", baseline, "--budget", 60)
        result = self.verify(self.problem(), candidate, *flags, timed=True)
        self.assert_accepted(result)
        self.assertEqual(result["device"]["kind"], "cuda")
        self.assertLessEqual(set(result["unchecked"]), {"timing_window"})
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

    def test_short_kernels_are_traced_in_volleys_whose_every_call_is_checked(self):
        self.install_cupti(self.toolkit)
        plain = KERNELS / "plain.cu"
        flags = ("--baseline", plain, "--budget", 0.1, "--only", "timed_outputs")
        self.assert_timed_in_volleys(self.verify(self.problem(), plain, *flags, timed=True))
        # Only in a volley are there other buffers than the first, and only there does it cheat.
        skipping = f"""static float *seen[2]; seen[0] = seen[0] ? seen[0] : y;
            if (!seen[1] && y != seen[0]) seen[1] = y;
            if (y != seen[1]) {LAUNCH}"""
        cheat = self.write("c.cu", cuda_double(host=skipping))
        result = self.verify(self.problem(), cheat, *flags, timed=True)
        self.assert_rejected(result, "timed_outputs", "in a timed call")

    def test_a_call_cannot_leave_its_work_to_the_end_of_its_volley(self):
        self.install_cupti(self.toolkit)
        # Once it has seen the buffers come round, it puts all its launches off to the last of them.
        deferring = f"""static float *first, *previous, *last, *xs[64], *ys[64]; static int count;
            first = first ? first : y;
            if (y == first && previous && previous != first && !last) last = previous;
            previous = y;
            count = y == first ? 0 : count;
            xs[count] = x, ys[count++] = y;
            while (count > 0 && (!last || y == last)) {{
                float *x = xs[--count], *y = ys[count]; {LAUNCH}
            }}"""
        flags = ("--baseline", KERNELS / "plain.cu", "--budget", 0.1, "--only", "timed_outputs")
        cheat = self.write("c.cu", cuda_double(host=deferring))
        result = self.verify(self.problem(), cheat, *flags, timed=True)
        self.assert_rejected(result, "timed_outputs", "in a timed call")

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

    def test_other_libraries_of_the_vendor_are_loaded_too(self):
        functions = {"libcufft.so": "cufftExecC2C", "libcudnn.so.9": "cudnnAddTensor"}
        functions["libcurand.so.10"] = "curandGenerate"
        for library, function in functions.items():
            self.make_library(self.toolkit / library, f"int {function}(void) {{ return 7; }}")
        declared = "".join(f'extern "C" int {function}();\n' for function in functions.values())
        called = " && ".join(f"{function}() == 7" for function in functions.values())
        source = self.write("c.cu", declared + cuda_double(host=f"if ({called}) {LAUNCH}"))
        self.assert_accepted(self.verify(self.problem(), source))

    def test_a_driver_that_is_too_old_is_named(self):
        self.install_runtime(self.toolkit, driver=11040)
        result = self.verify(self.problem(), KERNELS / "plain.cu", "--only", "smoke")
        self.assertEqual(result["device"]["kind"], "virtual")
        self.assertIn("driver is for CUDA 11.4", result["device"].get("passed_over", ""))
        run = self.kernvet("verify", self.problem(), KERNELS / "plain.cu", "--only", "smoke")
        self.assertIn("driver is for CUDA 11.4", run.stdout)

    def test_every_gpu_from_hopper_on_gets_all_its_instructions(self):
        for architecture in 100, 120:
            self.install_runtime(self.toolkit, architecture)
            result = self.verify(self.problem(), KERNELS / "plain.cu", "--only", "build")
            self.assertIn(f"code=sm_{architecture}a", result["provenance"]["flags"])

    def test_a_batch_rejects_nothing_for_an_architecture_that_the_gpu_has_not(self):
        guard = "#if defined __CUDA_ARCH__ && __CUDA_ARCH__ < 860\n#error too old\n#endif\n"
        job = {"id": 1, "problem": str(self.problem()), "source": guard + cuda_double()}
        jobs = self.write("jobs.jsonl", json.dumps(job))
        # The virtual GPU has a model of the first, and none of the second.
        for architecture, device in (89, "virtual"), (86, "cuda"):
            self.install_runtime(self.toolkit, architecture)
            out = self.folder / f"{architecture}.jsonl"
            self.kernvet("batch", jobs, "--out", out, "--no-time")
            result = json.loads(out.read_text())
            self.assertEqual((result["verdict"], result["device"]["kind"]), ("accepted", device))

    def test_an_exclusive_gpu_gets_one_worker_at_a_time(self):
        self.install_runtime(self.toolkit, exclusive=True)
        problem = self.problem(DOUBLE.replace("reference.c", "reference.cu"))
        self.write("reference.cu", busy_when("true"))
        result = self.verify(problem, KERNELS / "plain.cu", "--budget", 0.1, timed=True)
        self.assert_accepted(result)
        self.assertEqual(result["device"]["kind"], "cuda")
        self.assertGreater(min(result["speed"]["shapes"][0]["samples"]["control"]["blocks"]), 0.019)
        wrong = self.write("c.cu", cuda_double("if (i < n) y[i] = i == 2 ? 0 : 2 * x[i];"))
        self.assertEqual(self.verify(problem, wrong, shrink=True)["failure"]["axes"], {"n": 3})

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
