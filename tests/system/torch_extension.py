"""An extension that uses much of what the thin headers offer. Runs inside a worker, as a module."""

import contextlib
import ctypes
import dataclasses
import inspect
import os
import subprocess
from pathlib import Path
from unittest import mock

import torch
from kernvet import lacks
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.virtual import building, extension
from kernvet.virtual.workshop import Workshop
from kernvet.worker.blame import kind_of
from torch.utils.cpp_extension import load, load_inline

SOURCE = Path(inspect.currentframe().f_code.co_filename)  # __file__ is in the copy of its folder

CUDA = r"""
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#define LIMIT 1000

template <typename T>
__global__ void affine_kernel(
    const torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits> x, const T *bias, T *y,
    float scale) {
    int row = blockIdx.x, column = threadIdx.x;
    y[row * x.size(1) + column] = x[row][column] * T(scale) + (bias ? bias[column] : T(0));
}

torch::Tensor affine(const torch::Tensor &x, c10::optional<torch::Tensor> bias, double scale) {
    TORCH_CHECK(x.dim() == 2, "x must be a matrix, not ", x.sizes());
    TORCH_CHECK(x.size(-1) < LIMIT);
    const at::cuda::OptionalCUDAGuard guard(device_of(x));
    auto y = torch::empty({x.size(0), x.size(1)}, x.options());
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "affine", ([&] {
        affine_kernel<scalar_t><<<x.size(0), x.size(1), 0, at::cuda::getCurrentCUDAStream()>>>(
            x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(),
            bias.has_value() ? bias->data_ptr<scalar_t>() : nullptr, y.data_ptr<scalar_t>(), scale);
    }));
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}
"""

HOST = r"""
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/csrc/autograd/python_variable.h>
torch::Tensor affine(const torch::Tensor &x, c10::optional<torch::Tensor> bias, double scale);

std::tuple<torch::Tensor, torch::Tensor, float> operators(torch::Tensor x, torch::IntArrayRef shape)
{
    auto product = torch::matmul(x, x.t().contiguous()).sum({1}, true) / 2 + 1;
    auto copy = torch::zeros(shape, torch::dtype(torch::kFloat32).device(torch::kCUDA));
    copy += x.reshape(shape);
    copy[0] = 7;
    copy.unsqueeze_(0);
    auto ones = torch::tensor({1, 1}, x.device()).to(torch::kFloat64);
    float number = (std::get<0>(x.max(0)).max() + ones).sum().item<float>();
    return {product, copy.view(copy.sizes()), number};
}

std::string narrow(torch::Tensor x, torch::ScalarType type) {
    TORCH_CHECK(x.dtype() == torch::kFloat8_e4m3fn && c10::elementSize(x.scalar_type()) == 1);
    at::Tensor made(at::detail::empty_cuda({2, 3}, type, x.device(), std::nullopt));
    float first = *x.cpu().data_ptr<at::Float8_e4m3fn>();
    return c10::str(first, " ", made.sizes(), " ", made.options(), " ", made.scalar_type());
}

torch::Tensor on_side_stream(torch::Tensor x) {
    auto main = at::cuda::getCurrentCUDAStream(), side = at::cuda::getStreamFromPool();
    at::cuda::CUDAEvent before, after;
    void *spare = c10::cuda::CUDACachingAllocator::raw_alloc(x.nbytes());
    C10_CUDA_CHECK(cudaMemcpyAsync(spare, x.data_ptr(), x.nbytes(), cudaMemcpyDefault, main));
    auto y = torch::empty_like(x);
    TORCH_CHECK(y._version() == 0 && y.storage_offset() == 0 && !y.is_same(x));
    before.record();
    before.block(side);
    {
        at::cuda::CUDAStreamGuard guard(side);
        TORCH_CHECK(at::cuda::getCurrentCUDAStream() == side && side != main);
        C10_CUDA_CHECK(cudaMemcpyAsync(y.data_ptr(), spare, x.nbytes(), cudaMemcpyDefault, side));
        after.record();
    }
    TORCH_CHECK(at::cuda::getCurrentCUDAStream() == main);
    after.block(main);
    c10::cuda::CUDACachingAllocator::raw_delete(spare);
    return y;
}

struct Plan {
    static inline int alive = 0;
    py::object result;
    int count;
    Plan(torch::Tensor x, int count) : result(py::make_tuple(x, count)), count(count) { alive++; }
    ~Plan() { alive--; }
    py::object get() const { return result; }
    int add(int more) { return count += more; }
};

static PyObject *negate(PyObject *, PyObject *argument) {
    HANDLE_TH_ERRORS
    TORCH_CHECK(THPVariable_Check(argument), "not a tensor");
    const at::Tensor &x = THPVariable_Unpack(argument);
    return THPVariable_Wrap(-x);
    END_HANDLE_TH_ERRORS
}
static PyMethodDef methods[] = {{"negate", negate, METH_O, nullptr}, {}};

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    py::class_<Plan>(m, "Plan")
        .def(py::init<torch::Tensor, int>(), py::arg("x"), py::arg("count") = 4)
        .def("get", &Plan::get)
        .def("add", &Plan::add, py::arg("more") = 1)
        .def("twice", [](const Plan &plan) { return 2 * plan.count; })
        .def_readwrite("count", &Plan::count);
    m.def("alive", [] { return Plan::alive; });
    m.def("narrow", narrow, py::call_guard<py::gil_scoped_release>());
    m.def("on_side_stream", on_side_stream);
    m.def("length", [](const std::string &bytes) { return bytes.size(); });
    m.attr("version") = 3;
    PyModule_AddFunctions(m.ptr(), methods);
    m.doc() = "features";
    m.def("affine", &affine, "x * scale + bias", py::arg("x"), py::arg("bias") = py::none(),
          py::arg("scale") = 2.0);
    m.def("operators", operators);
    m.def("kind", [](int) { return "int"; });
    m.def("kind", [](std::vector<torch::Tensor> list) { return list; });
}
"""

