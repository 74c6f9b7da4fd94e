"""CuTe DSL. Its compiler embeds machine code in the host code that it makes.

It is asked to keep the PTX as well, and the stand-in runtime is told that the one stands for the
other. The host code reaches CUDA through a small library, which the package also ships as an
archive, for programs that bring their own CUDA runtime. That archive is linked to the stand-in.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernvet import lacks, probe
from kernvet.errors import MissingTool, Unsupported
from kernvet.virtual import complaints
from kernvet.virtual.workshop import Workshop

if TYPE_CHECKING:
    from kernvet.virtual import Setting
    from kernvet.virtual.runtime import Runtime

ARCHIVE = "libcuda_dialect_runtime_static.a"
LIBRARY = "libcute_dsl_runtime.so"  # the package looks for this name among CUTE_DSL_LIBS

TENSOR_COPY = re.compile(rb"\bcp(\.reduce)?\.async\.bulk(\.prefetch)?\.tensor\.")
OWN_TENSOR_MAPS = (
    "it uses TMA from CuTe DSL, which writes tensor maps in the hardware's undocumented form; "
    "the virtual GPU reads only those from cuTensorMapEncodeTiled"
)


def find_archive() -> Path | None:
    root = Path(probe.package_folder("cutlass")).parent.parent
    return max([*root.glob(f"lib/{ARCHIVE}"), *root.glob(f"cu*/lib/{ARCHIVE}")], default=None)


def link(workshop: Workshop, runtime: Runtime, archive: Path, folder: Path) -> None:
    """A call that the stand-in lacks becomes a function that leaves the verdict undecided."""
    needed = set(complaints.symbols(workshop, [str(archive)], "U", folder))
    lacking = (n for n in needed if n.startswith("cu") and not hasattr(runtime.library, n))
    (folder / "lacking.c").write_text(
        "int kernvetUnsupported(const char *);\n"
        + "".join(f'int {name}() {{ return kernvetUnsupported("{name}"); }}\n' for name in lacking)
    )
    command = [workshop.host_compiler(), "-shared", "-fPIC", "-o", LIBRARY]
    command += ["-Wl,--whole-archive", str(archive), "-Wl,--no-whole-archive"]
    run = workshop.run([*command, str(workshop.setting.runtime), "-x", "c", "lacking.c"], folder)
    if run.returncode != 0:
        lacks.stop(MissingTool(f"CuTe DSL's host library cannot be linked: {run.stderr[:400]}"))


def host_library(runtime: Runtime, setting: Setting, archive: Path) -> Path:
    folder = setting.work.resolve() / "cute"
    if not folder.exists():
        made = Path(tempfile.mkdtemp(dir=folder.parent))
        link(Workshop(setting), runtime, archive, made)
        with contextlib.suppress(OSError):  # another worker was quicker
            made.rename(folder)
    return folder / LIBRARY


def keep_ptx(runtime: Runtime, compiler: Any) -> None:
    """By options, since asking through the environment turns off the cache in memory too."""
    apply_settings, compile_module = (
        compiler.CompileOptions.apply_envar_settings,
        compiler.Compiler.compile,
    )
    latest: list[Any] = []

    def apply_and_keep(options: Any, *arguments: Any, **keywords: Any) -> None:
        for kind in (compiler.KeepPTX, compiler.KeepCUBIN, compiler.GenerateLineInfo):
            options.options[kind].value = True
        apply_settings(options, *arguments, **keywords)
        latest[:] = [options]

    def compile_and_tell(*arguments: Any, **keywords: Any) -> Any:
        compiled = compile_module(*arguments, **keywords)
        files = [Path(at) for each in latest for at in (each.full_cubin_path, each.full_ptx_path)]
        if files and all(file.is_file() for file in files):  # host code alone has neither
            binary, ptx = (file.read_bytes() for file in files)
            if TENSOR_COPY.search(ptx):
                lacks.stop(Unsupported(OWN_TENSOR_MAPS))
            runtime.library.kernvetNoteOrigin(binary, ctypes.c_size_t(len(binary)), ptx)
        return compiled

    compiler.CompileOptions.apply_envar_settings = apply_and_keep
    compiler.Compiler.compile = compile_and_tell


def adapt(runtime: Runtime, setting: Setting) -> Iterator[None]:
    archive = find_archive()
    if archive:
        os.environ["CUTE_DSL_LIBS"] = str(host_library(runtime, setting, archive))
    os.environ["CUTE_DSL_DUMP_DIR"] = tempfile.mkdtemp(dir=setting.work.resolve())
    os.environ["CUTE_DSL_DISABLE_FILE_CACHING"] = "1"  # what is found there has no PTX
    os.environ["CUTE_DSL_LINEINFO"] = "1"
    yield
    if compiler := sys.modules.get("cutlass.base_dsl.compiler"):  # else another `cutlass`
        if not archive:
            lacks.stop(Unsupported(f"this CuTe DSL has no {ARCHIVE}, which the virtual GPU needs"))
        keep_ptx(runtime, compiler)
