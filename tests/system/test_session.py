"""`kernvet run` for Python programs, and the pytest plugin. The project is tests/system/session."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from support import BUILD, KERNVET, NEWEST_TRITON, Test, pytest_folder, torch_python, triton_folder

PROJECT = Path(__file__).with_name("session")
BUDGETS = "--budget=1e7", "--check-budget=1e4"


def place_of(comment):
    lines = (PROJECT / "kernels.py").read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


WAIVERS = f"""
    - kind: race
      file: kernels.py
      code: tl.store(first, block)
      reason: any block may win
    - {{kind: out_of_bounds, file: ./kernels.py, line: {place_of("overread")}, reason: not stored}}
    - {{kind: out_of_bounds, file: nels.py, line: {place_of("overrun")}, reason: another file}}
    """


class InProject(Test):
    def setUp(self):
        super().setUp()
        shutil.copytree(PROJECT, self.folder, dirs_exist_ok=True)

    def run_here(self, *command):
        return subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def assert_ends(self, run, code, *texts):
        self.assertEqual(run.returncode, code, run.stdout)
        for text in texts:
            self.assertIn(text, run.stdout)


class Scripts(InProject):
    def run_script(self, source, *flags):
        return self.run_here(KERNVET, "run", self.write("script.py", source), *flags)

    def test_a_script_keeps_its_arguments_and_its_status(self):
        self.write("sitecustomize.py", "print('the own sitecustomize')")
        self.environment["PYTHONPATH"] = str(self.folder)
        source = """
            import sys, kernels, torch
            print(kernels.twice(torch.ones(2, device="cuda")).tolist(), sys.argv[1:])
            print(torch.cuda.get_device_capability())
            sys.exit(7)
            """
        run = self.run_script(source, "--arch", "sm_89", "--", "-m", "x")
        expected = "[2.0, 2.0] ['-m', 'x']", "(8, 9)", "1 launch on", "the own sitecustomize"
        self.assert_ends(run, 7, *expected)

    def test_a_finding_survives_a_child_that_ends_abruptly(self):
        child = "import kernels, os; kernels.collide(); os._exit(0)"
        run = self.run_script(
            f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
        )
        where = f"kernels.py:{place_of('first race')}: error: race"
        self.assert_ends(run, 1, where, "tl.store(first, block)")

    def test_what_the_device_lacks_is_undecided_even_if_it_is_caught(self):
        source = """
            import contextlib, torch
            with contextlib.suppress(BaseException):
                torch.cuda._compile_kernel("")
            """
        self.assert_ends(self.run_script(source), 3, "undecided", "NVRTC")

    def test_a_reduction_whose_threads_round_differently_is_no_race(self):
        """This Triton has them all store their sum in one place."""
        self.environment["PYTHONPATH"] = str(triton_folder(NEWEST_TRITON))
        source = """
            import torch, triton, triton.language as tl

            @triton.jit
            def squares(x, sums):
                row = tl.load(x + 64 * tl.program_id(0) + tl.arange(0, 64))
                tl.store(sums + tl.program_id(0), tl.sum(row * row))

            x, sums = torch.randn(50, 64, device="cuda"), torch.empty(50, device="cuda")
            squares[(50,)](x, sums)
            torch.testing.assert_close(sums, x.square().sum(1))
            """
        self.assert_ends(self.run_script(source), 0, "1 launch")

    def test_a_racing_value_is_followed_through_a_warps_reduction(self):
        """Spare warps read the row while the first changes it, and may or may not store."""
        source = """
            import sys, torch, triton, triton.language as tl

            @triton.jit
            def least(x, out, BY_ALL: tl.constexpr):
                row = tl.load(x + tl.arange(0, 32))
                found = tl.min(row)
                tl.store(x + tl.arange(0, 32), row + 1)
                tl.store(out + tl.arange(0, 128 if BY_ALL else 1), found)

            x, out = (torch.ones(n, dtype=torch.int32, device="cuda") for n in (32, 128))
            least[(1,)](x, out, len(sys.argv) > 1)
            """
        self.assert_ends(self.run_script(source), 0, "never used")
        self.assert_ends(self.run_script(source, "--", "by all"), 1, "error: race")

    def test_wrong_calls_name_their_cause(self):
        self.write("script.py", "")
        for words, message in {
            ("absent.py",): "there is no script absent.py",
            ("script.py", "argument"): "arguments go after --",
            ("script.py", "--budget=many"): "--budget cannot be 'many'",
            ("script.py", "--waivers=absent"): "absent",
            ("program.cu", "--budget=5"): "for Python programs",
        }.items():
            with self.subTest(words):
                self.assert_ends(self.run_here(KERNVET, "run", *words), 2, message)
        for waiver, message in {
            "kind: race, file: kernels.py, line: 3": "needs a reason",
            "kind: race, file: kernels.py, line: 3, reason: ' '": "needs a reason",
            "kind: rase, file: kernels.py, line: 3, reason: r": "'race'",
            "kind: race, file: kernels.py, reason: r": "either a line or its code",
            "kind: race, file: kernels.py, line: x, reason: r": "the number of a line",
            "kind: race, file: kernels.py, code: tl.store, reason: r": "more than once",
            "kind: race, file: kernels.py, code: absent, reason: r": "nowhere",
        }.items():
            with self.subTest(waiver):
                self.write("kernvet-waivers.yaml", f"- {{{waiver}}}")
                run = self.run_here(KERNVET, "run", "script.py")
                self.assert_ends(run, 2, "kernvet-waivers.yaml:1:", message)


class Operators(InProject):
    def test_large_tensors_and_random_numbers_are_as_on_a_gpu(self):
        run = self.run_here(KERNVET, "run", "operators.py")
        where = f"kernels.py:{place_of('overrun')}: error: out_of_bounds"
        self.assert_ends(run, 1, "all checks hold", where, "which has 1048576 bytes")


class Pytest(InProject):
    def setUp(self):
        super().setUp()
        self.environment["PYTHONPATH"] = f"{pytest_folder()}:{BUILD}/share/kernvet/python"
        self.write("kernvet-waivers.yaml", WAIVERS)

    def assert_outcomes(self, *command):
        """Each test's name has its outcome."""
        run = self.run_here(*command, "cases.py", "--junit-xml=outcomes.xml")
        self.assert_ends(
            run,
            1,
            f"kernels.py:{place_of('overrun')}: error: out_of_bounds",
            f"kernels.py:{place_of('second race')}: error: race",
            "waived race: any block may win",
            "did not meet the waived out_of_bounds: another file",
            "kernel _count is over budget",
            "skipped cases.py::test_skipped_as_unsupported",
            "in 2, only some blocks were checked",
            "5 failed by a finding, 3 skipped",
        )
        cases = list(ElementTree.parse(self.folder / "outcomes.xml").iter("testcase"))
        self.assertEqual(len(cases), (PROJECT / "cases.py").read_text().count("\ndef test_"))
        tags = {"passes": [], "fails": ["failure"], "skipped": ["skipped"]}
        for case in cases:
            expected = tags[case.get("name").split("_")[1]]
            self.assertEqual([child.tag for child in case], expected, run.stdout)

    def test_through_kernvet_run(self):
        self.assert_outcomes(KERNVET, "run", "-m", "pytest", *BUDGETS, "--")

    def test_as_a_flag_of_pytest_with_workers(self):
        self.write("conftest.py", "import torch\nassert torch.cuda.is_available()")
        plugin = "-p", "kernvet.session.pytest_plugin"  # which an installed kernvet needs not
        flags = "--kernvet", f"--kernvet-flags={' '.join(BUDGETS)}"
        self.assert_outcomes(torch_python(), "-m", "pytest", *plugin, *flags, "-n", "2")