OPERATORS = """
torch::Tensor scaled(const torch::Tensor &x, double by) { TORCH_CHECK(by > 0); return x * by; }
TORCH_LIBRARY_IMPL(features, CUDA, m) { m.impl("scaled", &scaled); }
TORCH_LIBRARY(features, m) {
    m.def("scaled(Tensor x, *, float by=3) -> Tensor");
    m.def("inferred", scaled);
}
"""


def build():
    flags = ["-O3 --use_fast_math", "-gencode", "arch=compute_75,code=sm_75", "-arch=sm_89", ""]
    return load_inline("features", HOST, CUDA, extra_cuda_cflags=flags, extra_ldflags=["-lcublas"])


def fails(action, kind, message, blame="fault"):
    try:
        action()
    except kind as error:
        assert message in str(error), error
        assert kind is not RuntimeError or kind_of(error, SOURCE) == blame, error
    else:
        raise AssertionError(f"no error: {message}")


def stops(action, kind, message):
    """The lack is the outcome of the step, though the candidate catches everything."""

    def step():
        with contextlib.suppress(BaseException):
            action()

    fails(lambda: lacks.prevail(step), kind, message)
    lacks.met.clear()


def check_extension(module):
    same = torch.testing.assert_close
    x, bias = torch.randn(4, 6, device="cuda"), torch.randn(4, device="cuda")
    for dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16):
        same(module.affine(x.to(dtype)), x.to(dtype) * 2)
    same(module.affine(x.t(), scale=3, bias=bias), x.t() * 3 + bias)
    product, copy, number = module.operators(x, (3, 8))
    same(product, (x @ x.t()).sum(1, keepdim=True) / 2 + 1)
    same(copy, torch.cat([torch.full((1, 8), 7).to(x), x.view(3, 8)[1:]])[None])
    same(torch.tensor(number), 2 * x.max().cpu() + 2)
    assert module.kind(3) == "int" and module.kind((x, bias))[1] is bias
    fails(lambda: module.affine(bias), RuntimeError, "x must be a matrix, not [4]", "refusal")
    fails(
        lambda: module.affine(x.new_zeros(1, 1000)),
        RuntimeError,
        "Expected x.size(-1) < ",
        "refusal",
    )
    fails(lambda: module.affine(x, bias.half()), RuntimeError, "scalar type Float but found Half")
    fails(lambda: module.affine(x.int()), RuntimeError, "not implemented for 'Int'")
    fails(lambda: module.operators(x, [5]), RuntimeError, "invalid for input of size 24")
    for arguments in ([1.0], [1 << 31], [], [1, 2], [None]):
        fails(lambda given=arguments: module.kind(*given), TypeError, "incompatible function")


def check_bindings(module):
    same = torch.testing.assert_close
    x = torch.full((5,), 1.5, device="cuda")
    described = module.narrow(x.to(torch.float8_e4m3fn), torch.uint16)
    assert described == "1.5 [2, 3] TensorOptions(dtype=uint16_t, device=cuda:0) UInt16", described
    other = x.to(torch.float8_e5m2)
    fails(lambda: module.narrow(other, torch.uint8), RuntimeError, "Expected", "refusal")
    same(module.on_side_stream(x), x)
    assert module.length(b"\xff\0a") == 3 and module.version == 3
    plan = module.Plan(x)
    assert plan.get()[0] is x and (plan.add(), plan.add(more=2), plan.twice()) == (5, 7, 14)
    plan.count = 1
    assert (plan.count, plan.twice(), module.alive()) == (1, 2, 1)
    del plan
    assert module.alive() == 0
    same(module.negate(x), -x)
    fails(lambda: module.negate(1), RuntimeError, "not a tensor", "refusal")
    load_inline("operators", OPERATORS, is_python_module=False)
    operators = torch.ops.features
    same(operators.scaled(x) + operators.scaled(x, by=2) + operators.inferred(x, 4), 9 * x)
    fails(lambda: operators.scaled(x, by=0), RuntimeError, "by > 0", "refusal")
    fails(lambda: operators.scaled(x.cpu()), NotImplementedError, "'CPU' backend")


