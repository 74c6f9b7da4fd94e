"""kernvet init, and the prototype check as a user meets it."""

import re

from support import CASES, ROOT, Test, c_double, torch_python


def buffers(text):
    return re.findall(r"- (?:in|out|inout|zeroed) (\w+ \w+\[.*?\])", text)


class Init(Test):
    def draft(self, source, *flags):
        run = self.kernvet("init", source, "--out", "-", *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def assert_drafts(self, source, *lines, name="a.c"):
        text = self.draft(self.write(name, source))
        found = [line.split("#")[0].strip(" -") for line in text.splitlines()]
        for line in lines:
            self.assertIn(line, found, text)

    def assert_refused(self, message, *arguments):
        run = self.kernvet("init", *arguments)
        self.assertEqual(run.returncode, 2)
        self.assertIn(message, run.stderr)

    def test_sizes_are_those_of_the_handwritten_problems(self):
        sources = [*CASES.glob("*/ok_*.cu"), *CASES.glob("*/reference.c")]
        sources += [ROOT / "examples" / name / "reference.c" for name in ("softmax", "transpose")]
        self.assertGreater(len(sources), 20)
        for source in sources:
            with self.subTest(source):
                written = (source.parent / "problem.yaml").read_text()
                self.assertEqual(buffers(self.draft(source, "--no-run")), buffers(written))

    def test_a_draft_in_another_folder_tells_right_from_wrong(self):
        source = self.write('slow: "é" #\xa01.c', c_double())
        out = self.folder / "a b" / "problem.yaml"
        out.parent.mkdir()
        self.assertEqual(self.kernvet("init", source, "--out", out).returncode, 0)
        self.assertIn('reference: "../slow', out.read_text())
        self.assert_accepted(self.verify(out, self.write("right.c", c_double())))
        self.assert_rejected(self.verify(out, self.write("w.c", c_double("y[i] = x[i];"))), "smoke")

    def test_roles_and_scalars(self):
        self.assert_drafts(
            """void step(float *x, float *y, float *z, double *total,
                    long n, float alpha, float eps) {
                *total = 0;
                for (long i = 0; i < n; i++) {
                    y[i] = alpha * x[i] + y[i];
                    z[i] = eps;
                    z[i] += x[i];
                    *total += x[i];
                }
            }""",
            "entry: step",
            "in f32 x[n]",
            "inout f32 y[n]",
            "out f32 z[n]",
            "out f64 total[1]",
            "i64 n",
            "f32 alpha ~ uniform(0.5, 2)",
            "f32 eps = 1e-5",
        )

    def test_pointers_are_followed_into_a_kernel_with_other_names(self):
        self.assert_drafts(
            """template <typename T>
            __global__ void gather(T *to, const T *from, const int *at, int w) {
                int j = threadIdx.x;
                if (j < w) to[blockIdx.x * w + j] = from[at[blockIdx.x] * w + j];
            }
            extern "C" void solve(const half *table, const int *ids, half *y, int v, int t, int d) {
                dim3 grid(t);
                gather<half><<<grid, 1024>>>(y, table, ids, d);
            }""",
            "in f16 table[v, d]",
            "in i32 ids[t] within [0, v - 1]",
            "out f16 y[t, d]",
            name="a.cu",
        )

    def test_sizes_from_arrays_arithmetic_and_conventions(self):
        self.assert_drafts(
            "void solve(int m, int n, const float a[m][n], float b[n][3]) {}",
            "in f32 a[m, n]",
            "out f32 b[n, 3]",
        )
        self.assert_drafts(
            """void solve(const float *x, const float *w, float *y, int n, int k) {
                for (int i = 0; i < n - k + 1; i++) {
                    y[i] = 0;
                    for (int j = 0; j < k; j++) y[i] += x[i + j] * w[j];
                }
            }""",
            "in f32 x[n]",
            "in f32 w[k]",
            "out f32 y[n - k + 1]",
        )
        self.assert_drafts(
            "void solve(int M, int N, int K, const float *A, const float *B, float *C) {"
            "    gemm(A, B, C); }",
            "in f32 A[M, K]",
            "in f32 B[K, N]",
            "out f32 C[M, N]",
        )

    def test_odd_prototypes_still_give_a_problem_that_loads(self):
        for source in (
            "void solve(float *y) {}",
            "void solve(void *y, int min, int max, int inf, short in, _Bool out, char seed) {}",
            "void solve(float *y, int n, int k) { for (int i = 0; i < n - k; i++) y[i] = 0; }",
            "void solve(float *é, int argument1, int true, int null, int within) {}",
            "void solve(float *y, " + ", ".join(f"int n{i}" for i in range(20)) + ") {}",
        ):
            with self.subTest(source):
                path, out = self.write("a.c", source), self.folder / "p.yaml"
                self.assertEqual(self.kernvet("init", path, "--out", out, "--force").returncode, 0)
                run = self.kernvet("verify", out, self.folder / "gone.c")
                self.assertIn("cannot read", run.stderr)
                self.assertIn("gone.c", run.stderr)

    def test_the_entry_is_chosen_or_asked_for(self):
        source = self.write("a.c", "static void h() {} void f(float *y) {} void g(float *z) {}")
        self.assert_refused("with --entry; it has f, g", source, "--out", "-")
        self.assert_refused("no function 'k'", source, "--out", "-", "--entry", "k")
        self.assertIn("f32 z[", self.draft(source, "--entry", "g"))
        for text, message in (
            ("static void solve(float *y) {}", "neither static nor a template"),
            ("__global__ void k(float *y) {}", "no host function"),
            ('extern "C" void f(float **y) {}', "cannot pass 'float **y'"),
            ('extern "C" void f(const float *y) {}', "no output"),
        ):
            self.assert_refused(message, self.write("a.cu", text), "--out", "-")

    def test_nothing_is_overwritten_unasked(self):
        source, out = self.write("a.c", c_double()), self.write("problem.yaml", "mine")
        self.assert_refused("--force", source, "--out", out)
        self.assert_refused("the source itself", source, "--out", source, "--force")
        self.assertEqual(out.read_text(), "mine")


# Its buffers reach the kernel inside a struct, where reading loses them. It needs whole tiles.
PRODUCT = """
#include "types.h"
struct Operands { real *a, *b, *c; int m, n, k; };
__global__ void product(Operands o) {
    int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    float sum = 0;
    for (int i = 0; i < o.k / 4 * 4; i++)
        sum += (float)o.a[row * o.k + i] * (float)o.b[column * o.k + i];
    o.c[column * o.m + row] = sum;
}
void launch(int m, int n, int k, real *c, real *a, real *b) {
    FIRST
    product<<<dim3(n / 16, m / 8), dim3(16, 8)>>>(Operands{a, b, c, m, n, k});
}
"""

SCALED_SUMS = """
#include <torch/types.h>
__global__ void sums(const float *x, const float *w, float *y, int cols) {
    float sum = 0;
    for (int c = 0; c < cols; c++) sum += x[blockIdx.x * cols + c] * w[c];
    y[blockIdx.x] = sum;
}
torch::Tensor forward(const torch::Tensor &x, torch::Tensor w) {
    int rows = x.size(0), cols = x.size(1);
    auto y = torch::empty({rows}, x.options());
    sums<<<rows, 1>>>(x.data_ptr<float>(), w.data_ptr<float>(), y.data_ptr<float>(), cols);
    return y;
}
"""


class Running(Test):
    def lines(self, name, source, *flags):
        self.write("types.h", "#include <cuda_bf16.h>\ntypedef __nv_bfloat16 real;\n")
        out = self.folder / "problem.yaml"
        run = self.kernvet("init", self.write(name, source), "--out", out, "--force", *flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        text = re.sub(" +# guessed: timed, max", "", out.read_text())
        return [line.strip(" -") for line in text.splitlines(keepends=True)]

    def assert_lines(self, lines, *wanted):
        self.assertLessEqual({f"{line}\n" for line in wanted}, set(lines), "".join(lines))

    def test_roles_sizes_their_order_and_their_multiples_are_learnt(self):
        self.assert_lines(
            self.lines("product.cu", PRODUCT.replace("FIRST", "")),
            "m: {timed: 128, max: 384, multiple: 8}",
            "n: {timed: 128, max: 384, multiple: 16}",
            "k: {timed: 128, max: 384, multiple: 4}",
            "out bf16 c[n, m]",
            "in bf16 a[m, k]",
            "in bf16 b[n, k]",
            'call: "launch(m, n, k, c, a, b)"',
        )

    def test_a_launcher_that_keeps_its_first_sizes_gets_one_shape(self):
        source = PRODUCT.replace("FIRST", "static int first = k; k = first;")
        self.assert_lines(self.lines("product.cu", source), "m: 128", "k: 128", "in bf16 b[n, k]")

    def test_old_values_matter_only_if_they_reach_a_result(self):
        source = """
            __global__ void step(float *x, float *y, float *z, float *tmp) {
                int i = blockIdx.x;
                tmp[i] = z[i] = 2 * x[2 * i] + x[2 * i + 1];
                y[i] += *(volatile float *)&z[i] + *(volatile float *)&tmp[i];
            }
            void launch(float *x, float *y, float *z, float *tmp, int n) {
                step<<<n, 1>>>(x, y, z, tmp);
            }"""
        lines = self.lines("step.cu", source)
        self.assert_lines(lines, "inout f32 y[n]", "out f32 z[n]")
        self.assertRegex("".join(lines), r"in f32 x\[n, 2\]\n(.*\n)*scratch f32 tmp\[n\]")

    def test_what_does_not_run_is_read_and_says_so(self):
        source = "void launch(bf16 *a, bf16 *b, bf16 *c, int *log, int n) { hidden(a, b, c, log); }"
        text = "".join(self.lines("part.cuh", source, "--arch", "sm_80"))
        self.assertIn("# It could not be run, so all this is read: part.cuh:1: does not", text)
        self.assertEqual(re.findall(r"(\w+) bf16 \w\[", text), ["in", "in", "out"])

    def test_a_tensor_launcher_is_drafted_and_judges_another(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        lines = self.lines("sums.cu", SCALED_SUMS)
        self.assert_lines(lines, "in f32 x[rows, cols]", "in f32 w[cols]", "out f32 output[rows]")
        wrong = self.write("wrong.cu", SCALED_SUMS.replace("w[c]", "w[c] * (c < 50)"))
        result = self.verify(self.folder / "problem.yaml", wrong, "--only", "shapes")
        self.assert_rejected(result, "shapes", "but should be")


class Prototype(Test):
    def test_a_candidate_is_rejected_by_build(self):
        source = self.write("c.c", "\nvoid solve(const double *x, float *y, int n) {}")
        result = self.verify(self.problem(), source)
        self.assert_rejected(result, "build", "'x' is a buffer of f32")
        self.assertEqual((result["failure"]["file"], result["failure"]["line"]), (str(source), 2))

    def test_a_reference_makes_the_problem_faulty(self):
        for reference, message in (
            ("void solve(float *x, float *y) {}", "takes 2 arguments"),
            ("void solve(float *y, float *x, int n) {}", "another order"),
        ):
            problem = self.problem(reference=reference)
            run = self.kernvet("verify", problem, self.write("c.c", c_double()))
            self.assertEqual(run.returncode, 2)
            self.assertRegex(run.stderr, f"reference.c:1.*{message}")

    def test_swapped_names_and_a_wide_integer_do_not_reject(self):
        source = "void solve(float *y, float *x, long n) { while (n--) x[n] = 2 * y[n]; }"
        result = self.verify(self.problem(), self.write("c.c", source))
        self.assert_accepted(result)
        self.assertEqual(self.check(result, "build")["status"], "warn")
        self.assertIn("another order", self.check(result, "build")["message"])

    def test_wide_integers_also_work_beyond_the_registers(self):
        scalars = "".join(f", i32 a{i} = -1" for i in range(8))
        problem = f"axes: {{n: 8}}\nargs: ['in f32 x[n]', 'out f32 y[n]'{scalars}]\n"

        def source(kind):
            parameters = ", ".join(f"{kind} a{i}" for i in range(8))
            return f"""void solve(const float *x, float *y, {parameters}) {{
                for (int i = 0; i < 8; i++) y[i] = x[i] * a0 * a7; }}"""

        path = self.problem(problem + "reference: reference.c", source("int"))
        self.assert_accepted(self.verify(path, self.write("c.c", source("long"))))
