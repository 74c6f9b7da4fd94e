"""Turns a KernelBench module into a problem file."""

from __future__ import annotations

from dataclasses import asdict, replace

import torch

from kernvet.calling import read_source
from kernvet.containers import holds_tensors, tensors_in
from kernvet.dispatch import storage_of
from kernvet.dtypes import THEIR_NAMES
from kernvet.errors import Faulty
from kernvet.formats import Document, Request
from kernvet.formats.core import structures
from kernvet.formats.core.arguments import Argument
from kernvet.formats.core.axes import MAX_TIMED, Axis, Space, space_around
from kernvet.formats.core.deferred import Meter
from kernvet.formats.core.document import PUBLIC, Description, listing, write
from kernvet.formats.core.expressions import evaluate, names_in
from kernvet.formats.core.probing import Prober
from kernvet.formats.kernelbench import cost as costs
from kernvet.formats.kernelbench import sweep as sweeps
from kernvet.formats.kernelbench.bindings import Binder, Options, input_names
from kernvet.formats.kernelbench.exploring import Shapes
from kernvet.formats.kernelbench.layout import SOURCE_FILE, Layout
from kernvet.formats.kernelbench.learning import Learner, Learnt, spelled
from kernvet.formats.kernelbench.program import Program
from kernvet.formats.kernelbench.sample import Sample, Sampler, running_on
from kernvet.formats.kernelbench.similar import listed_axes, listed_pairings, similar_axes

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
    sampler, learnt = _learn(request, text, settings, _read_sweep(request, text, settings))
    cost = costs.estimate_cost(learnt.space)
    sample = _small_sample(sampler, learnt.space, cost)
    request.report("learning which values its tensors may hold")
    binder = Binder(sample, learnt.space, options)
    problem = _describe(request, learnt, cost, binder, options)
    layout = _layout(sample, learnt.space, binder, sampler, request)
    document = write(problem, request.folder, __package__, asdict(layout))
    (request.folder / PUBLIC / SOURCE_FILE).write_text(text, encoding="utf-8")
    return document


def _read_sweep(request: Request, text: str, settings: dict[str, str]) -> sweeps.Sweep:
    ignored = _switch(settings, "stated_shapes", "all", "first")
    items = [] if ignored else sweeps.read_items(request.path)
    if not items:
        return sweeps.Sweep()
    program = Program(text, str(request.path), settings)
    with running_on("meta", Meter()):
        own = {name: value for name, value in program.run({}).items() if name in program.known}
    sweep = sweeps.arrange(items, own, set(settings))
    return sweeps.Sweep(sweep.shapes[:MAX_TIMED], [*sweep.left_out, *sweep.shapes[MAX_TIMED:]])


def _learn(
    request: Request, text: str, settings: dict[str, str], sweep: sweeps.Sweep
) -> tuple[Sampler, Learnt]:
    """Sizes start at their largest stated values. If those do not go together, one shape stays."""
    largest = {name: str(values[-1]) for name, values in sweep.values().items()}
    program = Program(text, str(request.path), settings | largest)
    sampler = Sampler(program, request.mode != "eval", sweep.values(), report=request.report)
    learner = Learner(sampler, sweep.shapes)
    learnt = learner.learn_all() if largest else learner.learn()
    if learnt is None:
        others = [*sweep.shapes[1:], *sweep.left_out]
        return _learn(request, text, settings, sweeps.Sweep(left_out=others))
    learnt.notes += [
        f"the stated shape {spelled(item)} is not checked; --set states it"
        for item in [*learnt.left_out, *sweep.left_out]
    ]
    return sampler, learnt


