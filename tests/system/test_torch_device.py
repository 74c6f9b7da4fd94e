"""PyTorch and its extensions on the virtual GPU."""

import json
import shutil
import subprocess
from pathlib import Path

from support import ROOT, Test

INLINE = '''
    import torch
    from torch.utils.cpp_extension import load_inline

    SOURCE = """
    #include <torch/extension.h>
    #include <c10/cuda/CUDAStream.h>
    /* A comment, and an escape that moves the lines:\\n
       they must still be found. */
    __global__ void kernel(const float *x, float *y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
    }
    torch::Tensor twice(torch::Tensor x) {
        auto y = torch::empty_like(x);
        int n = x.numel();
        auto stream = c10::cuda::getCurrentCUDAStream();
        kernel<<<(n + 127) / 128, 128, 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
        return y;
    }
    """
    module = load_inline("twice", "torch::Tensor twice(torch::Tensor);", SOURCE, functions="twice")

    def solve(x):
        return module.twice(x.flip(0)).flip(0)
'''

WITH_CUBLAS = """
    #include <torch/extension.h>
    #include "handle.h"
    torch::Tensor twice(torch::Tensor x) {
        void *handle = nullptr;
        float two = 2;
        auto y = x.clone();
        TORCH_CHECK(cublasCreate_v2(&handle) == 0);
        cublasCsscal_v2(handle, y.numel(), &two, y.data_ptr<float>(), 1);
        return y;
    }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
"""

# pybind.h has no thin stand-in. nvcc needs minutes for PyTorch's own headers, so only the host unit
# includes them, and it leaves out the C++ front end that torch/extension.h would add.
STOCK = '''
    from torch.utils.cpp_extension import load_inline

    HOST = """
    #include <ATen/cuda/EmptyTensor.h>
    #include <c10/cuda/CUDACachingAllocator.h>
    #include <c10/cuda/CUDAStream.h>
    #include <torch/csrc/utils/pybind.h>
    struct cublasContext;
    namespace at::cuda { cublasContext *getCurrentCUDABlasHandle(bool setup = true); }
    void launch(const float *x, float *y, int n, cudaStream_t stream);
    at::Tensor twice(at::Tensor x) {
        TORCH_CHECK(at::cuda::getCurrentCUDABlasHandle());
        at::Tensor y(at::detail::empty_cuda(x.sizes(), x.options()));
        auto stream = c10::cuda::getCurrentCUDAStream();
        auto copy = c10::cuda::CUDACachingAllocator::get()->allocate(x.nbytes());
        cudaMemcpyAsync(copy.get(), x.data_ptr(), x.nbytes(), cudaMemcpyDefault, stream);
        launch(static_cast<float *>(copy.get()), y.data_ptr<float>(), x.numel(), stream);
        return y;
    }
    """
    CUDA = """
    __global__ void kernel(const float *x, float *y, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = 2 * x[i];
    }
    void launch(const float *x, float *y, int n, cudaStream_t stream) {
        kernel<<<(n + 127) / 128, 128, 0, stream>>>(x, y, n);
    }
    """
    module = load_inline(
        "twice", HOST, CUDA, functions="twice", no_implicit_headers=True,
        with_pytorch_error_handling=False,
    )
    assert module.__file__.endswith("-stock/extension.so"), module.__file__

    def solve(x):
        return module.twice(x)
'''

OWN_FILES = {
    "installed/include/cutlass/cutlass.h": "#define ONE 1\n",
    "csrc/detail/add.cuh": """
        __global__ void add(const float *x, float *y, int n) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) y[i] = x[i] + FACTOR * x[i];
        }
        """,
    "csrc/plain.cu": """
        #include "detail/add.cuh"
        extern "C" void twice(const float *x, float *y, int n) {
            add<<<(n + 127) / 128, 128>>>(x, y, n);
        }
        """,
    "csrc/unnamed.cpp": """
        #include <torch/extension.h>
        #include <cutlass/cutlass.h>
        #include "written.h"
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("factor", [] { return ONE * WRITTEN; }); }
        """,
}

