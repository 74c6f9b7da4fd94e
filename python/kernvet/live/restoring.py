"""What the files that verify_function writes call, in the processes that run them."""

import base64
import io
import json
import pickle
import sys
from collections.abc import Mapping
from typing import Any

import torch

from kernvet.containers import tensors_in
from kernvet.errors import Faulty


def search_in(folder: str) -> None:
    if folder not in sys.path:
        sys.path.insert(0, folder)


def restore(text: str, parts: list[Any]) -> Any:
    """An object that was pickled without its classes, functions and tensors, which are `parts`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return parts[place]

    return Unpickler(io.BytesIO(base64.b64decode(text))).load()


def numbers(text: str) -> Any:
    """Written out, they would be taken for constants that the kernel compares with."""
    return json.loads(base64.b64decode(text))


def with_movable_tensors(model: Any) -> Any:
    """A tensor that is a plain attribute would not follow its module to the device."""
    for module in model.modules():
        for name, value in list(vars(module).items()):
            if isinstance(value, torch.Tensor):
                delattr(module, name)
                module.register_buffer(name, value, persistent=False)
    return model


def outputs_of(result: Any, names: list[str | None] | None, is_reference: bool) -> Any:
    """The tensors that are compared. A candidate may return more than those that are named."""
    if isinstance(result, Mapping):
        result = [result[key] for key in names or sorted(result) if key is not None]
        names = names and [name for name in names if name]
    tensors = tensors_in(result)
    if names and (len(tensors) < len(names) or (is_reference and len(tensors) > len(names))):
        raise Faulty(f"it returns {len(tensors)} tensors, but outputs= has {len(names)} names")
    if names:
        tensors = [tensor for tensor, name in zip(tensors, names, strict=False) if name]
    return tensors[0] if len(tensors) == 1 else tuple(tensors)
