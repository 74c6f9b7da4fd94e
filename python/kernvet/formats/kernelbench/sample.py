"""One run of a problem's model, with all that was seen. On the meta device it needs no memory."""

from __future__ import annotations

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.dispatch import storage_of
from kernvet.errors import Refusal, Unsupported
from kernvet.formats.core.deferred import Deferring, Meter, Recipe
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.rewrite import default_dtype
from kernvet.formats.core.tracing import Tracer
from kernvet.formats.kernelbench.overriding import OnDevice, reseeded
from kernvet.formats.kernelbench.program import Program

SEED = 42  # the benchmark's own
VALUES_EFFORT = 50_000  # for one tensor of a sample on the meta device

# What makes a layer another operator, and not the same one at another size.
SETTINGS = ("kernel_size", "stride", "padding", "dilation", "num_groups", "num_heads", "dim")


@dataclass(frozen=True)
class Slot:
    """A place in a model that holds a tensor."""

    path: str
    kind: str  # parameter, buffer or attribute
    module: Any
    name: str

    def get(self) -> Any:
        return getattr(self.module, self.name)

    def set(self, tensor: Any) -> None:
        if self.kind == "parameter":
            tensor = torch.nn.Parameter(tensor, requires_grad=False)
        setattr(self.module, self.name, tensor)


def slots_of(model: Any) -> Iterator[Slot]:
    for prefix, module in model.named_modules():
        tables = (module._parameters, module._buffers, vars(module))
        for kind, table in zip(("parameter", "buffer", "attribute"), tables, strict=True):
            for name, value in list(table.items()):
                if isinstance(value, torch.Tensor):
                    yield Slot(f"{prefix}.{name}".lstrip("."), kind, module, name)


def construct(model_class: Any, namespace: dict[str, Any], seed: int = SEED) -> Any:
    """Builds a model as the benchmark does."""
    with default_dtype(torch.float32), torch.no_grad():  # in f64 a seed gives other numbers
        torch.default_generator.manual_seed(seed)
        arguments = namespace["get_init_inputs"]()
        torch.default_generator.manual_seed(seed)
        return model_class(*arguments)


@contextlib.contextmanager
def running_on(device: str, meter: Meter) -> Iterator[Deferring]:
    with torch.device(device), OnDevice(device), torch.no_grad(), Deferring(meter) as deferring:
        yield deferring


@dataclass
class Sample:
    sizes: Sizes
    model: Any
    inputs: list[Any]
    state: dict[str, Any]  # by path
    kinds: dict[str, str]
    making: Tracer  # of the constructor and get_inputs
    forward: Tracer = field(default_factory=Tracer)
    outputs: list[Any] = field(default_factory=list)
    recipes: dict[int, Recipe] = field(default_factory=dict)  # of meta tensors, before `forward`
    effort: float = 0
    read_values: bool = False

    def values(self, index: int) -> Any:
        """Those of an input or of the model's state. Raises TooLarge if they are dear."""
        if index in self.recipes:
            return self.recipes[index].compute(Meter(VALUES_EFFORT))
        return self.tensors()[index].detach()

    def extents(self) -> list[Any]:
        return [tensor.shape for tensor in self.tensors()]

    def tensors(self) -> list[Any]:
        return [*tensors_in(self.inputs), *self.state.values(), *self.outputs]

    def _changed_slots(self) -> list[Slot]:
        """Those whose tensor `forward` wrote to, or put another in the place of."""
        before = {id(tensor) for tensor in self.state.values()}
        return [
            slot
            for slot in slots_of(self.model)
            if id(slot.get()) not in before or storage_of(slot.get()) in self.forward.written
        ]

    def changes_itself(self) -> bool:
        return bool(self._changed_slots())

    def changed_attributes(self) -> list[str]:
        return [slot.path for slot in self._changed_slots() if slot.kind == "attribute"]

    def numbers(self) -> dict[tuple[int, int | str], int]:
        """All that needs a formula: each tensor's extents, and the range of random integers."""
        numbers: dict[tuple[int, int | str], int] = {}
        for index, tensor in enumerate(self.tensors()):
            numbers.update({(index, place): size for place, size in enumerate(tensor.shape)})
            origin = self.making.origin(tensor)
            if origin and origin.kind == "integers" and not origin.reshaped:
                numbers[index, "low"] = int(origin.first)
                numbers[index, "high"] = int(origin.second)
        return numbers


class OutOfEffort(BaseException):
    """It is no Exception, which would be taken for the model's refusal of a size."""


@dataclass
class Sampler:
    program: Program
    training: bool
    swept: dict[str, list[int]] = field(default_factory=dict)  # sizes with several stated values
    device: str = "meta"
    report: Callable[[str], None] = lambda doing: None
    runs: int = 0
    effort_left: float = math.inf

    @contextlib.contextmanager
    def within(self, effort: float) -> Iterator[None]:
        """Runs raise OutOfEffort once they have taken this much in all."""
        self.effort_left = effort
        try:
            yield
        finally:
            self.effort_left = math.inf

    def take(
        self, sizes: Sizes, limit: float = math.inf, seed: int = SEED, forward: bool = True
    ) -> Sample:
        """Raises TooLarge at the `limit` of effort."""
        if self.effort_left < 0:
            raise OutOfEffort
        self.runs += 1
        self.report(f"run {self.runs} of the model, to learn its shapes")
        meter = Meter(limit)
        try:
            with running_on(self.device, meter) as deferring, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                sample = self._make(self.program.stated | sizes, seed)
                for index, tensor in enumerate(sample.tensors()):
                    if tensor.is_meta:
                        sample.recipes[index] = deferring.recipe(tensor)
                if forward:
                    _run_forward(sample)
        finally:
            self.effort_left -= meter.spent
        sample.effort = meter.spent
        sample.read_values = deferring.read_values or self.device == "cpu"
        return sample

    def _make(self, sizes: Sizes, seed: int) -> Sample:
        with Tracer() as making, reseeded(seed):
            namespace = self.program.run(sizes)
            model = construct(namespace["Model"], namespace, seed).train(self.training)
            inputs = list(namespace["get_inputs"]())
        slots = list({id(slot.get()): slot for slot in slots_of(model)}.values())
        state = {slot.path: slot.get() for slot in slots}
        return Sample(sizes, model, inputs, state, {slot.path: slot.kind for slot in slots}, making)

    def form(self, sample: Sample) -> object:
        """What must be the same at every shape. A setting that stated shapes vary is a size."""
        swept = {name.casefold() for name in self.swept}
        names = [name for name in SETTINGS if name not in swept]
        settings = [vars(module).get(name) for module in sample.model.modules() for name in names]
        return list(sample.state), list(sample.numbers()), settings

    def take_like(self, anchor: Sample, sizes: Sizes, limit: float) -> Sample:
        """Refuses sizes at which the model is no longer the same one."""
        try:
            sample = self.take(sizes, limit)
        except Unsupported as error:
            raise Refusal(str(error)) from error
        if any(tensor.numel() == 0 for tensor in sample.tensors()):
            raise Refusal("a tensor is empty")
        if self.form(sample) != self.form(anchor):
            raise Refusal("its layers or tensors differ from the stated ones")
        return sample


def _run_forward(sample: Sample) -> None:
    with sample.forward:
        result = sample.model(*sample.inputs)
    sample.outputs = tensors_in(result)
    if not sample.outputs:
        raise Unsupported(f"the model returns a {type(result).__name__}, and no tensor")
