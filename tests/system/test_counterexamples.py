"""A rejection comes with a small case, what the failing cases share, and a way to repeat it."""

import json
import struct

from support import CASES, Test, c_double, cuda_double


def last_float(path):
    return struct.unpack("<f", path.read_bytes()[-4:])[0]


class WithShrinking(Test):
    def verify(self, *arguments):
        return super().verify(*arguments, shrink=True)


class Shrinking(WithShrinking):
    def failure(self, statement, before=""):
        result = self.verify(self.problem(), self.write("c.c", c_double(statement, before)))
        self.assertEqual(result["exit"], 1)
        return result["failure"]

    def test_a_threshold_is_found_exactly(self):
        failure = self.failure("y[i] = i < 3000 ? 2 * x[i] : 0;")
        self.assertEqual(failure["axes"], {"n": 3001})
        self.assertIn("fails from n = 3001 upwards", failure["message"])
        self.assertEqual(failure["counterexample"]["declare"], [])

    def test_one_size_is_told_from_a_multiple(self):
        failure = self.failure("y[i] = n == 4097 ? 0 : 2 * x[i];")
        self.assertIn("fails at n = 4097, but not at the sizes next to it", failure["message"])
        self.assertEqual(failure["counterexample"]["declare"], [])

    def test_one_odd_value_is_isolated(self):
        failure = self.failure("y[i] = x[i] < -3.2f ? 0 : 2 * x[i];")
        self.assertEqual(failure["axes"], {"n": 1})
        self.assertRegex(failure["message"], r"\nx = -[345](\.\d)?\n")

    def test_a_fault_of_the_device_shrinks_too(self):
        source = cuda_double("if (i <= n) y[min(i, n - 1)] = 2 * x[i];")
        result = self.verify(self.problem(), self.write("c.cu", source))
        self.assertEqual(result["failure"]["axes"], {"n": 1})
        self.assertGreater(result["failure"]["counterexample"]["first_axes"]["n"], 1)

    def test_a_failure_that_needs_earlier_calls_is_left_as_it_was(self):
        failure = self.failure("y[i] = calls > 300 ? 0 : 2 * x[i];", "static int calls; calls++;")
        self.assertIn("depends on the calls before it", failure["message"])
        self.assertFalse(failure["counterexample"]["shrunk"])

    def test_tensors_are_saved_on_request(self):
        candidate = self.write("c.c", c_double("y[i] = 3 * x[i];"))
        self.verify(self.problem(), candidate, "--save", self.folder / "case")
        saved = {path.name: last_float(path) for path in (self.folder / "case").glob("[xy].*")}
        self.assertEqual(saved, {"x.input.npy": 1, "y.expected.npy": 2, "y.actual.npy": 3})


class Hints(WithShrinking):
    def assert_admitted_by(self, problem, candidate, *declarations):
        counterexample = self.verify(problem, candidate)["failure"]["counterexample"]
        self.assertEqual(counterexample["declare"], list(declarations))
        flags = [f"--declare={declaration}" for declaration in declarations]
        self.assert_accepted(self.verify(problem, candidate, *flags))

    def assert_c_admitted_by(self, statement, declaration):
        self.assert_admitted_by(self.problem(), self.write("c.c", c_double(statement)), declaration)

    def test_a_multiple(self):
        self.assert_c_admitted_by("if (i < n / 8 * 8) y[i] = 2 * x[i];", "axes.n.multiple=8")

    def test_a_power_of_two(self):
        self.assert_c_admitted_by("y[i] = 2 * x[i & (n - 1)];", "axes.n.pow2=true")

    def test_zeroed_outputs(self):
        self.assert_c_admitted_by("y[i] += 2 * x[i];", "args.y=zeroed f32 y[n]")

    def test_tf32(self):
        truncated = "union { float f; unsigned u; } v = {x[i]}; v.u &= ~0x1fffu; y[i] = 2 * v.f;"
        self.assert_c_admitted_by(truncated, "precision=tf32")

    def test_the_labelled_kernels_that_are_right_for_another_problem(self):
        for name, declaration in [
            ("matmul/bad_half_operands", "precision=f16"),
            ("sum_rows/bad_float_atomics", "deterministic=false"),
            (
                "layernorm/bad_variance_by_moments",
                "args.x=in f32 x[rows, cols] ~ normal(0, 1) within [-1000000, 1000000] centered",
            ),
        ]:
            with self.subTest(name):
                candidate = CASES / f"{name}.cu"
                self.assert_admitted_by(candidate.parent, candidate, declaration)

    def test_a_plainly_wrong_kernel_gets_none(self):
        for statement in ["y[i] = 2.1f * x[i];", "if (i) y[i] = 2 * x[i];", "y[i] = 2 * x[i / 2];"]:
            result = self.verify(self.problem(), self.write("c.c", c_double(statement)))
            self.assertEqual(result["failure"]["counterexample"]["hint"], "", statement)


