"""torch.compile. Inductor writes Triton kernels, which then run like any other.

They are PyTorch's work and not the candidate's, so the device is told to count them as a library's.
A kernel of the candidate's own that Inductor only copies and launches stays its own, and so does
one whose text the candidate supplies, though that text may once have been Inductor's.
"""

from __future__ import annotations

import functools
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from kernvet import lacks
from kernvet.calling import read_source, variants
from kernvet.errors import Unsupported
from kernvet.imports import missing_package
from kernvet.store import PACKAGE
from kernvet.virtual.fronts import origins

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime

# These choose by measuring, or need the allocator of a CUDA build. Asking for one is noted.
LEFT_OUT = (
    *("max_autotune", "max_autotune_gemm", "max_autotune_pointwise", "coordinate_descent_tuning"),
    *("benchmark_fusion", "triton.cudagraphs", "cpp_wrapper"),
)
# These are on by default, and change only how fast the code is.
UNNEEDED = ("shape_padding", "dynamic_scale_rblock")
MOST_RECOMPILATIONS = 256
# The modules that load what Inductor has generated, afresh or from its cache.
LOADERS = ("torch._inductor.graph", "torch._inductor.output_code", "torch._inductor.compile_fx")


def cache_folder(setting: Setting) -> Path:
    return setting.work.resolve() / "inductor"


def empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device="cuda")


def explain(error: Exception) -> Exception | None:
    """None if the code itself is at fault. Otherwise a real GPU might have compiled it."""
    from triton.compiler.errors import CompilationError

    inner = getattr(error, "inner_exception", error)
    if isinstance(inner, CompilationError):
        return None
    return Unsupported(f"Inductor fails on the virtual GPU: {type(inner).__name__}: {inner}")


def adapt_backend() -> None:
    wrapper = torch._TorchCompileInductorWrapper
    compile_graph = wrapper.__call__

    def compile_plainly(backend: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            import triton  # noqa: F401
        except ImportError as error:
            lacks.stop(missing_package(error, "torch.compile") or error)
        wanted = backend.get_compiler_config()
        variants.known.update(f"torch.compile's {name}" for name in LEFT_OUT if wanted.get(name))
        given = backend.config
        backend.config = given | {name: False for name in LEFT_OUT + UNNEEDED if name in wanted}
        try:
            return compile_graph(backend, *arguments, **keywords)
        except torch._dynamo.exc.BackendCompilerFailed as error:
            if lack := explain(error):
                lacks.stop(lack)
            raise
        finally:
            backend.config = given

    wrapper.__call__ = compile_plainly


def allow_our_shapes(dynamo: Any) -> None:
    """At its limit of recompilations a whole graph raises, and the judge's shapes are many."""
    optimize = dynamo.optimize

    @functools.wraps(optimize)
    def optimize_often(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("nopython"):
            dynamo.config.recompile_limit = max(dynamo.config.recompile_limit, MOST_RECOMPILATIONS)
        return optimize(*arguments, **keywords)

    dynamo.optimize = optimize_often


def adapt_dynamo(runtime: Runtime, setting: Setting) -> Iterator[None]:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_folder(setting))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # other processes would have no device
    torch._C._dynamo.guards._empty_strided_cuda = empty_strided
    yield
    dynamo = sys.modules["torch._dynamo"]
    # The device's operators are written in Python, and are no part of any graph.
    dynamo.trace_rules.SKIP_DIRS.append(f"{PACKAGE}/")
    dynamo.trace_rules._recompile_re()
    allow_our_shapes(dynamo)
    adapt_backend()


def is_users(path: Path) -> bool:
    theirs = (PACKAGE, Path(torch.__file__).parent, Path(os.__file__).parent)
    folders = (*theirs, Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]))
    return path.is_file() and not any(map(path.is_relative_to, folders))


def calling_frame() -> traceback.FrameSummary | None:
    """The innermost that is the user's."""
    frames = reversed(traceback.extract_stack())
    return next((frame for frame in frames if is_users(Path(frame.filename))), None)


def is_own(tuner: Any) -> bool:
    """While it is compiled: whether it is a copy, or is asked for by the user and no loader."""
    if tuner.custom_kernel:
        return True
    for frame, _ in traceback.walk_stack(None):
        module = str(frame.f_globals.get("__name__"))
        if module in LOADERS:
            return False
        if not module.startswith("torch.") and is_users(Path(frame.f_code.co_filename)):
            return True
    return False


def find_origin(has_lines: bool, generated: Path) -> origins.Origin | None:
    """The user's kernel has its lines. Inductor's has the line that runs the compiled code."""
    if not generated.is_relative_to(os.environ["TORCHINDUCTOR_CACHE_DIR"]):
        return None
    frame = calling_frame()
    if not frame:
        return None
    lines = {0: frame.lineno or 1}
    if has_lines:
        texts = (read_source(path).split("\n") for path in (generated, Path(frame.filename)))
        lines |= {index + 1: line for index, line in origins.find_lines(*texts).items()}
    return origins.Origin(frame.filename, lines)


def adapt_kernels(runtime: Runtime, setting: Setting) -> Iterator[None]:
    yield
    heuristics = sys.modules["torch._inductor.runtime.triton_heuristics"]
    # That launcher is only faster, and only in a CUDA build. A tuner may be made by anyone.
    heuristics.StaticTritonCompileResult.can_statically_launch = staticmethod(lambda *_: None)
    tuner_class = heuristics.CachingAutotuner
    compile_config, make_launchers = tuner_class._precompile_config, tuner_class._make_launchers
    compile_all = tuner_class._precompile_worker

    def compile_first(tuner: Any) -> None:
        """Inductor's pointwise kernels and reductions fit any GPU, and need no second choice."""
        if tuner.configs and tuner.size_hints and not is_own(tuner):
            tuner.configs = tuner.configs[:1]
        compile_all(tuner)

    def compile_at_users_lines(tuner: Any, config: Any) -> Any:
        with origins.finding(functools.partial(find_origin, is_own(tuner))):
            return compile_config(tuner, config)

    def make_one_launcher(tuner: Any) -> None:
        make_launchers(tuner)
        own = is_own(tuner)
        if own and len(tuner.launchers) > 1:
            variants.known.add(f"another choice for {tuner.fn.__name__} by torch.compile")
        del tuner.launchers[1:]
        for result in () if own else tuner.compile_results:
            if result.kernel.function:
                runtime.call("kernvetLibraryKernel", result.kernel.function)

    tuner_class._precompile_worker = compile_first
    tuner_class._precompile_config = compile_at_users_lines
    tuner_class._make_launchers = make_one_launcher
