"""Which line of the user's files a line of a generated source is held to be."""

import subprocess
import sys

from support import BUILD, Test

# Prints where a preprocessor says that each line with the word `at` is.
PROGRAM = """
import subprocess, sys
from pathlib import Path
from kernvet.virtual import line_marks, written
writings = written.Writings()
sys.addaudithook(writings.hear)
import user
text = "\\n".join(line_marks.marked(Path("cuda.cu"), ["int ours;"], *user.make(writings.places)))
Path("cuda.cu").write_text(text)
subprocess.run(["cpp", "-P", "-xc++", "-Dat=__FILE_NAME__:__LINE__", "cuda.cu"], check=True)
"""


class LineMarks(Test):
    def preprocess(self, source):
        self.write("user.py", source + "\ndef make(places): return SOURCE, places()\n")
        environment = self.environment | {"PYTHONPATH": str(BUILD / "share/kernvet/python")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        self.assertEqual(run.returncode, 0, run.stderr.decode())
        return run.stdout.decode()

    def assert_found(self, source, *expected):
        words = self.preprocess(source).split()
        self.assertEqual([word.replace('"', "") for word in words if '":' in word], list(expected))

    def test_pieces_in_any_order_and_from_any_file(self):
        self.write("part.cu", "// a file\nint b = at ;\n")
        self.write("helper.py", "import os\n\nPART = 'int c = at ;'\n")
        source = (
            "import helper\n"
            "LAST = 'int d = at ;\\n'\n"
            "FIRST = 'int a = at ;\\n'\n"
            "SOURCE = FIRST + open('part.cu').read() + helper.PART + '\\n' + LAST"
        )
        self.assert_found(source, "user.py:3", "part.cu:2", "helper.py:3", "user.py:2")

    def test_lines_that_python_changes(self):
        source = (
            "BODY = 'x += at ;\\ny += at ;'\n"
            "TEXT = f'''int f() {{ return at + {2 * 8}; }}\n"
            "{BODY}\n"
            "TYPE g(TYPE x) {{ return x * at ; }}\n"
            "int h = \\\n at ;'''\n"
            "SOURCE = TEXT.replace('TYPE', 'float') + ('\\nint joined ='\n"
            "    ' at ;\\n'\n"
            "    'int next = at ;\\n')\n"
            "SOURCE += ''.join('sum += a[%d] * b[0] + at ;\\n' % i for i in range(2))"
        )
        self.assert_found(source, *(f"user.py:{line}" for line in (2, 1, 1, 4, 5, 7, 9, 10, 10)))

    def test_a_repeated_line_goes_with_its_neighbours(self):
        source = "OLD = '''int old;\nf( at );'''\nSOURCE = '''int fresh;\nf( at );'''"
        self.assert_found(source, "user.py:4")

    def test_a_line_that_nobody_wrote_keeps_its_place_in_the_generated_file(self):
        source = "X = '; ta = gnol'[::-1]\nSOURCE = 'int a = at ;\\n' + X + '\\nint b = at + 1;'"
        self.assert_found(source, "user.py:2", "cuda.cu:5", "user.py:2")
        self.assertEqual((self.folder / "cuda.cu").read_text().split("\n")[4], "long = at ;")

    def test_no_directive_lands_in_a_literal_or_is_lost(self):
        source = (
            'SOURCE = \'\'\'auto a = "ERROR", b = R"x(one\\n)" two)x";\n'
            "/* one\\n two */\n"
            "int c = at ;\n"
            "#if 0\\nint d;\n"
            "#endif\n"
            "int e = at ;'''"
        )
        self.assert_found(source, "user.py:3", "user.py:6")
        self.assertIn('R"x(one\n)" two)x"', self.preprocess(source))
