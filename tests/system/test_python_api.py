"""The Python package's functions."""

import functools
import os
import subprocess
import sys
import threading
from unittest import mock

from support import KERNVET, ROOT, Test, c_double, torch_python

sys.path.insert(0, str(ROOT / "python"))

import kernvet  # noqa: E402
from kernvet.live.extraction import Extraction  # noqa: E402
from kernvet.testing import assert_verified  # noqa: E402

SCALE = 3
TABLE = {value: value * SCALE for value in range(3)}
ROOT_OF_FOUR = complex(4) ** 0.5


def helper(value):
    return TABLE[value] + len(os.sep)


class Api(Test):
    def setUp(self):
        super().setUp()
        settings = self.environment | {"KERNVET_PROGRAM": str(KERNVET)}
        self.enterContext(mock.patch.dict(os.environ, settings))

    def test_results_are_typed_and_options_are_flags(self):
        wrong = self.write("wrong.c", c_double("y[i] = 2.001f * x[i];"))
        result = kernvet.verify(self.problem(), wrong, seed=7, no_shrink=True, keep_going=False)
        self.assertEqual((result.verdict, result.seed, bool(result)), ("rejected", 7, False))
        self.assertEqual(result.failure.check, "smoke")
        self.assertIn(result.failure.kind, ("wrong_value", "imprecise"))
        self.assertEqual(result.speed.decision, "not_timed")
        self.assertIn("should be", result.report)
        loose = {"tolerance": {"rtol": 0.01}}
        self.assertTrue(kernvet.verify(self.problem(), wrong, declare=loose, no_time=True))
        with self.assertRaisesRegex(kernvet.WrongCall, "--sed"):
            kernvet.verify(self.problem(), wrong, sed=1)

    def test_only_an_acceptance_passes_the_assertion(self):
        good = self.write("good.c", c_double())
        self.assertTrue(assert_verified(self.problem(), good).accepted)
        with self.assertRaisesRegex(AssertionError, "never written"):
            assert_verified(self.problem(), self.write("idle.c", c_double("")))
        with self.assertRaisesRegex(AssertionError, "undecided"):
            assert_verified(self.problem(), good, only="smoke")
        with self.assertRaisesRegex(AssertionError, "not_timed"):
            assert_verified(self.problem(), good, require="faster", no_time=True)

    def test_functions_with_example_inputs(self):
        found = torch_python()
        script = self.write(
            "script.py",
            """
            import torch, kernvet
            import torch.nn.functional as F
            print("started")
            def reference(x, bias, slope):
                return F.leaky_relu(x + bias, slope)
            def good(x, bias, slope):
                return torch.where(x + bias > 0, x + bias, (x + bias) * slope)
            examples = [torch.rand(8, 32), torch.rand(32), 0.25]
            options = dict(device="cpu", no_time=True, no_shrink=True, seed=1)
            print(kernvet.verify_function(reference, good, examples, **options).verdict)
            idle = kernvet.verify_function(reference, lambda x, b, _: x + b, examples, **options)
            print(idle.verdict)
            """,
        )
        settings = os.environ | {"PYTHONPATH": str(ROOT / "python")}
        done = subprocess.run([found, script], capture_output=True, text=True, env=settings)
        self.assertEqual(done.stdout.split(), ["started", "accepted", "rejected"], done.stderr)


def extract(function, name):
    extraction = Extraction()
    made = extraction.name_of(function)
    return "\n".join([*extraction.statements, f"{name} = {made}"])


class Extracting(Test):
    def test_it_takes_what_is_used_and_no_more(self):
        offset = 10

        def nested(value, unit=ROOT_OF_FOUR):
            return helper(value) + offset + unit.real

        source = extract(lambda value: nested(value) * SCALE, "function")
        names = {}
        exec(source, names)
        self.assertEqual(names["function"](2), (6 + 1 + 10 + 2) * 3)
        self.assertNotIn("import kernvet", source)

    def test_classes_and_lambdas_that_share_a_line(self):
        class Base:
            def shift(self, value):
                return value + SCALE

        class Derived(Base):
            @staticmethod
            def twice(value):
                return 2 * value

        pair = lambda value: Derived().shift(value), lambda value: Derived.twice(value)  # noqa: E731
        for function, expected in zip(pair, (8, 10), strict=True):
            names = {}
            exec(extract(function, "function"), names)
            self.assertEqual(names["function"](5), expected)

    def test_what_would_change_its_meaning_is_refused(self):
        @functools.wraps(helper)
        def wrapper(value):
            return helper(value) + 1

        def scale(factor):
            return lambda value: factor * value

        once, five_times = scale(1), scale(5)
        for function, message in [
            (wrapper, "wrapped otherwise"),
            (lambda value: once(five_times(value)), "two different things are named factor"),
        ]:
            with self.assertRaisesRegex(kernvet.WrongCall, message):
                extract(function, "function")

    def test_what_cannot_be_carried_is_named(self):
        lock = threading.Lock()
        with self.assertRaisesRegex(kernvet.WrongCall, "lock is a"):
            extract(lambda: lock, "function")


class Reward(Test):
    def reward(self, verdict, speed=None, undecided=None):
        result = {"verdict": verdict, "seed": "1", "checks": [], "unchecked": [], "failure": None}
        return kernvet.reward(
            result | {"speed": speed or {"decision": "not_timed"}, "undecided": undecided}
        )

    def test_only_proven_speed_counts(self):
        self.assertEqual(self.reward("accepted"), 1)
        self.assertEqual(self.reward("accepted", {"decision": "faster", "interval": [4, 9]}), 3)
        noise = {"decision": "inconclusive", "speedup": 3, "interval": [1.01, 9]}
        self.assertEqual(self.reward("accepted", noise), 1)
        self.assertEqual(self.reward("rejected"), 0)

    def test_only_the_machines_fault_is_set_apart(self):
        for cause in ("unsupported", "library", "toolchain", "resources"):
            self.assertEqual(
                self.reward("undecided", undecided={"cause": cause, "retryable": False}), 0
            )
        self.assertIsNone(
            self.reward("undecided", undecided={"cause": "resources", "retryable": True})
        )
