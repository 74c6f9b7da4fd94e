"""What the KernelBench importer learns of a problem: its axes, values and state."""

import os
import re
import threading
import unittest
from unittest import mock

import torch
from kernelbench_support import LAYERED, Case, model_class, module
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.formats import progress
from kernvet.formats.core.deferred import Meter
from kernvet.formats.core.expressions import evaluate
from kernvet.formats.core.fitting import fit
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.kernelbench import learning
from kernvet.formats.kernelbench.sample import running_on

CONVOLUTION = module(
    "batch = 64 * 2\nheight = width = 4096\ninner, outer = 64, 96\nk = 5\nshape = (outer, 1, 1)",
    "torch.rand(batch, inner, height, width)",
    "return torch.max_pool2d(self.norm(self.conv(x)), 3) + self.shift",
    """
    self.conv = nn.Conv2d(inner, outer, k, stride=2)
    self.norm = nn.GroupNorm(8, outer)
    self.shift = nn.Parameter(torch.randn(shape) * 0.25)
    self.unused = nn.Parameter(torch.randn(3))
    """,
)


class Axes(Case):
    def test_sizes_become_axes_and_hyperparameters_stay(self):
        axes = self.load(CONVOLUTION)["axes"]
        self.assertEqual(list(axes), ["batch", "height", "width", "inner", "outer"])
        self.assertEqual(axes["height"], {"timed": 4096, "max": 4096, "min": 9})
        self.assertEqual(axes["outer"], {"timed": 96, "max": 96, "min": 16, "multiple": 8})
        for height in range(9, 23):
            call = self.call(batch=1, height=height, width=31 - height, inner=1, outer=8)
            self.assertEqual(self.solve.stage(call)().shape, call.values["output"].shape)
        arguments = self.document["args"]
        self.assertIn("in f32 shift[outer, 1, 1] ~ normal(0, 0.25)", arguments)
        self.assertIn("in f32 norm_weight[outer] ~ uniform(0.5, 1.5)", arguments)
        self.assertNotIn("unused", str(arguments))

    def test_literals_tuples_and_products(self):
        text = module("shape = (48,)", "torch.rand(20, *shape, 1)", "return x.flatten()")
        self.assertEqual(self.load(text)["args"][-1], "out f32 output[shape_0 * size_0]")

    def test_sizes_that_only_work_together_are_tied(self):
        inputs = "torch.rand(n), torch.rand(m)"
        text = module("n = 32\nm = 64", inputs, "return x.repeat(2) + y", parameters="x, y")
        self.assertEqual(list(self.load(text)["axes"]), ["n"])
        self.assertEqual(self.document["args"][-1], "out f32 output[2 * n]")

    def test_a_size_that_fits_no_formula_is_frozen(self):
        text = module("n, m = 40, 30", "torch.rand(n, m)", "return x[:, : m % 7 + 1] * 2")
        self.assertEqual(self.load(text)["args"][-1], "out f32 output[n, 3]")

    def test_options(self):
        self.assertEqual(self.load(CONVOLUTION, {"width": "50"})["axes"]["width"]["timed"], 50)
        self.assertEqual(self.document["refusals"], "warn")
        self.assertEqual(self.load(CONVOLUTION, shapes="stated")["axes"]["height"], 4096)
        self.assertNotIn("refusals", self.document)
        similar = self.load(CONVOLUTION, shapes="similar")["axes"]
        self.assertEqual(similar["outer"]["multiple"] % 8, 0)
        self.assertGreater(similar["inner"]["multiple"], 1)
        self.assertEqual(self.load(CONVOLUTION, dtype="bf16")["precision"], "bf16")
        self.assertNotIn("f32", str(self.document["args"]))

    def test_faults_are_named(self):
        with self.assertRaisesRegex(Faulty, "did you mean 'width'"):
            self.load(CONVOLUTION, {"widht": "5"})
        with self.assertRaisesRegex(Faulty, "fails at its stated sizes"):
            self.load(CONVOLUTION, {"outer": "12"})
        with self.assertRaisesRegex(Unsupported, "depends on random values"):
            self.load(module("n = 9", "torch.rand(n)", "return x[x > 0.5]"))
        with self.assertRaisesRegex(Faulty, "fails at its stated sizes.*metadata"):
            self.load(module("n = 9", "torch.rand(n)", "return x * self.metadata"))

    def test_dropout_needs_eval(self):
        text = module("n = 9", "torch.rand(n)", "return self.drop(x)", "self.drop = nn.Dropout()")
        with self.assertRaisesRegex(Unsupported, "--mode eval"):
            self.load(text)
        self.assertEqual(self.load(text, mode="eval")["mode"], "eval")
        with self.assertRaisesRegex(Unsupported, "the right one$"):
            self.load(module("n = 9", "torch.rand(n)", "return x + torch.randn_like(x)"))

    def test_a_missing_package_comes_with_its_command(self):
        for text in (
            module("import no_such_package.part", "torch.rand(3)", "return x"),
            module("", "torch.rand(3)", "import no_such_package"),
        ):
            with self.assertRaisesRegex(MissingTool, " -m pip install no_such_package$"):
                self.load(text)


