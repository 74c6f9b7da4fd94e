"""Problems in other people's formats. Each importer turns one into a problem file of ours.

An importer is a module here with `translate(request) -> Document`. It writes the files that the
document names into `request.folder`, with copies of whatever they need: when they run, the user's
files are out of reach. A candidate can read only the folder of the document's `adapter`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# The keys of docs/problem-file.md.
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
