"""Runs a task's generator and reference at small sizes, and records what they make."""

from __future__ import annotations

import contextlib
import math
import sys
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.errors import Faulty, Unsupported
from kernvet.formats.gpumode.nest import Place, dtype_name, leaves, skeleton
from kernvet.formats.gpumode.task import Case, Task
from kernvet.formats.stated.document import MAX_ARGUMENTS, Sizes, distinct, type_of
from kernvet.formats.stated.origins import Origin, TooLarge, Watcher

# Elements that the smallest case may allocate. The others get a few times what it needed.
_BUDGETS = (2**16, 2**19, 2**22)
_HEADROOM = 8


@dataclass
class Probe:
    """One run. Tensors are kept as layouts, on the meta device."""

    case: Case
    nesting: Any
    places: list[Place]
    leaves: list[Any]
    origins: dict[int, Origin | None]  # of the leaves that are tensors
    # These are known only where the reference ran.
    result_nesting: Any = None
    results: list[Any] = field(default_factory=list)
    written: set[int] = field(default_factory=set)


def _layout(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


def generate(module: Any, case: Case, seeded: bool, seed: int) -> Any:
    torch.manual_seed(seed)
    return module.generate_input(**case, **({"seed": seed} if seeded else {}))


class Prober:
    def __init__(self, module: Any, task: Task) -> None:
        self._module = module
        self._task = task
        self._runs = 0
        self.keys = [key for key in task.cases[0] if self._may_be_size(key)]
        self.steps = {key: math.gcd(*(case[key] for case in task.cases)) for key in self.keys}
        self.refused: list[Case] = []

    def _may_be_size(self, key: str) -> bool:
        values = [case.get(key) for case in self._task.cases]
        return all(type(value) is int and value > 0 for value in values) and len(set(values)) > 1

    def generate(self, case: Case, budget: int) -> tuple[Probe, Any]:
        self._runs += 1
        with Watcher(budget) as watcher:
            data = generate(self._module, case, self._task.seeded, self._runs)
        nesting = skeleton(data)
        places, values = zip(*leaves(data), strict=True)
        tensors = {i: value for i, value in enumerate(values) if isinstance(value, torch.Tensor)}
        if len(tensors) > MAX_ARGUMENTS:
            raise Unsupported(f"its data has {len(tensors)} tensors; {MAX_ARGUMENTS} is the limit")
        for index, tensor in tensors.items():
            type_of(dtype_name(tensor), "data" + "".join(f"[{key!r}]" for key in places[index]))
        origins = dict(zip(tensors, watcher.origins(list(tensors.values())), strict=True))
        return Probe(case, nesting, list(places), [_layout(x) for x in values], origins), data

    def run(self, case: Case, budget: int) -> Probe:
        probe, data = self.generate(case, budget)
        values = [value for _, value in leaves(data)]
        versions = {i: values[i]._version for i in probe.origins}
        with torch.no_grad():
            result = self._module.ref_kernel(data)
        probe.written = {i for i in versions if values[i]._version != versions[i]}
        probe.result_nesting = skeleton(result)
        probe.results = [_layout(value) for _, value in leaves(result)]
        if not all(isinstance(value, torch.Tensor) for value in probe.results):
            raise Unsupported("ref_kernel returns something other than tensors")
        return probe

    def _halved(self, case: Case) -> Case | None:
        larger = [key for key in self.keys if case[key] > self.steps[key]]
        if not larger:
            return None
        key = max(larger, key=lambda name: case[name])
        return case | {key: max(1, case[key] // self.steps[key] // 2) * self.steps[key]}

    def shrunk(self, case: Case, budget: int) -> Probe | None:
        """The case, or the nearest smaller one that is within the budget."""
        smaller: Case | None = case
        while smaller is not None:
            try:
                return self.run(smaller, budget)
            except TooLarge:
                pass
            except Unsupported:
                raise
            except Exception as error:
                if smaller is case:
                    raise Faulty(f"the task fails on its own case {case}: {error!r}") from error
                self.refused.append(smaller)
            smaller = self._halved(smaller)
        return None

    def sizes(self, case: Case) -> Sizes:
        return {key: case[key] for key in self.keys}

    def first(self) -> tuple[Probe, int]:
        smallest = min(self._task.cases, key=lambda case: math.prod(self.sizes(case).values()))
        for budget in _BUDGETS:
            probe = self.shrunk(smallest, budget)
            if probe:
                return probe, budget * _HEADROOM
        raise Unsupported(
            f"even its smallest case has over {_BUDGETS[-1]} elements; --set makes a size smaller"
        )

    def around(self, base: Case, budget: int) -> list[Probe]:
        """Each key changed alone, so that keys that the cases change together are told apart."""
        probes = []
        for key, step in self.steps.items():
            size = base[key]
            for other in distinct([size + step, size + 2 * step, 2 * size, 3 * size]):
                try:
                    probes.append(self.run(base | {key: other}, budget))
                except TooLarge:
                    continue
                except Exception:
                    self.refused.append(base | {key: other})
        return probes

    def affordable(self, cases: list[Case], budget: int) -> list[Probe]:
        probes = []
        for case in cases:
            with contextlib.suppress(TooLarge):
                probes.append(self.generate(case, budget)[0])
        return probes

    def checks_properties(self, case: Case, budget: int) -> bool:
        """Whether `check_implementation` judges a result without calling the reference."""
        check = getattr(self._module, "check_implementation", None)
        if check is None:
            return False
        result = self._module.ref_kernel(data := self.generate(case, budget)[1])
        called = set()
        sys.setprofile(lambda frame, event, argument: called.add(frame.f_code.co_name))
        try:
            check(data, result)
        finally:
            sys.setprofile(None)
        return "ref_kernel" not in called
