"""What callers rely on beyond dense, finite tensors: views, empty ones, streams, unused slots."""

from support import DOUBLE, Test, c_double, cuda_double, torch_python

ROWS = """
axes:
  rows: {timed: 8, max: 64}
  cols: {timed: 16, max: 64}
args:
  - in f32 x[rows, cols]
  - in f32 z[rows, cols]
  - out f32 y[rows, cols]
reference: reference.py
"""

ADD = "import torch\ndef solve(x, z):\n    return x + 2 * z\n"

# As a kernel does that takes a pointer and sizes.
AS_IF_DENSE = """
import torch
def dense(tensor):
    return tensor.as_strided(tensor.shape, (tensor.shape[1], 1))
def solve(x, z):
    return BODY
"""

MODEL = """
import torch
rows, cols = 8, 16
class NAME(torch.nn.Module):
    def forward(self, x):
        return BODY
def get_inputs():
    return [INPUT]
def get_init_inputs():
    return []
"""


class PythonTest(Test):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_PYTHON"] = torch_python()

    def judge(self, candidate, *flags, problem=ROWS, reference=ADD):
        self.write("reference.py", reference)
        path = self.write("problem.yaml", problem)
        return self.verify(path, self.write("candidate.py", candidate), *flags)


class Views(PythonTest):
    def memory(self, body, *flags, **files):
        result = self.judge(AS_IF_DENSE.replace("BODY", body), "--only", "memory", *flags, **files)
        return self.check(result, "memory")

    def test_code_that_takes_every_view_passes(self):
        check = self.memory("x + 2 * z")
        self.assertEqual(check["status"], "pass", check)
        self.assertRegex(check["message"], "right in [1-9] calls with views")

    def test_a_view_that_is_not_stated_warns_or_rejects_as_declared(self):
        check = self.memory("x + 2 * dense(z)")
        self.assertEqual((check["status"], check["kind"]), ("warn", "layout"))
        self.assertIn("it fails when z is sliced from longer rows", check["message"])
        check = self.memory("x + 2 * dense(z)", "--declare", "views=reject")
        self.assertEqual((check["status"], check["kind"]), ("fail", "layout"))

    def test_a_stride_of_a_single_row_is_not_the_length_of_a_row(self):
        check = self.memory("(x + 2 * z) * (x.contiguous().stride(0) == x.shape[1])")
        self.assertIn("it fails when x is transposed, with sizes [1, 16]", check["message"])

    def test_a_refusal_is_no_fault_and_hides_none(self):
        candidate = AS_IF_DENSE.replace("return BODY", "assert x.is_contiguous()\n    return BODY")
        result = self.judge(candidate.replace("BODY", "x + 2 * z"), "--only", "memory")
        self.assertEqual(self.check(result, "memory")["status"], "pass")
        self.assertIn("and refuses", self.check(result, "memory")["message"])
        result = self.judge(candidate.replace("BODY", "x + 2 * dense(z)"), "--only", "memory")
        self.assertEqual(self.check(result, "memory")["kind"], "layout")

    def test_a_view_that_the_reference_does_not_take_is_no_fault(self):
        reference = ADD.replace("return", "assert z.is_contiguous()\n    return")
        body = "x + 2 * (dense(z) if z.stride(0) else z)"
        self.assertEqual(self.memory(body, reference=reference)["status"], "pass")

    def test_a_layout_by_example_is_used_at_every_shape(self):
        problem = ROWS + "layouts: {x: {strides: [48, 1], offset: 16}, z: {strides: [0, 1]}}\n"
        candidate = AS_IF_DENSE.replace(
            "return BODY",
            "assert x.stride() == (3 * x.shape[1], 1) and x.data_ptr() % 256 == 64\n"
            "    assert z.stride() == (0, 1)\n    return BODY",
        )
        flags = "--only", "smoke,edges,work,sensitivity", "--allow-library"
        result = self.judge(candidate.replace("BODY", "x + 2 * z[:1]"), *flags, problem=problem)
        self.assertIsNone(result["failure"])
        self.assertEqual(self.check(result, "sensitivity")["status"], "pass", result["undecided"])
        result = self.judge(candidate.replace("BODY", "dense(x) + 2 * z"), *flags, problem=problem)
        self.assert_rejected(result, "smoke")

    def test_a_model_gets_the_views_that_get_inputs_makes(self):
        model = MODEL.replace("INPUT", "torch.randn(rows, 2 * cols)[:, :cols].t()")
        problem = self.write("model.py", model.replace("NAME", "Model").replace("BODY", "x * 2"))
        body = "x.as_strided(x.shape, (1, x.shape[0])) * 2"
        candidate = self.write("new.py", model.replace("NAME", "ModelNew").replace("BODY", body))
        self.assert_rejected(self.verify(problem, candidate, "--only", "smoke"), "smoke")

    def test_a_faulty_layout_is_named(self):
        for layout, complaint in (
            ("w: {offset: 1}", "no buffer is named 'w'"),
            ("x: {strides: [1]}", "expected 2 numbers"),
            ("x: {strides: [8, 1]}", "make elements overlap"),
            ("y: {strides: [0, 1]}", "only an 'in' buffer"),
        ):
            self.write("reference.py", ADD)
            run = self.kernvet("lint", self.write("problem.yaml", f"{ROWS}layouts: {{{layout}}}"))
            self.assertEqual(run.returncode, 2)
            self.assertIn(complaint, run.stderr)


