"""The labelled kernels of tests/cases get their verdicts."""

import csv

from support import CASES, Test


class LabelledCases(Test):
    def test_verdicts(self):
        with open(CASES / "cases.tsv", newline="") as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertEqual(len(rows), 57)
        for row in rows:
            with self.subTest(row["file"]):
                path = CASES / row["file"]
                result = self.verify(path.parent, path, "--device", "virtual")
                self.assertEqual(result["verdict"], row["expect"], result["failure"])
                at_build = (result["failure"] or {}).get("check") == "build"
                self.assertEqual(at_build, "does_not_compile" in path.name)
