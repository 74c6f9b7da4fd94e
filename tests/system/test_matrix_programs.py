"""Tensor-core programs that check their own results, under every checker."""

from support import ROOT, Test


class MatrixPrograms(Test):
    def assert_right(self, name, architecture, products):
        run = self.kernvet("run", ROOT / "tests" / "programs" / name, "--arch", architecture)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertEqual(run.stdout.count(": right\n"), products)

    def test_wmma(self):
        self.assert_right("matrix_wmma.cu", "sm_80", 29)

    def test_mma(self):
        self.assert_right("matrix_mma.cu", "sm_90", 13)

    def test_wgmma(self):
        self.assert_right("matrix_wgmma.cu", "sm_90", 12)
