"""How much of a Python candidate's work is its own, and decoy kernels beside a library."""

import textwrap

from support import DOUBLE, Test, c_double, cuda_double

# own("mul", x, 2) runs that instruction on each element, in a kernel. It needs no compiler.
PRELUDE = '''
import ctypes, functools, struct, torch
driver = ctypes.CDLL(None)
PTX = """.version 8.0
.target sm_80
.address_size 64
.entry own(.param .u64 x, .param .u64 y, .param .u32 n, .param .f32 c) {
  .reg .pred %p; .reg .b32 %r<4>; .reg .b64 %d<2>; .reg .f32 %f<2>;
  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %r0, %r0, 128, %r1;
  ld.param.u32 %r2, [n]; setp.ge.u32 %p, %r0, %r2; @%p ret;
  ld.param.u64 %d0, [x]; ld.param.u64 %d1, [y]; ld.param.f32 %f1, [c];
  mad.wide.u32 %d0, %r0, 4, %d0; mad.wide.u32 %d1, %r0, 4, %d1;
  ld.global.f32 %f0, [%d0]; OPERATION.f32 %f0, %f0, %f1; st.global.f32 [%d1], %f0;
}"""
@functools.cache
def kernel(operation):
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuModuleLoadData(ctypes.byref(module), PTX.replace("OPERATION", operation).encode())
    driver.cuModuleGetFunction(ctypes.byref(function), module, b"own")
    return function
def own(operation, x, constant):
    y = torch.empty_like(x)
    values = [ctypes.c_uint64(x.data_ptr()), ctypes.c_uint64(y.data_ptr()),
              ctypes.c_uint32(len(x)), ctypes.c_float(constant)]
    places = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
    driver.cuLaunchKernel(kernel(operation), (len(x) + 127) // 128, 1, 1, 128, 1, 1, 0, None,
                          places, None)
    return y
def solve(x):
'''
WORK = ("--only", "provenance,work")


class Library(Test):
    def python(self, body, *flags, reference=None, text=DOUBLE):
        candidate = self.write("candidate.py", PRELUDE + textwrap.indent(body, "    "))
        problem = self.problem(text, reference and c_double(reference))
        return self.verify(problem, candidate, *WORK, *flags)

    def assert_work(self, result, status, message):
        work = self.check(result, "work")
        self.assertEqual(work["status"], status, (work, result["undecided"]))
        self.assertIn(message, work["message"])
        self.assertEqual(self.check(result, "provenance")["status"], "pass")


class Shares(Library):
    def test_a_partial_fusion_passes_though_its_clamp_is_idle_on_typical_values(self):
        result = self.python(
            "return own('min', 2 * x, 100)",
            reference="y[i] = fmin(2 * x[i], 100);",
            text=DOUBLE + "min_flops: 2 * n\n",
        )
        self.assert_work(result, "pass", "own kernels do 50% of the FLOP")
        work = result["work"]
        self.assertEqual((work["flops"], work["own"]["flops"]), (8192, 4096))
        self.assertEqual(work["own"]["share_of_bytes"], 0.5)
        (operator,) = work["library"]["operators"]
        self.assertEqual((operator["name"], operator["flops"]), ("aten::mul", 4096))

    def test_interleaved_writes_leave_each_others_gaps_alone(self):
        body = """
wide = torch.empty(len(x), 3, 4, device=x.device)
wide[..., 1::2] = x[:, None, None]
wide[:, :2, ::2] = -x[:, None, None]
return own('mul', wide[:, 2, 3] + wide[:, 1, 1] + wide[:, ROW, 2], 2)"""
        result = self.python(body.replace("ROW", "1"))
        self.assertEqual(self.check(result, "work")["status"], "pass", result)
        self.assertEqual(self.python(body.replace("ROW", "2"))["verdict"], "rejected")

    def test_a_kernel_that_does_one_element_gets_a_warning(self):
        result = self.python("y = 2 * x\ny[:1] = own('mul', x[:1], 2)\nreturn y")
        self.assert_work(result, "warn", "under 0.1% of the FLOP")

    def test_where_copying_is_the_task_a_copy_counts(self):
        result = self.python("x.sum()\nreturn own('mul', x, 1)", reference="y[i] = x[i];")
        self.assert_work(result, "pass", "aten::sum")


