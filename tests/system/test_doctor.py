"""kernvet doctor."""

import json

from support import BUILD, Test


class Doctor(Test):
    def examine(self, *flags):
        self.environment["KERNVET_LOCKS"] = str(self.folder)
        run = self.kernvet("doctor", "--json", *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        report = json.loads(run.stdout)
        return report, {each["name"]: each for each in report["toolchains"] + report["devices"]}

    def test_it_measures_what_is_there(self):
        report, found = self.examine("--budget", 0.1)
        for name in "cc", "nvcc", "clang", "objdump", "virtual":
            self.assertTrue(found[name]["available"], found[name])
        for name in "cpu", "opencl:0":
            self.assertGreater(found[name]["peaks"]["bytes_per_second"], 0)
            self.assertGreater(found[name]["peaks"]["flops_per_second"], 0)
            self.assertGreaterEqual(found[name]["timing"]["resolvable_speedup"], 1.02)
        self.assertIn("limits", report["sandbox"]["in_force"])
        self.assertEqual(report["cache"]["description"], str((BUILD / "test-cache").resolve()))

    def test_it_finds_a_gpu(self):
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        self.assertTrue(self.examine("--no-time")[1]["cuda:0"]["available"])

    def test_what_is_missing_comes_with_what_to_install(self):
        for name in "CC", "KERNVET_NVCC", "KERNVET_LIBCLC", "KERNVET_CUDART":
            self.environment[name] = "none"
        self.environment["PATH"] = self.environment["OCL_ICD_VENDORS"] = str(self.folder)
        found = self.examine()[1]
        for name, advice in [
            ("cc", "install gcc"),
            ("nvcc", "install the CUDA toolkit"),
            ("clang", "libclc-14"),
            ("objdump", "install binutils"),
            ("cuda", "NVIDIA GPU"),
            ("opencl", "pocl-opencl-icd"),
        ]:
            self.assertIn(advice, found[name]["advice"])
        self.assertIn("no C compiler", found["cpu"]["unmeasured"])
        run = self.kernvet("doctor", "--no-time")
        self.assertEqual(run.returncode, 0)
        self.assertRegex(run.stdout, "✗ objdump .* install binutils")
