"""kernvet export, from a result that was really timed and from variations of it."""

import json
import statistics

from support import CASES, DOUBLE, Test, c_double

ACCEPTED = {
    "schema": 1,
    "verdict": "accepted",
    "device": {"kind": "cuda", "name": "Some GPU"},
    "checks": [{"name": "build", "status": "pass"}],
    "speed": {"decision": "not_timed"},
    "provenance": {"kernvet": "1"},
}
UNDECIDED = ACCEPTED | {"verdict": "undecided", "undecided": {"cause": "unsupported"}}


def rejected(check, message):
    checks = [{"name": "build", "status": "fail" if check == "build" else "pass"}]
    failure = {"check": check, "message": message}
    return ACCEPTED | {"verdict": "rejected", "checks": checks, "failure": failure}


def timed(*sizes, flags=()):
    shapes = [
        {
            "axes": {"rows": size},
            "candidate_seconds": size * 1e-3,
            "baseline_seconds": size * 2e-3,
            "speedup": 2.0,
            "samples": {"candidate": {"blocks": [1e-3, 3e-3]}},
        }
        for size in sizes
    ]
    return ACCEPTED | {"speed": {"shapes": shapes}, "replay": {"arguments": list(flags)}}


class Export(Test):
    def export(self, form, *results, flags=()):
        file = self.write("results.jsonl", "".join(json.dumps(r) + "\n" for r in results))
        return self.kernvet("export", file, "--format", form, "--out", "-", *flags)

    def assert_refused(self, run, message):
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        self.assertIn(message, run.stderr)


class KernelBench(Export):
    def test_results_of_verify(self):
        problem = self.problem(DOUBLE + "baseline: reference.c\n")
        good = self.write("level_1_problem_19_sample_2_kernel.c", c_double())
        bad = self.write("problem_3_kernel.c", c_double("y[i] = x[i];"))
        result = self.verify(problem, good, "--budget", 1, timed=True)
        files = [
            self.write("good.json", "\ufeff" + json.dumps(result, indent=2).replace("\n", "\r\n")),
            self.write("bad.json", json.dumps(self.verify(problem, bad))),
        ]
        out = self.folder / "eval_results.json"
        run = self.kernvet("export", *files, "--format", "kernelbench", "--out", out)
        self.assertEqual(run.returncode, 0, run.stderr)
        exported = json.loads(out.read_text())
        self.assertEqual(list(exported), ["3", "19"])
        (wrong,), (right,) = exported.values()
        self.assertEqual((wrong["compiled"], wrong["correctness"]), (True, False))
        self.assertEqual((right["sample_id"], right["correctness"]), (2, True))
        blocks = result["speed"]["shapes"][0]["samples"]["candidate"]["blocks"]
        self.assertAlmostEqual(right["runtime"] / statistics.mean(blocks), 1e3, 2)

    def test_no_time_or_pass_is_made_up(self):
        results = [ACCEPTED, UNDECIDED, rejected("build", ""), timed(1, flags=["--set=n=4"])]
        results += [timed(1) | {"verdict": "rejected"}, timed(1)]
        run = self.export(
            "kernelbench", *(r | {"id": f"problem_7_sample_{i}"} for i, r in enumerate(results))
        )
        samples = json.loads(run.stdout)["7"]
        self.assertEqual([s["correctness"] for s in samples], [1, 0, 0, 1, 0, 1])
        self.assertEqual([s["compiled"] for s in samples], [1, 1, 0, 1, 1, 1])
        self.assertEqual([s["runtime"] for s in samples], [-1, -1, -1, -1, -1, 2])
        self.assertEqual([s["runtime_stats"].get("std") for s in samples], [None] * 5 + [1])
        self.assertEqual(samples[1]["metadata"]["kernvet"]["verdict"], "undecided")
        self.assertIn("undecided: 1", run.stderr)

    def test_samples_that_cannot_be_told_apart(self):
        for ids, message in (
            (["fast"], "says which problem"),
            (["problem_1", "problem_1_sample_0"], "both sample 0 of problem 1"),
            (["level_1_problem_1", "level_2_problem_5"], "one level"),
        ):
            run = self.export("kernelbench", *(ACCEPTED | {"id": name} for name in ids))
            self.assert_refused(run, message)

    def test_bad_files_and_calls(self):
        self.assert_refused(self.export("kernelbench"), "no results")
        self.assert_refused(self.export("kernelbench", ACCEPTED, {}), "jsonl:2 is not a result")
        self.assert_refused(self.export("csv", ACCEPTED), "kernelbench or flashinfer")
        torn = self.write("torn.jsonl", json.dumps(ACCEPTED) + '\n\n{"schema": ')
        call = ("export", torn, "--format", "kernelbench", "--out")
        self.assert_refused(self.kernvet(*call, "-"), "torn.jsonl:3: not valid JSON")
        self.assert_refused(self.kernvet(*call, torn), "would overwrite")


