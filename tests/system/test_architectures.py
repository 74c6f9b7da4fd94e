"""Which GPU a candidate runs on when --arch does not say."""

import sys

from support import DOUBLE, ROOT, Test, cuda_double

sys.path.insert(0, str(ROOT / "python"))

from kernvet.formats.hardware import named_architecture

PLAIN = "if (i < n) y[i] = 2 * x[i];"
TENSOR_WAIT = 'asm volatile("tcgen05.wait::ld.sync.aligned;");'

HOPPER_FENCE = 'asm volatile("wgmma.fence.sync.aligned;");'

# Its first string is never compiled, which only the compiler can show.
INLINE = f'''
import torch
from torch.utils.cpp_extension import load_inline

ABANDONED = """{TENSOR_WAIT}"""
CUDA = """
__global__ void kernel(float *x, float *y, int n) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    {HOPPER_FENCE}
    {PLAIN}
}}
void run(long x, long y, int n) {{ kernel<<<(n + 127) / 128, 128>>>((float *)x, (float *)y, n); }}
"""
module = load_inline("doubling", "void run(long, long, int);", CUDA, functions=["run"])

def solve(x, y, n):
    module.run(x.data_ptr(), y.data_ptr(), n)
'''

TRITON = f'''
"""An earlier version had {TENSOR_WAIT} here."""
import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait

@triton.jit
def kernel(x, y, n):
    gdc_wait()
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)

def solve(x, y, n):
    kernel[(triton.cdiv(n, 128),)](x, y, n)
'''


class Choices(Test):
    def choose(self, source, *flags, keys="", name="candidate.cu"):
        candidate = self.write(name, source)
        result = self.verify(self.problem(DOUBLE + keys), candidate, "--only", "smoke", *flags)
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)
        return self.check(result, "build")["message"]

    def test_an_instruction_in_a_header_decides(self):
        self.write("wait.cuh", f"__device__ void settle() {{ {TENSOR_WAIT} }}")
        summary = self.choose('#include "wait.cuh"\n' + cuda_double("settle();" + PLAIN))
        self.assertIn("sm_100, since the source has tcgen05.wait", summary)

    def test_a_comment_does_not(self):
        self.assertNotIn("since", self.choose(f"// {TENSOR_WAIT}\n" + cuda_double()))

    def test_nor_does_a_docstring_in_triton(self):
        summary = self.choose(TRITON, name="candidate.py")
        self.assertIn("sm_90, since the source has gdc_wait(", summary)

    def test_the_compiler_decides_between_two(self):
        summary = self.choose(INLINE, name="candidate.py")
        self.assertIn("sm_90, since it does not build for sm_100", summary)

    def test_portable_targets_keep_the_default(self):
        targets = 'const char *flags = "compute_80 compute_90 compute_120";\n'
        self.assertNotIn("since", self.choose(targets + cuda_double()))

    def test_the_problem_decides_unless_the_flag_does(self):
        source = "#if __CUDA_ARCH__ && __CUDA_ARCH__ != {}\n#error\n#endif\n".format
        summary = self.choose(source(1200) + cuda_double(), keys="arch: sm_120\n")
        self.assertIn("sm_120, since the problem names it", summary)
        self.choose(source(890) + cuda_double(), "--arch", "sm_89", keys="arch: sm_120\n")

    def test_an_unknown_name_is_the_problems_fault(self):
        run = self.kernvet("verify", self.problem(DOUBLE + "arch: sm_70\n"), self.write("a.cu", ""))
        self.assertEqual(run.returncode, 2)
        self.assertIn("arch must be sm_80", run.stderr)

    def test_a_peers_problem_names_its_gpu(self):
        reference = self.write("reference.py", "")
        self.assertIsNone(named_architecture(reference))
        self.write("problem.yaml", "name: gemm\nhardware:\n  - RTX_PRO_6000\nlevel: 1\n")
        self.assertEqual(named_architecture(reference), "sm_120")
        for several in ("hardware:\n  - RTX_PRO_6000\n  - H100\n", "gpus: [B200, H100]\n"):
            self.assertIsNone(named_architecture(self.write("task.yml", several)))
        self.assertEqual(named_architecture(self.write("task.yml", "gpus: [B200]\n")), "sm_100")