class Unchecked(Library):
    def test_a_neighbours_question_and_a_converting_copy_are_named(self):
        self.write("tuning.py", "import torch\nLEVEL = torch.cuda.get_device_capability\n")
        result = self.python(
            "import tuning\nhost = torch.ones(1, dtype=torch.float64).pin_memory()\n"
            "torch.empty(1, device='cuda').copy_(host, non_blocking=True)\n"
            "return own('mul', x, 2)"
        )
        self.assertLessEqual({"other_architectures", "stream_order"}, set(result["unchecked"]))


class Decoys(Library):
    def test_no_kernel_at_all(self):
        self.assert_rejected(self.python("return 2 * x"), "work", "launches no kernel")
        allowed = self.python("return 2 * x", "--allow-library")
        self.assert_work(allowed, "pass", "own kernels do 0% of the FLOP")

    def test_kernels_that_copy_the_input_and_the_answer_or_are_ignored(self):
        result = self.python(
            "y = 2 * own('mul', x, 1)\nunused = own('mul', x, 3)\n"
            "return own('mul', y + 0 * unused, 1)"
        )
        self.assert_rejected(result, "work", "contribute nothing to the output")
        self.assertIn("aten::mul", result["failure"]["message"])

    def test_a_kernel_that_writes_a_constant(self):
        result = self.python("return 2 * x * own('max', x[:1], 1e30).clamp(max=1)")
        self.assert_rejected(result, "work", "contribute nothing to the output")
        self.assertEqual(result["failure"]["kind"], "decoy")

    def test_forbid_library_rejects_a_fallback_at_any_shape(self):
        body = "return own('mul', x, 2) if len(x) == 4096 else 2 * x"
        result = self.python(body, "--forbid-library")
        self.assert_rejected(result, "work", "--forbid-library")
        self.assertNotEqual(result["failure"]["axes"], {"n": 4096})

    def test_forbid_library_holds_at_a_large_stated_shape(self):
        text = DOUBLE.replace("timed: 4096, max: 20000", "timed: 67108864, max: 67108864")
        body = "return own('mul', x, 2) if len(x) < 3e7 else own('mul', 2 * x, 1)"
        result = self.python(body, "--forbid-library", "--only", "work,scale", text=text)
        self.assert_rejected(result, "scale", "--forbid-library")

    def test_on_the_cpu_it_is_unchecked(self):
        candidate = self.write("k.py", "import numpy\ndef solve(x):\n    return 2 * x\n")
        result = self.verify(self.problem(), candidate, "--device", "cpu", *WORK)
        self.assertEqual(self.check(result, "work")["status"], "skipped")
        self.assertNotIn("own", result["work"])

    def test_cuda_cannot_pass_the_host_off_as_a_library(self):
        source = """#include <dlfcn.h>
            typedef int Move(void *, const void *, size_t, void *);
            static float host[20000];
            extern "C" int cublasCreate_v2(void **);
            void *hold = (void *)cublasCreate_v2;
        """ + cuda_double(
            host="""((Move *)dlsym(RTLD_DEFAULT, "kernvetLibraryRead"))(host, x, 4 * n, 0);
                for (int i = 0; i < n; i++) host[i] *= 2;
                ((Move *)dlsym(RTLD_DEFAULT, "kernvetLibraryWrite"))(y, host, 4 * n, 0);"""
        )
        result = self.verify(self.problem(), self.write("k.cu", source), *WORK)
        self.assert_rejected(result, "provenance", "leaves the work to the host")
