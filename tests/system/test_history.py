"""The history: what it records, and that nothing is lost or stopped by it."""

import random
import re
import sqlite3
import time
from contextlib import closing

from optimizing import OptimizeTest, fenced, kernel


class History(OptimizeTest):
    def sql(self, statement):
        with closing(sqlite3.connect(self.database, isolation_level=None, timeout=60)) as database:
            return database.execute(statement).fetchall()

    def test_verify_is_recorded_listed_shown_and_deleted(self):
        self.assertEqual(self.history(), [])
        self.assertFalse(self.database.exists())
        wrong = self.write("wrong.c", kernel(remark="\x1b[2J", limit="n - 1"))
        results = [self.verify(self.problem_file, source) for source in (self.start, wrong)]
        listed = self.kernvet("history").stdout
        self.assertRegex(listed, r"1 .* verify +verified .*start.c.*\n +2 .* rejected .*wrong.c")
        self.assertEqual([run["id"] for run in self.history("--limit", 1)], [2])
        for number, result in enumerate(results, 1):
            del result["exit"]
            self.assertEqual(self.history(number, 1), result)
            self.assertEqual(self.history(number)["attempts"][0]["result"], result)
        self.assertIn("never written", self.kernvet("history", 2).stdout)
        self.assertIn("/* ?[2J */", self.kernvet("history", 2, 1).stdout)
        self.assertEqual(self.kernvet("history", 2, 1, "--source").stdout, wrong.read_text())
        self.assertEqual(self.kernvet("history", 2, "--delete").returncode, 0)
        self.assertEqual(self.sql("SELECT run FROM attempts"), [(1,)])
        for words, message in (
            ((2,), "there is no run 2"),
            ((1, 2), "run 1 has no attempt 2"),
            ((1, 1, "--reply"), "attempt 1 has no reply"),
            (("latest",), "expected numbers"),
            (("--delete",), "--delete takes a whole run"),
            (("--json", self.database), "--json would overwrite"),
        ):
            process = self.kernvet("history", *words)
            self.assertEqual(process.returncode, 2)
            self.assertIn(message, process.stderr)

    def test_it_lies_in_the_data_folder_unless_it_is_off(self):
        home = self.folder / "home"
        self.environment |= {"HOME": str(home), "XDG_DATA_HOME": "", "KERNVET_HISTORY": "off"}
        self.assert_accepted(self.verify(self.problem_file, self.start))
        self.assertEqual(self.optimize("--agent", "true", "--rounds", 1)["id"], 0)
        self.assertFalse(home.exists())
        del self.environment["KERNVET_HISTORY"]
        for data, folder in (("", home / ".local" / "share"), (home / "data", home / "data")):
            self.environment["XDG_DATA_HOME"] = str(data)
            self.verify(self.problem_file, self.start)
            self.assertTrue((folder / "kernvet" / "history.sqlite").is_file())

    def assert_verdict_with_warning(self, message):
        process = self.kernvet("verify", self.problem_file, self.start, "--no-time")
        self.assertEqual(process.returncode, 0, process.stderr)
        self.assertIn("accepted", process.stdout)
        self.assertIn(message, process.stderr)

    def test_a_home_that_cannot_be_written_stops_nothing(self):
        # Beneath a file, since permissions do not hold root back.
        del self.environment["KERNVET_HISTORY"]
        self.environment |= {"HOME": str(self.start), "XDG_DATA_HOME": ""}
        self.assert_verdict_with_warning("this is not in the history: cannot create")
        run = self.optimize("--agent", self.agent(fenced(kernel())), "--rounds", 1, "--no-time")
        self.assertIn("this run is not saved", run["printed"])
        self.assertEqual(self.outcomes(run), ["verified"])

    def test_a_file_that_is_not_this_versions_is_left_alone(self):
        self.verify(self.problem_file, self.start)
        self.assertEqual(self.sql("PRAGMA user_version"), [(1,)])
        for spoil, message in (
            (lambda: self.sql("PRAGMA user_version = 2"), "written by a later kernvet"),
            (lambda: self.sql("PRAGMA application_id = 7"), "another program's database"),
            (lambda: self.database.write_text("notes\n" * 100), "not a database"),
        ):
            spoil()
            before = self.database.read_bytes()
            self.assert_verdict_with_warning(message)
            self.assertIn(message, self.kernvet("history").stderr)
            self.assertEqual(self.database.read_bytes(), before)

    def test_several_processes_create_it_and_write_at_once(self):
        # Each waits in its first round for all the others, so that their writes overlap.
        agent = self.shell(
            "[ $KERNVET_ROUND = 1 ] || exit 0; touch ready$PPID; "
            "until [ $(ls ready* | wc -l) = 4 ]; do sleep 0.05; done"
        )
        command = self.command("--agent", agent, "--rounds", 25)
        for process in [self.launch(*command) for _ in range(4)]:
            printed = process.stdout.read()
            self.assertEqual(process.wait(), 0, printed)
        runs = [(run["attempts"], run["finished"]) for run in self.history()]
        self.assertEqual(runs, [(25, True)] * 4)

    def test_a_reply_that_was_not_judged_is_not_asked_for_again(self):
        agent = self.agent(fenced(kernel()))
        self.optimize("--agent", agent, "--rounds", 1, "--no-time")
        self.sql("UPDATE attempts SET outcome = 'pending'")
        self.assertEqual(self.history(1)["pending"]["source"], kernel())
        run = self.optimize("--agent", "false", "--rounds", 1, "--no-time", "--resume", 1)
        self.assertEqual((self.outcomes(run), run["pending"]), (["verified"], None))
        self.assertEqual(self.sql("SELECT run, number FROM earlier_results"), [(1, 1)])

    def test_fifty_kills_lose_no_finished_attempt(self):
        # Most replies have no code, so that much of the time is spent in writing.
        self.write("reply", fenced(kernel(remark="ROUND")))
        agent = self.shell(
            "echo round $KERNVET_ROUND; "
            "[ $((KERNVET_ROUND % 8)) != 0 ] || sed s/ROUND/$KERNVET_ROUND/ reply"
        )
        flags = ("--agent", agent, "--no-time")
        moments = random.Random(8)
        saved, span = [], 0.0
        for _ in range(50):
            began = time.monotonic()
            process = self.launch(*self.command(*flags, "--rounds", 100000))
            # Moments are scaled by the time of one verification, to suit any machine.
            printed = process.stdout.readline()
            span = span or time.monotonic() - began
            time.sleep(moments.uniform(0, 1.5 * span) * moments.choice((0.1, 1)))
            process.kill()
            printed += process.stdout.read()
            self.assertEqual(process.wait(), -9, printed)
            self.assertTrue(printed.startswith("run 1"), printed)
            now = self.sql("SELECT * FROM attempts WHERE outcome != 'pending' ORDER BY number")
            self.assertEqual(now[: len(saved)], saved)
            shown = re.findall(r"^ *(\d+)  round \d+ +(\w+) ", printed, re.MULTILINE)
            self.assertEqual([(str(row[1]), row[3]) for row in now[: len(shown)]], shown)
            saved = now
        self.assertGreater(len(saved), 8)
        rounds = len(saved) + 2
        run = self.optimize(*flags, "--rounds", rounds)
        expected = ["no_code" if number % 8 else "verified" for number in range(1, rounds + 1)]
        self.assertEqual((run["id"], self.outcomes(run)), (1, expected))
        self.assertEqual(self.sql("PRAGMA integrity_check"), [("ok",)])
