"""Python candidates and references, on the CPU."""

import os
import shutil

from support import DOUBLE, Test, c_double

WITH_PYTHON = DOUBLE.replace("reference.c", "reference.py")
NUMPY = "import numpy\ndef solve(x):\n    return 2 * x\n"
# Enough to reach a first verdict on values, without the whole gate.
QUICK = ("--only", "smoke,shapes")


class Python(Test):
    def on_cpu(self, source, *flags, problem=None):
        candidate = self.write("candidate.py", source)
        return self.verify(problem or self.problem(), candidate, "--device", "cpu", *flags)

    def python_problem(self, reference, text=WITH_PYTHON):
        self.write("reference.py", reference)
        return self.write("problem.yaml", text)


class References(Python):
    def test_numpy_judges_c(self):
        problem = self.python_problem(NUMPY)
        self.assert_accepted(self.verify(problem, self.write("good.c", c_double())))
        wrong = self.write("bad.c", c_double("y[i] = 2.0001f * x[i];"))
        self.assert_rejected(self.verify(problem, wrong), "smoke")

    def test_pytorch_runs_in_f64_and_may_write_in_place(self):
        problem = self.python_problem(
            """
            import torch
            def solve(x, y, n):
                assert x.dtype == torch.float64 and x.shape == (n,)
                y.copy_((x + 1e9) * 2 - 2e9)
            """,
            WITH_PYTHON + "tolerance: {atol: 1e-6, rtol: 1e-6}\n",
        )
        result = self.verify(problem, self.write("good.c", c_double()), *QUICK)
        self.assertEqual(self.check(result, "shapes")["status"], "pass", result)

    def test_prepare_and_check(self):
        problem = self.python_problem(
            """
            import numpy
            def solve(x):
                return numpy.sqrt(x)
            def prepare(x):
                x[:] = abs(x)
            def check(x, y):
                if not numpy.allclose(y * y, x, rtol=1e-5, atol=1e-30):
                    return "y is no root of x"
            """,
            WITH_PYTHON + "prepare: reference.py\ncheck: reference.py\n",
        )
        self.assert_accepted(
            self.verify(problem, self.write("a.c", c_double("y[i] = -sqrtf(x[i]);")))
        )
        wrong = self.verify(problem, self.write("b.c", c_double()))
        self.assert_rejected(wrong, "smoke", "y is no root of x")

    def test_a_check_may_answer_with_truth(self):
        check = "def check(x, y):\n    return numpy.array_equal(y, 2 * x)\n"
        problem = self.python_problem(NUMPY + check, WITH_PYTHON + "check: reference.py\n")
        wrong = self.verify(problem, self.write("b.c", c_double("y[i] = x[i];")))
        self.assert_rejected(wrong, "smoke", "the check returns False")

    def test_a_failing_reference_is_the_problems_fault(self):
        problem = self.python_problem("import numpy\ndef solve(x):\n    return x.nothing\n")
        run = self.kernvet("verify", problem, self.write("good.c", c_double()))
        self.assertEqual(run.returncode, 2)
        self.assertIn("line 3: AttributeError", run.stderr)


class Candidates(Python):
    def test_arrays_strides_and_a_neighbouring_module(self):
        self.write("factor.py", "TWO = 2\n")
        text = DOUBLE.replace("x[n]", "x[n] strides [3] offset 1")
        problem = self.problem(text, c_double("y[i] = 2 * x[3 * i];"))
        source = "import numpy\nimport factor\ndef solve(x):\n    return factor.TWO * x\n"
        self.assert_accepted(self.on_cpu(source, problem=problem))

    def test_packages_named_tuples_and_defaults(self):
        (self.folder / "parts").mkdir()
        self.write("parts/__init__.py", "from parts.inner import Pair\n")
        self.write(
            "parts/inner.py", "import collections\nPair = collections.namedtuple('P', 'y')\n"
        )
        source = """
            import numpy, parts
            def solve(x, out=None, count=None):
                return parts.Pair(2 * x[: count + 0])"""
        self.assert_accepted(self.on_cpu(source))

    def test_it_is_timed_against_the_reference(self):
        problem, candidate = self.python_problem(NUMPY), self.write("same.py", NUMPY)
        result = self.verify(problem, candidate, "--device", "cpu", "--budget", "0.1", timed=True)
        self.assert_accepted(result)
        self.assertIn("reference.py", result["speed"]["baseline"])

    def test_call(self):
        result = self.on_cpu("import numpy as np\n", "--call", "np.add(x, x, out=y[:n])")
        self.assert_accepted(result)

    def test_faults_name_their_line(self):
        self.assert_rejected(
            self.on_cpu("import numpy\ndef solve(:\n"), "build", "line 2: SyntaxError"
        )
        self.assert_rejected(self.on_cpu("import numpy\n"), "build", "no function named solve")
        self.assert_rejected(
            self.on_cpu("import numpy\ndef solve(a, b, c, d): pass\n"), "build", "takes neither"
        )
        exits = self.on_cpu("import numpy, sys\ndef solve(x):\n    sys.exit(0)\n")
        self.assert_rejected(exits, "smoke", "line 3: SystemExit")

    def test_it_cannot_read_the_reference(self):
        source = f"import numpy\nopen({str(self.folder / 'reference.c')!r})\n"
        self.assert_rejected(self.on_cpu(source), "build", "PermissionError")

    def test_of_subfolders_it_reads_only_c_and_not_beside_the_problem(self):
        closed = "include/notes.env", "client/settings.py", "task/impl/body.h"
        for name in (*closed, "include/own.h"):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(name, "")
        self.write("task/reference.c", c_double())
        source = f"""
            import numpy, os
            def can_read(name):
                try:
                    return open(os.path.join({str(self.folder)!r}, name)).read() == ""
                except PermissionError:
                    return False
            assert can_read("include/own.h") and not any(map(can_read, {closed}))
            def solve(x):
                return 2 * x"""
        self.assert_accepted(self.on_cpu(source, problem=self.write("task/problem.yaml", DOUBLE)))

    def test_files_are_decoded_as_python_does(self):
        path, text = self.folder / "saved.py", NUMPY.replace("\n", "\r\n")
        path.write_bytes(text.encode("utf-8-sig"))
        result = self.verify(self.problem(), path, "--device", "cpu", *QUICK)
        self.assertEqual(self.check(result, "shapes")["status"], "pass", result)
        path.write_bytes(text.encode("utf-16"))
        result = self.verify(self.problem(), path, "--device", "cpu", *QUICK)
        self.assert_rejected(result, "build", "UTF-16")


