"""Tensara's `def.py`, with the `problem.md` beside it."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from kernvet.calling import read_source
from kernvet.errors import Faulty, Unsupported
from kernvet.formats import Document, Request
from kernvet.formats.sites import block_scaled, importer, loading, sampling, statement
from kernvet.formats.sites.model import Case, Parameter

_SCALARS = {
    "float": "f32",
    "double": "f64",
    "int": "i32",
    "uint8_t": "u8",
    "size_t": "u64",
    "uint32_t": "u32",
    "uint64_t": "u64",
}


def _parameter(entry: dict[str, Any]) -> Parameter:
    if entry.get("pointer"):
        return Parameter(entry["name"], "in" if entry.get("const") else "out")
    if entry["type"] not in _SCALARS:
        raise Unsupported(f"{entry['name']} is a scalar of the type {entry['type']}")
    return Parameter(entry["name"], "scalar", _SCALARS[entry["type"]])


class _SpreadTuples(ast.NodeTransformer):
    """Turns (64, 64, 64) into (64, 66, 68) where the test cases are listed."""

    def visit_FunctionDef(self, function: ast.FunctionDef) -> ast.AST:
        for node in ast.walk(function) if function.name == "generate_test_cases" else []:
            for index, item in enumerate(node.elts if isinstance(node, ast.Tuple) else []):
                if isinstance(item, ast.Constant) and type(item.value) is int:
                    item.value += 2 * index
        return function


class Tensara:
    title = "Tensara"
    entry = "solution"

    def __init__(self, path: Path, base: Path, wide: bool = False, device: str = "cpu") -> None:
        self.path = path
        self.base = base
        self.modules: list[str] = []
        self.problem = self._instantiate(wide, device)
        self.name = str(self.problem.name)
        if not getattr(self.problem, "parameters", None):
            raise Unsupported("it has no list of `parameters`; the site's current problems do")
        self.parameters = [_parameter(entry) for entry in self.problem.parameters]
        # The inputs come first, then the outputs, and last what get_extra_params gives.
        roles = [parameter.role for parameter in self.parameters]
        if "out" not in roles:
            raise Faulty("none of its parameters is a pointer that is not const")
        self.inputs = self.parameters[: roles.index("out")]
        self.outputs = [each.name for each in self.parameters if each.role == "out"]

    def _instantiate(self, wide: bool, device: str, *changes: ast.NodeTransformer) -> Any:
        names = loading.run(self.path, "problem", self.base, wide, device, *changes)
        for value in names.values():
            if isinstance(value, type) and "Problem" in [k.__name__ for k in value.__mro__[1:]]:
                return value()
        raise Faulty("it has no class that extends Problem")

    def _cases_of(self, problem: Any, test: dict[str, Any], timed: bool) -> list[Case]:
        def generate() -> list[dict[str, Any]]:
            values = [*test["create_inputs"](), *problem.get_extra_params(test)]
            passed = [each for each in self.parameters if each.role != "out"]
            if len(values) != len(passed):
                raise Faulty(f"a case has {len(values)} values for {len(passed)} parameters")
            return [{p.name: p.convert(value) for p, value in zip(passed, values, strict=True)}]

        return sampling.make_cases(generate, timed, sampled=timed)

    def cases(self) -> list[Case]:
        """The sample is only there to be looked at, so its values promise nothing."""
        tests = self.problem.generate_test_cases()
        cases = [case for test in tests for case in self._cases_of(self.problem, test, True)]
        samples = self.problem.generate_sample() if hasattr(self.problem, "generate_sample") else []
        for sample in [samples] if isinstance(samples, dict) else samples:
            cases += self._cases_of(self.problem, sample, False)
        return cases

    def variations(self) -> list[Case]:
        """The reference is given no sizes, so it cannot say which of two equal ones is meant."""
        try:
            problem = self._instantiate(False, "cpu", _SpreadTuples())
            tests = problem.generate_test_cases()
            return [case for test in tests for case in self._cases_of(problem, test, False)]
        except Exception:  # the generator needs its numbers as they were
            return []

    def statement(self) -> list[str]:
        text = statement.read_page(self.path.with_name("problem.md"))
        lines = map(statement.plain, re.findall(r"^\s*[-*] (.*)", text, re.MULTILINE))
        return [line for line in lines if "output" not in line.lower()]

    def tolerance(self) -> tuple[float, float] | None:
        source = read_source(self.path)
        atol, rtol = (re.search(rf"\b{name}=(\d[\d.e-]*)", source) for name in ("atol", "rtol"))
        return (float(atol[1]), float(rtol[1])) if atol and rtol else None

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, Any]:
        result = self.problem.reference_solution(*(values[each.name] for each in self.inputs))
        results = result if isinstance(result, (tuple, list)) else [result]
        return dict(zip(self.outputs, map(torch.as_tensor, results), strict=True))


def translate(request: Request) -> Document:
    path = request.path
    places = ["problem.py", "engine/problem.py"]
    base = loading.find_base(path, places, "def param_dtype", "tensara_base.py")
    site = Tensara(path, base)
    if block_scaled.is_known(site.name):
        sizes = [test["dims"] for test in site.problem.generate_test_cases()]
        translated = block_scaled.translate(site.name, site.parameters, sizes, request)
    else:
        translated = importer.translate(site, request, {"definition.py": path, "base.py": base})
    return translated | {"build": {"flags": ["-std=c++20"]}}
