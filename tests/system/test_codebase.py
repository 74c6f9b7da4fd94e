"""Kernels where they live: calls, recipes, vendor libraries, earlier commits and drafted calls."""

import ctypes
import json
import subprocess

from support import BUILD, DOUBLE, LAUNCH, ROOT, Test, c_double, cuda_double

EXAMPLE = ROOT / "examples" / "codebase"
HAS_LANDLOCK = ctypes.CDLL(None).syscall(444, 0, 0, 1) > 0
SMOKE = ("--only", "smoke")

SCALE = """static void scale(const float *x, float *y, int n, float factor) {
    for (int i = 0; i < n; i++) y[i] = factor * x[i];
}
"""
CALL = 'call: "scale(x, y, n, FACTOR)"\n'


class Codebase(Test):
    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return super().write(name, text)

    def assert_runs(self, result):
        reason = result["failure"] or result["undecided"]
        self.assertEqual(self.check(result, "smoke")["status"], "pass", reason)

    def assert_wrong_call(self, message, *arguments):
        run = self.kernvet("verify", *arguments)
        self.assertEqual(run.returncode, 2, run.stdout)
        self.assertIn(message, run.stderr)


class Example(Codebase):
    def test_each_kernel_is_accepted(self):
        for name, source in [
            ("transpose", "include/tiny/transpose.cuh"),
            ("dot", "src/dot.cu"),
            ("spmv", "src/spmv.cu"),
        ]:
            with self.subTest(name):
                problem = EXAMPLE / "checks" / f"{name}.yaml"
                self.assert_accepted(self.verify(problem, EXAMPLE / source))

    def test_a_fault_is_at_the_headers_own_line_with_a_hint(self):
        source = EXAMPLE / "include/tiny/transpose.cuh"
        loose = ("--declare", "axes.cols.multiple=8")
        result = self.verify(EXAMPLE / "checks/transpose.yaml", source, *loose, shrink=True)
        self.assertEqual(result["verdict"], "rejected")
        self.assertIn("axes.cols.multiple=16", result["failure"]["counterexample"]["declare"])
        small = ("--declare", "args.y=out f32 y[cols, rows - 1]")
        call = ("--declare", "reference_call=transpose(x, y, rows - 1, cols)")
        failure = self.verify(EXAMPLE / "checks/transpose.yaml", source, *small, *call)["failure"]
        self.assertEqual((failure["check"], failure["file"]), ("memory", str(source)))
        self.assertEqual(failure["line"], 10)