SUMS = """
axes:
  rows: {timed: 8, min: 0, max: 300}
  cols: {timed: 40, min: 0, max: 64}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows]
  - i32 rows
  - i32 cols
reference: reference.c
"""


def c_sums(first="", loop="for (int c = 0; c < cols; c++)", kind="double"):
    return f"""void solve(const float *x, float *y, int rows, int cols) {{
        {first}
        for (int r = 0; r < rows; r++) {{
            {kind} sum = 0;
            {loop} sum += x[r * cols + c];
            y[r] = sum;
        }} }}"""


class EmptyTensors(PythonTest):
    def edges(self, problem, name, candidate, reference=None):
        path = self.problem(problem, reference)
        return self.verify(path, self.write(name, candidate), "--only", "edges")

    def test_an_empty_grid_is_rejected_where_the_axis_may_be_empty(self):
        problem = DOUBLE.replace("max: 20000", "min: 0, max: 5000")
        result = self.edges(problem, "double.cu", cuda_double())
        self.assert_rejected(result, "edges", "with empty tensors")
        self.assertEqual(
            (result["failure"]["kind"], result["failure"]["axes"]), ("launch", {"n": 0})
        )

    def test_a_sum_of_nothing_is_written(self):
        result = self.edges(SUMS, "sums.c", c_sums(), c_sums())
        self.assertIn("; empty tensors", self.check(result, "edges")["message"])
        self.assertNotIn("empty_tensors", result["unchecked"])
        result = self.edges(SUMS, "sums.c", c_sums("if (!cols) return;"), c_sums())
        self.assert_rejected(result, "edges", "was never written")
        wrong = c_sums("if (!cols) { while (rows--) y[rows] = 1e-3; return; }")
        self.assert_rejected(self.edges(SUMS, "sums.c", wrong, c_sums()), "edges", "should be 0")

    def test_python_gets_empty_tensors(self):
        problem = SUMS.replace("reference.c", "reference.py")
        right = "import torch\ndef solve(x):\n    return x.sum(1)\n"
        result = self.judge(right, "--only", "edges", problem=problem, reference=right)
        self.assertIn("; empty tensors", self.check(result, "edges")["message"])
        wrong = right.replace("x.sum(1)", "x.mean(1) * x.shape[1]")
        result = self.judge(wrong, "--only", "edges", problem=problem, reference=right)
        self.assert_rejected(result, "edges", "is nan, but should be 0")

    def test_an_empty_shape_that_does_not_run_is_named(self):
        failing = c_sums("if (!cols) __builtin_trap();")
        result = self.edges(SUMS, "sums.c", c_sums(), failing)
        self.assertIn("empty_tensors", result["unchecked"])
        self.assertIn("the problem's own code fails", self.check(result, "edges")["message"])
        steps = c_double("if (i) y[i - 1] = x[i] - x[i - 1];")
        result = self.edges(DOUBLE.replace("y[n]", "y[n - 1]"), "steps.c", steps, steps)
        self.assertIn("empty_tensors", result["unchecked"])
        self.assertIn("not n=1, where a buffer is empty", self.check(result, "edges")["message"])


LAUNCHERS = """
__global__ void twice(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
static void follow(cudaStream_t later, cudaStream_t earlier) {
    static cudaEvent_t event;
    if (!event) cudaEventCreate(&event);
    cudaEventRecord(event, earlier);
    cudaStreamWaitEvent(later, event);
}
// The bits of WAY: it forks, it joins, it ignores the stream.
void launch(const float *x, float *y, int n, cudaStream_t stream, int way) {
    static cudaStream_t side;
    if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    if (way & 1) follow(side, stream);
    twice<<<(n + 127) / 128, 128, 0, way & 4 ? 0 : side>>>(x, y, n);
    if (way & 2) follow(stream, side);
}
"""

IN_SIDE_STREAM = """
import torch
side = torch.cuda.Stream()
def solve(x, z):
    own = torch.cuda.current_stream()
    other = STREAM
    other.wait_stream(own)
    with torch.cuda.stream(other):
        y = x + 2 * z
    JOIN
    return y
"""


