"""Flags, exit codes, the terminal, the JSON result and the cache."""

import hashlib
import json
import os
import pty
import subprocess

from support import DOUBLE, KERNVET, Test, c_double, cuda_double


class CommandLine(Test):
    def test_wrong_calls_exit_2_and_say_why(self):
        problem, candidate = self.problem(), self.write("c.c", c_double())
        for arguments, cause in [
            (["verfy"], "try 'kernvet verify'"),
            (["verify", problem], "expected a problem and a candidate"),
            (["verify", problem, "gone.c"], "cannot read gone.c"),
            (["verify", problem, problem], "expected a .cu, .cl, .c or .py file"),
            (["verify", problem, candidate, "--seeed", "1"], "did you mean --seed?"),
            (["verify", problem, candidate, "--seed", "-1"], "--seed cannot be '-1'"),
            (["verify", problem, candidate, "--memory"], "--memory takes SIZE"),
            (["verify", problem, candidate, "--device", "virtual"], "C code cannot run"),
            (["verify", problem, candidate, "--json", candidate], "would overwrite"),
            (["verify", problem, candidate, "--json", self.folder / "a/b"], "cannot write"),
        ]:
            run = self.kernvet(*arguments)
            self.assertEqual(run.returncode, 2, arguments)
            self.assertIn(cause, run.stderr)

    def test_a_faulty_problem_shows_its_place(self):
        problem = self.problem(DOUBLE.replace("f32 x", "f33 x"))
        run = self.kernvet("verify", problem, self.write("c.c", c_double()))
        self.assertEqual(run.returncode, 2)
        self.assertIn("problem.yaml:5:8: error: unknown type 'f33'", run.stderr)
        self.assertTrue(run.stderr.endswith("    - in f33 x[n]\n         ^\n"), run.stderr)

    def test_a_rejection_shows_the_element_the_line_and_how_to_repeat_it(self):
        candidate = self.write("c.cu", cuda_double("if (i < n - (n > 99)) y[i] = 2 * x[i];"))
        first = self.kernvet("verify", self.problem(), candidate).stdout
        self.assertRegex(first, r"✗ \w+ +y\[\d+\] was never written +n=\d+\n")
        self.assertIn("last store to y: c.cu:3   `if (i < n - (n > 99)) y[i] = 2 * x[i];`", first)
        again = first.split("again: kernvet")[1].splitlines()[0]
        second = subprocess.run(
            f"{KERNVET} {again}", shell=True, capture_output=True, text=True, env=self.environment
        ).stdout
        self.assertEqual(first[first.index("✗") :], second[second.index("✗") :])

    def on_terminal(self, **settings):
        ours, theirs = pty.openpty()
        command = [KERNVET, "verify", self.problem(), self.write("c.c", c_double("y[i] = 0;"))]
        environment = self.environment | {"TERM": "xterm", "NO_COLOR": ""} | settings
        subprocess.run(command, stdout=theirs, env=environment)
        output = os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        return output

    def test_colour_only_on_a_terminal_and_unless_refused(self):
        self.assertIn(b"\033[31m", self.on_terminal())
        self.assertNotRegex(self.on_terminal(NO_COLOR="1"), rb"\033\[\d+m")
        piped = self.kernvet("verify", self.folder, self.folder / "c.c")
        self.assertNotIn("\033", piped.stdout)

    def test_the_result_of_an_acceptance(self):
        problem = self.problem(DOUBLE + "min_flops: n")
        candidate = self.write("c.cu", cuda_double())
        out = self.folder / "result.json"
        run = self.kernvet("verify", problem, candidate, "--json", out, "--device=virtual")
        self.assertIn("accepted, not timed\n", run.stdout)
        result = json.loads(out.read_text())
        self.assert_accepted(result | {"exit": run.returncode})
        self.assertEqual((result["unchecked"], result["timed_shape_ran"]), ([], True))
        self.assertEqual(result["speed"], {"decision": "not_timed"})
        work = [result["work"][key] for key in ("flops", "bytes_read", "min_bytes")]
        self.assertEqual(work, [4096, 4 * 4096, 8 * 4096])
        for key, path in [("problem", problem), ("source", candidate)]:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            self.assertEqual(result["provenance"][f"{key}_sha256"], digest)
        self.assertIn("compute_80", result["provenance"]["flags"])

    def test_what_c_cannot_have_checked_is_listed(self):
        result = self.verify(self.problem(), self.write("c.c", c_double()))
        self.assert_accepted(result)
        self.assertEqual(result["unchecked"], ["work", "memory", "races"])

    def test_keep_going(self):
        candidate = self.write("c.c", c_double("y[i] = x[i];"))
        result = self.verify(self.problem(), candidate, "--keep-going")
        self.assert_rejected(result, "smoke")
        self.assertEqual(self.check(result, "edges")["status"], "fail")

    def test_the_cache_follows_headers(self):
        for name, source in [
            ("c.c", c_double("y[i] = FACTOR * x[i];")),
            ("c.cu", cuda_double("if (i < n) y[i] = FACTOR * x[i];")),
        ]:
            candidate = self.write(name, f'#include "a factor.h"\n{source}')
            seen = []
            for factor in (2, 2, 3):
                self.write("a factor.h", f"#define FACTOR {factor}\n")
                result = self.verify(self.problem(), candidate, "--only", "smoke")
                cached = "cached" in self.check(result, "build")["message"]
                seen.append((cached, self.check(result, "smoke")["status"]))
            self.assertEqual(seen, [(False, "pass"), (True, "pass"), (False, "fail")])


class Timing(Test):
    """The sides differ by a long sleep, so that no outcome depends on the machine's speed."""

    def setUp(self):
        super().setUp()
        self.quick = self.write("quick.c", c_double())
        self.sleepy = self.write("sleepy.c", c_double(before="if (n == 4096) usleep(20000);"))

    def timed(self, candidate, *flags):
        return self.verify(self.problem(), candidate, *flags, timed=True)

    def test_faster_and_slower(self):
        result = self.timed(self.quick, "--baseline", self.sleepy, "--require", "faster")
        self.assertEqual((result["speed"]["decision"], result["exit"]), ("faster", 0))
        low, high = result["speed"]["interval"]
        self.assertTrue(1 < low < result["speed"]["speedup"] < high)
        result = self.timed(self.sleepy, "--require", "not-slower")
        self.assertEqual((result["speed"]["decision"], result["exit"]), ("slower", 1))

    def test_a_requirement_that_cannot_be_timed_is_undecided(self):
        self.assertEqual(self.timed(self.quick, "--no-time", "--require", "faster")["exit"], 3)

    def test_a_wrong_baseline_is_refused(self):
        wrong = self.write("wrong.c", c_double("y[i] = 0;"))
        run = self.kernvet("verify", self.problem(), self.quick, "--baseline", wrong)
        self.assertEqual(run.returncode, 2)
        self.assertIn("wrong.c fails smoke", run.stderr)
