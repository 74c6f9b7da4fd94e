"""Turns a KernelBench module into a problem file."""

from __future__ import annotations

from dataclasses import asdict

from kernvet.calling import read_source
from kernvet.dispatch import storage_of, tensors_in
from kernvet.dtypes import THEIR_NAMES
from kernvet.errors import Faulty, MissingTool, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.core import structures
from kernvet.formats.core.arguments import Argument
from kernvet.formats.core.axes import Axis, Space
from kernvet.formats.core.document import PUBLIC, Description, listing, write
from kernvet.formats.core.expressions import evaluate, names_in
from kernvet.formats.kernelbench import cost as costs
from kernvet.formats.kernelbench.bindings import Binder, Options, input_names
from kernvet.formats.kernelbench.exploring import Explorer, Shapes
from kernvet.formats.kernelbench.layout import SOURCE_FILE, Layout
from kernvet.formats.kernelbench.program import Program
from kernvet.formats.kernelbench.sample import Sample, Sampler

SAMPLE_COST = 10_000_000
LARGEST_SAMPLE_COST = 4_000_000_000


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
    binder = Binder(sample, space, options)
    allowed = Space(_choose_axes(request, space, stated, cost))
    problem = Description(
        name=request.path.stem,
        space=allowed,
        timed=[space.greatest()],
        arguments=binder.signature.arguments,
        cost=costs.discounted(cost, allowed.least()),
        notes=_notes(space, binder.signature.arguments, options),
        keys={
            "mode": "train" if sampler.training else "eval",
            "precision": request.dtype in ("f16", "bf16") and request.dtype,
            "refusals": request.shapes != "stated" and "warn",
        },
    )
    layout = _layout(sample, space, binder, settings, request)
    document = write(problem, request.folder, __package__, asdict(layout))
    (request.folder / PUBLIC / SOURCE_FILE).write_text(text, encoding="utf-8")
    return document


def _layout(
    sample: Sample, space: Shapes, binder: Binder, settings: dict[str, str], request: Request
) -> Layout:
    return Layout(
        settings=settings,
        derived=space.derived,
        training=request.mode != "eval",
        dtype=THEIR_NAMES[request.dtype] if request.dtype else None,
        input_names=input_names(sample),
        inputs=binder.inputs,
        state=binder.state,
        outputs=binder.outputs,
        changes_inputs=any(
            storage_of(tensor) in sample.forward.written for tensor in tensors_in(sample.inputs)
        ),
    )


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
        where = " ".join(f"{name}={size}" for name, size in sizes.items()) or "its stated sizes"
        raise Faulty(f"the model fails at {where}: {cause}") from error


def _refuse_randomness(sample: Sample, training: bool) -> None:
    if sample.forward.random_operator:
        hint = "; --mode eval turns Dropout off" if training else ""
        raise Unsupported(
            f"the model draws random numbers ({sample.forward.random_operator}), "
            f"so no output is the right one{hint}"
        )


def _small_sample(sampler: Sampler, space: Shapes, cost: str) -> Sample:
    sizes = space.greatest()
    while evaluate(cost, sizes) > SAMPLE_COST and (smaller := space.halved(sizes)):
        sizes = smaller
    if evaluate(cost, sizes) > LARGEST_SAMPLE_COST:
        raise Unsupported("the model has no shape that is small enough to check; try --set")
    return _take(sampler, space.complete(sizes), "cpu")


def _choose_axes(request: Request, space: Shapes, stated: Sample, cost: str) -> dict[str, Axis]:
    axes = costs.similar_axes(space, stated, cost) if request.shapes == "similar" else space.axes
    return {
        name: Axis.of([axis.high]) if request.shapes == "stated" or axis.low == axis.high else axis
        for name, axis in axes.items()
    }


def _notes(space: Shapes, arguments: list[Argument], options: Options) -> list[str]:
    notes = [
        f"{name} is always {formula}, as the model needs"
        for name, formula in space.derived.items()
        if names_in(formula)[0] in space.axes
    ]
    for argument in arguments:
        notes += [structures.describe(argument.name, each) for each in argument.values.structures]
        if argument.values.generated:
            notes.append(f"{argument.name} only gets values that get_inputs makes")
    updated = [argument.name for argument in arguments if argument.role == "inout"]
    if options.seeded:
        notes.append("parameters are what each constructor makes of the seed, as in KernelBench")
    elif options.ignores_statistics:
        notes.append("running statistics are not compared")
    elif updated:
        notes.append(
            f"{listing(updated)} must be updated too; KernelBench compares only the "
            "output, as does --set running_statistics=ignored"
        )
    return notes
