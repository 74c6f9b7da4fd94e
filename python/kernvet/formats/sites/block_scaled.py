"""Tensara's problems in MXFP8, MXFP4 and NVFP4.

The site passes their buffers as plain bytes, and its references call TorchAO, FlashInfer and a
Blackwell GPU. So nothing can be learnt by running them: the formats are described here, and the
references follow the OCP Microscaling specification and the problems' statements.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from kernvet import quantised
from kernvet.calling import Call, Run, Staged
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.core.arguments import Argument
from kernvet.formats.core.axes import Axis, Space, choose_timed, space_around
from kernvet.formats.core.document import Description, write
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.values import Values
from kernvet.formats.sites.model import Layout, Parameter

TITLE = "Tensara, block-scaled"

# A block's largest magnitude is promised to be at least this. Below, its scale may round to zero,
# and the site, which compares what the bytes stand for, then accepts any.
LEAST_BLOCK = 2.0**-10

# NVFP4's global factor is 6 * 448 over the largest magnitude, which is 1 in the site's cases.
GLOBAL_FACTOR = Values(("uniform", 1344, 2688))

POWERS_OF_TWO = Values(("uniform", 2.0**-9, 2.0**-2), (2.0**-16, 16))


@dataclass(frozen=True)
class Format:
    element: str
    largest: float  # of the elements
    block: int
    scale: str
    scales: Values

    @property
    def has_global_factor(self) -> bool:
        return self.scale != "e8m0"


FORMATS = {
    "mxfp8": Format("f8e4m3", 448, 32, "e8m0", POWERS_OF_TWO),
    "mxfp4": Format("f4e2m1", 6, 32, "e8m0", POWERS_OF_TWO),
    "nvfp4": Format("f4e2m1", 6, 16, "f8e4m3", Values(("uniform", 32, 448), (0, 448))),
}


def is_known(name: str) -> bool:
    return bool(re.fullmatch(rf"({'|'.join(FORMATS)})-(quantize|dequantize|gemm)", name))


class _Signature:
    """The arguments, and the shapes in which the site gives their bytes to Python."""

    def __init__(self, form: Format, tiled: bool) -> None:
        self.form = form
        self.tiled = tiled
        self.arguments: list[Argument] = []
        self.layouts: dict[str, Layout] = {}

    def add(self, argument: Argument, seen_as: list[str] | None = None) -> None:
        self.arguments.append(argument)
        if argument.role != "scalar":
            self.layouts[argument.name] = Layout(seen_as or argument.extents)

    def add_matrix(self, role: str, suffix: str, rows: str) -> None:
        form, is_input = self.form, role == "in"
        elements = Values(("normal", 0, form.largest / 3)) if is_input else Values()
        pairs = [rows, "k / 2"] if form.element == "f4e2m1" else None
        self.add(Argument(role, form.element, f"q{suffix}", [rows, "k"], elements), pairs)
        extents, seen_as = [rows, f"k / {form.block}"], None
        if self.tiled:
            down, across = f"ceil_div({rows}, 128)", f"ceil_div(k, {4 * form.block})"
            extents = [down, across, *map(str, quantised.TILE)]
            height, width = (128, 4) if form.has_global_factor else (32, 16)
            seen_as = [f"{down} * {height}", f"{across} * {width}"]
        scales = form.scales if is_input else Values()
        self.add(Argument(role, form.scale, f"scale{suffix}", extents, scales), seen_as)

    def add_global_factor(self, suffix: str) -> None:
        if self.form.has_global_factor:
            self.add(Argument("scalar", "f32", f"sf_g{suffix}", values=GLOBAL_FACTOR))


def _signature(form: Format, operation: str, axes: str) -> _Signature:
    signature = _Signature(form, tiled=form.has_global_factor or operation == "gemm")
    wide = "f16" if form.has_global_factor else "f32"
    if operation == "quantize":
        # The global factor must not make a scale overflow.
        values = Values(("uniform", -1, 1), (-1, 1) if form.has_global_factor else None)
        signature.add(Argument("in", wide, "a", ["m", "k"], values))
        signature.add_global_factor("")
        signature.add_matrix("zeroed", "", "m")
    elif operation == "dequantize":
        signature.add_matrix("in", "", "m")
        signature.add_global_factor("")
        signature.add(Argument("zeroed", "f32", "out", ["m", "k"]))
    else:
        for suffix, rows in (("_a", "m"), ("_b", "n")):
            signature.add_matrix("in", suffix, rows)
            signature.add_global_factor(suffix)
        signature.add(Argument("zeroed", wide, "c", ["m", "n"]))
    for axis in axes:
        signature.add(Argument("scalar", "u64", axis))
    return signature


def _timed(cases: list[Sizes], request: Request, multiples: Sizes) -> list[Sizes]:
    for name, text in request.sizes.items():
        if name not in multiples:
            raise Faulty(f"--set {name}: the sizes are {', '.join(multiples)}")
        if not text.isdecimal() or int(text) % multiples[name]:
            raise Faulty(f"--set {name}: '{text}' is not a whole multiple of {multiples[name]}")
    changes = {name: int(text) for name, text in request.sizes.items()}
    return choose_timed([case | changes for case in cases])


def _space(cases: list[Sizes], timed: list[Sizes], shapes: str, multiples: Sizes) -> Space:
    if shapes in ("stated", "similar"):
        return space_around([*cases, *timed], timed, shapes)
    most = {name: max(case[name] for case in cases) for name in multiples}
    return Space({name: Axis(step, most[name], step) for name, step in multiples.items()})


def translate(
    name: str, parameters: list[Parameter], sizes: list[tuple[int, ...]], request: Request
) -> Document:
    """`name` is known, and `sizes` are those of the site's cases."""
    format_name, operation = name.split("-")
    form, axes = FORMATS[format_name], "mnk" if operation == "gemm" else "mk"
    signature = _signature(form, operation, axes)
    if [each.name for each in parameters] != [each.name for each in signature.arguments]:
        raise Unsupported(f"its parameters are not those that kernvet knows for {name}")
    if request.dtype or request.mode:
        raise Faulty("--dtype and --mode do not apply: Tensara fixes a problem's types")
    steps = {"m": 1, "n": 1 if form.has_global_factor else form.block, "k": form.block}
    multiples = {axis: steps[axis] for axis in axes}
    cases = [dict(zip(axes, case, strict=True)) for case in sizes]
    timed = _timed(cases, request, multiples)
    notes = [f"the reference is kernvet's own {format_name.upper()}; the site's is not run"]
    keys: Document = {"entry": "solution"}
    if operation == "quantize":
        notes.append(f"each block of a has a magnitude of {LEAST_BLOCK:.2g} or more")
        keys["prepare"] = "reference.py"
    cost = "2 * m * n * k" if operation == "gemm" else None
    space = _space(cases, timed, request.shapes, multiples)
    problem = Description(name, space, timed, signature.arguments, cost, notes, keys)
    layouts = {name: dataclasses.asdict(each) for name, each in signature.layouts.items()}
    plan = {"layouts": layouts, "listed": []}
    return write(problem, request.folder, __package__, plan, {"site": TITLE, "name": name})


