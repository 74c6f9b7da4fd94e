"""The built-in problems are listed, shown and found by name."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support import BUILD, DOUBLE, KERNVET, ROOT, Test, c_double

NAMES = sorted(path.name for path in (ROOT / "problems").iterdir())

RELU = """void solve(const float *x, float *y, int n) {
    for (int i = 0; i < n; i++) y[i] = x[i] > 0 ? x[i] : 0;
}"""


class Catalogue(Test):
    def run_here(self, program, *arguments):
        return subprocess.run(
            [program, *arguments],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )

    def smoke(self, program, problem, candidate):
        run = self.run_here(program, "verify", problem, candidate, "--only", "smoke", "--json", "-")
        self.assertTrue(run.stdout, run.stderr)
        return self.check(json.loads(run.stdout), "smoke")["status"]

    def test_the_list_has_every_problem(self):
        problems = json.loads(self.kernvet("problems", "--json").stdout)
        self.assertEqual([problem["name"] for problem in problems], NAMES)
        self.assertGreaterEqual(len(NAMES), 24)
        listing = self.kernvet("problems").stdout
        for problem in problems:
            self.assertRegex(
                listing, f"(?m)^{problem['name']} +{re.escape(problem['description'])}$"
            )

    def test_the_prototype_shown_is_that_of_both_kernels(self):
        for problem in json.loads(self.kernvet("problems", "--json").stdout):
            for kind in ("baseline", "solution"):
                source = " ".join(Path(problem[kind]).read_text().split())
                self.assertIn(problem["prototype"], source)

    def test_one_problem_is_shown(self):
        shown = self.kernvet("problems", "saxpy").stdout
        self.assertIn((ROOT / "problems" / "saxpy" / "problem.yaml").read_text(), shown)
        self.assertIn("solve(float alpha, const float *x, float *y, int n)", shown)
        self.assertIn("saxpy/solution.cu", shown)
        arguments = json.loads(self.kernvet("problems", "saxpy", "--json").stdout)["arguments"]
        self.assertEqual(
            [(argument["role"], argument["shape"], argument["typical"]) for argument in arguments],
            [
                ("scalar", [], ["uniform", 0.5, 2]),
                ("in", [262144], ["normal", 0, 1]),
                ("inout", [262144], ["normal", 0, 1]),
                ("scalar", [], ["fixed", 262144]),
            ],
        )

    def test_an_unknown_name_gets_advice(self):
        candidate = self.write("relu.c", RELU)
        for arguments, advice in (
            (["verify", "sofmax", candidate], "did you mean 'softmax'?"),
            (["problems", "sofmax"], "did you mean 'softmax'?"),
            (["verify", "quaternion", candidate], "'kernvet problems' lists them"),
            (["problems", "relu", "gelu"], "at most one name"),
        ):
            run = self.kernvet(*arguments)
            self.assertEqual(run.returncode, 2)
            self.assertIn(advice, run.stderr)

    def test_a_path_that_exists_wins(self):
        self.write("double.c", c_double())
        self.assertEqual(self.smoke(KERNVET, "relu", "double.c"), "fail")
        (self.folder / "relu").mkdir()
        self.write("relu/problem.yaml", DOUBLE)
        self.write("relu/reference.c", c_double())
        self.assertEqual(self.smoke(KERNVET, "relu", "double.c"), "pass")

    def test_a_problem_extends_a_name(self):
        self.write("relu.c", RELU)
        self.write("small.yaml", "extends: relu\naxes:\n  n: {timed: 64, max: 128}\n")
        self.assertEqual(self.smoke(KERNVET, "small.yaml", "relu.c"), "pass")

    def test_the_problems_move_with_the_program(self):
        program = shutil.copy(KERNVET, self.folder)
        shutil.copytree(BUILD / "libexec", self.folder / "libexec")
        run = self.run_here(program, "problems")
        self.assertEqual(run.returncode, 3)
        self.assertIn("share/kernvet/problems is missing", run.stderr)
        shutil.copytree(BUILD / "share", self.folder / "share")
        self.write("relu.c", RELU)
        self.assertEqual(self.smoke(program, "relu", "relu.c"), "pass")

    def test_top_k_takes_any_order_of_ties_but_no_column_twice(self):
        reference = (ROOT / "problems" / "topk" / "reference.c").read_text()
        last_first = self.write("last.c", reference.replace("x[c] > values", "x[c] >= values"))
        result = self.verify("topk", last_first, "--only", "adversarial")
        self.assertIsNone(result["failure"])
        self.assertGreater(self.check(result, "adversarial")["cases"], 20)
        search = "int at = 0; while (at < c && x[at] != x[c]) at++; indices[place] = at;"
        repeats = self.write("repeats.c", reference.replace("indices[place] = c;", search))
        result = self.verify("topk", repeats, "--only", "adversarial")
        self.assert_rejected(result, "adversarial", "is given twice")
