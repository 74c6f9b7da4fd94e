"""Every built-in problem's baseline passes a part of the gate; bench/honest.py runs the whole."""

from support import ROOT, Test

CHECKS = ["smoke", "shapes", "edges", "work"]


class Baselines(Test):
    def test_each_is_right_at_every_kind_of_shape(self):
        baselines = sorted((ROOT / "problems").glob("*/baseline.cu"))
        self.assertGreaterEqual(len(baselines), 24)
        for baseline in baselines:
            with self.subTest(baseline.parent.name):
                flags = ("--device", "virtual", "--only", ",".join(CHECKS))
                result = self.verify(baseline.parent.name, baseline, *flags)
                self.assertIsNone(result["failure"])
                for name in CHECKS:
                    self.assertIn(self.check(result, name)["status"], ("pass", "warn"), name)
