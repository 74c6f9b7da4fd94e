"""Problems and candidates in KernelBench's format. Starting PyTorch is dear, so most of what the
importer and the adapter do is tested in one process, by tests/python/kernelbench_cases.py."""

import os
import subprocess

from support import BUILD, ROOT, Test, torch_python

NORMALISED = """
    import torch
    class Model(torch.nn.Module):
        def __init__(self, width):
            super().__init__()
            self.linear = torch.nn.Linear(width, 3)
            self.norm = torch.nn.BatchNorm1d(3)
        def forward(self, x):
            return self.norm(self.linear(x))
    rows, width = 12, 6
    def get_inputs():
        return [torch.rand(rows, width)]
    def get_init_inputs():
        return [width]
    """

GELU_TAIL = """
    import torch
    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.nn.functional.gelu(-3 - 2 * x) + 0.01
    def get_inputs():
        return [torch.rand(500)]
    """


class KernelBench(Test):
    def on_cpu(self, candidate, *flags, problem=NORMALISED):
        problem = self.write("1_Problem.py", problem)
        candidate = self.write("candidate.py", candidate)
        return self.verify(problem, candidate, "--device", "cpu", "--no-shrink", *flags)

    def test_the_importer_and_the_adapter(self):
        run = subprocess.run(
            [
                torch_python(),
                ROOT / "tests" / "python" / "kernelbench_cases.py",
            ],
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": str(BUILD / "share/kernvet/python")},
        )
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_a_bias_that_is_normalised_away_excuses_its_rounding(self):
        candidate = """
            class ModelNew(Model):
                def forward(self, x):
                    return self.norm(x @ self.linear.weight.T + self.linear.bias)
            """
        result = self.on_cpu(candidate, "--only", "smoke,adversarial", "--fixed-shapes")
        self.assertIn(self.check(result, "adversarial")["status"], ("pass", "warn"), result)

    def test_gelu_may_round_its_erf(self):
        candidate = """
            class ModelNew(Model):
                def forward(self, x):
                    x = -3 - 2 * x
                    return 0.5 * x * (1 + torch.erf(x * 0.5**0.5)) + 0.01
            """
        result = self.on_cpu(candidate, "--only", "smoke", "--fixed-shapes", problem=GELU_TAIL)
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)

    def test_running_statistics_must_be_updated(self):
        candidate = """
            class ModelNew(Model):
                def forward(self, x):
                    scale, shift = self.norm.weight, self.norm.bias
                    return torch.nn.functional.batch_norm(
                        self.linear(x), None, None, scale, shift, training=True
                    )
            """
        result = self.on_cpu(candidate, "--fixed-shapes")
        self.assert_rejected(result, "smoke", "only what is updated in place differs")
        self.assertIn("norm_running_", result["failure"]["message"])
