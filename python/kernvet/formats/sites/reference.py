"""The reference and `prepare` of a translated problem, as the worker calls them."""

from __future__ import annotations

import functools
from typing import Any

import torch

from kernvet.calling import Call, Run, Staged
from kernvet.errors import Faulty
from kernvet.formats.core import structures
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.sites import block_scaled
from kernvet.formats.sites.adapter import Facts
from kernvet.formats.sites.leetgpu import LeetGPU
from kernvet.formats.sites.tensara import Tensara


def _has_nonfinite(call: Call) -> bool:
    inputs = [call.values[name] for name, role in call.roles.items() if role in ("in", "inout")]
    return any(tensor.is_floating_point() and not tensor.isfinite().all() for tensor in inputs)


def _leave_undefined(call: Call) -> None:
    """NaN makes the judge count the case as void."""
    for name, role in call.roles.items():
        if role in ("out", "zeroed", "inout"):
            call.values[name].fill_(torch.nan if call.values[name].is_floating_point() else 0)


def _reference(facts: Facts, kind: type[LeetGPU | Tensara]) -> Staged:
    opened = functools.cache(
        functools.partial(kind, facts.folder / "definition.py", facts.folder / "base.py")
    )
    narrow = [name for name, each in facts.data["types"].items() if each in ("f32", "f16", "bf16")]

    def stage(call: Call) -> Run:
        arguments = facts.arguments(call)
        wide = any(call.values[name].dtype == torch.float64 for name in narrow)
        site: Any = opened(wide, call.device)

        def run() -> None:
            try:
                with default_dtype(torch.float64 if wide else torch.float32):
                    returned = site.evaluate(arguments)
            except Exception as error:
                if not isinstance(error, torch.linalg.LinAlgError) and not _has_nonfinite(call):
                    raise
                return _leave_undefined(call)
            for name, tensor in returned.items():
                if tensor.numel() != arguments[name].numel():
                    raise Faulty(f"{name} has the shape {list(tensor.shape)}, against its rule")
                arguments[name].copy_(tensor.reshape(arguments[name].shape))

        return run

    return Staged(stage)


def _prepare(facts: Facts) -> Staged:
    def stage(call: Call) -> Run:
        def run() -> None:
            arguments, numbers = facts.arguments(call), facts.numbers(call)
            for name, promised in facts.data["structures"].items():
                tensor = arguments[name]
                tensor = (
                    tensor.nan_to_num(0, 1, -1) if tensor.is_floating_point() else tensor.long()
                )
                arguments[name].copy_(structures.impose(promised, tensor, numbers))

        return run

    return Staged(stage)


def functions(shim: str) -> dict[str, Staged]:
    facts = Facts(shim)
    if facts.data["site"] == block_scaled.TITLE:
        return block_scaled.functions(facts.data["name"])
    kind = LeetGPU if facts.data["site"] == LeetGPU.title else Tensara
    return {kind.entry: _reference(facts, kind), "prepare": _prepare(facts)}
