"""What a worker is started for: src/run/build/python_build.c writes it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Argument(NamedTuple):
    name: str
    role: str
    type: str
    gradient_of: int = 0  # 1 + the argument that it is the gradient of


@dataclass(frozen=True)
class Job:
    settings: dict[str, str]
    source: Path
    use: str  # kernel, reference or oracle
    device: str  # cpu, virtual or cuda
    axes: list[str]
    arguments: list[Argument] = field(default_factory=list)  # come with the step that loads

    @staticmethod
    def read(words: list[str]) -> "Job":
        settings = dict(word.split("=", 1) for word in words)
        return Job(
            settings,
            Path(settings["source"]),
            settings["use"],
            settings["device"],
            settings["axes"].split(),
        )

    @property
    def is_extension(self) -> bool:
        return self.source.suffix in (".cu", ".cuh")

    def path(self, name: str) -> Path | None:
        return Path(self.settings[name]) if name in self.settings else None
