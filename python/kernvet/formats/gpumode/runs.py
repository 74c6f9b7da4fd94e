"""Runs a task's generator and reference at small sizes, and records what they make."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import torch

from kernvet.errors import Faulty, Unsupported
from kernvet.formats.core.arguments import type_of
from kernvet.formats.core.axes import Axis, Space, distinct
from kernvet.formats.core.expressions import Sizes
from kernvet.formats.core.probing import Prober, TooLarge
from kernvet.formats.core.tracing import Tracer
from kernvet.formats.core.values import Origin
from kernvet.formats.gpumode.nest import Place, leaves, skeleton
from kernvet.formats.gpumode.task import Case, Task

# Elements that the smallest case may allocate. The others get a few times what it needed.
_BUDGETS = (2**16, 2**19, 2**22)
_HEADROOM = 8
_HOLD_NAN = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


@dataclass
class Run:
    """Tensors are kept as layouts, on the meta device."""

    case: Case
    nesting: Any
    places: list[Place]
    leaves: list[Any]
    origins: dict[int, Origin | None]  # of the leaves that are tensors
    blanks: dict[int, str | None]  # whether each of those is "empty" or "zeros"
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


def without(case: Case, keys: Container[str]) -> Case:
    return {key: value for key, value in case.items() if key not in keys}


def _possible_sizes(cases: list[Case]) -> Space:
    space = Space()
    for key in cases[0]:
        values: list[Any] = [case.get(key) for case in cases]
        if all(type(value) is int and value > 0 for value in values) and len(set(values)) > 1:
            space.axes[key] = Axis(math.gcd(*values), max(values), math.gcd(*values))
    return space


class Runner:
    """`base` is the smallest run that was found."""

    def __init__(self, module: Any, task: Task) -> None:
        self._module = module
        self._task = task
        self._count = 0
        self._budget = 0
        self.space = _possible_sizes(task.cases)
        self.prober = Prober(self._run)
        self.base = self._first()

    def _generate(self, case: Case) -> tuple[Run, Any]:
        self._count += 1
        with Tracer(self._budget) as tracer:
            data = generate(self._module, case, self._task.seeded, self._count)
        nesting = skeleton(data)
        places, values = zip(*leaves(data), strict=True)
        tensors = {i: value for i, value in enumerate(values) if isinstance(value, torch.Tensor)}
        for index, tensor in tensors.items():
            type_of(tensor.dtype, "data" + "".join(f"[{key!r}]" for key in places[index]))
        origins = dict(zip(tensors, tracer.plain_origins(list(tensors.values())), strict=True))
        blanks = {index: tracer.blank(tensor) for index, tensor in tensors.items()}
        return Run(case, nesting, list(places), list(map(_layout, values)), origins, blanks), data

    def _run(self, case: Case) -> Run:
        run, data = self._generate(case)
        values = [value for _, value in leaves(data)]
        versions = {i: values[i]._version for i in run.origins}
        with torch.no_grad():
            result = self._module.ref_kernel(data)
        run.written = {i for i in versions if values[i]._version != versions[i]}
        run.result_nesting = skeleton(result)
        run.results = [_layout(value) for _, value in leaves(result)]
        if not all(isinstance(value, torch.Tensor) for value in run.results):
            raise Unsupported("ref_kernel returns something other than tensors")
        for index in run.written if len(run.written) == 1 else ():
            if run.blanks[index] is None and self._is_only_room(data, values[index], result):
                run.blanks[index] = "empty"
        return run

    def _is_only_room(self, data: Any, tensor: Any, result: Any) -> bool:
        """Whether the result is put in a tensor whose values, drawn or not, play no part."""
        if result is not tensor or tensor.dtype not in _HOLD_NAN:
            return False
        first = tensor.clone()
        tensor.fill_(math.nan)
        with torch.no_grad():
            return bool(torch.equal(self._module.ref_kernel(data), first))

    def shrunk(self, case: Case) -> Run | None:
        """The case, or the nearest smaller one that is within the budget."""
        for probe in self.prober.shrinking(case, self.space):
            if probe.failure and probe.numbers is case:
                raise Faulty(f"the task fails on its own case {case}: {probe.failure}")
            if probe.seen:
                return probe.seen
        return None

    def _sizes(self, case: Case) -> Sizes:
        return {key: case[key] for key in self.space.axes}

    def _first(self) -> Run:
        smallest = min(self._task.cases, key=lambda case: math.prod(self._sizes(case).values()))
        for budget in _BUDGETS:
            self._budget = budget
            if run := self.shrunk(smallest):
                self._budget *= _HEADROOM
                return run
        raise Unsupported(
            f"even its smallest case has over {_BUDGETS[-1]} elements; --set makes a size smaller"
        )

    def survey(self) -> list[Run]:
        """The base, its neighbours, and one for each setting of the keys that are not sizes."""
        base, keys = self.base, self.space.axes
        runs = [base, *(p.seen for p in self.prober.around(base.case, self.space) if p.seen)]
        for case in self._task.cases:
            if without(case, keys) not in (without(run.case, keys) for run in runs):
                run = self.shrunk(case | self._sizes(base.case))
                if run is None:
                    raise Unsupported(f"the case {case} is too large at any size")
                runs.append(run)
        for case in distinct(self._task.cases):
            with contextlib.suppress(TooLarge):
                runs.append(self._generate(case)[0])
        if any(run.nesting != base.nesting for run in runs):
            raise Unsupported(
                "the number of tensors in its data depends on the case; --set fixes it"
            )
        return runs

    def checks_properties(self) -> bool:
        """Whether `check_implementation` judges a result without calling the reference."""
        check = getattr(self._module, "check_implementation", None)
        if check is None:
            return False
        result = self._module.ref_kernel(data := self._generate(self.base.case)[1])
        called = set()
        sys.setprofile(lambda frame, event, argument: called.add(frame.f_code.co_name))
        try:
            check(data, result)
        finally:
            sys.setprofile(None)
        return "ref_kernel" not in called
