"""Gradients: when they are checked, which ones, and what is said of those that are not."""

import json
import textwrap

from support import Test, c_double, torch_python

# These checks, in the forward problem and then in the backward one.
QUICK = "--only", "smoke,backward"
ON_CPU = "--device", "cpu", *QUICK

PROBLEM = """
axes:
  rows: {timed: 16, max: 32}
  cols: {timed: 64, max: 128}
args:
  - in f32 x[rows, cols]
  - in f32 w[cols]
  - out f32 y[rows, cols]
reference: reference.py
"""

FUNCTION = """
import torch
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x * w
    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        {}
"""
SOLVE = "def solve(x, w):\n    return Scale.apply(x, w)\n"
RIGHT = "return dy * w, (dy * x).sum(0)"
WRONG = "return dy * w, (dy * x).mean(0)"

MODEL = """
import torch
rows, cols = 16, 64
class {name}(torch.nn.Module):
    def __init__(self, cols):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(cols){made})
    def forward(self, x):
        return {forward}
def get_inputs():
    return [torch.randn(rows, cols, requires_grad={requires})]
def get_init_inputs():
    return [cols]
"""

TRITON = """
import torch, triton, triton.language as tl
@triton.jit
def multiply(a, b, y, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, tl.load(a + i, i < n) * tl.load(b + i, i < n), i < n)
def product(a, b, y, extra=0):
    multiply[(triton.cdiv(a.numel(), 128),)](a, b, y, a.numel() + extra)
    return y
class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return product(x, x, torch.empty_like(x))
    @staticmethod
    def backward(ctx, dy):
        dy, (x,) = dy.contiguous(), ctx.saved_tensors
        return 2 * {}
def solve(x):
    return Square.apply(x.contiguous())
"""


class Backward(Test):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_PYTHON"] = torch_python()

    def assert_checked(self, result, names):
        check = self.check(result, "backward")
        self.assertEqual(check["status"], "pass", check)
        self.assertIn(f"the gradients of {names},", check["message"])
        self.assertNotIn("backward", result["unchecked"])

    def assert_unchecked(self, result, reason):
        self.assertIsNone(result["failure"])
        self.assertIn(reason, self.check(result, "backward")["message"])
        self.assertIn("backward", result["unchecked"])


class ProblemFiles(Backward):
    def judge(self, body, *flags, keys="", reference="y[:] = x * w"):
        self.write("reference.py", f"import torch\ndef solve(x, w, y):\n    {reference}\n")
        candidate = self.write("candidate.py", FUNCTION.format(body) + SOLVE)
        return self.verify(self.write("problem.yaml", PROBLEM + keys), candidate, *ON_CPU, *flags)

    def test_a_backward_of_its_own_is_checked_unasked(self):
        self.assert_checked(self.judge(RIGHT), "x, w")
        result = self.judge(WRONG)
        self.assert_rejected(result, "backward", "grad_w[")
        self.assertEqual(result["failure"]["map"]["output"], "grad_w")
        self.assert_unchecked(self.judge(WRONG, keys="backward: false"), "backward: false")

    def test_an_output_may_be_marked_as_having_no_gradient(self):
        self.write("reference.py", "import torch\ndef solve(x, w):\n    return x * w, x + w\n")
        marks = "z = x + w; ctx.mark_non_differentiable(z); return x * w, z"
        function = FUNCTION.format(RIGHT).replace("return x * w", marks).replace("dy):", "dy, _):")
        problem = PROBLEM.replace("reference:", "  - out f32 z[rows, cols]\nreference:")
        candidate = self.write("candidate.py", function + SOLVE)
        result = self.verify(self.write("problem.yaml", problem), candidate, *ON_CPU)
        self.assert_checked(result, "x, w")
        self.assertIn("some_gradients", result["unchecked"])

    def test_a_stub_counts_as_none(self):
        self.assert_unchecked(self.judge("raise NotImplementedError"), "only raises")
        self.assert_unchecked(self.judge("return None, None"), "gives no gradient")
        sometimes = self.judge(f"assert dy.dim() == 3\n        {RIGHT}")
        self.assert_rejected(sometimes, "backward", "AssertionError")

    def test_an_input_may_go_without_unless_it_requires_one(self):
        result = self.judge("return dy * w, None")
        self.assert_checked(result, "x")
        self.assertIn("some_gradients", result["unchecked"])
        result = self.judge("return dy * w, None", keys="gradients: [x]")
        self.assert_checked(result, "x")
        self.assertNotIn("some_gradients", result["unchecked"])
        result = self.judge("return dy * w, None", keys="backward: true")
        self.assert_rejected(result, "backward", "it gives no gradient for w")

    def test_the_problems_own_functions_keep_their_arguments(self):
        self.write(
            "generate.c",
            """#include <stdint.h>
            void generate(float *x, float *w, float *y, uint64_t seed) { w[0] = 1 + seed % 2; }""",
        )
        first_is_positive = "return dy * torch.cat([w[:1].abs(), w[1:]]), (dy * x).sum(0)"
        self.assert_checked(self.judge(first_is_positive, keys="generator: generate.c"), "x, w")

    def test_wrong_calls_are_named(self):
        source = self.write("double.c", c_double())
        for flags, message in [
            (["--backward"], "the reference must be written with PyTorch"),
            (["--declare", "gradients=[n]"], "no 'in' buffer of floats is named 'n'"),
            (["--backward", "--no-backward"], "cannot be combined"),
        ]:
            run = self.kernvet("verify", self.problem(), source, *flags)
            self.assertEqual(run.returncode, 2)
            self.assertIn(message, run.stderr)
        self.assertNotIn("backward", self.kernvet("verify", self.problem(), source, *QUICK).stdout)

    def test_it_is_timed_apart(self):
        self.write("reference.py", "import torch\ndef solve(x, w):\n    return x * w\n")
        slow = "import time; time.sleep(0.02)\n        " + RIGHT
        candidate = self.write("candidate.py", FUNCTION.format(slow) + SOLVE)
        flags = "--device", "cpu", "--only", "backward,timed_outputs", "--budget", 0.1
        result = self.verify(self.write("problem.yaml", PROBLEM), candidate, *flags, timed=True)
        self.assertNotEqual(result["speed"]["decision"], "not_timed", json.dumps(result["checks"]))
        self.assertNotEqual(result["backward"]["speed"]["decision"], "not_timed")


