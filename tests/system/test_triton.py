"""Triton on the virtual GPU. Importing PyTorch is dear, so most of it is tried without."""

import os
import re

from support import BUILD, NEWEST_TRITON, OLDEST_TRITON, ROOT, Test, torch_python, triton_folder

FEATURES = ROOT / "tests" / "system" / "triton" / "features.py"
EXAMPLES = ROOT / "examples" / "triton"
SOFTMAX = (EXAMPLES / "softmax.py").read_text()
MATMUL = (EXAMPLES / "matmul.py").read_text()


def line_of(text, source):
    return source[: source.index(text)].count("\n") + 1


class Features(Test):
    def run_features(self, architecture, *names, version=None):
        path = [ROOT / "python", *([triton_folder(version)] if version else [])]
        self.environment |= {"PYTHONPATH": os.pathsep.join(map(str, path))}
        self.environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONWARNINGS": "ignore"}
        python = torch_python()
        runtime = BUILD / "libexec" / "libkernvet-cudart.so"
        program = (python, FEATURES, runtime, architecture, self.folder, *names)
        start = FEATURES.with_name("start.cu")
        return self.kernvet("run", start, "--arch", f"sm_{architecture}", "--", *program)

    def assert_all_pass(self, run, lacking):
        self.assertEqual(run.returncode, 0, run.stderr)
        names = re.findall(r"def (test_\w+)", FEATURES.read_text())
        expected = [f"({name})" if re.search(lacking, name) else name for name in names]
        self.assertEqual(run.stdout.split(), expected)
        self.assertIn("warning: the value that is read is never used", run.stderr)
        self.assertNotIn("unchecked: assembly", run.stderr)

    def test_all_on_sm_80(self):
        lacking = "experimental|every_bit|specialisation|cluster|dependent|fp4"
        self.assert_all_pass(self.run_features(80), lacking)

    def test_all_on_sm_90_in_the_oldest_version(self):
        lacking = "tensor_descriptors|through_a_descriptor|every_bit|specialisation|dependent|fp4"
        self.assert_all_pass(self.run_features(90, version=OLDEST_TRITON), lacking)

    def test_all_on_sm_90_in_the_newest_version(self):
        lacking = "experimental|block_pointers|fp4"
        self.assert_all_pass(self.run_features(90, version=NEWEST_TRITON), lacking)

    def test_wgmma_and_tma_on_sm_90(self):
        names = [
            "test_pipelined_matmul",
            "test_matmul_from_registers",
            "test_tensor_descriptors",
            "test_sums_through_a_descriptor",
            "test_warp_specialisation",
            "test_a_cluster",
            "test_a_dependent_launch",
        ]
        run = self.run_features(90, *names)
        note = "kernvet: unchecked: memory_order\n"  # Triton has no proxy fence after cp.async
        self.assertEqual((run.returncode, run.stderr, run.stdout.split()), (0, note, names))

    def test_products_on_blackwell(self):
        names = ["test_pipelined_matmul", "test_tensor_descriptors", "test_block_scaled_fp4"]
        for architecture, more in ((100, ["test_warp_specialisation"]), (120, [])):
            run = self.run_features(architecture, *names, *more, version=NEWEST_TRITON)
            self.assertEqual((run.returncode, run.stdout.split()), (0, names + more), run.stderr)
            self.assertNotIn("warning", run.stderr)

    def test_what_ptxas_refuses_in_every_configuration(self):
        run = self.run_features(80, "nothing_assembles")
        self.assertEqual(run.returncode, 1)
        line = line_of("tl.inline_asm_elementwise", FEATURES.read_text())
        self.assertRegex(run.stderr, f"features.py:{line}: error: does not assemble for sm_80")

    def test_a_dependent_launch_that_does_not_wait(self):
        run = self.run_features(90, "hasty_dependent")
        self.assertEqual(run.returncode, 1)
        line = line_of("tl.load(x + i) + 1", FEATURES.read_text())
        self.assertRegex(run.stderr, f"features.py:{line}: error: ")

    def test_a_true_race_within_a_program(self):
        run = self.run_features(80, "racy_shift")
        self.assertEqual(run.returncode, 1)
        line = line_of("tl.load(x + i + 1)", FEATURES.read_text())
        self.assertRegex(run.stderr, f"features.py:{line}: error: .* races with")


def only(*checks):
    return "--only", ",".join(checks)


class Verdicts(Test):
    def softmax(self, source, *flags):
        return self.verify("softmax", self.write("softmax.py", source), *flags)

    def matmul(self, source, *flags, k="{timed: 64, max: 80}", shrink=False):
        """Each axis that varies triples the number of compilations."""
        problem = f"extends: {ROOT}/problems/matmul\naxes: {{m: 40, n: 40, k: {k}}}\n"
        candidate = self.write("matmul.py", source)
        return self.verify(self.write("small.yaml", problem), candidate, *flags, shrink=shrink)

    def test_softmax_passes_with_no_warning(self):
        checks = ("smoke", "provenance", "work", "memory", "races")
        result = self.softmax(SOFTMAX, *only(*checks))
        self.assertFalse({"unrun_kernels", "other_cards", "assembly"} & set(result["unchecked"]))
        self.assertEqual({self.check(result, name)["status"] for name in checks}, {"pass"}, result)

    def test_a_missing_mask_is_found_at_its_line(self):
        source = SOFTMAX.replace("tl.sum(powers), mask=column < cols", "tl.sum(powers)")
        result = self.softmax(source, *only("memory"))
        self.assert_rejected(result, "memory")
        self.assertEqual(result["failure"]["file"], str(self.folder / "softmax.py"))
        self.assertEqual(result["failure"]["line"], line_of("tl.store", source))

    def test_the_wrong_configuration_is_named(self):
        result = self.matmul(MATMUL, *only("shapes"))
        name = "matmul_kernel(TILE=32, STEP=32, WHOLE_STEPS=True, num_warps=4, num_stages=3)"
        self.assert_rejected(result, "shapes", f"autotune configuration: {name}")
        self.assertEqual(result["failure"]["axes"]["k"] % 2, 1)

    def test_a_configuration_that_cannot_run_is_skipped_and_unchecked(self):
        source = MATMUL.replace("    row = ", "    tl.static_assert(not WHOLE_STEPS)\n    row = ")
        source += "\n@triton.jit\ndef spare(x):\n    pass\n\ndef unused(x):\n    spare[(1,)](x)\n"
        result = self.matmul(source, *only("shapes"), k="48")
        never = [gap["kernel"] for gap in result["coverage"]["kernels_never_launched"]]
        self.assertEqual((never, "unrun_kernels" in result["unchecked"]), (["spare"], True))
        self.assertIn("1 of 2 autotune configurations", self.check(result, "shapes")["message"])
        self.assertIn("autotune_configurations", result["unchecked"])

    def test_a_plain_dot_passes_at_tf32(self):
        source = MATMUL.replace(', input_precision="ieee"', "")
        source = source.replace('"WHOLE_STEPS": True', '"WHOLE_STEPS": False')
        result = self.matmul(source, k="48", shrink=True)
        self.assert_rejected(result, "smoke", "passes at 'precision: tf32'")
        self.assertIn(
            f"tf32, at matmul.py:{line_of('tl.dot', source)}", result["failure"]["message"]
        )
