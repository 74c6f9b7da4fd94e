"""Asynchronous copies and barriers beyond the block work, and a missing wait shows."""

from support import ROOT, Test

PROGRAM = ROOT / "tests" / "programs" / "asynchronous.cu"


class Asynchronous(Test):
    def test_each_is_right_with_its_wait_and_only_with_it(self):
        for case in ("pipeline", "bulk", "tensor", "cluster", "grid"):
            for flags in (["--seed", 1], ["--seed", 2], ["--no-checks"]):
                with self.subTest(case=case, flags=flags):
                    command = ["run", PROGRAM, "--arch", "sm_90", *flags, "--", case]
                    run = self.kernvet(*command, 1)
                    self.assertEqual((run.returncode, run.stderr), (0, ""))
                    self.assertEqual(self.kernvet(*command, 0).returncode, 1)