class Steps(Case):
    """The ways in which shapes are learnt."""

    def assert_noted(self, words):
        self.assertIn(words, "\n".join(self.document["notes"]))

    def test_only_the_values_that_steer_are_computed(self):
        inputs = "torch.rand(m, n), torch.randint(1, 9, (m,))"
        forward = "return torch.stack([x[i, : int(kept[i])].sum() for i in range(m)])"
        self.load(module("m, n = 3, 2**36", inputs, forward, parameters="x, kept"))
        self.assertEqual(list(self.document["axes"]), ["m", "n"])
        self.assert_noted("the values that the model reads")

    def test_deferred_values_follow_views_and_writes(self):
        def work():
            whole = torch.arange(12.0).view(3, 4)
            before = whole.T * 2
            whole[1:, ::2].add_(torch.tensor([10.0, 20.0]))
            chosen = whole[whole > 7].sort(descending=True).values
            return whole.tolist(), before.tolist(), chosen.tolist(), whole.max(1).indices.tolist()

        with running_on("meta", Meter()):
            deferred = work()
        self.assertEqual(deferred, work())

    def test_a_long_loop_is_learnt_at_a_small_size(self):
        forward = "assert n % 3 == 0\nreturn torch.stack([x[i] * 2 for i in range(n)])[1:]"
        with mock.patch.multiple(learning, QUICK_RUN=100, LONGEST_RUN=500):
            axes = self.load(module("n = 3 * 2**14", "torch.rand(n)", forward))["axes"]
        self.assertEqual(axes["n"], {"timed": 49152, "max": 49152, "multiple": 3})
        self.assertEqual(self.document["args"][-1], "out f32 output[n - 1]")
        self.assert_noted("learnt around n=")
        self.assertGreater(evaluate(self.document["cost"], {"n": 3000}), 3_000_000)

    def test_code_that_leaves_pytorch_is_learnt_on_the_cpu(self):
        forward = "return torch.from_numpy(x.numpy().cumsum(1))"
        self.load(module("m, n = 2**20, 2**20", "torch.rand(m, n)", forward))
        self.assertEqual(self.document["args"][-1], "out f32 output[m, n]")
        self.assert_noted("on the CPU")

    def test_the_last_step_keeps_the_shape_and_varies_the_values(self):
        with mock.patch.object(learning, "EXPLORING", 1):
            self.load(LAYERED)
        self.assertEqual(self.document["args"][0], "in f32 x[16, 8] ~ uniform(0, 1)")
        self.assert_noted("only the model's own shape is checked: trying others takes too long")
        self.assertTrue(self.agrees(self.candidate("class ModelNew(Model): pass")))

    def test_a_model_with_no_small_shape_needs_no_memory(self):
        layers = "self.linear = nn.Linear(2**18, 2**18)"
        self.load(
            module("m = 8", "torch.rand(m, 2**9, 2**9)", "return self.linear(x.flatten(1))", layers)
        )
        self.assertEqual(self.document["args"][-1], "out f32 output[m, 262144]")

    def test_arithmetic_in_the_source_gives_a_formula(self):
        text = module(
            "m, n = 30, 50\npool = max(m * n // 4 + 3, 16)", "torch.rand(pool)", "return -x"
        )
        self.assertEqual(
            self.load(text)["args"][0].split(" ~")[0], "in f32 x[max(((m * n) / 4) + 3, 16)]"
        )

    def test_a_gpu_that_the_code_names_is_not_needed(self):
        forward = "return x.cuda() + torch.ones(n, device='cuda:0')"
        self.load(module("n = 9", "torch.rand(n, device='cuda')", forward))
        call = self.call(n=4)
        self.assertTrue(torch.equal(self.solve.stage(call)(), call.values["x"] + 1))

    def test_several_stated_shapes(self):
        text = module(
            "M, N, GROUPS = 1, 24, 4", "torch.rand(M, N)", "return x.view(M, GROUPS, -1).sum(2)"
        )
        sweep = [{"m": 5, "n": 48, "groups": 3}, {"m": 1, "n": 24}, {"m": 2, "eps": 0.1}]
        axes = self.load(text, sweep=sweep)["axes"]
        self.assertEqual([axis["timed"] for axis in axes.values()], [[1, 5], [24, 48], [4, 3]])
        self.assert_noted("the stated shape m=2 eps=0.1 is not checked")
        self.assertEqual(self.load(text, {"M": "7"}, sweep=sweep)["axes"]["M"]["timed"], 7)
        first = self.load(text, {"stated_shapes": "first"}, sweep=sweep)
        self.assertEqual(first["axes"]["N"]["timed"], 24)

    def test_listed_shapes_say_which_sizes_vary_and_how(self):
        text = module(
            "B, T, D, W = 8, 96, 64, 32", "torch.rand(B, T * 4, D, W)", "return x.softmax(1)"
        )
        axes = self.load(text, sweep=[{"B": 2, "T": 320, "D": 16}])["axes"]
        self.assertEqual((axes["W"], axes["D"]["values"]), (32, [16, 64]))
        self.assertNotIn("constraints", self.document)
        self.assertEqual((axes["T"]["multiple"], axes["B"].get("multiple", 1)), (32, 1))
        paired = self.load(text, sweep=[{"D": 16, "W": 16}])["constraints"]
        allowed = [
            (d, w)
            for d in (16, 64)
            for w in (16, 32)
            if all(evaluate(each, {"D": d, "W": w}) for each in paired)
        ]
        self.assertEqual(allowed, [(16, 16), (64, 32)])

    def test_stated_shapes_that_no_axes_describe_are_named(self):
        text = module("m, n, k = 2, 6, 5", "torch.rand(k, 12)", "return x.view(k, m, n)")
        self.assertIn("k", self.load(text, sweep=[{"m": 4, "n": 3}])["axes"])
        self.assert_noted("the stated shape m=4 n=3 is not checked")

    def test_progress_is_written_while_a_run_lasts(self):
        reader, writer = os.pipe()
        with mock.patch.multiple(progress, DESCRIPTOR=writer, INTERVAL_SECONDS=0.01):
            progress.Progress("slow.py").report("run 3")
            with open(reader) as lines:
                self.assertRegex(lines.readline(), r"^translating slow.py, \d+ s: run 3$")
            for thread in set(threading.enumerate()) - {threading.main_thread()}:
                thread.join()  # it ends once nobody listens
        os.close(writer)


