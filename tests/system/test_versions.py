"""Versions of Triton and PyTorch that no test has seen, and packages that are missing."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from support import BUILD, NEWEST_TRITON, Test, triton_folder

KERNEL = """
    import torch, triton
    import triton.language as tl

    @triton.jit
    def double(x, y, n):
        i = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)

    def solve(x, y, n):
        double[(triton.cdiv(n, 128),)](x, y, n)
"""

# Without Triton it would be rejected, though that is not how it is meant to run.
FALLING_BACK = """
    try:
        import triton
    except Exception:
        triton = None

    def solve(x):
        return 2 * x if triton else x
"""

PLAIN = "import torch\ndef solve(x):\n    return 2 * x\n"


class Canaries(Test):
    def smoke(self, source):
        candidate = self.write("candidate.py", source)
        return self.verify(self.problem(), candidate, "--only", "smoke", "--device", "virtual")

    def doctor(self):
        report = json.loads(self.kernvet("doctor", "--json", "--no-time").stdout)
        return {each["name"]: each for each in report["toolchains"]}

    def pretend(self, name, text):
        (self.folder / "packages" / name).parent.mkdir(parents=True)
        self.write(f"packages/{name}", text)
        self.environment["PYTHONPATH"] = str(self.folder / "packages")

    def test_a_later_triton_that_works_is_used(self):
        newest = triton_folder(NEWEST_TRITON)
        with tempfile.TemporaryDirectory(dir=newest.parent) as scratch:
            later = shutil.copytree(newest, Path(scratch, "later"), copy_function=os.link)
            front = later / "triton" / "__init__.py"
            text = front.read_text().replace(NEWEST_TRITON, "3.99.0")
            front.unlink()
            front.write_text(text)
            self.environment["PYTHONPATH"] = str(later)
            self.assertEqual(self.check(self.smoke(KERNEL), "smoke")["status"], "pass")
            result = self.smoke(KERNEL.replace("i < n), i < n)", "i < n))"))
            self.assertEqual((result["verdict"], result["failure"]["line"]), ("rejected", 8))
            found = self.doctor()
            self.assertIn("Triton 3.99.0", found["python"]["description"])
            self.assertTrue(found["triton"]["available"], found["triton"])

    def test_a_later_triton_that_fails_leaves_only_its_users_undecided(self):
        self.pretend("triton/__init__.py", "__version__ = '4.0.0'")
        cause = "Triton 4.0.0 does not work on the virtual GPU: kernvet's own small trial fails"
        self.assert_undecided(self.smoke(FALLING_BACK), "toolchain", cause)
        self.assertEqual(self.check(self.smoke(PLAIN), "smoke")["status"], "pass")
        found = self.doctor()
        self.assertTrue(found["pytorch"]["available"])
        self.assertRegex(found["triton"]["advice"], f"{cause}: .*No module named")

    def test_an_earlier_triton_is_undecided_by_name(self):
        self.pretend("triton/__init__.py", "__version__ = '3.2.0'")
        result = self.smoke(KERNEL)
        self.assert_undecided(result, "toolchain", "Triton 3.2.0 does not work")
        self.assertRegex(result["undecided"]["message"], r"(?s)older than 3\.3.*-m pip install")

    def test_a_pytorch_that_fails_is_undecided(self):
        self.smoke("def solve(")  # so that the device need not be compiled again
        cache = self.folder / "cache"
        cache.mkdir(mode=0o700)
        unproven = shutil.ignore_patterns("*.canary", "tmp*")
        for prepared in (BUILD / "test-cache").glob("torch-*/complete"):
            shutil.copytree(prepared.parent, cache / prepared.parent.name, ignore=unproven)
        self.environment["KERNVET_CACHE"] = str(cache)
        self.pretend(
            "sitecustomize.py",
            """
            import sys
            if "kernvet.virtual.canary" in sys.argv:
                import torch
                torch.equal = lambda *_: False
            """,
        )
        result = self.smoke(PLAIN)
        self.assert_undecided(result, "toolchain", "its operators give wrong values")
        self.assertRegex(result["undecided"]["message"], r"PyTorch [\d.]+\S* does not work")


class MissingPackages(Test):
    def importing(self, statement):
        source = f"import numpy\n{statement}\ndef solve(x):\n    return 2 * x\n"
        return self.verify(self.problem(), self.write("candidate.py", source), "--device", "cpu")

    def test_one_that_is_missing_is_named_with_its_command(self):
        wrapped = "try:\n    import xformers\nexcept ImportError:\n    raise RuntimeError('no')"
        for statement, name, distribution in [
            ("from flashinfer.decode import decode", "flashinfer", "flashinfer-python"),
            (wrapped, "xformers", "xformers"),
        ]:
            result = self.importing(statement)
            self.assert_undecided(result, "toolchain", f"it needs the Python package {name}\n")
            self.assertIn(f" -m pip install {distribution}", result["undecided"]["message"])

    def test_a_candidate_does_not_choose_what_is_installed(self):
        result = self.importing("import my_fused_kernels")
        self.assert_undecided(result, "toolchain", "my_fused_kernels")
        self.assertNotIn("pip install", result["undecided"]["message"])

    def test_a_fault_in_the_fallback_is_the_candidates(self):
        fallback = "try:\n    import xformers\nexcept ImportError:\n    y = undefined"
        self.assert_rejected(self.importing(fallback), "build", "NameError")

    def test_a_slip_is_the_candidates_fault(self):
        for name in "numpy.linalgebra", "nupmy":
            self.assert_rejected(self.importing(f"import {name}"), "build", f"named '{name}'")

    def test_a_gpu_mode_task_names_one_too(self):
        self.write("reference.py", "import fla.ops")
        task = """
            files: [{name: reference.py, source: reference.py}]
            lang: py
            tests: [{size: 4, seed: 1}]
            benchmarks: [{size: 8, seed: 1}]
        """
        run = self.kernvet("problems", self.write("task.yml", task))
        self.assertRegex(run.stderr, "package fla\n.* -m pip install flash-linear-attention")
