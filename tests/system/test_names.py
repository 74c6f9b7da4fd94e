"""Names are text: no path or value is read by a shell, or reaches the terminal as a control."""

import os
import subprocess

from support import DOUBLE, KERNVET, Test, c_double, cuda_double

# It makes a file if a shell reads it, in double quotes or out of them.
ODD = "a$(touch MARK)`touch MARK`;$2,'\\ b"


class Names(Test):
    def setUp(self):
        super().setUp()
        self.odd = self.folder / ODD
        self.odd.mkdir()

    def test_a_program_with_odd_names_everywhere(self):
        self.environment |= {"KERNVET_CACHE": str(self.odd / "cache"), "TMPDIR": str(self.odd)}
        self.write(f"{ODD}/beside.h", "int seven();")
        headers = self.odd / f'"{ODD}'
        headers.mkdir()
        (headers / "far.h").write_text("#define FAR 5")
        (self.odd / f'"{ODD}>\n.cpp').write_text('#include "beside.h"\nint seven() { return 7; }')
        (self.odd / f'{ODD}".cu').write_text("""#include <cstdio>
            #include <far.h>
            #include "beside.h"
            __global__ void kernel(int *p) { p[1] = 0; }
            int main() {
                printf("%s %d %d", TEXT, SUM(FAR, 1), seven());
                int *p;
                cudaMalloc(&p, 4);
                kernel<<<1, 1>>>(p);
            }""")
        macros = ['-DTEXT="$(touch MARK),`touch MARK`\\\\"', "-DSUM(a,b)=(a+b)"]
        run = subprocess.run(
            [KERNVET, "run", f'{ODD}".cu', f'"{ODD}>\n.cpp', "-I", headers.name, *macros],
            cwd=self.odd,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        self.assertEqual(run.stdout, "$(touch MARK),`touch MARK`\\ 6 7", run.stderr)
        self.assertIn(f'{ODD}".cu:4', run.stderr)
        self.assertIn("p[1] = 0;", run.stderr)
        self.assertEqual(list(self.folder.rglob("MARK")), [])

    def test_a_candidate_and_its_parts(self):
        self.environment["KERNVET_CACHE"] = str(self.odd / "cache")
        self.write(f"{ODD}/reference.c", c_double())
        self.write(f"{ODD}/part$1.c", "float two(void) { return 2; }")
        problem = self.write(f"{ODD}/problem.yaml", DOUBLE + "build: {sources: [part$1.c]}")
        source = 'extern "C" float two();' + cuda_double(
            host="if (two() == 2) kernel<<<(n + 127) / 128, 128>>>(x, y, n);"
        )
        self.assert_accepted(self.verify(problem, self.write(f"{ODD}/k$2.cu", source)))
        wrong = self.write(f"{ODD}/k$3.cu", "\nnonsense;")
        failure = self.verify(problem, wrong)["failure"]
        self.assertEqual((failure["file"], failure["line"]), (str(wrong), 2))

    def test_a_flag_that_only_a_shell_would_read_is_refused(self):
        source = self.write("a.cu", "int main() {}")
        run = self.kernvet("run", source, f"--nvcc-flag=-Xcompiler=-O1;touch {self.folder}/MARK")
        self.assertEqual(run.returncode, 2)
        self.assertIn("would let a shell read", run.stderr)
        self.assertFalse(os.path.exists(self.folder / "MARK"))

    def test_bidirectional_controls_are_not_printed(self):
        controls = "\u202e\u2066\u200f"
        candidate = self.write(f"{controls}.c", c_double(before=f"/* {controls} */ nonsense;"))
        run = self.kernvet("verify", self.problem(), candidate)
        self.assertIn("nonsense;", run.stdout)
        self.assertFalse(set(controls) & set(run.stdout + run.stderr))

    def test_a_file_that_is_no_plain_source_is_named_as_such(self):
        candidate = self.folder / "c.c"
        for text, encoding, cause in [
            (c_double(), "utf-16", "UTF-16"),
            (c_double(), "utf-16-be", "UTF-16"),
            (f"```c\n{c_double()}\n```\n", "utf-8", "line 1 is a Markdown code fence"),
            (f"Here it is:\n\n```\n{c_double()}\n```", "utf-8", "line 3 is a Markdown code fence"),
        ]:
            candidate.write_text(text, encoding=encoding)
            self.assert_rejected(self.verify(self.problem(), candidate), "build", cause)
