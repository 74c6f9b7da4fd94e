"""OpenCL candidates, on PoCL and beside it on the virtual GPU."""

from support import DOUBLE, ROOT, Test, c_double

LAUNCH = "// kernvet: global = [ceil_div(n, 64) * 64], local = [64]"
PARAMETERS = "__global float *x, __global float *y, int n"
STORE = "if (i < n) y[i] = 2 * x[i];"
EXAMPLE = ROOT / "examples" / "opencl"
OBSERVED = {"provenance", "work", "memory", "races"}

# Each item stores what its mirror image in the work-group has loaded.
MIRROR = """int item = get_local_id(0), other = i + 63 - 2 * item;
    tile[item] = i < n ? x[i] : 0; {barrier}
    if (other < n) y[other] = 2 * tile[63 - item];"""
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"


def cl_double(statement=STORE, launch=LAUNCH, parameters=PARAMETERS, name="solve"):
    return f"""{launch}
        __kernel void {name}({parameters}) {{
            int i = get_global_id(0);
            {statement}
        }}
"""


class OpenclTest(Test):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_LOCKS"] = str(self.folder)

    def run_checks(self, source, checks="smoke", *flags, problem=DOUBLE):
        candidate = self.write("c.cl", source)
        return self.verify(self.problem(problem), candidate, "--only", checks, *flags)

    def assert_passes(self, result, *names):
        for name in names:
            check = self.check(result, name)
            self.assertEqual(check["status"], "pass", result["failure"] or check["message"])

    def assert_wrong_call(self, source, message, *flags):
        run = self.kernvet("verify", self.problem(), self.write("c.cl", source), *flags)
        self.assertEqual(run.returncode, 2, run.stdout)
        self.assertIn(message, run.stderr)


class Gate(OpenclTest):
    def test_the_example_is_accepted_with_nothing_unchecked(self):
        flags = "--declare", "axes.rows.timed=8", "--declare", "axes.rows.max=64"
        flags += "--declare", "axes.cols.max=2048"
        result = self.verify(EXAMPLE, EXAMPLE / "fast.cl", *flags)
        self.assert_accepted(result)
        self.assertEqual((result["device"]["kind"], result["unchecked"]), ("opencl", []))
        self.assertEqual(result["coverage"]["lines_never_run"], [])

    def test_faults_that_the_device_itself_shows(self):
        self.environment["KERNVET_CLANG"] = "none"
        for statement, check, message in [
            ("if (i <= n) y[i] = 2 * x[i];", "poison", "out-of-bounds write at byte"),
            ("if (i < n) y[i] = x[i] *= 2;", "provenance", "overwrote its input"),
            ("if (i < n - 1) y[i] = 2 * x[i];", "smoke", "never written"),
            ("y[i - 100000] = 1;", "smoke", "a kernel crashes"),
        ]:
            with self.subTest(statement):
                result = self.run_checks(cl_double(statement), "smoke,poison,provenance")
                self.assert_rejected(result, check, message)

    def test_offsets_as_far_as_the_device_aligns_and_strides(self):
        source = cl_double("if (i < n) y[i] = 2 * x[2 * i];")
        self.write("strided.c", c_double("y[i] = 2 * x[2 * i];"))
        problem = DOUBLE.replace("x[n]", "x[n] strides [2] offset 1024")
        problem = problem.replace("reference.c", "strided.c")
        self.assert_passes(self.run_checks(source, problem=problem), "smoke")
        result = self.run_checks(source, problem=problem.replace("1024", "1"))
        self.assert_undecided(result, "unsupported", "the offset of x is 4 bytes")

    def test_it_is_timed_against_a_reference_with_a_launch_of_its_own(self):
        slow = "volatile int spin = 0; while (spin < 3000) spin++; y[i] = 2 * x[i];"
        self.write("reference.cl", cl_double(slow, "// kernvet: global = n"))
        problem = self.write("problem.yaml", DOUBLE.replace("reference.c", "reference.cl"))
        flags = "--only", "timed_outputs", "--budget", 0.1
        result = self.verify(problem, self.write("c.cl", cl_double()), *flags, timed=True)
        self.assertIsNone(result["failure"])
        samples = result["speed"]["shapes"][0]["samples"]
        quickest = {
            side: min(map(min, samples[side]["calls"])) for side in ("candidate", "baseline")
        }
        self.assertLess(0, 10 * quickest["candidate"])
        self.assertLess(10 * quickest["candidate"], quickest["baseline"])
        self.assertGreater(result["speed"]["shapes"][0]["bytes"]["peak"], 0)

    def test_a_baseline_has_its_own_launch_too(self):
        baseline = self.write(
            "b.cl", cl_double("while (n--) y[n] = 2 * x[n];", "// kernvet: global = 1")
        )
        flags = "--only", "timed_outputs", "--budget", 0.1, "--baseline", baseline
        problem, candidate = self.problem(), self.write("c.cl", cl_double())
        result = self.verify(problem, candidate, *flags, "--declare", "axes.n.timed=30", timed=True)
        self.assertNotEqual(result["speed"]["decision"], "not_timed", result["failure"])


