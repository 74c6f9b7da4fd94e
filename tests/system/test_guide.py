"""Runs the `console` blocks of the guide, as a reader would.

A command must exit with 0, unless `echo $?` follows it and shows another code. The lines that a
page shows must be printed, in that order, apart from what changes with the seed or the machine.
"""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field

from support import BUILD, ROOT, Test, torch_python

GUIDE = ROOT / "docs" / "guide"


@dataclass
class Step:
    command: str
    lines: list[str] = field(default_factory=list)
    exit_code: int = 0


def steps_of(page):
    steps = []
    blocks = re.findall(r"(?ms)^```console\n(.*?)^```", page.read_text(encoding="utf-8"))
    lines = iter("".join(blocks).splitlines())
    for line in lines:
        if line == "$ echo $?":
            steps[-1].exit_code = int(next(lines))
        elif line.startswith("$ "):
            steps.append(Step(line[2:]))
        else:
            steps[-1].lines.append(line)
    return steps


def gist(line):
    """What stays of a line on any seed and under any load; None if nothing need stay."""
    if check := re.match(r"[✓✗!-] \w+", line):
        return check[0]
    if re.match(r"accepted, .*\(95%", line):  # a busy machine may hide the gain
        return "accepted and timed"
    if line.strip().startswith("last store"):
        return line.strip()
    if count := re.match(r" +(\d+ (accepted|rejected))", line):
        return count[1]
    return None if line.startswith(" ") else line


class Guide(Test):
    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "examples", self.folder / "tour")
        self.environment |= {
            "PATH": f"{BUILD.resolve()}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "CUDA_VISIBLE_DEVICES": "",  # the guide is for a machine with no GPU
        }

    def follow(self, name):
        steps = steps_of(GUIDE / name)
        self.assertTrue(steps)
        for step in steps:
            run = subprocess.run(
                ["sh", "-c", step.command],
                cwd=self.folder / "tour" / "softmax",
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            )
            transcript = f"$ {step.command}\n{run.stdout}"
            self.assertEqual(run.returncode, step.exit_code, transcript)
            printed = map(gist, run.stdout.splitlines())
            for shown in filter(None, map(gist, step.lines)):
                # `in` uses up the iterator, so the order is checked too.
                self.assertTrue(shown in printed, f"no line like {shown!r} in\n{transcript}")

    def test_a_first_verdict(self):
        self.follow("first-verdict.md")

    def test_a_timed_win(self):
        self.follow("timed-win.md")

    def test_triton(self):
        self.environment["KERNVET_PYTHON"] = torch_python()
        self.follow("triton.md")

    def test_ci(self):
        self.follow("ci.md")

    def test_rewards(self):
        self.follow("rewards.md")

    def test_the_files_that_are_quoted_are_those_of_the_examples(self):
        pages = "".join(page.read_text(encoding="utf-8") for page in GUIDE.glob("*.md"))
        files = [*(ROOT / "examples").glob("softmax/*"), ROOT / "examples/triton/softmax.py"]
        examples = "".join(file.read_text() for file in files if file.is_file())
        quotations = re.findall(r"(?ms)^```(?:yaml|cpp|python|json)\n(.*?)^```", pages)
        self.assertTrue(quotations)
        for quotation in quotations:
            self.assertIn(quotation, examples)
