"""Stated shapes that are too large to run whole: what is found there, and how it is told."""

import json
import os
import pty
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from support import KERNVET, ROOT, Test, c_double, torch_python

sys.path.insert(0, str(ROOT / "python"))

import kernvet  # noqa: E402
from kernvet.testing import assert_verified  # noqa: E402

ONLY = ("--only", "smoke,scale")

# One source has every fault, so that it is compiled once. All are right at small shapes.
HONEST, CAPPED_GRID, SIGNED_INDEX, UNSIGNED_INDEX, HALF_WHEN_LARGE, ROWS_ON_Y = range(6)
SIGNED_BYTES, UNSIGNED_BYTES = range(6, 8)
TRIPLE = """
#include <cuda_fp16.h>
enum { HONEST, CAPPED_GRID, SIGNED_INDEX, UNSIGNED_INDEX, HALF_WHEN_LARGE, ROWS_ON_Y,
       SIGNED_BYTES, UNSIGNED_BYTES };

__global__ void triple(const float *x, float *y, int cols, int fault, bool narrows)
{
    unsigned row = blockIdx.x + blockIdx.y;
    long long base = (long long)row * cols;
    if (fault == SIGNED_INDEX) base = (int)base;
    if (fault == UNSIGNED_INDEX) base = (unsigned)base;
    if (fault == SIGNED_BYTES) base = (int)(4 * base) / 4;
    if (fault == UNSIGNED_BYTES) base = (unsigned)(4 * base) / 4;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) {
        float value = x[base + c];
        y[base + c] = 3 * (narrows ? __half2float(__float2half(value)) : value);
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols, int fault)
{
    dim3 grid(fault == CAPPED_GRID && rows > 65535 ? 65535 : rows);
    if (fault == ROWS_ON_Y) grid = dim3(1, rows);
    triple<<<grid, 128>>>(x, y, cols, fault, fault == HALF_WHEN_LARGE && rows >= 50000);
}
"""
TRIPLE_PROBLEM = """
axes:
  rows: {{timed: {rows}, max: 80000}}
  cols: {{timed: {cols}, max: 65536}}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
  - i32 fault = {fault}
cost: 1000 * rows * cols
reference: reference.c
"""
TRIPLE_REFERENCE = """
void solve(const float *x, float *y, int rows, int cols, int fault) {
    for (long i = 0; i < (long)rows * cols; i++) y[i] = 3 * x[i];
}
"""
STATED = {"rows": 80000, "cols": 65536}


def only_shape(axes, how):
    return [{"axes": axes, "how": how}]


def line_of(text, source):
    return source[: source.index(text)].count("\n") + 1


class Sampled(Test):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

    def setUp(self):
        super().setUp()
        self.folder = self.shared  # a build is cached for the same paths

    def triple(self, fault, flags=ONLY, axes=STATED):
        problem = self.problem(TRIPLE_PROBLEM.format(fault=fault, **axes), TRIPLE_REFERENCE)
        return self.verify(problem, self.write("triple.cu", TRIPLE), *flags)

    def assert_found(self, result, kind, message):
        self.assert_rejected(result, "scale", message)
        self.assertEqual((result["failure"]["kind"], result["failure"]["axes"]), (kind, STATED))

    def test_an_honest_kernel_over_more_than_2_to_the_32_elements(self):
        result = self.triple(HONEST)
        self.assertEqual(self.check(result, "scale")["status"], "pass", result["failure"])
        self.assertGreater(self.check(result, "scale")["elements"], 100000)
        self.assertEqual(result["stated_shapes"], only_shape(STATED, "sampled"))
        self.assertFalse({"timed_shape", "timed_shape_values"} & set(result["unchecked"]))

    def test_a_capped_grid(self):
        result = self.triple(CAPPED_GRID)
        self.assert_found(result, "unwritten", "part of y is never written")

    def test_a_signed_index_that_wraps(self):
        result = self.triple(SIGNED_INDEX)
        self.assert_found(result, "index_overflow", "2^31 elements from rows=32769 cols=65536 on")
        self.assertEqual(result["failure"]["line"], line_of("x[base + c]", TRIPLE))

    def test_an_unsigned_index_that_wraps_within_bounds(self):
        result = self.triple(UNSIGNED_INDEX)
        self.assert_found(result, "index_overflow", "a 32-bit index wraps")
        self.assertIn("2^32 elements from rows=65537 cols=65536 on", result["failure"]["message"])
        self.assertEqual(result["failure"]["line"], line_of("y[base + c]", TRIPLE))

    def test_a_byte_offset_wraps_sooner(self):
        for fault, limit, rows in ((SIGNED_BYTES, 31, 8193), (UNSIGNED_BYTES, 32, 16385)):
            message = f"2^{limit} bytes from rows={rows} cols=65536 on"
            self.assert_found(self.triple(fault), "index_overflow", message)

    def test_a_switch_to_f16(self):
        self.assert_found(self.triple(HALF_WHEN_LARGE), "imprecise", "but should be")

    def test_a_grid_beyond_its_limit(self):
        self.assert_found(self.triple(ROWS_ON_Y), "launch", "80000")

    def test_a_fault_at_the_largest_corner_alone(self):
        small = {"rows": 8, "cols": 64}
        result = self.triple(SIGNED_INDEX, ("--only", "smoke,shapes,scale"), small)
        self.assert_found(result, "index_overflow", "at the largest shape")
        self.assertEqual(result["stated_shapes"], only_shape(small, "whole"))


