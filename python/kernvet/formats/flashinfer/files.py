"""Reads a definition, and finds its workloads and their recorded tensors by either layout."""

from __future__ import annotations

import array
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernvet.calling import read_source
from kernvet.errors import Faulty

SOURCE = "definition.py"  # the copy of the reference, in a translated problem

_INTEGER_CODES = {"I64": "q", "I32": "i", "I16": "h", "I8": "b", "U8": "B", "BOOL": "B"}


@dataclass(frozen=True)
class Workload:
    axes: dict[str, int]
    inputs: dict[str, dict[str, Any]]

    def kind(self, name: str) -> str:
        return str(self.inputs.get(name, {}).get("type", "random"))


def parse_object(text: str, where: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise Faulty(f"{where} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise Faulty(f"{where} is not a JSON object")
    return value


def member(owner: Any, key: str, kind: type, where: str) -> Any:
    if not isinstance(owner, dict) or not isinstance(owner.get(key), kind):
        word = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}[kind]
        raise Faulty(f"{where} needs '{key}', {word}")
    return owner[key]


def read_definition(path: Path) -> dict[str, Any]:
    definition = parse_object(read_source(path), str(path))
    where = f"the definition {path.name}"
    for key, kind in (("name", str), ("reference", str), ("axes", dict)):
        member(definition, key, kind, where)
    for side in ("inputs", "outputs"):
        for name, tensor in member(definition, side, dict, where).items():
            member(tensor, "dtype", str, f"{name} in {where}")
            for axis in tensor.get("shape") or []:
                if axis not in definition["axes"] and not str(axis).isdigit():
                    raise Faulty(f"the shape of {name} has '{axis}', which is not one of the axes")
    return definition


def _is_there(path: Path) -> bool:
    """Opens it, which makes the cache of translations notice if it appears later."""
    try:
        path.open("rb").close()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False
    return True


def _workload_file(path: Path, name: str) -> Path | None:
    beside = path.with_name("workload.jsonl")
    if path.name == "definition.json" and _is_there(beside):
        return beside
    roots = [folder.parent for folder in path.parents if folder.name == "definitions"]
    files = [
        root / "workloads" / path.parent.relative_to(root / "definitions") / f"{name}.jsonl"
        for root in reversed(roots)
    ]
    files.append(path.with_suffix(".jsonl"))
    return next((file for file in files if _is_there(file)), None)


def read_workloads(path: Path, name: str) -> list[Workload]:
    """A line is a workload in SOL-ExecBench, and a trace that holds one in FlashInfer-Bench."""
    file = _workload_file(path, name)
    workloads = []
    for number, line in enumerate(read_source(file).split("\n") if file else [], 1):
        if line.strip():
            where = f"{file}:{number}"
            record = parse_object(line, where)
            record = record.get("workload", record)
            axes, inputs = (member(record, key, dict, where) for key in ("axes", "inputs"))
            for axis in axes:
                member(axes, axis, int, f"'axes' of {where}")
            for input_name in inputs:
                member(inputs[input_name], "type", str, f"{input_name} at {where}")
            workloads.append(Workload(axes, inputs))
    return workloads


def find_blob(definition: Path, recorded: dict[str, Any]) -> Path | None:
    """Paths start at the data set's root, and SOL-ExecBench's may have folders above that."""
    parts = Path(member(recorded, "path", str, "a safetensors input")).parts
    for start in range(len(parts)):
        for root in definition.resolve().parents:
            blob = root.joinpath(*parts[start:])
            if blob.suffix == ".safetensors" and _is_there(blob):
                return blob
    return None


def read_integers(blob: Path, key: str) -> list[int]:
    with blob.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > blob.stat().st_size:
            raise Faulty(f"{blob} is not a safetensors file; was it fetched from Git LFS?")
        header = parse_object(file.read(length).decode(errors="replace"), f"the header of {blob}")
        entry = member(header, key, dict, str(blob))
        if entry.get("dtype") not in _INTEGER_CODES:
            raise Faulty(f"{key} in {blob} does not hold integers")
        start, end = member(entry, "data_offsets", list, f"{key} in {blob}")
        file.seek(8 + length + start)
        data = file.read(end - start)
    if len(data) < end - start:
        raise Faulty(f"{blob} is cut short")
    return array.array(_INTEGER_CODES[entry["dtype"]], data).tolist()
