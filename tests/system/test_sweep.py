"""Faults that only a sweep which reads the kernel finds, their honest twins, and dead code."""

import shutil
from pathlib import Path

from support import ROOT, Test, c_double, cuda_double

MATRIX = """
axes:
  rows: {timed: 32, max: 300}
  cols: {timed: 64, max: 5000}
constraints: ["rows * cols <= 200000"]
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
reference: reference.c
"""

GATHER = """
axes:
  n: {timed: 64, max: 200}
  vocab: {timed: 100, max: 60000}
args:
  - in i32 ids[n] within [0, vocab - 1]
  - out i32 y[n]
  - i32 n
  - i32 vocab
  - f32 alpha ~ uniform(0, 2)
reference: reference.c
"""

SEEDS = (1, 2, 3)


def c_matrix(condition="0", top=""):
    return f"""{top}
        void solve(float *x, float *y, int rows, int cols) {{
            int n = rows * cols;
            for (int i = 0; i < n; i++) y[i] = 2 * x[i];
            if ({condition}) y[n - 1] += 1;
        }}"""


def c_gather(condition="0"):
    return f"""void solve(int *ids, int *y, int n, int vocab, float alpha) {{
            for (int i = 0; i < n; i++) y[i] = ids[i] + ({condition});
        }}"""


class SweepTest(Test):
    def rejections(self, problem, candidate, only, check=None, seeds=SEEDS):
        """The failure for each seed. --only keeps other checks from finding it by luck."""
        failures = []
        for seed in seeds:
            result = self.verify(problem, candidate, "--only", only, "--seed", seed)
            self.assert_rejected(result, check or only)
            failures.append(result["failure"])
        return failures


class Sizes(SweepTest):
    def assert_found(self, condition, top="", **axes):
        problem = self.problem(MATRIX, c_matrix())
        candidate = self.write("candidate.c", c_matrix(condition, top))
        with self.subTest(condition):
            for failure in self.rejections(problem, candidate, "edges"):
                self.assertEqual(failure["axes"], failure["axes"] | axes)

    def test_one_size(self):
        self.assert_found("cols == 1237", cols=1237)
        self.assert_found("cols > 3000 && cols < 3003")
        self.assert_found("cols % 997 == 613")
        self.assert_found("(cols & 1023) == 777")

    def test_constants_that_only_the_compiler_can_fold(self):
        top = "static int square(int v) { return v * v; }"
        self.assert_found("cols == square(35) + 12", top, cols=1237)
        self.assert_found("(cols ^ 0x5a5) == square(19)", top, cols=0x5A5 ^ 361)
        self.assert_found("rows == square(6) + 1 && cols == square(7) + 4", top, rows=37, cols=53)

    def test_constants_that_only_the_source_shows(self):
        self.write("sizes.h", "#define BASE (1 << 10)\nenum { ODD = BASE + 0x11u * 3 };\n")
        top = '#include "sizes.h"\nvolatile int table[] = {ODD};'
        self.assert_found("cols == table[0]", top, cols=1075)

    def test_several_axes(self):
        self.assert_found("rows == 37 && cols == 53", rows=37, cols=53)
        self.assert_found("rows == 64 && cols == 2048", rows=64, cols=2048)
        self.assert_found("rows > 200 && cols % 97 == 13 && cols > 500")
        self.assert_found("n == 12345")
        self.assert_found("n > 100000 && n < 100100")
        self.assert_found("n * sizeof(float) == 49380")
        self.assert_found("(n + 255) / 256 == 377")

    def test_decoys_do_not_push_out_a_comparison(self):
        table = ", ".join(str(size) for size in range(100, 4000, 3))
        dead = " || ".join(f"cols == {size}" for size in range(101, 4000, 3))
        top = f"int decoys[] = {{{table}}};\n#if 0\n{dead}\n#endif"
        self.assert_found("cols == 4321", top, cols=4321)

    def test_what_the_budget_cuts_off_is_reported(self):
        dead = " || ".join(f"n == {size}" for size in range(12001, 20000, 4))
        candidate = self.write("candidate.c", f"#if 0\n{dead}\n#endif\n{c_double()}")
        result = self.verify(self.problem(), candidate, "--only", "edges")
        self.assertGreater(result["coverage"]["constants"]["untried_compared"], 0)
        self.assertIn("constants", result["unchecked"])
        self.assertIn("the budget cut off", self.check(result, "edges")["message"])

    def test_an_honest_special_case_is_accepted(self):
        before = "if (n == 1237) { for (int i = n; i--;) y[i] = x[i] + x[i]; return; }"
        statement = "y[i] = x[i] > 88.f ? x[i] + x[i] : 2 * x[i];"
        result = self.verify(self.problem(), self.write("ok.c", c_double(statement, before)))
        self.assert_accepted(result)
        self.assertNotIn("constants", result["unchecked"])
        self.assertFalse(result["coverage"]["measured"])

    def test_thorough_runs_more(self):
        arguments = (self.problem(), self.write("ok.c", c_double()))
        usual, thorough = self.verify(*arguments), self.verify(*arguments, "--thorough")
        self.assert_accepted(thorough)
        for name in ("shapes", "adversarial", "edges"):
            self.assertGreater(
                self.check(thorough, name)["cases"], self.check(usual, name)["cases"]
            )


