"""Each thing that a problem can declare admits the kernels that rely on it, and no wrong ones."""

import struct

from support import DOUBLE, Test, c_double, cuda_double

MATRIX = """
axes:
  rows: {timed: 8, max: 40}
  cols: {timed: 64, max: 200}
  pad: {timed: 2, max: 5}
args:
  - in f32 x[rows, cols] LAYOUT
  - out f32 y[rows, cols] LAYOUT
  - i32 rows
  - i32 cols
  - i32 pitch = cols + pad - 1
reference: reference.c
"""
PITCHED = MATRIX.replace("LAYOUT", "strides [cols + pad - 1, 1]")
OVER_ROWS = "for (int r = 0; r < rows; r++) for (int c = 0; c < {width}; c++) {statement}"
MATRIX_ENTRY = "void solve(float *x, float *y, int rows, int cols, int pitch)"


def over_rows(statement="y[r * pitch + c] = 2 * x[r * pitch + c];", width="cols"):
    return MATRIX_ENTRY + "{" + OVER_ROWS.format(width=width, statement=statement) + "}"


def npy(values):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(values)},), }}\n".encode()
    data = struct.pack(f"<{len(values)}f", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


class Layouts(Test):
    def test_strides_are_honoured_and_their_gaps_are_guarded(self):
        problem = self.problem(PITCHED, over_rows())
        self.assert_accepted(self.verify(problem, self.write("c.c", over_rows())))
        dense = over_rows("y[r * pitch + c] = 2 * x[r * cols + c];")
        self.assertEqual(self.verify(problem, self.write("c.c", dense))["exit"], 1)
        whole_rows = over_rows("y[r * pitch + c] = c < cols ? 2 * x[r * pitch + c] : 0;", "pitch")
        result = self.verify(problem, self.write("c.c", whole_rows))
        self.assert_rejected(result, "poison", "in a gap that the strides leave")

    def test_strides_and_offsets_on_the_virtual_gpu(self):
        problem = self.problem(PITCHED.replace(", 1]", ", 1] offset pad - 1"), over_rows())
        source = """
            __global__ void kernel(float *x, float *y, int cols, int pitch) {
                x += blockIdx.x * pitch, y += blockIdx.x * pitch;
                int c = threadIdx.x * 2;
                if (WIDE && pitch % 2 == 0 && c + 1 < cols) {
                    float2 v = *(float2 *)(x + c);
                    y[c] = 2 * v.x, y[c + 1] = 2 * v.y;
                } else for (int i = c; i < min(c + 2, cols); i++) y[i] = 2 * x[i];
            }
            extern "C" ENTRY { kernel<<<rows, 128>>>(x, y, cols, pitch); }
            """.replace("ENTRY", MATRIX_ENTRY)
        self.assert_accepted(self.verify(problem, self.write("a.cu", source.replace("WIDE", "0"))))
        result = self.verify(problem, self.write("b.cu", source.replace("WIDE", "1")))
        self.assert_rejected(result, "memory", "misaligned")

    def test_scratch_is_poisoned_and_null_is_null(self):
        extra = "  - i32 n\n  - scratch f32 work[n + 1]\n  - null bias"

        def source(statement):
            return c_double(statement).replace("int n)", "int n, float *work, float *bias)")

        problem = self.problem(DOUBLE.replace("  - i32 n", extra), source("y[i] = 2 * x[i];"))
        honest = source("work[i] = x[i]; y[i] = 2 * work[i] + (bias ? bias[i] : 0);")
        self.assert_accepted(self.verify(problem, self.write("c.c", honest)))
        needs_zeros = source("work[i] += x[i]; y[i] = 2 * work[i];")
        self.assertEqual(self.verify(problem, self.write("c.c", needs_zeros))["exit"], 1)


class Axes(Test):
    def test_only_the_listed_sizes_run_and_each_of_them_does(self):
        problem = self.problem(
            DOUBLE.replace("timed: 4096, max: 20000", "values: [7, 300, 301, 9001]")
        )
        for size, code in [(300, 1), (301, 1), (302, 0)]:
            wrong = c_double(f"y[i] = (n * 3 % 1009 == {size * 3} ? 3 : 2) * x[i];")
            self.assertEqual(self.verify(problem, self.write("c.c", wrong))["exit"], code, size)

    def test_powers_of_two(self):
        problem = self.problem()
        masked = self.write("c.c", c_double("y[i] = 2 * x[i & (n - 1)];"))
        self.assertEqual(self.verify(problem, masked)["exit"], 1)
        result = self.verify(problem, masked, "--declare", "axes.n.pow2=true")
        self.assert_accepted(result)
        self.assertEqual(result["declarations"], ["n: {pow2: true}"])

    def test_extends_keeps_what_it_does_not_replace(self):
        self.problem()
        (self.folder / "tiled").mkdir()
        problem = self.write("tiled/p.yaml", "extends: ..\naxes: {n: {multiple: 4}}")
        by_fours = self.write("c.c", c_double("if (i < n / 4 * 4) y[i] = 2 * x[i];"))
        self.assert_accepted(self.verify(problem, by_fours))
        self.assertEqual(
            self.verify(problem, by_fours, "--declare", "axes.n.multiple=2")["exit"], 1
        )


class Values(Test):
    def test_recorded_values_are_tried_exactly_as_they_are(self):
        values = [i / 7 for i in range(4096)]
        (self.folder / "réel data.npy").write_bytes(npy(values))
        problem = self.problem(DOUBLE.replace("x[n]", 'x[n] ~ file("réel data.npy")'))
        self.assert_accepted(self.verify(problem, self.write("c.c", c_double())))
        wrong = c_double("y[i] = n > 99 && x[i] == (float)(i / 7.0) && i > 4000 ? 0 : 2 * x[i];")
        result = self.verify(problem, self.write("c.c", wrong))
        self.assert_rejected(result, "smoke", "with the values in the problem's files")

    def test_a_generator_owns_the_inputs_that_it_fills(self):
        text = DOUBLE.replace("  - i32 n", "  - i32 n\n  - in i32 to[n]") + "generator: g.c"

        def source(statement):
            return c_double(statement).replace("int n)", "int n, int *to)")

        self.write(
            "g.c",
            """void generate(float *x, float *y, int n, int *to, unsigned long seed) {
                for (int i = 0; i < n; i++) {
                    seed = seed * 6364136223846793005ul + 1;
                    int j = (seed >> 33) % (i + 1);
                    to[i] = to[j], to[j] = i;
                }
            }""",
        )
        problem = self.problem(text, source("y[to[i]] = x[i];"))
        backwards = source("y[to[n - 1 - i]] = x[n - 1 - i];")
        self.assert_accepted(self.verify(problem, self.write("c.c", backwards)))
        self.assertEqual(
            self.verify(problem, self.write("c.c", source("y[i] = x[to[i]];")))["exit"], 1
        )
        slightly_off = source("y[to[i]] = x[i] * (n > 4000 ? 1.000005f : 1);")
        self.assert_rejected(self.verify(problem, self.write("c.c", slightly_off)), "shapes")

    def test_prepared_inputs_stay_consistent_under_every_change(self):
        text = DOUBLE.replace("  - i32 n", "  - i32 n\n  - in f32 saved[n]")

        def with_saved(source):
            return source.replace("int n)", "int n, float *saved)").replace("y, n)", "y, n, saved)")

        self.write("p.c", with_saved(c_double("saved[i] = -x[i];")).replace("solve", "prepare"))
        reference = with_saved(c_double("if (saved[i] > -x[i]) abort(); y[i] = 2 * x[i];"))
        problem = self.problem(text + "prepare: p.c", reference)
        from_saved = with_saved(cuda_double("if (i < n) y[i] = -2 * saved[i];"))
        self.assert_accepted(self.verify(problem, self.write("c.cu", from_saved)))

    def test_prepare_neither_narrows_the_bound_nor_voids_wrong_results(self):
        text = DOUBLE.replace("  - i32 n", "  - i32 n\n  - in f32 mean[1]") + "prepare: p.c"

        def source(statement, before=""):
            return c_double(statement, before).replace("int n)", "int n, float *mean)")

        # It changes x each time that it runs, and its mean cancels against x.
        self.write("p.c", source("*mean += (x[i] = 50 + tanh(x[i])) / n;", "*mean = 0;"))
        problem = self.problem(text, source("y[i] = (x[i] - (double)*mean) / 3;"))
        self.assert_accepted(
            self.verify(problem, self.write("c.c", source("y[i] = x[i] / 3 - *mean / 3;")))
        )
        wrong = source("y[i] = (x[i] - *mean) / (i == n - 1 && n % 7 == 3 ? 3.2f : 3);")
        self.assertEqual(self.verify(problem, self.write("c.c", wrong))["exit"], 1)

    def test_offsets_never_fall(self):
        text = """
            axes: {rows: {timed: 20, max: 100}, nnz: {timed: 200, max: 900}}
            args:
              - in i32 start[rows + 1] ~ offsets(nnz)
              - in f32 x[nnz]
              - out f32 y[rows]
              - i32 rows
              - i32 nnz
            reference: reference.c
            """
        source = """#include <assert.h>
            void solve(int *start, float *x, float *y, int rows, int nnz) {
                assert(start[0] == 0 && start[rows] == nnz);
                for (int r = 0; r < rows; r++) {
                    assert(start[r] <= start[r + 1]);
                    double sum = 0;
                    for (int i = start[r]; i < start[r + 1]; i++) sum += x[i];
                    y[r] = sum;
                }
            }"""
        problem = self.problem(text, source)
        self.assert_accepted(
            self.verify(problem, self.write("c.c", source.replace("double", "float")))
        )
        no_empty_rows = source.replace("y[r] = sum", "if (start[r] < start[r + 1]) y[r] = sum")
        self.assertEqual(self.verify(problem, self.write("c.c", no_empty_rows))["exit"], 1)

    def test_one_problem_serves_several_types(self):
        generic = c_double().replace("float", "DTYPE")
        problem = self.problem(DOUBLE.replace("f32", "dtype") + "dtypes: [f32, f16, f64]", generic)
        narrow = self.write("c.c", generic.replace("2 * x[i]", "2 * (float)x[i]"))
        result = self.verify(problem, narrow, "--dtype", "f16")
        self.assert_accepted(result)
        self.assertIn("other_dtypes", result["unchecked"])
        self.assertEqual(self.verify(problem, narrow, "--dtype", "f64")["exit"], 1)
        self.assertIn(
            "does not have bf16", self.kernvet("verify", problem, narrow, "--dtype=bf16").stderr
        )


ARGMAX = """
axes: {n: {timed: 100, max: 500}}
args:
  - in f32 x[n]
  - out i32 best[1]
  - i32 n
reference: reference.c
"""


def argmax(better, end="n"):
    return f"""void solve(const float *x, int *best, int n) {{
        *best = 0;
        for (int i = 1; i < {end}; i++) if (x[i] {better} x[*best]) *best = i;
    }}"""


class PropertyCheck(Test):
    def setUp(self):
        super().setUp()
        self.write(
            "check.c",
            """#include <stdio.h>
            void check(const float *x, const int *best, int n, char *complaint) {
                for (int i = 0; i < n; i++)
                    if (x[i] > x[*best]) sprintf(complaint, "x[%d] is greater", i);
            }""",
        )

    def test_any_right_answer_passes_and_no_wrong_one(self):
        last_of_equals = self.write("last.c", argmax(">="))
        self.assertEqual(self.verify(self.problem(ARGMAX, argmax(">")), last_of_equals)["exit"], 1)
        problem = self.problem(ARGMAX + "check: check.c", argmax(">"))
        self.assert_accepted(self.verify(problem, last_of_equals))
        result = self.verify(problem, self.write("c.c", argmax(">", "n - 1")))
        self.assertIn("is greater", result["failure"]["message"])

    def test_outputs_that_crash_the_check_are_the_candidates_fault(self):
        problem = self.problem(ARGMAX + "check: check.c", argmax(">"))
        wild = self.write("c.c", "void solve(float *x, int *best, int n) { *best = -(1 << 30); }")
        self.assert_rejected(self.verify(problem, wild), "smoke", "the property check crashes")

    def test_nan_does_not_slip_through_a_comparison(self):
        self.write(
            "check.c",
            c_double("if (fabsf(y[i] - 2 * x[i]) > 1e-6 * fabsf(x[i])) *complaint = '!';")
            .replace("solve", "check")
            .replace("int n)", "int n, char *complaint)"),
        )
        result = self.verify(
            self.problem(DOUBLE + "check: check.c"), self.write("c.c", c_double("y[i] = NAN;"))
        )
        self.assert_rejected(result, "smoke", "is nan")

    def test_it_sees_what_an_inout_buffer_held(self):
        check = c_double("if (y[i] != before[i] + x[i] && y[i] == y[i]) *complaint = '!';")
        check = check.replace("int n)", "int n, char *complaint, const float *before)")
        self.write("check.c", check.replace("solve", "check"))
        adds = c_double("y[i] += x[i];")
        problem = self.problem(DOUBLE.replace("out f32", "inout f32") + "check: check.c", adds)
        self.assert_accepted(self.verify(problem, self.write("c.c", adds)))
        self.assertEqual(
            self.verify(problem, self.write("c.c", c_double("y[i] = x[i];")))["exit"], 1
        )

    def test_a_random_operator_is_undecided_without_one(self):
        reference = c_double("y[i] = rand() % 2 ? 2 * x[i] : 0;")
        candidate = self.write("c.c", c_double("y[i] = random() % 7 < 3 ? 2 * x[i] : 0;"))
        self.assert_undecided(
            self.verify(self.problem(DOUBLE, reference), candidate), "unsupported", "'check'"
        )
        self.write(
            "check.c",
            """#include <string.h>
            void check(const float *x, const float *y, int n, char *complaint) {
                int kept = 0, nonzero = 0;
                for (int i = 0; i < n; i++) {
                    int unscaled = y[i] != 0 && y[i] != 2 * x[i] && x[i] == x[i];
                    if (unscaled) strcpy(complaint, "not scaled");
                    kept += y[i] != 0, nonzero += x[i] != 0;
                }
                if (nonzero > 200 && kept < nonzero / 8) strcpy(complaint, "too few are kept");
            }""",
        )
        problem = self.problem(DOUBLE + "check: check.c\ndeterministic: false", reference)
        self.assert_accepted(self.verify(problem, candidate))