class VirtualGpu(OpenclTest):
    def test_a_harmless_read_out_of_bounds(self):
        source = cl_double("float v = ((volatile __global float *)x)[i]; if (i < n) y[i] = 2 * v;")
        result = self.run_checks(source, "smoke,memory")
        self.assert_rejected(result, "memory", "out-of-bounds 4-byte read")
        self.assertEqual(result["failure"]["line"], 4)

    def test_a_race_in_local_memory(self):
        launch, parameters = LAUNCH + ", local_bytes = [4, 256]", "__local int *unused, "
        parameters += PARAMETERS + ", __local float *tile"
        result = self.run_checks(
            cl_double(MIRROR.format(barrier=BARRIER), launch, parameters), "smoke,races,memory"
        )
        self.assert_passes(result, "smoke", "races", "memory")
        source = cl_double("__local float tile[64];" + MIRROR.format(barrier=""))
        self.assert_rejected(self.run_checks(source, "races"), "races", "race")

    def test_work_is_counted_through_constant_pointers_and_calls(self):
        source = cl_double(
            "if (native_exp(x[i]) >= 0) y[i + get_global_offset(0)] = twice(x[i]);",
            "// kernvet: global = [n]\n"
            "__attribute__((noinline)) float twice(float v) { return 2 * v; }",
            "__constant float *x, __global float *y, long n",
        )
        result = self.run_checks(source, "smoke,work")
        self.assert_passes(result, "smoke", "work")
        self.assertEqual(result["work"]["bytes_written"], 4 * 4096)

    def test_what_it_cannot_run_is_skipped_and_rejects_nothing(self):
        checks = "smoke," + ",".join(OBSERVED)
        for source, cause in [
            (cl_double(launch=LAUNCH.replace("64", "2048")), "larger, or more"),
            (cl_double("i *= get_work_dim();" + STORE), "get_work_dim"),
            (cl_double(), "clang was not found"),
        ]:
            self.environment["KERNVET_CLANG"] = "none" if "clang" in cause else ""
            result = self.run_checks(source, checks)
            self.assertIsNone(result["failure"])
            self.assertLessEqual(OBSERVED, set(result["unchecked"]))
            self.assertIn(cause, self.check(result, "races")["message"])