class Replay(Test):
    def record(self, statement, *flags, before=""):
        self.candidate = self.write("c.c", c_double(statement, before))
        record = self.folder / "result.json"
        run = self.kernvet(
            "verify", self.problem(), self.candidate, "--no-time", "--json", record, *flags
        )
        self.assertEqual(run.returncode, 1)
        return record

    def assert_repeats(self, record):
        run = self.kernvet("replay", record, "--json", "-")
        self.assertEqual(run.returncode, 1)
        self.assertIn("the same failure, on the same bytes", run.stderr)
        self.assertEqual(
            json.loads(run.stdout)["failure"], json.loads(record.read_text())["failure"]
        )

    def test_the_same_bytes_come_again_with_the_same_flags(self):
        self.assert_repeats(
            self.record("y[i] = x[i] > 3 ? 0 : 2 * x[i];", "--declare", "axes.n.min=9")
        )

    def test_so_do_the_calls_before_the_failing_one(self):
        self.assert_repeats(
            self.record("y[i] = calls > 300 ? 0 : 2 * x[i];", before="static int calls; calls++;")
        )

    def test_shapes_are_as_recorded_however_fast_the_reference_is_now(self):
        record = self.record("y[i] = n > 4000 ? 0 : 2 * x[i];", "--no-shrink")
        result = json.loads(record.read_text())
        self.assertTrue(result["timed_shape_ran"])
        result["replay"]["plan"] = [[fitting, 4] for fitting in range(1000)]
        record.write_text(json.dumps(result))
        slow = json.loads(self.kernvet("replay", record, "--json", "-").stdout)
        self.assertFalse(slow["timed_shape_ran"])

    def test_the_plan_of_other_draws_is_not_followed(self):
        record = self.record("y[i] = n > 4000 ? 0 : 2 * x[i];", "--no-shrink")
        result = json.loads(record.read_text())
        result["draws"] += 1
        result["replay"]["plan"] = [[fitting, 4] for fitting in range(1000)]
        record.write_text(json.dumps(result))
        run = self.kernvet("replay", record, "--json", "-")
        self.assertTrue(json.loads(run.stdout)["timed_shape_ran"])
        self.assertIn("draws other values", run.stderr)

    def test_a_mended_kernel_is_verified_anew(self):
        record = self.record("y[i] = x[i];")
        self.candidate.write_text(c_double())
        run = self.kernvet("replay", record)
        self.assertEqual(run.returncode, 0)
        self.assertIn("did not recur; the candidate has changed since", run.stdout)

    def test_what_is_not_a_result_is_refused(self):
        result = json.loads(self.record("y[i] = x[i];").read_text())
        result["replay"]["arguments"].append(f"--json={self.folder}/elsewhere")
        for text, message in [
            ("{", "not valid JSON"),
            ("[]", "is not a result"),
            ('{"schema": 2}', "a later kernvet"),
            (json.dumps(result), "is not a result"),
        ]:
            run = self.kernvet("replay", self.write("bad.json", text))
            self.assertEqual(run.returncode, 2)
            self.assertIn(message, run.stderr)
