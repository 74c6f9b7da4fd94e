"""A history, a result and a half-done batch from an earlier release open, replay and resume."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

from support import KERNVET, ROOT, Test


class StoredFiles(Test):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "tests" / "stored", self.folder, dirs_exist_ok=True)
        self.results = self.folder / "results.jsonl"
        self.stored_lines = self.results.read_text().splitlines()

    def run_here(self, *arguments, status=0):
        run = subprocess.run(
            [KERNVET, *arguments],
            capture_output=True,
            text=True,
            env=self.environment,
            cwd=self.folder,
        )
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stdout

    def resume_batch(self, *flags):
        """The ids of the stored lines that are still in place. The others must be set aside."""
        self.run_here("batch", "jobs.jsonl", "--out", "results.jsonl", "--no-time", *flags)
        lines = self.results.read_text().splitlines()
        self.verdicts = {line["id"]: line["verdict"] for line in map(json.loads, lines)}
        self.assertEqual(len(lines), len(self.verdicts))
        replaced = self.folder / "results.jsonl.replaced"
        aside = replaced.read_text().splitlines() if replaced.exists() else []
        self.assertEqual(aside, [line for line in self.stored_lines if line not in lines])
        return [json.loads(line)["id"] for line in self.stored_lines if line in lines]

    def test_a_result_replays_and_says_that_its_values_differ(self):
        printed = self.run_here("replay", "result.json", status=1)
        self.assertIn("draws other values from the seed", printed)
        self.assertIn("replay: the same check fails, smoke", printed)
        self.assertNotRegex(printed, "the (candidate|problem|reference) has changed")
        shutil.copy(self.folder / "right.c", self.folder / "wrong.c")
        printed = self.run_here("replay", "result.json")
        self.assertIn("the recorded case was not run; the candidate has changed", printed)

    def test_results_are_reported_and_exported(self):
        page = self.run_here("report", "result.json", "results.jsonl", "--out", "-")
        self.assertIn("1 accepted, 2 rejected, 0 not judged", page)
        self.write("definition.json", '{"name": "double"}')
        self.write("workload.jsonl", '{"uuid": "a", "axes": {"n": 512}}')
        result = json.loads((self.folder / "result.json").read_text())
        self.write("result.json", json.dumps(result | {"problem": "definition.json"}))
        trace = self.run_here("export", "result.json", "--format", "flashinfer", "--out", "-")
        self.assertEqual(json.loads(trace)["evaluation"]["status"], "INCORRECT_NUMERICAL")

    def test_a_history_opens_and_its_run_resumes(self):
        self.environment["KERNVET_HISTORY"] = str(self.folder / "history.sqlite")
        with contextlib.closing(sqlite3.connect(self.folder / "history.sqlite")) as database:
            database.executescript((self.folder / "history.sql").read_text())
        self.assertRegex(self.run_here("history"), "verify +rejected.*\n.*unfinished, 2 tried")
        self.run_here("history", "1", "1", "--json", "first.json")
        self.assertIn("the same check fails", self.run_here("replay", "first.json", status=1))
        call = "optimize problem.yaml reference.c --out best.c --no-time --resume 2 --rounds 3"
        agent = "echo '```'; cat short.c; echo '```'"
        run = json.loads(self.run_here(*call.split(), "--agent", agent, "--json", "-"))
        outcomes = [attempt["outcome"] for attempt in run["attempts"]]
        self.assertEqual((outcomes, run["finished"]), (["rejected", "verified", "rejected"], True))

    def test_a_batch_goes_on_after_its_lines(self):
        for _ in range(2):
            self.assertEqual(self.resume_batch(), ["right", "wrong"])
        self.assertEqual(
            self.verdicts,
            {"right": "accepted", "wrong": "rejected", "short": "rejected", "same": "accepted"},
        )

    def test_a_line_does_not_stand_for_another_candidate(self):
        shutil.copy(self.folder / "wrong.c", self.folder / "right.c")
        self.assertEqual(self.resume_batch(), ["wrong"])
        self.assertEqual(self.verdicts["right"], "rejected")

    def test_nor_for_another_reference(self):
        shutil.copy(self.folder / "wrong.c", self.folder / "reference.c")
        self.assertEqual(self.resume_batch(), [])

    def test_nor_for_other_flags(self):
        self.assertEqual(self.resume_batch("--", "--only", "smoke"), [])

    def test_nor_for_another_seed_or_a_file_that_it_does_not_record(self):
        right, wrong, *_ = map(json.loads, (self.folder / "jobs.jsonl").read_text().splitlines())
        jobs = [right | {"files": ["short.c"]}, wrong | {"seed": 9}]
        self.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
        self.assertEqual(self.resume_batch(), [])
