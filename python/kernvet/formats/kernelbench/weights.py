"""Gives a candidate's model the problem's parameters.

The benchmark loads no weights: both models are built after the same seed. So a constructor may
rename, transpose, cast or fold what its initialisers give it. We therefore find the operator in the
constructor that yields each parameter, and make that operator yield our values.
"""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from kernvet.dispatch import Observer, is_view, name_of, operands_of, storage_of
from kernvet.errors import Unsupported
from kernvet.formats.kernelbench.sample import Slot, slots_of

LOADERS = ("load_state_dict", "_load_from_state_dict")


@dataclass(eq=False)
class Step:
    """An operator that a constructor ran, and the values that it gave."""

    number: int
    values: Any
    draws: bool
    random: bool  # it or an ancestor draws
    parents: set[Step]
    children: list[Step] = field(default_factory=list)
    read: bool = False
    holders: list[Slot] = field(default_factory=list)  # that have these values in the end

    def matters(self) -> bool:
        return self.read or bool(self.holders)


@dataclass(frozen=True)
class Route:
    """Where one of the problem's parameters enters the candidate."""

    step: int | None  # None if the constructor leaves it to be loaded by name
    holders: list[str]  # parameters and buffers that can be the problem's buffer itself
    derived: bool  # the model also keeps something that was made from it


@dataclass(frozen=True)
class Plan:
    """What a constructor did at one shape."""

    routes: dict[str, Route] = field(default_factory=dict)  # by the problem's paths
    operators: list[str] = field(default_factory=list)  # of its steps
    needs_draws: bool = True  # some of its own random numbers outlast it


def written_by(operator: Any, result: Any) -> Any:
    """The tensor that an operator gave new values, if there is just one."""
    name = name_of(operator)
    writes = name == "lift_fresh" or not (is_view(operator) or "empty" in name)
    return result if writes and torch.is_tensor(result) else None


class Recorder(Observer):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.latest: dict[int, Step] = {}  # by storage
        self.operators: list[str] = []
        self._storages: dict[int, StorageWeakRef] = {}  # also, so that no address is used twice
        self._leaked: set[Step] = set()  # read by an operator that is no step, such as `item`

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = operator(*args, **kwargs)
        written = written_by(operator, result)
        operands = [] if is_view(operator) else operands_of(operator, args, kwargs)
        if written is not None and written.nbytes < written.untyped_storage().nbytes():
            operands.append(written)  # the rest of it stays
        parents = {self.latest[key] for key in map(storage_of, operands) if key in self.latest}
        for parent in parents:
            parent.read = True
        if written is None:
            self._leaked |= parents
        else:
            draws = torch.Tag.nondeterministic_seeded in operator.tags
            random = draws or any(parent.random for parent in parents)
            values = written.detach().to("cpu", copy=True)
            self.steps.append(Step(len(self.steps), values, draws, random, parents))
            for parent in parents:
                parent.children.append(self.steps[-1])
            self.latest[storage_of(written)] = self.steps[-1]
            self.operators.append(name_of(operator))
            self._storages[storage_of(written)] = StorageWeakRef(written.untyped_storage())
        return result

    def needs_draws(self, replaced: set[Step], injected: set[Step]) -> bool:
        """Whether anything random lasts, but for what is replaced or made from what is injected."""
        lasting = {step for key, step in self.latest.items() if not self._storages[key].expired()}
        needed = set(injected)
        for step in (lasting - replaced) | self._leaked:
            _gather(step, "parents", needed)
        return any(step.draws for step in needed - injected)


@dataclass(frozen=True)
class Wanted:
    """A tensor of the problem's model, as the benchmark's seed makes it."""

    path: str
    kind: str
    values: Any
    random: bool


def _record(build: Callable[[], Any]) -> tuple[Any, Recorder]:
    with Recorder() as recorder:
        model = build()
    for slot in slots_of(model):
        if step := recorder.latest.get(storage_of(slot.get())):
            step.holders.append(slot)
    return model, recorder


