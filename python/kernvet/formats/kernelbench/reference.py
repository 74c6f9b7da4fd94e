"""The routines of a translated problem: its reference, generator and `prepare`."""

from __future__ import annotations

import contextlib
import copy
import functools
import warnings
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import Call, Run, Staged, Tape
from kernvet.containers import cloned, leaves, tensors_in
from kernvet.formats.core import structures
from kernvet.formats.core.document import PUBLIC
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.kernelbench.construction import OwnBuilder
from kernvet.formats.kernelbench.layout import Problem
from kernvet.formats.kernelbench.overriding import InDouble, OnDevice, reseeded
from kernvet.formats.kernelbench.sample import construct, slots_of
from kernvet.rounding import Noise, Rounding

KEPT_MODELS = 4


class Original:
    """The problem's own model at one shape, and on one device. Its floats take `dtype`, if any."""

    def __init__(
        self, problem: Problem, builder: OwnBuilder, sizes: dict[str, int], device: str, dtype: Any
    ) -> None:
        self.problem = problem
        with OnDevice(device):
            self.namespace = problem.program.run(sizes)
            self.model = builder.build(lambda: construct(self.namespace["Model"], self.namespace))
        self.model.train(problem.layout.training)
        self._slots = list(slots_of(self.model))
        paths = {slot.path: id(slot.get()) for slot in self._slots}
        bindings = {paths[str(binding.place)]: binding for binding in problem.layout.state}
        self._bindings = [bindings.get(id(slot.get())) for slot in self._slots]
        self._trained = [s for s in self._slots if s.kind == "parameter" and s.get().requires_grad]
        self._initial: list[Any] = [
            None if binding else _moved(slot.get(), device, dtype)
            for slot, binding in zip(self._slots, self._bindings, strict=True)
        ]

    def bind(self, call: Call) -> Any:
        """The model, with this call's parameters and no trace of earlier calls."""
        for slot, binding, initial in zip(self._slots, self._bindings, self._initial, strict=True):
            slot.set(binding.own_view(call) if binding else initial.clone())
        if call.tape:
            self._offer_parameters(call.tape)
        if call.device == "cpu":
            return self.model
        # The calls of a timed volley are all staged before any runs.
        return copy.deepcopy(self.model, {id(slot.get()): slot.get() for slot in self._slots})

    def _offer_parameters(self, tape: Tape) -> None:
        trained = set(map(id, self._trained))
        holders: dict[str, list[Any]] = {}
        for slot, binding in zip(self._slots, self._bindings, strict=True):
            if binding and binding.name in tape.leaves:
                found = holders.setdefault(binding.name, [])
                found += [slot.get().requires_grad_()] if id(slot) in trained else []
        for name, tensors in holders.items():
            tape.find_in_model(name, tensors)


def _moved(tensor: Any, device: str, dtype: Any) -> Any:
    return tensor.detach().to(device, dtype if tensor.is_floating_point() else None)


class Originals:
    """Keeps the models of the last few shapes, since a shape is mostly run many times in a row."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        builder = OwnBuilder([str(binding.place) for binding in problem.layout.state])
        self._build = functools.lru_cache(KEPT_MODELS)(
            lambda sizes, device, dtype: Original(problem, builder, dict(sizes), device, dtype)
        )

    def at(self, call: Call) -> Original:
        own = self._problem.layout.dtype
        dtype = torch.float64 if _is_wide() else own and getattr(torch, own)
        return self._build(tuple(self._problem.sizes(call.axes).items()), call.device, dtype)


def _is_wide() -> bool:
    """The worker widens a reference, but not its twin or a baseline."""
    return bool(torch.get_default_dtype() == torch.float64)


def _with_plain_nans(output: Any) -> Any:
    """A processor's cast to bf16 gives a NaN with every bit set, which looks like poison."""
    if output.dtype != torch.bfloat16 or not output.is_cpu:
        return output
    return output.masked_fill(output.isnan(), torch.nan)


def as_buffers(result: Any) -> Any:
    """A buffer has at least one dimension."""
    outputs = [output if output.dim() else output.view(1) for output in tensors_in(result)]
    outputs = list(map(_with_plain_nans, outputs))
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


class Routines:
    def __init__(self, shim: str) -> None:
        self._problem = Problem(shim, Path(shim).with_name(PUBLIC))
        self._layout = self._problem.layout
        self._originals = Originals(self._problem)
        self._noise = Noise()

    def _forward(self, call: Call) -> Run:
        original = self._originals.at(call)
        model = original.bind(call)
        inputs = self._problem.inputs(call, original.namespace)
        if self._layout.changes_inputs:
            inputs = cloned(inputs)

        # A baseline on a GPU is timed, so it runs as it is.
        placed = OnDevice("cpu") if call.device == "cpu" else contextlib.nullcontext()
        typed = InDouble() if _is_wide() else contextlib.nullcontext()

        def run() -> object:
            with torch.set_grad_enabled(bool(call.tape)), placed, typed:
                return model(*inputs)

        return run

    def solve(self, call: Call) -> Run:
        forward = self._forward(call)

        def run() -> object:
            rounding = Rounding(call.jitter, self._noise, self._layout.is_narrow)
            with rounding if call.jitter else contextlib.nullcontext():
                return as_buffers(forward())

        return run

    def _make(self, call: Call) -> dict[int | str, Any]:
        """What the problem's own code draws, by the places of bindings."""
        seed = call.values["seed"]
        with default_dtype(torch.float32), OnDevice("cpu"), reseeded(seed):
            namespace = self._problem.program.run(self._problem.sizes(call.axes))
            made: dict[int | str, Any] = dict(enumerate(leaves(namespace["get_inputs"]())))
            if any(binding.generated for binding in self._layout.state):
                model = construct(namespace["Model"], namespace, seed ^ 1)  # unlike the inputs
                made |= {slot.path: slot.get() for slot in slots_of(model)}
        return made

    def generate(self, call: Call) -> Run:
        def run() -> None:
            made = self._make(call)
            for binding in self._layout.inputs + self._layout.state:
                if binding.generated:
                    binding.store(call, made[binding.place])

        return run

    def prepare(self, call: Call) -> Run:
        def run() -> None:
            for binding in self._layout.inputs + self._layout.state:
                if binding.structures:
                    values = binding.view(call)
                    values.copy_(structures.impose(binding.structures, values, call.axes))

        return run


def functions(shim: str) -> dict[str, Staged]:
    warnings.simplefilter("ignore")  # some models provoke one on every call
    own = Routines(shim)
    return {name: Staged(getattr(own, name)) for name in ("solve", "generate", "prepare")}
