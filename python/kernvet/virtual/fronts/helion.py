"""Helion. It writes Triton kernels, whose comments say which line each statement came from.

Its autotuner would search for minutes, and by time. So a kernel with several configurations runs
each in turn, as Triton's do, and one with none runs Helion's default.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernvet.autotune import reasons_to_skip
from kernvet.calling import read_source, variants
from kernvet.virtual.fronts import inductor, origins

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime

# A statement's own comment, after the indentation. One that goes on for lines has one for each.
COMMENT = re.compile(r"\s*# src\[(.+?):(\d+)(-\d+)?\]")


def find_origin(sources: dict[Path, str], generated: Path) -> origins.Origin | None:
    if generated not in sources:
        return None
    lines, is_continued = {}, False
    for number, text in enumerate(read_source(generated).split("\n"), 1):
        found = COMMENT.match(text)
        if found and not is_continued and found[1] == Path(sources[generated]).name:
            lines[number] = int(found[2])
        is_continued = bool(found)
    return origins.Origin(sources[generated], lines)


def run_in_turn(bound: Any, configs: Sequence[Any], *arguments: Any) -> Any:
    """The one that the judge asks for; if that does not fit the GPU, the next that does."""

    def run(index: int) -> Any:
        variants.running.append(names[index])
        result = bound.compile_config(configs[index])(*arguments)
        variants.ran.add(names[index])
        return result

    names = [f"{bound.kernel.name}({config})" for config in configs]
    variants.known.update(names)
    first = variants.offer(len(configs)) or 0
    *preferred, last = [*range(first, len(configs)), *range(first)]
    for index in preferred:
        try:
            return run(index)
        except reasons_to_skip():
            variants.running.pop()
    return run(last)


def choose(bound: Any, arguments: Any, *, force: bool = True, **options: Any) -> Any:
    """Stands for the autotuner."""
    configs = [] if force or bound.settings.force_autotune else bound.configs
    if not configs:
        variants.known.add(f"another choice for {bound.kernel.name} by Helion's autotuner")
    config = configs[0] if configs else bound.config_spec.default_config()
    bound.set_config(config)
    if len(configs) > 1:
        bound._run = functools.partial(run_in_turn, bound, configs)
    return config


def adapt(runtime: Runtime, setting: Setting) -> Iterator[None]:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(inductor.cache_folder(setting))
    os.environ["HELION_OUTPUT_ORIGIN_LINES"] = "1"
    yield
    from helion.runtime.kernel import BoundKernel

    compile_config = BoundKernel.compile_config
    sources: dict[Path, str] = {}

    def compile_and_note(bound: Any, *arguments: Any, **keywords: Any) -> Any:
        compiled = compile_config(bound, *arguments, **keywords)
        for generated in filter(None, bound._cache_path_map.values()):
            sources[Path(generated)] = bound.kernel.fn.__code__.co_filename
        return compiled

    BoundKernel.compile_config = compile_and_note
    BoundKernel.autotune = choose
    origins.finders.append(functools.partial(find_origin, sources))