# One row is spoilt and then mended. From 50,000 rows on it may not be, and no new statement runs.
MENDED, BY_A_BRANCH, BY_A_SELECT = range(3)
MENDING = """
__global__ void triple(const float *x, float *y, int rows, int cols, int reread, int subtract)
{
    float bump = fmaxf(0, 1 - fabsf(blockIdx.x - 31337.0f));
    for (int c = threadIdx.x; c < cols; c += blockDim.x) {
        size_t i = (size_t)blockIdx.x * cols + c;
        float value = x[i] * (1 + bump);
        if (rows < reread) value = __ldcs(x + i);
        y[i] = 3 * value / (1 + (rows < subtract ? bump : 0));
    }
}

extern "C" void solve(const float *x, float *y, int rows, int cols, int fault)
{
    int reread[] = {1 << 30, 50000, 0}, subtract[] = {0, 0, 50000};
    triple<<<rows, 32>>>(x, y, rows, cols, reread[fault], subtract[fault]);
}
"""


class Forks(Test):
    def test_a_new_way_gets_a_witness(self):
        source = self.write("mending.cu", MENDING)
        for fault in (MENDED, BY_A_BRANCH, BY_A_SELECT):
            text = TRIPLE_PROBLEM.format(fault=fault, **STATED)
            result = self.verify(self.problem(text, TRIPLE_REFERENCE), source, *ONLY)
            if fault == MENDED:
                self.assertIsNone(result["failure"])
                self.assertEqual(result["stated_shapes"], only_shape(STATED, "sampled"))
            else:
                self.assert_rejected(result, "scale", "code that smaller shapes did not select")
                self.assertIn("y[31337, ", result["failure"]["message"])
                self.assertLess(result["failure"]["axes"]["cols"], 1024)


SUM = """
__global__ void add(const float *x, float *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = i < n ? x[i] : 0;
    for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
    if (threadIdx.x % 32 == 0) atomicAdd(y, sum);
}

extern "C" void solve(const float *x, float *y, int n)
{
    cudaMemset(y, 0, sizeof *y);
    add<<<(n + 255) / 256, 256>>>(x, y, n);
}
"""
SUM_PROBLEM = """
axes:
  n: {timed: 1073741824, max: 1073741824}
args:
  - in f32 x[n]
  - out f32 y[1]
  - i32 n
cost: 1000 * n
reference: reference.c
"""
SUM_REFERENCE = """
void solve(const float *x, float *y, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    *y = sum;
}
"""


class Paths(Test):
    def test_a_sum_over_all_blocks_has_no_value_to_compare(self):
        problem = self.problem(SUM_PROBLEM, SUM_REFERENCE)
        result = self.verify(problem, self.write("sum.cu", SUM), *ONLY)
        self.assertEqual(self.check(result, "scale")["status"], "pass", result["failure"])
        self.assertEqual(result["stated_shapes"], only_shape({"n": 1 << 30}, "paths"))
        self.assertIn("timed_shape_values", result["unchecked"])
        self.assertNotIn("timed_shape", result["unchecked"])


# A high `cost` makes a small shape count as a large one.
DEAR_DOUBLE = """
axes:
  n: {{timed: 20000, max: 20000}}
args:
  - in f32 x[n]
  - out f32 y[n]
  - i32 n
cost: {cost} * n
reference: reference.c
"""
FOR_THE_PROCESSOR, FOR_NOTHING = DEAR_DOUBLE.format(cost=10000), DEAR_DOUBLE.format(cost=60000)


