#!/usr/bin/env python3
"""Rewrites the generated parts of docs/reference from the built program and its source.

A part lies between `<!-- generated: NAME -->` and `<!-- end -->`. Some parts come wholly from the
code. For others the code has only names: it decides their order, and the page keeps their meanings.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PART = re.compile(r"(?<=<!-- generated: )(\w+) -->\n(.*?)(?=<!-- end -->)", re.DOTALL)
BLANK = "MEANING WANTED"


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def names_in(file: str, pattern: str) -> list[str]:
    names = re.findall(pattern, (ROOT / "src" / file).read_text())
    if not names:
        sys.exit(f"src/{file} no longer has the list of names that {__file__} looks for")
    return names


def commands(kernvet: Path) -> str:
    """Each command's help. Flags that it shares with `verify` are only named."""
    of_verify = output(kernvet, "verify", "--help").splitlines()
    sections = []
    for command in re.findall(r"(?m)^  ([a-z-]+)  ", output(kernvet, "--help")):
        own, shared = [], []
        for line in output(kernvet, command, "--help").strip().splitlines():
            if command != "verify" and line.startswith("  -") and line in of_verify:
                shared.append(f"`{line.split()[0]}`")
            else:
                own.append(line)
        text = "\n".join(own)
        sections.append(f"## {command}\n\n```\n{text}\n```\n")
        if shared:
            sections.append(f"As for `verify`: {', '.join(shared)}.\n")
    return "\n".join(sections)


def catalogue(kernvet: Path) -> str:
    problems = json.loads(output(kernvet, "problems", "--json"))
    return "".join(f"- `{problem['name']}`: {problem['description']}\n" for problem in problems)


def instructions() -> str:
    text = (ROOT / "src/vgpu/ir/opcodes.h").read_text().replace("\\\n", " ")
    rows = re.findall(r'X\(OP_\w+,\s*"([^"]+)",\s*\w+,[^,]+,\s*((?:"[^"]*"\s*)+)\)', text)
    meanings = {name: "".join(re.findall(r'"([^"]*)"', pieces)) for name, pieces in sorted(rows)}
    return "".join(f"- `{name}`: {words.replace('*', '×')}\n" for name, words in meanings.items())


def with_meanings(names: list[str], old: str) -> str:
    """A list item for each name. Items that the code does not name are kept, at the end."""
    items = {item[1]: item[0] for item in re.finditer(r"(?m)^- `(\w+)`.*\n(?:  .*\n)*", old)}
    listed = [items.pop(name, f"- `{name}`: {BLANK}\n") for name in dict.fromkeys(names)]
    return "".join([*listed, *items.values()])


def generate(part: str, old: str, kernvet: Path) -> str:
    match part:
        case "commands":
            return commands(kernvet)
        case "catalogue":
            return catalogue(kernvet)
        case "instructions":
            return instructions()
        case "keys":
            names = names_in("problem/problem.c", r'\{"(\w+)", (?:read_\w+|NULL), ')
        case "checks":
            names = names_in("judge/result/result.h", r'X\(CHECK_\w+, "(\w+)"')
        case "kinds":
            names = names_in("contract/finding.h", r'X\(FINDING_(?!NONE|UNDECIDED)\w+, "(\w+)"')
        case "unchecked":
            names = names_in("judge/result/result.c", r'names\[count\+\+\] = "(\w+)"')
            names += names_in("contract/unchecked.h", r'X\(UNCHECKED_\w+, "(\w+)"')
        case _:
            sys.exit(f"no generated part is named {part}")
    return with_meanings(names, old)


def rewritten(text: str, kernvet: Path) -> str:
    return PART.sub(lambda part: f"{part[1]} -->\n{generate(part[1], part[2], kernvet)}", text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernvet", type=Path, default=ROOT / "build" / "kernvet")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    options = parser.parse_args()
    complaints = []
    for page in sorted((ROOT / "docs" / "reference").glob("*.md")):
        old = page.read_text(encoding="utf-8")
        new = rewritten(old, options.kernvet)
        if new != old and options.check:
            complaints.append(f"{page} is stale: run scripts/manual.py")
        elif new != old:
            page.write_text(new, encoding="utf-8")
        for name in re.findall(rf"(`\w+`): {BLANK}", new):
            complaints.append(f"{page} must say what {name} means")
    for complaint in complaints:
        print(complaint, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
