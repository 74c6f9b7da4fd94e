"""The pages that are generated are up to date."""

import subprocess
import sys

from support import ROOT, Test


class Documentation(Test):
    def test_the_instruction_table_follows_the_opcode_list(self):
        script = ROOT / "scripts" / "instruction_table.py"
        table = subprocess.run([sys.executable, script], capture_output=True, text=True).stdout
        self.assertEqual(table, (ROOT / "docs" / "instructions.md").read_text())
        opcodes = (ROOT / "src" / "vgpu" / "opcodes.h").read_text()
        self.assertEqual(table.count("\n| `"), opcodes.count("X(OP_"))