class Calls(Codebase):
    def test_a_file_with_a_main_a_solve_and_macros_of_the_arguments_names(self):
        source = SCALE + "int elsewhere(void);\nint main(void) { return elsewhere(); }\n"
        source += "int solve(char c) { return c; }\n#define n 7\n"
        result = self.verify(self.problem(DOUBLE + CALL), self.write("a.c", source), "-DFACTOR=2")
        self.assert_accepted(result)
        self.assertEqual(result["build"]["call"], "scale(x, y, n, FACTOR)")
        self.assertEqual(result["build"]["define"], ["FACTOR=2"])

    def test_errors_are_where_they_were_written(self):
        problem, source = self.problem(DOUBLE + CALL), self.write("a.h", SCALE)
        failure = self.verify(problem, source)["failure"]
        self.assertEqual((failure["file"], failure["line"]), (str(problem), 9))
        self.assertIn("FACTOR", failure["message"])
        result = self.verify(problem, source, "--call", "scale(x, y, m, 2)")
        self.assert_rejected(result, "build", "--call: does not compile")
        self.write("a.h", SCALE + "nonsense here;\n")
        failure = self.verify(problem, source, "-D", "FACTOR=2")["failure"]
        self.assertEqual((failure["file"], failure["line"]), (str(source), 4))

    def test_the_sweep_reads_the_call_and_the_other_sources(self):
        source = self.write("a.c", SCALE + "float factor(int n);\n")
        self.write("more.c", "float factor(int n) { return n == 7919 ? 3 : 2; }")
        problem = self.problem(DOUBLE + CALL + "build: {sources: [more.c]}")
        for call, size in [("factor(n)", 7919), ("n == 6007 ? 3 : 2", 6007)]:
            result = self.verify(problem, source, "--call", f"scale(x, y, n, {call})")
            self.assertEqual(result["failure"]["axes"], {"n": size})

    def test_the_hint_knows_of_a_wider_tile_at_larger_sizes(self):
        call = "int tile = n >= 128 ? 128 : 64; scale(x, y, n / tile * tile, 2)"
        result = self.verify(self.problem(), self.write("a.c", SCALE), "--call", call, shrink=True)
        self.assertEqual(result["failure"]["counterexample"]["declare"], ["axes.n.multiple=128"])

    def test_a_call_is_replayed(self):
        record = self.folder / "result.json"
        sides = (self.problem(), self.write("a.c", SCALE))
        self.kernvet("verify", *sides, "--call", "scale(x,\ty, n, 3)", "--json", record)
        self.assertIn("on the same bytes", self.kernvet("replay", record).stdout)

    def test_the_reference_may_be_the_same_file(self):
        text = DOUBLE.replace("reference.c", "a.c") + 'reference_call: "scale(x, y, n, FACTOR)"\n'
        problem = self.problem(text + "build: {define: FACTOR=2}")
        source = self.write("a.c", SCALE)
        self.assertEqual(self.kernvet("lint", problem).returncode, 0)
        self.assert_rejected(self.verify(problem, source, "--call", "scale(x, y, n, 3)"), "smoke")
        result = self.verify(problem, source, "--call", "scale(x, y, n, FACTOR)", *SMOKE)
        self.assertEqual(self.check(result, "build")["status"], "warn")

    def test_each_side_has_its_own_call(self):
        problem, source = self.problem(DOUBLE + CALL), self.write("a.c", SCALE)
        flags = ("-DFACTOR=3", "--call", "scale(x, y, n, 2)", "--budget", 0.1)
        self.assert_wrong_call("fails smoke", problem, source, "--baseline", source, *flags)
        for baseline in [
            (source, "--baseline-call", "scale(x, y, n, 2.0)"),
            (source, "--declare", "baseline_call=scale(x, y, n, 2.0)"),
            (self.write("plain.c", c_double()),),
        ]:
            result = self.verify(problem, source, "--baseline", *baseline, *flags, timed=True)
            self.assertNotEqual(result["speed"]["decision"], "not_timed")


class Recipes(Codebase):
    def test_the_cache_follows_every_source_and_folder(self):
        self.write("late/factor.h", "#define FACTOR 2\n")
        self.write("early/other.h", "")
        self.write("more.c", "#include <factor.h>\nfloat factor(void) { return FACTOR; }\n")
        source = self.write("a.c", "float factor(void);\n" + c_double("y[i] = factor() * x[i];"))
        problem = self.problem(DOUBLE + "build: {include: [early, late], sources: [more.c]}")
        self.assert_runs(self.verify(problem, source, *SMOKE))
        self.assertIn("cached", self.verify(problem, source, *SMOKE)["checks"][0]["message"])
        self.write("late/factor.h", "#define FACTOR 3\n")
        self.assert_rejected(self.verify(problem, source, *SMOKE), "smoke")
        self.write("early/factor.h", "#define FACTOR 2\n")
        self.assert_runs(self.verify(problem, source, *SMOKE))

    def test_a_source_cannot_tell_that_it_is_compiled_with_less_of_the_library(self):
        host = f"\n#ifdef __cpp_lib_math_special_functions\n{LAUNCH}\n#endif\n"
        self.assert_runs(
            self.verify(self.problem(), self.write("a.cu", cuda_double(host=host)), *SMOKE)
        )

    def test_a_source_that_uses_std_unseen_still_gets_all_of_it(self):
        host = f"PASTE(st, d)::function<void()>([=] {{ {LAUNCH} }})();"
        source = "#include <functional>\n#define PASTE(a, b) a##b\n" + cuda_double(host=host)
        self.assert_runs(self.verify(self.problem(), self.write("a.cu", source), *SMOKE))

    def test_libraries_by_path(self):
        body = self.write("lib/two.c", "float two(void) { return 2; }")
        source = self.write("a.c", "float two(void);\n" + c_double("y[i] = two() * x[i];"))
        for name, flag in [("libtwo.so", "-shared"), ("two.o", "-c")]:
            subprocess.run(["cc", "-fPIC", flag, body, "-o", body.parent / name], check=True)
            problem = self.problem(DOUBLE + f"build: {{libs: [lib/{name}, m, cublas]}}")
            self.assert_runs(self.verify(problem, source, *SMOKE))

    def test_a_wrapper_includes_a_source_but_not_the_problems(self):
        self.write("src/kernel.c", c_double())
        problem = self.problem()
        self.assert_runs(self.verify(problem, self.write("w.c", '#include "src/kernel.c"'), *SMOKE))
        result = self.verify(
            problem, self.write("w.c", "#include <reference.c>"), "-I", self.folder
        )
        if HAS_LANDLOCK:
            self.assert_rejected(result, "build", "Permission denied")

    def test_faulty_recipes(self):
        source = self.write("a.c", c_double())
        for build, message in [
            ("{include: [gone]}", "there is no folder"),
            ("{sources: [gone.c]}", "there is no file"),
            ("{flags: [-O2 -arch=sm_86]}", "leave out -arch=sm_86"),
            ("{defines: [A]}", "did you mean 'define'"),
        ]:
            self.assert_wrong_call(message, self.problem(f"{DOUBLE}build: {build}"), source)
        self.assert_wrong_call("there is no folder", self.problem(), source, "-Igone")


