"""kernvet lint, and the part of it that runs inside verify."""

import json

from support import DOUBLE, Test, c_double


class Lint(Test):
    def lint(self, statement, text=DOUBLE, before=""):
        """The names of the tests that fail or warn, after the exit code."""
        run = self.kernvet("lint", self.problem(text, c_double(statement, before)), "--json", "-")
        self.assertTrue(run.stdout, run.stderr)
        findings = json.loads(run.stdout)["lint"]
        return [
            run.returncode,
            *(each["name"] for each in findings if each["status"] in ("fail", "warn")),
        ]

    def verify_reference(self):
        return self.kernvet("verify", self.folder, self.folder / "reference.c", "--no-time")

    def test_a_sound_problem(self):
        self.assertEqual(self.lint("y[i] = 2 * x[i];"), [0])

    def test_a_stated_shape_that_is_too_large_for_the_reference(self):
        text = "axes:\n  n: {timed: 20000, max: 20000}\ncost: 60000 * n\nreference: reference.c\n"
        text += "args: ['in f32 x[n]', 'out f32 y[n]', i32 n]\n"
        self.assertEqual(self.lint("y[i] = 2 * x[i];", text), [0])

    def test_flags_that_only_special_inputs_raise(self):
        text = DOUBLE.replace("f32 y[n]", "f32 y[1]")
        self.assertEqual(self.lint("*y *= !i || x[i] >= x[i - 1];", text, "*y = 1;")[0], 0)
        found_nan = "*y = *y || isnan(x[i]);", text + "nonfinite: propagate", "*y = 0;"
        self.assertNotIn("reference", self.lint(*found_nan))
        self.assertEqual(self.verify_reference().returncode, 0)

    def test_a_constant_reference_stops_verify_too(self):
        self.assertEqual(self.lint("y[i] = 7;"), [2, "inputs", "constant", "other_seed"])
        run = self.verify_reference()
        self.assertEqual(run.returncode, 2)
        self.assertIn("cannot tell right from wrong: a constant would be accepted", run.stderr)

    def test_outputs_that_sink_below_the_tolerance_only_at_the_timed_shape(self):
        found = self.lint("y[i] = tanhf(x[i]) / n;", DOUBLE + "tolerance: {atol: 1e-3}")
        self.assertEqual(found[:4], [2, "zeros", "constant", "other_seed"])
        self.assertEqual(self.verify_reference().returncode, 2)
        self.assertEqual(self.lint("y[i] = tanhf(x[i]) / n;"), [0])

    def test_an_operation_that_is_idle_on_its_range(self):
        relu = "y[i] = fmaxf(x[i], 0);"
        self.assertEqual(
            self.lint(relu, DOUBLE.replace("x[n]", "x[n] ~ uniform(0, 1)")), [0, "copy"]
        )
        self.assertEqual(self.lint(relu, DOUBLE.replace("x[n]", "x[n] within [0, 1]")), [2, "copy"])
        run = self.verify_reference()
        self.assertEqual(run.returncode, 0)
        self.assertIn("a copy of x would be accepted", run.stdout)

    def test_a_tolerance_that_admits_f16(self):
        text = DOUBLE + "tolerance: {atol: 1e-4, rtol: 1e-2}"
        self.assertEqual(self.lint("y[i] = sinf(x[i]);", text), [2, "f16"])
        self.assertEqual(self.lint("y[i] = sinf(x[i]);", text + "\nprecision: f16"), [0])

    def test_a_reference_that_would_be_rejected(self):
        self.assertEqual(self.lint("y[i] = x[i] *= 2;"), [2, "reference"])
        self.assertEqual(self.lint("y[i] = x[i] + rand() % 2;"), [2, "reference"])

    def test_an_input_that_is_ignored(self):
        text = DOUBLE.replace("  - i32 n", "  - i32 n\n  - in f32 bias[n]")
        problem = self.problem(text, c_double().replace("int n)", "int n, float *bias)"))
        run = self.kernvet("lint", problem)
        self.assertEqual(run.returncode, 2)
        self.assertIn("the reference does not depend on bias", run.stdout)
