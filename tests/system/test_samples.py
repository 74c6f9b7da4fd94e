"""What a sample of a large call may be taken to show, and what it may not."""

import sys
import tempfile
from pathlib import Path

from support import ROOT, Test, torch_python

sys.path.insert(0, str(ROOT / "bench"))

import large_mutants  # noqa: E402

ONLY = ("--only", "smoke,work,scale", "--no-shrink")


class Scale(Test):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

    def setUp(self):
        super().setUp()
        self.folder = self.shared  # a build is cached for the same paths

    def assert_reached(self, result, how):
        self.assertIsNone(result["failure"])
        self.assertEqual([shape["how"] for shape in result["stated_shapes"]], [how])


# These indices never repeat as a tile's would.
DISTINCT = """
void generate(float *table, int *idx, float *y, int tokens, int vocab, int dim, unsigned long seed)
{
    for (int t = 0; t < tokens; t++) idx[t] = (t + seed % vocab) % vocab;
}
"""


class Mutants(Scale):
    """One for each way of finding a fault that the sampled values alone do not show."""

    def judge(self, name):
        everyone = large_mutants.ORIGINALS + large_mutants.FAULTS
        fault = next(fault for fault in everyone if fault.id == name)
        source = self.write(f"{name}.cu", fault.source())
        return self.verify(fault.problem(), source, *ONLY, *fault.flags())

    def test_a_stencil_repeats_in_its_middle(self):
        self.assert_reached(self.judge("stencil-original"), "sampled")
        self.assert_rejected(self.judge("stencil-bands"), "scale", "but should be")

    def test_a_tail_that_is_not_updated_in_place(self):
        self.assert_rejected(self.judge("saxpy-unrolled"), "scale", "part of y is never written")

    def test_idle_blocks_among_busy_ones(self):
        self.assert_rejected(self.judge("transpose-diagonal"), "scale", "is never written")

    def test_indices_from_the_whole_of_their_range(self):
        self.assert_rejected(self.judge("gather-short-row"), "scale", "but should be")

    def test_a_guard_that_is_dropped(self):
        self.assert_rejected(self.judge("softmax-no-maximum"), "scale", "but should be")

    def test_a_wrap_where_only_a_generator_makes_sound_inputs(self):
        problem = (large_mutants.LARGE / "gather" / "problem.yaml").read_text()
        reference = (large_mutants.LARGE / "gather" / "reference.c").read_text() + DISTINCT
        fault = next(fault for fault in large_mutants.FAULTS if fault.id == "gather-int-row")
        files = self.problem(problem + "generator: reference.c\n", reference)
        result = self.verify(files, self.write("row.cu", fault.source()), *ONLY, *fault.flags())
        self.assert_rejected(result, "scale", "a 32-bit index wraps")

    def test_a_carry_that_is_lost_only_in_the_largest_shape_that_runs_whole(self):
        result = self.judge("scan-last-carry")
        self.assert_rejected(result, "scale", "but should be")
        self.assertGreater(result["failure"]["axes"]["n"], 1 << 27)

    def test_a_sum_of_half_the_repeats(self):
        self.assert_rejected(self.judge("sum-estimate"), "scale", "part of x is never read")