class Building(Case):
    LAYERS = "self.a = nn.Linear(n, n)\nself.b = nn.Parameter(torch.randn(n) * 2)"
    FORWARD = "return (self.a(x) + self.b) / n"

    def setUp(self):
        self.load(module("n = 4096", "torch.rand(2, n)", self.FORWARD, self.LAYERS))

    def rewrite(self, layers, forward):
        return self.candidate(model_class("ModelNew", f"{self.LAYERS}\n{layers}", forward))

    def test_large_weights_are_not_drawn(self):
        stage = self.rewrite("", self.FORWARD)
        self.assertTrue(self.agrees(stage, n=400, size_0=2))
        for build in (stage, self.solve.stage):
            build(self.call(n=500, size_0=1))
            unused = torch.manual_seed(42).get_state()
            build(self.call(n=600, size_0=1))
            self.assertTrue(torch.equal(torch.get_rng_state(), unused))

    def test_haste_loses_nothing(self):
        for layers, forward in (
            ("self.views = [self.a.weight.t()]", "x @ self.views[0] + self.a.bias + self.b"),
            ("self.t = self.a.weight.t().contiguous()", "x @ self.t + self.a.bias + self.b"),
            ("self.c = self.b * 1 if n > 450 else self.b", "self.a(x) + self.c"),
            ("self.own = [torch.rand(n) + 1]", "self.a(x) + self.b * self.own[0].ceil() / 2"),
        ):
            with self.subTest(layers):
                stage = self.rewrite(layers, f"return ({forward}) / n")
                self.assertTrue(all(self.agrees(stage, n=n, size_0=2) for n in (400, 500, 400)))

    def test_a_model_lasts_while_its_weights_do(self):
        stage = self.rewrite("self.calls = 0", "self.calls += 1\nreturn x * 0 + self.calls")
        call = self.call(n=3, size_0=1)
        self.assertEqual([stage(call)().max() for _ in range(2)], [1, 2])
        call.values["b"][0] += 1
        self.assertEqual(stage(call)().max(), 1)

    def test_a_hidden_state_starts_afresh(self):
        parts = "self.h = torch.zeros(3)", "self.h = self.h + x\nreturn self.h"
        self.load(module("", "torch.rand(3)", *reversed(parts)))
        stage, call = self.candidate(model_class("ModelNew", *parts)), self.call(size_0=3)
        self.assertTrue(torch.equal(stage(call)(), stage(call)()))


