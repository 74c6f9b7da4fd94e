"""Each package works outside the checkout, for a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import BUILD, ROOT, Test

NOBODY = 65534

PROGRAM = r"""
    #include <kernvet.h>
    #include <stdio.h>
    int main(int count, char **words) {
        const char *flags[] = {"--no-time", "--no-shrink", NULL};
        kernvet_result *result = kernvet_verify(words[1], words[2], flags);
        printf("%s %d %g %c\n%s", kernvet_version(), kernvet_verdict_of(result),
               kernvet_proven_speedup(result), *kernvet_json(result) ?: '-',
               kernvet_report(result));
        kernvet_free(result);
        return count != 3;
    }"""


class Package(Test):
    def setUp(self):
        # Not in the usual folder, whose name has a space: pkg-config and #! lines cannot take one.
        self.folder = Path(tempfile.mkdtemp(prefix="kernvet-package-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.folder.chmod(0o777)
        kept = {name: value for name, value in os.environ.items() if "KERNVET" not in name}
        self.environment = kept | {"HOME": str(self.folder), "PATH": "/usr/bin:/bin"}
        self.environment["KERNVET_NVCC"] = self.readable_nvcc()
        shutil.copy(ROOT / "problems/relu/solution.cu", self.folder / "good.cu")

    def readable_nvcc(self):
        own = ROOT / ".toolchain/nvidia"
        if found := shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc"):
            return found
        shutil.copytree(own, self.folder / "nvidia")
        return str(self.folder / "nvidia/cu13/bin/nvcc")

    def run_(self, *command, **options):
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, cwd=self.folder, **options
        )
        self.assertEqual(done.returncode, 0, done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout

    def as_user(self, *command):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        return self.run_(*command, env=self.environment, **user)


class Installed(Package):
    def setUp(self):
        super().setUp()
        self.run_("cmake", "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")

    def test_the_program_and_its_manual(self):
        program = self.prefix / "bin/kernvet"
        self.assertIn("accepted", self.as_user(program, "verify", "relu", "good.cu"))
        page = (self.prefix / "share/man/man1/kernvet.1").read_text()
        self.assertIn(r"\-\-keep\-going", page)
        completions = self.prefix / "share/bash-completion/completions/kernvet"
        for words, completed in [
            ("ver", "verify"),
            ("verify --keep", "--keep-going"),
            ("lint layer", "layernorm"),
        ]:
            script = f"""source {completions}; COMP_WORDS=(kernvet {words})
                COMP_CWORD={len(words.split())}; _kernvet {program}; echo $COMPREPLY"""
            self.assertEqual(self.as_user("bash", "-c", script).strip(), completed)

    def test_a_c_program_by_pkg_config_and_by_cmake(self):
        self.write("main.c", PROGRAM)
        library = next(self.prefix.glob("lib*/pkgconfig")).parent
        flags = self.run_("pkg-config", "--cflags", "--libs", library / "pkgconfig/kernvet.pc")
        self.run_("cc", "main.c", "-o", "plain", *flags.split(), f"-Wl,-rpath,{library}")
        self.assertRegex(self.as_user("./plain", "relu", "good.cu"), r"^[\d.]+ 0 0 \{")
        self.assertRegex(self.as_user("./plain", "nothing", "good.cu"), r" 2 0 -\n.*no built-in")
        self.write(
            "CMakeLists.txt",
            """
            cmake_minimum_required(VERSION 3.18)
            project(user C)
            find_package(kernvet 0.1 REQUIRED)
            add_executable(user main.c)
            target_link_libraries(user kernvet::kernvet)""",
        )
        self.run_("cmake", "-S", ".", "-B", "built", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.run_("cmake", "--build", "built")
        self.write("bad.c", "void solve(const float *x, float *y, int n) {}")
        self.assertRegex(self.as_user("built/user", "relu", "bad.c"), r" 1 0 \{")


class Wheel(Package):
    def commit_sources(self):
        """A repository of the working tree, which may have changes that are not committed."""
        clone = self.folder / "clone"
        for name in ("src", "include", "python", "problems", "packaging"):
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("CMakeLists.txt", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, clone)
        git = ("git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for command in (("init",), ("add", "."), ("commit", "-m", "Sources")):
            self.run_(*git, *command)
        return clone

    def test_a_wheel_from_a_git_url(self):
        clone = self.commit_sources()
        pip = (sys.executable, "-m", "pip", "--no-cache-dir")
        # What is tested is the packaging, and optimising would take most of the time.
        launcher = self.write("unoptimised", '#!/bin/sh\nexec "$@" -O0 -g0\n')
        launcher.chmod(0o755)
        settings = os.environ | {"CMAKE_C_COMPILER_LAUNCHER": str(launcher)}
        self.run_(*pip, "wheel", "--wheel-dir", "wheels", f"git+file://{clone}", env=settings)
        shutil.rmtree(clone)
        self.run_("/usr/bin/python3", "-m", "venv", "--without-pip", "venv")
        (wheel,) = (self.folder / "wheels").glob("kernvet-*-py3-none-linux_*.whl")
        self.run_(*pip, "--python", "venv/bin/python", "install", "--no-index", wheel)
        self.assertIn("softmax", self.as_user("venv/bin/kernvet", "problems"))
        script = "import kernvet; print(kernvet.verify('relu', 'good.cu').verdict)"
        self.assertEqual(self.as_user("venv/bin/python", "-c", script), "accepted\n")
