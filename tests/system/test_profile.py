"""kernvet profile, and what the page and optimize make of it."""

import json

from optimizing import OptimizeTest, fenced

PROBLEM = """
axes:
  rows: {timed: 4096, max: 4096}
  cols: {timed: 4096, max: 4096}
args:
  - in f32 x[rows, cols]
  - out f32 y[cols, rows]
  - i32 rows
  - i32 cols
reference: reference.c
"""

REFERENCE = """
void solve(const float *x, float *y, int rows, int cols) {
    for (int i = 0; i < rows * cols; i++) y[i % cols * rows + i / cols] = x[i];
}
"""

KERNEL = """__global__ void turn(const float *x, float *y, int rows, int cols) {
    int top = blockIdx.y * 32, left = blockIdx.x * 32, a = threadIdx.x, b = threadIdx.y;
    %s
}
extern "C" void solve(const float *x, float *y, int rows, int cols) {
    turn<<<dim3((cols + 31) / 32, (rows + 31) / 32), dim3(32, 8)>>>(x, y, rows, cols);
}
"""


def direct(row, col):
    return KERNEL % (
        f"for (int i = b; i < 32; i += 8) {{ int r = top + {row}, c = left + {col};"
        " if (r < rows && c < cols) y[c * rows + r] = x[r * cols + c]; }"
    )


def tiled(padding, row="a", col="i"):
    return KERNEL % (
        f"""__shared__ float tile[32][32 + {padding}];
    for (int i = b; i < 32; i += 8)
        if (top + i < rows && left + a < cols) tile[i][a] = x[(top + i) * cols + left + a];
    __syncthreads();
    for (int i = b; i < 32; i += 8) {{ int r = top + {row}, c = left + {col};
        if (r < rows && c < cols) y[c * rows + r] = tile[{row}][{col}]; }}"""
    )


SCATTERS, GATHERS = direct("i", "a"), direct("a", "i")
CONFLICTS, FEWER_CONFLICTS, BEST = tiled(0), tiled(8), tiled(1)


