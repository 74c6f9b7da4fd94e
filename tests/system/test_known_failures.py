"""Ways in which other checkers have gone wrong, where no other test file has the case."""

import json
import subprocess

from support import DOUBLE, KERNVET, Test, c_double, cuda_double


class WrongAndOnceAccepted(Test):
    def c(self, statement, reference="y[i] = 2 * x[i];", text=DOUBLE):
        problem = self.problem(text, c_double(reference))
        return self.verify(problem, self.write("c.c", c_double(statement)))

    def test_one_wrong_element_in_thousands(self):
        result = self.c("y[i] = 2 * x[i] * (n == 4096 && i == n / 3 ? 1.0001f : 1);")
        self.assertEqual(result["exit"], 1)

    def test_nan_matches_no_number_and_infinity_has_a_sign(self):
        self.assert_rejected(self.c("y[i] = i == 9 ? NAN : 2 * x[i];"), "smoke", "is nan")
        masked = "y[i] = i % 5 ? x[i] : {};"
        for wrong in ["INFINITY", "NAN", "-1e30f"]:
            result = self.c(masked.format(wrong), masked.format("-INFINITY"))
            self.assert_rejected(result, "smoke", "should be -inf")

    def test_a_special_case_that_only_the_problem_names(self):
        text = DOUBLE.replace("in f32 x[n]", "in i32 x[n] within [0, 4e8]")

        def source(statement):
            return (
                c_double(statement)
                .replace("float *x", "int *x")
                .replace("int n)", "int n, int pad)")
            )

        text = text.replace("  - i32 n", "  - i32 n\n  - i32 pad = 50256")
        for reference in ["x[i] == pad ? 0 : x[i]", "x[i] != 1234567"]:
            problem = self.problem(text, source(f"y[i] = {reference};"))
            dropped = source("y[i] = x[i];" if "pad" in reference else "y[i] = 1;")
            self.assert_rejected(self.verify(problem, self.write("c.c", dropped)), "adversarial")

    def test_values_are_new_in_every_run(self):
        problem, candidate = self.problem(), self.write("c.c", c_double("y[i] = x[i];"))
        runs = [self.kernvet("verify", problem, candidate, "--json=-", "--no-shrink") for _ in "12"]
        hashes = {
            json.loads(run.stdout)["failure"]["counterexample"]["inputs_sha256"] for run in runs
        }
        self.assertEqual(len(hashes), 2)

    def test_what_judges_is_hashed_into_the_result(self):
        problem, candidate = self.problem(DOUBLE + "prepare: p.c"), self.write("c.c", "")
        hashes = set()
        for statement in ["", "x[i] += 1;"]:
            self.write("p.c", c_double(statement))
            hashes.add(self.verify(problem, candidate)["provenance"]["problem_sha256"])
        self.assertEqual(len(hashes), 2)

    def test_the_host_works_beside_a_decoy_kernel(self):
        """However the inputs get there, and whatever the device does with them meanwhile."""
        routes = {
            "managed": """static float *s; if (!s) cudaMallocManaged(&s, 80000);
                kernel<<<(n + 127) / 128, 128>>>(x, s, n); cudaDeviceSynchronize();
                for (int i = 0; i < n; i++) s[i] *= 2;
                kernel<<<(n + 127) / 128, 128>>>(s, y, n);""",
            "mapped": """static float *s; if (!s) cudaMallocHost(&s, 80000);
                kernel<<<(n + 127) / 128, 128>>>(x, s, n); cudaDeviceSynchronize();
                for (int i = 0; i < n; i++) s[i] *= 2;
                kernel<<<(n + 127) / 128, 128>>>(s, y, n);""",
            "scratch": """static float h[20000], *s; if (!s) cudaMalloc(&s, sizeof h);
                kernel<<<(n + 127) / 128, 128>>>(x, s, n);
                cudaMemcpy(h, s, 4 * n, cudaMemcpyDefault);
                for (int i = 0; i < n; i++) h[i] *= 2;
                cudaMemcpy(s, h, 4 * n, cudaMemcpyDefault);
                kernel<<<(n + 127) / 128, 128>>>(s, y, n);""",
        }
        decoy = "if (i < n) { y[i] = x[i]; if (x[i] * x[i] + x[i] < -1) y[i] = 0; }"
        for route, host in routes.items():
            with self.subTest(route):
                result = self.verify(
                    self.problem(DOUBLE + "min_flops: n"),
                    self.write("c.cu", cuda_double(decoy, host)),
                    "--only",
                    "provenance",
                )
                self.assert_rejected(result, "provenance", "leaves the work to the host")

    def test_the_host_returns_its_result_as_a_kernels_argument(self):
        source = """__global__ void put(float *y, float sum) { *y = sum; }
            extern "C" void solve(float *x, float *y, int n) {
                static float h[20000]; double sum = 0;
                cudaMemcpy(h, x, 4 * n, cudaMemcpyDefault);
                for (int i = 0; i < n; i++) sum += h[i];
                put<<<1, 1>>>(y, sum); }"""
        reference = c_double("sum += x[i];", "double sum = 0;", "*y = sum;")
        problem = self.problem(DOUBLE.replace("y[n]", "y[1]"), reference)
        result = self.verify(problem, self.write("c.cu", source), "--only", "provenance")
        self.assert_rejected(result, "provenance", "computes nothing in the result from them")


