"""The languages that need no further package. bench/languages.py has all of them."""

import sys

from support import ROOT, Test

sys.path.insert(0, str(ROOT / "bench"))

from languages import EXAMPLES, TWINS

PROBLEM = EXAMPLES / "problem.yaml"

# As in the code that Inductor writes, which people copy and edit.
EDITED = """
import triton
import triton.language as tl
from torch._inductor.runtime import triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties
import torch

@triton_heuristics.pointwise(
    size_hints={"x": 8192},
    filename=__file__,
    triton_meta={
        "signature": {"x": "*fp32", "y": "*fp32", "xnumel": "i32", "XBLOCK": "constexpr"},
        "device": DeviceProperties.create(torch.device("cuda", 0)),
        "constants": {},
        "configs": [{}],
    },
    inductor_meta={"grid_type": "Grid1D", "kernel_name": "mirror", "mutated_arg_names": []},
)
@triton.jit
def mirror(x, y, xnumel, XBLOCK: tl.constexpr):
    i = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    tl.store(y + i, 2 * tl.load(x + (i ^ 127), i < xnumel), i < xnumel)
"""

BOTH_WAYS = f"""{EDITED}
from torch._inductor.async_compile import AsyncCompile

from_text = AsyncCompile().triton("mirror", {EDITED!r})

def solve(x):
    y = torch.empty_like(x)
    for kernel in (mirror, from_text):
        kernel.run(x, y, x.numel(), stream=0)
    return y
"""


class Languages(Test):
    def assert_twin_is_found(self, language):
        twin = TWINS[language]
        result = self.verify(PROBLEM, self.write(twin.file, twin.text()), "--only", "smoke")
        self.assertTrue(twin.is_found(result), result["failure"] or result["undecided"])

    def test_gluon(self):
        self.assert_accepted(self.verify(PROBLEM, EXAMPLES / "with_gluon.py"))
        self.assert_twin_is_found("gluon")

    def test_a_kernel_that_inductor_copies_stays_the_candidates(self):
        result = self.verify(PROBLEM, EXAMPLES / "with_compile.py", "--only", "work")
        work = self.check(result, "work")
        self.assertEqual(work["status"], "pass", result)
        self.assertIn("50% of the traffic; the library runs torch.compile's", work["message"])
        # Inductor's kernel does no arithmetic, and --forbid-library must still see it.
        self.assertGreater(result["work"]["library"]["flops"], 0)
        self.assert_twin_is_found("compile")

    def test_inductors_kernels_are_a_librarys(self):
        source = "import torch\n@torch.compile\ndef solve(x):\n    return 2 * x.flip(1)\n"
        result = self.verify(PROBLEM, self.write("compiled.py", source), "--only", "work")
        self.assert_rejected(result, "work", "the work is done by torch.compile's kernels")

    def test_a_kernel_that_the_candidate_gives_to_inductors_runtime_is_its_own(self):
        candidate = self.write("edited.py", BOTH_WAYS)
        result = self.verify(PROBLEM, candidate, "--only", "work", "--forbid-library")
        self.assertEqual(self.check(result, "work")["status"], "pass", result)

    def test_a_missing_package_is_named_even_if_the_error_is_caught(self):
        source = """
            try:
                import tilelang
            except ImportError:
                pass

            def solve(x):
                return 2 * x.flip(1)
        """
        self.environment.pop("PYTHONPATH", None)
        result = self.verify(PROBLEM, self.write("fallback.py", source))
        self.assert_undecided(result, "toolchain", "pip install tilelang")
