"""Candidates that refuse shapes, and the record of the shapes that ran."""

import json
import textwrap

from support import Test, c_double

MATRIX = """
axes:
  rows: {timed: 64, max: 128}
  cols: {timed: 64, max: 600}
args:
  - in f32 x[rows, cols]
  - out f32 y[rows, cols]
  - i32 rows
  - i32 cols
reference: reference.c
"""
LENIENT = MATRIX + "refusals: warn\n"
# Far beyond what can be checked, so the stated shape never runs.
HUGE = LENIENT.replace("timed: 64, max: 128", "timed: 1048576").replace(
    "timed: 64, max: 600", "timed: 1000"
)
REFERENCE = """void solve(const float *x, float *y, int rows, int cols) {
    for (long i = 0; i < (long)rows * cols; i++) y[i] = 2 * x[i];
}"""
SHAPES = ("--only", "smoke,shapes,edges")


class Refusing(Test):
    def files(self, body, text=LENIENT):
        source = "import numpy\ndef solve(x):\n    rows, cols = x.shape\n"
        source += textwrap.indent(body, "    ") + "\n    return 2 * x\n"
        return self.problem(text, REFERENCE), self.write("candidate.py", source)

    def run_with(self, body, *flags, text=LENIENT, shrink=False):
        return self.verify(*self.files(body, text), "--device", "cpu", *flags, shrink=shrink)

    def assert_limits(self, result, *limits):
        self.assertIsNone(result["failure"])
        self.assertEqual(result["refusal"]["limits"], list(limits))
        self.assertIn("refused_shapes", result["unchecked"])


class Narrowing(Refusing):
    def test_a_refusal_is_a_warning_and_its_shapes_are_unchecked(self):
        problem, candidate = self.files("assert cols % 8 == 0, 'eight at a time'")
        saved = self.folder / "result.json"
        run = self.kernvet(
            "verify", problem, candidate, "--device=cpu", "--no-time", "--json", saved
        )
        result = json.loads(saved.read_text()) | {"exit": run.returncode}
        self.assert_accepted(result)
        self.assert_limits(result, "cols is a multiple of 8")
        self.assertIn("eight at a time", result["refusal"]["message"])
        self.assertNotEqual(result["refusal"]["axes"]["cols"] % 8, 0)
        warnings = [check["message"] for check in result["checks"] if check["status"] == "warn"]
        self.assertIn("only where cols is a multiple of 8", "".join(warnings))
        self.assertEqual({shape["cols"] % 8 for shape in result["shapes_ran"]["first"]}, {0})
        self.assertEqual(result["shapes_ran"]["least"], {"rows": 1, "cols": 8})
        self.assertRegex(run.stdout, "accepted.*unchecked:.*refused_shapes")

    def test_each_kind_of_rule_is_found(self):
        for condition, limits in {
            "cols & (cols - 1) == 0": ["cols is a power of two"],
            "rows >= 5 and cols <= 300": ["rows is at least 5", "cols is at most 300"],
            "cols >= 32 and cols & (cols - 1) == 0": ["cols is a power of two, at least 32"],
            "cols == 64": ["cols is 64"],
            "rows == cols": ["cols is equal to rows"],
            "rows % 16 == 0 and cols in (16, 32, 64, 128)": [
                "rows is a multiple of 16",
                "cols is a power of two, at least 16, at most 128",
            ],
        }.items():
            with self.subTest(condition):
                result = self.run_with(f"assert {condition}", *SHAPES)
                self.assert_limits(result, *limits)
                self.assertIn(self.check(result, "edges")["status"], ("pass", "warn"))
                self.assertGreater(result["shapes_ran"]["count"], 8)

    def test_the_virtual_gpu_goes_on_after_a_refusal(self):
        result = self.verify(*self.files("assert cols % 8 == 0"), "--only", "smoke,memory")
        self.assert_limits(result, "cols is a multiple of 8")
        self.assertEqual(self.check(result, "memory")["status"], "pass")

    def test_a_rule_of_no_known_kind_ends_at_the_stated_size(self):
        result = self.run_with("assert cols % 7 == 1", *SHAPES)
        self.assert_limits(result, "cols is 64")

    def test_a_table_of_the_stated_shapes_leaves_no_other_pairing(self):
        text = LENIENT.replace("64, max: 128", "[64, 8], max: 128")
        text = text.replace("64, max: 600", "[32, 100], max: 600")
        result = self.run_with("assert (rows, cols) in [(64, 32), (8, 100)]", text=text)
        self.assert_accepted(result)
        self.assert_limits(result, "rows is 8 or 64", "cols is 32 or 100")

    def test_smaller_shapes_are_sought_when_the_stated_one_is_too_large(self):
        result = self.run_with("assert cols == 1000", "--only", "smoke", text=HUGE)
        self.assert_limits(result, "cols is 1000")
        self.assertEqual(self.check(result, "smoke")["status"], "warn")

    def test_they_are_sought_in_a_problem_with_no_cheap_shape(self):
        text = HUGE + "cost: 1e8 + 1e3 * rows * cols\ncases: 0.05\n"
        result = self.run_with("assert cols == 1000", "--only", "smoke", text=text)
        self.assert_limits(result, "cols is 1000")
        self.assertEqual(self.check(result, "smoke")["status"], "warn")

    def test_a_multiple_is_kept_to_though_only_the_first_can_be_afforded(self):
        text = HUGE + "cost: 1e8 + 2e4 * rows * cols + 3e7 * rows\ncases: 0.05\n"
        result = self.run_with("assert rows % 8 == 0", "--only", "smoke", text=text)
        self.assert_limits(result, "rows is a multiple of 8")
        self.assertEqual(self.check(result, "smoke")["status"], "warn")


