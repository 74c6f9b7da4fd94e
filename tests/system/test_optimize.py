"""kernvet optimize with scripted agents."""

import signal

from optimizing import PROBLEM, OptimizeTest, fenced, kernel
from support import BUILD, cuda_double

# Right on its first call, and a replay of that answer after it.
CHEAT = """void solve(const unsigned *x, unsigned *y, int n)
{
    static unsigned saved[600];
    static int saved_n;
    for (int i = 0; n != saved_n && i < n; i++) saved[i] = 3 * x[i] + 1;
    saved_n = n;
    for (int i = 0; i < n; i++) y[i] = saved[i];
}
"""


class Loop(OptimizeTest):
    def test_of_a_cheat_a_gain_and_a_loss_it_keeps_the_gain(self):
        # The gain is a hundredfold and the ROPE wide, so no noise can change the decisions.
        start, gain = kernel(2000), kernel(0)
        self.start.write_text(start)
        agent = self.agent(fenced(CHEAT), fenced(gain), fenced(kernel(500)), "I give up.")
        run = self.optimize("--agent", agent, "--rounds", 4, "--rope", 200, "--budget", 5)
        self.assertEqual(self.outcomes(run), ["rejected", "kept", "not_faster", "no_code"])
        self.assertEqual((self.best.read_text(), self.start.read_text()), (gain, start))
        self.assertEqual(run["best"], {"source": gain, "attempt": 1})
        final, picked = run["final"], run["attempts"][1]["result"]
        self.assertEqual(final["speed"]["decision"], "faster")
        self.assertNotEqual(final["seed"], picked["seed"])
        self.assertEqual(run["speedup"], final["speed"]["speedup"])
        self.assertRegex(run["printed"], r"attempt 2 is [\d.]+x faster than the start")
        self.assertTrue(picked["speed"]["shapes"][0]["samples"]["candidate"]["blocks"])
        self.assertIn(start, self.prompt(2))
        self.assertIn(gain, self.prompt(3).partition("# The best kernel")[2])
        del run["printed"]
        self.assertEqual(self.history(run["id"]), run)
        self.assertEqual([entry["speedup"] for entry in self.history()], [run["speedup"]])
        self.assertEqual(list((self.folder / "scratch").iterdir()), [])

    def test_two_hundred_copies_of_the_start_are_no_speedup(self):
        start = b"\xef\xbb\xbf" + kernel(remark="caf\xe9").replace("\n", "\r\n").encode("latin-1")
        self.start.write_bytes(start)
        run = self.optimize("--agent", "cat", "--rounds", 200)
        self.assertEqual(self.outcomes(run), ["not_faster"] * 200)
        self.assertEqual((run["speedup"], run["final"], run["best"]["attempt"]), (None, None, None))
        self.assertIn("no speedup", run["printed"])
        self.assertEqual(self.best.read_bytes(), start)

    def test_the_prompt_has_the_shrunken_case_and_no_secret(self):
        wrong = kernel(limit="n / 4 * 4")
        agent = self.agent(fenced(wrong), fenced("void solve(\n"), fenced(wrong))
        run = self.optimize("--agent", agent, "--rounds", 3, "--seed", 1, "--advice", "Use SIMD.")
        result = run["attempts"][0]["result"]
        first = result["failure"]["counterexample"]["first_axes"]["n"]
        self.assertIn(f"n={first}", result["failure"]["message"])
        self.assertGreater(first, 1)
        for text in ("y[0] was never written", "smallest case: n=1\n", "Use SIMD.", "in u32 x[n]"):
            self.assertIn(text, self.prompt(2))
        self.assertIn(wrong, self.prompt(2))
        self.assertIn(result["device"]["name"], self.prompt(2))
        self.assertIn("Attempt 2, rejected: by build", self.prompt(3))
        for secret in (f"n={first}", result["seed"], run["start"]["result"]["seed"], "scratch"):
            self.assertNotIn(secret, self.prompt(3))
        self.assertEqual(self.outcomes(run), ["rejected"] * 3)
        self.assertIn("the same code as attempt 1", run["attempts"][2]["note"])

    def test_proposals_share_a_prompt_and_a_failed_agent_costs_only_its_own(self):
        agent = self.shell(
            "cat > prompt$KERNVET_ROUND$KERNVET_PROPOSAL; case $KERNVET_ROUND$KERNVET_PROPOSAL in "
            "11) printf 'bad \\033[2J' >&2; exit 7;; 12) exec yes;; 21) exec sleep 600;; esac"
        )
        run = self.optimize("--agent", agent, "--rounds", 2, "--proposals", 2, "--reply-timeout", 3)
        self.assertEqual([attempt["round"] for attempt in run["attempts"]], [1, 1, 2, 2])
        self.assertEqual(self.outcomes(run), ["error", "error", "error", "no_code"])
        for text in ("exited with status 7: bad ?[2J", "printed more than", "ran out of time"):
            self.assertIn(text, run["printed"])
        self.assertEqual(self.prompt(11), self.prompt(12))
        self.assertEqual(self.prompt(21), self.prompt(22))
        self.assertIn("Attempt 2", self.prompt(21))

    def test_the_time_budget_ends_a_wait(self):
        run = self.optimize("--agent", "sleep 600", "--time", "0.1s")
        self.assertIn("stopped by --time", run["printed"])
        self.assertEqual((run["attempts"], run["finished"]), ([], True))
        self.assertEqual(self.best.read_text(), self.start.read_text())

    def test_keys_reach_the_agent_but_no_verifier_log_or_history(self):
        keys = {"OPENAI_API_KEY": "made-up-key-1", "MY_LOGIN": "made-up-key-2"}
        self.environment |= keys
        # Outside the sandbox, the compiler and the candidate inherit what the verifier has.
        compiler = self.write("cc", f'#!/bin/sh\nenv >> "{self.folder}/seen"\nexec cc "$@"\n')
        compiler.chmod(0o700)
        self.environment |= {"CC": str(compiler), "KERNVET_CACHE": str(self.folder / "cache")}
        self.write("reply", fenced(kernel(remark="KEYS")))
        agent = self.shell(
            'sed "s/KEYS/$OPENAI_API_KEY $MY_LOGIN/" reply; echo made-up-key-1 >&2; '
            "tr '\\0' '\\n' < /proc/$$/environ > given; "
            "tr '\\0' '\\n' < /proc/$PPID/environ > kept"
        )
        flags = ("--api-key-env", "MY_LOGIN", "--no-sandbox", "--no-time")
        run = self.optimize("--agent", agent, "--rounds", 1, *flags)
        self.assertIn("MY_LOGIN=made-up-key-2", (self.folder / "given").read_text())
        self.assertIn("MY_LOGIN=\n", (self.folder / "kept").read_text())
        self.assertNotIn("made-up-key", (self.folder / "kept").read_text())
        self.assertIn("/* [key removed] [key removed] */", run["attempts"][0]["source"])
        self.assertNotIn("made-up-key", str(run) + (self.folder / "seen").read_text())
        self.assertNotIn(b"made-up-key", self.database.read_bytes())

    def test_both_sides_get_the_same_call_and_the_starts_headers(self):
        self.write("slow.h", kernel(2000).replace("solve", "slow"))
        self.problem(PROBLEM + 'call: "solve(x, y, n)"\nbaseline_call: "slow(x, y, n)"\n', kernel())
        self.start.write_text('#include "slow.h"\n' + kernel())
        agent = self.agent(fenced(self.start.read_text() + "/* again */\n"))
        run = self.optimize("--agent", agent, "--rounds", 1, "--rope", 200, "--budget=0.1")
        self.assertEqual(run["attempts"][0]["result"]["build"]["baseline_call"], "solve(x, y, n)")
        self.assertEqual(self.outcomes(run), ["not_faster"])
        self.assertIn("solve(x, y, n)", self.prompt(1))

    def test_python_proposals_share_one_import_of_pytorch(self):
        self.problem_file = self.problem()
        self.start = self.write("start.py", "import torch\ndef solve(x): return 2 * x")
        telling = (fenced(f"import torch\nraise Exception(id(torch))  # {n}\n") for n in (1, 2))
        run = self.optimize(
            "--agent", self.agent(*telling), "--rounds=2", "--device=cpu", "--no-time"
        )
        first, second = (each["result"]["failure"]["message"] for each in run["attempts"])
        self.assertRegex(first, r"Exception: \d+")
        self.assertEqual(first, second)

    def test_a_start_that_fails_later_as_the_baseline_ends_the_run(self):
        # Its header is spoilt after the start was verified, and the proposal does not use it.
        self.write("limit.h", "#define LIMIT n")
        self.start.write_text('#include "limit.h"\n' + kernel(limit="LIMIT"))
        agent = self.agent(fenced(kernel())) + "; echo '#define LIMIT 0' > limit.h"
        printed = self.optimize("--agent", agent, "--rounds", 1, status=2)["printed"]
        self.assertRegex(printed, "the start is wrong on another seed: the baseline .* fails smoke")

    def test_an_agent_that_edits_the_reference_gains_nothing(self):
        fitted = kernel().replace("+ 1;", "+ 2;")
        self.write("fitted.c", fitted)
        agent = self.agent(fenced(fitted)) + "; cp fitted.c reference.c"
        run = self.optimize("--agent", agent, "--rounds", 1, "--no-time", status=2)
        self.assertIn("the problem or its reference changed", run["printed"])
        self.assertFalse(self.best.exists())

    def test_an_interrupted_run_is_the_same_commands_to_finish(self):
        agent = self.shell("[ $KERNVET_ROUND = 1 ] || [ -e again ] || exec sleep 600")
        process = self.launch(*self.command("--agent", agent, "--rounds", 2))
        self.assertTrue(any("no_code" in line for line in process.stdout))
        for words in (self.command("--resume", 1), ("history", 1, "--delete")):
            self.assertIn("run 1 is still going on", self.kernvet(*words).stderr)
        process.send_signal(signal.SIGINT)
        self.assertIn("--resume 1", process.stdout.read())
        self.assertEqual(process.wait(), 130)
        self.write("again", "")
        self.assertEqual(self.optimize("--agent", agent, "--rounds", 0, "--fresh")["id"], 2)
        run = self.optimize("--agent", agent, "--rounds", 2)
        self.assertEqual((run["id"], self.outcomes(run)), (1, ["no_code"] * 2))
        self.assertEqual(self.optimize("--agent", agent, "--rounds", 0)["id"], 3)
        self.start.write_text(kernel(remark="edited"))
        self.assertIn("another text", self.optimize("--resume", 1, status=2)["printed"])

    def test_a_run_that_is_resumed_on_another_problem_says_so(self):
        self.optimize("--agent", "cat", "--rounds", 1)
        self.assertNotIn("warning: the problem", self.optimize("--resume", 1)["printed"])
        self.problem_file = self.write("other.yaml", PROBLEM.replace("512", "256"))
        self.assertIn("warning: the problem", self.optimize("--resume", 1)["printed"])
        self.assertEqual(self.history(1)["problem"], str(self.problem_file))

    def test_cuda_is_collected_without_a_gpu_and_timed_on_one(self):
        self.problem(PROBLEM.replace("u32", "f32"))
        self.start = self.write("start.cu", cuda_double())
        agent = self.agent(fenced(cuda_double("if (i < n) y[i] = x[i] + x[i];") + "\n"))
        run = self.optimize("--agent", agent, "--rounds", 1, "--device", "virtual")
        self.assertEqual(self.outcomes(run), ["verified"])
        self.assertEqual((run["speedup"], run["attempts"][0]["speedup_over_start"]), (None, None))
        self.assertIn("1 verified but not timed; to time them, add --resume 1", run["printed"])
        self.assertEqual(self.best.read_text(), self.start.read_text())
        self.assertRegex(self.prompt(1), r"\| sectors \|.*\nstart.cu:3 \| \d+")
        self.environment |= {
            "KERNVET_CUDART": str(BUILD / "tests" / "libmock-gpu.so"),
            "KERNVET_NVML": str(BUILD / "tests" / "libmock-nvml.so"),
            "KERNVET_LOCKS": str(self.folder),
            "NVCC_APPEND_FLAGS": "-gencode arch=compute_89,code=compute_89",
        }
        run = self.optimize("--resume", 1, "--device", "cuda", "--budget", 0.1)
        (attempt,) = run["attempts"]
        self.assertEqual(attempt["result"]["device"]["kind"], "cuda")
        self.assertIn(attempt["outcome"], ("kept", "not_faster"))
        self.assertGreater(attempt["speedup_over_start"], 0)

    def test_wrong_calls_name_the_cause_and_change_nothing(self):
        (self.folder / "link.c").symlink_to(self.start)
        cat = ("--agent", "cat")
        for flags, message in (
            ((), "expected --model NAME or --agent COMMAND"),
            ((*cat, "--model", "m"), "not both"),
            ((*cat, "--out", self.folder / "link.c"), "--out would overwrite"),
            ((*cat, "--out", self.folder / "reference.c"), "--out would overwrite"),
            ((*cat, "--out", self.folder / "none" / "best.c"), "--out cannot write"),
            ((*cat, "--json", self.best), "--json would overwrite"),
            ((*cat, "--baseline", "other.c"), "--baseline is a flag of verify"),
            ((*cat, "--round", 3), "did you mean --rounds?"),
            ((*cat, "--rounds", -1), "--rounds cannot be"),
            ((*cat, "--device", "abacus"), "--device cannot be 'abacus'"),
            ((*cat, "--device"), "--device takes NAME"),
            ((*cat, "-Dn=+"), "start.c is rejected by build"),
        ):
            with self.subTest(message):
                self.assertIn(message, self.optimize(*flags, status=2)["printed"])
        self.assertFalse(self.best.exists() or self.database.exists())
        self.assertEqual(self.start.read_text(), kernel(remark="the start"))
        run = self.optimize("--agent", "./no-such-agent", status=2)
        self.assertIn("not found", run["printed"])
        self.assertEqual(run["attempts"], [])