class Streams(PythonTest):
    def races(self, way):
        call = f"launch(x, y, n, stream, {way})"
        candidate = self.write("launchers.cu", LAUNCHERS)
        return self.verify(self.problem(), candidate, "--only", "races", "--call", call)

    def test_work_that_forks_and_joins_keeps_to_the_stream(self):
        check = self.check(self.races(3), "races")
        self.assertEqual(check["status"], "pass", check)
        self.assertIn("keeps to its caller's stream", check["message"])

    def test_a_missing_fork_or_join_is_rejected(self):
        self.assert_rejected(self.races(1), "races", "it returns while a kernel in another stream")
        result = self.races(2)
        self.assert_rejected(result, "races", "without waiting for the caller's stream")
        self.assertEqual(result["failure"]["kind"], "stream_order")

    def test_a_launch_in_the_default_stream_shows_in_another(self):
        self.assert_rejected(self.races(4), "races", "a stream that is not the default")

    def torch_races(self, stream, join, *flags):
        candidate = IN_SIDE_STREAM.replace("STREAM", stream).replace("JOIN", join)
        return self.check(self.judge(candidate, "--only", "races", *flags), "races")

    def test_python_has_a_current_stream(self):
        self.assertEqual(self.torch_races("side", "own.wait_stream(other)")["status"], "pass")
        check = self.torch_races("side", "", "--declare", "default_stream=warn")
        self.assertEqual((check["status"], check["kind"]), ("fail", "stream_order"))

    def test_code_for_the_default_stream_alone_may_be_let_off(self):
        default = "torch.cuda.default_stream()"
        self.assertEqual(self.torch_races(default, "")["status"], "fail")
        check = self.torch_races(default, "", "--declare", "default_stream=warn")
        self.assertEqual((check["status"], check["kind"]), ("warn", "stream_order"))


PADDED = """
axes:
  rows: {timed: 8, max: 64}
  cols: {timed: 32, min: 4, max: 64}
args:
  - in f32 x[rows, cols]
  - in i32 length[rows] within [1, cols]
  - out f32 y[rows]
  - i32 rows
  - i32 cols
reference: reference.c
"""


def c_padded(step):
    return f"""#include <math.h>
        void solve(const float *x, const int *length, float *y, int rows, int cols) {{
            for (int r = 0; r < rows; r++, x += cols) {{
                double sum = x[0];
                for (int c = 1; c < cols; c++) {step}
                y[r] = sum;
            }} }}"""


MASKED = c_padded("if (c < length[r]) sum += x[c];")
WEIGHTED = c_padded("sum += (c < length[r]) * x[c];")


class Garbage(Test):
    def poison(self, candidate, *flags, problem=PADDED, reference=MASKED):
        path = self.problem(problem, reference)
        result = self.verify(path, self.write("candidate.c", candidate), "--only", "poison", *flags)
        return self.check(result, "poison")

    def test_a_weight_of_zero_does_not_hide_a_nan(self):
        check = self.poison(WEIGHTED)
        self.assertEqual((check["status"], check["kind"]), ("warn", "uses_garbage"))
        self.assertIn("with NaN in elements that the reference ignores", check["message"])
        check = self.poison(WEIGHTED, "--declare", "nonfinite=propagate")
        self.assertEqual((check["status"], check["kind"]), ("fail", "uses_garbage"))

    def test_a_mask_does(self):
        check = self.poison(MASKED, "--declare", "nonfinite=propagate")
        self.assertEqual(check["status"], "pass")
        self.assertIn("that the reference ignores", check["message"])

    def test_a_promised_range_leaves_no_garbage(self):
        problem = PADDED.replace("x[rows, cols]", "x[rows, cols] within [-9, 9]")
        self.assertEqual(self.poison(WEIGHTED, problem=problem)["status"], "pass")

    def test_a_maximum_does_not_ignore_what_loses(self):
        reference = c_padded("sum = fmax(sum, x[c] + length[r]);")
        candidate = c_padded("sum = sum > x[c] + length[r] ? sum : x[c] + length[r];")
        self.assertEqual(self.poison(candidate, reference=reference)["status"], "pass")


class BatchInvariance(Test):
    def determinism(self, candidate, *flags):
        candidate = self.write("candidate.c", candidate)
        return self.verify(self.problem(SUMS, c_sums()), candidate, "--only", "determinism", *flags)

    def test_an_order_that_follows_the_batch_or_the_place_is_rejected_on_request(self):
        wanted = "--declare", "batch_invariant=rows"
        for condition in ("rows < 4", "r % 2"):
            loop = f"for (int i = 0, c; c = {condition} ? i : cols - 1 - i, i < cols; i++)"
            self.assertIsNone(self.determinism(c_sums(loop=loop, kind="float"))["failure"])
            result = self.determinism(c_sums(loop=loop, kind="float"), *wanted)
            self.assert_rejected(result, "determinism", "when the same rows are the")
            self.assertEqual(result["failure"]["kind"], "batch_variance")
        check = self.check(self.determinism(c_sums(kind="float"), *wanted), "determinism")
        self.assertIn("the same bits whatever rows is", check["message"])

    def test_an_axis_that_is_summed_is_no_batch(self):
        result = self.determinism(c_sums(), "--declare", "batch_invariant=cols")
        self.assert_undecided(result, "unsupported", "no output of the reference has rows")