class Building(OpenclTest):
    def setUp(self):
        super().setUp()
        self.environment["KERNVET_CLANG"] = "none"

    def test_an_error_has_the_users_line(self):
        for statement in "y[i] = z;", "y[i] = Z;":
            result = self.run_checks("#define Z z\n" + cl_double(statement))
            self.assert_rejected(result, "build", "undeclared identifier 'z'")
            place = result["failure"]["file"], result["failure"]["line"]
            self.assertEqual(place, (str(self.folder / "c.cl"), 5))

    def test_headers_are_read_anew_but_never_the_reference(self):
        source = '\ufeff#include "factor.h"\r\n' + cl_double(STORE.replace("2", "FACTOR"))
        self.write("factor.h", "#define FACTOR 2")
        self.assert_passes(self.run_checks(source), "smoke")
        self.assertIn("cached", self.check(self.run_checks(source), "build")["message"])
        self.write("factor.h", "#define FACTOR 3")
        self.assert_rejected(self.run_checks(source), "smoke")
        self.write("reference.cl", cl_double())
        problem = DOUBLE.replace("reference.c", "reference.cl")
        result = self.run_checks(f'{LAUNCH}\n#include "reference.cl"', problem=problem)
        self.assert_rejected(result, "build", "never the problem's files")

    def test_parameters_must_be_the_problems(self):
        source = "".join(
            cl_double("", "", parameters, name)
            for name, parameters in [
                ("few", "__global float *x, __global float *y"),
                ("real", PARAMETERS.replace("int", "float")),
                ("value", PARAMETERS.replace("__global float *x", "long x")),
                ("tiled", PARAMETERS + ", __local float *tile"),
            ]
        )
        for name, message in [
            ("few", "few takes 2 arguments, but the problem has 3"),
            ("real", "argument 3 of real is 'float', but the problem has 'i32 n'"),
            ("value", "argument 1 of value is 'long'"),
            ("tiled", "local_bytes"),
            ("solve", "no kernel named solve"),
        ]:
            launch = f"launch={{kernel: {name}, global: [n]}}"
            self.assert_rejected(
                self.run_checks(source, "smoke", "--declare", launch), "build", message
            )

    def test_launches_run_in_order_and_come_before_the_problems(self):
        source = cl_double("y[i] += x[i];", "", name="add") + cl_double(
            "y[i] = x[i];", "", name="copy"
        )
        source += "/* kernvet: kernel = copy, global = n */\r\n//kernvet: global=[n, 1], kernel=add"
        problem = DOUBLE + "launch: {global: [1]}"
        self.assert_passes(self.run_checks(source, problem=problem), "smoke")

    def test_a_launch_that_fails(self):
        source = cl_double(launch="", name="twice")
        for launch, message in [
            ("{global: [64 * n + 1], local: [64]}", "no multiple of the local size 64"),
            ("{global: [n - n]}", "'n - n' is 0 here"),
            ("{global: [1048576], local: [1048576]}", "does not allow this local size"),
        ]:
            result = self.run_checks(source, "smoke", "--declare", f"launch={launch}")
            self.assert_rejected(result, "smoke", message)

    def test_a_missing_or_faulty_declaration(self):
        for launch, message in [
            ("", "// kernvet: global = [ceil_div(n, 256) * 256], local = [256]"),
            ("// kernvet: global = [m]", "'m'"),
            ("// kernvet: globl = [n]", "did you mean 'global'"),
            ("// kernvet: local = [1]", "needs its 'global'"),
            ("// kernvet: global = [n, 1], local = [1]", "'local' has 1"),
            ("// kernvet: global = [n, 1, 1, 1]", "at most 3"),
            ("// kernvet: global = n\n" * 9, "at most 8 launches"),
        ]:
            self.assert_rejected(
                self.run_checks(cl_double(launch=launch), "smoke"), "build", message
            )
        self.assert_wrong_call(cl_double(), "OpenCL code cannot run on", "--device", "cpu")

    def test_without_the_device(self):
        result = self.run_checks(cl_double(), "smoke", "--device", "opencl:63")
        self.assert_undecided(result, "toolchain", "no OpenCL device 63")
        (self.folder / "vendors").mkdir()
        self.environment["OCL_ICD_VENDORS"] = str(self.folder / "vendors")
        self.assert_undecided(self.run_checks(cl_double()), "toolchain", "pocl-opencl-icd")
