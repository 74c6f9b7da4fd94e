"""Turns a KernelBench module into a problem file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from kernvet.calling import read_source
from kernvet.dispatch import storage_of, tensors_in
from kernvet.dtypes import THEIR_NAMES
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.kernelbench import cost as costs
from kernvet.formats.kernelbench.arguments import Arguments, Options, input_names
from kernvet.formats.kernelbench.axes import Axis, Explorer, Space, with_followers
from kernvet.formats.kernelbench.formulas import evaluate
from kernvet.formats.kernelbench.layout import SOURCE_FILE, Layout
from kernvet.formats.kernelbench.program import Program
from kernvet.formats.kernelbench.sample import Sample, Sampler
from kernvet.formats.kernelbench.values import LEVELS, VERBATIM

MOST_ARGUMENTS = 31  # the judge's limit, less the one that a generator adds
SAMPLE_COST = 10_000_000
LARGEST_SAMPLE_COST = 4_000_000_000

REFERENCE = """from pathlib import Path

from kernvet.formats.kernelbench.reference import routines

solve, generate, prepare = routines(Path(__file__).parent / "public")
"""
ADAPTER = """from pathlib import Path

from kernvet.formats.kernelbench.adapter import loader

load = loader(Path(__file__).parent)
"""


def translate(request: Request) -> Document:
    settings = dict(request.sizes)
    options = Options(
        dtype=request.dtype,
        seeded=_switch(settings, "parameters", "random", "seeded"),
        ignores_statistics=_switch(settings, "running_statistics", "compared", "ignored"),
    )
    if request.dtype not in (None, "f32", "f16", "bf16"):
        raise Faulty(f"--dtype for a KernelBench problem is f32, f16 or bf16, not {request.dtype}")
    text = read_source(request.path)
    sampler = Sampler(Program(text, str(request.path), settings), request.mode != "eval")
    stated = _take(sampler, {}, "meta")
    _refuse_randomness(stated, sampler.training)
    space = Explorer(sampler, stated).explore()
    cost = costs.estimate_cost(space, stated)
    sample = _small_sample(sampler, space, cost)
    arguments = Arguments(sample, space, options)
    if len(arguments.lines) > MOST_ARGUMENTS:
        raise Unsupported(
            f"the model has {len(arguments.lines)} inputs, parameters and outputs; "
            f"a problem may have {MOST_ARGUMENTS}"
        )
    layout = Layout(
        settings=settings,
        followers=space.followers,
        training=sampler.training,
        dtype=THEIR_NAMES[request.dtype] if request.dtype else None,
        input_names=input_names(sample),
        inputs=arguments.inputs,
        state=arguments.state,
        outputs=arguments.outputs,
        changes_inputs=any(
            storage_of(tensor) in sample.forward.written for tensor in tensors_in(sample.inputs)
        ),
    )
    _write_files(request.folder, text, layout)
    axes = _choose_axes(request, space, stated, cost)
    document = {
        "name": request.path.stem,
        "axes": {name: _axis_entry(axis) for name, axis in axes.items()},
        "args": arguments.lines,
        "reference": "reference.py",
        "adapter": "public/adapter.py",
        "cost": costs.discounted(cost, {name: axis.least for name, axis in axes.items()}),
        "mode": "train" if sampler.training else "eval",
        "deterministic": False,
        "notes": _notes(space, arguments, options),
    }
    return document | _optional_keys(request, arguments)


def _switch(settings: dict[str, str], name: str, usual: str, other: str) -> bool:
    value = settings.pop(name, usual)
    if value not in (usual, other):
        raise Faulty(f"--set {name} is '{usual}' or '{other}', not '{value}'")
    return value == other


def _take(sampler: Sampler, sizes: dict[str, int], device: str) -> Sample:
    try:
        return sampler.take(sizes, device)
    except (Faulty, MissingTool, Unsupported):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".split("\n")[0]
        if device == "meta" and ("meta" in cause.lower() or type(error) is NotImplementedError):
            raise Unsupported(
                f"the model's shapes cannot be found without values: {cause}"
            ) from error
        where = " ".join(f"{name}={size}" for name, size in sizes.items()) or "its stated sizes"
        raise Faulty(f"the model fails at {where}: {cause}") from error


def _refuse_randomness(sample: Sample, training: bool) -> None:
    if sample.forward.random_operator:
        hint = "; --mode eval turns Dropout off" if training else ""
        raise Unsupported(
            f"the model draws random numbers ({sample.forward.random_operator}), "
            f"so no output is the right one{hint}"
        )


def _small_sample(sampler: Sampler, space: Space, cost: str) -> Sample:
    sizes = costs.shrink(space.axes, cost, SAMPLE_COST)
    if evaluate(cost, sizes) > LARGEST_SAMPLE_COST:
        raise Unsupported("the model has no shape that is small enough to check; try --set")
    return _take(sampler, with_followers(sizes, space.followers), "cpu")


def _write_files(folder: Path, source: str, layout: Layout) -> None:
    public = folder / "public"
    public.mkdir(exist_ok=True)
    (public / SOURCE_FILE).write_text(source, encoding="utf-8")
    (public / "adapter.py").write_text(ADAPTER)
    (folder / "reference.py").write_text(REFERENCE)
    layout.save(public)


def _choose_axes(request: Request, space: Space, stated: Sample, cost: str) -> dict[str, Axis]:
    if request.shapes == "stated":
        return {name: Axis(size, size, 1) for name, size in space.stated().items()}
    return costs.similar_axes(space, stated, cost) if request.shapes == "similar" else space.axes


def _axis_entry(axis: Axis) -> object:
    if axis.least == axis.stated:
        return axis.stated
    entry = {"timed": axis.stated, "max": axis.stated}
    if axis.least > axis.multiple:
        entry["min"] = axis.least
    if axis.multiple > 1:
        entry["multiple"] = axis.multiple
    return entry


def _optional_keys(request: Request, arguments: Arguments) -> Document:
    keys: dict[str, Any] = {}
    structures = {binding.structure for binding in arguments.inputs} - {None}
    if VERBATIM in structures:
        keys["generator"] = "reference.py"
    if structures - {VERBATIM}:
        keys["prepare"] = "reference.py"
    if request.dtype in ("f16", "bf16"):
        keys["precision"] = request.dtype
    if request.shapes != "stated":
        keys["refusals"] = "warn"
    return keys


def _notes(space: Space, arguments: Arguments, options: Options) -> list[str]:
    notes = [
        f"{name} is always {leader if factor == 1 else f'{factor} * {leader}'}, as the model needs"
        for name, (leader, factor) in space.followers.items()
        if leader in space.axes
    ]
    for binding in arguments.inputs:
        if binding.structure == VERBATIM:
            notes.append(f"{binding.name} only gets values that get_inputs makes")
        elif binding.structure == LEVELS:
            notes.append(f"{binding.name} is one of {', '.join(f'{x:g}' for x in binding.levels)}")
        elif binding.structure:
            notes.append(f"{binding.name} keeps its structure: {binding.structure}")
    if options.seeded:
        notes.append("parameters are what each constructor makes of the seed, as in KernelBench")
    elif options.ignores_statistics:
        notes.append("running statistics are not compared")
    elif arguments.updated:
        notes.append(
            f"{', '.join(arguments.updated)} must be updated too; KernelBench compares only the "
            "output, as does --set running_statistics=ignored"
        )
    return notes