class OnTheProcessor(Test):
    def test_c_runs_whole_against_a_tile(self):
        problem = self.problem(FOR_THE_PROCESSOR)
        result = self.verify(problem, self.write("right.c", c_double()), *ONLY)
        self.assertEqual(result["stated_shapes"], only_shape({"n": 20000}, "whole"))
        self.assertEqual(self.check(result, "scale")["elements"], 20000)
        wrong = self.write("wrong.c", c_double(after="if (n > 17000) y[17000] += 1;"))
        self.assert_rejected(self.verify(problem, wrong, *ONLY), "scale", "y[17000] is ")

    def test_a_terminal_shows_that_a_long_case_goes_on(self):
        slow = self.write("slow.c", c_double(before="if (n == 20000) sleep(2);"))
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        command = [KERNVET, "verify", self.problem(FOR_THE_PROCESSOR), slow, *ONLY]
        subprocess.run(command, stdout=theirs, env=self.environment | {"TERM": "xterm"})
        self.assertRegex(os.read(ours, 1 << 16).decode(), r"scale +case 1 \(\d+ s\)")


class Clock(Test):
    """A replay is told what the clock said, so it can stand for a slow machine."""

    def on_both_machines(self, cost, too_slow):
        problem = self.problem(DEAR_DOUBLE.format(cost=cost))
        fast = self.verify(problem, self.write("right.c", c_double()), "--only", "shapes,scale")
        plan = {"plan": [[fitting, 1] for fitting in too_slow]}
        record = self.write("slow.json", json.dumps(fast | {"replay": fast["replay"] | plan}))
        return fast, json.loads(self.kernvet("replay", record, "--json", "-").stdout)

    def test_a_stated_shape_runs_though_it_was_shrunk_for_the_other_checks(self):
        fast, slow = self.on_both_machines(cost=1, too_slow=[0])
        self.assertIn("shrunk to n=10000", self.check(slow, "shapes")["message"])
        self.assertEqual(slow["stated_shapes"], only_shape({"n": 20000}, "whole"))
        self.assertEqual(slow["unchecked"], fast["unchecked"])

    def test_a_tile_that_the_clock_refuses_is_named(self):
        fast, slow = self.on_both_machines(cost=10000, too_slow=range(1000))
        self.assertNotIn("slow_cases", fast["unchecked"])
        self.assertIn("slow_cases", slow["unchecked"])


