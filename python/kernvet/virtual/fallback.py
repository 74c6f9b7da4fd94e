"""Runs an operator on the CPU in the device's name: library reads, one call, library writes."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.virtual import flops, gpu_rules, graphs, products, rows, transfers
from kernvet.virtual.runtime import Runtime

# Names are without the underscores at either end.
OVERWRITES_SELF = frozenset(
    ["bernoulli", "copy", "exponential", "fill", "normal", "random", "uniform", "zero"]
)
TAKES_HOST_TENSORS = {"indices", "batch_sizes", "lengths"}
# Batch norm updates these when it trains, though its schema does not say so.
STATISTICS = {"running_mean", "running_var"}
NARROW = (torch.float16, torch.bfloat16)
# Which rows go together is an operand of these, so a few rows say nothing of the others.
GROUPS_ROWS = {"grouped_mm"}
NUMBERS = (bool, int, float, complex)
# The CPU's kernels of these round a number, and `alpha`, to a narrow type before they use it.
ROUNDS_NUMBERS = {"add", "sub", "rsub"}

# At a shape that is too large to run whole, a dearer operator is left out.
MOST_ELEMENTS = 1 << 24
MOST_FLOPS = 1 << 32
# But of one whose rows repeat, a period is computed that may be this many times as dear.
LEEWAY_FOR_ROWS = 6


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return [map_tensors(function, item) for item in value]
    return value


def to_meta(value: Any) -> Any:
    def outline(tensor: Any) -> Any:
        if not tensor.is_cuda:
            return tensor
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")

    return torch.device("meta") if isinstance(value, torch.device) else map_tensors(outline, value)


def allocate_like(value: Any) -> Any:
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="cuda")


def zeros_on_host(value: Any) -> Any:
    def zeros(tensor: Any) -> Any:
        return torch.zeros_like(tensor, device="cpu") if tensor.is_cuda else tensor

    return torch.device("cpu") if isinstance(value, torch.device) else map_tensors(zeros, value)


class Fallback:
    """The CUDA kernel of one overload."""

    def __init__(self, runtime: Runtime, operator: Any) -> None:
        self.runtime = runtime
        self.operator = operator
        self.schema = operator._schema
        self.name = self.schema.name.partition("::")[2]
        self.parameters = {parameter.name: parameter for parameter in self.schema.arguments}
        self.written = {name for name, parameter in self.parameters.items() if parameter.is_write}
        self.unread = {name for name in self.written if self.parameters[name].kwarg_only}
        if self.name.strip("_") in OVERWRITES_SELF:
            self.unread |= self.written
        self.rule = gpu_rules.RULES.get(self.name.rstrip("_"))
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self.kernel: Callable[..., Any] = operator  # computes on the host
        self.place: Callable[[Any], Any] = self.adopt  # gives a new result its tensor

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        given = dict(zip(self.parameters, arguments, strict=False)) | keywords
        chosen = self
        kernel = self.rule(self.runtime, self.operator, given) if self.rule else None
        if self.is_random and self.runtime.generator:
            kernel = self.runtime.generator.drive(kernel or self.operator, given)
        if kernel:
            chosen = copy.copy(self)
            chosen.kernel = kernel
        return chosen.capture(given) if self.runtime.is_capturing() else chosen.run(given)

    def capture(self, given: dict[str, Any]) -> Any:
        """Makes the results, with no values, and leaves the work to each replay."""
        for name, value in given.items():
            for tensor in tensors_in(value):
                if not tensor.is_cuda:
                    self.check_host_tensor(name, tensor)
        if gpu_rules.waits_for_host(self.operator, given):
            self.runtime.wait()
        shapes, result = self.outline(given)
        self.resize_written(given, shapes)
        made: list[Any] = []

        def make(value: Any) -> Any:
            made.append(allocate_like(value if transfers.is_dense(value) else value.contiguous()))
            return made[-1]

        returned = self.results(result, given, make)
        freeze = graphs.Freezer().freeze
        frozen = {name: map_tensors(freeze, value) for name, value in given.items()}
        graphs.submit(functools.partial(self.replay, frozen, map_tensors(freeze, made)))
        return returned

    def replay(self, given: dict[str, Any], outputs: list[Any]) -> None:
        remaining = iter(outputs)

        def place(value: Any) -> Any:
            """The outputs were made from an outline, whose spare results may be other ones."""
            tensor = next(remaining, None)
            if tensor is None or (tensor.shape != value.shape and tensor.numel() * value.numel()):
                raise self.runtime.lack(f"{self.schema.name} in a CUDA graph")
            return tensor

        placed = copy.copy(self)
        placed.place = place
        placed.run(given)

    def outline(self, given: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """Its arguments and result. Where the meta device fails, the CPU has the last word."""
        shapes = {name: to_meta(value) for name, value in given.items()}
        try:
            return shapes, self.invoke(shapes)
        except (RuntimeError, TypeError):
            if sum(tensor.numel() for tensor in tensors_in(list(given.values()))) > MOST_ELEMENTS:
                raise self.runtime.lack(f"capturing so large a {self.schema.name}") from None
        zeros = {name: zeros_on_host(value) for name, value in given.items()}
        zeros |= {name: self.rewrap(name, given) for name in self.numbers_in(given)}
        return zeros, self.compute_as_given(zeros, given)

    def run(self, given: dict[str, Any]) -> Any:
        if self.runtime.is_sampling and (outline := self.outline_if_left_out(given)):
            return self.leave_out(given, *outline)
        twins = transfers.Twins(self.runtime)
        # What is read comes first, since memory that is only overwritten gets no poison.
        order = sorted(given, key=lambda name: name in self.unread)
        host = given | {name: self.to_host(name, given, twins) for name in order}
        values = list(host.values())
        inputs = tensors_in([host[name] for name in host if name not in self.unread])
        with self.runtime.pooling():
            result = self.compute_as_given(host, given)
        changed = self.pair_written(given, host)
        outputs = tensors_in(result) + [twin for _, twin in changed]
        work = flops.estimate(self.name, values, inputs, outputs)
        self.announce(work, inputs, outputs)
        for tensor, twin in changed:
            self.write_back(tensor, twin)
        return self.results(result, given, self.to_device)

    def announce(self, work: int, inputs: list[Any], outputs: list[Any]) -> None:
        traffic = flops.traffic(self.name, inputs, outputs)
        precision = flops.precision(self.name, inputs)
        self.runtime.call("kernvetLibraryCall", self.schema.name.encode(), work, traffic, precision)

    def pair_written(self, given: dict[str, Any], host: dict[str, Any]) -> list[tuple[Any, Any]]:
        written = self.written | (STATISTICS & given.keys() if given.get("training") else set())
        return [
            pair
            for name in written
            for pair in zip(tensors_in(given[name]), tensors_in(host[name]), strict=True)
        ]

    def resize_written(
        self, given: dict[str, Any], shapes: dict[str, Any]
    ) -> list[tuple[Any, Any]]:
        written = self.pair_written(given, shapes)
        for tensor, outline in written:
            if tensor.shape != outline.shape:
                tensor.resize_(outline.shape)
        return written

    def outline_if_left_out(self, given: dict[str, Any]) -> tuple[dict[str, Any], Any, int] | None:
        """Its arguments and result with no values, and its FLOP; None if it is to be computed."""
        operands = tensors_in([given[name] for name in given if name not in self.unread])
        elements = sum(tensor.numel() for tensor in tensors_in(list(given.values())))
        shapes = {name: to_meta(value) for name, value in given.items()}
        try:
            result = self.invoke(shapes)
        except (RuntimeError, TypeError) as error:  # as when its shape depends on the values
            if elements > MOST_ELEMENTS:
                raise self.runtime.lack(f"{self.schema.name} at this size") from error
            return None
        outputs = tensors_in(result)
        work = flops.estimate(self.name, list(shapes.values()), operands, outputs)
        elements += sum(tensor.numel() for tensor in outputs)
        known = all(self.runtime.is_computed(*transfers.span(t)) for t in operands if t.is_cuda)
        is_cheap = elements <= MOST_ELEMENTS and work <= MOST_FLOPS
        return None if known and is_cheap else (shapes, result, work)

    def repeating_rows(
        self, given: dict[str, Any], outlines: list[Any], work: int
    ) -> list[Any] | None:
        """The first period of each result, if it is cheap and the others are the same."""
        operands = tensors_in([given[name] for name in given if name not in self.unread])
        known = all(self.runtime.is_computed(*transfers.span(t)) for t in operands if t.is_cuda)
        if not (known and outlines and all(map(rows.has_whole_rows, outlines))):
            return None
        if self.name.strip("_") in GROUPS_ROWS:
            return None
        count = len(outlines[0])
        for cut in rows.possible_cuts(self.runtime, operands, count):
            share = cut.period / count
            elements = sum(t.numel() * (share if id(t) in cut.operands else 1) for t in operands)
            elements += sum(tensor.numel() * share for tensor in outlines)
            dearness = max(elements / MOST_ELEMENTS, work * share / MOST_FLOPS)
            compute = functools.partial(self.compute_rows, given, cut)
            if (
                share < 1
                and dearness <= LEEWAY_FOR_ROWS
                and (results := rows.compute_period(compute, cut.period, outlines))
            ):
                return results
        return None

    def compute_rows(self, given: dict[str, Any], cut: rows.Cut, length: int) -> list[Any]:
        def twin(tensor: Any, is_read: bool) -> Any:
            if not is_read:
                return torch.empty((length, *tensor.shape[1:]), dtype=tensor.dtype)
            wanted = length if id(tensor) in cut.operands else None
            return rows.first_rows(self.runtime, tensor, wanted) if tensor.is_cuda else tensor

        host = {
            name: map_tensors(functools.partial(twin, is_read=name not in self.unread), value)
            if tensors_in(value)
            else self.to_host(name, given, transfers.Twins())
            for name, value in given.items()
        }
        return tensors_in(self.compute(host))

    def leave_out(
        self, given: dict[str, Any], shapes: dict[str, Any], result: Any, work: int
    ) -> Any:
        periods = self.repeating_rows(given, tensors_in(result), work)
        operands = tensors_in([given[name] for name in given if name not in self.unread])
        self.announce(work, operands, tensors_in(result))
        written = self.resize_written(given, shapes)
        returned = self.results(result, given, self.place)
        unfilled = {
            id(tensor): tensor for tensor in tensors_in([returned, written]) if tensor.is_cuda
        }
        for tensor, first in zip(tensors_in(returned), periods or [], strict=False):
            if rows.has_whole_rows(tensor):
                rows.fill(self.runtime, unfilled.pop(id(tensor)), first)
        for tensor in unfilled.values():
            if tensor.numel():
                self.runtime.call("kernvetLibrarySkip", *transfers.span(tensor))
        return returned

    def is_unwrapped(self, name: str, given: dict[str, Any]) -> bool:
        """Whether the dispatcher has made a number of a tensor."""
        return isinstance(given[name], NUMBERS) and str(self.parameters[name].type) == "Tensor"

    def numbers_in(self, given: dict[str, Any]) -> list[str]:
        return [name for name in given if self.is_unwrapped(name, given)]

    def type_beside(self, name: str, given: dict[str, Any]) -> Any:
        """What a number and the operator's tensors are promoted to."""
        partners = tensors_in([given[other] for other in given if other not in self.unread])
        return torch.result_type(partners[0], given[name]) if partners else None

    def rewrap(self, name: str, given: dict[str, Any]) -> Any:
        """A GPU does not round the number to a narrow type."""
        dtype = self.type_beside(name, given)
        return torch.tensor(given[name], dtype=torch.float32 if dtype in NARROW else dtype)

    def to_host(self, name: str, given: dict[str, Any], twins: transfers.Twins) -> Any:
        value = given[name]
        if isinstance(value, torch.device):
            return torch.device("cpu")
        if self.is_unwrapped(name, given):
            return self.rewrap(name, given)

        def twin_of(tensor: Any) -> Any:
            if not tensor.is_cuda:
                self.check_host_tensor(name, tensor)
                return tensor
            twin = twins.of(tensor, is_overwritten=name in self.unread)
            if name not in self.unread:
                transfers.download(twin, tensor, self.runtime.library_read)
            return twin

        return map_tensors(twin_of, value)

    def check_host_tensor(self, name: str, tensor: Any) -> None:
        """The CPU would compute happily with what a GPU refuses."""
        if name in self.written or (tensor.dim() > 0 and name not in TAKES_HOST_TENSORS):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"cuda:0 and cpu! (argument {name} of {self.schema.name})"
            )

    def invoke(self, host: dict[str, Any]) -> Any:
        named = {name: host[name] for name in host if self.parameters[name].kwarg_only}
        return self.kernel(*(host[name] for name in host if name not in named), **named)

    def compute_as_given(self, host: dict[str, Any], given: dict[str, Any]) -> Any:
        """A GPU uses a number beside narrow tensors in f32, and rounds only the result."""
        numbers, dtype = self.numbers_in(given), None
        if self.name.rstrip("_") in ROUNDS_NUMBERS and (numbers or given.get("alpha", 1) != 1):
            dtype = torch.result_type(given["self"], given["other"])
        elif numbers and not any(part.dim() for part in tensors_in(list(host.values()))):
            dtype = self.type_beside(numbers[0], given)  # or else the rewrapped number's would win
        return self.compute_widened(host, dtype) if dtype in NARROW else self.compute(host)

    def compute(self, host: dict[str, Any]) -> Any:
        if host.get("half_to_float"):  # which only the GPU's softmax has
            return self.invoke(host | {"self": host["self"].float(), "half_to_float": False})
        try:
            return self.invoke(host)
        except NotImplementedError:
            types = NARROW + (products.FP8 if self.name.strip("_") in gpu_rules.TAKES_FP8 else ())
            narrow = [tensor for tensor in tensors_in(list(host.values())) if tensor.dtype in types]
            if not narrow:
                raise
        return self.compute_widened(host, narrow[0].dtype)

    def compute_widened(self, host: dict[str, Any], dtype: Any) -> Any:
        """The CPU lacks some narrow kernels. A GPU's also compute in f32, and round once."""
        wide = {
            name: map_tensors(lambda part: part.float() if part.dtype == dtype else part, value)
            for name, value in host.items()
        }
        result = self.invoke(wide)
        for name in self.written:
            for twin, value in zip(tensors_in(host[name]), tensors_in(wide[name]), strict=True):
                twin.resize_(value.shape).copy_(value)
        return map_tensors(
            lambda part: part.to(dtype) if part.dtype == torch.float32 else part, result
        )

    def write_back(self, tensor: Any, twin: Any) -> None:
        if tensor.shape != twin.shape:
            tensor.resize_(twin.shape)
        if tensor.stride() != twin.stride():
            twin = transfers.Twins().of(tensor).copy_(twin)
        transfers.write(tensor, twin, self.runtime)

    def adopt(self, value: Any) -> Any:
        """A result that lies in the pool stays where it is."""
        may_be_pooled = self.runtime.has_pool and value.nbytes >= transfers.SMALLEST_POOLED
        adopted = torch.ops.kernvet.adopt_pooled(value) if may_be_pooled else None
        return allocate_like(value) if adopted is None else adopted

    def to_device(self, value: Any) -> Any:
        if value.layout != torch.strided:
            raise self.runtime.lack("sparse tensors")
        value = value.resolve_conj().resolve_neg()
        value = value if transfers.is_dense(value) else value.contiguous()
        tensor = self.place(value)
        if tensor.numel() and value.numel():
            self.write_back(tensor, value.to(tensor.dtype))
        return tensor

    def results(self, result: Any, given: dict[str, Any], to_device: Callable[[Any], Any]) -> Any:
        """A result that aliases an argument is that argument."""
        returns = self.schema.returns
        aliased = {
            frozenset(self.parameters[name].alias_info.before_set): given[name]
            for name in self.written
        }
        values = [
            aliased[frozenset(declared.alias_info.before_set)]
            if declared.alias_info
            else map_tensors(to_device, value)
            for declared, value in zip(
                returns, result if len(returns) > 1 else [result], strict=False
            )
        ]
        if len(values) > 1:
            return tuple(values)
        return values[0] if values else None
