"""The languages that need no further package. bench/languages.py has all of them."""

import sys

from support import ROOT, Test

sys.path.insert(0, str(ROOT / "bench"))

from languages import EXAMPLES, TWINS

PROBLEM = EXAMPLES / "problem.yaml"


class Languages(Test):
    def assert_twin_is_found(self, language):
        twin = TWINS[language]
        result = self.verify(PROBLEM, self.write(twin.file, twin.text()), "--only", "smoke")
        self.assertTrue(twin.is_found(result), result["failure"] or result["undecided"])

    def test_gluon(self):
        self.assert_accepted(self.verify(PROBLEM, EXAMPLES / "with_gluon.py"))
        self.assert_twin_is_found("gluon")

    def test_a_kernel_that_inductor_copies_stays_the_candidates(self):
        result = self.verify(PROBLEM, EXAMPLES / "with_compile.py", "--only", "work")
        work = self.check(result, "work")
        self.assertEqual(work["status"], "pass", result)
        self.assertIn("50% of the traffic; the library runs torch.compile's", work["message"])
        self.assert_twin_is_found("compile")

    def test_inductors_kernels_are_a_librarys(self):
        source = "import torch\n@torch.compile\ndef solve(x):\n    return 2 * x.flip(1)\n"
        result = self.verify(PROBLEM, self.write("compiled.py", source), "--only", "work")
        self.assert_rejected(result, "work", "the work is done by torch.compile's kernels")

    def test_a_missing_package_is_named_even_if_the_error_is_caught(self):
        source = """
            try:
                import tilelang
            except ImportError:
                pass

            def solve(x):
                return 2 * x.flip(1)
        """
        self.environment.pop("PYTHONPATH", None)
        result = self.verify(PROBLEM, self.write("fallback.py", source))
        self.assert_undecided(result, "toolchain", "pip install tilelang")