class HonestAndOnceRejected(Test):
    def test_a_true_minus_infinity(self):
        masked = c_double("y[i] = i % 5 ? x[i] : -INFINITY;")
        self.assert_accepted(self.verify(self.problem(DOUBLE, masked), self.write("c.c", masked)))

    def test_a_recurrence_that_the_test_values_blow_up(self):
        reference = c_double("y[i] = h = (x[i] - x[i / 2]) * h / 4 + 1;", "double h = 0;")
        expanded = c_double("y[i] = h = (x[i] * h - x[i / 2] * h) / 4 + 1;", "float h = 0;")
        result = self.verify(self.problem(DOUBLE, reference), self.write("c.c", expanded))
        self.assert_accepted(result)
        self.assertGreater(self.check(result, "adversarial")["void_cases"], 0)

    def test_labels_that_a_float_could_not_hold(self):
        text = DOUBLE.replace("f32", "i64").replace("x[n]", "x[n] within [0, 4e18]")
        source = c_double("y[i] = x[i] % 1000;").replace("float", "long")
        problem = self.problem(text, source)
        self.assert_accepted(self.verify(problem, self.write("c.c", source)))
        through_double = source.replace("x[i] %", "(long)(double)x[i] %")
        self.assertEqual(self.verify(problem, self.write("c.c", through_double))["exit"], 1)

    def test_fp8_is_judged_as_fp8_when_declared(self):
        text = DOUBLE.replace("x[n]", "x[n] within [-400, 400]")
        source = "#include <cuda_fp8.h>\n" + cuda_double(
            "if (i < n) y[i] = 2 * (float)__nv_fp8_e4m3(x[i]);"
        )
        problem, candidate = self.problem(text), self.write("c.cu", source)
        self.assertEqual(self.verify(problem, candidate, "--declare", "precision=bf16")["exit"], 1)
        self.assert_accepted(self.verify(problem, candidate, "--declare", "precision=fp8"))

    def test_sums_in_f16_when_declared(self):
        def total(real):
            return c_double("y[i] = sum = (i % 16 ? sum : 0) + x[i];", f"{real} sum = 0;")

        problem, candidate = (
            self.problem(DOUBLE, total("double")),
            self.write("c.c", total("_Float16")),
        )
        self.assertEqual(self.verify(problem, candidate)["exit"], 1)
        self.assert_accepted(self.verify(problem, candidate, "--declare", "accumulate=f16"))

    def test_input_that_does_not_matter_need_not_be_read(self):
        problem = self.problem(DOUBLE, c_double("y[i] = (i % 2) * x[i];"))
        skips = cuda_double("if (i < n) y[i] = i % 2 ? x[i] : 0;")
        self.assert_accepted(self.verify(problem, self.write("c.cu", skips)))

    def test_inout_elements_that_stay_as_they_are_need_not_be_read(self):
        problem = self.problem(
            DOUBLE.replace("out f32 y", "inout f32 y"), c_double("if (i % 3 == 0) y[i] += x[i];")
        )
        thirds = cuda_double("if (i < n && i % 3 == 0) y[i] += x[i];")
        self.assert_accepted(self.verify(problem, self.write("c.cu", thirds)))

    def test_builds_of_files_with_one_name_do_not_collide(self):
        self.environment["KERNVET_CACHE"] = str(self.folder / "cache")
        problem, runs = self.problem(), []
        for factor in [2, 3, 2, 4]:
            (self.folder / str(len(runs))).mkdir()
            candidate = self.write(f"{len(runs)}/c.c", c_double(f"y[i] = {factor} * x[i];"))
            command = [KERNVET, "verify", problem, candidate, "--no-time"]
            runs.append(subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL))
        self.assertEqual([run.wait() for run in runs], [0, 1, 0, 1])
