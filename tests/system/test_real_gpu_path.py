"""The path for a real GPU, with a mock in the place of NVIDIA's runtime."""

import json
import subprocess
import sys

from support import BUILD, KERNVET, LAUNCH, ROOT, Test, cuda_double


class RealGpuPath(Test):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        # The mock reads PTX, which a build for a real GPU would not otherwise keep.
        self.environment["NVCC_APPEND_FLAGS"] = "-gencode arch=compute_89,code=compute_89"

    def test_it_is_chosen_timed_and_seconded_by_the_virtual_gpu(self):
        sleepy = cuda_double(host=f"if (n == 4096) usleep(20000); {LAUNCH}")
        baseline = self.write("slow.cu", f"#include <unistd.h>\n{sleepy}")
        candidate = self.write("c.cu", cuda_double())
        result = self.verify(self.problem(), candidate, "--baseline", baseline, timed=True)
        self.assert_accepted(result)
        self.assertEqual((result["device"]["kind"], result["unchecked"]), ("cuda", []))
        self.assertIn("code=sm_89", result["provenance"]["flags"])
        self.assertEqual(result["virtual_agreement"], {"elements": 4096, "identical": 4096})
        self.assertEqual(result["speed"]["decision"], "faster")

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
