"""The importers of listed cases, in one process that has PyTorch. test_stated_formats runs it."""

import runpy
import sys
import tempfile
import unittest
from pathlib import Path

import torch
from kernvet.calling import Call, Candidate
from kernvet.errors import Faulty, Refusal, Unsupported
from kernvet.formats import Request
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.flashinfer import structures
from kernvet.formats.translation import run_importer
from stated_problems import (
    BAGS,
    BLOCK_SCALED,
    LINEAR,
    POOLING,
    POOLING_CASES,
    RECORDED,
    tensor,
    write_bags,
    write_sol,
    write_solution,
    write_task,
)


class Importer(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name).resolve()
        self.addCleanup(setattr, tempfile, "tempdir", tempfile.tempdir)
        tempfile.tempdir = scratch.name

    def translate(self, path, sizes=None, shapes="any"):
        self.made = Path(tempfile.mkdtemp())
        return run_importer(Request(path, self.made, sizes or {}, None, None, shapes))

    def call(self, function, axes, **values):
        stage = runpy.run_path(str(self.made / "reference.py"))[function].stage
        return stage(Call(axes, values, {}, "cpu"))()

    def load(self, source):
        for name in [name for name in sys.modules if name.startswith("kernvet_solution")]:
            del sys.modules[name]
        load = runpy.run_path(str(self.made / "public/adapter.py"))["load"]
        return load(Candidate(source, "run", None))


