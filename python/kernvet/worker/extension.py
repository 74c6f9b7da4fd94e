"""A CUDA file whose launcher takes PyTorch's tensors, built as an extension."""

import ast
import builtins
import shlex
import types
from typing import Any

from kernvet.calling import read_text
from kernvet.dtypes import OUR_NAMES
from kernvet.errors import Unsupported
from kernvet.worker.job import Job

MAX_RANK = 8


def kernvet_describe(returned: Any, most: int) -> Any:
    """For src/tools/init/probe.c: the number of results, then each one's type, rank and extents."""
    import torch

    results = list(returned) if isinstance(returned, list | tuple) else [returned]
    if len(results) > most:
        raise Unsupported(f"it returns more than {most} tensors")
    facts = [len(results)]
    for result in results:
        name = OUR_NAMES[str(result.dtype).removeprefix("torch.")]
        extents = list(result.shape) or [1]
        facts += [int.from_bytes(name.encode(), "little"), len(extents)]
        facts += (extents + [0] * MAX_RANK)[:MAX_RANK]
    return torch.tensor(facts + [0] * (2 + MAX_RANK) * (most - len(results)), device="cuda")


def called_names(call: str) -> list[str]:
    calls = [node for node in ast.walk(ast.parse(call.strip())) if isinstance(node, ast.Call)]
    names = {node.func.id for node in calls if isinstance(node.func, ast.Name)}
    return sorted(names - {*vars(builtins), kernvet_describe.__name__})


def load(job: Job, entry: str) -> types.ModuleType:
    """A source that has no bindings of its own gets those for what is called."""
    import torch
    from torch.utils import cpp_extension

    flags = shlex.split(job.settings.get("flags", ""))
    if "PYBIND11_MODULE" in read_text(job.source):
        built = cpp_extension.load("kernvet_kernel", [str(job.source)], extra_cuda_cflags=flags)
    else:
        names = called_names(job.settings["call"]) if "call" in job.settings else [entry]
        lines = [
            "#include <torch/extension.h>",
            f'#include "{job.source}"',
            "PYBIND11_MODULE(TORCH_EXTENSION_NAME, kernvet_module) {",
            *(f'kernvet_module.def("{name}", &{name});' for name in names),
            "}",
        ]
        source = "\n".join(lines)
        built = cpp_extension.load_inline("kernvet_kernel", "", source, extra_cuda_cflags=flags)
    module = types.ModuleType("kernvet_kernel")
    vars(module).update({name: getattr(built, name) for name in dir(built) if name[:2] != "__"})
    vars(module).update(torch=torch, kernvet_describe=kernvet_describe)
    return module