class HiddenState(Case):
    def test_a_plain_attribute_is_the_models_own_affair(self):
        forward = "self.h.add_(x)\nself.h = self.h * 2\nreturn self.h + 1"
        document = self.load(module("n = 8", "torch.rand(n)", forward, "self.h = torch.rand(n)"))
        self.assertTrue(document["args"][1].startswith("in f32 h[n]"))
        self.assertIn("h is not carried over", document["notes"][0])
        candidate = model_class("ModelNew", "self.h = torch.rand(n)", "return 2 * (self.h + x) + 1")
        self.assertTrue(self.agrees(self.candidate(candidate), n=5))
        in_place = model_class("ModelNew", "self.register_buffer('h', torch.rand(n))", forward)
        self.assertTrue(self.agrees(self.candidate(in_place), n=5))


class Values(Case):
    def first_argument(self, inputs, forward="return x * 2"):
        return self.load(module("n = 24", inputs, forward))["args"][0]

    def test_ranges(self):
        for inputs, line in (
            ("torch.rand(n) * 4 - 1", "in f32 x[n] ~ uniform(-1, 3)"),
            ("torch.randint(0, n, (n,))", "in i64 x[n] within [0, n - 1]"),
            ("torch.randint(0, 2, (n,)).bool()", "in bool x[n]"),
        ):
            self.assertEqual(self.first_argument(inputs), line)
        self.assertIn("within [1e-06, ", self.first_argument("torch.rand(n)", "return x.log()"))

    def test_structure_is_kept(self):
        for inputs, holds in (
            ("torch.rand(n, n).tril()", lambda x: not x.triu(1).any() and x.tril(-1).any()),
            ("torch.diag(torch.rand(n))", lambda x: x.count_nonzero() == 5),
            ("(a := torch.randn(n, n)) + a.T", lambda x: torch.equal(x, x.T)),
            ("torch.rand(n, n).softmax(-1)", lambda x: torch.allclose(x.sum(1), torch.ones(5))),
            ("torch.randint(0, 2, (n,)) * 2.0 - 1", lambda x: (x.abs() == 1).all()),
        ):
            self.first_argument(inputs)
            self.assertIn("prepare", self.document, inputs)
            call = self.call(n=5)
            self.prepare.stage(call)()
            self.assertTrue(holds(call.values["x"]), inputs)

    def test_an_unknown_structure_comes_from_get_inputs(self):
        self.first_argument("torch.randperm(n)")
        self.assertIn("generator", self.document)
        call = self.call(n=9)
        self.generate.stage(call)()
        self.assertEqual(sorted(call.values["x"].tolist()), list(range(9)))

    def generated(self, seed, **axes):
        call = self.call(seed, **axes)
        self.generate.stage(call)()
        return call.values

    def test_code_that_seeds_itself_still_gives_fresh_values(self):
        for inputs in (
            "(torch.manual_seed(0), torch.randperm(n))[1]",
            "torch.randperm(n, generator=torch.Generator().manual_seed(0))",
        ):
            self.first_argument(inputs)
            first, again, other = (self.generated(seed, n=20)["x"].tolist() for seed in (1, 1, 2))
            self.assertEqual(first, again)
            self.assertNotEqual(first, other)

    def test_inputs_that_follow_from_each_other_are_made_together(self):
        inputs = "(x := torch.randn(n, n)), x.argmax(1), torch.rand(n)"
        self.load(module("n = 9", inputs, "return x[:, 0] * best * free", "", "x, best, free"))
        values = self.generated(3, n=8)
        self.assertTrue(torch.equal(values["x"].argmax(1), values["best"]))
        self.assertTrue(torch.equal(values["free"], self.call(3, n=8).values["free"]))

    def test_constant_lengths_and_offsets_vary_where_the_model_allows(self):
        parts = "return torch.stack([part.{}() for part in x.tensor_split(cuts[1:-1].tolist())])"
        for sizes, cuts, forward, line in (
            ("n", "torch.full((m,), n)", "return x[cuts - 1]", "cuts[m] within [1, n]"),
            ("n", "torch.full((m,), n)", "return x.sum() / (cuts - 1)", "cuts[m]"),
            ("m * n * 2", "torch.arange(m + 1) * n * 2", parts.format("sum"), "offsets(2 * m * n)"),
            ("m * n * 2", "torch.arange(m + 1) * n * 2", parts.format("mean"), "cuts[m + 1]"),
            ("m * n", "torch.arange(m + 1) * n", parts.format("sum"), "cuts[m + 1]"),
        ):
            self.load(module("m, n = 3, 7", f"torch.rand({sizes}), {cuts}", forward, "", "x, cuts"))
            self.assertTrue(self.document["args"][1].endswith(line), self.document["args"])

    def test_a_reference_that_casts_is_widened_but_its_twin_is_not(self):
        forward = "return (x.to(torch.bfloat16) @ self.w.half().bfloat16()).float() * self.gain"
        layers = "self.w = nn.Parameter(torch.randn(n, n))\nself.gain = torch.ones(n).half()"
        self.load(module("n = 9", "torch.rand(n)", forward, layers))
        self.assertEqual(self.document["precision"], "bf16")
        call = self.call(n=6)
        x, w = call.values["x"], call.values["w"]
        self.assertTrue(
            torch.equal(self.solve.stage(call)(), (x.bfloat16() @ w.half().bfloat16()).float())
        )
        call.values.update(x=x.double(), w=w.double())
        with default_dtype(torch.float64):
            self.assertTrue(torch.equal(self.solve.stage(call)(), x.double() @ w.double()))

    def test_a_nan_from_the_reference_does_not_look_unwritten(self):
        self.load(module("n = 99", "torch.rand(n)", "return (x - 2).sqrt().bfloat16()"))
        output = self.solve.stage(self.call(n=64))()
        self.assertTrue(output.isnan().all())
        self.assertNotIn(-1, output.view(torch.int16).tolist())

    def test_a_transposed_input_keeps_its_strides(self):
        self.load(module("n, m = 8, 6", "torch.rand(n, m).T", "return x * x.stride(1)"))
        call = self.call(n=3, m=5)
        self.assertTrue(torch.equal(self.solve.stage(call)(), call.values["x"].T * 5))