class GpuMode(Importer):
    SIZES = [{"n": 4, "seed": 1}, {"n": 6, "seed": 1}, {"n": 12, "seed": 1}]

    def task(self, data, reference="data[0] * 2", cases=SIZES, more="", **keys):
        keys_of_case = ", ".join(cases[0])
        source = f"def generate_input({keys_of_case}):\n    return {data}\n"
        source += f"def ref_kernel(data):\n    return {reference}\n{more}"
        return self.translate(write_task(self.folder, source, cases, **keys))

    def test_extents_divisibility_and_ranges_without_allocating_the_benchmark(self):
        huge = {"rows": 2**24, "width": 2**16, "window": 4, "seed": 0}
        problem = self.translate(write_task(self.folder, POOLING, [*POOLING_CASES, huge]))
        self.assertEqual(
            problem["args"],
            [
                "in f32 x[rows, width] ~ uniform(-1, 3) within [-1, 3]",
                "scratch f32 y[rows, width / window]",
                "out f32 result[rows, width / window]",
            ],
        )
        self.assertEqual(problem["axes"]["width"], {"timed": 2**16, "multiple": 8, "max": 2**16})
        self.assertEqual(problem["constraints"], ["width % window == 0"])
        self.assertFalse({"generator", "check"} & problem.keys())
        self.assertFalse((self.made / "public/task/reference.py").exists())

    def test_a_drawn_tensor_that_is_only_overwritten_is_scratch(self):
        data = "torch.randn(n), torch.randn(n)"
        for reference, role in [
            ("data[1].copy_(data[0])", "scratch"),
            ("data[1].add_(data[0])", "inout"),
        ]:
            with self.subTest(reference):
                self.assertEqual(self.task(data, reference)["args"][1].split()[0], role)

    def test_a_distribution_does_not_allocate_the_benchmark_either(self):
        cases = [*self.SIZES, {"n": 2**20, "seed": 1}]
        problem = self.task("torch.distributions.Cauchy(0, 1).sample((n, n)),", cases=cases)
        self.assertEqual(problem["args"][0], "in f32 data0[n, n]")

    def test_keys_that_change_together_are_told_apart(self):
        cases = [{"a": size, "b": size} for size in (8, 16, 64)]
        problem = self.task(
            "torch.randn(b, (a + 15) // 16).T, torch.randint(a, (2 * b + 1,))", cases=cases
        )
        self.assertEqual(
            problem["args"][:2],
            [
                "in f32 data0[ceil_div(a, 16), b] strides [1, ceil_div(a, 16)] ~ normal(0, 1)",
                "in i64 data1[2 * b + 1] within [0, a - 1]",
            ],
        )

    def test_structured_inputs_and_their_sources_come_from_the_generator(self):
        problem = self.task("(x := torch.randn(n)), x.cumsum(0), torch.randn(n)")
        self.assertEqual(problem["generator"], "reference.py")
        values = {f"data{i}": torch.full((6,), 7.0) for i in range(3)}
        self.call("generate", {"n": 6}, seed=2**63, **values)
        torch.testing.assert_close(values["data0"].cumsum(0), values["data1"])
        self.assertEqual(values["data2"].tolist(), [7] * 6)

    def test_a_write_through_a_view_is_structure(self):
        problem = self.task("(x := torch.randn(n, n), x.diagonal().fill_(9))[:1]")
        self.assertIn("generator", problem)

    def test_repeated_or_rounded_values_are_structure(self):
        for data in (
            "torch.randn(1, n).expand(n, n).clone(),",
            "(torch.rand(n) * 9).int().float(),",
        ):
            self.assertIn("generator", self.task(data), data)

    def test_a_hundred_tensors(self):
        problem = self.task("[torch.randn(n) for _ in range(100)]")
        self.assertEqual(problem["args"][99], "in f32 data99[n] ~ normal(0, 1)")

    def test_other_keys_are_variants(self):
        cases = [{"n": 4, "low": 1}, {"n": 8, "low": 5}, {"n": 8, "low": 1}]
        problem = self.task("torch.rand(n) + low,", cases=cases)
        self.assertEqual(problem["axes"]["variant"]["values"], [1, 2])
        self.assertIn("variant 2: low=5", problem["notes"])
        self.call("generate", {"n": 4, "variant": 2}, seed=1, data0=(x := torch.zeros(4)))
        self.assertGreaterEqual(x.min(), 5)

    def test_a_check_of_properties_is_used_and_a_comparison_is_not(self):
        check = "def check_implementation(data, output):\n    return {}, 'not a root'\n"
        self.assertNotIn(
            "check", self.task("torch.rand(n),", more=check.format("ref_kernel(data)"))
        )
        squares = check.format("torch.allclose(output**2, data[0])")
        self.assertIn("check", self.task("torch.rand(n),", "data[0].sqrt()", more=squares))
        x = torch.full((2,), 0.25)
        self.assertIsNone(self.call("check", {"n": 2}, data0=x, result=-2 * x))
        self.assertEqual(self.call("check", {"n": 2}, data0=x, result=x), "not a root")

    def test_the_reference_is_widened_only_as_the_oracle(self):
        self.task("torch.randn(n),", "data[0].half().to(torch.float32).cuda()")
        x = torch.full((2,), 1 + 2**-40, dtype=torch.float64)
        with default_dtype(torch.float64):
            self.assertEqual(self.call("solve", {"n": 2}, data0=x, result=x)[0][0], x[0])
        self.assertEqual(self.call("solve", {"n": 2}, data0=x, result=x)[0][0], 1)

    def test_a_result_of_rank_0(self):
        self.assertEqual(
            self.task("torch.randn(n),", "data[0].sum()")["args"][1], "out f32 result[1]"
        )
        source, call = self.folder / "sum.py", Call({}, {"data0": torch.ones(3)}, {}, "cpu")
        source.write_text("def custom_kernel(data): return data[0].sum()")
        self.assertEqual(self.load(source)(call)()[0].tolist(), [3])
        source.write_text("def custom_kernel(data): return data[0][:1]")
        self.assertRaisesRegex(Faulty, "returns the shape", self.load(source)(call))

    def test_only_stated_shapes(self):
        problem = self.translate(write_task(self.folder, POOLING, POOLING_CASES), shapes="stated")
        self.assertEqual(problem["axes"]["rows"]["values"], [3, 8, 16])
        self.assertIn("rows != 3 || width == 16 && window == 2", problem["constraints"])

    def test_fp4_counts_values_and_is_multiplied_with_its_tiled_scales(self):
        data = (
            "torch.randint(256, (128, n // 2), dtype=torch.uint8).view(torch.float4_e2m1fn_x2), "
            "torch.rand(8 * n).to(torch.float8_e4m3fn)"
        )
        product = "torch._scaled_mm(data[0], data[0].t(), data[1], data[1], out_dtype=torch.half)"
        problem = self.task(data, product, [{"n": n} for n in (64, 128, 320)])
        self.assertEqual(problem["args"][0], "in f4e2m1 data0[128, n]")
        scales = torch.ones(512)
        scales[1 * 16 + 2 * 4 + 3] = 2  # of row 2 * 32 + 1, for its last 16 values
        values = {"data0": torch.full((128, 64), -1.5), "result": torch.zeros(128, 128)}
        (result,) = self.call("solve", {"n": 64}, data1=scales, **values)
        self.assertEqual((result[0, 0], result[0, 65]), (2.25 * 64, 2.25 * 80))

    def test_what_cannot_be_read_is_named(self):
        for error, message, data, keys in (
            (Unsupported, "float8_e5m2fnuz", "torch.randn(n).to(torch.float8_e5m2fnuz),", {}),
            (Unsupported, "class Linear", "torch.randn(n), torch.nn.Linear(2, 2)", {}),
            (Unsupported, "no simple formula", "torch.randn(2**n),", {}),
            (Unsupported, "number of tensors", "[torch.randn(2) for _ in range(n)]", {}),
            (Unsupported, "several GPUs", "0", {"multi_gpu": True}),
            (Faulty, "its own case", "1 / 0", {}),
            (Faulty, "there is no", "0", {"files": [{"name": "a.py", "source": "gone.py"}]}),
            (Faulty, "has a folder", "0", {"files": [{"name": "../a.py", "source": "task.py"}]}),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.task(data, **keys)


class Sites(Importer):
    def block_scaled(self, name, parameters):
        listed = [
            {
                "name": word.strip("*&"),
                "type": "size_t",
                "pointer": word[0] in "*&",
                "const": word[0] == "&",
            }
            for word in parameters.split()
        ]
        (self.folder / "def.py").write_text(BLOCK_SCALED.format(name=name, parameters=listed))
        return self.translate(self.folder / "def.py")

    def test_an_mx_quantiser_takes_the_floor_and_saturates(self):
        problem = self.block_scaled("mxfp4-quantize", "&a *q *scale m k")
        self.assertEqual(problem["axes"]["k"], {"timed": 64, "max": 64, "multiple": 32})
        a, q, scale = torch.ones(1, 32), torch.zeros(1, 32), torch.zeros(1, 1)
        a[0, 0] = -15
        self.call("solution", {}, a=a, q=q, scale=scale)
        self.assertEqual((scale.item(), q[0, 0], q[0, 1]), (2, -6, 0.5))
        with self.assertRaisesRegex(Unsupported, "not those that kernvet knows"):
            self.block_scaled("mxfp4-quantize", "&a *scale *q m k")

    def test_nvfp4_scales_are_tiled_and_come_back(self):
        a = torch.zeros(130, 16).index_fill(1, torch.tensor(0), 0.75)
        a[33, 0] = 0.375
        values = {"q": torch.zeros(130, 16), "scale": torch.zeros(2, 1, 32, 4, 4), "sf_g": 2048}
        self.block_scaled("nvfp4-quantize", "&a sf_g *q *scale m k")
        self.call("solution", {}, a=a, **values)
        self.assertEqual(values["scale"][0, 0, 1, :, 0].tolist(), [256, 128, 256, 256])
        self.assertEqual(values["scale"].count_nonzero(), 130)
        self.block_scaled("nvfp4-dequantize", "&q &scale sf_g *out m k")
        self.call("solution", {}, out=(out := torch.zeros(130, 16)), **values)
        self.assertTrue(torch.equal(out, a))

    def test_a_linear_layer_is_taken_apart_and_put_together(self):
        (self.folder / "challenge.py").write_text(LINEAR)
        problem = self.translate(self.folder / "challenge.py")
        self.assertIn("i32 layer_has_bias = (case == 1) * 0 + (case == 2) * 1", problem["args"])
        (self.folder / "c.py").write_text("def run(x, layer, y): y.copy_(layer(x))")
        stage = self.load(self.folder / "c.py")
        for case, size, expected in ((1, 2, 2), (2, 3, 4)):
            x, weight, y = torch.ones(size), torch.ones(size, size), torch.zeros(size)
            values = {"x": x, "layer_weight": weight, "layer_bias": x, "layer_has_bias": case - 1}
            stage(Call({"case": case}, values | {"y": y}, {}, "cpu"))()
            self.assertEqual(y.tolist(), [expected] * size)


class FlashInfer(Importer):
    AXES = {"n": {"type": "var"}, "d": {"type": "const", "value": 8}}
    DOUBLE = {
        "axes": AXES,
        "inputs": {"x": tensor("float32", "n")},
        "outputs": {"y": tensor("float32", "n")},
        "reference": "def run(x):\n    return 2 * x\n",
    }

    def sol(self, workloads=({"axes": {"n": 4}},), sizes=None, **keys):
        folder = write_sol(self.folder, self.DOUBLE | keys, workloads)
        return self.translate(folder / "definition.json", sizes)

    def test_a_reference_gets_the_bits_of_quantised_inputs(self):
        inputs = {"x": tensor("float8_e4m3fn", "n"), "q": tensor("float4_e2m1", "n")}
        reference = "import torch\ndef run(x, q):\n    return x.float() * q.view(torch.uint8)\n"
        problem = self.sol(inputs=inputs, reference=reference)
        self.assertEqual(problem["args"][:2], ["in f8e4m3 x[n]", "in f4e2m1 q[2 * (n)]"])
        values = {"x": torch.tensor([2.0]), "q": torch.tensor([0.5, 6]), "y": torch.zeros(1)}
        self.assertEqual(self.call("run", {"n": 1}, **values)[0].tolist(), [2 * 0x71])

    def generate_bags(self, bags, picks, rows, seed):
        values = {"starts": torch.zeros(bags + 1), "row_indices": torch.zeros(picks)}
        axes = {"bags": bags, "picks": picks, "rows": rows}
        self.call("generate", axes, seed=seed, table=None, scale=1, **values)
        return {name: value.tolist() for name, value in values.items()}

    def test_indices_are_recorded_at_a_workload_and_valid_elsewhere(self):
        problem = self.translate(write_bags(self.folder))
        self.assertIn("in i32 starts[bags + 1] ~ offsets(picks)", problem["args"])
        self.assertEqual(self.generate_bags(3, 6, 10, 1), RECORDED)
        for seed in range(20):
            starts, indices = self.generate_bags(4, 5, 5, seed).values()
            self.assertEqual((starts[0], starts[-1], starts), (0, 5, sorted(set(starts))))
            self.assertEqual(sorted(indices), [0, 1, 2, 3, 4])

    def test_offsets_follow_the_gate_s_own(self):
        rules = {"starts": {"offsets": "99", "filled": True}}

        def settle(*starts):
            torch.manual_seed(1)
            return structures.make(rules, {"starts": torch.tensor(starts)}, {})["starts"].tolist()

        self.assertEqual(settle(0, 1, 50, 99), [0, 1, 50, 99])
        self.assertNotEqual(settle(0, 7, 7, 99), settle(0, 8, 8, 99))

    def test_no_sequence_has_more_queries_than_keys(self):
        rules = {
            "kv_indptr": {"offsets": "5", "filled": True},
            "qo_indptr": {"offsets": "17", "filled": True, "inside": True, "page": 4},
            "last": {"last_page": 4},
        }
        like = {"kv_indptr": torch.zeros(4), "qo_indptr": torch.zeros(4), "last": torch.zeros(3)}
        for _ in range(50):
            pages, queries, last = structures.make(rules, like, {}).values()
            self.assertEqual((queries[-1], queries.diff().min() > 0, last.max() <= 4), (17, 1, 1))
            self.assertTrue((queries.diff() <= (pages.diff() - 1) * 4 + last).all())

    def test_integers_with_no_rule_need_their_recording(self):
        path = write_bags(self.folder, BAGS | {"constraints": ["bounds == bags + 1"]})
        self.assertEqual(self.translate(path)["axes"], {"bags": 3, "picks": 6, "rows": 10})
        blob = self.folder / "blob/one.safetensors"
        blob.write_text("version https://git-lfs")
        self.assertRaisesRegex(Faulty, "Git LFS", self.translate, path)
        blob.unlink()
        self.assertRaisesRegex(Unsupported, "values of starts", self.translate, path)

    def test_formulas_named_inputs_and_differing_scalars(self):
        inputs = {"x": tensor("float16", "n", "half"), "rstd": tensor("float32", "n")}
        scalars = [{"eps": {"type": "scalar", "value": value}} for value in (0.5, 0.25)]
        problem = self.sol(
            [{"axes": {"n": n}, "inputs": given} for n, given in zip((4, 6), scalars, strict=True)],
            axes=self.AXES | {"half": {"type": "expr", "expression": "(n + d) ** 2 // 2"}},
            inputs=inputs | {"eps": {"dtype": "float32", "shape": None}},
            constraints=["1 < n <= x.shape[-1]", "x is sorted"],
            reference="def run(x, rstd, eps):\n    return {'y': rstd * eps}\n",
        )
        self.assertEqual(problem["args"][0], "in f16 x[n, ((n + 8) * (n + 8)) / 2]")
        self.assertIn("within [0.1,", problem["args"][1])
        self.assertEqual(problem["axes"]["n"]["timed"], [4, 6])
        self.assertTrue(problem["constraints"][0].startswith("1 < n && n <= "))
        self.assertIn("this constraint is not read: x is sorted", problem["notes"])
        one = torch.ones(1)
        self.assertEqual(self.call("run", {"variant": 2}, x=one, rstd=one, y=one)[0], 0.25)

    def test_attention_keeps_its_logits_within_reach_of_f32(self):
        inputs = {"x": tensor("float32", "n", "d")}
        for body, promised in (("(x @ x.T).softmax(1)", True), ("x.softmax(1)", False)):
            problem = self.sol(inputs=inputs, reference=f"def run(x): return {body}")
            self.assertEqual("within [-8, 8]" in problem["args"][0], promised)

    def test_custom_inputs(self):
        make = "{'x': torch.rand(s['n']), 'order': torch.randperm(s['n']), 'width': s['d']}"
        inputs = self.DOUBLE["inputs"] | {
            "order": tensor("int64", "n"),
            "width": {"dtype": "int32"},
        }
        problem = self.sol(
            [{"axes": {"n": 6}, "inputs": dict.fromkeys(inputs, {"type": "custom"})}],
            inputs=inputs,
            custom_inputs_entrypoint="make",
            reference=f"import torch\ndef make(s, device): return {make}\ndef run(): pass",
        )
        self.assertEqual(
            problem["args"][:3],
            ["in f32 x[n] ~ uniform(0, 1) within [0, 1]", "in i64 order[n]", "i32 width = 8"],
        )
        self.call("generate", {"n": 3}, seed=1, x=None, order=(order := torch.zeros(3)), width=8)
        self.assertEqual(sorted(order.tolist()), [0, 1, 2])

    def test_faults_of_a_definition_are_named(self):
        self.assertEqual(self.sol([], {"n": "5"})["axes"]["n"]["timed"], 5)
        for error, message, keys in (
            (Faulty, "--set n=VALUE", {"workloads": []}),
            (Faulty, "--set a=VALUE", {"workloads": [], "inputs": {"a": {"dtype": "int8"}}}),
            (Faulty, "has only n, d", {"sizes": {"m": "1"}}),
            (Faulty, "not one of the axes", {"inputs": {"x": tensor("int8", "m")}}),
            (Faulty, "no function named run", {"reference": ""}),
            (Faulty, "breaks", {"constraints": ["n > d"]}),
            (Unsupported, "float6_e2m3", {"inputs": {"x": tensor("float6_e2m3", "n")}}),
            (Unsupported, "random", {"op_type": "sampling"}),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.sol(**keys)

    def test_solutions_return_or_are_passed_their_outputs(self):
        self.sol()
        returning, writing = "def run(x): return 2 * x", "def run(x, y): y.copy_(2 * x)"
        (self.folder / "returning.py").write_text(returning)
        (self.folder / "writing.py").write_text(writing)
        package = {"src/main.py": "from .inner import run", "src/inner.py": writing}
        for source in (
            self.folder / "returning.py",
            self.folder / "writing.py",
            write_solution(self.folder / "a.json", package),
            write_solution(
                self.folder / "b.json", {"k.py": returning}, destination_passing_style=False
            ),
        ):
            values = {"x": torch.ones(1), "y": torch.zeros(1)}
            returned = self.load(source)(Call({}, values, {}, "cpu"))()
            self.assertEqual(returned[0] if returned else values["y"], 2, source)

    def test_solutions_that_refuse_or_cannot_run(self):
        self.sol()
        path = self.folder / "solution.json"
        stage = self.load(write_solution(path, {"k.py": "def run(x, y): assert x, 'too odd'"}))
        self.assertRaisesRegex(Refusal, "too odd", stage(Call({}, {"x": 0, "y": 0}, {}, "cpu")))
        for error, message, name, spec in (
            (Unsupported, "tilelang", "k.py", {"language": "tilelang"}),
            (Unsupported, "cute_dsl", "k.py", {"languages": ["pytorch", "cute_dsl"]}),
            (Unsupported, "tvm-ffi", "k.cu", {"language": "cuda"}),
            (Faulty, "leaves", "../k.py", {}),
            (Faulty, "entry point", "k.py", {"entry_point": "other.py::run"}),
        ):
            with self.subTest(message), self.assertRaisesRegex(error, message):
                self.load(write_solution(path, {name: ""}, **spec))


if __name__ == "__main__":
    unittest.main()
