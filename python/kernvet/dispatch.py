"""What watching PyTorch's operators takes, whatever it is for."""

from __future__ import annotations

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from kernvet.containers import tensors_in

# They write all of their first argument, or take only its shape.
BLIND = {"fill_", "zero_", "copy_", "uniform_", "normal_", "random_", "bernoulli_"}
COPIES = {"_to_copy", "clone", "copy_"}

# These only move or choose values.
EXACT = COPIES | {
    *("cat", "stack", "flip", "roll", "repeat", "triu", "tril", "gather", "index", "embedding"),
    *("index_select", "constant_pad_nd", "where", "masked_fill", "neg", "abs", "relu", "clamp"),
    *("hardtanh", "max", "min", "amax", "amin", "maximum", "minimum", "sort", "topk"),
    *("floor", "ceil", "round", "trunc", "sign"),
}


def storage_of(tensor: Any) -> int:
    """The same for all views of a tensor, on the meta device too."""
    return int(tensor.untyped_storage()._cdata)


def name_of(operator: Any) -> str:
    return str(operator.overloadpacket.__name__)


def operands_of(operator: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The tensors whose values an operator reads."""
    name = name_of(operator)
    blind = name in BLIND or name.endswith("_like") or name.startswith("new_")
    keywords = [value for key, value in kwargs.items() if key != "out"]
    return tensors_in([args[1:] if blind else args, keywords])


def is_view(operator: Any) -> bool:
    return bool(operator.is_view) or name_of(operator) == "_unsafe_view"


def is_exact(operator: Any) -> bool:
    name = name_of(operator)
    return (
        is_view(operator)
        or name.rstrip("_") in EXACT
        or name in EXACT
        or name.startswith("max_pool")
    )


class Observer(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler, which takes a second."""
        return False
