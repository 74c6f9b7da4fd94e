"""Learns a model's shapes by the first of these steps that works.

1. On the meta device, at the stated sizes. Values that the model reads are computed on demand.
2. The same around smaller sizes, if a loop or those values make the stated ones slow.
3. On the CPU around small sizes, for code that the meta device cannot run.
4. Not at all: the model keeps its own shape, and only its values vary.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from kernvet.errors import Faulty, Unsupported
from kernvet.formats.core.expressions import Sizes, evaluate
from kernvet.formats.core.probing import Probe, Prober
from kernvet.formats.kernelbench.exploring import HYPERPARAMETER, Explorer, Shapes
from kernvet.formats.kernelbench.sample import OutOfEffort, Sample, Sampler

# In the units of core/deferred.py. Exploring takes some fifty runs.
QUICK_RUN = 4_000
LONGEST_RUN = 30_000
ONLY_RUN = 400_000
EXPLORING = 700_000

OTHER_SEEDS = (1, 2, 3)


@dataclass
class Learnt:
    space: Shapes
    timed: list[Sizes]  # the stated shapes that the space has
    notes: list[str]
    left_out: list[Sizes] = field(default_factory=list)  # the other stated shapes


def spelled(sizes: Mapping[str, object]) -> str:
    return " ".join(f"{name}={size}" for name, size in sizes.items())


def _only(names: Collection[str], shapes: list[Sizes]) -> list[Sizes]:
    return [{name: shape[name] for name in names} for shape in shapes]


class Learner:
    def __init__(self, sampler: Sampler, shapes: list[Sizes]) -> None:
        self._sampler = sampler
        self._stated = sampler.program.stated
        self._shapes = [self._stated | shape for shape in shapes]
        self._prober = Prober(lambda sizes: sampler.take(sizes, LONGEST_RUN))

    def learn(self) -> Learnt:
        """Of one stated shape."""
        self._choose_device()
        reason = "no formulas describe its tensors"
        try:
            with self._sampler.within(EXPLORING):
                if learnt := self._explore():
                    return learnt
        except OutOfEffort:
            reason = "trying others takes too long"
        return self._keep_own_shape(reason)

    def learn_all(self) -> Learnt | None:
        """Of several stated shapes. None unless axes describe at least the first."""
        with contextlib.suppress(Faulty, OutOfEffort), self._sampler.within(EXPLORING):
            self._choose_device()
            return self._explore()
        return None

    def _choose_device(self) -> None:
        failure = self._prober.recall(self._stated).failure
        if not failure:
            return
        self._sampler.device = "cpu"
        self._prober.forget()
        on_cpu = self._prober.recall(self._stated).failure
        if on_cpu or not self._affordable(set()):
            cause = (on_cpu or failure).split("\n")[0]
            raise Faulty(f"the model fails at its stated sizes: {cause}")

    def _explore(self) -> Learnt | None:
        """A size that proves to be no axis must be as stated, so the search then starts again."""
        pinned = {name for name in self._stated if HYPERPARAMETER.search(name)}
        while affordable := self._affordable(pinned):
            anchor = self._quicker(affordable, pinned)
            self._refuse_chance(anchor)
            space = Explorer(self._sampler, anchor).explore()
            shrunk = {k: size for k, size in anchor.sizes.items() if size != self._stated[k]}
            lost = shrunk.keys() - space.complete(space.greatest()).keys()
            if not lost:
                return self._confirm(space, shrunk)
            pinned |= lost
        raise OutOfEffort

    def _affordable(self, pinned: set[str]) -> Sample | None:
        """A run that was cut short does not show which size is to blame, so the largest gives."""
        sizes = self._stated
        free = [name for name in sizes if name not in pinned]
        while (sample := self._prober.at(sizes)) is None and free:
            name = max(free, key=sizes.__getitem__)
            tries = (sizes | {name: sizes[name] // by} for by in (8, 2) if sizes[name] >= 2 * by)
            smaller = next((each for each in tries if not self._prober.recall(each).failure), None)
            if smaller:
                sizes = smaller
            else:
                free.remove(name)
        return sample

    def _quicker(self, sample: Sample, pinned: set[str]) -> Sample:
        """Halves the sizes that the model loops over."""
        for name in sorted(sample.sizes, key=sample.sizes.__getitem__, reverse=True):
            while sample.effort > QUICK_RUN and name not in pinned and sample.sizes[name] >= 4:
                smaller = self._prober.at(sample.sizes | {name: sample.sizes[name] // 2})
                if not smaller or smaller.effort > 0.85 * sample.effort:
                    break
                if self._sampler.form(smaller) != self._sampler.form(sample):
                    break
                sample = smaller
        return sample

    def _refuse_chance(self, sample: Sample) -> None:
        if operator := sample.forward.random_operator:
            raise Unsupported(
                f"the model draws random numbers ({operator}), so no output is the right one"
                + self._advice_on_dropout(sample)
            )
        again = Prober(lambda run: self._sampler.take(sample.sizes, 2 * sample.effort, **run))
        for seed in OTHER_SEEDS if sample.read_values else ():
            other = again.at({"seed": seed})
            if other and other.extents() != sample.extents():
                raise Unsupported(
                    "the shape of an input or an output depends on random values, "
                    "and a problem's shapes must follow from its sizes"
                )

    def _advice_on_dropout(self, sample: Sample) -> str:
        with contextlib.suppress(Exception):
            evaluating = Sampler(self._sampler.program, False, device=self._sampler.device)
            if not evaluating.take(sample.sizes).forward.random_operator:
                return "; --mode eval turns Dropout off, and checks all else"
        return ""

    def _confirm(self, space: Shapes, shrunk: Sizes) -> Learnt | None:
        timed = [shape for shape in self._shapes if self._describes(space, shape)]
        if timed[:1] != self._shapes[:1]:
            return None
        notes = self._notes_on_step(space.anchor)
        if not space.axes:
            notes.append("only the model's own shape is checked: no size was found that can vary")
        if shrunk:
            notes.append(f"shapes were learnt around {spelled(shrunk)}, as larger runs are slow")
        others = [shape for shape in self._shapes if shape not in timed]
        return Learnt(space, _only(space.axes, timed), notes, _only(self._sampler.swept, others))

    def _describes(self, space: Shapes, shape: Sizes) -> bool:
        """Where `forward` is too slow to run, the formulas are held to its inputs alone."""
        sizes = {name: shape[name] for name in space.axes}
        if self._stated | space.complete(sizes) != shape:
            return False
        if any(sizes[name] not in axis.every() for name, axis in space.axes.items()):
            return False
        probe = self._prober.recall(shape)
        if not probe.seen and not probe.failure:
            probe = self._inputs_at(shape)
        numbers = probe.seen.numbers() if probe.seen else {}
        return not probe.failure and all(
            evaluate(space.formulas.get(key, "-1"), sizes) == value
            for key, value in numbers.items()
        )

    def _inputs_at(self, shape: Sizes) -> Probe[Sample]:
        return Prober(lambda at: self._sampler.take(at, LONGEST_RUN, forward=False)).probe(shape)

    def _keep_own_shape(self, reason: str) -> Learnt:
        probe = Prober(lambda sizes: self._sampler.take(sizes, ONLY_RUN)).probe({})
        if probe.failure:
            raise Faulty(f"the model fails at its stated sizes: {probe.failure.splitlines()[0]}")
        if not probe.seen:
            raise Unsupported(
                f"the model is too slow to run at its stated sizes, and {reason}; "
                "--set states smaller ones"
            )
        self._refuse_chance(probe.seen)
        formulas = {key: str(value) for key, value in probe.seen.numbers().items()}
        space = Shapes(anchor=probe.seen, formulas=formulas)
        notes = self._notes_on_step(probe.seen)
        return Learnt(space, [{}], [*notes, f"only the model's own shape is checked: {reason}"])

    def _notes_on_step(self, anchor: Sample) -> list[str]:
        if self._sampler.device == "cpu":
            return ["shapes were learnt on the CPU, as the meta device cannot run the model"]
        if anchor.read_values:
            return ["shapes were learnt with the values that the model reads to steer itself"]
        return []
