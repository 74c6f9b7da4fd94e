"""Makes an argument of each tensor in a task's `data` and in its result."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import torch

from kernvet import quantised
from kernvet.errors import Unsupported
from kernvet.formats.core.arguments import Argument, Signature, dtype_name, memory_order, type_of
from kernvet.formats.core.axes import VARIANT
from kernvet.formats.core.expressions import product
from kernvet.formats.core.fitting import fit
from kernvet.formats.core.values import Values, plain_values
from kernvet.formats.gpumode.nest import Place
from kernvet.formats.gpumode.runs import Run


def unpacked_names(source: str) -> list[str]:
    """The names in a line `a, b, c = data` of ref_kernel."""
    for function in ast.parse(source).body:
        if isinstance(function, ast.FunctionDef) and function.name == "ref_kernel":
            parameters = [parameter.arg for parameter in function.args.args]
            for node in ast.walk(function):
                if isinstance(node, ast.Assign) and ast.unparse(node.value) in parameters:
                    return [ast.unparse(name) for name in getattr(node.targets[0], "elts", [])]
    return []


def _by_value(tensor: Any) -> Any:
    """A layout whose extents count values, where PyTorch's count pairs of them."""
    if not quantised.is_packed(tensor.dtype):
        return tensor
    axis = quantised.packed_axis(tensor)
    shape = [2 * size if i == axis else size for i, size in enumerate(tensor.shape)]
    strides = [1 if i == axis else 2 * step for i, step in enumerate(tensor.stride())]
    return torch.empty_strided(shape, strides, dtype=tensor.dtype, device="meta")


class Flattener:
    """`runs` all have the same nesting. `examples` has one of them for each variant."""

    def __init__(self, runs: list[Run], examples: list[Run], keys: list[str]) -> None:
        self._runs = runs
        self._examples = examples
        self._keys = keys
        self.signature = Signature([*keys, VARIANT])
        self.leaves: list[dict[str, Any]] = []
        self.results: list[dict[str, Any]] = []

    def _fit(self, runs: list[Run], sizes: Sequence[int]) -> str | None:
        return fit([run.case for run in runs], sizes, self._keys)

    def _extents(self, name: str, runs: list[Run], tensors: list[Any]) -> list[str]:
        if len({tensor.dim() for tensor in tensors}) > 1:
            raise Unsupported(f"the rank of {name} differs between the cases")
        extents = []
        for sizes in zip(*(tensor.shape for tensor in tensors), strict=True):
            extent = self._fit(runs, sizes)
            if extent is None:
                raise Unsupported(f"no simple formula of the case's keys gives the shape of {name}")
            extents.append(extent)
        return extents

    def _strides(self, name: str, tensors: list[Any], extents: list[str]) -> list[str] | None:
        # With no strides, the values that share a byte would be taken to lie along the last axis.
        pairs_elsewhere = quantised.is_packed(tensors[0].dtype) and tensors[0].shape[-1] == 1
        if all(tensor.is_contiguous() for tensor in tensors) and not pairs_elsewhere:
            return None
        order = memory_order(max(tensors, key=lambda tensor: min(tensor.shape)))
        if not all(tensor.permute(order).is_contiguous() for tensor in tensors):
            raise Unsupported(f"{name} is neither dense nor a transpose of a dense tensor")
        return [product(extents[j] for j in order[order.index(i) + 1 :]) for i in range(len(order))]

    def _values(self, index: int) -> Values:
        seen = [run.origins[index] for run in self._runs]
        origins = [origin for origin in seen if origin and origin.kind == "integers"]
        if len(origins) < len(seen):
            return plain_values(seen)
        if self._runs[0].leaves[index].is_floating_point():
            return Values(
                generated=True
            )  # whole numbers in a float type, which `within` cannot promise
        low = self._fit(self._runs, [int(origin.first) for origin in origins])
        high = self._fit(self._runs, [int(origin.second) for origin in origins])
        return Values(within=(low, high)) if low and high else Values(generated=True)

    def _role(self, index: int) -> tuple[str, bool]:
        """Also whether it arrives as zeros.

        The site judges only what is returned, so a buffer that is passed for it is scratch.
        """
        kinds = {run.blanks[index] for run in self._runs if run.results}
        first = self._runs[0]
        written = any(index in run.written for run in self._runs)
        if kinds == {"empty"}:
            return "scratch", False
        like_result = any(first.leaves[index].shape == result.shape for result in first.results)
        if kinds == {"zeros"} and (written or like_result):
            return "scratch", True
        return "inout" if written else "in", False

    def _add_tensor(self, index: int, name: str) -> None:
        tensors = [_by_value(run.leaves[index]) for run in self._runs]
        floats = {dtype_name(tensor.dtype) for tensor in tensors if tensor.is_floating_point()}
        dtypes = floats or {dtype_name(tensor.dtype) for tensor in tensors}
        if len(dtypes) > 1:
            raise Unsupported(f"{name} is {' or '.join(sorted(dtypes))}, depending on the case")
        dtype = dtypes.pop()
        extents = self._extents(name, self._runs, tensors)
        role, zeroed = self._role(index)
        values = Values() if role == "scratch" else self._values(index)
        strides = self._strides(name, tensors, extents)
        name = self.signature.add(
            Argument(role, type_of(dtype, name), name, extents, values, strides)
        )
        self.leaves.append(
            {
                "argument": name,
                "dtypes": [dtype_name(example.leaves[index].dtype) for example in self._examples],
                "zeroed": zeroed,
                "rankless": not extents,
                "generated": values.generated,
            }
        )

    def _add_plain(self, index: int, name: str) -> None:
        values = [run.leaves[index] for run in self._runs]
        size = self._fit(self._runs, values) if all(type(x) is int for x in values) else None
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
        return "_".join(map(str, [first, *rest]))

    def add_data(self, names: list[str]) -> None:
        for index, place in enumerate(self._runs[0].places):
            name = self._name(place, names)
            is_tensor = {isinstance(run.leaves[index], torch.Tensor) for run in self._runs}
            if len(is_tensor) > 1:
                raise Unsupported(f"{name} is a tensor only in some cases")
            (self._add_tensor if is_tensor.pop() else self._add_plain)(index, name)

    def add_results(self) -> None:
        runs = [run for run in self._runs if run.results]
        first = runs[0]
        floats = [first.leaves[i] for i in first.origins if first.leaves[i].is_floating_point()]
        for index, result in enumerate(first.results):
            name = f"result{index if len(first.results) > 1 else ''}"
            extents = self._extents(name, runs, [_by_value(run.results[index]) for run in runs])
            # A reference that answers in f64 for its own accuracy does not ask that of a kernel.
            widest = max(floats, key=lambda tensor: tensor.element_size(), default=result)
            dtype = dtype_name(widest.dtype if result.dtype == torch.float64 else result.dtype)
            name = self.signature.add(Argument("out", type_of(dtype, name), name, extents))
            self.results.append(
                {
                    "argument": name,
                    "dtype": dtype,
                    "also": dtype_name(result.dtype),
                    "rankless": not extents,
                }
            )
