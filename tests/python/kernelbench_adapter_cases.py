"""How the KernelBench adapter builds and calls a candidate, and gives it its weights."""

import unittest
from pathlib import Path
from unittest import mock

import torch
from kernelbench_support import LAYERED, LAYERS, Case, model_class, module
from kernvet.errors import Faulty, Unsupported
from kernvet.formats.kernelbench import weights
from kernvet.worker.blame import kind_of

NORM = "torch.layer_norm({}, [n], self.gamma, self.beta)"
OWN_NORM = "\nself.beta = nn.Parameter(torch.zeros(n))\nself.gamma = nn.Parameter(torch.ones(n))"


class Weights(Case):
    def rewrite(self, layers, forward):
        self.load(LAYERED)
        return self.agrees(self.candidate(model_class("ModelNew", layers, forward)), m=3, n=4)

    def test_renamed_and_reordered(self):
        layers = OWN_NORM + "\nself.first = nn.Linear(n, n)"
        self.assertTrue(self.rewrite(layers, "return " + NORM.format("self.first(x)")))

    def test_transposed_under_the_same_name(self):
        layers = LAYERS + "\nself.linear.weight = nn.Parameter(self.linear.weight.T.contiguous())"
        forward = "return self.norm(x @ self.linear.weight + self.linear.bias)"
        self.assertTrue(self.rewrite(layers, forward))

    def test_folded_cast_and_kept_as_plain_values(self):
        layers = """
            linear, norm = nn.Linear(n, n), nn.LayerNorm(n)
            self.joined = torch.cat([linear.weight.T, linear.bias[None]]).double() * 2
            self.gamma = norm.weight.data
            self.register_buffer("beta", torch.tensor(norm.bias.tolist()))
            """
        inner = "(x.double() @ self.joined[:-1] + self.joined[-1]).float() / 2"
        self.assertTrue(self.rewrite(layers, "return " + NORM.format(inner)))

    def test_prepared_on_the_first_call(self):
        forward = """
            if not hasattr(self, "kept"):
                self.kept = self.linear.weight.T.clone()
            return self.norm(x @ self.kept + self.linear.bias)
            """
        self.assertTrue(self.rewrite(LAYERS, forward))

    def test_drawn_in_another_way(self):
        layers = "self.w = nn.Parameter(torch.randn(n, n))\nself.b = nn.Parameter(torch.randn(n))"
        forward = "return " + NORM.format("x @ self.w.T + self.b")
        self.assertTrue(self.rewrite(layers + OWN_NORM, forward))

    def test_an_ignored_scale_shows_unless_parameters_are_seeded(self):
        layers, forward = (
            "self.linear = nn.Linear(n, n)",
            "return torch.layer_norm(self.linear(x), [n])",
        )
        self.assertFalse(self.rewrite(layers, forward))
        self.load(LAYERED, {"parameters": "seeded"})
        self.assertTrue(
            self.agrees(self.candidate(model_class("ModelNew", layers, forward)), m=3, n=4)
        )

    def test_weights_that_cannot_be_placed_are_undecided(self):
        layers = "self.linear = nn.Linear(n, n)\nself.both = nn.Parameter(torch.eye(2, n))"
        with self.assertRaisesRegex(Unsupported, "norm.weight.*both"):
            self.rewrite(layers, "return x")

    def test_running_statistics_may_be_replaced(self):
        layers = "self.norm = nn.BatchNorm1d(n)"
        text = module("m, n = 16, 8", "torch.rand(m, n)", "return self.norm(x)", layers)
        self.assertNotIn("inout", str(self.load(text, mode="eval")["args"]))
        self.assertNotIn("running", str(self.load(text, {"running_statistics": "ignored"})["args"]))
        self.assertEqual(str(self.load(text)["args"]).count("inout"), 2)
        forward = "self.norm.running_var = self.norm.running_var.clone()\nreturn self.norm(x)"
        self.assertTrue(
            self.agrees(self.candidate(model_class("ModelNew", layers, forward)), m=3, n=4)
        )


PACKING = """
    levels = torch.randint(0, 16, (2, n, 64)).to(torch.uint8)
    self.register_buffer("packed", levels[0] | levels[1] << 4)
    self.register_buffer("zeros", (torch.rand(n, 64) * 3 + 6).round().half())
    self.register_buffer("scales", torch.randn(n, 64).abs().add(0.1).half())
    self.register_buffer("order", torch.randperm(64))
    """
EMPTY = """
    self.register_buffer("packed", torch.empty(n, 64, dtype=torch.uint8))
    self.register_buffer("zeros", torch.empty(n, 64, dtype=torch.half))
    self.register_buffer("scales", torch.ones(n, 64, dtype=torch.half))
    self.register_buffer("order", torch.empty(64, dtype=torch.long))
    """
UNPACKING = "return x @ (({} - self.zeros) * self.scales)[:, self.order]"
FIELDS = "(self.packed & 15) + (self.packed >> 4)"


