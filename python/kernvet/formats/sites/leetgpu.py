"""LeetGPU's `challenge.py`, with the `challenge.html` beside it."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.sites import importer, loading, modules, sampling, statement
from kernvet.formats.sites.model import Case, Parameter


def _parameter(name: str, ctype: Any, direction: str) -> Parameter:
    if direction not in ("in", "out", "inout"):
        raise Faulty(f"the direction of {name} is '{direction}', not in, out or inout")
    if ctype is torch.Tensor:
        return Parameter(name, direction)
    code = getattr(ctype, "_type_", None)
    if code is None:
        kind = getattr(ctype, "__name__", ctype)
        raise Unsupported(f"{name} is a {kind}, and kernvet passes only buffers and numbers")
    if not isinstance(code, str):
        return Parameter(name, direction)
    if code == "?":
        return Parameter(name, "scalar", "bool")
    family = "u" if code.isupper() else "i"
    return Parameter(name, "scalar", f"{'f' if code in 'fd' else family}{8 * ctypes.sizeof(ctype)}")


def _materialise(value: Any) -> Any:
    """A case may describe a tensor instead of holding it."""
    kind = type(value).__name__
    if kind not in ("RandTensor", "RandnTensor", "RandIntTensor", "FullTensor", "OutTensor"):
        return value
    shape, dtype = tuple(value.shape), getattr(torch, value.dtype)
    if kind == "RandIntTensor":
        return torch.randint(value.low, value.high, shape, dtype=dtype)
    if kind == "FullTensor":
        return torch.full(shape, value.value, dtype=dtype)
    tensor = torch.empty(shape, dtype=dtype)
    if kind == "RandTensor":
        return tensor.uniform_(value.low, value.high)
    return tensor.normal_(value.mean, value.std) if kind == "RandnTensor" else tensor


class LeetGPU:
    title = "LeetGPU"
    entry = "solve"

    def __init__(self, path: Path, base: Path, wide: bool = False, device: str = "cpu") -> None:
        self.path = path
        names = loading.run(path, "core.challenge_base", base, wide, device)
        if "Challenge" not in names:
            raise Faulty("it has no class named Challenge")
        self.challenge = names["Challenge"]()
        self.challenge.device = device
        self.name = str(getattr(self.challenge, "name", path.resolve().parent.name))
        signature = self.challenge.get_solve_signature()
        if not all(isinstance(each, tuple) and len(each) == 2 for each in signature.values()):
            raise Faulty("get_solve_signature must map each name to a type and a direction")
        self.modules = [name for name, each in signature.items() if each[0] is torch.nn.Module]
        self.parameters: list[Parameter] = []
        for name, each in signature.items():
            is_module = name in self.modules
            self.parameters += modules.parameters(name) if is_module else [_parameter(name, *each)]

    def _arguments(self, test: dict[str, Any]) -> dict[str, Any]:
        arguments = {}
        for name in test.keys() & self.modules:
            test = test | modules.take_apart(name, test[name])
        for parameter in self.parameters:
            if parameter.name not in test:
                raise Faulty(f"a test case has no value for {parameter.name}")
            arguments[parameter.name] = parameter.convert(_materialise(test[parameter.name]))
        return arguments

    def _cases_of(self, method: Callable[[], Any], timed: bool = False) -> list[Case]:
        def generate() -> list[dict[str, Any]]:
            tests = method()
            return [self._arguments(t) for t in ([tests] if isinstance(tests, dict) else tests)]

        return sampling.make_cases(generate, timed)

    def cases(self) -> list[Case]:
        return [
            *self._cases_of(self.challenge.generate_performance_test, timed=True),
            *self._cases_of(self.challenge.generate_functional_test),
            *self._cases_of(self.challenge.generate_example_test),
        ]

    def variations(self) -> list[Case]:
        return []  # the reference is given the sizes, so it objects to a wrong guess

    def statement(self) -> list[str]:
        page = statement.read_page(self.path.with_name("challenge.html"))
        text = page.rpartition("Constraints")[2]
        lines = map(statement.plain, re.findall(r"<li>(.*?)</li>", text, re.DOTALL))
        return [line for line in lines if not line.startswith("Performance")]

    def tolerance(self) -> tuple[float, float] | None:
        atol, rtol = (getattr(self.challenge, name, None) for name in ("atol", "rtol"))
        return None if atol is None or rtol is None else (atol, rtol)

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, Any]:
        ordered = {each.name: values[each.name] for each in self.parameters}
        self.challenge.reference_impl(*modules.assemble(ordered, self.modules).values())
        return {}


def translate(request: Request) -> Document:
    path = request.path
    base = loading.find_base(
        path, ["core/challenge_base.py"], "class ChallengeBase", "leetgpu_base.py"
    )
    sources = {"definition.py": path, "base.py": base}
    return importer.translate(LeetGPU(path, base), request, sources)
