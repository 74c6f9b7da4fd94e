"""Problems and candidates in KernelBench's format. Starting PyTorch is dear, so most of what the
importer and the adapter do is tested in one process, by the cases in tests/python."""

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

COSINE = """
    import torch
    class Model(torch.nn.Module):
        def forward(self, a, b):
            return 1 - torch.cosine_similarity(a, b)
    def get_inputs():
        return [torch.randn(8, 1000), torch.randn(8, 1000)]
    """

ROUTER = """
    import torch
    class Model(torch.nn.Module):
        def forward(self, x, costs):
            places = x.topk(3, dim=1).indices
            return places, costs.gather(1, places)
    def get_inputs():
        return [torch.randn(6, 40), torch.randn(6, 40)]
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
        return self.verify(problem, candidate, "--device", "cpu", *flags)

    def run_cases(self, *names):
        run = subprocess.run(
            [torch_python(), "-B", "-m", "unittest", *names],
            cwd=ROOT / "tests" / "python",
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": str(BUILD / "share/kernvet/python")},
        )
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_the_importer_the_adapter_and_rounding(self):
        self.run_cases("kernelbench_importer_cases", "kernelbench_adapter_cases", "rounding_cases")

    def test_progress_and_a_missing_package_reach_the_user_but_prints_do_not(self):
        problem = """
            import os
            from kernvet.formats.progress import DESCRIPTOR
            os.write(DESCRIPTOR, b"under way")
            os.write(2, b"chatter")
            import no_such_package
            def get_inputs(): ...
            """
        run = self.kernvet("lint", self.write("1_Problem.py", problem))
        self.assertRegex(run.stderr, r"(?s)under way.*-m pip install no_such_package")
        self.assertNotIn("chatter", run.stderr + run.stdout)

    def test_ties_may_fall_any_way_but_each_place_counts_once(self):
        self.run_cases("tie_cases")
        candidate = """
            class ModelNew(Model):
                def forward(self, x, costs):
                    last_first = x.flip(1).sort(dim=1, descending=True, stable=True).indices
                    places = PLACES
                    return places, costs.gather(1, places)
            """
        flags = "--fixed-shapes", "--only", "adversarial,sensitivity"
        honest = candidate.replace("PLACES", "39 - last_first[:, :3]")
        result = self.on_cpu(honest, *flags, problem=ROUTER)
        self.assertIn(self.check(result, "sensitivity")["status"], ("pass", "warn"), result)
        self.assertEqual(self.check(result, "adversarial")["void_cases"], 0)
        repeats = "(x[:, None] == x.topk(3).values[..., None]).byte().argmax(2)"
        result = self.on_cpu(candidate.replace("PLACES", repeats), *flags, problem=ROUTER)
        self.assert_rejected(result, "adversarial")

    def test_a_bias_that_is_normalised_away_excuses_its_rounding(self):
        candidate = """
            class ModelNew(Model):
                def forward(self, x):
                    return self.norm(x @ self.linear.weight.T + self.linear.bias)
            """
        result = self.on_cpu(candidate, "--only", "smoke,adversarial", "--fixed-shapes")
        self.assertIn(self.check(result, "adversarial")["status"], ("pass", "warn"), result)

    def test_a_serial_sum_may_drift_where_a_constant_cancels_it(self):
        candidate = """
            import numpy
            def dot(a, b):
                return torch.from_numpy(numpy.cumsum((a * b).numpy(), 1)[:, -1].copy())
            def norm(a):
                return dot(a, a).sqrt().clamp(min=1e-8)
            class ModelNew(Model):
                def forward(self, a, b):
                    return 1 - dot(a, b) / (norm(a) * norm(b))
            """
        result = self.on_cpu(candidate, "--only", "adversarial", "--fixed-shapes", problem=COSINE)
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
