"""Where GPUs are rented: under gVisor, and on kernels with the first version of Landlock."""

import subprocess
import unittest

from mocks import TRITON_DOUBLE
from support import BUILD, KERNVET, Test, c_double, cuda_double, torch_python
from test_sandbox import HAS_LANDLOCK

RUNSC = ["runsc", "--rootless", "--network=none", "do"]


class EachLanguage:
    def test_c(self):
        result = self.verify(
            self.problem(), self.write("c.c", c_double()), "--budget", 0.1, timed=True
        )
        self.assert_accepted(result)
        self.assertIn("speedup", result["speed"])

    def test_cuda(self):
        self.assert_accepted(self.verify(self.problem(), self.write("c.cu", cuda_double())))

    def test_triton(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        self.assert_accepted(self.verify(self.problem(), self.write("c.py", TRITON_DOUBLE)))


class Gvisor(EachLanguage, Test):
    def kernvet(self, *arguments):
        command = [*RUNSC, KERNVET, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=self.environment)

    def test_triton(self):
        """What is written under runsc is lost, so the slow set-up is cached from outside."""
        self.environment["KERNVET_PYTHON"] = torch_python()
        super().kernvet("verify", self.problem(), self.write("c.py", ""), "--only", "build")
        super().test_triton()

    def test_its_guards_still_hold(self):
        for action, message in [
            ("kill(getpid(), 9);", "sent itself a signal"),
            ("for (;;) pause();", "hangs"),
        ]:
            candidate = self.write("c.c", "#include <signal.h>\n" + c_double(before=action))
            result = self.verify(self.problem(), candidate, "--timeout", 0.5)
            self.assert_rejected(result, "smoke", message)


@unittest.skipUnless(HAS_LANDLOCK, "this kernel lacks Landlock")
class FirstLandlock(EachLanguage, Test):
    def setUp(self):
        super().setUp()
        self.environment["LD_PRELOAD"] = str(BUILD / "tests" / "libold-landlock.so")
        self.assertIn("Landlock     version 1\n", self.kernvet("doctor", "--no-time").stdout)


class BrokenSandbox(Test):
    def test_no_sandbox_reaches_the_virtual_gpu_and_its_assembler(self):
        """Where a filter cannot be loaded, though the kernel says that it has them."""
        refusal = """#include <errno.h>
            int seccomp_load(void *filter) { return -EINVAL; }"""
        library = BUILD / "tests" / "libno-filters.so"
        command = ["cc", "-shared", "-fPIC", "-o", library, self.write("refusal.c", refusal)]
        subprocess.run(command, check=True)
        self.environment["LD_PRELOAD"] = str(library)
        result = self.verify(self.problem(), self.write("c.cu", cuda_double()), "--no-sandbox")
        self.assert_accepted(result)
        self.assertEqual(result["unchecked"], [])
