"""cuBLAS and cuBLASLt on the virtual GPU: in a program, in a candidate, and in an extension."""

import os

from support import ROOT, Test

PROGRAM = ROOT / "tests" / "programs" / "cublas.cu"
# Where scripts/setup puts the headers that a toolkit lacks.
HEADERS = ROOT / ".toolchain" / "nvidia" / "cu13" / "include"


class Blas(Test):
    def setUp(self):
        super().setUp()
        if (HEADERS / "cublasLt.h").exists():
            folders = [str(HEADERS), self.environment.get("CPATH")]
            self.environment["CPATH"] = os.pathsep.join(filter(None, folders))


class Program(Blas):
    def run_program(self, *arguments):
        run = self.kernvet("run", PROGRAM, "--arch", "sm_90", "--", *arguments)
        return run.returncode, " ".join(run.stderr.split())

    def test_the_routines_give_the_right_values(self):
        self.assertEqual(self.run_program(), (0, ""))

    def test_mistakes_show(self):
        for mistake, code, text in [
            (
                "refusals",
                0,
                "returns CUBLAS_STATUS_INVALID_VALUE: lda is 2, but must be at least 4",
            ),
            ("overrun", 1, "out-of-bounds 16-byte write"),
            ("host-matrix", 1, "out-of-bounds 4-byte read"),
            ("host-alpha", 1, "out-of-bounds 4-byte read"),
            ("small-workspace", 1, "out-of-bounds 8-byte write"),
            ("in-place", 1, "cublasSgemm_v2 overlaps an input"),
            ("overlapping-batch", 1, "overlaps another part of itself"),
            ("wrong-stream", 1, "stream"),
            ("gradient", 3, "with an epilogue other than"),
        ]:
            with self.subTest(mistake):
                outcome = self.run_program(mistake)
                self.assertEqual(outcome[0], code, outcome)
                self.assertIn(text, outcome[1])


PROBLEM = """
axes:
  m: {timed: 48, max: 64}
  n: {timed: 32, max: 64}
  k: {timed: 40, max: 64}
args:
  - in f32 a[m, k]
  - in f32 b[k, n]
  - out f32 c[m, n]
  - i32 m
  - i32 n
  - i32 k
min_flops: m * n * k
"""
REFERENCE = ROOT / "problems" / "matmul" / "reference.c"

# The library gives half of the product, and a kernel doubles that.
CANDIDATE = """
extern "C" int cublasCreate_v2(void **);
extern "C" int cublasSetMathMode(void *, int);
extern "C" int cublasSgemm_v2(void *, int, int, int, int, int, const float *, const float *, int,
    const float *, int, const float *, float *, int);
__global__ void twice(float *c, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) c[i] *= 2;
}
extern "C" void solve(const float *a, const float *b, float *c, int m, int n, int k) {
    static void *handle;
    if (!handle) cublasCreate_v2(&handle);
    float alpha = 0.5, beta = 0;
    int lda = k, doubles = 1;
    CHANGE;
    cublasSgemm_v2(handle, 0, 0, n, m, k, &alpha, b, n, a, lda, &beta, c, n);
    if (doubles) twice<<<(m * n + 127) / 128, 128>>>(c, m * n);
}
"""
LARGE = [
    word
    for axis, size in (("m", 16384), ("n", 512), ("k", 512))
    for key in ("timed", "max")
    for word in ("--declare", f"axes.{axis}.{key}={size}")
]


