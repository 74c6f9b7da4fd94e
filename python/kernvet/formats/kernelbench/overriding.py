"""Overrides the devices, types and seeds that a model's code names.

A model is built with its own types, since they decide what it draws and how it quantises, and only
`forward` is widened. So calls are changed as they happen, and not in the source.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from kernvet.quantised import scaled_mm

NARROW = (torch.float32, torch.float16, torch.bfloat16)
NARROWING = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
FROM_NUMBERS = (torch.tensor, torch.as_tensor, torch.asarray)


def _is_gpu(value: Any) -> bool:
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


class OnDevice(TorchFunctionMode):  # type: ignore[misc]
    """What the code asks of a GPU happens on this device."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.Tensor.cuda:
            return args[0].to(self._device)
        if function is torch._scaled_mm and self._device == "cpu":
            return scaled_mm(*args, **kwargs)
        if function is torch.Tensor.to:
            args = [self._device if _is_gpu(value) else value for value in args]
        if function in FROM_NUMBERS and self._device == "meta" and not torch.is_tensor(args[0]):
            kwargs = kwargs | {"device": "cpu"}  # the meta device would lose the numbers
        elif _is_gpu(kwargs.get("device")):
            kwargs = kwargs | {"device": self._device}
        return function(*args, **kwargs)


def _widened(value: Any) -> Any:
    return torch.float64 if isinstance(value, torch.dtype) and value in NARROW else value


class InDouble(TorchFunctionMode):  # type: ignore[misc]
    """A cast to fp8 or to integers stays, since it is what the model computes and no rounding."""

    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in NARROWING:
            return args[0].double()
        if function is torch.Tensor.view:  # here a type says what the bits mean
            result = function(*args, **kwargs)
            return result.to(_widened(result.dtype))
        named = {name: _widened(value) for name, value in kwargs.items()}
        return function(*map(_widened, args), **named)


class _OneGenerator(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        return function(
            *args, **(kwargs | {"generator": None} if "generator" in kwargs else kwargs)
        )


@contextlib.contextmanager
def reseeded(seed: int) -> Iterator[None]:
    """Code that seeds itself would make the same values for every case, which could be recalled."""
    usual = torch.manual_seed

    def mixed(own: int) -> Any:
        return torch.default_generator.manual_seed((int(own) ^ seed) % 2**64)

    torch.manual_seed = torch.random.manual_seed = mixed
    try:
        mixed(0)
        with _OneGenerator():
            yield
    finally:
        torch.manual_seed = torch.random.manual_seed = usual