class Quantised(Case):
    def setUp(self):
        self.load(module("n = 16", "torch.rand(n).half()", UNPACKING.format(FIELDS), PACKING))

    def rewrite(self, layers, fields, methods=""):
        text = model_class("ModelNew", layers, UNPACKING.format(fields)) + methods
        return self.agrees(self.candidate(text), n=4)

    def test_weights_keep_what_a_kernel_may_rely_on(self):
        packed, zeros, scales, _ = self.document["args"][1:5]
        self.assertEqual(packed, "in u8 packed[n, 64] within [0, 255]")
        self.assertTrue(zeros.endswith("within [0, 15]"), zeros)
        self.assertIn("within [1e-06, ", scales)
        call = self.call(n=4)
        self.generate.stage(call)()
        self.prepare.stage(call)()
        self.assertEqual(sorted(call.values["order"].tolist()), list(range(64)))
        self.assertTrue(torch.equal(call.values["zeros"], call.values["zeros"].round()))

    def test_they_reach_a_constructor_that_repacks_them(self):
        self.assertTrue(self.rewrite(PACKING + f"self.fields = {FIELDS}", "self.fields"))

    def test_they_are_loaded_by_name_into_empty_buffers(self):
        self.assertTrue(self.rewrite(EMPTY, FIELDS))
        self.assertFalse(self.rewrite(EMPTY, "(self.packed >> 4) * 2"))

    def test_a_candidate_may_repack_them_as_they_are_loaded(self):
        method = (
            "    def _load_from_state_dict(self, *details):\n"
            "        super()._load_from_state_dict(*details)\n"
            f"        self.fields = {FIELDS}\n"
        )
        self.assertTrue(self.rewrite(EMPTY, "self.fields", method))


class Networks(Case):
    """Work is counted and not timed."""

    def network(self, depth, forward="return self.layers(x)"):
        layers = (
            f"blocks = [(nn.Linear(8, 8), nn.LayerNorm(8)) for _ in range({depth})]\n"
            "self.layers = nn.Sequential(*sum(blocks, ()))"
        )
        self.load(module("m = 2", "torch.randn(m, 8)", forward, layers))
        return model_class(
            "ModelNew", layers.replace("self.layers", "self.own"), "return self.own(x)"
        )

    def test_a_deeper_model_is_run_no_more_often(self):
        def runs(depth):
            forward = torch.nn.Sequential.forward
            with mock.patch(
                "torch.nn.Sequential.forward", autospec=True, side_effect=forward
            ) as spy:
                self.network(depth)
            return spy.call_count

        self.assertEqual(runs(9), runs(12))

    def test_each_of_many_parameters_is_placed_with_one_comparison(self):
        rewrite = self.network(10)
        self.assertEqual(len(self.document["args"]), 42)
        with mock.patch.object(weights, "_equal", wraps=weights._equal) as spy:
            self.assertTrue(self.agrees(self.candidate(rewrite), m=2))
        self.assertEqual(spy.call_count, 40)

    def test_one_parameter_among_many_must_be_positive(self):
        self.network(10, "return self.layers(x) * self.layers[5].weight.sqrt()")
        promised = [line for line in self.document["args"] if "within" in line]
        self.assertEqual(
            promised, ["in f32 layers_5_weight[8] ~ uniform(0.5, 1.5) within [1e-06, 10000]"]
        )


class Candidates(Case):
    def test_a_function_through_call(self):
        self.load(LAYERED)
        text = "def kernel(x, weight, bias):\n    return x @ weight.T + bias\n"
        call = "model.norm(kernel(x, model.linear.weight, model.linear.bias))"
        self.assertTrue(self.agrees(self.candidate(text, call), m=3, n=4))
        with self.assertRaisesRegex(Faulty, "no class ModelNew.*--call"):
            self.candidate(text)

    def test_a_mask_is_cast_for_a_candidate_that_needs_floats(self):
        inputs = "torch.rand(n), torch.rand(n) > 0.5"
        self.load(module("n = 9", inputs, "return x * mask", parameters="x, mask"))
        text = model_class("ModelNew", "", "return x - x * (1 - mask)", "x, mask")
        self.assertTrue(self.agrees(self.candidate(text), n=7))

    def test_a_single_number_has_no_dimensions(self):
        self.load(module("n = 9", "torch.rand(n)", "return x.mean()"))
        self.assertTrue(
            self.agrees(self.candidate(model_class("ModelNew", "", "return x.sum() / n")), n=4)
        )
        with self.assertRaisesRegex(Faulty, r"shape \[1\] for output, not \[\]"):
            self.agrees(self.candidate(model_class("ModelNew", "", "return x.mean()[None]")), n=4)


class Refusals(unittest.TestCase):
    def test_a_check_in_an_extension_is_known_by_the_call_that_raised(self):
        check = "text".index  # a compiled function, here given to an extension
        check.__module__ = "extension"
        holder = torch.nn.Module()
        holder.check = check
        kinds = {
            "check('z')": "refusal",
            "y = 1 + holder.check('z' if x.dim() else 't', x.size(0))": "refusal",
            "print(x, holder.check(*['z']))": "refusal",
            "holder.check(x.view(7))": "fault",
            "holder.check('t') + torch.cat([x, x[None]])": "fault",
            "torch.ops.aten.view(x, [7])": "fault",
            "int('z')": "fault",
        }
        for text, kind in kinds.items():
            names = {"check": check, "holder": holder, "x": torch.ones(2), "torch": torch}
            try:
                exec(compile(text, "candidate.py", "exec"), names)
            except (RuntimeError, ValueError) as error:
                self.assertEqual(kind_of(error, Path("candidate.py")), kind, text)
            else:
                self.fail(text)
