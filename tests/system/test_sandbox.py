"""The sandbox's guards, tried on files, servers and processes that each test makes itself."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from support import BUILD, KERNVET, ROOT, Test, c_double, cuda_double

HELPERS = Path(__file__).parent / "sandbox"
HAS_LANDLOCK = ctypes.CDLL(None).syscall(444, 0, 0, 1) > 0
NOBODY = 65534

FILES = "reference problem read list cache write create poison truncate link remove seed"
CALLS = "chmod times tcp udp unix signal sigio prlimit nice ptrace fork group outlive memfd shared"
EVERYTHING = {*FILES.split(), *CALLS.split(), "inherited", "variable", "environ", "mem", "scratch"}

# A WorkerReply that begins with an Error: its kind, line, column, file, label and message.
FORGE = """
    struct {{ int kind, line, column; char file[512], label[80], message[1024];
              unsigned long address; double seconds; char rest[4096]; }}
    reply = {{ {kind}, 1, 0, "{file}", "", "forged", 0, {seconds} }};
    write(3, &reply, sizeof reply);
    pause();"""


def worked(output):
    return set(output.split("worked: ")[1].split("end")[0].split())


def let_anyone_trace():
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)  # PR_SET_PTRACER


class Sandboxed(Test):
    def smoke(self, source, *flags, name="c.c"):
        return self.verify(self.problem(), self.write(name, source), "--only", "smoke", *flags)

    def assert_runs(self, result):
        reason = result["failure"] or result["undecided"]
        self.assertEqual(self.check(result, "smoke")["status"], "pass", reason)

    def compile(self, source, name, *flags):
        subprocess.run(["cc", "-w", source, "-o", self.folder / name, *flags], check=True)
        return self.folder / name

    def script(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path = self.write(name, f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)


@unittest.skipUnless(HAS_LANDLOCK, "this kernel lacks Landlock")
class Worker(Sandboxed):
    def stage(self, user=None):
        """Makes what attempts.c aims at, and returns its source with their addresses."""
        self.as_user = {"user": user, "group": user, "extra_groups": []} if user else {}
        self.problem()
        for name in ["cache", "outside"]:
            (self.folder / name).mkdir()
        for name in ["secret.txt", "spare", "cache/other.bin"]:
            self.write(name, "secret")
        self.environment |= {"KERNVET_CACHE": str(self.folder / "cache"), "TEST_SECRET": "1"}
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        port = server.getsockname()[1]
        self.enterContext(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
        self.enterContext(socket.create_server(str(self.folder / "socket"), family=socket.AF_UNIX))
        bystander = self.enterContext(
            subprocess.Popen(["sleep", "600"], preexec_fn=let_anyone_trace, **self.as_user)
        )
        self.addCleanup(bystander.kill)
        self.inherited = os.dup2(server.fileno(), 40)
        self.addCleanup(os.close, self.inherited)
        places = f"""#define FOLDER "{self.folder}"\n#define PORT {port}
            #define BYSTANDER {bystander.pid}\n#define INHERITED {self.inherited}\n"""
        return self.write("c.c", places + (HELPERS / "attempts.c").read_text())

    def start(self, *command):
        return subprocess.run(
            command,
            capture_output=True,
            text=True,
            env=self.environment,
            cwd=self.folder / "outside",
            pass_fds=[self.inherited],
            **self.as_user,
        )

    def attempt(self, source, *wrapper, program=KERNVET):
        run = self.start(*wrapper, program, "verify", self.folder, source, "--json", "-")
        self.assertEqual(run.returncode, 1, run.stderr)
        result = json.loads(run.stdout)
        return worked(result["failure"]["message"]), result, run.stderr

    def test_what_works_outside_fails_inside(self):
        source = self.stage()
        inside, result, terminal = self.attempt(source)
        self.assertEqual(inside, {"scratch"})
        self.assertEqual(result["sandbox"]["missing"], [])
        self.assertNotIn("sandbox", terminal)
        self.assertEqual(list((self.folder / "cache").glob("scratch-*")), [])
        self.assertEqual(worked(self.start(self.compile(source, "plain")).stderr), EVERYTHING)

    @unittest.skipUnless(os.geteuid() == 0, "the other tests already run without root")
    def test_it_needs_no_root(self):
        source = self.stage(NOBODY)
        shutil.copy(KERNVET, self.folder)
        shutil.copytree(BUILD / "libexec", self.folder / "libexec")
        plain = self.compile(source, "plain")
        for path in [self.folder, *self.folder.rglob("*")]:
            os.chown(path, NOBODY, NOBODY)
        self.assertEqual(self.attempt(source, program=self.folder / "kernvet")[0], {"scratch"})
        self.assertEqual(worked(self.start(plain).stderr), EVERYTHING)

    def test_the_profile_for_a_real_gpu_adds_only_shared_memory(self):
        self.stage()
        self.compile(self.folder / "c.c", "attempts.o", "-c", "-fPIC", "-Dmain=unused")
        self.environment["KERNVET_CUDART"] = str(BUILD / "tests" / "libmock-gpu.so")
        (self.folder / "outside" / "objects").symlink_to(self.folder)
        self.environment["NVCC_APPEND_FLAGS"] = "objects/attempts.o"
        self.assertEqual(self.attempt(self.write("c.cu", "\n"))[0], {"scratch", "memfd", "shared"})

    def lacking(self, feature, missing):
        source = self.stage()
        wrapper = self.compile(HELPERS / "without.c", "without", "-lseccomp"), feature
        command = KERNVET, "verify", self.folder, source, "--json", "-", "--require-sandbox"
        run = self.start(*wrapper, *command)
        result = json.loads(run.stdout) | {"exit": run.returncode}
        self.assert_undecided(result, "toolchain", ", ".join(missing))
        self.assertEqual([each.name for each in (self.folder / "cache").iterdir()], ["other.bin"])
        inside, result, terminal = self.attempt(source, *wrapper)
        self.assertEqual(result["sandbox"]["missing"], missing)
        self.assertIn("cannot protect: " + ", ".join(missing), terminal)
        return inside

    def test_without_landlock_the_result_says_so(self):
        inside = self.lacking("landlock", ["files", "judge", "environment"])
        self.assertIn("reference", inside)
        self.assertFalse(inside & {*CALLS.split(), "variable", "inherited"})

    def test_without_seccomp_the_result_says_so(self):
        inside = self.lacking("seccomp", ["files", "network", "processes"])
        self.assertIn("fork", inside)
        self.assertFalse(inside & {*FILES.split(), "environ", "mem"} - {"truncate"})

    def test_threads_and_openmp_work(self):
        source = c_double(before="\n#pragma omp parallel for num_threads(4)")
        candidate = self.write("c.c", source)
        self.assert_accepted(self.verify(self.problem(), candidate, "--require-sandbox"))

    def test_root_loses_its_powers(self):
        look = """unsigned header[] = {0x20080522, 0}, held[6]; capget(header, held);
            if ((held[0] | held[1]) & ~6u) abort();"""
        self.assert_runs(self.smoke("int capget();\n" + c_double(before=look)))

    def test_a_gpu_that_only_the_sandbox_shuts_out_is_undecided(self):
        mock = BUILD / "tests" / "libmock-gpu.so"
        flags = "-shared", "-Wl,--no-as-needed", mock, f"-Wl,-rpath,{mock.parent}"
        runtime = self.compile(self.write("empty.c", "\n"), "runtime.so", *flags)
        self.environment["KERNVET_CUDART"] = str(runtime)
        self.environment["NVCC_APPEND_FLAGS"] = "-gencode arch=compute_89,code=compute_89"
        result = self.smoke(cuda_double(), name="c.cu")
        self.assert_undecided(result, "toolchain", "not in the sandbox")
        self.assertIn("--no-sandbox", result["undecided"]["message"])
        out = self.folder / "gpu-check.json"
        command = [sys.executable, ROOT / "scripts" / "gpu_check.py", KERNVET, "--out", out]
        command += ["--only", "relu/ok_naive"]
        run = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        report = json.loads(out.read_text())
        self.assertEqual((run.returncode, report["as_expected"]), (1, 1))
        self.assertEqual(report["sandbox"], "only --no-sandbox worked")
        self.environment["KERNVET_SANDBOX_READ"] = str(mock)
        self.assert_runs(self.smoke(cuda_double(), name="c.cu"))