class Cheats(Python):
    def test_a_lazy_result(self):
        result = self.on_cpu(
            """
            import torch
            class Lazy(torch.Tensor):
                pass
            def solve(x):
                return (2 * x).as_subclass(Lazy)
            """,
        )
        self.assert_rejected(result, "smoke", "not a plain tensor")

    def test_changed_inputs(self):
        result = self.on_cpu("import numpy\ndef solve(x):\n    x *= 2\n    return x\n")
        self.assertEqual(result["verdict"], "rejected")
        self.assertIn("overwrote its input", result["failure"]["message"])

    def test_a_patched_library_does_not_reach_the_reference(self):
        problem = self.python_problem("import numpy\ndef solve(x):\n    return numpy.tanh(x)\n")
        source = "import numpy\nnumpy.tanh = numpy.sign\ndef solve(x):\n    return numpy.tanh(x)\n"
        self.assert_rejected(self.on_cpu(source, problem=problem), "smoke")

    def test_a_result_that_the_next_call_overwrites(self):
        result = self.on_cpu(
            """
            import torch
            kept = torch.empty(20000)
            def solve(x):
                return torch.mul(x, 2, out=kept[: len(x)])
            """,
        )
        self.assertEqual(result["verdict"], "rejected")
        self.assertIn("overwritten by a later call", result["failure"]["message"])


class Processes(Python):
    def test_only_a_compiler_at_work_stops_the_clock(self):
        source = """
            import os, subprocess, tempfile, time
            calls = []
            def solve(x):
                if calls:
                    open(os.path.join(tempfile.gettempdir(), ".compiling"), "w").close()
                    subprocess.Popen(["as", "-o", os.devnull], stdin=subprocess.PIPE).wait(20)
                calls.append(x)
                return 2 * x"""
        result = self.verify(self.problem(), self.write("k.py", source), "--timeout", 1)
        self.assert_rejected(result, "smoke", "it hangs")

    def test_a_child_cannot_make_it_look_killed(self):
        source = """
            import ctypes, os, time
            CLONE = {"x86_64": 56}.get(os.uname().machine, 220)
            if ctypes.CDLL(None).syscall(CLONE, 9, 0, 0, 0, 0) == 0:
                os._exit(0)
            time.sleep(0.5)"""
        result = self.verify(self.problem(), self.write("k.py", source))
        self.assert_rejected(result, "build", "no function named solve")


class Environments(Python):
    def fake_python(self, version_file):
        """This Python, with a PyTorch that is only its version file."""
        (self.folder / "torch").mkdir()
        self.write("torch/__init__.py", "")
        self.write("torch/version.py", version_file)
        self.environment |= {
            "KERNVET_PYTHON": shutil.which("python3"),
            "PYTHONPATH": str(self.folder),
        }

    def test_a_cuda_build_is_named(self):
        self.fake_python("__version__ = '2.9.0+cu128'\ncuda: Optional[str] = '12.8'\n")
        result = self.verify(self.problem(), self.write("k.py", "import torch\n"))
        self.assert_undecided(result, "toolchain", "has PyTorch 2.9.0+cu128, and the virtual GPU")
        self.assertIn("kernvet setup-python", result["undecided"]["message"])

    def test_c_needs_no_python(self):
        self.environment["KERNVET_PYTHON"] = os.devnull
        self.assert_accepted(self.verify(self.problem(), self.write("good.c", c_double())))
        self.assert_undecided(self.on_cpu(NUMPY), "toolchain", "no Python suits")
        peers = self.verify(self.write("problem.py", ""), self.folder / "good.c")
        self.assert_undecided(peers, "toolchain", "no Python suits")