# It builds in its second call, for longer than --timeout.
WITH_OWN_FILES = """
    import ctypes, functools, os, subprocess, tempfile
    from pathlib import Path
    import torch
    from torch.utils.cpp_extension import load

    os.environ.update(CUDA_HOME="/absent", PATH="/absent", CXX="no", TORCH_CUDA_ARCH_LIST="12.0")
    HERE = Path(__file__).resolve().parent
    (HERE / "build").mkdir()

    def extension():
        folder = Path(tempfile.mkdtemp(dir=HERE / "build"))
        (folder / "written.h").write_text("#define WRITTEN 1")
        sources = list(HERE.glob("csrc/*.cpp"))
        return load("halves", sources, extra_include_paths=[folder, HERE / "cutlass/include"])

    @functools.cache
    def library():
        factor = extension().factor()
        assert extension().__file__ == extension().__file__
        subprocess.run(
            ["nvcc", "-shared", "-Xcompiler", "-fPIC", "-gencode=arch=compute_90a,code=sm_90a",
             f"-DFACTOR={factor}", "csrc/plain.cu", "-lcuda", "-o", "build/plain.so"], check=True)
        return ctypes.CDLL("build/plain.so")

    calls = []

    def solve(x):
        calls.append(1)
        if len(calls) == 1:
            return x + x
        y = torch.empty_like(x)
        library().twice(*(ctypes.c_void_p(t.data_ptr()) for t in (x, y)), x.numel())
        return y
"""

WITH_FALLBACK = """
    from torch.utils.cpp_extension import load

    try:
        twice = load("twice", ["twice.cu"]).twice
    except Exception:
        twice = lambda x: 2 * x

    def solve(x):
        return twice(x)
"""

# A tensor that is made on one stream is used on another, and a factor comes through pinned memory.
SIDE_STREAM = """
    import torch

    side = torch.cuda.Stream()
    pinned = torch.empty(1).pin_memory()

    def solve(x):
        main = torch.cuda.current_stream()
        pinned.fill_(2)
        factor = pinned.cuda(non_blocking=True)
        main.synchronize()  # before the change
        pinned.zero_()
        copy = x.clone()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            y = copy * factor
        copy.record_stream(side)
        del copy
        zeros = torch.zeros_like(x)
        main.wait_stream(side)
        del factor
        back = zeros[:1].to("cpu", non_blocking=True)
        main.synchronize()  # before the read
        return y + zeros if back.is_pinned() and back.item() == 0 else x
"""


