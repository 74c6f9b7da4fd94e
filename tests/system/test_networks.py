"""Whole networks: the bound through many layers, and a gate with no cheap shape."""

from support import DOUBLE, Test, c_double

NETWORK = """
    import torch
    from torch import nn
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.Linear(96, 96) for _ in range(24))
            self.norms = nn.ModuleList(nn.LayerNorm(96) for _ in range(24))
        def layer(self, number, x):
            return nn.functional.gelu(self.layers[number](self.norms[number](x)))
        def forward(self, x):
            for number in range(24):
                x = x + self.layer(number, x)
            return x
    def get_inputs():
        return [torch.randn(16, 96)]
    """

CANDIDATE = """
    class ModelNew(Model):
        def layer(self, number, x):
            linear, norm = self.layers[number], self.norms[number]
            variance = x.var(1, keepdim=True, correction={})
            x = (x - x.mean(1, keepdim=True)) / (variance + 1e-5).sqrt()
            x = ((x * norm.weight + norm.bias)[:, None] * linear.weight).sum(2) + linear.bias
            return x * (1 + torch.erf(x / 2**0.5)) / 2
    """


class Networks(Test):
    def judge(self, correction):
        problem = self.write("1_Network.py", NETWORK)
        candidate = self.write("candidate.py", CANDIDATE.format(correction))
        return self.verify(problem, candidate, "--device", "cpu", "--only", "smoke,determinism")

    def test_one_layer_in_24_that_is_off_by_half_a_percent_is_rejected(self):
        self.assertEqual(self.check(self.judge("0"), "determinism")["status"], "pass")
        self.assert_rejected(self.judge("int(number == 11)"), "smoke")

    def test_a_network_that_loses_its_own_result_is_undecided(self):
        chaotic = NETWORK.replace(
            "x + self.layer(number, x)", "torch.sin(9 * self.layer(number, x))"
        )
        problem = self.write("2_Chaotic.py", chaotic)
        candidate = self.write("same.py", "class ModelNew(Model): ...")
        result = self.verify(problem, candidate, "--device", "cpu", "--only", "smoke")
        self.assert_undecided(result, "unsupported", "too ill-conditioned")


class NoCheapShape(Test):
    def judge(self, statement="y[i] = 2 * x[i];", keys="cost: 1e8 + 1e4 * n\ncases: 0.05"):
        candidate = self.write("candidate.c", c_double(statement))
        return self.verify(self.problem(DOUBLE + keys), candidate)

    def test_every_check_runs_a_share_of_its_cases_and_the_verdict_says_so(self):
        few, all = self.judge(), self.judge(keys="cost: 1e8 + 1e4 * n\ncases: 1")
        self.assert_accepted(few)
        self.assertIn("some_cases", few["unchecked"])
        self.assertNotIn("some_cases", all["unchecked"])
        for name in ("shapes", "adversarial", "edges", "fresh_inputs", "sensitivity"):
            self.assertTrue(0 < self.check(few, name)["cases"] < self.check(all, name)["cases"])

    def test_a_check_goes_on_past_a_case_that_cannot_be_judged(self):
        """The first corner is n=129, where the reference itself fails the problem's check."""
        check = """#include <string.h>
            void check(float *x, float *y, int n, char *complaint) {
                for (int i = 0; i < n; i++)
                    if (n == 129 || y[i] != 2 * x[i]) strcpy(complaint, "no");
            }"""
        self.write("check.c", check)
        problem = self.problem(DOUBLE + "check: check.c\ncost: 1e8 + 1e4 * n\ncases: 0.001")
        result = self.verify(problem, self.write("a.c", c_double("y[i] = x[i];")), "--only=edges")
        self.assert_rejected(result, "edges")
        self.assertEqual(result["failure"]["axes"], {"n": 1})

    def test_a_wrong_kernel_is_still_rejected(self):
        self.assert_rejected(self.judge("y[i] = 2 * fabsf(x[i]);"), "smoke")

    def test_without_the_key_it_is_undecided(self):
        self.assertEqual(self.judge(keys="cost: 1e8 + 1e4 * n")["verdict"], "undecided")

    def test_a_weight_must_be_a_buffer(self):
        run = self.kernvet("problems", self.problem(DOUBLE + "weights: [w]"))
        self.assertIn("no buffer is named 'w'", run.stderr)
