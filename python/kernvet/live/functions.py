"""Checks live code against PyTorch code, by writing the two as a KernelBench pair."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernvet.api import WrongCall, verify
from kernvet.live import keeping
from kernvet.live.examples import (
    Axes,
    AxesOption,
    Examples,
    WithinOption,
    draw_parameter,
    is_name,
    is_tensor,
    layouts_of,
    write_constant,
)
from kernvet.live.extraction import Extraction, is_model
from kernvet.result import Result

NARROW_TYPES = {"torch.float16": "f16", "torch.bfloat16": "bf16"}

RESERVED = {"Model", "ModelNew", "get_inputs", "get_init_inputs"}

Inputs = Sequence[Any] | Mapping[str, Any]

OPENING = """import torch
from kernvet.live import restoring as kernvet_restoring
"""

MODEL = """
class {name}(torch.nn.Module):
    output_names = {output_names!r}
    input_layouts = {layouts!r}

    def __init__(self):
        super().__init__()
        self.module = {code}

    def forward(self, {parameters}):
        return kernvet_restoring.outputs_of(self.module({parameters}), {outputs!r}, {is_reference})
"""


def _is_autograd_function(code: object) -> bool:
    return isinstance(code, type) and issubclass(code, sys.modules["torch"].autograd.Function)


def _name_inputs(reference: Any, examples: Inputs) -> dict[str, Any]:
    """By the reference's parameters, where it shows them."""
    if not isinstance(examples, list | tuple | Mapping) or not examples:
        raise WrongCall("example_inputs must be a list, tuple or dict of the code's arguments")
    if isinstance(examples, Mapping):
        if not all(is_name(name) and name != "self" for name in examples):
            raise WrongCall("the keys of example_inputs must be names, as of parameters")
        return dict(examples)
    try:
        parameters = inspect.signature(getattr(reference, "forward", reference)).parameters.values()
    except (TypeError, ValueError):
        parameters = inspect.Signature().parameters.values()
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = [name for name in names if name not in ("self", "ctx")]
    names += [f"input{place}" for place in range(len(names), len(examples))]
    return dict(zip(names, examples, strict=False))


def _sizes_within(model: Any) -> set[int]:
    """A module that has been built is good for these alone."""
    sizes = {size for each in (*model.parameters(), *model.buffers()) for size in each.shape}
    for value in (value for module in model.modules() for value in vars(module).values()):
        parts = value if isinstance(value, tuple | list) else [value]
        sizes |= {part for part in parts if type(part) is int}
    return sizes


def _common_type(tensors: list[Any]) -> Any:
    """The narrow type of all the floats, if they have one."""
    types = {tensor.dtype for tensor in tensors if tensor.is_floating_point()}
    return next((each for each in types if len(types) == 1 and str(each) in NARROW_TYPES), None)


@dataclass
class Pair:
    """What the two files share."""

    reference: Any
    inputs: dict[str, Any]
    axes: Axes
    common: Any
    init: Inputs
    outputs: list[str | None] | None

    def write_side(self, code: Any, extraction: Extraction, name: str) -> str:
        made = self._make(code, extraction)
        *statements, made = (
            extraction.without(RESERVED, s) for s in (*extraction.statements, made)
        )
        if taken := sorted(extraction.values.keys() & self.axes.sizes.keys()):
            raise WrongCall(f"the code has a global named {taken[0]}; name the axis otherwise")
        model = MODEL.format(
            name=name,
            code=made,
            parameters=", ".join(self.inputs),
            output_names=[each for each in self.outputs or () if each],
            layouts=layouts_of(self.inputs.values()),
            outputs=self.outputs,
            is_reference=name == "Model",
        )
        return "\n".join([*statements, model])

    def _make(self, code: Any, extraction: Extraction) -> str:
        if is_model(code):
            made = extraction.pickled(code, self._tensors_of(code))
            return f"kernvet_restoring.with_movable_tensors({made})"
        if not callable(code):
            raise WrongCall(f"a {type(code).__name__} cannot be called")
        name = extraction.name_of(code)
        if _is_autograd_function(code):
            return f"{name}.apply"
        return f"{name}({self._arguments(extraction)})" if isinstance(code, type) else name

    def _tensors_of(self, model: Any) -> dict[int, str]:
        """Both sides draw their parameters in one order, by which they are then matched."""
        own = dict(model.named_parameters())
        theirs = dict(self.reference.named_parameters()) if is_model(self.reference) else {}
        names = theirs if own.keys() == theirs.keys() else own
        written = {id(own[name]): draw_parameter(own[name], self.common) for name in names}
        for module in model.modules():
            for value in (*module.buffers(recurse=False), *vars(module).values()):
                if is_tensor(value) and id(value) not in written:
                    written[id(value)] = write_constant(value)
        return written

    def _arguments(self, extraction: Extraction) -> str:
        def write(value: Any) -> str:
            if isinstance(value, str) and value in self.axes.sizes:
                return value
            if type(value) is int and len(names := self.axes.named(value)) == 1:
                return names[0]
            if isinstance(value, tuple | list):
                items = "".join(f"{write(item)}, " for item in value)
                return f"[{items}]" if isinstance(value, list) else f"({items})"
            return extraction.name_of(value)

        if isinstance(self.init, Mapping):
            return ", ".join(f"{name}={write(value)}" for name, value in self.init.items())
        return ", ".join(map(write, self.init))