PLAIN, FIRST_HALF_WRONG, WRONG_THEN_IDLE, FROM_A_TABLE, SPARE_BLOCK, WRONG_NEAR_CONSTANT = range(6)
ALL_BUT_LAST = 6
LAUNCHES = """
enum { PLAIN, FIRST_HALF_WRONG, WRONG_THEN_IDLE, FROM_A_TABLE, SPARE_BLOCK, WRONG_NEAR_CONSTANT,
       ALL_BUT_LAST };

__device__ void scale(const float *x, float *y, size_t n, float factor)
{
    size_t i = blockIdx.x * (size_t)256 + threadIdx.x;
    if (i < n) y[i] = factor * x[i];
}
__global__ void direct(const float *x, float *y, size_t n, float factor) { scale(x, y, n, factor); }
__device__ float *table;
__global__ void indirect(const float *x, size_t n) { scale(x, table, n, 2); }
__global__ void idle() {}

extern "C" void solve(const float *x, float *y, int n, int way)
{
    float factor = n == 1073742080 ? 1 : 2;
    int half = n / 2, blocks = (n + 255) / 256;
    if (way == FIRST_HALF_WRONG && half > 0) {
        direct<<<(half + 255) / 256, 256>>>(x, y, half, factor);
        direct<<<(n - half + 255) / 256, 256>>>(x + half, y + half, n - half, 2);
    } else if (way == WRONG_THEN_IDLE) {
        direct<<<blocks, 256>>>(x, y, n, factor);
        idle<<<blocks, 256>>>();
    } else if (way == FROM_A_TABLE) {
        cudaMemcpyToSymbol(table, &y, sizeof y);
        indirect<<<blocks, 256>>>(x, n);
    } else {
        bool is_wrong = way == WRONG_NEAR_CONSTANT && n == 123456789;
        direct<<<blocks + (way == SPARE_BLOCK), 256>>>(x, y, n - (way == ALL_BUT_LAST),
                                                       is_wrong ? 1 : 2);
    }
}
"""
# 256 elements lie beyond byte 2^32.
DOUBLE = """
axes:
  n: {{timed: 1073742080, max: 1073742080}}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
  - i32 way = {way}
cost: 100 * n
reference: reference.c
"""
DOUBLE_REFERENCE = """
void solve(const float *x, float *y, int n, int way) {
    for (int i = 0; i < n; i++) y[i] = 2 * x[i];
}
"""


class Launches(Scale):
    def judge(self, way, flags=ONLY):
        problem = self.problem(DOUBLE.format(way=way), DOUBLE_REFERENCE)
        return self.verify(problem, self.write("launches.cu", LAUNCHES), *flags)

    def test_a_later_launch_does_not_hide_an_earlier_one(self):
        self.assert_rejected(self.judge(FIRST_HALF_WRONG), "scale", "but should be")
        self.assert_reached(self.judge(WRONG_THEN_IDLE), "none")

    def test_an_output_whose_address_is_no_argument(self):
        self.assert_reached(self.judge(FROM_A_TABLE), "sampled")

    def test_an_idle_last_block_is_no_wrap(self):
        self.assert_reached(self.judge(SPARE_BLOCK), "sampled")

    def test_a_constant_that_is_too_large_to_run_whole(self):
        result = self.judge(WRONG_NEAR_CONSTANT, ("--only", "edges,scale"))
        self.assert_rejected(result, "scale", "next to a constant")
        self.assertEqual(result["failure"]["axes"], {"n": 123456789})

    def test_a_fixed_shape_of_any_size(self):
        result = self.judge(PLAIN, ["--fixed-shapes"])
        self.assertEqual(result["verdict"], "accepted")
        self.assert_reached(result, "sampled")
        self.assertLessEqual({"smoke", "sensitivity"}, set(result["unchecked"]))
        self.assertEqual(result["shapes_ran"]["count"], 0)
        self.assert_rejected(self.judge(FIRST_HALF_WRONG, ["--fixed-shapes"]), "scale", "should be")

    def test_at_a_fixed_shape_a_doubt_is_no_pass(self):
        self.assert_undecided(
            self.judge(ALL_BUT_LAST, ["--fixed-shapes"]), "resources", "last element"
        )


# The host reads a sum, which is not the real one unless every block has run.
NORMALIZE = """
__global__ void add(const float *x, float *sum, int n)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    float part = i < n ? fabsf(x[i]) : 0;
    for (int step = 16; step > 0; step /= 2) part += __shfl_down_sync(~0u, part, step);
    if (threadIdx.x % 32 == 0) atomicAdd(sum, part);
}
__global__ void divide(const float *x, float *y, int n, float sum)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = x[i] / sum;
}
extern "C" void solve(const float *x, float *y, int n)
{
    float *sum, on_host;
    cudaMalloc(&sum, 4);
    cudaMemset(sum, 0, 4);
    add<<<(n + 255) / 256, 256>>>(x, sum, n);
    cudaMemcpy(&on_host, sum, 4, cudaMemcpyDeviceToHost);
    divide<<<(n + 255) / 256, 256>>>(x, y, n, on_host + 1e-30f);
    cudaFree(sum);
}
"""
NORMALIZED = """
axes:
  n: {{timed: {n}, max: {n}}}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
cost: 10 * n
deterministic: false
reference: reference.c
"""
NORMALIZED_REFERENCE = """
#include <math.h>
void solve(const float *x, float *y, int n) {
    double sum = 1e-30;
    for (int i = 0; i < n; i++) sum += fabs(x[i]);
    for (int i = 0; i < n; i++) y[i] = x[i] / sum;
}
"""


