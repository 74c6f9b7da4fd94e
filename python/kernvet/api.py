"""`kernvet verify` as a function."""

import json
import os
import subprocess
from collections.abc import Mapping

from kernvet.program import environment, find_program
from kernvet.result import Result

SHORT_FLAGS = {"include": "-I", "define": "-D"}


class WrongCall(ValueError):
    """The options or the problem are at fault, so there is no verdict."""


def spell(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool | list | dict) else str(value)


def as_flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = SHORT_FLAGS.get(name, "--" + name.replace("_", "-"))
        if name == "backward" and value is False:
            flags.append("--no-backward")
        elif value is None or isinstance(value, bool):
            flags += [flag] if value else []
        elif isinstance(value, Mapping):
            flags += [word for key in value for word in (flag, f"{key}={spell(value[key])}")]
        else:
            values = value if isinstance(value, list | tuple) else [value]
            flags += [word for each in values for word in (flag, str(each))]
    return flags


def verify(
    problem: str | os.PathLike[str], candidate: str | os.PathLike[str], **options: object
) -> Result:
    """Options are flags: `seed=1`, `no_time=True`, `declare={"precision": "tf32"}`."""
    # Flags that followed a `--`, as in the `again:` line, would be taken for files.
    names = [os.fspath(problem), os.fspath(candidate)]
    files = [f"./{name}" if name.startswith("-") else name for name in names]
    command = [find_program(), "verify", *files, *as_flags(options), "--json", "-"]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", env=environment()
    )
    if done.returncode == 2:
        raise WrongCall(done.stderr.strip())
    if not done.stdout:
        raise RuntimeError(done.stderr.strip() or f"kernvet ended with status {done.returncode}")
    return Result.from_json(json.loads(done.stdout), done.stderr)