class Device(Test):
    def on_device(self, source, *flags):
        candidate = self.write("candidate.py", source)
        return self.verify(self.problem(), candidate, "--device", "virtual", *flags)

    def assert_checks_pass(self, module, *statements, flags=()):
        """They run as the candidate is imported, in the worker and its sandbox."""
        for file in Path(__file__).parent.glob("torch_*.py"):
            shutil.copy(file, self.folder)
        lines = [f"from {module} import *", *statements, "def solve(x): return 2 * x"]
        result = self.on_device("\n".join(lines), "--only", "smoke", "--allow-library", *flags)
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)

    def test_operators_match_the_cpu(self):
        checks = "check_operators()", "check_device()"
        self.assert_checks_pass("torch_operators", *checks, flags=("--arch", "sm_80"))

    def test_backward_passes_through_operators_and_kernels(self):
        checks = (
            "check_operators()",
            "check_narrow_sums()",
            "check_long_sums()",
            "check_functions()",
        )
        self.assert_checks_pass("torch_autograd", *checks)

    def test_graphs_replay_operators_and_refuse_what_a_gpu_does(self):
        checks = "check_replays()", "check_what_is_kept()", "check_refusals()"
        self.assert_checks_pass("torch_graphs", *checks)

    def test_operators_keep_to_a_gpus_rules(self):
        names = "scaled_products", "other_products", "tf32", "attention", "fp8_moves", "cudnn"
        names += "softmaxes", "closeness", "numbers_beside_narrow_tensors"
        checks = [f"check_{name}()" for name in names]
        self.assert_checks_pass("torch_gpu_rules", *checks, flags=("--arch", "sm_90"))

    def test_products_take_blackwells_block_scales(self):
        flags = "--arch", "sm_100"
        self.assert_checks_pass("torch_gpu_rules", "check_narrow_scales()", flags=flags)

    def test_what_the_device_lacks_is_undecided_even_if_it_is_caught(self):
        source = """
            import torch
            def solve(x):
                try:
                    return torch.batch_norm_stats(x[None], 0.1)
                except Exception:
                    return 2 * x
            """
        result = self.on_device(source, "--only", "smoke")
        self.assert_undecided(result, "unsupported", "batch_norm_stats")
        result = self.on_device("import torch; torch._C._cuda_getCheckpointState()")
        self.assert_undecided(result, "unsupported", "_cuda_getCheckpointState")

    def test_thin_headers_and_who_is_blamed(self):
        checks = [f"check_{name}(module)" for name in ("extension", "bindings", "reuse")]
        self.write("faulty.cpp", "void f() {\n    int j = 2 }")
        checks += ["check_routes()", "check_blame()", "check_lacks()"]
        self.assert_checks_pass("torch_extension", "module = build()", *checks)

    def test_the_small_library_behaves_as_the_real_one(self):
        parts = sorted((ROOT / "python/kernvet/virtual/native/small").iterdir())
        for name in ("algorithm", "optional", "sstream", "stdexcept", "string", "vector"):
            self.write(name, "".join(f'#include "{part}"\n' for part in parts))
        source, program = Path(__file__).with_name("small_library.cpp"), self.folder / "program"
        outputs = []
        for flags in ([], [f"-I{self.folder}"]):
            subprocess.run(["g++", "-std=c++17", "-w", *flags, source, "-o", program], check=True)
            outputs.append(subprocess.check_output([program], text=True))
        self.assertEqual(*outputs)

    def test_a_kernel_between_operators_is_accepted(self):
        self.assert_accepted(self.on_device(INLINE))

    def test_an_extension_that_ignores_the_current_stream_is_rejected(self):
        result = self.on_device(INLINE.replace(", 0, stream>>>", ">>>"), "--only", "races")
        self.assert_rejected(result, "races", "default_stream=warn")

    def test_an_extension_builds_with_pytorchs_own_headers(self):
        result = self.on_device(STOCK, "--only", "smoke,work")
        for name in ("smoke", "work"):
            self.assertEqual(self.check(result, name)["status"], "pass", result)
        reason = "own headers, which takes minutes: it includes <torch/csrc/utils/pybind.h>"
        self.assertIn(reason, self.check(result, "build")["message"])

    def test_a_candidate_with_files_and_tools_of_its_own(self):
        for name, text in OWN_FILES.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            self.write(name, text)
        self.environment["CUTLASS_PATH"] = str(self.folder / "installed")
        candidate = self.write("candidate.py", WITH_OWN_FILES)
        flags = (
            "--only",
            "smoke,determinism",
            "--allow-library",
            "--timeout=3",
            "--no-time",
            "--json=-",
        )
        run = self.kernvet("verify", self.problem(), candidate, "--device", "virtual", *flags)
        for name in ("smoke", "determinism"):
            self.assertEqual(self.check(json.loads(run.stdout), name)["status"], "pass", run.stderr)
        self.assertEqual(run.stderr.count("note: building halves with CUTLASS"), 1, run.stderr)
        self.assertFalse((self.folder / "build").exists())

    def test_no_verdict_on_a_fallback_for_what_is_missing_here(self):
        self.assert_undecided(self.on_device(WITH_FALLBACK), "unsupported", "twice.cu, which is mi")
        source = self.write("candidate.cu", "#include <cute/absent.hpp>\n")
        self.assert_undecided(self.verify(self.problem(), source), "toolchain", "CUTLASS_PATH")

    def test_an_overrun_names_the_line_of_the_python_file(self):
        source = INLINE.replace("i < n", "i <= n")
        line = next(at for at, text in enumerate(source.split("\n"), 1) if "i <= n" in text)
        result = self.on_device(source)
        self.assert_rejected(result, "memory", "out-of-bounds 4-byte read")
        failure = result["failure"]
        self.assertEqual((Path(failure["file"]).name, failure["line"]), ("candidate.py", line))

    def test_a_line_that_the_program_made_is_quoted(self):
        hidden = ";]1 + i[x = ]i[y )n < i( fi"
        source = INLINE.replace("if (i < n) y[i] = 2 * x[i];", '""" + LINE + """')
        source = source.replace("SOURCE =", f"LINE = {hidden!r}[::-1]; SOURCE =")
        failure = self.on_device(source, "--only", "smoke", "--no-shrink")["failure"]
        self.assertEqual(Path(failure["file"]).name, "cuda.cu")
        self.assertEqual([line.strip() for line in failure["excerpt"]["lines"]], [hidden[::-1]])

    def test_pinned_memory_and_record_stream(self):
        flags = "--only", "races", "--allow-library"
        result = self.on_device(SIDE_STREAM, *flags)
        self.assertEqual(self.check(result, "races")["status"], "pass", result)
        self.assertNotIn("stream_order", result["unchecked"])
        for line, message in {
            "copy.record_stream(side)": "call record_stream",
            "main.synchronize()  # before the change": "the host makes a change",
            "main.synchronize()  # before the read": "the host makes an access",
        }.items():
            with self.subTest(line):
                result = self.on_device(SIDE_STREAM.replace(line, ""), *flags)
                self.assert_rejected(result, "races", message)

    def test_a_vendor_library_is_undecided(self):
        self.write("twice.cpp", WITH_CUBLAS)
        self.write(
            "handle.h",
            """extern "C" int cublasCreate_v2(void **);
            extern "C" int cublasCsscal_v2(void *, int, const float *, float *, int);""",
        )
        result = self.on_device(
            """
            from torch.utils.cpp_extension import load
            module = load("twice", ["twice.cpp"], extra_ldflags=["-lcublas"])
            def solve(x):
                return module.twice(x)
            """
        )
        self.assert_undecided(result, "library", "cublasCsscal")