class FlashInfer(Export):
    WORKLOADS = [
        {"uuid": name, "axes": {"rows": rows}, "inputs": {}}
        for name, rows in (("a", 4), ("b", 8), ("again", 8))
    ]

    def setUp(self):
        super().setUp()
        for folder in ("definitions", "workloads"):
            (self.folder / folder / "norm").mkdir(parents=True)
        lines = (json.dumps({"definition": "scale", "workload": w}) for w in self.WORKLOADS)
        self.write("workloads/norm/scale.jsonl", "\n".join(lines))
        self.paths = {
            "problem": str(self.write("definitions/norm/scale.json", '{"name": "scale"}')),
            "candidate": str(self.write("solution.json", '{"name": "mine"}')),
        }

    def traces(self, *results, flags=()):
        run = self.export("flashinfer", *(self.paths | r for r in results), flags=flags)
        self.assertEqual(run.returncode, 0, run.stderr)
        return [json.loads(line) for line in run.stdout.splitlines()]

    def test_only_timed_workloads_pass(self):
        (trace,) = self.traces(timed(8, 5))
        self.assertEqual((trace["definition"], trace["solution"]), ("scale", "mine"))
        self.assertEqual(trace["workload"], self.WORKLOADS[1])
        self.assertEqual(trace["evaluation"]["status"], "PASSED")
        self.assertEqual(
            trace["evaluation"]["performance"],
            {"latency_ms": 8, "reference_latency_ms": 16, "speedup_factor": 2},
        )

    def test_what_has_no_status_is_left_out(self):
        altered = [timed(8, flags=[flag, "x"]) for flag in ("--set", "--baseline", "--dtype")]
        self.assertEqual(self.traces(ACCEPTED, UNDECIDED, *altered), [])

    def test_a_rejection_without_a_kind_has_the_status_that_its_fields_show(self):
        for check, message, more, status in (
            ("build", "does not compile", {}, "COMPILE_ERROR"),
            ("smoke", "y[0] is 1", {"map": {"wrong": 1}}, "INCORRECT_NUMERICAL"),
            ("smoke", "it printed: y[0] is 1, but should be 2", {}, "RUNTIME_ERROR"),
            ("edges", "it hangs: no return", {}, "RUNTIME_ERROR"),
            ("races", "a data race", {}, "RUNTIME_ERROR"),
        ):
            result = rejected(check, message)
            result["failure"] |= more
            evaluations = [t["evaluation"] for t in self.traces(result)]
            self.assertEqual([e["status"] for e in evaluations], [status] * 3)
            self.assertIsNone(evaluations[0]["performance"])
            self.assertEqual(bool(evaluations[0]["correctness"]), "NUMERICAL" in status)
            self.assertIn(message, evaluations[0]["log"])

    def test_a_real_hang_on_the_device_is_a_timeout(self):
        folder = CASES / "sum_rows"
        result = self.verify(folder, folder / "bad_hangs.cu", "--device", "virtual")
        self.assertEqual(result["failure"]["kind"], "hang")
        self.assertTrue(result["failure"]["file"].endswith("bad_hangs.cu"))
        self.assertEqual(self.traces(result | self.paths)[0]["evaluation"]["status"], "TIMEOUT")

    def test_a_real_result_of_the_wrong_shape(self):
        candidate = self.write("long.py", "import numpy\ndef solve(x): return numpy.append(x, x)")
        result = self.verify(self.problem(), candidate, "--device", "cpu", "--no-shrink")
        status = self.traces(result | self.paths)[0]["evaluation"]["status"]
        self.assertEqual((result["failure"]["kind"], status), ("wrong_shape", "INCORRECT_SHAPE"))

    def test_the_kind_of_a_rejection_decides_its_status(self):
        for kind, message, status in (
            ("hang", "one block is still running", "TIMEOUT"),
            ("imprecise", "too far off", "INCORRECT_NUMERICAL"),
            ("wrong_dtype", "it returns another type", "INCORRECT_DTYPE"),
            ("crash", "it printed: it returns the shape", "RUNTIME_ERROR"),
            ("crash", "it printed: it hangs, but should be quick", "RUNTIME_ERROR"),
        ):
            result = rejected("smoke", message)
            result["failure"]["kind"] = kind
            self.assertEqual(self.traces(result)[0]["evaluation"]["status"], status)

    def test_workloads_elsewhere(self):
        result = timed(4) | {"problem": str(self.write("definition.json", '{"name": "sol"}'))}
        self.assert_refused(self.export("flashinfer", result), "--workloads names the file")
        other = self.write("other.jsonl", json.dumps(self.WORKLOADS[0]))
        self.assertEqual(len(self.traces(result, flags=["--workloads", other])), 1)
        other.rename(self.folder / "workload.jsonl")
        self.assertEqual(self.traces(result)[0]["workload"]["uuid"], "a")