def _wanted(build: Callable[[], Any], paths: set[str]) -> list[Wanted]:
    model, recorder = _record(build)
    wanted = {}
    for slot in slots_of(model):
        tensor = slot.get()
        step = recorder.latest.get(storage_of(tensor))
        if tensor.is_floating_point() or slot.path in paths:
            random = step is not None and step.random
            wanted[id(tensor)] = Wanted(slot.path, slot.kind, tensor.detach(), random)
    return list(wanted.values())


def _equal(wanted: Wanted, step: Step) -> bool:
    return bool(torch.equal(wanted.values.flatten().to(step.values.dtype), step.values.flatten()))


# What a tensor and a step must share, from the surest evidence to the weakest. Equal random values
# are proof, but ones and zeros are everywhere. Among equally good steps the earliest wins, so order
# is kept.
RULES = (
    ("random", "values"),
    ("values", "path"),
    ("values", "ending"),
    ("shape", "path"),
    ("values", "kind"),
    ("values",),
    ("shape", "random", "parameter"),
    ("shape", "parameter"),
)

# For each word in RULES, keys. Steps are looked up by these, since a network has thousands.
Traits = dict[str, list[object]]


def _fingerprint(tensor: Any, random: bool, dtype: Any) -> object:
    return random, dtype, tensor.numel(), *tensor.flatten()[:8].to(dtype).tolist()


def _traits_wanted(wanted: Wanted, dtypes: set[Any]) -> Traits:
    is_float = wanted.values.is_floating_point()
    casts = (
        [each for each in dtypes if each.is_floating_point] if is_float else [wanted.values.dtype]
    )
    return {
        "values": [_fingerprint(wanted.values, wanted.random, dtype) for dtype in casts],
        "shape": [(is_float, wanted.values.squeeze().shape)],
        "path": [wanted.path],
        "ending": [wanted.path.rpartition(".")[2]],
        "kind": [wanted.kind],
        "random": [True] * wanted.random,
        "parameter": [True] * (wanted.kind == "parameter"),
    }


def _traits_offered(step: Step) -> Traits:
    return {
        "values": [_fingerprint(step.values, step.random, step.values.dtype)],
        "shape": [(step.values.is_floating_point(), step.values.squeeze().shape)],
        "path": [slot.path for slot in step.holders],
        "ending": [slot.name[start:] for slot in step.holders for start in range(len(slot.name))],
        "kind": [slot.kind for slot in step.holders],
        "random": [True] * step.random,
        "parameter": [True for slot in step.holders if slot.kind == "parameter"],
    }


def _keys(traits: Traits, rule: tuple[str, ...]) -> set[object]:
    return set(itertools.product(*(traits[word] for word in rule)))


def _gather(start: Step, direction: str, seen: set[Step]) -> set[Step]:
    """Adds to `seen` the steps that are reached through `parents` or through `children`."""
    pending = [start]
    while pending:
        step = pending.pop()
        if step not in seen:
            seen.add(step)
            pending += getattr(step, direction)
    return seen


class Matcher:
    """A step stands for one tensor at most, and so do all that it was made from or went into."""

    def __init__(self, wanted: list[Wanted], steps: list[Step]) -> None:
        self.matches: dict[str, Step] = {}
        self._before: set[Step] = set()
        self._after: set[Step] = set()
        dtypes = {step.values.dtype for step in steps}
        asked = [(tensor, _traits_wanted(tensor, dtypes)) for tensor in wanted]
        offered = [(step, _traits_offered(step)) for step in steps]
        for rule in RULES:
            index: dict[object, deque[Step]] = defaultdict(deque)
            for step, traits in offered:
                for key in _keys(traits, rule):
                    index[key].append(step)
            for tensor, traits in asked:
                if tensor.path not in self.matches:
                    self._match(tensor, [index[key] for key in _keys(traits, rule)], rule)

    def is_taken(self, step: Step) -> bool:
        return step in self._before or step in self._after

    def _free(self, queue: deque[Step]) -> Iterator[Step]:
        while queue and self.is_taken(queue[0]):
            queue.popleft()
        return itertools.filterfalse(self.is_taken, queue)

    def _match(self, tensor: Wanted, queues: list[deque[Step]], rule: tuple[str, ...]) -> None:
        def fits(step: Step) -> bool:
            return "values" not in rule or _equal(tensor, step)

        firsts = [next(filter(fits, self._free(queue)), None) for queue in queues]
        if step := min(filter(None, firsts), key=lambda each: each.number, default=None):
            self.matches[tensor.path] = step = _first_with_values(step)
            _gather(step, "parents", self._before)
            _gather(step, "children", self._after)


