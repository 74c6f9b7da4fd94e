"""A failed allocation, a full disk or a killed process is named, and is never a verdict."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from support import BUILD, DOUBLE, KERNVET, ROOT, Test, c_double, cuda_double

sys.path.insert(0, str(ROOT / "python"))
from kernvet import reward  # noqa: E402

SAMPLES = int(os.environ.get("KERNVET_FAULT_SAMPLES", 5))
SMALL = DOUBLE.replace("timed: 4096, max: 20000", "timed: 64, max: 100")


def status_of(process):
    """Its name, state and parent, or None once it is gone."""
    try:
        name, rest = Path(f"/proc/{process}/stat").read_text().split("(", 1)[1].rsplit(")", 1)
    except OSError:
        return None
    return name, rest.split()[0], int(rest.split()[1])


def children_of(parent):
    found = {int(each.name): status_of(each.name) for each in Path("/proc").glob("[0-9]*")}
    return {
        process: status[0] for process, status in found.items() if status and status[2] == parent
    }


class InjectedFaults(Test):
    def judge(self, candidate, **settings):
        """The exit code, what was printed, and the JSON result if there is one."""
        out = self.folder / "result.json"
        out.unlink(missing_ok=True)
        environment = self.environment | {name: str(value) for name, value in settings.items()}
        environment["LD_PRELOAD"] = str(BUILD / "tests" / "libfaults.so")
        command = [
            KERNVET,
            "verify",
            self.folder,
            candidate,
            "--seed=1",
            "--no-time",
            "--json",
            out,
        ]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        result = json.loads(out.read_text()) if out.exists() else None
        return run.returncode, run.stdout + run.stderr, result

    def sweep(self, variable, column, complaint):
        self.problem(SMALL)
        self.environment["KERNVET_CACHE"] = str(self.folder / "cache")
        counts = self.folder / "counts"
        for source, verdict in [(c_double(), 0), (c_double("y[i] = 2.01f * x[i];"), 1)]:
            candidate = self.write("c.c", source)
            self.judge(candidate)
            code, _, whole = self.judge(candidate, FAULT_COUNTS=counts)
            self.assertEqual(code, verdict)
            total = int(counts.read_text().split()[column])
            chosen = random.Random(1).sample(range(1, total + 1), min(SAMPLES, total))
            stopped = 0
            for number in [1, 20, total, *chosen]:
                with self.subTest(verdict=verdict, number=number):
                    code, printed, result = self.judge(candidate, **{variable: number})
                    self.assertIn(code, [verdict, 3], printed)
                    if code == 3:
                        stopped += 1
                        self.assertRegex(printed, complaint)
                    if code != 3 or result:
                        self.assertEqual(result.keys(), whole.keys())
                        self.assertEqual(len(result["checks"]), len(whole["checks"]))
                        self.assertEqual(result["verdict"] == "undecided", code == 3)
            self.assertGreater(stopped, 0)

    def test_the_nth_allocation_fails(self):
        self.sweep("FAIL_ALLOCATION", 0, "memory")

    def test_the_disk_fills_at_the_nth_write(self):
        self.sweep("FAIL_WRITE", 1, "No space left")

    def test_the_disk_fills_while_the_cache_is_made(self):
        self.problem(SMALL)
        candidate = self.write("c.c", c_double())
        for number in range(1, 10):
            cache = self.folder / f"cache{number}"
            code, printed, _ = self.judge(candidate, FAIL_WRITE=number, KERNVET_CACHE=cache)
            self.assertEqual(code, 3, printed)
            self.assertIn("No space left", printed)
        self.assertEqual(self.judge(candidate, KERNVET_CACHE=cache)[0], 0)

    def test_a_result_that_cannot_be_written_is_no_pass(self):
        candidate = self.write("c.c", c_double())
        run = self.kernvet("verify", self.problem(), candidate, "--no-time", "--json", "/dev/full")
        self.assertEqual(run.returncode, 3)
        self.assertIn("No space left", run.stderr)

    def assert_not_judged(self, before, message):
        command = KERNVET, "verify", self.problem(), self.write("c.c", c_double()), "--json", "-"
        run = subprocess.run([*before, *command], env=self.environment, capture_output=True)
        result = json.loads(run.stdout) | {"exit": run.returncode}
        self.assert_undecided(result, "resources", message)
        self.assertIsNone(reward(result))

    def with_cache_mounted(self, how):
        cache = self.folder / "cache"
        cache.mkdir()
        mount = f'mount -t tmpfs -o {how} none "$KERNVET_CACHE" && exec "$@"'
        inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
        self.environment["KERNVET_CACHE"] = str(cache)
        options = {"env": self.environment, "capture_output": True, "text": True}
        if not shutil.which("unshare") or subprocess.run([*inside, "true"], **options).returncode:
            self.skipTest("a private file system cannot be mounted here")
        return inside

    def test_the_compiler_meets_a_full_disk(self):
        self.assert_not_judged(self.with_cache_mounted("size=8k"), "No space left")

    def test_a_cache_from_which_nothing_may_run(self):
        self.assert_not_judged(self.with_cache_mounted("noexec"), "noexec")

    def test_limits_on_files(self):
        for flag in ("-n", "-f"):
            limited = ["sh", "-c", f'ulimit {flag} 12 && exec "$@"', "sh"]
            self.assert_not_judged(limited, f"ulimit {flag}")

    def test_a_problem_that_does_not_load_earns_no_reward(self):
        self.environment["KERNVET_PYTHON"] = str(self.folder / "absent")
        problem = self.write("problem.py", "import torch")
        self.assertIsNone(reward(self.verify(problem, self.write("c.c", c_double()))))

    def test_a_step_of_the_compiler_that_is_ended(self):
        """gcc starts each step through a wrapper, which here dies once or always."""
        self.environment["KERNVET_CACHE"] = str(self.folder / "cache")
        self.environment["KERNVET_SANDBOX_READ"] = str(self.folder)
        for number, once in enumerate(['&& mkdir "$TMPDIR/once" 2>/dev/null', ""]):
            step = self.write(
                "step",
                f"""\
                #!/bin/sh
                [ "$ENDED" ] {once} && ulimit -s 1 2>/dev/null
                exec "$@"
                """,
            )
            compiler = self.write(
                "cc",
                f"""\
                #!/bin/sh
                case "$*" in *-DENDED*) export ENDED=1;; esac
                exec gcc -wrapper "{step}" "$@"
                """,
            )
            step.chmod(0o755)
            compiler.chmod(0o755)
            self.environment["CC"] = str(compiler)
            candidate = self.write("c.c", c_double())
            result = self.verify(self.problem(SMALL), candidate, f"-DENDED={number}")
            self.assertEqual(reward(result), [1, None][number], result)


class KilledProcesses(Test):
    # The candidate takes a name when it is called, and waits for ever.
    WAIT = 'prctl(PR_SET_NAME, "waiting"); for (;;) pause();'
    HEADERS = "#include <sys/prctl.h>\n#include <unistd.h>\n"

    def start(self, name, source, timeout=600):
        self.environment["KERNVET_CACHE"] = str(self.folder / "cache")
        candidate = self.write(name, self.HEADERS + source)
        command = [KERNVET, "verify", self.problem(), candidate, "--no-time", "--json", "-"]
        command.append(f"--timeout={timeout}")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        judge = self.enterContext(subprocess.Popen(command, env=self.environment, **pipes))
        self.addCleanup(judge.kill)
        while "waiting" not in (children := children_of(judge.pid)).values():
            self.assertIsNone(judge.poll())
            time.sleep(0.05)
        return judge, children

    def kill(self, children, name, number=signal.SIGKILL):
        os.kill(next(each for each in children if children[each] == name), number)

    def assert_retryable(self, judge, message):
        result = json.load(judge.stdout) | {"exit": judge.wait()}
        self.assert_undecided(result, "resources", message)
        self.assertTrue(result["undecided"]["retryable"])

    def test_a_killed_worker(self):
        for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1):
            judge, children = self.start("c.c", c_double(before=self.WAIT))
            self.kill(children, "waiting", number)
            self.assert_retryable(judge, f"the worker was killed by signal {number:d}")
            self.assertFalse(any(map(status_of, children)))

    def test_neither_a_pause_nor_a_stray_signal_is_a_fault(self):
        """The first call returns after its limit has passed, but has taken none of it."""
        wait = (
            f'while (access("{self.folder}/go", F_OK)) prctl(PR_SET_NAME, "waiting"), usleep(999);'
        )
        judge, children = self.start("c.c", c_double(before=wait), timeout=2)
        self.kill(children, "waiting", signal.SIGSEGV)
        self.kill(children, "waiting", signal.SIGABRT)
        judge.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        self.kill(children, "waiting", signal.SIGSTOP)  # as if other processes had the cores
        judge.send_signal(signal.SIGCONT)
        time.sleep(2.5)
        self.write("go", "")
        self.kill(children, "waiting", signal.SIGCONT)
        self.assert_accepted(json.load(judge.stdout) | {"exit": judge.wait()})

    def test_a_killed_virtual_gpu(self):
        ask = 'prctl(PR_SET_NAME, "waiting"); void *p; while (!cudaMalloc(&p, 1) && !cudaFree(p))'
        judge, children = self.start("c.cu", cuda_double(host=f"{ask} usleep(10000);"))
        self.kill(children, "kernvet-vgpu")
        self.assert_retryable(judge, "the virtual GPU was killed by signal 9")

    def test_nothing_outlives_a_killed_judge(self):
        judge, children = self.start("c.c", c_double(before=f"prctl(1, 0); {self.WAIT}"))
        judge.kill()
        judge.wait()
        for _ in range(1000):
            running = [each for each in map(status_of, children) if each and each[1] != "Z"]
            if not running:
                break
            time.sleep(0.05)
        self.assertEqual(running, [])