class Profile(OptimizeTest):
    def setUp(self):
        super().setUp()
        self.problem_file = self.problem(PROBLEM, REFERENCE)

    def profile(self, source, *flags):
        candidate = self.write("start.cu", source)
        run = self.kernvet("profile", self.problem_file, candidate, "--json", "-", *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        return json.loads(run.stdout) | {"printed": run.stderr}

    def test_two_kernels_stand_together_in_the_json_and_on_the_page(self):
        profile = self.profile(SCATTERS + "// <b>", "--baseline", self.write("best.cu", BEST))
        self.assertEqual(profile["likely_faster"], "baseline")
        self.assertIn("likely faster: the baseline", profile["printed"])
        self.assertNotIn("verdict", profile)
        (kernel,) = profile["kernels"]
        self.assertLess(kernel["sampled_blocks"], 128 * 128 / 10)
        self.assertGreater(kernel["registers"], 8)
        sectors = {each["kind"]: each["sectors"] / each["requests"] for each in kernel["accesses"]}
        self.assertEqual(sectors, {"load": 4, "store": 32})
        advice = profile["advice"][0]
        self.assertEqual((advice["kind"], advice["line"]), ("uncoalesced", 3))
        estimate = profile["baseline"]["estimate"]
        self.assertEqual(estimate["limit"], "dram")
        # It moves 134 MB, and an A100 at most 1555 GB/s.
        self.assertTrue(86e-6 < estimate["seconds"] < 130e-6, estimate)
        self.assertTrue(estimate["range"][0] < estimate["seconds"] < estimate["range"][1])
        saved = self.write("profile.json", json.dumps(profile))
        page = self.kernvet("report", saved, "--out", "-").stdout
        for part in (
            "Roofline",
            "global store 32.0 sectors",
            "// &#60;b&#62;",
            "Nothing was timed",
        ):
            self.assertIn(part, page)
        self.assertIn(
            "a profile is no verdict", self.kernvet("report", saved, "--junit", "-").stdout
        )

    def test_a_close_pair_is_unclear_and_bank_conflicts_are_named(self):
        profile = self.profile(CONFLICTS, "--baseline", self.write("same.cu", CONFLICTS))
        self.assertEqual(profile["likely_faster"], "unclear")
        advice = profile["advice"][0]
        self.assertEqual((advice["kind"], advice["line"]), ("bank_conflicts", 8))
        self.assertIn("32.0 wavefronts", advice["seen"])

    def test_a_host_that_reads_what_was_not_computed_gets_no_estimate(self):
        peek = "float first; cudaMemcpy(&first, y + 99999, 4, cudaMemcpyDeviceToHost);"
        estimate = self.profile(BEST.replace("rows, cols);", "rows, cols);" + peek))["estimate"]
        self.assertEqual((estimate["withheld"]["kind"], estimate["range"][0]), ("dependent", 0))

    def test_a_sample_must_read_what_a_small_shape_needs(self):
        lazy = BEST.replace(
            "    turn<<<",
            "if (rows == 4096) cudaMemset(y, 0, 4ul * rows * cols); else turn<<<",
        )
        self.assertEqual(self.profile(lazy)["estimate"]["withheld"]["kind"], "unaccounted")
        column = "y[i] = x[i * cols];"
        self.problem_file = self.problem(
            PROBLEM.replace("y[cols, rows]", "y[rows]"),
            REFERENCE.replace(
                "rows * cols; i++) y[i % cols * rows + i / cols] = x[i];", "rows; i++) " + column
            ),
        )
        first_column = KERNEL % f"int i = top + a; if (i < rows && left + b == 0) {column}"
        for seed in "2", "4":  # whose draws alone miss the first column of blocks
            profile = self.profile(first_column, "--seed", seed)
            self.assertIsNone(profile["estimate"]["withheld"])
            self.assertEqual(profile["kernels"][0]["bytes_read"], 4 * 4096)

    def test_the_compiler_chooses_the_card_and_the_baseline_follows(self):
        source = BEST.replace(
            "__syncthreads();", '__syncthreads(); asm("wgmma.fence.sync.aligned;");'
        )
        source += 'const char *unused = "tcgen05.wait::ld.sync.aligned;";'
        profile = self.profile(source, "--baseline", self.write("best.cu", BEST))
        self.assertIn("H100", profile["card"]["name"])
        self.assertEqual(profile["likely_faster"], "unclear")

    def test_wrong_calls_and_faults(self):
        faulty = self.write("faulty.cu", SCATTERS.replace("= x[r", "= x[rows * cols + r"))
        for words, status, message in [
            ([self.start], 2, "only GPU code"),
            ([faulty, "--require", "faster"], 2, "measured times"),
            ([faulty, "--shape", 2], 2, "from 1 to 1"),
            ([faulty, "--json", faulty], 2, "would overwrite"),
            ([faulty], 1, "out-of-bounds"),
        ]:
            run = self.kernvet("profile", self.problem_file, *words)
            self.assertEqual(run.returncode, status, run.stderr)
            self.assertIn(message, run.stderr)

    def test_with_no_gpu_optimize_ends_on_the_best_of_five_transposes(self):
        self.problem_file = self.problem(PROBLEM.replace("4096", "256"), REFERENCE)
        self.start = self.write("start.cu", SCATTERS)
        wanted = self.folder / "unmeasured.cu"
        agent = self.agent(*map(fenced, (CONFLICTS, BEST, GATHERS, FEWER_CONFLICTS)))
        flags = ("--rounds", 4, "--device", "virtual", "--unmeasured", wanted, "--seed", 1)
        run = self.optimize("--agent", agent, *flags)
        self.assertEqual(self.outcomes(run), ["verified"] * 4)
        self.assertEqual((run["unmeasured"]["attempt"], run["unmeasured"]["source"]), (1, BEST))
        self.assertEqual((run["speedup"], run["best"]["attempt"]), (None, None))
        self.assertEqual(self.best.read_text(), SCATTERS)
        self.assertTrue(wanted.read_text().startswith(BEST + "\n// kernvet: unmeasured."))
        self.assertIn("its global store is not coalesced", self.prompt(1))
        self.assertIn(BEST, self.prompt(4).partition("# The best kernel so far")[2])
