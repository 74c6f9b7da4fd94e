"""From the probes of a task to its arguments."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import torch

from kernvet.errors import Unsupported
from kernvet.formats.gpumode.fit import fit
from kernvet.formats.gpumode.nest import Place, dtype_name
from kernvet.formats.gpumode.probes import Probe
from kernvet.formats.stated.document import VARIANT, fresh_name, type_of
from kernvet.formats.stated.origins import describe_values
from kernvet.formats.stated.rankless import sizes_text


def unpacked_names(source: str) -> list[str]:
    """The names in a line `a, b, c = data` of ref_kernel."""
    for function in ast.parse(source).body:
        if isinstance(function, ast.FunctionDef) and function.name == "ref_kernel":
            parameters = [parameter.arg for parameter in function.args.args]
            for node in ast.walk(function):
                if isinstance(node, ast.Assign) and ast.unparse(node.value) in parameters:
                    return [ast.unparse(name) for name in getattr(node.targets[0], "elts", [])]
    return []


class Arguments:
    """`probes` all have the same nesting. `examples` has one of them for each variant."""

    def __init__(self, probes: list[Probe], examples: list[Probe], keys: list[str]) -> None:
        self._probes = probes
        self._examples = examples
        self._keys = keys
        self._taken = {*keys, VARIANT}
        self.lines: list[str] = []
        self.leaves: list[dict[str, Any]] = []
        self.results: list[dict[str, Any]] = []
        self.input_extents: list[list[str]] = []

    def _fit(self, probes: list[Probe], sizes: Sequence[int]) -> str | None:
        return fit([{key: probe.case[key] for key in self._keys} for probe in probes], sizes)

    def _extents(self, name: str, probes: list[Probe], tensors: list[Any]) -> list[str]:
        if len({tensor.dim() for tensor in tensors}) > 1:
            raise Unsupported(f"the rank of {name} differs between the cases")
        extents = []
        for sizes in zip(*(tensor.shape for tensor in tensors), strict=True):
            extent = self._fit(probes, sizes)
            if extent is None:
                raise Unsupported(f"no simple formula of the case's keys gives the shape of {name}")
            extents.append(extent)
        return extents

    def _strides(self, name: str, tensors: list[Any], extents: list[str]) -> str:
        if all(tensor.is_contiguous() for tensor in tensors):
            return ""
        widest = max(tensors, key=lambda tensor: min(tensor.shape))
        order = sorted(range(widest.dim()), key=lambda i: -widest.stride(i))
        if not all(tensor.permute(order).is_contiguous() for tensor in tensors):
            raise Unsupported(f"{name} is neither dense nor a transpose of a dense tensor")
        strides = [
            " * ".join(f"({extents[j]})" for j in order[order.index(i) + 1 :]) or "1"
            for i in range(len(order))
        ]
        return f" strides [{', '.join(strides)}]"

    def _values(self, index: int) -> str | None:
        seen = [probe.origins[index] for probe in self._probes]
        origins = [origin for origin in seen if origin and origin.kind == "integers"]
        if len(origins) < len(seen):
            return describe_values(seen)
        if self._probes[0].leaves[index].is_floating_point():
            return None  # whole numbers in a float type, which `within` cannot promise
        low = self._fit(self._probes, [int(origin.first) for origin in origins])
        high = self._fit(self._probes, [int(origin.second) for origin in origins])
        return f" within [{low}, {high}]" if low and high else None

    def _role(self, index: int) -> tuple[str, bool]:
        """Also whether it arrives as zeros.

        The site judges only what is returned, so a buffer that is passed for it is scratch.
        """
        kinds = {origin and origin.kind for origin in (p.origins[index] for p in self._probes)}
        first = self._probes[0]
        written = any(index in probe.written for probe in self._probes)
        if kinds == {"empty"}:
            return "scratch", False
        like_result = any(first.leaves[index].shape == result.shape for result in first.results)
        if kinds == {"zeros"} and (written or like_result):
            return "scratch", True
        return "inout" if written else "in", False

    def _add_tensor(self, index: int, name: str) -> None:
        tensors = [probe.leaves[index] for probe in self._probes]
        floats = {dtype_name(tensor) for tensor in tensors if tensor.is_floating_point()}
        dtypes = floats or {dtype_name(tensor) for tensor in tensors}
        if len(dtypes) > 1:
            raise Unsupported(f"{name} is {' or '.join(sorted(dtypes))}, depending on the case")
        dtype = dtypes.pop()
        extents = self._extents(name, self._probes, tensors)
        role, zeroed = self._role(index)
        values = "" if role == "scratch" else self._values(index)
        self.lines.append(
            f"{role} {type_of(dtype, name)} {name}{sizes_text(extents)}"
            f"{self._strides(name, tensors, extents)}{values or ''}"
        )
        self.input_extents += [] if role == "scratch" else [extents]
        self.leaves.append(
            {
                "argument": name,
                "dtypes": [dtype_name(example.leaves[index]) for example in self._examples],
                "zeroed": zeroed,
                "rankless": not extents,
                "generated": values is None,
            }
        )

    def _add_plain(self, index: int, name: str) -> None:
        values = [probe.leaves[index] for probe in self._probes]
        size = self._fit(self._probes, values) if all(type(x) is int for x in values) else None
        if size:
            self.leaves.append({"size": size})
            return
        chosen = [example.leaves[index] for example in self._examples]
        if any(value not in chosen for value in values):
            raise Unsupported(f"the number {name} is neither fixed nor a size")
        self.leaves.append({"values": chosen})

    def _name(self, place: Place, names: list[str]) -> str:
        first, *rest = place or ("data",)
        if isinstance(first, int):
            first = names[first] if first < len(names) else f"data{first}"
        return fresh_name("_".join(map(str, [first, *rest])), self._taken)

    def add_data(self, names: list[str]) -> None:
        for index, place in enumerate(self._probes[0].places):
            name = self._name(place, names)
            is_tensor = {isinstance(probe.leaves[index], torch.Tensor) for probe in self._probes}
            if len(is_tensor) > 1:
                raise Unsupported(f"{name} is a tensor only in some cases")
            (self._add_tensor if is_tensor.pop() else self._add_plain)(index, name)

    def add_results(self) -> None:
        probes = [probe for probe in self._probes if probe.results]
        first = probes[0]
        floats = [first.leaves[i] for i in first.origins if first.leaves[i].is_floating_point()]
        for index, result in enumerate(first.results):
            name = fresh_name(f"result{index if len(first.results) > 1 else ''}", self._taken)
            extents = self._extents(name, probes, [probe.results[index] for probe in probes])
            # A reference that answers in f64 for its own accuracy does not ask that of a kernel.
            widest = max(floats, key=lambda tensor: tensor.element_size(), default=result)
            dtype = dtype_name(widest if result.dtype == torch.float64 else result)
            self.lines.append(f"out {type_of(dtype, name)} {name}{sizes_text(extents)}")
            self.results.append(
                {
                    "argument": name,
                    "dtype": dtype,
                    "also": dtype_name(result),
                    "rankless": not extents,
                }
            )
