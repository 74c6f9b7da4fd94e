"""What stands in for a real GPU's runtime, and candidates of each kind to try on it."""

import shutil
import subprocess

from support import BUILD, Test

TRITON_DOUBLE = """
    import triton
    import triton.language as tl

    @triton.jit
    def twice(x, y, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + i, 2 * tl.load(x + i, i < n), i < n)

    def solve(x, y, n):
        twice[(triton.cdiv(n, 256),)](x, y, n, 256)
"""


class OnMockGpu(Test):
    def setUp(self):
        super().setUp()
        self.toolkit = self.folder / "toolkit"
        self.environment["KERNVET_CUDART"] = str(self.install_runtime(self.toolkit))
        self.environment["KERNVET_NVML"] = str(BUILD / "tests" / "libmock-nvml.so")
        self.environment["KERNVET_LOCKS"] = str(self.folder)
        # The mock reads PTX, which a build for a real GPU would not otherwise keep.
        self.environment["NVCC_APPEND_FLAGS"] = (
            "-gencode arch=compute_89,code=compute_89 --no-compress"
        )

    def install_runtime(self, folder, architecture=89, driver=99000, exclusive=False):
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUILD / "tests" / "libcublas.so", folder)
        (folder / "libcudart.so.13.settings").write_text(f"{architecture} {driver} {exclusive:d}")
        return shutil.copy(BUILD / "tests" / "libmock-gpu.so", folder / "libcudart.so.13")

    def install_cupti(self, folder):
        shutil.copy(BUILD / "tests" / "cupti" / "libcupti.so.13", folder)

    def assert_timed_in_volleys(self, result):
        """The mock's trace gives every call 4 µs."""
        (shape,) = result["speed"]["shapes"]
        self.assertTrue(shape["traced"])
        self.assertGreaterEqual(shape["volley"], 4)
        for claim in sum(shape["samples"]["candidate"]["calls"], []):
            self.assertAlmostEqual(claim, 4e-6, delta=1e-9)

    def make_library(self, path, source=""):
        command = ["cc", "-shared", "-fPIC", "-o", path, "-x", "c", "-"]
        subprocess.run(command, input=source, text=True, check=True)