class Editable(Test):
    def assert_runs_but_secret_is_closed(self, source):
        flags = "--device", "cpu", "--only", "smoke"
        result = self.verify(self.problem(), self.write("candidate.py", source), *flags)
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)
        result = self.verify(
            self.problem(), self.write("candidate.py", "import numpy, secret"), *flags
        )
        self.assert_undecided(result, "unsupported", "KERNVET_SANDBOX_READ")

    def test_a_candidate_imports_packages_that_are_installed_in_place(self):
        """A flat project, whose folder is on the path, and one that has its code in src."""
        ask = "import json, site, sys; print(json.dumps(site.getsitepackages()))"
        theirs = json.loads(subprocess.check_output([torch_python(), "-c", ask]))
        home = self.folder / "environment"
        subprocess.run([torch_python(), "-m", "venv", "--without-pip", home], check=True)
        for name in ("flat/halves/__init__.py", "nested/src/wholes/one.py", "flat/secret.py"):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(name, "ONE = 1")
        self.write("flat/pyproject.toml", "")
        self.write("nested/pyproject.toml", "")
        folders = [self.folder / "flat", self.folder / "nested/src", *theirs]
        packages = next(home.glob("lib/python*/site-packages"))
        (packages / "projects.pth").write_text("\n".join(map(str, folders)))
        self.environment["KERNVET_PYTHON"] = str(home / "bin/python")
        source = """
            import numpy, halves, wholes.one
            def solve(x): return (halves.ONE + wholes.one.ONE) * x
            """
        self.assert_runs_but_secret_is_closed(source)

    def test_packages_on_pythonpath_reach_the_workers_but_other_files_there_do_not(self):
        """Not even in a folder named src, or beside what `pip install --target` has put there."""
        (self.folder / "src/halves").mkdir(parents=True)
        (self.folder / "src/two-1.dist-info").mkdir()
        self.write("src/halves/__init__.py", "ONE = 1")
        self.write("src/two-1.dist-info/RECORD", "two.py,,\n../../bin/two,,\n")
        self.write("src/two.py", "TWO = 2")
        self.write("src/secret.py", "")
        self.environment |= {"KERNVET_PYTHON": torch_python(), "PYTHONPATH": f"{self.folder}/src"}
        source = """
            import numpy, halves, two
            def solve(x): return two.TWO * halves.ONE * x
            """
        self.assert_runs_but_secret_is_closed(source)
