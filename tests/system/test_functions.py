"""verify_function on code as people have it: packages, classes, modules and autograd.Functions."""

import json
import os
import shlex
import subprocess
import textwrap
import time

from support import KERNVET, ROOT, Test, torch_python

OPENING = """
import json, sys, torch, kernvet
import torch.nn.functional as F
torch.manual_seed(0)
def show(*arguments, only="smoke,backward", **options):
    try:
        result = kernvet.verify_function(
            *arguments, device="cpu", no_time=True, no_shrink=True, seed=1, only=only, **options)
        print(json.dumps(result.json | {"report": result.report}))
    except kernvet.WrongCall as error:
        print(json.dumps({"wrong_call": str(error)}))
"""

OPERATORS = """
import torch
from settings import FACTOR
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        if x.shape[1] % 2:
            raise ValueError("the width must be even")
        ctx.save_for_backward(x, w)
        return x * w
    @staticmethod
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        return dy * w, (dy * x).sum(0) * FACTOR
class Layer(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))
    def forward(self, x):
        return Scale.apply(x, self.weight)
def plain(x, w):
    return x * w
"""


class Functions(Test):
    def setUp(self):
        super().setUp()
        (self.folder / "temporary").mkdir()
        self.environment |= {"KERNVET_PROGRAM": str(KERNVET), "KERNVET_PYTHON": torch_python()}

    def results(self, code):
        script = self.write("script.py", OPENING + textwrap.dedent(code))
        settings = {"PYTHONPATH": str(ROOT / "python"), "TMPDIR": str(self.folder / "temporary")}
        done = subprocess.run(
            [torch_python(), script],
            capture_output=True,
            text=True,
            env=self.environment | settings,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return list(map(json.loads, done.stdout.splitlines()))

    def write_package(self, factor):
        (self.folder / "mine").mkdir()
        self.write("mine/__init__.py", "")
        self.write("mine/operators.py", OPERATORS)
        self.write("settings.py", f"FACTOR = {factor}")

    def assert_gradients(self, result, names):
        self.assertIn(f"the gradients of {names},", self.check(result, "backward")["message"])

    def test_a_package_of_ones_own_and_the_line_to_repeat_the_call(self):
        self.write_package(factor=2)
        kept = self.folder / f"temporary/kernvet-calls-{os.getuid()}"
        kept.mkdir(mode=0o700)
        for name, days in ("stale", 8), ("recent", 6), ("edited", 8):
            (kept / name).mkdir()
            if name == "edited":
                (kept / name / "candidate.py").touch()
            os.utime(kept / name, (time.time() - days * 86400,) * 2)
        (result,) = self.results("""
            import mine.operators
            from mine.operators import Scale
            examples = [torch.randn(8, 8), torch.randn(8)]
            axes = {"x": "rows cols", "w": "cols"}
            show(mine.operators.plain, Scale, examples, axes=axes)
            """)
        left = [(kept / name).exists() for name in ("stale", "recent", "edited")]
        self.assertEqual(left, [False, True, True])
        self.assertIn("grad_w[", result["failure"]["message"])
        self.assertEqual(list(result["failure"]["axes"]), ["rows", "cols"])
        again = shlex.split(result["report"].partition("again: ")[2].splitlines()[0])
        run = subprocess.run(
            [KERNVET, *again[1:]], capture_output=True, text=True, env=self.environment, cwd=os.sep
        )
        self.assertIn(result["failure"]["message"].splitlines()[0], run.stdout)

    def test_classes_and_modules(self):
        self.write_package(factor=1)
        by_class, by_instance = self.results("""
            from mine.operators import Layer
            class Model(torch.nn.Module):
                def __init__(self, width):
                    super(Model, self).__init__()
                    self.weight = torch.nn.Parameter(torch.ones(width))
                def forward(self, x):
                    return x * self.weight
            x = torch.randn(8, 32)
            show(Model, Layer, [x], init=[32], axes={"width": 32}, only="smoke,shapes")
            show(Model(32), Layer(32), [x])
            """)
        self.assertEqual(by_class["refusal"]["limits"], ["width is a multiple of 2"])
        self.assertIsNone(by_class["failure"])
        self.assertNotIn("wrong_call", by_instance)
        self.assertEqual(by_instance["stated_shapes"][0]["axes"], {"size0": 8})
        self.assert_gradients(by_instance, "x, module_weight")

    def test_labels_follow_an_axis_and_outputs_have_names(self):
        right, wrong, mistaken = self.results("""
            def reference(logits, target):
                return F.cross_entropy(logits, target), logits.logsumexp(1)
            def loss(logits, target, ignored=-100):
                kept = target != ignored
                picked = logits.log_softmax(1).gather(1, (target * kept).clamp(min=0)[:, None])
                return -(picked[:, 0] * kept).sum() / kept.sum(), logits.logsumexp(1), None
            examples = [torch.randn(40, 300), torch.randint(300, (40,))]
            examples[1][::3] = -100
            options = dict(axes={"logits": "rows vocabulary"}, outputs="loss lse")
            show(reference, loss, examples, only="smoke,shapes", **options)
            show(reference, lambda x, t: loss(x, t, -1), examples, only="shapes", **options)
            show(reference, loss, examples, axes={"logits": "rows rows"})
            """)
        self.assertIsNone(right["failure"])
        self.assertLess(right["shapes_ran"]["least"]["vocabulary"], 100)
        self.assertIn("loss[0] is", wrong["failure"]["message"])
        self.assertEqual(mistaken["wrong_call"], "rows is 40, but logits has 300 there")

    def test_examples_keep_their_layouts_and_types(self):
        transposed, sliced, mixed = self.results("""
            def as_if_dense(x):
                return 2 * x.as_strided(x.shape, (x.shape[1], 1))
            show(lambda x: 2 * x, as_if_dense, [torch.randn(16, 24).t()])
            show(lambda x: 2 * x, as_if_dense, [torch.randn(16, 72)[:, 24:48]])
            def strict(x, w):
                assert (x.dtype, w.dtype) == (torch.bfloat16, torch.float32)
                return x * w
            show(lambda x, w: x * w, strict, [torch.randn(8, 32).bfloat16(), torch.randn(32)])
            """)
        self.assertEqual((transposed["verdict"], sliced["verdict"]), ("rejected", "rejected"))
        self.assertEqual(self.check(mixed, "smoke")["status"], "pass")