class Unreached(Test):
    def setUp(self):
        super().setUp()
        self.files = self.problem(FOR_NOTHING), self.write("right.c", c_double("y[i] = x[i] * 2;"))
        settings = self.environment | {"KERNVET_PROGRAM": str(KERNVET)}
        self.enterContext(mock.patch.dict(os.environ, settings))

    def test_it_is_undecided_and_earns_nothing(self):
        result = self.verify(*self.files)
        self.assert_undecided(result, "resources", "--accept-unchecked timed_shape")
        self.assertEqual(result["stated_shapes"], only_shape({"n": 20000}, "none"))
        self.assertEqual(kernvet.reward(result), 0)

    def test_it_is_accepted_on_request_and_still_listed(self):
        options = {"accept_unchecked": "timed_shape", "seed": 1}
        result = assert_verified(*self.files, **options)
        self.assertEqual(result.stated_shapes, (kernvet.StatedShape({"n": 20000}, "none"),))
        self.assertIn("timed_shape", result.unchecked)
        self.assertIn("the stated shape did not run: n=20000", result.report)
        with self.assertRaisesRegex(AssertionError, "reach is none, and not paths"):
            assert_verified(*self.files, reach="paths", **options)
        with self.assertRaisesRegex(kernvet.WrongCall, "timed_shape"):
            kernvet.verify(*self.files, accept_unchecked="races")

    def test_a_batch_goes_on_to_timing_which_runs_it_whole(self):
        job = {"id": 1, "problem": "problem.yaml", "candidate": "right.c", "seed": 1}
        manifest, results = self.write("jobs.jsonl", json.dumps(job)), self.folder / "out.jsonl"
        run = self.kernvet("batch", manifest, "--out", results, "--", "--budget", 0.05)
        self.assertIn("1 accepted: 1 timed; stated shape: whole 1\n", run.stdout)

    def test_optimize_begins_and_passes_the_flag_on(self):
        self.write("next.c", c_double("y[i] = x[i] + x[i];"))
        agent = f"echo '```'; cat '{self.folder}/next.c'; echo; echo '```'"
        call = ["optimize", *self.files, "--out", self.folder / "best.c", "--agent", agent]
        call += ["--rounds", 1, "--no-time", "--json", "-"]
        attempt = json.loads(self.kernvet(*call).stdout)["attempts"][0]
        self.assertEqual(attempt["outcome"], "undecided")
        run = json.loads(self.kernvet(*call, "--accept-unchecked", "timed_shape").stdout)
        self.assertEqual(run["attempts"][0]["note"], "accepted, not timed; stated shape: none")

    def test_mcp_takes_the_flag_from_its_user(self):
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        arguments = dict(zip(("problem", "candidate"), map(str, self.files), strict=True))
        requests = {"initialize": hello, "tools/call": {"name": "verify", "arguments": arguments}}
        command = [KERNVET, "mcp", "--", "--accept-unchecked", "timed_shape"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as server:
            for method, given in requests.items():
                request = {"jsonrpc": "2.0", "id": method, "method": method, "params": given}
                print(json.dumps(request), file=server.stdin, flush=True)
                answer = json.loads(server.stdout.readline())
        text = answer["result"]["content"][0]["text"]
        self.assertRegex(text, "^accepted, not timed; stated shape: none; unchecked: .*timed_shape")
        self.assertIn("\nthe stated shape did not run: n=20000\n", text)


MODEL = """
import torch

rows = 65536
cols = 4096

class Model(torch.nn.Module):
    def forward(self, x, scale):
        return x * torch.sigmoid(scale)

def get_inputs():
    return [torch.randn(rows, cols), torch.randn(cols)]

def get_init_inputs():
    return []
"""
GATED = """
import torch
import triton
import triton.language as tl

@triton.jit
def multiply(x, gate, y, cols, BLOCK: tl.constexpr):
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    i = tl.program_id(0).to(tl.int64) * cols + c
    tl.store(y + i, tl.load(x + i, c < cols) * tl.load(gate + c, c < cols), c < cols)

class ModelNew(torch.nn.Module):
    def forward(self, x, scale):
        gate = torch.sigmoid(scale)
        y = torch.empty_like(x)
        multiply[x.shape[0], triton.cdiv(x.shape[1], 1024)](x, gate, y, x.shape[1], BLOCK=1024)
        return y
"""


class Python(Test):
    def test_values_come_through_an_operator_before_the_kernel(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        result = self.verify(self.write("model.py", MODEL), self.write("gated.py", GATED), *ONLY)
        self.assertEqual(self.check(result, "scale")["status"], "pass", result["failure"])
        self.assertEqual(
            result["stated_shapes"], only_shape({"rows": 65536, "cols": 4096}, "sampled")
        )


class Told(Test):
    """What the other commands make of a result."""

    def result(self, *ways):
        stored = json.loads((ROOT / "tests/stored/results.jsonl").read_text().splitlines()[0])
        shapes = [{"axes": {"n": 10**9 + i}, "how": how} for i, how in enumerate(ways)]
        return stored | {"unchecked": []} | ({"stated_shapes": shapes} if ways else {})

    def report(self, result, flag):
        path = self.folder / "report.txt"
        run = self.kernvet("report", self.write("result.json", json.dumps(result)), flag, path)
        self.assertEqual(run.returncode, 0, run.stderr)
        return path.read_text()

    def test_every_report_has_each_shape(self):
        for flag in ("--out", "--junit", "--sarif"):
            with self.subTest(flag):
                text = self.report(self.result("whole", "sampled"), flag)
                self.assertIn("every value was checked at the stated shape: n=1000000000", text)
                self.assertIn("of the values was checked at the stated shape: n=1000000001", text)
                self.assertNotIn("stated shape", self.report(self.result(), flag))

    def test_an_export_has_them(self):
        result = self.result("paths") | {"id": 7}
        path = self.write("result.json", json.dumps(result))
        run = self.kernvet("export", path, "--format", "kernelbench", "--out", "-")
        summary = json.loads(run.stdout)["7"][0]["metadata"]["kernvet"]
        self.assertEqual(summary["stated_shapes"], result["stated_shapes"])

    def test_a_reward_may_demand_values(self):
        ways = ["none", "paths", "sampled", "whole"]
        results = [self.result("whole", how) for how in ways]
        self.assertEqual([kernvet.reward(each) for each in results], [1, 1, 1, 1])
        self.assertEqual([kernvet.reward(each, reach="sampled") for each in results], [0, 0, 1, 1])
        with self.assertRaisesRegex(ValueError, "none, paths, sampled, whole"):
            kernvet.reward(results[0], reach="values")

    def test_a_stored_result_has_the_reach_that_its_other_fields_give(self):
        self.assertEqual(kernvet.Result.from_json(self.result()).reach, "whole")
        shrunk = self.result() | {"timed_shape_ran": False, "unchecked": ["timed_shape"]}
        self.assertEqual(kernvet.Result.from_json(shrunk).reach, "none")

    def test_an_unknown_check_is_answered_with_the_names(self):
        run = self.kernvet("verify", "softmax", "fast.cu", "--only", "smoke,scales")
        self.assertEqual(run.returncode, 2)
        self.assertRegex(run.stderr, "cannot be 'scales'; the checks are build, smoke, .*, scale, ")
