"""Calls code with autograd on, for a backward problem: see src/problem/backward.h.

The code is staged and run as ever, with the arguments that it knows. Its inputs are leaves of
autograd's graph, though, and afterwards the judge's `grad_` inputs are sent back through that.
"""

from __future__ import annotations

import contextlib
import dis
import enum
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import FrameType
from typing import Any

import torch

from kernvet.calling import Call, Stage, Tape
from kernvet.rounding import Noise, Rounding
from kernvet.worker import results
from kernvet.worker.job import Argument
from kernvet.worker.memory import Copies

FLOATS = ("f64", "f32", "f16", "bf16")


class Backward(enum.IntEnum):
    """As in src/contract/gradients.h."""

    ABSENT, LIBRARY, RAISES, EMPTY, OWN, UNKNOWN = range(6)


@dataclass
class Report:
    kind: Backward
    linked: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)


def send_back(outputs: list[Any], gradients: list[Any]) -> None:
    """As torch.autograd.backward, whose check of shapes takes a second to import SymPy."""
    if outputs:
        torch.autograd.Variable._execution_engine.run_backward(
            tuple(outputs), tuple(gradients), False, False, (), True, True
        )


class Pass:
    """One call under autograd. `copies` keeps the code off the judge's buffers, if it is given."""

    def __init__(self, stage: Stage, call: Call, wanted: list[str], copies: Copies | None) -> None:
        self._roles = call.roles
        self._copies = copies
        self._values = {
            name: value.detach() if torch.is_tensor(value) else value
            for name, value in call.values.items()
        }
        self.tape = Tape({name: [self._values[name].requires_grad_()] for name in wanted})
        with torch.enable_grad():
            if copies:
                self._values = copies.of_inputs(self._values, call.roles)
            self._run = stage(replace(call, values=self._values, tape=self.tape))
        for leaves in self.tape.leaves.values():
            for leaf in leaves:
                leaf.grad = None  # a model that is kept has those of the last call
        self.result: object = None

    def forward(self) -> dict[str, Any]:
        """The outputs that autograd knows, whether they were returned or written in place."""
        if self._copies:
            self._copies.refill()
        with torch.enable_grad():
            self.result = self._run()
        outputs = {k: v for k, v in self._values.items() if self._roles[k] in results.WRITTEN}
        outputs |= results.pair_up(self.result, self._roles)
        return {k: v for k, v in outputs.items() if torch.is_tensor(v) and v.requires_grad}

    def gradient(self, name: str, like: Any) -> Any:
        """To autograd, no gradient is one of zeros."""
        parts = [leaf.grad for leaf in self.tape.leaves[name] if leaf.grad is not None]
        parts = [part.to_dense().reshape(like.shape) for part in parts]
        return sum(parts[1:], parts[0]) if parts else torch.zeros_like(like)


class Differentiator:
    """Makes the calls of a backward problem out of a Stage for the forward one."""

    def __init__(self, stage: Stage, arguments: list[Argument]) -> None:
        self._stage = stage
        originals = [(each, arguments[each.gradient_of - 1].name) for each in arguments]
        pairs = [(each, original) for each, original in originals if each.gradient_of]
        self._incoming = {original: each.name for each, original in pairs if each.role == "in"}
        self._outgoing = {original: each.name for each, original in pairs if each.role != "in"}
        self._forward = [each.name for each in arguments if not each.gradient_of]
        self._is_narrow = any(each.type in ("f16", "bf16") for each in arguments)
        self._noise = Noise()

    def stage(self, call: Call, copies: Copies | None) -> Callable[[], results.Named]:
        values = {name: call.values[name] for name in self._forward}
        roles = {name: call.roles[name] for name in self._forward}
        known = replace(call, values=values, roles=roles, jitter=0)
        current = Pass(self._stage, known, list(self._outgoing), copies)
        incoming = {original: call.values[name] for original, name in self._incoming.items()}
        if copies:
            incoming = {name: copies.of(value) for name, value in incoming.items()}

        def run() -> results.Named:
            rounding = Rounding(call.jitter, self._noise, self._is_narrow)
            with rounding if call.jitter else contextlib.nullcontext():
                outputs = current.forward()
                returned = results.pair_up(current.result, roles)
                if copies:  # the backward pass may use up an output that it has saved
                    returned = [(name, value.detach().clone()) for name, value in returned]
                names = [name for name in incoming if name in outputs]
                gradients = [_fitted(incoming[name], outputs[name]) for name in names]
                send_back([outputs[name] for name in names], gradients)
            return returned + [
                (name, current.gradient(original, call.values[name]))
                for original, name in self._outgoing.items()
            ]

        return run


def _fitted(gradient: Any, output: Any) -> Any:
    """A reference may return its result in another type, or without sizes of 1."""
    shaped = gradient if gradient.shape == output.shape else gradient.reshape(output.shape)
    return shaped.to(output.dtype)


def _nodes_behind(outputs: list[Any]) -> Iterator[Any]:
    pending, seen = [output.grad_fn for output in outputs], {None}
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
            yield node


def _is_own(node: Any) -> bool:
    """An autograd.Function in Python or in C++, or a custom operator's formula."""
    return isinstance(node, torch.autograd.function.BackwardCFunction) or "CppNode" in node.name()


def _only_raises(frame: FrameType) -> bool:
    """Whether its function has no other way out, or is PyTorch's word for a missing formula."""
    if frame.f_globals.get("__name__") == "torch._library.autograd":
        return frame.f_code.co_name == "backward" and not frame.f_locals["info"]._backward_fn
    return not any(each.opname.startswith("RETURN_") for each in dis.get_instructions(frame.f_code))


def _try_backward(outputs: list[Any], own: list[Any], report: Report, tape: Tape) -> None:
    def note(given: tuple[Any, ...], _incoming: object) -> None:
        if all(gradient is None for gradient in given):
            report.kind = Backward.EMPTY

    for node in own:
        node.register_hook(note)
    try:
        send_back(outputs, [torch.ones_like(output) for output in outputs])
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if _only_raises(frame):
            report.kind = Backward.RAISES
        return
    report.linked -= {
        name for name, leaves in tape.leaves.items() if all(leaf.grad is None for leaf in leaves)
    }


def inspect(
    stage: Stage, call: Call, arguments: list[Argument], copies: Copies | None, goes_back: bool
) -> Callable[[], Report]:
    """A candidate is given `copies`, and may fail. Its forward pass has been judged already."""
    wanted = [each.name for each in arguments if each.role == "in" and each.type in FLOATS]
    excused = (Exception,) if copies else ()
    current = None
    with contextlib.suppress(*excused):
        current = Pass(stage, call, wanted, copies)

    def run() -> Report:
        try:
            return _report_on(current, goes_back) if current else Report(Backward.UNKNOWN)
        except excused:
            return Report(Backward.UNKNOWN)

    return run


def _report_on(current: Pass, goes_back: bool) -> Report:
    named = current.forward()
    outputs, tape = list(named.values()), current.tape
    nodes = list(_nodes_behind(outputs))
    own = list(filter(_is_own, nodes))
    reached = {id(leaf) for leaf in (*outputs, *(getattr(n, "variable", None) for n in nodes))}
    linked = {name for name, leaves in tape.leaves.items() if reached & set(map(id, leaves))}
    report = Report(Backward.ABSENT, linked | named.keys(), tape.parameters)
    if outputs:
        report.kind = Backward.OWN if own else Backward.LIBRARY
    if own and goes_back:
        _try_backward(outputs, own, report, tape)
    return report