def _is_copy(copy: Any, original: Any) -> bool:
    if copy.shape != original.shape or copy.is_floating_point() != original.is_floating_point():
        return False
    if copy.element_size() == 1 or original.element_size() == 1:  # fp8 is never promoted
        copy, original = copy.float(), original.float()
    return bool(torch.equal(copy, original))


def _first_with_values(step: Step) -> Step:
    """A parameter may be a copy, and other things be made from what it was copied from."""
    ancestors = _gather(step, "parents", set()) if step.random else set()
    originals = [other for other in ancestors if _is_copy(step.values, other.values)]
    return min([step, *originals], key=lambda other: other.number)


def plan_own(build: Callable[[], Any], paths: list[str]) -> tuple[Any, Plan]:
    model, recorder = _record(build)
    replaced = {
        step
        for step in recorder.steps
        if step.holders and all(slot.path in paths for slot in step.holders)
    }
    return model, Plan({}, recorder.operators, recorder.needs_draws(replaced, set()))


def plan_routes(
    original: Callable[[], Any], candidate: Callable[[], Any], paths: list[str]
) -> Plan:
    """A parameter that the candidate simply lacks has no route; its output will show that."""
    model, recorder = _record(candidate)
    wanted = _wanted(original, set(paths))
    matcher = Matcher(wanted, [step for step in recorder.steps if step.matters()])
    routes = {path: _route(matcher.matches[path]) for path in paths if path in matcher.matches}
    held = {holder for route in routes.values() for holder in route.holders}
    named = _namesakes(model, wanted).intersection(paths) - routes.keys() - held
    routes |= {path: Route(None, [path], False) for path in sorted(named)}
    missing = [path for path in paths if path not in routes]
    for slot in slots_of(model) if missing else ():
        step = recorder.latest.get(storage_of(slot.get()))
        known = slot.path in named or (step and matcher.is_taken(step))
        if slot.kind == "parameter" and not known:
            raise Unsupported(
                f"nothing in the candidate has the values, name or shape of the model's "
                f"{missing[0]}, and it is not known what its own {slot.path} stands for"
            )
    injected = {matcher.matches[path] for path in paths if path in matcher.matches}
    return Plan(routes, recorder.operators, recorder.needs_draws(set(), injected))


def _namesakes(model: Any, wanted: list[Wanted]) -> set[str]:
    """Those that load_state_dict would fill, as some benchmarks do."""
    own = {slot.path: (slot.get().shape, slot.get().dtype) for slot in slots_of(model)}
    return {w.path for w in wanted if own.get(w.path) == (w.values.shape, w.values.dtype)}


def awaits_loading(model: Any) -> bool:
    """Whether it does something of its own when weights are loaded, such as repacking them."""
    return any(
        module._load_state_dict_pre_hooks
        or module._load_state_dict_post_hooks
        or not all(getattr(module, name).__module__.startswith("torch.") for name in LOADERS)
        for module in model.modules()
    )


def _route(step: Step) -> Route:
    holders = [
        slot.path
        for slot in step.holders
        if slot.kind != "attribute"
        and slot.get().numel() == step.values.numel()
        and slot.get().is_contiguous()
    ]
    return Route(step.number, holders, step.read or len(holders) < len(step.holders))