def _dequantised(form: Format, values: dict[str, Any], suffix: str, tiled: bool) -> Any:
    elements, scales = values[f"q{suffix}"], values[f"scale{suffix}"]
    if tiled:
        scales = quantised.from_tiles(scales, len(elements), elements.shape[1] // form.block)
    return quantised.scale_blocks(elements, scales / values.get(f"sf_g{suffix}", 1))


def _dequantize(form: Format, values: dict[str, Any]) -> None:
    values["out"].copy_(_dequantised(form, values, "", form.has_global_factor))


def _gemm(form: Format, values: dict[str, Any]) -> None:
    a, b = (_dequantised(form, values, suffix, True) for suffix in ("_a", "_b"))
    values["c"].copy_(a @ b.t())


def _quantize(form: Format, values: dict[str, Any]) -> None:
    """The worker rounds what is written to the buffers' types."""
    a = values["a"].to(values["q"].dtype)
    largest = a.unflatten(1, (-1, form.block)).abs().amax(-1)
    if form.has_global_factor:
        exact = largest / form.largest * values["sf_g"]
        scales = exact.clamp(max=448).to(torch.float8_e4m3fn).to(a.dtype)
        values["scale"].copy_(quantised.to_tiles(scales))
        scales /= values["sf_g"]
    else:  # the power of two that gives the largest magnitude the elements' top exponent
        top = math.frexp(form.largest)[1]
        scales = torch.exp2((largest.frexp().exponent - top).clamp(-127, 127).to(a.dtype))
        scales = scales.where(largest.isfinite(), torch.nan)
        values["scale"].copy_(scales)
    values["q"].copy_(quantised.scale_blocks(a, 1 / scales).clamp(-form.largest, form.largest))


def _lift_blocks(form: Format, values: dict[str, Any]) -> None:
    blocks = values["a"].unflatten(1, (-1, form.block))
    blocks[..., 0].masked_fill_(blocks.abs().amax(-1) < LEAST_BLOCK, LEAST_BLOCK)


def functions(name: str) -> dict[str, Staged]:
    format_name, operation = name.split("-")

    def staged(function: Callable[[Format, dict[str, Any]], None]) -> Staged:
        def stage(call: Call) -> Run:
            return lambda: function(FORMATS[format_name], call.values)

        return Staged(stage)

    reference = {"quantize": _quantize, "dequantize": _dequantize, "gemm": _gemm}[operation]
    return {"solution": staged(reference), "prepare": staged(_lift_blocks)}