def check_reuse(module):
    library = Path(module.__file__)
    made = library.stat().st_mtime_ns
    assert build().__file__ == module.__file__ and library.stat().st_mtime_ns == made


def check_routes():
    """What the small library lacks gets the real one, as does a source that could tell."""
    for route, statement in (
        (building.SMALL, "sizes.push_back(std::max(1, 2));"),
        (building.THIN, "sizes.insert(sizes.end(), 2);"),
        (building.THIN, "\n#ifdef _BASIC_STRING_H\nsizes.push_back(2);\n#endif\n"),
    ):
        body = f"auto sizes = x.sizes().vec(); {statement} return x.new_zeros(sizes);"
        module = load_inline("route", f"auto f(torch::Tensor x) {{ {body} }}", functions=["f"])
        assert Path(module.__file__).parent.name.endswith(route), module.__file__
        assert module.f(torch.ones(3, device="cuda")).shape == (3, 2)


def check_blame():
    """The stock build takes minutes, so here it only says that it was asked."""
    make = building.Build.make

    def make_thin(build, first=None):
        if build.route == building.STOCK:
            raise LookupError("stock")
        make(build, first)

    def host(source, **more):
        return lambda: load_inline("host", source, functions=["f"], **more)

    with mock.patch.object(building.Build, "make", make_thin):
        line = inspect.currentframe().f_lineno + 1
        misspelt = host("void f(torch::Tensor x) { x.nunel(); }")
        fails(misspelt, Faulty, f"does not compile: torch_extension.py:{line}: ")
        fails(host("void f() { int i = 1 }"), Faulty, "expected ','")
        fails(host(Path("faulty.cpp").read_text()), Faulty, "does not compile: faulty.cpp:2: ")
        fails(host("void f(int);"), Faulty, "it uses f(int), which is defined nowhere")
        fails(host("", extra_cflags=["--use_fast_math"]), Faulty, "unrecognized command")
        fails(host("#include <torch.extension.h>"), Faulty, "no header torch.extension.h")
        stops(host("#include <cutlass/absent.h>"), MissingTool, "pip install --no-deps nvidia-cut")
        stops(host('#include "absent.cuh"'), Unsupported, "header absent.cuh, which is missing")
        stops(host("void f() {}", extra_ldflags=["-labsent"]), MissingTool, "-labsent")
        fails(host("bool f(torch::Tensor x) { return x.is_leaf(); }"), LookupError, "stock")
        fails(host("#include <torch/nn.h>"), LookupError, "stock")
        setting = dataclasses.replace(load_inline.__self__.workshop.setting, nvcc=None)
        no_nvcc = extension.Loader(Workshop(setting))
        stops(lambda: no_nvcc.load_inline("a", "", "int i;"), MissingTool, "nvcc was not found")

    with mock.patch.object(building.Build, "make", side_effect=AssertionError("built again")):
        fails(misspelt, Faulty, "does not compile")
        with contextlib.suppress(RuntimeError):  # as PyTorch's own failure is caught
            misspelt()

    explain = load_inline.__self__.workshop.rules.explain_missing
    for symbol in ("cuda_forward", "cudaForward(at::Tensor)", "cublas_product(float*)"):
        assert isinstance(explain(symbol), Faulty), symbol
    for symbol in ("cudaAbsent", "cuAbsent", "__cudaRegisterLinkedBinary_1"):
        assert isinstance(explain(symbol), Unsupported), symbol


def check_lacks():
    stops(lambda: load("a", ["absent.cu"]), Unsupported, "absent.cu, which is missing")
    fails(lambda: lacks.prevail(Path("absent.cu").read_text), Unsupported, "which is missing")
    closed = SOURCE.with_name("build")
    stops(closed.mkdir, Unsupported, "which the sandbox denies")
    stops(lambda: subprocess.run(["git", "clone", "absent"]), Unsupported, "has no network")
    stops(lambda: subprocess.run(["make"]), Unsupported, "it builds with `make`")
    stops(lambda: os.system("cd . && nvcc a.cu"), Unsupported, "through a shell")
    stops(lambda: ctypes.CDLL("libnvrtc.so"), Unsupported, "it opens libnvrtc.so")
    stops(lambda: torch.cuda._compile_kernel("", "a"), Unsupported, "NVRTC")
    assert subprocess.run(["/bin/echo", "make"], capture_output=True).stdout == b"make\n"
    assert "release" in subprocess.check_output(["/absent/bin/nvcc", "--version"], text=True)

    def nvcc(text, target):
        Path("own.cu").write_text(text)
        command = ["nvcc", "-ptx", f"-arch={target}", "own.cu", "-o", "own.ptx"]
        return subprocess.run(command, capture_output=True, text=True)

    run = nvcc("int i = absent;", "sm_80")
    assert run.returncode != 0 and "absent" in run.stderr, run