def _describe(
    request: Request, learnt: Learnt, cost: str, binder: Binder, options: Options
) -> Description:
    arguments = binder.signature.arguments
    allowed = _choose_space(request, learnt, cost)
    cost, share = costs.make_affordable(cost, allowed.least(), binder.sample)
    return Description(
        name=request.path.stem,
        space=allowed,
        timed=learnt.timed,
        arguments=arguments,
        cost=cost,
        notes=learnt.notes + _notes(learnt.space, arguments, options),
        keys={
            "mode": "eval" if request.mode == "eval" else "train",
            "precision": _precision(request, learnt.space.anchor),
            "cases": share,
            "weights": binder.weights_of_network(),
            "layouts": binder.layouts,
            "view_inputs": [binding.name for binding in binder.inputs if binding.order],
            "gradients": binder.gradients,
            "refusals": request.shapes != "stated" and "warn",
        },
    )


def _precision(request: Request, sample: Sample) -> str | None:
    """A kernel may round where the model does."""
    if request.dtype in ("f16", "bf16"):
        return request.dtype
    used = sample.forward.dtypes
    return next((k for k in ("bf16", "f16") if getattr(torch, THEIR_NAMES[k]) in used), None)


def _layout(
    sample: Sample, space: Shapes, binder: Binder, sampler: Sampler, request: Request
) -> Layout:
    floats = {tensor.dtype for tensor in sample.tensors() if tensor.is_floating_point()}
    dtype = request.dtype or ("f32" if floats <= {torch.float32} else None)
    return Layout(
        settings=sampler.program.settings,
        derived=space.derived,
        small_sizes=space.sizes_of(sample),
        training=sampler.training,
        device=sampler.device,
        dtype=THEIR_NAMES[dtype] if dtype else None,
        is_narrow=_precision(request, sample) is not None,
        input_names=input_names(sample),
        are_inputs_plain=len(binder.inputs) == len(sample.inputs)
        and not any(map(holds_tensors, sample.inputs)),
        inputs=binder.inputs,
        state=binder.state,
        outputs=binder.outputs,
        changes_inputs=any(
            storage_of(tensor) in sample.forward.written for tensor in tensors_in(sample.inputs)
        ),
        changes_itself=sample.changes_itself(),
    )


def _switch(settings: dict[str, str], name: str, usual: str, other: str) -> bool:
    value = settings.pop(name, usual)
    if value not in (usual, other):
        raise Faulty(f"--set {name} is '{usual}' or '{other}', not '{value}'")
    return value == other


def _small_sample(sampler: Sampler, space: Shapes, cost: str) -> Sample:
    """With real values, unless even the least shape is too large for that."""
    sizes = space.sizes_of(space.anchor)
    while evaluate(cost, sizes) > SAMPLE_COST and (smaller := space.halved(sizes)):
        sizes = smaller
    if evaluate(cost, sizes) <= LARGEST_SAMPLE_COST:
        sampler = replace(sampler, device="cpu")
    probe = Prober(sampler.take).probe(space.complete(sizes))
    if probe.seen is None:
        cause = str(probe.failure).splitlines()[0]
        raise Faulty(f"the model fails at {spelled(sizes) or 'its stated sizes'}: {cause}")
    return probe.seen


def _choose_space(request: Request, learnt: Learnt, cost: str) -> Space:
    if request.shapes == "stated":
        return space_around(learnt.timed, learnt.timed, "stated")
    axes = learnt.space.axes
    if request.shapes == "similar":
        axes = similar_axes(learnt.space, learnt.timed, cost)
    if len(learnt.timed) > 1:
        axes = listed_axes(learnt.space, learnt.timed, cost)
    axes = {k: Axis.of([a.high]) if a.low == a.high else a for k, a in axes.items()}
    return Space(axes, constraints=listed_pairings(axes, learnt.timed))


def _notes(space: Shapes, arguments: list[Argument], options: Options) -> list[str]:
    notes = [
        f"{name} is always {formula}, as the model needs"
        for name, formula in space.derived.items()
        if space.axes.keys() & names_in(formula)
    ]
    for argument in arguments:
        notes += [structures.describe(argument.name, each) for each in argument.values.structures]
        if argument.values.generated:
            notes.append(f"{argument.name} only gets values that the problem's own code makes")
    if kept := space.anchor.changed_attributes():
        notes.append(f"each call starts with a new model; {listing(kept)} is not carried over")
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