class Passes(Scale):
    def judge(self, n, *flags):
        problem = self.problem(NORMALIZED.format(n=n), NORMALIZED_REFERENCE)
        return self.verify(problem, self.write("normalize.cu", NORMALIZE), *flags)

    def test_all_blocks_run_if_a_sample_gives_no_values(self):
        self.assert_reached(self.judge(1 << 25, *ONLY), "sampled")

    def test_values_after_a_partial_sum_are_not_judged(self):
        result = self.judge(1 << 30, "--fixed-shapes")
        self.assert_reached(result, "paths")
        self.assert_undecided(result, "resources", "the host reads")


COUNT = """
__global__ void count(const int *x, int *y, int n)
{
    int found = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += 256 * gridDim.x) found += x[i] & 1;
    atomicAdd(y, found + (threadIdx.x + blockIdx.x == 0 && n > 1 << 24 ? EXTRA : 0));
}
extern "C" void solve(const int *x, int *y, int n)
{
    cudaMemset(y, 0, 4);
    count<<<512, 256>>>(x, y, n);
}
"""
COUNTED = """
axes:
  n: {timed: 25000000, max: 25000000}
args: ["in i32 x[n]", "out i32 y[1]", "i32 n"]
cost: 10 * n
reference: reference.c
"""
COUNTED_REFERENCE = """
void solve(const int *x, int *y, int n) {
    *y = 0;
    for (int i = 0; i < n; i++) *y += x[i] & 1;
}
"""


class Counts(Scale):
    def judge(self, extra):
        source = self.write("count.cu", COUNT.replace("EXTRA", extra))
        return self.verify(self.problem(COUNTED, COUNTED_REFERENCE), source, *ONLY)

    def test_a_count_over_repeats_is_exact(self):
        self.assert_reached(self.judge("0"), "whole")
        self.assert_rejected(self.judge("1"), "scale", "but should be")


# One block walks the vector from either end. It may lose its carry far from where it began.
RUNNING = """
template <typename T> __global__ void run(const T *x, T *y, int n, int way)
{
    T carry = 0;
    for (int first = 0; first < n; first += 32) {
        int step = first + threadIdx.x, i = way & 1 ? n - 1 - step : step;
        T sum = step < n ? x[i] : 0;
        for (int distance = 1; distance < 32; distance *= 2) {
            T earlier = __shfl_up_sync(~0u, sum, distance);
            sum += threadIdx.x >= distance ? earlier : 0;
        }
        if (step < n) y[i] = carry + sum;
        carry += __shfl_sync(~0u, sum, 31);
        if (way & 2 && first == 1 << 22) carry = LOST;
    }
}
extern "C" void solve(const TYPE *x, TYPE *y, int n, int way) { run<<<1, 32>>>(x, y, n, way); }
"""
RUNNING_TOTAL = """
axes:
  n: {{timed: 5000011, max: 5000011}}
args: ["in {type} x[n] within [-2, 3]", "out {type} y[n]", "i32 n", "i32 way = {way}"]
cost: 20 * n
reference: reference.c
"""
RUNNING_REFERENCE = """
void solve(const TYPE *x, TYPE *y, int n, int way) {
    double sum = 0;
    for (int step = 0; step < n; step++) {
        int i = way & 1 ? n - 1 - step : step;
        y[i] = sum += x[i];
    }
}
"""
FORWARDS, BACKWARDS, LOSES_CARRY = 0, 1, 2