class Candidate(Blas):
    def judge(self, change, *flags, **options):
        problem = self.problem(PROBLEM + "reference: reference.c", REFERENCE.read_text())
        source = self.write("candidate.cu", CANDIDATE.replace("CHANGE", change))
        return self.verify(problem, source, *flags, **options)

    def test_it_counts_as_library_work(self):
        result = self.judge("")
        self.assert_accepted(result)
        self.assertIn("the library runs cublasSgemm_v2", self.check(result, "work")["message"])
        self.assertNotIn("races", result["unchecked"])
        self.assert_rejected(self.judge("", "--forbid-library"), "smoke", "cublasSgemm_v2")

    def test_the_library_alone_needs_allowing(self):
        alone = ("alpha = 1, doubles = 0", "--only", "smoke,work")
        self.assert_rejected(self.judge(*alone), "work", "launches no kernel of its own")
        result = self.judge(*alone, "--allow-library")
        self.assertEqual(self.check(result, "work")["status"], "pass")

    def test_tf32_needs_declaring(self):
        result = self.judge("cublasSetMathMode(handle, 3)", shrink=True)
        self.assertEqual(result["failure"]["kind"], "imprecise")
        self.assertIn("precision: tf32", result["failure"]["counterexample"]["hint"])

    def test_adding_to_an_uninitialised_output_is_wrong(self):
        self.assert_rejected(self.judge("beta = 1"), "smoke", "but should be")

    def test_a_call_whose_failure_is_ignored_is_named(self):
        result = self.judge("lda = k - 1", shrink=True)
        self.assert_rejected(result, "smoke", "CUBLAS_STATUS_INVALID_VALUE: ldb is")

    def test_a_large_product_is_computed_for_one_period_or_left_out(self):
        def judge(change):
            return self.judge(change, *LARGE, "--only", "smoke,scale")

        def reach(change):
            result = judge(change)
            self.assertIsNone(result["failure"])
            return result["stated_shapes"][0]["how"]

        self.assertEqual(reach(""), "sampled")
        self.assert_rejected(judge("if (m > 16000) alpha = 0.51"), "scale", "but should be")
        self.assert_rejected(judge("if (m > 16000) a += 1"), "scale", "out-of-bounds")
        alone = judge("if (m > 16000) alpha = 1, doubles = 0")
        self.assert_rejected(alone, "scale", "at the stated shape it launches no kernel of its own")
        # What a sample has written is not known to repeat.
        copy = """float *copy; cudaMalloc(&copy, 4L * m * k);
            cudaMemcpy(copy, a, 4L * m * k, cudaMemcpyDefault);
            twice<<<(m * k + 127) / 128, 128>>>(copy, m * k); a = copy, alpha = 1.0 / 4"""
        self.assertEqual(reach(copy), "paths")


EXTENSION = '''
    import torch
    from torch.utils.cpp_extension import load_inline

    module = load_inline("blas", """
        #include <ATen/cuda/CUDAContext.h>
        torch::Tensor times(torch::Tensor x, torch::Tensor factor) {
            auto y = torch::empty_like(x);
            float one = 1, zero = 0;
            int n = x.numel();
            TORCH_CHECK(at::cuda::getCurrentCUDABlasLtHandle());
            TORCH_CUDABLAS_CHECK(cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N,
                CUBLAS_OP_N, n, 1, 1, &one, x.data_ptr<float>(), n, factor.data_ptr<float>(), 1,
                &zero, y.data_ptr<float>(), n));
            return y;
        }""", functions="times", extra_ldflags=["-lcublas", "-l:libcublasLt.so.13"])

    near = torch.full([1], 1 + 2**-20, device="cuda")
    assert module.times(near, near).item() > 1
    torch.backends.cuda.matmul.allow_tf32 = True
    assert module.times(near, near).item() == 1
    torch.backends.cuda.matmul.allow_tf32 = False
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        square = module.times(near, near)
    near.fill_(3)
    graph.replay()
    assert square.item() == 9
    side = torch.cuda.Stream()

    def solve(x):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            y = module.times(x + 0, torch.full([1], 2.0, device="cuda")) + 0
        torch.cuda.current_stream().wait_stream(side)
        return y
'''


class Extension(Blas):
    def test_pytorchs_handle_has_its_stream_its_math_mode_and_its_graphs(self):
        flags = ("--device", "virtual", "--allow-library", "--only", "smoke,races")
        result = self.verify(self.problem(), self.write("candidate.py", EXTENSION), *flags)
        statuses = [self.check(result, name)["status"] for name in ("smoke", "races")]
        self.assertEqual(statuses, ["pass", "pass"], result["failure"] or result["undecided"])
