"""Buffers of fp8, fp4 and e8m0: honest kernels are accepted, and slightly wrong ones are not."""

from support import Test, torch_python

# Written from the formats' definitions, by search, so as to share nothing with kernvet's own.
FORMATS = """
#include <math.h>
typedef unsigned char byte;
static double magnitude(int code, int fraction, int bias) {
    int exponent = code >> fraction, rest = code & ((1 << fraction) - 1);
    return exponent ? ldexp(rest + (1 << fraction), exponent - bias - fraction)
                    : ldexp(rest, 1 - bias - fraction);
}
static int nearest(double size, int fraction, int bias, int top) {
    int code = 0;
    for (int step = 64; step; step /= 2)
        if (code + step <= top && magnitude(code + step, fraction, bias) <= size) code += step;
    double middle = (magnitude(code, fraction, bias) + magnitude(code + 1, fraction, bias)) / 2;
    return code + (code < top && (UP));
}
static float from_e4m3(byte b) { return magnitude(b & 127, 3, 7) * (b & 128 ? -1 : 1); }
static float from_e5m2(byte b) { return magnitude(b & 127, 2, 15) * (b & 128 ? -1 : 1); }
static byte to_e4m3(double x) { return nearest(fabs(x), 3, 7, 126) | (x < 0) << 7; }
static float from_e2m1(int b) { return magnitude(b & 7, 1, 1) * (b & 8 ? -1 : 1); }
static byte to_e2m1(double x) { return nearest(fabs(x), 1, 1, 7) | (x < 0) << 3; }
"""
TO_EVEN = "size > middle || (size == middle && code % 2)"

PRODUCT = """
axes:
  m: {timed: 8, max: 16}
  k: {timed: 64, max: 128}
args:
  - in f8e4m3 a[m, k]
  - in f8e5m2 x[k]
  - in e8m0 scale[m]
  - out f32 y[m]
  - i32 m
  - i32 k
reference: reference.c
"""

ROWS = """
axes:
  m: {timed: 8, max: 16}
  k: {timed: 64, max: 128}
args:
  - in f32 x[m, k]
  - out f8e4m3 q[m, k]
  - out f32 scale[m]
  - i32 m
  - i32 k
reference: reference.c
"""

BLOCKS = """
axes:
  n: {timed: 256, max: 1024, multiple: 32}
args:
  - in f32 x[n]
  - out f4e2m1 q[n]
  - out e8m0 scale[n / 32]
  - i32 n
reference: reference.c
"""

PAIRS = """
axes:
  m: {timed: 8, max: 16}
  k: {timed: 64, max: 128, multiple: 2}
args:
  - in f4e2m1 q[m, k] strides [k + 6, 1] offset 2
  - in f8e4m3 scale[m]
  - out f32 y[m, k]
  - i32 m
  - i32 k
reference: reference.c
"""


def source(text, up=TO_EVEN):
    return FORMATS.replace("UP", up) + text


def product(sum_type="float", end="k", bias=127, factor=1):
    return source(f"""void solve(byte *a, byte *x, byte *scale, float *y, int m, int k) {{
        for (int i = 0; i < m; i++) {{
            {sum_type} sum = 0;
            for (int j = 0; j < {end}; j++) sum += from_e4m3(a[i * k + j]) * from_e5m2(x[j]);
            y[i] = ldexp(sum, scale[i] - {bias}) * {factor};
        }}
    }}""")


def rows(scaled="x[j] * (1 / s)", end="k", up=TO_EVEN):
    text = f"""void solve(float *x, byte *q, float *scale, int m, int k) {{
        for (int i = 0; i < m; i++, x += k, q += k) {{
            float most = 1e-12f;
            for (int j = 0; j < k; j++) most = fmaxf(most, fabsf(x[j]));
            float s = scale[i] = most / 448;
            for (int j = 0; j < {end}; j++) q[j] = to_e4m3({scaled});
        }}
    }}"""
    return source(text, up)


def blocks(exponent="floorf(log2f(most)) - 2", first=0, up=TO_EVEN):
    text = f"""void solve(float *x, byte *q, byte *scale, int n) {{
        for (int i = 0; i < n / 32; i++, x += 32, q += 16) {{
            float most = 1e-12f;
            for (int j = 0; j < 32; j++) most = fmaxf(most, fabsf(x[j]));
            int e = {exponent};
            scale[i] = e + 127;
            for (int j = 0; j < 16; j++)
                q[j] = to_e2m1(ldexp(x[2 * j + {first}], -e)) |
                       to_e2m1(ldexp(x[2 * j + 1 - {first}], -e)) << 4;
        }}
    }}"""
    return source(text, up)