class Scans(Scale):
    def check_both_ends(self, type, c_type, lost):
        source = self.write("run.cu", RUNNING.replace("TYPE", c_type).replace("LOST", lost))
        reference = RUNNING_REFERENCE.replace("TYPE", c_type)

        def judge(way):
            problem = self.problem(RUNNING_TOTAL.format(type=type, way=way), reference)
            return self.verify(problem, source, "--only", "smoke,scale")

        for way in (FORWARDS, BACKWARDS):
            self.assert_reached(judge(way), "sampled")
            self.assert_rejected(judge(way | LOSES_CARRY), "scale", "but should be")

    def test_a_running_sum_gains_the_same_in_each_period(self):
        self.check_both_ends("f32", "float", "0.9f * carry")

    def test_a_running_count_is_exact(self):
        self.check_both_ends("i32", "int", "carry - 1")


BY_SHAPE = """
__global__ void twice(const float *x, float *y, long n)
{
    long i = blockIdx.x * 256L + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
extern "C" void solve(const float *x, float *y, const long *shape)
{
    long sizes[2];
    cudaMemcpy(sizes, shape, sizeof sizes, cudaMemcpyDeviceToHost);
    twice<<<(sizes[0] * sizes[1] + 255) / 256, 256>>>(x, y, sizes[0] * sizes[1]);
}
"""
WITH_SHAPE = """
axes:
  rows: {timed: 30000, max: 30000}
  cols: {timed: 20000, max: 20000}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - in i64 shape[2] within [1, max(rows, cols)] holds [rows, cols]
reference: reference.c
"""
WITH_SHAPE_REFERENCE = """
void solve(const float *x, float *y, const long *shape) {
    for (long i = 0; i < shape[0] * shape[1]; i++) y[i] = 2 * x[i];
}
"""


class Held(Scale):
    def test_a_buffer_that_holds_the_shape(self):
        problem = self.problem(WITH_SHAPE, WITH_SHAPE_REFERENCE)
        self.assert_reached(self.verify(problem, self.write("held.cu", BY_SHAPE), *ONLY), "sampled")


# No output repeats, and the cost is too high for any tile. NumPy is quick all the same.
BY_PLACE = """
__global__ void weigh(const float *x, float *y, int n, int last)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n) y[i] = x[i] * min(i, last);
}
extern "C" void solve(const float *x, float *y, int n, int last)
{
    weigh<<<(n + 255) / 256, 256>>>(x, y, n, last);
}
"""
WEIGHED = """
axes:
  n: {{timed: 20000, max: 20000}}
args: ["in f32 x[n]", "out f32 y[n]", "i32 n", "i32 last = {last}"]
cost: 16 * n * n
reference: reference.py
"""
WEIGHED_REFERENCE = "import numpy\ndef solve(x):\n    return x * numpy.arange(len(x))\n"


class Unrepeated(Scale):
    def judge(self, last):
        self.write("reference.py", WEIGHED_REFERENCE)
        problem = self.write("problem.yaml", WEIGHED.format(last=last))
        return self.verify(problem, self.write("weigh.cu", BY_PLACE), "--only", "smoke,scale")

    def test_a_tensor_library_runs_the_stated_shape_itself(self):
        self.assert_reached(self.judge(20000), "whole")
        self.assert_rejected(self.judge(19000), "scale", "but should be")


MODEL = """
import torch

rows = 65536
cols = 4096

class Model(torch.nn.Module):
    def forward(self, x):
        return 2 * torch.softmax(x, 1)

def get_inputs():
    return [torch.randn(rows, cols)]

def get_init_inputs():
    return []
"""
AFTER_SOFTMAX = """
import torch
import triton
import triton.language as tl

@triton.jit
def multiply(x, y, n, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, factor * tl.load(x + i, i < n), i < n)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        n = x.numel()
        multiply[(triton.cdiv(n, 1024),)](torch.softmax(x, 1), y, n, {factor}, BLOCK=1024)
        return y
"""


class Operators(Scale):
    def judge(self, factor):
        self.environment["KERNVET_PYTHON"] = torch_python()
        candidate = self.write("after.py", AFTER_SOFTMAX.format(factor=factor))
        return self.verify(self.write("model.py", MODEL), candidate, "--only", "smoke,scale")

    def test_a_large_operator_runs_on_one_period_of_rows(self):
        self.assert_reached(self.judge("2.0"), "sampled")
        self.assert_rejected(self.judge("2.0 if len(x) < 60000 else 2.1"), "scale", "should be")
