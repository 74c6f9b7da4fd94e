"""What becomes of the flags that a candidate gives its compilers."""

from __future__ import annotations

import re
from collections.abc import Iterator

# The target and the form of the device code are ours to choose. Each of these takes a value.
TARGET = re.compile(
    r"(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code|-Xfatbin|-ccbin"
    r"|--compiler-bindir|--compress-mode|-rdc|--relocatable-device-code|--?std|-t|--threads"
    r"|--?cudart)(=.*)?"
)
FORWARDING = re.compile(r"-X[a-z]+|--[a-z]+-options")
DROPPED = re.compile(r"-G|--device-debug|-lineinfo|--generate-line-info|--?std=.*")
INCLUDING = re.compile(r"(?:-I|-isystem|--include-path|--system-include)=?(.*)", re.DOTALL)


def without_target(flags: list[str]) -> Iterator[str]:
    words = iter(flags)
    for word in words:
        if found := TARGET.fullmatch(word):
            if not found[2]:
                next(words, None)
        elif FORWARDING.fullmatch(word):
            yield from (word, next(words, ""))
        elif not DROPPED.fullmatch(word):
            yield word


def for_architecture(number: int) -> list[str]:
    target = f"compute_{number}{'a' if number >= 90 else ''}"
    return ["-gencode", f"arch={target},code={target}", "-lineinfo", "--no-compress"]


def standard(flags: list[str], least: str) -> str:
    """The newest C++ that the flags or the flag `least` ask for."""
    years = re.findall(r"-std[= ](?:c|gnu)\+\+([12]\d)\b", " ".join([*flags, least]))
    return f"-std=c++{max(years)}"


def part_folders(flags: list[str]) -> tuple[list[str], list[str]]:
    """The other flags, and the folders of headers that these name."""
    others: list[str] = []
    folders: list[str] = []
    words = iter(flags)
    for word in words:
        if found := INCLUDING.fullmatch(word):
            folders.append(found[1] or next(words, ""))
        elif FORWARDING.fullmatch(word):
            others += [word, next(words, "")]
        else:
            others.append(word)
    return others, folders
