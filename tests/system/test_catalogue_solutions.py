"""Every built-in problem's tuned solution is accepted by the whole gate."""

from support import ROOT, Test


class Solutions(Test):
    def test_each_is_accepted(self):
        solutions = sorted((ROOT / "problems").glob("*/solution.cu"))
        self.assertGreaterEqual(len(solutions), 24)
        for solution in solutions:
            with self.subTest(solution.parent.name):
                result = self.verify(solution.parent.name, solution, "--device", "virtual")
                self.assert_accepted(result)
                self.assertEqual(result["unchecked"], [])