class Revisions(Codebase):
    def git(self, *arguments):
        identity = ("-c", "user.name=a", "-c", "user.email=a@b", "-c", "commit.gpgsign=false")
        command = ["git", "-C", self.folder, *identity, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def commit(self, factor):
        self.write("include/factor.h", f"#define FACTOR {factor}\n")
        self.git("init")
        self.git("add", ".")
        self.git("commit", "-m", "A change")

    def test_the_baseline_has_the_headers_of_its_commit(self):
        problem = self.problem(DOUBLE + CALL + "build: {include: [include]}")
        source = self.write("a.c", "#include <factor.h>\n" + SCALE)
        self.commit(3)
        self.commit(2)
        self.assert_wrong_call("git:HEAD~ fails smoke", problem, source, "--baseline", "git:HEAD~")
        result = self.verify(problem, source, "--baseline", "git:HEAD", "--budget", 0.1, timed=True)
        self.assertEqual(result["speed"]["baseline"], "git:HEAD")
        self.assertEqual(self.git("status", "--short"), "")
        self.assert_wrong_call("git:none: git says", problem, source, "--baseline", "git:none")
        fresh = self.write("new.c", SCALE)
        self.assert_wrong_call("does not have", problem, fresh, "--baseline", "git:HEAD")

    def test_a_reference_in_the_same_file_is_taken_from_the_commit(self):
        problem = self.problem()
        self.commit(2)
        source = self.write("reference.c", c_double("y[i] = 3 * x[i];"))
        self.assert_rejected(self.verify(problem, source, "--baseline", "git:HEAD"), "smoke")


class Libraries(Codebase):
    # Declared here because a toolkit may lack the headers.
    SOURCE = """extern "C" { int cublasCreate_v2(void **), cublasSetStream_v2(void *, void *),
        cublasGetStream_v2(void *, void **), cublasDestroy_v2(void *),
        cublasCsscal_v2(...), cudnnSoftmaxForward(...); }
    """
    HOST = """void *handle = 0, *stream = 0;
        if (cublasCreate_v2(&handle) || !handle || cublasSetStream_v2(handle, &n)) abort();
        if (cublasGetStream_v2(handle, &stream) || stream != &n) abort();
        if (n < 0) cudnnSoftmaxForward(handle);
        if (n == 1) cublasCsscal_v2(handle);
        cublasDestroy_v2(handle);"""

    def judge(self, *flags):
        """With every size, and with none at which it computes with the library."""
        source = self.write("a.cu", self.SOURCE + cuda_double(host=self.HOST + LAUNCH))
        spared = self.verify(self.problem(), source, "--declare", "axes.n.min=2", *flags)
        self.assert_accepted(spared)
        return self.verify(self.problem(), source, *flags)

    def test_only_a_call_that_runs_is_undecided(self):
        self.assert_undecided(self.judge(), "library", "cublasCsscal_v2")

    def test_a_forbidden_call_is_rejected_on_any_device(self):
        message = "cublasCsscal_v2, which --forbid-library forbids"
        self.assertIn(message, self.judge("--forbid-library")["failure"]["message"])
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        self.environment["NVCC_APPEND_FLAGS"] = "-gencode arch=compute_89,code=compute_89"
        self.environment["KERNVET_LOCKS"] = str(self.folder)
        result = self.judge("--forbid-library")
        self.assertEqual(result["device"]["kind"], "cuda")
        self.assertIn(message, result["failure"]["message"])

    def test_a_forbidden_library_cannot_be_opened(self):
        mocks = BUILD / "tests"
        self.environment["KERNVET_CUDART"] = str(mocks / "libmock-gpu.so")
        self.environment["KERNVET_SANDBOX_READ"] = str(mocks)
        opens = f'if (!fopen("{mocks}/libcublas.so", "r")) abort();'
        sides = (self.problem(), self.write("a.c", c_double(before=opens)))
        self.assert_runs(self.verify(*sides, *SMOKE))
        if HAS_LANDLOCK:
            self.assert_rejected(self.verify(*sides, *SMOKE, "--forbid-library"), "smoke", "Abort")

    def test_a_program_may_make_a_handle(self):
        main = f"int main(int n, char **) {{ {self.HOST} }}"
        source = self.write("main.cu", self.SOURCE + main)
        self.assertEqual(self.kernvet("run", source, "--", "spared").returncode, 0)
        self.assertEqual(self.kernvet("run", source).returncode, 3)


class Drafts(Codebase):
    def test_a_templated_kernel_is_drafted_and_runs(self):
        source = self.write(
            "scale.cuh",
            """namespace ops {
            template <typename T, int UNROLL = 2>
            __global__ void scale(const T *x, T *y, T factor, int n) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] = factor * x[i];
            }
            }""",
        )
        problem = self.folder / "problem.yaml"
        self.kernvet("init", source, "scale", "--out", problem)
        call = "ops::scale<float><<<(n + 255) / 256, 256, 0, stream>>>(x, y, factor, n)"
        self.assertIn(f"\ncall: {json.dumps(call)}  # guessed: T, launch", problem.read_text())
        self.assert_runs(self.verify(problem, source, *SMOKE))

    def test_a_launcher_gets_its_stream_and_folders(self):
        source, include = EXAMPLE / "src/spmv.cu", EXAMPLE / "include"
        text = self.kernvet("init", source, "--kernel", "spmv", "-I", include, "--out", "-").stdout
        self.assertIn('call: "tiny::spmv(offsets, columns, values, x, y, rows, stream)"\n', text)
        self.assertRegex(text, r"build:\n  include: \[.*examples/codebase/include.?\]")
        run = self.kernvet("init", source, "gone", "--out", "-")
        self.assertIn("it has spmv_rows, spmv", run.stderr)


class SidesApart(Codebase):
    def test_the_candidate_is_not_linked_into_the_reference(self):
        keys = 'reference_call: "solve(x, y, n)"\nbuild: {sources: [c.c], flags: [-fno-builtin]}'
        problem = self.problem(DOUBLE + keys, c_double("y[i] = tanhf(x[i]);"))
        clamp = "float tanhf(float v) { return v < -1 ? -1 : v > 1 ? 1 : v; }\n"
        clamp = f'__attribute__((visibility("hidden"))) {clamp}'
        candidate = self.write("c.c", clamp + c_double("y[i] = tanhf(x[i]);"))
        self.assert_rejected(self.verify(problem, candidate, *SMOKE), "smoke", "but should be")

    def test_being_the_baseline_too_gives_a_candidate_no_rights(self):
        if not HAS_LANDLOCK:
            self.skipTest("needs Landlock")
        candidate = self.write("c.c", '#include "reference.c"')
        result = self.verify(self.problem(DOUBLE + "baseline: c.c"), candidate, *SMOKE)
        self.assert_rejected(result, "build", "reference.c")

    def test_a_baseline_call_alone_means_the_candidates_file(self):
        calls = "--call", "scale(x, y, n, 2)", "--baseline-call", "scale(x, y, n, 3)"
        self.assert_wrong_call("c.c fails smoke", self.problem(), self.write("c.c", SCALE), *calls)

    def test_the_reference_is_timed_with_the_candidates_flags(self):
        reference = "#ifndef FACTOR\n#define FACTOR 2\n#endif\n" + c_double("y[i] = FACTOR * x[i];")
        problem = self.problem(DOUBLE + "build: {flags: ['-Wp,-DFACTOR=3']}", reference)
        self.assert_wrong_call("reference.c fails smoke", problem, self.write("c.c", c_double()))

    def test_openmp_in_a_header(self):
        loop = "#pragma omp parallel for num_threads(2)\n for (int i = 0; i < n; i++)"
        body = "y[i] = 2 * x[i] + 0 * omp_get_thread_num();"
        self.write(
            "k.h", f"#include <omp.h>\nvoid solve(float *x, float *y, int n) {{\n{loop} {body} }}"
        )
        self.assert_runs(self.verify(self.problem(), self.write("c.c", '#include "k.h"'), *SMOKE))
