"""Python workers that are forked after PyTorch's import are confined like those that start anew."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from support import KERNVET, Test

# It is rejected with what it has found out about its process.
REPORT = """
    import ctypes, json, os, random, torch
    def denied(path):
        try:
            open(path).close()
        except PermissionError:
            return True
        return False
    def target(descriptor):
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}").split(":")[0]
        except OSError:
            return ""
    raise Exception(json.dumps(FINDINGS))
    """
IS_FORKED = "'worker.nursery' in open('/proc/self/cmdline').read()"
ENDLESS = """
    import subprocess, time, torch
    subprocess.Popen(["sleep", "600"])
    def solve(x):
        time.sleep(600)
    """


def processes_with(setting):
    """By their environment at the start, which for a forked worker is the nursery's."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if setting.encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


class Nursery(Test):
    def findings(self, result):
        message = result["failure"]["message"]
        return json.JSONDecoder().raw_decode(message.partition("Exception: ")[2])[0]

    def test_a_forked_worker_has_no_more_than_its_own(self):
        self.environment["A_SECRET"] = "1"
        secret = self.write("secret.txt", "")
        findings = f"""dict(
            forked={IS_FORKED},
            read=denied({str(secret)!r}),
            write=ctypes.CDLL(None).creat({bytes(self.folder / "new")!r}, 0o600) < 0,
            keeper=denied(f"/proc/{{os.getppid()}}/environ"),
            variables="A_SECRET" not in open("/proc/self/environ").read() + str(os.environ),
            home=os.path.samefile(os.environ["HOME"], ".."),
            sockets=[n for n in range(256) if target(n) == "socket"] == [3, 5])"""
        candidate = self.write("k.py", REPORT.replace("FINDINGS", findings))
        found = self.findings(self.verify(self.problem(), candidate, "--device=virtual"))
        self.assertEqual((len(found), [name for name in found if not found[name]]), (7, []))

    def test_a_module_in_the_users_folder_is_not_imported_with_their_rights(self):
        self.write("torch.py", f"open({str(self.folder / 'imported')!r}, 'w')")
        (self.folder / "apart").mkdir()
        candidate = self.write("apart/k.py", REPORT.replace("FINDINGS", IS_FORKED))
        command = [KERNVET, "verify", self.problem(), candidate, "--device=virtual", "--json=-"]
        run = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True)
        self.assertIs(self.findings(json.loads(run.stdout)), True)
        self.assertFalse((self.folder / "imported").exists())

    def test_code_that_sets_up_triton_starts_anew_and_standard_input_may_be_closed(self):
        source = REPORT.replace("FINDINGS", IS_FORKED) + "# TRITON_INTERPRET"
        command = [KERNVET, "verify", self.problem(), self.write("k.py", source), "--json=-"]
        run = subprocess.run(
            ["sh", "-c", '"$@" --device=virtual <&-', "-", *command],
            env=self.environment,
            capture_output=True,
        )
        self.assertIs(self.findings(json.loads(run.stdout)), False)

    def test_a_batch_imports_once_and_its_jobs_share_no_fate_or_random_numbers(self):
        report = REPORT.replace("FINDINGS", "[id(torch), random.random(), torch.rand(1).item()]")
        files = [
            self.write("first.py", report),
            self.write("crash.py", "import ctypes, torch\nctypes.string_at(8)"),
            self.write("last.py", report),
        ]
        jobs = [{"id": f.stem, "problem": str(self.problem()), "candidate": str(f)} for f in files]
        manifest = self.write("jobs.jsonl", "\n".join(map(json.dumps, jobs)))
        out = self.folder / "out.jsonl"
        self.kernvet("batch", manifest, "--out", out, "--no-time", "--jobs=1")
        results = {line["id"]: line for line in map(json.loads, out.read_text().splitlines())}
        first, last = self.findings(results["first"]), self.findings(results["last"])
        self.assertEqual([a == b for a, b in zip(first, last, strict=True)], [True, False, False])
        self.assertEqual(results["crash"]["verdict"], "rejected")

    def start_endless(self):
        """Returns the judge, and what finds it and all that it has started."""
        mark = f"OMP_MARK={os.getpid()}-{self.id()}"
        self.environment["OMP_MARK"] = mark.partition("=")[2]
        command = [KERNVET, "verify", self.problem(), self.write("k.py", ENDLESS)]
        judge = subprocess.Popen(
            [*command, "--device=virtual", "--timeout=600", "--json=-"],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.addCleanup(judge.__exit__, None, None, None)
        self.addCleanup(judge.kill)
        started = wait_until(lambda: any("sleep" in c for c in processes_with(mark).values()))
        self.assertTrue(started)
        return judge, mark

    def test_killing_the_judge_ends_the_worker_and_its_children(self):
        judge, mark = self.start_endless()
        judge.kill()
        self.assertTrue(wait_until(lambda: not processes_with(mark)), processes_with(mark))

    def test_a_worker_that_is_killed_from_outside_may_be_tried_again(self):
        judge, mark = self.start_endless()
        (child,) = [pid for pid, command in processes_with(mark).items() if "sleep" in command]
        os.kill(os.getpgid(child), signal.SIGKILL)
        result = json.loads(judge.communicate()[0])
        self.assertEqual((result["verdict"], result["undecided"]["retryable"]), ("undecided", True))
