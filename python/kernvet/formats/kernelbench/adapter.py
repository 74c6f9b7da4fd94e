"""Calls a KernelBench candidate: its `ModelNew`, or whatever --call says."""

from __future__ import annotations

import ast
import ctypes
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from kernvet import virtual
from kernvet.calling import (
    Call,
    Candidate,
    Run,
    Stage,
    Tape,
    compile_call,
    load_module,
    read_source,
    variants,
)
from kernvet.containers import holds_tensors, tensors_in
from kernvet.errors import Faulty
from kernvet.formats.core.arguments import as_buffer
from kernvet.formats.kernelbench.construction import CandidateBuilder
from kernvet.formats.kernelbench.layout import Problem
from kernvet.formats.kernelbench.reference import Originals
from kernvet.formats.kernelbench.sample import Slot, construct, slots_of
from kernvet.formats.kernelbench.weights import Route, awaits_loading

Built = tuple[Any, dict[str, Route]]  # a model, and where its weights went


def loader(shim: str) -> Callable[[Candidate], Stage]:
    def load(candidate: Candidate) -> Stage:
        loaded = Loaded(Problem(shim, Path(shim).parent), candidate.source)
        if candidate.call:
            return Expression(loaded, candidate.call).stage
        return Rewrite(loaded, loaded.model_class(candidate.entry)).stage

    return load


class Loaded:
    """The candidate's module. As in the benchmark, it starts with the problem's globals."""

    def __init__(self, problem: Problem, source: Path) -> None:
        self.problem = problem
        self.namespace = problem.program.run({})
        self._sizes: dict[str, int] = {}
        self.module = load_module(source, "candidate", self.namespace)
        self._own = _names_defined(ast.parse(read_source(source)))

    def model_class(self, entry: str) -> Any:
        for name in (entry, "ModelNew", "Model"):
            found = vars(self.module).get(name)
            if isinstance(found, type) and found is not self.namespace.get(name):
                return found
        raise Faulty(
            "it defines no class ModelNew; for a function, say how it is called, as in "
            "--call 'kernel_function(x, model.weight)'"
        )

    def resize(self, axes: dict[str, int]) -> None:
        """The problem's globals follow the shape, but those that the candidate sets are its own."""
        sizes = self.problem.sizes(axes)
        if sizes != self._sizes:
            self._sizes = sizes
            # Classes stay as they are, since the candidate may have derived its own from them.
            for name, value in self.problem.program.run(sizes).items():
                if isinstance(value, int | float | tuple | list | dict | torch.Tensor):
                    self.namespace[name] = value
                    if name not in self._own:
                        setattr(self.module, name, value)

    def returned(self, result: Any) -> Any:
        """A buffer has at least one dimension. The worker checks all else about the result."""
        bindings = self.problem.layout.outputs
        outputs = tensors_in(result) if holds_tensors(result) else []
        outputs = outputs if len(outputs) == len(bindings) else [result]
        for place, binding in enumerate(bindings[: len(outputs)]):
            if binding.order == []:
                outputs[place] = as_buffer(outputs[place], binding.name)
        return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _names_defined(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(_names_defined, ast.iter_child_nodes(node)))


class Expression:
    """--call, with the inputs and the problem's own `model` in scope."""

    def __init__(self, loaded: Loaded, text: str) -> None:
        self._loaded = loaded
        self._evaluate = compile_call(text)
        self._originals = Originals(loaded.problem)

    def stage(self, call: Call) -> Run:
        loaded = self._loaded
        loaded.resize(call.axes)
        inputs = loaded.problem.inputs(call, loaded.namespace)
        scope = vars(loaded.module) | {"model": self._originals.at(call).bind(call)}
        scope |= {"inputs": inputs} | dict(
            zip(loaded.problem.layout.input_names, inputs, strict=True)
        )

        def run() -> object:
            with torch.set_grad_enabled(bool(call.tape)):
                return loaded.returned(self._evaluate(scope))

        return run


