"""Problems in other people's formats. Each importer turns one into a problem file of ours.

A problem file states its axes, its arguments and their values. Other formats leave most of that in
PyTorch code, and core/ learns it by running the code. Each of the other packages knows one family
of formats, and imports core/ but none of the rest. translation.py picks one and keeps its result.

An importer is a module with `translate(request) -> Document`. It writes the files that the
document names into `request.folder`, with copies of whatever they need: when they run, the user's
files are out of reach. A candidate can read only the folder of the document's `adapter`.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kernvet.errors import Faulty

# The keys of docs/reference/problem-file.md.
Document = dict[str, Any]


@dataclass(frozen=True)
class Request:
    path: Path
    folder: Path
    sizes: dict[str, str]  # from --set
    dtype: str | None  # f32, f16 or bf16
    mode: Literal["train", "eval"] | None
    # Those that the format states; those that also keep their divisibility; or all.
    shapes: Literal["stated", "similar", "any"]
    report: Callable[[str], None] = lambda doing: None  # for a user who waits

    def settings(self) -> dict[str, Any]:
        """What --set says, as numbers and words."""
        return {name: _read_setting(name, text) for name, text in self.sizes.items()}


def _read_setting(name: str, text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        if text.isidentifier():
            return text
        raise Faulty(f"--set {name}={text}: expected a number or a word") from None