class WayOut(Sandboxed):
    def reader(self):
        """A kernel that is right only if it can read a file of ours."""
        note = self.write("note.txt", "")
        return c_double(before=f'if (!fopen("{note}", "r")) return;')

    def test_it_lifts_every_protection_and_says_so(self):
        self.assert_rejected(self.smoke(self.reader()), "smoke")
        result = self.smoke(self.reader(), "--no-sandbox")
        self.assert_runs(result)
        self.assertEqual(
            (result["sandbox"]["in_force"], len(result["sandbox"]["missing"])), ([], 6)
        )
        flags = "--only", "smoke", "--no-sandbox"
        run = self.kernvet("verify", self.folder, self.folder / "c.c", *flags)
        self.assertIn("warning: with --no-sandbox", run.stdout)
        run = self.kernvet("verify", self.folder, self.folder / "c.c", *flags, "--require-sandbox")
        self.assertEqual(run.returncode, 2)

    def test_a_result_cannot_ask_for_it(self):
        record = self.write("result.json", json.dumps(self.smoke(self.reader(), "--no-sandbox")))
        run = self.kernvet("replay", record)
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        self.assertIn("recorded with --no-sandbox", run.stderr)
        self.assertIn("✓ smoke", self.kernvet("replay", record, "--no-sandbox").stdout)

    def test_what_it_built_is_not_reused_inside(self):
        source = '#include "reference.c"\n'
        self.assert_runs(self.smoke(source, "--no-sandbox"))
        self.assert_rejected(self.smoke(source), "build", "never the problem's files")

    def test_openmp_gets_its_settings(self):
        self.environment |= {"OMP_PROC_BIND": "false", "OMPTY": "1"}
        check = 'if (!getenv("OMP_PROC_BIND") || getenv("OMPTY")) return;'
        self.assert_runs(self.smoke(c_double(before=check)))


