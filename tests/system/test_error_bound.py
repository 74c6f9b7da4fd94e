"""The derived bound accepts honest arithmetic and refuses less, on problems of several kinds."""

from support import DOUBLE, Test, c_double

DOT = """
axes:
  rows: {timed: 16, max: 64}
  k: {timed: 512, max: 16384}
args:
  - in TYPE a[rows, k]
  - in TYPE b[k]
  - out TYPE y[rows]
  - i32 rows
  - i32 k
reference: reference.c
"""


def dot(element, total, product="(TOTAL)a[r * k + i] * b[i]"):
    return f"""typedef {total} TOTAL;
        void solve(const {element} *a, const {element} *b, {element} *y, int rows, int k) {{
            for (int r = 0; r < rows; r++) {{
                TOTAL sum = 0;
                for (int i = 0; i < k; i++) sum += {product};
                y[r] = sum;
            }}
        }}"""


# Keeps ten bits of the fraction.
AS_TF32 = "((union { unsigned u; float f; }){*(unsigned *)&a[r * k + i] & ~0x1fffu}).f * b[i]"


class ErrorBound(Test):
    def dot(self, kind, element, candidate, extra=""):
        problem = self.problem(DOT.replace("TYPE", kind) + extra, dot(element, "long double"))
        return self.verify(problem, self.write("c.c", candidate))

    def elementwise(self, reference, candidate, problem=DOUBLE):
        path = self.problem(problem, c_double(f"double v = x[i]; y[i] = {reference};"))
        return self.verify(
            path, self.write("c.c", c_double(f"float v = x[i]; y[i] = {candidate};"))
        )

    def test_each_type_is_held_to_its_own_precision(self):
        self.assert_accepted(self.dot("f64", "double", dot("double", "double")))
        self.assert_rejected(self.dot("f64", "double", dot("double", "float")), "smoke")
        self.assert_accepted(self.dot("f32", "float", dot("float", "float")))
        self.assert_accepted(self.dot("f16", "_Float16", dot("_Float16", "float")))
        self.assertEqual(self.dot("f16", "_Float16", dot("_Float16", "_Float16"))["exit"], 1)

    def test_narrower_products_need_a_declaration(self):
        candidate = dot("float", "float", AS_TF32)
        self.assert_rejected(self.dot("f32", "float", candidate), "smoke")
        self.assert_accepted(self.dot("f32", "float", candidate, "precision: tf32"))

    def test_cancellation_in_a_tail_is_a_warning(self):
        gelu = "0.5{0} * v * (1 + tanh{0}(0.7978845608{0} * (v + 0.044715{0} * v * v * v)))"
        result = self.elementwise(gelu.format(""), gelu.format("f"))
        self.assert_accepted(result)
        self.assertIn("cancellation", " ".join(check["message"] for check in result["checks"]))

    def test_cancellation_on_a_side_that_typical_values_do_not_reach(self):
        problem = DOUBLE.replace("x[n]", "x[n] ~ uniform(0, 1)")
        elu = "v > 0 ? v : {}"
        exact = elu.format("expm1(v)")
        self.assert_accepted(self.elementwise(exact, elu.format("expf(v) - 1"), problem))
        coarse = self.elementwise(exact, elu.format("expf(v) - 1.00001f"), problem)
        self.assertEqual(coarse["exit"], 1)

    def test_a_tanh_that_stops_short_of_one(self):
        gelu = "0.5f * v * (1 + {}(0.7978845608f * (v + 0.044715f * v * v * v)))"
        short = gelu.format("fmaxf(-0.99999994f, tanhf") + ")"
        self.assert_accepted(self.elementwise(gelu.format("tanh"), short))

    def test_another_formula_is_not_cancellation(self):
        exact = "0.5 * v * erfc(-v / sqrt(2))"
        self.assert_rejected(self.elementwise(exact, "v / (1 + expf(-1.702f * v))"), "smoke")

    def test_where_the_reference_overflows_the_case_is_void(self):
        result = self.elementwise("exp(v)", "fminf(expf(v), 3.4028235e38f)")
        self.assert_accepted(result)
        self.assertGreater(self.check(result, "adversarial")["void_cases"], 0)

    def test_a_result_there_may_have_the_poisons_bits_but_must_be_written(self):
        text = DOUBLE.replace("x[n]", "x[n] ~ uniform(0.5, 1)").replace("out f32", "out f16")
        loop = """void solve(const float *x, _Float16 *y, int n) {
            for (int i = 0, before = 0; i < n; i++) {
                _Float16 v = 30000 * x[i]; int over = v - v != 0; STORE; before = over; } }"""
        problem = self.problem(text, loop.replace("STORE", "y[i] = v"))

        def judge(store):
            candidate = self.write("c.c", loop.replace("STORE", store))
            return self.verify(problem, candidate, "--only=smoke,adversarial")

        poison = 61280
        self.assertIsNone(judge(f"y[i] = !over ? v : before ? {poison} : 65504")["failure"])
        self.assertEqual(judge("if (!over) y[i] = v")["failure"]["kind"], "unwritten")

    def test_an_intermediate_may_overflow_beside_the_largest_number(self):
        result = self.elementwise("2.5e38 * tanh(v / 50)", "2.5e38f * tanhf(v / 50) * 2 / 2")
        self.assert_accepted(result)
        self.assertGreater(self.check(result, "adversarial")["void_cases"], 0)

    def test_a_declared_tolerance_replaces_the_bound(self):
        problem = DOUBLE + "tolerance: {rtol: 1e-3}"
        result = self.elementwise("2 * v", "2.001f * v", problem)
        self.assert_accepted(result)
        self.assertEqual(result["bound"]["kind"], "tolerance")
        self.assert_rejected(self.elementwise("2 * v", "2.01f * v", problem), "smoke")

    def test_nan_inputs_warn_unless_they_must_propagate(self):
        sides = "v < 0 ? 0 : v", "fmaxf(v, 0)"
        self.assertEqual(self.check(self.elementwise(*sides), "adversarial")["status"], "warn")
        result = self.elementwise(*sides, DOUBLE + "nonfinite: propagate")
        self.assert_rejected(result, "adversarial", "with NaN in the inputs")

    def test_a_reference_outside_its_domain_hides_no_shape(self):
        problem = DOUBLE.replace("x[n]", "x[n] ~ uniform(0.5, 2)")
        path = self.problem(problem, c_double("y[i] = sqrt(x[i]);"))
        wrong = self.write("c.c", c_double("y[i] = n == 20000 ? 1 : sqrtf(x[i]);"))
        self.assert_rejected(self.verify(path, wrong), "edges")

    def test_the_side_of_a_threshold_matters(self):
        result = self.elementwise("v > 1 ? v : 0", "v >= 1 ? v : 0")
        self.assert_rejected(result, "adversarial", "with ties")

    def test_textbook_formulas_that_cancel(self):
        self.assert_accepted(self.elementwise("v > 0 ? v : expm1(v)", "v > 0 ? v : expf(v) - 1"))
        exact, plain = "log1p(exp(-fabs(v)))", "logf(1 + expf(-fabsf(v)))"
        self.assert_accepted(self.elementwise(f"fmax(v, 0) + {exact}", f"fmaxf(v, 0) + {plain}"))

    def test_a_scalar_is_tried_across_its_promise(self):
        def leaky(value):
            return c_double(f"y[i] = {value};").replace("int n)", "int n, float a)")

        scalar = "  - i32 n\n  - f32 a ~ uniform(0, 0.3) within [-4, 4]"
        path = self.problem(DOUBLE.replace("  - i32 n", scalar), leaky("x[i] * (x[i] > 0 ? 1 : a)"))
        wrong = self.write("c.c", leaky("fmaxf(x[i], a * x[i])"))
        self.assertEqual(self.verify(path, wrong)["exit"], 1)

    def test_constants_that_are_derived_in_f32(self):
        def rope(real, angle):
            return c_double(
                f"{real} angle = {angle}; y[i] = x[i] * cos(angle) - x[i / 2] * sin(angle);"
            )

        other_formula = rope("float", "i * exp2f(-(i % 32) / 32.f * log2f(10000))")
        for real in ["double", "float"]:
            problem = self.problem(DOUBLE, rope(real, "i * pow(10000, -(i % 32) / 32.)"))
            self.assert_accepted(self.verify(problem, self.write("c.c", other_formula)))
            for wrong in [
                other_formula.replace("10000", "10010"),
                other_formula.replace("= x[i]", "= (_Float16)x[i]"),
            ]:
                self.assertEqual(self.verify(problem, self.write("c.c", wrong))["exit"], 1)

    def test_a_candidate_may_be_more_accurate_than_the_reference(self):
        careless = c_double("float big = x[i] + 64; y[i] = (big - 64) * 3;")
        problem = self.problem(DOUBLE, careless)
        self.assert_accepted(self.verify(problem, self.write("c.c", c_double("y[i] = x[i] * 3;"))))
        self.assertEqual(
            self.verify(problem, self.write("c.c", c_double("y[i] = x[i] * 3.001f;")))["exit"], 1
        )

    def test_the_drift_of_a_long_f32_sum_excuses_nothing(self):
        text = DOUBLE.replace("4096, max: 20000", "3e6, max: 3e6").replace("y[n]", "y[1]")

        def squares(term):
            return c_double(f"sum += {term};", "double sum = 0;", "*y = sum;")

        problem = self.problem(text, squares("x[i] * x[i]"))
        skips = self.write("c.c", squares("n > 2e6 && i % 200 == 0 ? 0 : x[i] * x[i]"))
        self.assert_rejected(self.verify(problem, skips, "--only=shapes"), "shapes")

    def quantised(self, reference, candidate, *flags, shrink=False):
        def kernel(expression):
            return c_double(f"y[i] = {expression};").replace("float *y", "int *y")

        text = DOUBLE.replace("x[n]", "x[n] within [-127, 127]").replace("out f32", "out i32")
        problem = self.problem(text.replace("20000", "200000"), kernel(reference))
        return self.verify(problem, self.write("c.c", kernel(candidate)), *flags, shrink=shrink)

    def test_an_integer_may_cross_a_boundary_only_where_that_is_declared(self):
        sides = "rint(x[i] * 100.3)", "rintf(x[i] * 100.3f)"
        self.assertIn("integers=rounded", str(self.quantised(*sides, shrink=True)["failure"]))
        result = self.quantised(*sides, "--declare", "integers=rounded")
        self.assert_accepted(result)
        self.assertIn("integers: rounded", result["declarations"])

    def test_the_rule_for_halves_matters(self):
        self.assert_rejected(self.quantised("rintf(x[i])", "roundf(x[i])"), "adversarial")
        self.assert_rejected(self.elementwise("rint(v)", "roundf(v)"), "adversarial")

    def test_an_integer_that_rounding_cannot_explain_is_wrong(self):
        flags = "--only=shapes", "--declare", "integers=rounded"
        for wrong in ["rintf(x[i] * 100.3f + 0.004f)", "rintf(x[i] * 100.3f) + (i == 99)"]:
            self.assert_rejected(self.quantised("rint(x[i] * 100.3)", wrong, *flags), "shapes")

    def test_integers_are_exact(self):
        problem = self.problem(DOUBLE.replace("f32", "i64"), c_double().replace("float", "long"))
        wrong = c_double("y[i] = 2 * x[i] + (x[i] == 7);").replace("float", "long")
        self.assertEqual(self.verify(problem, self.write("c.c", wrong))["exit"], 1)
