"""What the tests of optimize and history share: a tiny problem, and scripted agents."""

import json
import shlex
import subprocess

from support import KERNVET, Test

PROBLEM = """
axes:
  n: {timed: 512, max: 600}
args:
  - in u32 x[n]
  - out u32 y[n]
  - i32 n
reference: reference.c
"""


def kernel(steps=0, remark="", limit="n"):
    """y = 3x + 1, after `steps` multiplications an element that take time and change nothing."""
    return f"""/* {remark} */
void solve(const unsigned *x, unsigned *y, int n)
{{
    unsigned chain = 1;
    for (int i = 0; i < {limit}; i++) {{
        for (int step = 0; step < {steps}; step++) {{
            chain = (chain ^ chain >> 15) * 2654435761U;
        }}
        y[i] = 3 * x[i] + 1;
    }}
    __asm__ volatile("" : : "r"(chain));
}}
"""


def fenced(source):
    return f"Here it is.\n\n```c\n{source}```\n"


class OptimizeTest(Test):
    def setUp(self):
        super().setUp()
        # No test may reach a real model, or find a real key.
        self.environment = {
            name: value
            for name, value in self.environment.items()
            if not name.upper().startswith(("OPENAI_", "ANTHROPIC_"))
            and not name.upper().endswith("_PROXY")
        }
        self.database = self.folder / "data" / "history.sqlite"
        self.environment["KERNVET_HISTORY"] = str(self.database)
        (self.folder / "scratch").mkdir()
        self.environment["TMPDIR"] = str(self.folder / "scratch")
        self.problem_file = self.problem(PROBLEM, kernel(remark="the reference"))
        self.start = self.write("start.c", kernel(remark="the start"))
        self.best = self.folder / "best.c"

    def shell(self, script):
        """An agent that runs in the test's folder."""
        return f"cd {shlex.quote(str(self.folder))}; {script}"

    def agent(self, *replies):
        """Gives a reply for each round, and saves each prompt."""
        for number, reply in enumerate(replies, 1):
            (self.folder / f"reply{number}").write_text(reply)
        return self.shell("cat > prompt$KERNVET_ROUND; cat reply$KERNVET_ROUND")

    def prompt(self, number):
        return (self.folder / f"prompt{number}").read_text()

    def command(self, *flags):
        words = ("optimize", self.problem_file, self.start, "--out", self.best, *flags)
        return [str(word) for word in words]

    def optimize(self, *flags, status=0):
        """The run's JSON, with what was printed as "printed"."""
        process = self.kernvet(*self.command("--json", "-", *flags))
        self.assertEqual(process.returncode, status, process.stderr)
        return json.loads(process.stdout or "{}") | {"printed": process.stderr}

    def launch(self, *arguments):
        process = subprocess.Popen(
            [KERNVET, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=self.environment,
        )
        self.addCleanup(process.stdout.close)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def history(self, *arguments):
        process = self.kernvet("history", *arguments, "--json", "-")
        self.assertEqual(process.returncode, 0, process.stderr)
        return json.loads(process.stdout)

    def outcomes(self, run):
        return [attempt["outcome"] for attempt in run["attempts"]]
