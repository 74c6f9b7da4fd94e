"""Candidates, references and toolchains that do not simply return."""

from support import DOUBLE, LAUNCH, Test, c_double, cuda_double


class Failures(Test):
    def c(self, *flags, **parts):
        return self.verify(self.problem(), self.write("c.c", c_double(**parts)), *flags)

    def cuda(self, *flags, **parts):
        return self.verify(self.problem(), self.write("c.cu", cuda_double(**parts)), *flags)

    def test_a_c_compile_error_has_its_line(self):
        result = self.c(before="nonsense;")
        self.assert_rejected(result, "build", "nonsense")
        self.assertEqual(result["failure"]["line"], 6)

    def test_a_missing_entry(self):
        source = self.write("c.cu", cuda_double().replace('extern "C"', ""))
        self.assert_rejected(self.verify(self.problem(), source), "build", 'extern "C"')

    def test_crashes_and_early_exits(self):
        self.assert_rejected(self.c(before="*(volatile int *)8 = 1;"), "smoke", "segmentation")
        self.assert_rejected(self.c(after="exit(0);"), "smoke", "exited with status 0")
        self.assert_rejected(self.c(before='fputs("why", stderr); abort();'), "smoke", "why")
        self.assert_rejected(self.cuda(host="y[0] = 1;"), "smoke", "device memory from the host")

    def test_hangs(self):
        self.assert_rejected(self.c("--timeout", 0.5, before="for (;;) pause();"), "smoke", "hangs")
        self.assert_rejected(self.c("--timeout", 0.3, before="for (;;) {}"), "smoke", "hangs")
        spin = "while (*(volatile float *)x != 12345) {}"
        self.assert_rejected(self.cuda(statement=spin), "smoke", "hangs")

    def test_work_for_the_virtual_gpu_is_no_hang_but_a_host_loop_is(self):
        host = f'for (;;) if (!access("{self.folder}/launch", F_OK)) {LAUNCH}'
        candidate = self.write("c.cu", "#include <unistd.h>\n" + cuda_double(host=host))
        result = self.verify(self.problem(), candidate, "--timeout", 0.3)
        self.assert_rejected(result, "smoke", "hangs")
        self.assertEqual(result["failure"]["kind"], "hang")
        self.write("launch", "")
        result = self.verify(self.problem(), candidate, "--timeout", 0.3)
        self.assert_undecided(result, "resources", "still at work")

    def test_what_the_virtual_gpu_lacks_is_undecided_by_name(self):
        product = "wmma.mma.xor.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32"
        operands = '{%0, %1}, {%0}, {%1}, {%0, %1};" : "+r"(i), "+r"(n)'
        result = self.cuda(statement=f'asm volatile("{product} {operands});')
        self.assert_undecided(result, "unsupported", "m8n8k128")
        result = self.cuda(host="cudaMipmappedArray_t a = 0; cudaFreeMipmappedArray(a);")
        self.assert_undecided(result, "unsupported", "cudaFreeMipmappedArray")

    def test_a_vendor_library_is_undecided(self):
        source = 'extern "C" int cublasCsscal_v2();\n' + cuda_double(host="cublasCsscal_v2();")
        result = self.verify(self.problem(), self.write("c.cu", source))
        self.assert_undecided(result, "library", "cublasCsscal_v2")

    def test_running_out_of_device_memory_is_undecided(self):
        result = self.cuda("--memory", "64M", host=f"void *p; cudaMalloc(&p, 1 << 30); {LAUNCH}")
        self.assert_undecided(result, "resources", "--memory")
        self.assertFalse(result["undecided"]["retryable"])  # the candidate chose it

    def test_a_missing_compiler_is_undecided(self):
        self.environment["KERNVET_NVCC"] = str(self.folder / "nvcc")
        self.assert_undecided(self.cuda(), "toolchain", "nvcc was not found")

    def test_a_faulty_reference_is_the_problems_fault(self):
        candidate = self.write("c.c", c_double())
        for reference, cause in [
            (c_double(before="nonsense;"), "does not compile"),
            (c_double(before="abort();"), "the reference fails at n="),
            (c_double("if (i) y[i] = 2 * x[i];"), "never writes y[0]"),
        ]:
            run = self.kernvet("verify", self.problem(DOUBLE, reference), candidate)
            self.assertEqual(run.returncode, 2)
            self.assertIn(cause, run.stderr)
