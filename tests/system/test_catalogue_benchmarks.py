"""The tools that measure the gate count what they say they count, and can be resumed."""

import contextlib
import dataclasses
import io
import json
import subprocess
import sys

from support import KERNVET, ROOT, Test

sys.path.append(str(ROOT / "bench"))

import mutants  # noqa: E402
import mutation  # noqa: E402

SOLUTIONS = {path.parent.name: path.read_text() for path in ROOT.glob("problems/*/solution.cu")}


class Benchmarks(Test):
    def test_mutants_have_distinct_lasting_ids_and_leave_comments_alone(self):
        every = list(mutants.all_mutants(SOLUTIONS))
        self.assertEqual(len({mutant.id for mutant in every}), len(every))
        self.assertEqual({mutant.kind for mutant in every[:400]}, set(mutants.KINDS))
        self.assertEqual({mutant.problem for mutant in every[:400]}, set(SOLUTIONS))
        commented = mutants.all_mutants({"relu": "// if (a < b) x[0] += 1;\n" + SOLUTIONS["relu"]})
        self.assertEqual({m.id for m in commented}, {m.id for m in every if m.problem == "relu"})
        self.assertLessEqual(mutation.read_harmless(), {mutant.id for mutant in every})

    def test_only_new_code_counts_and_the_usual_check_sees_only_one_shape(self):
        benchmark = mutation.Benchmark(KERNVET, self.folder / "state.jsonl", 1, ["relu"])
        original = benchmark.original("relu")

        def changed(name, old, new):
            self.assertIn(old, original.source)
            return dataclasses.replace(
                original, id=f"relu-{name:_<8}", source=original.source.replace(old, new)
            )

        same = changed("same", "first + 4 <= n", "\n(4 + first) <= n")
        host = changed("host", "(n + 3) / 4", "n / 4")
        device = changed("device", "rectify(v.w)", "v.w")
        broken = changed("broken", "v.w", "v.q")
        codes = benchmark.codes([original, same, host, device, broken])
        self.assertEqual(codes[1][0], codes[0][0])
        self.assertEqual(codes[2][0], codes[0][0])
        self.assertNotEqual(codes[2][1], codes[0][1])
        self.assertNotEqual(codes[3][0], codes[0][0])
        self.assertIsNone(codes[4])
        benchmark.prepare_usual_check("relu")
        for mutant, usual in ((host, "passes"), (device, "differs")):
            record = benchmark.judge(mutant)
            self.assertEqual((record["verdict"], record["usual"]), ("rejected", usual))

    def test_a_survivor_counts_unless_it_is_listed_and_passes(self):
        first, second = mutants.mutants_of("relu", SOLUTIONS["relu"], "bound")[:2]
        for verdict, listed, reached in (
            ("accepted", set(), False),
            ("accepted", {second.id}, True),
            ("undecided", {second.id}, False),
        ):
            results = {
                first: {"verdict": "rejected", "check": "edges", "usual": "passes"},
                second: {"verdict": verdict, "check": None, "message": "", "usual": "passes"},
            }
            with contextlib.redirect_stdout(io.StringIO()) as output:
                self.assertEqual(mutation.report(results, listed), reached)
            self.assertEqual(second.change in output.getvalue(), not reached)

    def test_honest_runs_go_on_where_they_stopped(self):
        state = self.folder / "state.jsonl"
        command = [
            sys.executable,
            ROOT / "bench" / "honest.py",
            "--count",
            "1",
            "--kernvet",
            KERNVET,
            "--state",
            state,
        ]
        self.assertEqual(subprocess.run(command, capture_output=True).returncode, 0)
        record = json.loads(state.read_text()) | {"verdict": "rejected"}
        state.write_text(json.dumps(record) + '\n{"key": "cut sh')
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(run.returncode, 1)
        self.assertIn(f"--seed {record['seed']}", run.stdout)
        self.assertIn("0 accepted, 1 rejected", run.stdout)