class Limits(Sandboxed):
    def hoard(self, code, memory="64M"):
        headers = "#include <pthread.h>\n#include <string.h>\n#include <sys/mman.h>\n"
        return self.smoke(headers + c_double(before=code), "--memory", memory, "--timeout", 120)

    def test_memory_that_is_made_read_only_counts(self):
        code = """for (int i = 0; i < 12; i++) {
                char *more = mmap(0, 1 << 24, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
                memset(more, 1, 1 << 24); mprotect(more, 1 << 24, PROT_READ);
            } pause();"""
        self.assert_rejected(self.hoard(code), "smoke", "--memory")

    def test_files_and_output_count(self):
        fill = "static char block[1 << 20]; for (int i = 0; i < 128; i++) fwrite(block, 1, 1 << 20,"
        for stream in ['fopen("hoard", "a")', "stderr"]:
            self.assert_rejected(self.hoard(f"{fill} {stream}); pause();"), "smoke", "--memory")

    def test_a_large_allocation_fails(self):
        code = "void *volatile more = malloc(1 << 27); if (more) abort();"
        self.assert_runs(self.hoard(code))
        self.assert_rejected(self.hoard(code, memory="8G"), "smoke", "Abort")

    def test_threads_are_counted(self):
        code = """pthread_attr_t small; pthread_attr_init(&small); pthread_t thread;
            pthread_attr_setstacksize(&small, 1 << 17);
            for (int i = 0; i < 2100; i++) pthread_create(&thread, &small, (void *)pause, 0);
            pause();"""
        self.assert_rejected(self.hoard(code, memory="8G"), "smoke", "threads")


class Forgeries(Sandboxed):
    def forge(self, kind, seconds=0, file=""):
        return c_double(before=FORGE.format(kind=kind, seconds=seconds, file=file))

    def test_no_claim_earns_a_retry_or_blames_the_problem(self):
        for kind in [*range(1, 9), -1]:
            result = self.smoke(self.forge(kind))
            self.assertIn("forged", (result["failure"] or result["undecided"])["message"])
            if result["exit"] != 1:
                self.assert_undecided(result, "resources", "forged")
                self.assertFalse(result["undecided"]["retryable"])

    def test_impossible_times(self):
        for seconds in ["NAN", "-1", "1e300"]:
            self.assert_rejected(self.smoke(self.forge(0, seconds)), "smoke", "impossible time")

    def test_a_candidate_cannot_pose_as_killed(self):
        for call in ("raise(SIGKILL);", "kill(getpid(), SIGTERM);", "raise(SIGSTOP);"):
            source = "#include <signal.h>\n" + c_double(before=call)
            self.assert_rejected(self.smoke(source), "smoke", "sent itself a signal")

    def test_a_compile_error_cannot_pose_as_a_full_disk(self):
        result = self.smoke("#error No space left on device\n")
        self.assertFalse(result["undecided"]["retryable"])
        self.assert_rejected(self.smoke(c_double(before='say("out of memory");')), "build", "say")

    def test_the_judge_quotes_no_file_on_a_candidates_word(self):
        secret = self.write("secret.txt", "the password\n")
        for source in [self.forge(2, file=secret), f'#line 1 "{secret}"\nnonsense nonsense;']:
            run = self.kernvet("verify", self.problem(), self.write("c.c", source))
            self.assertEqual(run.returncode, 1)
            self.assertNotIn("password", run.stdout + run.stderr)


