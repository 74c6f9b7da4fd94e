"""Small programs of our own that show whether a PyTorch or a Triton works on the virtual GPU.

A mismatch with their internals would otherwise raise inside a candidate's call, and look like the
candidate's fault. src/run/call/canary.c runs each once for an installation, on a device of its own.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from kernvet import lacks, probe, virtual
from kernvet.errors import MissingTool, describe
from kernvet.imports import install_command


def try_torch() -> None:
    import torch

    host = torch.arange(12.0).reshape(3, 4)
    x = host.pin_memory().to("cuda", non_blocking=True)
    wrapped = virtual.wrap(x.data_ptr(), x.shape, x.stride(), x.dtype)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        product = torch.relu(wrapped[:, 1:].half() - 2).float() @ x
    torch.cuda.synchronize()
    if not product.is_cuda or not torch.equal(product.cpu(), torch.relu(host[:, 1:] - 2) @ host):
        raise MissingTool("its operators give wrong values")


def try_triton() -> None:
    from kernvet.virtual import triton_canary

    triton_canary.run()


def check_triton_is_there() -> None:
    oldest, (major, minor) = probe.TESTED["triton"]
    command = install_command(f"triton=={major}.{minor}.*")
    if not probe.package_folder("triton"):
        raise MissingTool(f"it is not installed\nadd it with: {command}")
    if () < probe.release("triton") < oldest:
        tested = probe.tested_range("triton")
        raise MissingTool(f"it is older than {tested}\nreplace it with: {command}")


def answer(arguments: list[str]) -> str:
    package, prepared, runtime, architecture = arguments
    if package == "triton":
        check_triton_is_there()
    for name in [name for name in os.environ if name.startswith("TRITON_")]:
        del os.environ[name]  # a worker has none of them
    with tempfile.TemporaryDirectory(dir=prepared) as work:
        try:
            setting = Path(prepared), Path(work), Path(runtime), None, int(architecture)
            virtual.activate(virtual.Setting(*setting))
            lacks.prevail({"torch": try_torch, "triton": try_triton}[package])
        except MemoryError:
            raise
        except Exception as error:
            raise MissingTool(
                f"kernvet's own small trial fails: {describe(error, Path())}\n"
                f"it is tested with {probe.tested_range(package)}"
            ) from error
    return ""
