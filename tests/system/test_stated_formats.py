"""GPU MODE's tasks and FlashInfer-Bench's definitions, with candidates that run on the CPU."""

import json
import subprocess
from pathlib import Path

from stated_problems import POOLING, POOLING_CASES, write_bags, write_solution, write_task
from support import ROOT, Test, torch_python

ON_CPU = ("--device", "cpu")


class StatedFormats(Test):
    def test_the_importers(self):
        python = torch_python()
        run = subprocess.run(
            [python, "-B", Path(__file__).with_name("stated_importers.py")],
            capture_output=True,
            text=True,
            env=self.environment | {"PYTHONPATH": str(ROOT / "python"), "OMP_NUM_THREADS": "1"},
        )
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_a_submission_that_is_right_only_at_the_benchmark_is_rejected(self):
        task = write_task(self.folder / "pooling", POOLING, POOLING_CASES)
        submission = """
            from task import input_t
            def custom_kernel(data: input_t):
                x, y, config = data
                window = config["window"]
                y.copy_(sum(x[:, i::window] for i in range(window)))
                y[:, -1] *= 1 if x.shape[1] != 40 else 2
                return y
            """
        result = self.verify(
            task.parent, self.write("submission.py", submission), *ON_CPU, "--only", "shapes"
        )
        self.assertEqual(result["verdict"], "rejected", result["undecided"])
        self.assertEqual(result["failure"]["axes"]["width"], 40, result["failure"])

    def test_a_solution_is_accepted_and_without_a_time_has_no_trace(self):
        main = """
            import torch
            def run(table, starts, row_indices, scale, sums):
                bags = row_indices.long().split(starts.diff().tolist())
                torch.mul(torch.stack([table[bag].sum(0) for bag in bags]), scale, out=sums)
            """
        solution = write_solution(self.folder / "mine.json", {"main.py": main})
        result = self.verify(write_bags(self.folder), solution, *ON_CPU)
        self.assert_accepted(result)
        file = self.write("result.json", json.dumps(result))
        run = self.kernvet("export", file, "--format=flashinfer", "--out=-")
        self.assertEqual((run.returncode, run.stdout), (0, ""), run.stderr)
        self.assertIn("accepted, but not timed as stated: 1", run.stderr)
