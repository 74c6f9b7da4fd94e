"""Prints the virtual GPU's opcodes as a table, for scripts/manual.py."""

import re
from pathlib import Path

OPCODES = Path(__file__).resolve().parent.parent / "src" / "vgpu" / "ir" / "opcodes.h"

HEADING = """\
# PTX instructions

The virtual GPU runs these. Any other instruction, or a modifier that it does not know, makes the
verdict undecided if it is reached. `scripts/instruction_table.py` writes this page.

| instruction | meaning |
|---|---|"""


def main() -> None:
    text = OPCODES.read_text().replace("\\\n", " ")
    rows = re.findall(r'X\(OP_\w+,\s*"([^"]+)",\s*\w+,[^,]+,\s*((?:"[^"]*"\s*)+)\)', text)
    print(HEADING)
    for mnemonic, pieces in sorted(rows):
        meaning = "".join(re.findall(r'"([^"]*)"', pieces))
        print(f"| `{mnemonic}` | {meaning.replace('*', '×')} |")


if __name__ == "__main__":
    main()
