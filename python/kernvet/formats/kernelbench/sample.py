"""One run of a problem's model, with all that was seen. On the meta device it needs no memory."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from kernvet.dispatch import tensors_in
from kernvet.errors import Refusal, Unsupported
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.tracing import Tracer
from kernvet.formats.kernelbench.program import Program

SEED = 42  # the benchmark's own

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


def construct(model_class: Any, namespace: dict[str, Any]) -> Any:
    """Builds a model as the benchmark does."""
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)  # the same seed gives other numbers in f64
    try:
        torch.default_generator.manual_seed(SEED)
        arguments = namespace["get_init_inputs"]()
        torch.default_generator.manual_seed(SEED)
        with torch.no_grad():
            return model_class(*arguments)
    finally:
        torch.set_default_dtype(usual)


@dataclass
class Sample:
    model: Any
    inputs: list[Any]
    state: dict[str, Any]  # by path
    kinds: dict[str, str]
    outputs: list[Any]
    making: Tracer  # of the constructor and get_inputs
    forward: Tracer

    def tensors(self) -> list[Any]:
        return [*tensors_in(self.inputs), *self.state.values(), *self.outputs]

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

    def form(self) -> object:
        """What must be the same at every shape."""
        settings = [vars(module).get(name) for module in self.model.modules() for name in SETTINGS]
        return list(self.state), list(self.numbers()), settings


@dataclass(frozen=True)
class Sampler:
    program: Program
    training: bool

    def take(self, sizes: Sizes, device: str = "meta") -> Sample:
        with torch.device(device), torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with Tracer() as making:
                namespace = self.program.run(sizes)
                model = construct(namespace["Model"], namespace).train(self.training)
                inputs = list(namespace["get_inputs"]())
            slots = list({id(slot.get()): slot for slot in slots_of(model)}.values())
            state = {slot.path: slot.get() for slot in slots}
            with Tracer() as forward:
                result = model(*inputs)
        if any(
            isinstance(value, list | tuple) and any(True for _ in tensors_in(value))
            for value in inputs
        ):
            raise Unsupported("get_inputs returns a list of tensors as one input")
        outputs = list(tensors_in(result))
        if not outputs:
            raise Unsupported(f"the model returns a {type(result).__name__}, and no tensor")
        kinds = {slot.path: slot.kind for slot in slots}
        return Sample(model, inputs, state, kinds, outputs, making, forward)

    def take_like(self, stated: Sample, sizes: Sizes) -> Sample:
        """Refuses sizes at which the model is no longer the same one."""
        try:
            sample = self.take(sizes)
        except Unsupported as error:
            raise Refusal(str(error)) from error
        if any(tensor.numel() == 0 for tensor in sample.tensors()):
            raise Refusal("a tensor is empty")
        if sample.form() != stated.form():
            raise Refusal("its layers or tensors differ from the stated ones")
        return sample