class Quantised(Test):
    def judge(self, problem, text, name="candidate.c", *flags):
        return self.verify(problem, self.write(name, text), *flags)

    def assert_wrong(self, result, kinds=("wrong_value", "imprecise")):
        self.assertEqual(result["verdict"], "rejected", result["undecided"])
        self.assertIn(result["failure"]["kind"], kinds, result["failure"])

    def test_a_product_is_held_to_its_sums_and_not_to_its_inputs(self):
        problem = self.problem(PRODUCT, product("double"))
        self.assert_accepted(self.judge(problem, product()))
        for fault in ({"end": "(k > 40 ? k - 1 : k)"}, {"bias": 128}, {"factor": 1.01}):
            with self.subTest(fault):
                self.assert_wrong(self.judge(problem, product(**fault)))

    def test_a_quantiser_may_differ_only_beside_a_boundary(self):
        problem = self.problem(ROWS, rows("(double)x[j] / most * 448"))
        self.assert_accepted(self.judge(problem, rows()))
        last_is_off = "x[j] / s * (j == 40 ? 1.05f : 1)"
        for fault in ({"up": "0"}, {"scaled": "x[j] / s * 0.995f"}, {"scaled": last_is_off}):
            with self.subTest(fault):
                self.assert_wrong(self.judge(problem, rows(**fault)))
        self.assert_wrong(self.judge(problem, rows(end="(k + 1) / 2")), ["unwritten"])

    def test_fp4_with_block_scales(self):
        problem = self.problem(BLOCKS, blocks("ilogb(most) - 2"))
        self.assert_accepted(self.judge(problem, blocks()))
        for fault in ({"exponent": "ceilf(log2f(most / 6))"}, {"first": 1}, {"up": "0"}):
            with self.subTest(fault):
                self.assert_wrong(self.judge(problem, blocks(**fault)))

    def test_another_rule_for_ties_is_warned_of(self):
        problem = self.problem(BLOCKS, blocks())
        result = self.judge(problem, blocks(up="size >= middle"))
        self.assert_accepted(result)
        self.assertIn("rounds a tie the other way", str(self.check(result, "adversarial")))

    def test_packed_rows_with_gaps_reach_the_virtual_gpu(self):
        reference = """void solve(byte *q, byte *scale, float *y, int m, int k) {
            for (int i = 0; i < m * k; i++)
                y[i] = from_e2m1(q[(i + i / k * 6) / 2] >> i % 2 * 4) * from_e4m3(scale[i / k]);
        }"""
        kernel = """#include <cuda_fp8.h>
            __global__ void kernel(unsigned char *q, __nv_fp8_e4m3 *scale, float *y, int k) {
                int row = blockIdx.x, j = threadIdx.x;
                int code = q[row * (k / 2 + 3) + j / 2] >> j % 2 * 4;
                float size = (0xc8643210u >> (code & 7) * 4 & 15) / 2.0f;
                y[row * k + j] = (code & 8 ? -size : size) * (float)scale[row];
            }
            extern "C" void solve(unsigned char *q, __nv_fp8_e4m3 *scale, float *y, int m, int k) {
                kernel<<<m, k>>>(q, scale, y, k);
            }"""
        self.assert_accepted(self.judge(self.problem(PAIRS, source(reference)), kernel, "c.cu"))

    def test_python_gets_values_as_a_reference_and_bits_as_a_candidate(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        self.write(
            "reference.py",
            """
            import torch
            def solve(x):
                blocks = x.view(-1, 32)
                scale = 2 ** (blocks.abs().amax(1).clamp(min=1e-12).log2().floor() - 2)
                return (blocks / scale[:, None]).flatten(), scale
            """,
        )
        problem = self.write("problem.yaml", BLOCKS.replace("reference.c", "reference.py"))
        self.assert_accepted(self.judge(problem, blocks()))
        candidate = """
            import torch
            def solve(q, scale, y):
                assert (q.dtype, scale.dtype) == (torch.float4_e2m1fn_x2, torch.float8_e4m3fn)
                codes = torch.stack([q.view(torch.uint8) & 15, q.view(torch.uint8) >> 4], 2).long()
                sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[codes & 7]
                y.copy_(sizes.where(codes < 8, -sizes).flatten(1) * scale.float()[:, None])
            """
        self.write("reference.py", "import torch\ndef solve(q, scale): return q * scale[:, None]")
        dense = PAIRS.replace(" strides [k + 6, 1] offset 2", "")
        problem = self.write("problem.yaml", dense.replace("reference.c", "reference.py"))
        self.assert_accepted(self.judge(problem, candidate, "c.py", "--device", "cpu"))

    def test_what_the_types_cannot_be_is_named(self):
        for old, new, message in (
            ("q[n]", "q[n + 1]", "a byte holds two elements"),
            ("i32 n", "f8e4m3 alpha = 1", "only a buffer can be f8e4m3"),
        ):
            run = self.kernvet("lint", self.problem(BLOCKS.replace(old, new), blocks()))
            self.assertEqual(run.returncode, 2, run.stdout)
            self.assertIn(message, run.stderr)
