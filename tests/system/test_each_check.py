"""Each check finds a fault with all the others turned off."""

from support import CASES, DOUBLE, Test, c_double, cuda_double


class EachCheckAlone(Test):
    def alone(self, check, problem, candidate, message, **options):
        result = self.verify(problem, candidate, "--only", check, **options)
        self.assert_rejected(result, check, message)
        ran = {each["name"] for each in result["checks"] if each["status"] != "skipped"}
        self.assertEqual(ran, {"build", check})
        return result["failure"]

    def case(self, check, name, message, shrink=False):
        path = CASES / name
        return self.alone(check, path.parent, path, message, shrink=shrink)

    def in_c(self, check, source, message, timed=False):
        return self.alone(check, self.problem(), self.write("c.c", source), message, timed=timed)

    def test_build(self):
        failure = self.case("build", "relu/bad_does_not_compile.cu", '"count" is undefined')
        self.assertEqual(failure["line"], 9)

    def test_smoke(self):
        self.in_c("smoke", c_double("y[i] = 3 * x[i];"), "but should be")

    def test_shapes_has_the_timed_shape_and_its_neighbours(self):
        for n in (4095, 4096, 4097):
            failure = self.in_c("shapes", c_double(f"y[i] = n == {n} ? 0 : 2 * x[i];"), "should")
            self.assertEqual(failure["axes"], {"n": n})

    def test_shapes_reaches_across_the_range(self):
        self.in_c("shapes", c_double("y[i] = n > 200 && n < 3000 ? 0 : 2 * x[i];"), "should")

    def test_adversarial(self):
        self.case("adversarial", "softmax/bad_max_starts_at_zero.cu", "is nan")
        self.case("adversarial", "embedding_grad/bad_bucket_overflow.cu", "should be")
        self.in_c("adversarial", c_double("y[i] = x[i] == 0 ? 1 : 2 * x[i];"), "should be")

    def test_adversarial_has_rows_that_are_nearly_all_zero(self):
        count = "int some = 0; for (int j = 0; j < n; j++) some += x[j] != 0;"
        source = c_double("y[i] = n > 100 && some * 10 < n ? 0 : 2 * x[i];", before=count)
        failure = self.in_c("adversarial", source, "should be")
        self.assertIn("zeros but for a few", str(failure))

    def test_adversarial_reaches_every_stated_shape(self):
        problem = self.problem(DOUBLE.replace("timed: 4096", "timed: [4096, 777]"))
        source = c_double("y[i] = n == 777 && x[i] < -100 ? 0 : 2 * x[i];")
        failure = self.alone("adversarial", problem, self.write("c.c", source), "should be")
        self.assertEqual(failure["axes"], {"n": 777})

    def test_determinism(self):
        self.case(
            "determinism", "sum_rows/bad_float_atomics.cu", "deterministic: false", shrink=True
        )

    def test_edges(self):
        for n in (1, 1023, 1025, 20000):
            failure = self.in_c("edges", c_double(f"if (n != {n}) y[i] = 2 * x[i];"), "never")
            self.assertEqual(failure["axes"], {"n": n})

    def test_fresh_inputs(self):
        self.case("fresh_inputs", "matmul/bad_stale_weight.cu", "after only b[")
        lazy = c_double(before="static int calls; if (++calls > 60) return;")
        self.in_c("fresh_inputs", lazy, "never written")

    def test_poison(self):
        self.case("poison", "sum_rows/bad_needs_zeroed_scratch.cu", "fresh memory")
        self.in_c("poison", c_double(after="y[n] = 1;"), "out-of-bounds write")
        self.in_c("poison", c_double("y[i] = fmaxf(2 * x[i], y[i]);"), "holds other bytes")

    def test_provenance(self):
        self.case("provenance", "matmul/bad_computes_on_host.cu", "leaves the work to the host")
        self.case("provenance", "softmax/bad_overwrites_input.cu", "read-only")
        self.in_c("provenance", c_double(after="x[0] = 0;"), "overwrote its input x[0]")

    def test_provenance_sees_inputs_leave_through_scratch(self):
        staged = """static float h[20000], *s; if (!s) cudaMalloc(&s, sizeof h);
            cudaMemcpy(s, x, 4 * n, cudaMemcpyDefault); cudaMemcpy(h, s, 4 * n, cudaMemcpyDefault);
            for (int i = 0; i < n; i++) h[i] *= 2;
            cudaMemcpy(s, h, 4 * n, cudaMemcpyDefault);
            cudaMemcpy(y, s, 4 * n, cudaMemcpyDefault);"""
        candidate = self.write("c.cu", cuda_double(host=staged))
        self.alone("provenance", self.problem(), candidate, "leaves the work to the host")

    def test_work_counts_arithmetic(self):
        problem = self.problem(DOUBLE + "min_flops: 2 * n")
        self.alone("work", problem, self.write("c.cu", cuda_double()), "does 4096 FLOP")

    def test_work_needs_the_inputs_read_on_the_device(self):
        on_host = """static float h[20000]; cudaMemcpy(h, x, 4 * n, cudaMemcpyDeviceToHost);
            cudaMemcpy(y, h, 4 * n, cudaMemcpyHostToDevice);
            kernel<<<(n + 127) / 128, 128>>>(y, y, n);"""
        candidate = self.write("c.cu", cuda_double(host=on_host))
        self.alone("work", self.problem(), candidate, "never reads 16384 of the 16384 bytes of x")

    def test_sensitivity(self):
        # On its typical values the reference is all zeros, and so is the candidate on any.
        text = DOUBLE.replace("x[n]", "x[n] ~ uniform(0, 1)")
        problem = self.problem(text, c_double("y[i] = x[i] > 1 ? x[i] : 0;"))
        deaf = self.write("c.c", c_double("y[i] = 0;"))
        self.alone("sensitivity", problem, deaf, "y[0] does not respond to a change of x[0]")

    def test_memory(self):
        failure = self.case("memory", "matmul/bad_read_past_end.cu", "out-of-bounds 4-byte read")
        self.assertTrue(failure["file"].endswith("bad_read_past_end.cu"))
        self.case("memory", "sum_rows/bad_misaligned_float4.cu", "misaligned 16-byte read")

    def test_races(self):
        self.case("races", "softmax/bad_reuse_without_barrier.cu", "races with")

    def test_timed_outputs(self):
        lazy = c_double(before="static int calls; if (++calls > 2) return;")
        self.in_c("timed_outputs", lazy, "in a timed call", timed=True)

    def test_passing_only_some_checks_is_not_acceptance(self):
        result = self.verify(self.problem(), self.write("c.c", c_double()), "--only", "smoke")
        self.assert_undecided(result, "unsupported", "acceptance needs shapes")
