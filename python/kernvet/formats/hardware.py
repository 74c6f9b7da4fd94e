"""The GPU that a peer's problem is set for, as the name of one that the virtual GPU stands for."""

import re
from pathlib import Path

from kernvet.calling import read_source

ARCHITECTURES = {
    r"RTX.?PRO.?6000|RTX.?50[89]0": "sm_120",
    r"G?B200": "sm_100",
    r"H[12]00": "sm_90",
    r"L4(0S)?\b|RTX.?4090": "sm_89",
    r"A100": "sm_80",
}
# The key's value, on the same line or as a list below it, if that has just one item.
ONLY_NAMED = re.compile(
    r"^(?:hardware|gpus):[\s\[\"'-]*(\w[^\n,\]#]*)(?![^\n,\]#])(?!,|[^\n]*\n\s*- )", re.MULTILINE
)


def named_architecture(path: Path) -> str | None:
    """GPU MODE names it in the task itself, and kernelbench.com in a file beside the reference."""
    beside = path.with_name("problem.yaml") if path.suffix == ".py" else path
    found = ONLY_NAMED.search(read_source(beside)) if beside.is_file() else None
    for pattern, architecture in ARCHITECTURES.items():
        if found and re.search(pattern, found[1], re.IGNORECASE):
            return architecture
    return None
