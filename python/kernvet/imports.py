"""Packages that code imports: changing one as it is imported, and naming one that is missing."""

from __future__ import annotations

import contextlib
import dis
import importlib.util
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from kernvet.errors import MissingTool

Context = Callable[[], contextlib.AbstractContextManager[None]]

# Packages that are installed under another name than they are imported by.
DISTRIBUTIONS = {
    "yaml": "PyYAML",
    "sklearn": "scikit-learn",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "fla": "flash-linear-attention",
    "flashinfer": "flashinfer-python",
    "cuda": "cuda-python",
    "cutlass": "nvidia-cutlass-dsl",
    "tvm_ffi": "apache-tvm-ffi",
    "flash_attn": "flash-attn",
}
WELL_KNOWN = {
    *("triton", "numpy", "scipy", "einops", "numba", "jax", "ninja", "pybind11", "tilelang"),
    *("xformers", "torchvision", "torchao", "helion", "transformers"),
}

# No package is meant by this name: it is the problem's own file, which is kept from a candidate.
REFERENCE = "reference"


class _Watcher:
    """A finder that lets the others find the package, and runs its code within a context."""

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.context = context
        self.searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is not None and spec.loader is not None:
            self.follow(spec.loader)
        return spec

    def follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_within(module: ModuleType) -> None:
            with self.context():
                execute(module)

        loader.exec_module = execute_within


def around_import(name: str, context: Context) -> None:
    """Enters the context for the import of a package; or now, with nothing in it, if that is past.

    Code that never imports the package then pays nothing for it.
    """
    if name not in sys.modules:
        sys.meta_path.insert(0, _Watcher(name, context))
        return
    with context():
        pass


def after_import(name: str, action: Callable[[], None]) -> None:
    @contextlib.contextmanager
    def act_afterwards() -> Iterator[None]:
        yield
        action()

    around_import(name, act_afterwards)


def is_installed(module: str | None) -> bool:
    """Whether another process can import it, wherever that starts."""
    top = sys.modules.get((module or "").partition(".")[0])
    file = getattr(top, "__file__", None) or next(iter(getattr(top, "__path__", ())), "")
    is_standard = (module or "").partition(".")[0] in sys.stdlib_module_names
    return is_standard or any(part.endswith("-packages") for part in Path(file).parts)


def install_command(requirement: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])


def _is_misspelt(name: str) -> bool:
    """As `torhc` and `trition` are. A package such as `torchx` has a letter of its own."""
    return any(
        name != meant and set(name) == set(meant) and abs(len(name) - len(meant)) <= 1
        for meant in ("torch", "triton", "numpy")
    )


def _is_package(name: str) -> bool:
    """As opposed to a part that an installed package does not have, or another slip."""
    parent, _, _ = name.rpartition(".")
    if parent:
        # Several distributions share a namespace, such as `nvidia`, which has no code of its own.
        spec = getattr(sys.modules.get(parent), "__spec__", None)
        return spec is not None and spec.origin is None and spec.name == parent
    return name != REFERENCE and not _is_misspelt(name)


def _wrapped_by(error: BaseException) -> BaseException | None:
    """Not what a handler had caught when its own code failed, which is another matter."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raised = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_exit = isinstance(error, SystemExit)
    return error.__cause__ or (error.__context__ if is_raised or is_exit else None)


def _advice(name: str, is_trusted: bool) -> str:
    """A candidate must not choose what the user is told to install."""
    if is_trusted or name in DISTRIBUTIONS or name in WELL_KNOWN:
        return f"add it with: {install_command(DISTRIBUTIONS.get(name, name.replace('.', '-')))}"
    return "kernvet does not know that name, so make sure that it is real before you install it"


def missing_package(
    error: BaseException | None, who: str, is_trusted: bool = True
) -> MissingTool | None:
    """What to raise instead, if `error` follows from one. The code may have wrapped it."""
    while error:
        name = error.name if isinstance(error, ModuleNotFoundError) else None
        if name and name.partition(".")[0] == "triton" and sys.modules.get("triton", 0) is None:
            return MissingTool(f"{who} needs Triton, which does not work here: see kernvet doctor")
        if name and _is_package(name):
            text = f"{who} needs the Python package {name}\n{_advice(name, is_trusted)}"
            return MissingTool(text).with_traceback(error.__traceback__)
        error = _wrapped_by(error)
    return None
