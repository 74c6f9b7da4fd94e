"""Checks a function against a PyTorch function, by writing the two as a KernelBench pair."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kernvet.api import WrongCall, verify
from kernvet.result import Result

NARROW_TYPES = {"torch.float16": "f16", "torch.bfloat16": "bf16"}

MODEL = """
import torch
class {name}(torch.nn.Module):
    def forward(self, {parameters}):
        return {function}({parameters})
"""


def draw_like(example: Any, axes: dict[int, str]) -> str:
    """An expression for values like the example's. Equal sizes are taken to be one axis."""
    if not hasattr(example, "is_floating_point"):
        if not isinstance(example, bool | int | float | str | tuple | None):
            raise WrongCall(
                f"an example input is a {type(example).__name__}, not a tensor or number"
            )
        return repr(example)
    sizes = [axes.setdefault(n, f"size{len(axes)}") if n > 1 else "1" for n in example.shape]
    shape = f"({''.join(f'{size}, ' for size in sizes)})"
    values = example.detach().cpu().double()
    if values.numel() == 0 or not values.isfinite().all():
        raise WrongCall("example inputs must be finite, and not empty")
    low, high = float(values.min()), float(values.max())
    if str(example.dtype) == "torch.bool":
        return f"torch.rand({shape}) < 0.5"
    if not example.is_floating_point():
        return f"torch.randint({int(low)}, {int(high) + 1}, {shape}, dtype={example.dtype})"
    if low == high:
        return f"torch.randn({shape})"
    if low >= 0:
        return f"torch.rand({shape}) * {high - low!r} + {low!r}"
    return f"torch.randn({shape}) * {float(values.std())!r} + {float(values.mean())!r}"


def write_problem(source: str, example_inputs: Sequence[Any], parameters: str) -> str:
    axes: dict[int, str] = {}
    inputs = ", ".join(draw_like(example, axes) for example in example_inputs)
    return "\n".join(
        [
            source,
            MODEL.format(name="Model", function="kernvet_reference", parameters=parameters),
            *(f"{name} = {size}" for size, name in axes.items()),
            f"def get_inputs():\n    return [{inputs}]",
            "def get_init_inputs():\n    return []\n",
        ]
    )


def verify_function(
    reference: Callable[..., Any],
    candidate: Callable[..., Any],
    example_inputs: Sequence[Any],
    **options: object,
) -> Result:
    """The examples give the timed shape, the types and the typical values; others are tried too.

    Both functions run in other processes, from their source. Options are those of `verify`.
    """
    from kernvet.extraction import extract  # workers import this package, and need none of that

    if not isinstance(example_inputs, list | tuple) or not example_inputs:
        raise WrongCall("example_inputs must be a list or tuple of the functions' arguments")
    for example in example_inputs:
        if narrow := NARROW_TYPES.get(str(getattr(example, "dtype", ""))):
            options.setdefault("dtype", narrow)
    parameters = ", ".join(f"input{index}" for index in range(len(example_inputs)))
    model = MODEL.format(name="ModelNew", function="kernvet_candidate", parameters=parameters)
    with tempfile.TemporaryDirectory(prefix="kernvet-") as folder:
        problem, rewrite = Path(folder, "reference.py"), Path(folder, "candidate.py")
        source = extract(reference, "kernvet_reference")
        problem.write_text(write_problem(source, example_inputs, parameters), encoding="utf-8")
        rewrite.write_text(extract(candidate, "kernvet_candidate") + model, encoding="utf-8")
        return verify(problem, rewrite, **options)