class Containers(Case):
    def test_each_tensor_of_a_list_or_a_dictionary_is_a_buffer(self):
        inputs = "[torch.rand(n), torch.rand(n)], {'z': torch.rand(n), 'a': torch.rand(1)}, (2, 3)"
        forward = "return xs[0] - xs[1], {'sum': d['z'] + size[1], 'more': (d['a'] * size[0],)}"
        arguments = self.load(module("n = 64", inputs, forward, "", "xs, d, size"))["args"]
        names = [re.match(r"\w+ \w+ (\w+)", line)[1] for line in arguments]
        self.assertEqual(names[:4], ["xs_0", "xs_1", "d_a", "d_z"])
        call = self.call(n=5)
        xs_0, xs_1, d_a, d_z = map(call.values.get, names[:4])
        reordered = "return xs[0] - xs[1], {'more': [d['a'] * 2], 'sum': d['z'] + 3}"
        candidate = self.candidate(model_class("ModelNew", "", reordered, "xs, d, size"))
        for stage in (self.solve.stage, candidate):
            for got, wanted in zip(stage(call)(), (xs_0 - xs_1, 2 * d_a, d_z + 3), strict=True):
                self.assertTrue(torch.equal(got, wanted))

    def test_fp4_pairs_reach_the_model_in_their_own_type(self):
        pairs = "torch.randint(0, 256, (n, 16), dtype=torch.uint8).view(torch.float4_e2m1fn_x2)"
        forward = "assert x.dtype == torch.float4_e2m1fn_x2\nreturn (x.view(torch.uint8) & 7) * 1.0"
        self.assertEqual(self.load(module("n = 64", pairs, forward))["args"][0], "in u8 x[n, 16]")
        call = self.call(n=3)
        self.generate.stage(call)()
        self.assertGreater(len(call.values["x"].unique()), 20)
        self.assertTrue(torch.equal(self.solve.stage(call)(), (call.values["x"] & 7).float()))


class Fitting(unittest.TestCase):
    def test_each_family_of_formulas(self):
        sizes = [(60, 7), (60_000, 7), (60, 7000), *((a, a % 5 + 2) for a in range(20, 40))]
        examples = [{"a": a, "b": b} for a, b in sizes]
        for formula in ("5", "3 * a * b", "2 * a - 7", "ceil_div(a, 16)", "2 * a + 3 * b + 1"):
            measured = [evaluate(formula, each) for each in examples]
            self.assertEqual(fit(examples, measured, ["a", "b"]), formula)
        stairs = [5 * ((a + 2) // 6) - 1 for a, _ in sizes]
        self.assertEqual(fit(examples, stairs, ["a"]), "5 * ((a + 2) / 6) - 1")

    def test_a_size_that_has_no_effect_is_not_preferred(self):
        examples = [{"a": a, "b": b} for a, b in ((64, 64), (128, 64), (192, 64), (64, 128))]
        self.assertEqual(fit(examples, [1, 2, 3, 1], ["a", "b"]), "a / 64")

    def test_two_points_do_not_bear_out_an_offset(self):
        self.assertIsNone(fit([{"n": 3}, {"n": 4}], [8, 17], ["n"]))
