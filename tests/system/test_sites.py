"""LeetGPU's and Tensara's formats."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from sites.problems import PROBLEMS, challenge
from support import ROOT, Test, torch_python


def save(folder, name, files=None):
    (folder / name).mkdir()
    for file, text in (files or PROBLEMS[name]).items():
        (folder / name / file).write_text(text)
    return next((folder / name).glob("*.py"))


class Translations(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        steps = PROBLEMS["steps"]["challenge.py"]
        variants = {
            "bare": {"challenge.py": "\ufeff" + steps.replace("\n", "\r\n")},
            "classless": {"challenge.py": steps.replace("class Challenge", "class Other")},
            "incomplete": {"challenge.py": steps.replace(", lag=lag", "")},
        }
        with tempfile.TemporaryDirectory() as folder:
            files = PROBLEMS | variants
            paths = {name: str(save(Path(folder), name, files[name])) for name in files}
            requests = {name: [path, {}, "any"] for name, path in paths.items()} | {
                "stated": [paths["steps"], {}, "stated"],
                "similar": [paths["product"], {}, "similar"],
                "set": [paths["product"], {"n": "77"}, "any"],
                "unknown": [paths["product"], {"q": "77"}, "any"],
            }
            run = subprocess.run(
                [torch_python(), "-B", "sites/translate.py"],
                cwd=Path(__file__).parent,
                input=json.dumps(requests),
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
                check=True,
            )
        cls.made = json.loads(run.stdout)

    def test_sizes_and_ranges_come_from_the_cases_and_the_statement(self):
        made = self.made["steps"]
        self.assertEqual(made["axes"]["n"], {"timed": 1_500_000_000, "max": 2 * 10**9})
        self.assertEqual(
            made["args"],
            [
                "in f32 x[n] ~ uniform(-3, 3) within [-50, 50]",
                "out f32 y[n - lag + 1]",
                "i32 n",
                "i32 lag",
            ],
        )
        self.assertIs(made["deterministic"], False)

    def test_without_a_statement_no_range_is_promised(self):
        self.assertEqual(self.made["bare"]["args"][0], "in f32 x[n] ~ uniform(-3, 3)")

    def test_indices_zeros_and_order_are_kept(self):
        made = self.made["lookup"]
        self.assertEqual(made["args"][1], "in i32 keys[n] within [0, size - 1]")
        self.assertEqual(made["args"][2], "zeroed f32 sums[n / group]")
        self.assertIn("table is sorted", made["notes"])

    def test_only_what_the_reference_needs_constrains_the_shapes(self):
        made = self.made["lookup"]
        self.assertEqual(made["constraints"], ["n % group == 0"])
        self.assertEqual(made["axes"]["size"], {"timed": 100, "max": 1000})

    def test_sizes_with_no_rule_keep_to_the_listed_cases(self):
        made = self.made["irregular"]
        self.assertEqual(made["axes"], {"case": {"timed": 4, "values": [1, 2, 3, 4]}})
        self.assertIn("(case == 3) * 32 + (case == 4) * 1024]", made["args"][1])
        self.assertIn("case 3 is LeetGPU's n=5", made["notes"])

    def test_a_loose_tolerance_allows_tf32(self):
        self.assertEqual(self.made["loose"]["precision"], "tf32")
        self.assertIn("a is lower triangular", self.made["loose"]["notes"])
        self.assertNotIn("precision", self.made["product"])

    def test_sizes_that_are_always_equal_are_told_apart(self):
        buffers = [line.split(" ~")[0] for line in self.made["product"]["args"][:3]]
        self.assertEqual(buffers, ["in f32 a[m, k]", "in f32 b[k, n]", "zeroed f32 c[m, n]"])
        self.assertIn("k * n * m", self.made["product"]["cost"])

    def test_an_output_is_sized_by_probing(self):
        made = self.made["pool"]
        self.assertIn(
            "zeroed f32 y[(n + 2 * (pad_plus_1 - 1) - width + step) / step]", made["args"]
        )
        self.assertEqual(made["constraints"], ["2 * (pad_plus_1 - 1) <= width"])
        self.assertEqual(made["axes"]["width"]["values"], [3, 5, 7])
        self.assertIn("x is one of -1, 1", made["notes"])

    def test_the_smallest_shapes_are_probed(self):
        constraints = self.made["groups"]["constraints"]
        self.assertCountEqual(constraints, ["n % groups == 0", "2 * groups <= n"])
        self.assertEqual(self.made["best"]["axes"]["n"]["min"], 3)

    def test_ties_are_avoided_where_pytorch_leaves_their_order_open(self):
        self.assertIn("x is without ties", self.made["best"]["notes"])

    def test_only_a_search_in_a_running_sum_has_rounded_integers(self):
        self.assertEqual([name for name in PROBLEMS if "integers" in self.made[name]], ["sample"])

    def test_a_value_that_is_looked_for_is_there(self):
        self.assertIn("x is often key", self.made["count"]["notes"])

    def test_flags(self):
        self.assertEqual(self.made["stated"]["axes"]["case"]["timed"], 5)
        self.assertEqual(self.made["similar"]["axes"]["n"]["multiple"], 64)
        self.assertEqual(self.made["set"]["axes"]["n"]["timed"], 77)
        self.assertEqual(self.made["unknown"], "Faulty: --set q: the sizes are k, n, m")

    def test_what_cannot_be_used_is_named(self):
        self.assertRegex(self.made["random"], "^Unsupported: .*random numbers")
        self.assertRegex(self.made["classless"], "^Faulty: .*no class named Challenge")
        self.assertRegex(self.made["incomplete"], "^Faulty: .*no value for lag")


PEAK = """
__global__ void peak(const float *x, float *y, size_t count, size_t along, size_t inner) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    const float *first = x + i / inner * along * inner + i % inner;
    float most = *first;
    for (size_t j = 1; j < along; j++) most = fmaxf(most, first[j * inner]);
    y[i] = most;
}
extern "C" void solution(const float *x, int dim, float *y, const size_t *shape, size_t ndim) {
    size_t sizes[8], count = 1, inner = 1;
    cudaMemcpy(sizes, shape, ndim * sizeof *sizes, cudaMemcpyDeviceToHost);
    for (int i = 0; i < ndim; i++) {
        count *= i == dim ? 1 : sizes[i];
        inner *= i > dim ? sizes[i] : 1;
    }
    peak<<<(count + 63) / 64, 64>>>(x, y, count, sizes[dim], inner);
}
"""


class Verdicts(Test):
    def test_cuda_gets_its_shape_through_a_device_pointer(self):
        candidate = self.write("peak.cpp", PEAK)
        self.assert_accepted(self.verify(save(self.folder, "peak"), candidate))

    def test_python_is_held_to_each_listed_case(self):
        candidate = self.write("double.py", "def solve(x, y, n): y.copy_(x * (2 + (n == 3)))")
        problem = save(self.folder, "irregular")
        result = self.verify(problem, candidate, "--device=cpu")
        self.assertEqual((result["verdict"], result["failure"]["axes"]), ("rejected", {"case": 2}))

    def test_no_more_is_asked_than_the_reference_gives_in_f32(self):
        # For rows that are nearly parallel, this cancels against a 1 that no input shows.
        distance = challenge(
            "in a, in b, out y, n, d",
            "y.copy_(1 - torch.nn.functional.cosine_similarity(a, b))",
            "n, d",
            "a=RandTensor([n, d], 0, 1), b=RandTensor([n, d], 0, 1), y=OutTensor([n]), n=n, d=d",
            [(2, 3), (5, 20), (7, 9), (30, 70)],
        )
        problem = save(self.folder, "distance", distance)

        def verdict(least):
            source = f"""
                import torch
                def solve(a, b, y, n, d):
                    norms = a.norm(dim=1).clamp(1e-8) * b.norm(dim=1).clamp(1e-8)
                    y.copy_((1 - sum((a * b).unbind(1)) / norms).clamp({least}))
                """
            flags = ["--device=cpu", "--only=adversarial"]
            return self.verify(problem, self.write("distance.py", source), *flags)

        self.assertIn(self.check(verdict(-1), "adversarial")["status"], ("pass", "warn"))
        self.assert_rejected(verdict(1e-4), "adversarial")