def _write_problem(pair: Pair, within: WithinOption, extraction: Extraction) -> str:
    examples = Examples(pair.inputs, pair.axes, within, pair.common)
    draws = "".join(f"        {examples.draw(name)},\n" for name in pair.inputs)
    return "\n".join(
        [
            pair.write_side(pair.reference, extraction, "Model"),
            *(f"{name} = {size}" for name, size in pair.axes.sizes.items()),
            f"def get_inputs():\n    return [\n{draws}    ]\n",
        ]
    )


def _with_original_file(result: Result, originals: dict[Path, Path]) -> Result:
    """A fault lies in the user's file, and not in our copy of it."""
    file = Path(result.failure.file or "") if result.failure else Path()
    for copy, original in originals.items():
        if result.failure and file.is_relative_to(copy):
            result.json["failure"]["file"] = path = str(original / file.relative_to(copy))
            return replace(result, failure=replace(result.failure, file=path))
    return result


def _with_any_stream(declared: Any) -> object:
    """A library's callers, unlike KernelBench's harness, use streams of their own."""
    if isinstance(declared, Mapping):
        return {"default_stream": "reject", **declared}
    return ["default_stream=reject", *([declared] if isinstance(declared, str) else declared)]


def verify_function(
    reference: Callable[..., Any],
    candidate: Callable[..., Any],
    example_inputs: Inputs,
    *,
    axes: AxesOption | None = None,
    within: WithinOption | None = None,
    outputs: str | Sequence[str | None] | None = None,
    init: Inputs = (),
    **options: Any,
) -> Result:
    """The examples give the timed shape, the types, the layouts and the typical values.

    Each side is a function, an autograd.Function, a module, or a module's class, which is built
    from `init`. Both run in other processes. Other options are those of `verify`, and
    docs/reference/python-api.md has the rest.
    """
    inputs = _name_inputs(reference, example_inputs)
    if not any(map(is_tensor, inputs.values())):
        raise WrongCall("none of the example inputs is a tensor")
    models: list[Any] = list(filter(is_model, (reference, candidate)))
    parameters = [parameter for model in models for parameter in model.parameters()]
    pair = Pair(
        reference,
        inputs,
        Axes(inputs, axes or {}, set().union(*map(_sizes_within, models))),
        _common_type([*filter(is_tensor, inputs.values()), *parameters]),
        init,
        list(outputs.split() if isinstance(outputs, str) else outputs or ()) or None,
    )
    if pair.common:
        options.setdefault("dtype", NARROW_TYPES[str(pair.common)])
    if is_model(reference) and not getattr(reference, "training", True):
        options.setdefault("mode", "eval")
    options["declare"] = _with_any_stream(options.get("declare") or {})
    theirs, ours = Extraction(), Extraction()
    texts = {
        "reference.py": _write_problem(pair, within or {}, theirs),
        "candidate.py": pair.write_side(candidate, ours, "ModelNew"),
    }
    texts["candidate.py"] += f"\n__libraries__ = {sorted(ours.libraries())!r}\n"
    opening = OPENING
    originals: dict[Path, Path] = {}
    if own := theirs.own_modules() | ours.own_modules():
        modules, originals = keeping.keep_modules(own)
        opening += f"kernvet_restoring.search_in({str(modules)!r})\n"
        included = options.get("include") or []
        several = isinstance(included, list | tuple)
        options["include"] = [modules, *(included if several else [included])]
    folder = keeping.keep_sources({name: opening + text for name, text in texts.items()})
    result = verify(folder / "reference.py", folder / "candidate.py", **options)
    return _with_original_file(result, originals)
