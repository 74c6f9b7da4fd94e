"""The manual keeps up with the program, and its links lead somewhere."""

import re
import subprocess
import sys

from support import KERNVET, ROOT, Test

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the repository, as a file and an anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def words_in_code_font(*pages):
    text = "".join(prose(ROOT / "docs" / "reference" / page) for page in pages)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", text))))


def words_in_quotes(*patterns):
    files = [file for pattern in patterns for file in (ROOT / "src").glob(pattern)]
    text = "".join(file.read_text() for file in files)
    return set(re.findall(r'"([a-z][a-z0-9_]*)"', text))


class Documentation(Test):
    def test_the_generated_parts_are_fresh_and_every_name_has_a_meaning(self):
        command = [sys.executable, ROOT / "scripts" / "manual.py", "--check", "--kernvet", KERNVET]
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual((run.returncode, run.stderr), (0, ""))

    def test_every_opcode_is_listed(self):
        (opcodes,) = (ROOT / "src" / "vgpu").rglob("opcodes.h")
        listed = prose(ROOT / "docs" / "reference" / "instructions.md").count("\n- `")
        self.assertEqual(listed, opcodes.read_text().count("X(OP_"))

    def test_every_word_that_the_json_writers_use_is_documented(self):
        written = words_in_quotes(
            "tools/report/*json.c", "tools/report/coverage.c", "tools/history/record.c"
        )
        self.assertLessEqual({"verdict", "p_faster", "statements_run", "proposer"}, written)
        documented = words_in_code_font(
            "results.md", "timing.md", "history.md", "optimize.md", "profile.md"
        )
        self.assertEqual(written - documented, set())

    def test_the_keys_inside_other_keys_are_documented(self):
        text = "".join(file.read_text() for file in (ROOT / "src" / "problem").glob("*.c"))
        lists = re.findall(r"char \*const \w+\[KEY_COUNT\] = \{(.*?)\}", text, re.DOTALL)
        lists += re.findall(r"char \*const keys\[\] = \{(.*?)\}", text, re.DOTALL)
        keys = set(re.findall(r'"(\w+)"', "".join(lists)))
        self.assertLessEqual({"pow2", "atol", "libs", "local_bytes"}, keys)
        documented = words_in_code_font("problem-file.md", "codebase.md", "opencl.md")
        self.assertEqual(keys - documented, set())

    def test_no_link_is_broken(self):
        broken = [
            f"{page.relative_to(ROOT)} -> {target}#{anchor}"
            for page in PAGES
            for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))
        ]
        self.assertEqual(broken, [])

    def test_the_table_of_contents_has_every_page(self):
        contents = ROOT / "docs" / "README.md"
        listed = {contents, *(target for target, _ in links(contents))}
        self.assertEqual(set((ROOT / "docs").rglob("*.md")) - listed, set())