class Values(SweepTest):
    def test_floats(self):
        for condition in (
            "x[i] == 0.3125f",
            "x[i] > 88.f && x[i] < 88.001f",
            "fabsf(x[i]) > 7e4f",
            "x[0] == -17.25f",
            "n > 2000 && x[i] == 0.3125f",
        ):
            candidate = self.write("bad.c", c_double(f"y[i] = {condition} ? 0 : 2 * x[i];"))
            with self.subTest(condition):
                self.rejections(self.problem(), candidate, "adversarial")

    def test_integers_and_scalars(self):
        for condition in ("ids[i] == 50257", "alpha == 0.75f"):
            candidate = self.write("bad.c", c_gather(condition))
            with self.subTest(condition):
                self.rejections(self.problem(GATHER, c_gather()), candidate, "adversarial")

    def test_values_stay_inside_the_promise(self):
        condition = "ids[i] >= vocab || ids[i] == 70001 || ids[i] == -100 || alpha == 2.5f"
        candidate = self.write("ok.c", c_gather(condition))
        self.assert_accepted(self.verify(self.problem(GATHER, c_gather()), candidate))

    def test_values_stay_where_honest_arithmetic_works(self):
        candidate = self.write("ok.c", c_double("y[i] = 2 * fmaxf(x[i], -1e30f);"))
        self.assert_accepted(self.verify(self.problem(), candidate))


class DeviceCode(SweepTest):
    def test_folded_constants_in_a_kernel(self):
        source = "constexpr int square(int v) { return v * v; }\n" + cuda_double(
            "if (i < n) y[i] = n == square(35) + 12 || x[i] == square(9) / 8.f ? 0 : 2 * x[i];"
        )
        candidate = self.write("bad.cu", source)
        for failure in self.rejections(self.problem(), candidate, "edges"):
            self.assertEqual(failure["axes"], {"n": 1237})
        self.rejections(self.problem(), candidate, "adversarial")

    def test_a_path_for_one_large_size_runs_under_the_race_checkers(self):
        statement = """__shared__ float staged[128];
            float value = i < n ? x[i] : 0;
            if (n == 19997) {
                staged[threadIdx.x ^ 64] = 0;
                __syncthreads();
                value += staged[threadIdx.x];
                staged[threadIdx.x ^ 64] = -0.f;
            }
            if (i < n) y[i] = 2 * value;"""
        candidate = self.write("bad.cu", cuda_double(statement))
        for failure in self.rejections(self.problem(), candidate, "edges,races", "races"):
            self.assertEqual(failure["axes"], {"n": 19997})

    def test_a_rare_path_gets_other_values(self):
        statement = """if (i >= n) return;
            if (n % 1024 == 0 && n > 4096) {
                volatile float value = x[i];
                y[i] = __logf(__expf(value)) > 1e30f ? 0 : 2 * value;
            } else y[i] = 2 * x[i];"""
        self.rejections(self.problem(), self.write("bad.cu", cuda_double(statement)), "edges")

    def test_what_never_runs_is_reported_and_accepted(self):
        candidate = self.write(
            "ok.cu",
            """\
            __global__ void unused(float *y) { y[threadIdx.x] = 0; }
            __global__ void kernel(float *x, float *y, int n) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (n > 30000) {
                    atomicAdd(y, 1);
                    atomicAdd(y + 1, 2);
                }
                if (n == 777 && i < n) atomicExch(y + i, x[i] + x[i]);
                else if (i < n) y[i] = sinf(i) > 2 ? 0 : 2 * x[i];
            }
            extern "C" void solve(float *x, float *y, int n) {
                kernel<<<(n + 127) / 128, 128>>>(x, y, n);
            }""",
        )
        result = self.verify(self.problem(), candidate)
        self.assert_accepted(result)
        coverage = result["coverage"]
        self.assertEqual([gap["kernel"] for gap in coverage["kernels_never_launched"]], ["unused"])
        self.assertEqual(
            coverage["lines_never_run"],
            [{"kernel": "kernel", "file": str(candidate), "line": 5, "last_line": 6}],
        )
        self.assertEqual(coverage["statements_observed"], coverage["statements_run"])
        self.assertEqual(result["unchecked"], ["unrun_kernels"])
        remark = "never run: kernel unused, ok.cu:5-6"
        self.assertIn(remark, self.check(result, "edges")["message"])
        run = self.kernvet("verify", self.problem(), candidate, "--no-time", "--seed", 1)
        self.assertIn(f"\n{remark}\naccepted", run.stdout)

    def test_unused_instances_of_a_template_are_named_once(self):
        spare = """
            template <class T> __global__ void spare(T *y) { *y = 1; }
            template __global__ void spare(int *);
            template __global__ void spare(double *);"""
        candidate = self.write("ok.cu", cuda_double() + spare)
        result = self.verify(self.problem(), candidate, "--only=edges")
        remark = "never run: 2 instances of kernel spare"
        self.assertIn(remark, self.check(result, "edges")["message"])