class Models(Backward):
    def judge(self, forward, body=RIGHT, requires=False, made=""):
        problem = MODEL.format(name="Model", forward="x * self.weight", requires=requires, made="")
        model = MODEL.format(name="ModelNew", forward=forward, requires=False, made=made)
        candidate = FUNCTION.format(body) + model.partition("def get_inputs")[0]
        paths = self.write("problem.py", problem), self.write("candidate.py", candidate)
        return self.verify(*paths, *ON_CPU)

    def test_parameters_must_get_their_gradients(self):
        own = "Scale.apply(x, self.weight)"
        self.assert_checked(self.judge(own), "x, weight")
        self.assert_rejected(self.judge(own, "return dy * w, None"), "backward", "for weight")

    def test_a_parameter_in_another_form_is_named_as_unchecked(self):
        result = self.judge("Scale.apply(x, self.weight.flip(0))", made=".flip(0)")
        self.assert_checked(result, "x")
        self.assertIn("some_gradients", result["unchecked"])

    def test_an_input_that_requires_a_gradient_demands_a_backward(self):
        detached = "(x * self.weight).detach()"
        result = self.judge(detached, requires=True)
        self.assert_rejected(result, "backward", "no backward pass")
        self.assertEqual(result["failure"]["kind"], "no_gradient")
        self.assert_unchecked(self.judge("x * self.weight"), "no backward pass of its own")


class OnTheVirtualGpu(Backward):
    def judge(self, gradient, *flags):
        self.write("reference.py", "import torch\ndef solve(x):\n    return x * x\n")
        problem = """
            axes: {n: {timed: 256, max: 256}}
            args: ["in f32 x[n]", "out f32 y[n]"]
            reference: reference.py"""
        candidate = self.write("candidate.py", TRITON.format(gradient))
        return self.verify(self.write("problem.yaml", textwrap.dedent(problem)), candidate, *flags)

    def test_its_kernels_run_under_the_checkers(self):
        result = self.judge("product(dy, x, torch.empty_like(x), extra=1)", *QUICK)
        self.assert_rejected(result, "backward", "out-of-bounds")
        self.assertEqual(result["failure"]["line"], 6)

    def test_overwriting_the_incoming_gradient_must_be_declared(self):
        result = self.judge("product(dy, x, dy)", *QUICK)
        self.assert_rejected(result, "backward", "overwrites=true")
        self.assertEqual(result["failure"]["kind"], "input_written")
        only = "--only", "smoke,work,races,backward"
        result = self.judge("product(dy, x, dy)", "--declare", "overwrites=true", *only)
        self.assertIsNone(result["failure"])
        ran = {each["name"] for each in result["backward"]["checks"] if each["cases"]}
        self.assertLessEqual({"smoke", "work", "races"}, ran)