class Rejections(Refusing):
    def test_without_the_key_a_refusal_is_a_rejection(self):
        result = self.run_with("assert cols % 8 == 0", *SHAPES, text=MATRIX)
        self.assert_rejected(result, "smoke", "AssertionError")
        self.assertIsNone(result["refusal"])

    def test_a_wrong_answer_among_the_shapes_left_is_rejected_and_replays(self):
        body = "assert cols % 8 == 0\nx = x + (cols > 400)"
        result = self.run_with(body, shrink=True)
        self.assert_rejected(result, "shapes")
        self.assertEqual(result["failure"]["axes"]["cols"], 408)
        saved = self.write("result.json", json.dumps(result))
        again = self.kernvet("replay", saved)
        self.assertEqual(again.returncode, 1)
        self.assertIn("the same failure, on the same bytes", again.stdout + again.stderr)

    def test_the_stated_shape_may_not_be_refused(self):
        for condition in ("(rows, cols) != (64, 64)", "cols < 64", "False"):
            with self.subTest(condition):
                result = self.run_with(f"assert {condition}", *SHAPES)
                self.assertEqual(result["verdict"], "rejected", result["undecided"])
                self.assertIn("not the stated one", result["failure"]["message"])
                self.assertEqual(result["failure"]["axes"], {"rows": 64, "cols": 64})
                self.assertFalse(result["timed_shape_ran"])

    def test_values_may_not_be_refused(self):
        result = self.run_with("assert abs(x).max() < 100", "--only", "adversarial")
        self.assert_rejected(result, "adversarial", "not the shape that it refuses")

    def test_an_accident_is_no_refusal(self):
        result = self.run_with("x.reshape(rows, -1, 8)", *SHAPES)
        self.assert_rejected(result, "smoke", "cannot reshape")

    def test_with_only_a_huge_shape_left_it_is_undecided(self):
        for condition in ("(rows, cols) == (1048576, 1000)", "cols <= 20"):
            with self.subTest(condition):
                result = self.run_with(f"assert {condition}", "--only", "smoke", text=HUGE)
                self.assert_undecided(result, "resources", "--set")
                self.assertFalse(result["undecided"]["retryable"])


class ShapesRan(Test):
    def test_the_result_says_what_ran(self):
        text = "axes:\n  n: {timed: 4096, max: 20000}\nmode: eval\n"
        text += "args: ['in f32 x[n]', 'out f32 y[n]', i32 n]\nreference: reference.c\n"
        result = self.verify(self.problem(text), self.write("good.c", c_double()))
        ran = result["shapes_ran"]
        self.assertEqual(result["mode"], "eval")
        self.assertEqual((ran["least"], ran["largest"]), ({"n": 1}, {"n": 20000}))
        self.assertGreater(ran["count"], 100)
        self.assertEqual(len({shape["n"] for shape in ran["first"]}), 100)

    def test_the_terminal_says_that_the_stated_shape_did_not(self):
        text = "axes:\n  n: {timed: 4096}\ncost: 1000000 * n\n"
        text += "args: ['in f32 x[n]', 'out f32 y[n]', i32 n]\nreference: reference.c\n"
        flags = "--no-time", "--accept-unchecked", "timed_shape"
        run = self.kernvet("verify", self.problem(text), self.write("k.c", c_double()), *flags)
        self.assertRegex(run.stdout, r"\d+ shapes ran, the largest n=\d\d\n")
        self.assertIn("the stated shape did not run: n=4096", run.stdout)
