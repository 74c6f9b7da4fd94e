"""Builds a solution's JSON file into a function."""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from kernvet.calling import find_function, read_source
from kernvet.errors import Faulty, LibraryCall, Refusal, Unsupported
from kernvet.formats.flashinfer.files import member, parse_object
from kernvet.worker.blame import kind_of

_PYTHON = {"python", "pytorch", "triton"}
_COMPILED = {"cpp", "cuda", "cuda_cpp", "cublas"}
_LIBRARIES = {"cudnn", "cudnn_frontend"}
_UNITS = (".cu", ".cpp", ".cc", ".cxx", ".c")
_PACKAGE = "kernvet_solution"


def _write_sources(solution: dict[str, Any], folder: Path) -> list[Path]:
    paths = []
    for source in member(solution, "sources", list, "the solution"):
        name = PurePosixPath(member(source, "path", str, "a source of the solution"))
        if name.is_absolute() or ".." in name.parts or not name.parts:
            raise Faulty(f"the source path '{name}' leaves the solution's folder")
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(member(source, "content", str, f"the source {name}"), encoding="utf-8")
        paths.append(path)
    return paths


def _import(folder: Path, file: str) -> Any:
    """As a package, for FlashInfer-Bench's relative imports, and on the path for SOL-ExecBench."""
    sys.path[:0] = [str(folder), str(folder.parent)]
    importlib.invalidate_caches()
    return importlib.import_module(".".join([_PACKAGE, *PurePosixPath(file).with_suffix("").parts]))


def _compile(spec: dict[str, Any], folder: Path, paths: list[Path]) -> Any:
    from torch.utils import cpp_extension

    options = spec.get("compile_options")
    flags = {"cuda_cflags": ["-O3", "--use_fast_math"]} | options if options else {}
    return cpp_extension.load(
        name=_PACKAGE,
        sources=[str(path) for path in paths if path.suffix in _UNITS],
        extra_include_paths=[str(folder)],
        extra_cflags=flags.get("cflags", []),
        extra_cuda_cflags=flags.get("cuda_cflags", []),
        extra_ldflags=flags.get("ld_flags", []),
    )


def _is_compiled(spec: dict[str, Any]) -> bool:
    is_sol = "languages" in spec
    if is_sol:
        languages = set(member(spec, "languages", list, "the solution's spec"))
    else:
        languages = {member(spec, "language", str, "the solution's spec")}
    for language in sorted(languages - _PYTHON - _COMPILED):
        error = LibraryCall if language in _LIBRARIES else Unsupported
        raise error(f"a solution in {language} cannot be run")
    binding = spec.get("binding") or ("torch" if is_sol else "tvm-ffi")
    if languages & _COMPILED and binding != "torch":
        raise Unsupported(
            f"a solution with the binding {binding} cannot be run; one with torch can"
        )
    return bool(languages & _COMPILED)


def _refusing(function: Any, paths: list[Path]) -> Any:
    """The worker knows a deliberate refusal by its file, and does not know these files."""

    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            if any(kind_of(error, path) == "refusal" for path in paths):
                raise Refusal(f"{type(error).__name__}: {error}") from error
            raise

    return call


def build_solution(path: Path) -> tuple[Any, bool]:
    """Its entry, and whether that takes the outputs after the inputs."""
    solution = parse_object(read_source(path), path.name)
    spec = member(solution, "spec", dict, "the solution")
    file, _, symbol = member(spec, "entry_point", str, "the solution's spec").partition("::")
    is_compiled = _is_compiled(spec)
    folder = Path(tempfile.mkdtemp()) / _PACKAGE
    paths = _write_sources(solution, folder)
    if not symbol or folder / file not in paths:
        raise Faulty(f"the entry point '{spec['entry_point']}' is not SOURCE::FUNCTION")
    module = _compile(spec, folder, paths) if is_compiled else _import(folder, file)
    entry = _refusing(find_function(module, symbol), paths)
    return entry, bool(spec.get("destination_passing_style", True))