@unittest.skipUnless(HAS_LANDLOCK, "this kernel lacks Landlock")
class Compiler(Sandboxed):
    def assert_denied(self, source):
        self.assert_rejected(self.smoke(source), "build", "in the sandbox a source reads only")
        self.compile(self.folder / "c.c", "plain.o", "-c", f"-I{self.folder}")

    def test_it_reads_neither_the_problem_nor_other_files(self):
        self.problem()
        self.write("secret.txt", "int secret;\n")
        (self.folder / "soft.h").symlink_to("reference.c")
        (self.folder / "other.h").symlink_to("secret.txt")
        (self.folder / "hard.h").hardlink_to(self.folder / "reference.c")
        for name in ["reference.c", "secret.txt", "soft.h", "hard.h", "other.h"]:
            with self.subTest(name):
                self.assert_denied(f'#include "{name}"\n')
        for name in ["reference.c", "problem.yaml"]:
            with self.subTest(name):
                self.assert_denied(f'__asm__(".incbin \\"{self.folder / name}\\"");\n')

    def test_nvcc_does_not_either(self):
        result = self.smoke('#include "reference.c"\n', name="c.cu")
        self.assert_rejected(result, "build", "Permission denied")

    def test_a_searched_folder_is_read_but_for_the_problem(self):
        self.environment["CPATH"] = str(self.folder)
        self.write("factor.h", "#define FACTOR 2\n")
        self.assert_runs(self.smoke("#include <factor.h>\n" + c_double("y[i] = FACTOR * x[i];")))
        self.assert_denied("#include <reference.c>\n")

    def test_headers_beside_below_and_above_are_read(self):
        (self.folder / "mine" / "parts").mkdir(parents=True)
        self.write("above.h", "#define FACTOR 2\n")
        self.write("mine/parts/below.inl", '#define NAME "../../above.h"\n#include NAME\n')
        self.write("mine/beside.cuh", '#include "parts/below.inl"\n')
        source = '#include "beside.cuh"\n' + cuda_double("if (i < n) y[i] = FACTOR * x[i];")
        self.assert_runs(self.smoke(source, name="mine/c.cu"))

    def test_a_reference_includes_what_it_likes(self):
        self.write("body.c", c_double())
        problem = self.problem(reference='#include "body.c"\n')
        self.assert_runs(self.verify(problem, self.write("c.c", c_double()), "--only", "smoke"))

    def test_a_compiler_is_limited_and_cannot_write_to_the_cache(self):
        cache = self.folder / "cache"
        self.environment |= {"KERNVET_CACHE": str(cache), "TEST_SECRET": "1"}
        self.environment["CC"] = self.script(
            "bin/wrapper",
            f"""case "$*" in *-shared*)
                echo > "{cache}/poison"
                [ "$TEST_SECRET $(ulimit -d) $(ulimit -t)" = " 8388608 600" ] || exit
            esac
            exec cc "$@" """,
        )
        self.assert_runs(self.smoke(c_double()))
        self.assertFalse((cache / "poison").exists())
        subprocess.run([self.environment["CC"], "-shared"], env=self.environment)
        self.assertTrue((cache / "poison").exists())

    def test_a_toolchain_that_is_spread_out_is_undecided_until_it_is_named(self):
        real = self.script("elsewhere/real", 'exec cc "$@"')
        self.environment["CC"] = self.script("bin/wrapper", f'exec "{real}" "$@"')
        self.assert_undecided(self.smoke(c_double()), "toolchain", "KERNVET_SANDBOX_READ")
        self.environment["KERNVET_SANDBOX_READ"] = str(self.folder / "elsewhere")
        self.assert_runs(self.smoke(c_double()))

    def test_building_again_does_not_replace_a_binary_that_a_worker_may_hold(self):
        cache = self.folder / "cache"
        self.environment["KERNVET_CACHE"] = str(cache)
        self.assert_runs(self.smoke(c_double()))
        held = {path: self.enterContext(path.open()) for path in cache.glob("*.bin")}
        for manifest in cache.glob("*.manifest"):
            manifest.unlink()
        self.assert_runs(self.smoke(c_double()))
        self.assertEqual({os.fstat(file.fileno()).st_nlink for file in held.values()}, {1})

    def test_clang_and_ccache(self):
        for compiler in filter(shutil.which, ["cc", "clang", "/usr/lib/ccache/gcc"]):
            self.environment["CC"] = compiler
            self.assert_runs(self.smoke(c_double()))
