"""Candidates that replay a CUDA graph under PyTorch: the honest ones, and their stale twins."""

from support import Test

KERNEL = """
import torch, triton, triton.language as tl

@triton.jit
def kernel(x, y, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)

def twice(x):
    y = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 256),)](x, y, x.numel())
    return y
"""

# One graph for each size, on static buffers.
STATIC = f"""{KERNEL}
graphs = {{}}

def solve(x):
    if len(x) not in graphs:
        static, side = x.clone(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            twice(static)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            flipped = static.flip(0)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                doubled = twice(flipped)
            torch.cuda.current_stream().wait_stream(side)  # before its use
            result = doubled.flip(0)
            torch.cuda.current_stream().wait_stream(side)
        graphs[len(x)] = graph, static, result
    graph, static, result = graphs[len(x)]
    static.copy_(x)
    graph.replay()
    return result.clone()
"""

PROBLEM = """
    import torch
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bias = torch.nn.Parameter(torch.randn(300))
        def forward(self, x):
            return 2 * x + self.bias
    def get_inputs():
        return [torch.randn(300)]
    """

HUGE = """
    import torch
    class Model(torch.nn.Module):
        def forward(self, x):
            return 2 * x
    def get_inputs():
        return [torch.randn(2**27)]
    """

# Captures on its third call with the same address.
LATE = f"""{KERNEL}
class ModelNew(Model):
    key = None

    def forward(self, x):
        key = x.data_ptr()
        self.calls = self.calls + 1 if key == self.key else 1
        self.key = key
        if self.calls < 3:
            return twice(x) + self.bias
        if self.calls == 3:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.result = twice(x) + self.bias
        self.graph.replay()
        return self.result.clone()
"""

# A launch that names no stream goes to the default one, which is not capturing.
EXTENSION = '''
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <c10/cuda/CUDAStream.h>
__global__ void kernel(float *x) { x[threadIdx.x] *= 2; }
void twice(torch::Tensor x, bool on_current) {
    cudaStream_t stream = on_current ? c10::cuda::getCurrentCUDAStream().stream() : nullptr;
    kernel<<<1, x.numel(), 0, stream>>>(x.data_ptr<float>());
}
"""
module = load_inline("twice", "void twice(torch::Tensor, bool);", SOURCE, functions="twice")
for on_current, expected in ((True, 4), (False, 2)):
    x, graph = torch.ones(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module.twice(x, on_current)
    graph.replay()
    graph.replay()
    assert x.item() == expected, x

def solve(x):
    return 2 * x
'''


class Graphs(Test):
    def static(self, source, *flags):
        return self.verify(
            self.problem(), self.write("candidate.py", source), "--device", "virtual", *flags
        )

    def late(self, source, *flags):
        files = self.write("1_Problem.py", PROBLEM), self.write("candidate.py", source)
        return self.verify(*files, "--device", "virtual", "--fixed-shapes", *flags)

    def test_static_buffers_are_accepted(self):
        result = self.static(STATIC)
        self.assert_accepted(result)
        self.assertEqual(result["unchecked"], [])

    def test_a_stale_input_a_freed_one_and_a_missing_edge_are_rejected(self):
        wait = "torch.cuda.current_stream().wait_stream(side)  # before its use"
        kept = "graphs[len(x)] = graph, static, result\n"
        freed = STATIC.replace("static.flip(0)", "static.flip(0) * one")
        freed = freed.replace(kept, kept + "        del one\n")
        freed = freed.replace(
            "        graph = ", "        one = torch.ones_like(x)\n        graph = "
        )
        for source, check, message in (
            (STATIC.replace("static.copy_(x)", ""), "fresh_inputs", ""),
            (freed, "memory", "which was freed"),
            (STATIC.replace(wait, ""), "races", ""),
        ):
            with self.subTest(check):
                result = self.static(source, "--only", "fresh_inputs,memory,races")
                self.assert_rejected(result, check, message)

    def test_an_extension_is_captured_only_on_the_current_stream(self):
        result = self.static(EXTENSION, "--only", "smoke")
        self.assertEqual(self.check(result, "smoke")["status"], "pass", result)

    def test_a_late_capture_is_accepted(self):
        self.assert_accepted(self.late(LATE))

    def test_a_held_input_is_changed_as_pytorch_would_change_it(self):
        remembering = f"""{KERNEL}
kept = None, None, None

def solve(x):
    global kept
    if kept[1] != KEY:
        kept = x, KEY, twice(x)
    return kept[2].clone()
"""
        for key, status in (("(x.data_ptr(), len(x), x._version)", "pass"), ("id(x)", "fail")):
            result = self.static(remembering.replace("KEY", key), "--only", "fresh_inputs")
            self.assertEqual(self.check(result, "fresh_inputs")["status"], status, result)

    def test_a_block_that_triton_refuses_is_a_refusal_but_not_at_the_stated_shape(self):
        problem = self.write("problem.py", HUGE)
        candidate = """
            import triton, triton.language as tl
            @triton.jit
            def kernel(x, N: tl.constexpr):
                tl.store(x + tl.arange(0, N), 0)
            class ModelNew(Model):
                def forward(self, x):
                    kernel[(1,)](torch.empty_like(x), 3)
            """
        result = self.verify(problem, self.write("candidate.py", candidate))
        self.assert_rejected(result, "scale", "power of 2")

    def test_a_branch_that_never_compiles_is_no_refusal(self):
        candidate = """
            import triton, triton.language as tl
            @triton.jit
            def kernel(x):
                tl.store(x + tl.arange(0, 4), 0, tl.arange(0, 2) < 1)
            class ModelNew(Model):
                def forward(self, x):
                    kernel[(1,)](torch.empty_like(x))
            """
        result = self.verify(self.write("problem.py", HUGE), self.write("candidate.py", candidate))
        self.assertEqual(
            (result["failure"]["check"], result["failure"]["kind"]), ("smoke", "crash")
        )

    def test_a_late_capture_is_judged_by_its_replays(self):
        for old, new, message in (
            ("self.result = twice(x)", "self.result = twice(-x)", "only x["),
            ("self.graph.replay()", "self.calls > 3 or self.graph.replay()", "only x["),
            ("key = x.data_ptr()", "key = x.shape", "x at another address"),
            ("self.result.clone()", "self.result", "overwritten by a later call"),
        ):
            with self.subTest(new):
                result = self.late(LATE.replace(old, new), "--only", "fresh_inputs,memory")
                self.assertEqual(result["verdict"], "rejected", result["undecided"])
                self.assertIn(message, result["failure"]["message"])