class Rewrite:
    """A model lasts for as long as its shape and weights stay the same.

    It may keep what it made of its weights the first time, so new ones need a new model. But what
    it keeps of its inputs, such as a graph or a result, shows only when it is called again.
    """

    def __init__(self, loaded: Loaded, model_class: Any) -> None:
        self._loaded = loaded
        self._layout = loaded.problem.layout
        namespace = loaded.namespace
        self._builder = CandidateBuilder(
            lambda: construct(namespace["Model"], namespace),
            lambda: construct(model_class, namespace),
            [str(binding.place) for binding in self._layout.state],
        )
        self._wants_floats: bool | None = None  # until a call has worked
        self._kept: dict[object, Built] = {}  # one at most, by what it was built for

    def stage(self, call: Call) -> Run:
        self._loaded.resize(call.axes)
        buffers = {str(each.place): each.own_view(call) for each in self._layout.state}
        with torch.no_grad():
            model, routes = self._model_for(call, buffers)
        inputs = self._loaded.problem.inputs(call, self._loaded.namespace)
        slots = {slot.path: slot for slot in slots_of(model)}
        if call.tape:
            self._offer_parameters(call.tape, slots, routes)
        updated = [
            (buffers[str(binding.place)], slots[holder])
            for binding in self._layout.state
            if call.roles[binding.name] == "inout" and binding.place in routes
            for holder in routes[str(binding.place)].holders[:1]
        ]
        # The constructor read these before the virtual GPU began to watch.
        loads = awaits_loading(model)
        unseen = [buffers[path] for path, route in routes.items() if route.derived or loads]
        unseen += [each.view(call) for each in self._layout.state if each.is_private]
        unseen = unseen if call.device == "cuda" and not _has_real_gpu() else []

        def run() -> object:
            with torch.no_grad():
                for buffer in unseen:
                    (buffer.view(torch.uint8) if buffer.element_size() == 1 else buffer).sum()
                with torch.set_grad_enabled(bool(call.tape)):
                    result = self._forward(model, inputs)
                for buffer, slot in updated:
                    if slot.get().data_ptr() != buffer.data_ptr():
                        buffer.copy_(slot.get().reshape(buffer.shape))
            return self._loaded.returned(result)

        return run

    def _offer_parameters(
        self, tape: Tape, slots: dict[str, Slot], routes: dict[str, Route]
    ) -> None:
        """One that the constructor transposes or folds has a gradient that we cannot place."""
        for binding in self._layout.state:
            route = routes.get(str(binding.place))
            holders = [slots[path].get() for path in route.holders] if route else []
            if not route or any(holder.requires_grad for holder in holders) or not route.derived:
                tape.find_in_model(binding.name, holders)

    def _model_for(self, call: Call, buffers: dict[str, Any]) -> Built:
        # After a sample, a kept tensor holds values of an earlier call that no block has replaced.
        if self._layout.changes_itself or virtual.is_sampling():
            return self._model(call, buffers)
        weights = [(buffer.data_ptr(), _digest(buffer)) for buffer in buffers.values()]
        purpose = *call.axes.values(), variants.wanted, *weights
        if purpose not in self._kept:
            self._kept.clear()  # gives its memory back first
            self._kept[purpose] = self._model(call, buffers)
        return self._kept[purpose]

    def _model(self, call: Call, buffers: dict[str, Any]) -> Built:
        if self._builder.wants_rehearsal(buffers):
            self._loaded.resize(self._layout.small_sizes)
            self._builder.rehearse()
            self._loaded.resize(call.axes)
        model, plan = self._builder.build(tuple(call.axes.values()), buffers)
        dtype = self._layout.dtype and getattr(torch, self._layout.dtype)
        model.to(device=call.device, dtype=dtype)
        if awaits_loading(model):
            model.load_state_dict(model.state_dict(), strict=False)
        return model if self._layout.training else model.eval(), plan.routes

    def _forward(self, model: Any, inputs: list[Any]) -> Any:
        """The benchmark casts masks and labels to floats, and some candidates take nothing else."""
        if self._wants_floats is not None or not any(map(_is_integer_tensor, inputs)):
            return model(*(self._as_floats(inputs) if self._wants_floats else inputs))
        try:
            result = model(*inputs)
            self._wants_floats = False
        except Exception as error:
            try:
                result = model(*self._as_floats(inputs))
            except Exception:
                raise error from None
            self._wants_floats = True
        return result

    def _as_floats(self, inputs: list[Any]) -> list[Any]:
        dtype = getattr(torch, self._layout.dtype or "float32")
        return [value.to(dtype) if _is_integer_tensor(value) else value for value in inputs]


def _digest(buffer: Any) -> int:
    copy = buffer.cpu().contiguous()
    return zlib.crc32((ctypes.c_char * copy.nbytes).from_address(copy.data_ptr()))


def _is_integer_tensor(value: Any) -> bool:
    return bool(torch.is_tensor(value) and not value.is_floating_point())


def _has_real_gpu() -> bool:
    return bool(torch._C._has_cuda)
