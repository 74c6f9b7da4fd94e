"""Narrow outputs are judged as a whole, and a verdict says how large the errors were."""

from support import DOUBLE, Test, c_double

PRODUCT = """
axes:
  n: {timed: 4096, max: 16384}
args:
  - in f16 a[n]
  - in f16 b[n]
  - out f16 y[COUNT]
  - i32 n
reference: reference.c
"""

SIGNATURE = "void solve(const _Float16 *a, const _Float16 *b, _Float16 *y, int n)"
TRUNCATE = """static float truncate(float v) {
    union { float f; unsigned u; } x = {v}; x.u &= ~0x1fffu; return x.f; }
"""
FEW_CHECKS = "--only=smoke,shapes"


def product(result):
    return f"""{TRUNCATE}{SIGNATURE} {{
        for (int i = 0; i < n; i++) {{ float v = (float)a[i] * b[i]; y[i] = {result}; }} }}"""


def dot(result):
    return f"""{TRUNCATE}{SIGNATURE} {{
        double v = 0; for (int i = 0; i < n; i++) v += (double)a[i] * b[i]; *y = {result}; }}"""


class WholeOutputs(Test):
    def narrow(self, kernel, result, *flags):
        text = PRODUCT.replace("COUNT", "n" if kernel is product else "1")
        problem = self.problem(text, kernel("v"))
        return self.verify(problem, self.write("c.c", kernel(result)), *flags)

    def test_a_scale_that_each_element_would_allow_is_found(self):
        for kernel in (product, dot):
            result = self.narrow(kernel, "v * 1.002f", FEW_CHECKS)
            self.assert_rejected(result, "smoke", "% too large as a whole")
            self.assertEqual(result["failure"]["kind"], "imprecise")

    def test_noise_without_bias_is_found(self):
        result = self.narrow(product, "v * (i % 2 ? 1.0025f : 0.9975f)", FEW_CHECKS)
        self.assert_rejected(result, "smoke", "(RMS) as a whole")

    def test_faults_that_the_sums_cannot_see_are_found_in_single_elements(self):
        hostile = self.narrow(product, "v * (v > 500 ? 1.012f : 1)", "--only=adversarial")
        self.assertEqual(hostile["failure"]["check"], "adversarial")
        problem = self.problem(PRODUCT.replace("COUNT", "n"), product("v < 0 ? 0 : v"))
        leaky = self.write("c.c", product("v < 0 ? 0.0003f * v : v"))
        self.assert_rejected(self.verify(problem, leaky, FEW_CHECKS), "smoke")

    def test_truncation_is_honest_and_its_error_is_told(self):
        self.assert_accepted(self.narrow(dot, "truncate(v)"))
        result = self.narrow(product, "truncate(v)")
        self.assert_accepted(result)
        seen = result["bound"]["seen"]
        self.assertAlmostEqual(seen["scale_error"], -0.00035, delta=0.0001)
        self.assertLess(seen["rms_error"], seen["rms_allowed"])
        self.assertLess(seen["rms_allowed"], 0.002)


class SizesOfErrors(Test):
    def elementwise(self, reference, candidate, *flags, shrink=False):
        problem = self.problem(DOUBLE, c_double(f"double v = x[i]; y[i] = {reference};"))
        source = self.write("c.c", c_double(f"float v = x[i]; y[i] = {candidate};"))
        return self.verify(problem, source, *flags, shrink=shrink)

    def test_an_approximation_is_imprecise_and_its_tolerance_passes(self):
        sides = (
            "0.5 * v * erfc(-v / sqrt(2))",
            "0.5f * v * (1 + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)))",
        )
        failure = self.elementwise(*sides, shrink=True)["failure"]
        self.assertEqual(failure["kind"], "imprecise")
        self.assertAlmostEqual(failure["worst_error"], 4.7e-4, delta=1e-5)
        self.assertIn("the worst error seen is 0.00047", failure["message"])
        quick = self.elementwise(*sides)["failure"]
        self.assertAlmostEqual(quick["worst_error"], 4.7e-4, delta=1e-5)
        declared = [f"--declare=tolerance.{k}={v}" for k, v in failure["tolerance"].items()]
        self.assert_accepted(self.elementwise(*sides, *declared))

    def test_other_faults_have_other_kinds(self):
        for candidate, kind in [("3 * v", "wrong_value"), ("i ? 2 * v : y[i]", "unwritten")]:
            failure = self.elementwise("2 * v", candidate, shrink=True)["failure"]
            self.assertEqual(failure["kind"], kind)
            self.assertNotIn("tolerance", failure)

    def test_a_marginal_excess_on_hostile_values_is_a_warning(self):
        candidate = "2 * v * (fabsf(v) > 40 ? 1 + {}f : 1)"
        result = self.elementwise("2 * v", candidate.format("0x1p-19"))
        self.assert_accepted(result)
        self.assertIn("but never clearly more", self.check(result, "adversarial")["message"])
        self.assert_rejected(self.elementwise("2 * v", candidate.format("0x1p-16")), "adversarial")

    def test_a_hint_that_would_not_pass_is_not_given(self):
        halves = "(float)(_Float16)v * 2"
        failure = self.elementwise("2 * v", halves, shrink=True)["failure"]
        declare = failure["counterexample"]["declare"]
        self.assert_accepted(
            self.elementwise("2 * v", halves, *(f"--declare={d}" for d in declare))
        )
        also_wrong = self.elementwise("2 * v", f"n == 12345 ? 0 : {halves}", shrink=True)
        self.assertEqual(also_wrong["failure"]["counterexample"]["declare"], [])


class Overflow(Test):
    def test_an_honest_intermediate_may_overflow(self):
        def kernel(real):
            return c_double(
                f"{real} p = x[i] * x[i]; p *= p; p *= p; p *= p; y[i] = log(1 + p) + x[i];"
            )

        problem = self.problem(DOUBLE, kernel("double"))
        result = self.verify(problem, self.write("c.c", kernel("float")))
        self.assert_accepted(result)
        self.assertGreater(self.check(result, "adversarial")["void_cases"], 0)

    def test_an_exponential_must_still_be_kept_in_range(self):
        problem = self.problem(DOUBLE, c_double("double e = exp(x[i] / 30.); y[i] = e / (1 + e);"))
        naive = self.write("c.c", c_double("float e = expf(x[i] / 30); y[i] = e / (1 + e);"))
        self.assert_rejected(self.verify(problem, naive), "adversarial", "nan")