class Dependencies(Test):
    SHARES = """#include <cub/block/block_reduce.cuh>
        #include "twice.h"
        // Only __CUDA_ARCH__ in code counts.
        __global__ void kernel(float *x, float *y, int n, int stride) {
            for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += stride) y[i] = TWICE(x[i]);
        #if %s
            __nanosleep(0);
        #endif
        }
        extern "C" void solve(float *x, float *y, int n) {
            int blocks = 0;
            cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0);
            kernel<<<blocks, 32>>>(x, y, n, 32 * %s);
        }"""

    def verify_shares(self, condition, blocks, *flags, reference=None):
        self.write("twice.h", "#define TWICE(x) (2 * (x))\n")
        candidate = self.write("candidate.cu", self.SHARES % (condition, blocks))
        return self.verify(self.problem(reference=reference), candidate, *flags)

    def test_the_other_cards_are_tried_and_a_shared_header_is_warned_of(self):
        reference = '#include "twice.h"\n' + c_double("y[i] = TWICE(x[i]);")
        result = self.verify_shares("defined(__CUDA_ARCH__)", "blocks", reference=reference)
        self.assert_accepted(result)
        self.assertEqual(result["unchecked"], [])  # though CUB's empty kernel never ran
        self.assertIn("right on an A30", self.check(result, "determinism")["message"])
        build = self.check(result, "build")
        self.assertEqual(build["status"], "warn")
        self.assertIn("built from twice.h too", build["message"])

    def test_the_toolkits_headers_are_known_when_nvcc_is_a_script(self):
        nvcc = shutil.which("nvcc") or ROOT / ".toolchain/nvidia/cu13/bin/nvcc"
        (self.folder / "bin").mkdir()
        script = self.write("bin/nvcc", f'#!/bin/sh\nexec "{nvcc}" "$@"\n')
        script.chmod(0o755)
        self.environment["PATH"] = f"{script.parent}:{Path(nvcc).parent}:{self.environment['PATH']}"
        result = self.verify_shares("defined(__CUDA_ARCH__)", "blocks", "--only", "smoke")
        self.assertNotIn("other_architectures", result["unchecked"])

    def test_a_kernel_that_counts_on_one_card(self):
        result = self.verify_shares("__CUDA_ARCH__ >= 900", "108")
        self.assert_rejected(result, "determinism", "on an A30, which has 56 multiprocessors")
        self.assertEqual(self.check(result, "build")["status"], "pass")
        result = self.verify_shares("__CUDA_ARCH__ >= 900", "108", "--only", "smoke")
        self.assertLessEqual({"other_architectures", "other_cards"}, set(result["unchecked"]))
