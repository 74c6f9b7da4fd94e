"""Registers a CUDA kernel for each of PyTorch's operators."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any

import torch

from kernvet.virtual import attention, gpu_rules, transfers
from kernvet.virtual.fallback import Fallback
from kernvet.virtual.runtime import Runtime

# In native/device.cpp.
NATIVE = {"empty.memory_format", "empty_strided", "record_stream", "resize_"}
# Besides views, these touch no element, so the CPU's kernels serve as they are.
METADATA = {"set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"}
METADATA |= {"is_set_to"}
# Composites that would otherwise choose a kernel that only a CUDA build has.
WHOLE = {"convolution", "_convolution", "lstm.input", "lstm.data", "gru.input", "gru.data"}
WHOLE |= {"lstm_cell", "gru_cell"}
# And one that is many times as fast as its parts.
WHOLE |= {"isclose"}
# The kinds of tensor that have no operators here.
OTHER_KEYS = ("SparseCUDA", "SparseCsrCUDA", "QuantizedCUDA", "NestedTensorCUDA")
# Kernels that serve every device which has none of its own, by falling precedence.
COMPOSITES = (
    "CompositeExplicitAutogradNonFunctional",
    "CompositeExplicitAutograd",
    "CompositeImplicitAutograd",
)

# Registrations last as long as their library objects.
libraries: list[Any] = []
# The runtime, once there is one. Kernels are registered before that, and need it only when called.
runtimes: list[Runtime] = []


class Copies:
    """What a GPU does with cudaMemcpy and cudaMemset. The judge sees these as what they are."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.library_copy = Fallback(runtime, torch.ops.aten.copy_.default)
        self.library_fill = Fallback(runtime, torch.ops.aten.fill_.Scalar)

    def to_host(self, tensor: Any) -> Any:
        twin = transfers.Twins(self.runtime).of(tensor)
        transfers.download(twin, tensor, self.runtime.copy)
        return twin

    def end_copy(self, non_blocking: bool) -> None:
        if not non_blocking:
            self.runtime.wait()

    def refuse_in_capture(self, is_pinned: bool, non_blocking: bool) -> None:
        """For a copy that goes through a buffer of the host's, which no replay would fill."""
        if not is_pinned:
            raise RuntimeError("a CUDA graph can copy to or from a CPU tensor only if it is pinned")
        self.end_copy(non_blocking)
        raise self.runtime.lack("a captured copy that changes a pinned tensor's type or layout")

    def copy(self, target: Any, source: Any, non_blocking: bool = False) -> Any:
        if not isinstance(source, torch.Tensor):
            return self.fill(target, source)
        host = source if target.is_cuda else target
        is_pinned = not host.is_cuda and self.runtime.is_pinned(host.data_ptr())
        if is_pinned and is_plain_copy(target, source):
            self.runtime.copy(target.data_ptr(), source.data_ptr(), target.nbytes)
            self.end_copy(non_blocking)
            return target
        if not host.is_cuda and target.numel() and self.runtime.is_capturing():
            self.refuse_in_capture(is_pinned, non_blocking)
        if is_pinned:
            self.end_copy(non_blocking=False)  # the CPU converts it here, so it must be complete
            if non_blocking:
                self.runtime.call("kernvetNoteUnfollowedCopy")
        if not target.is_cuda:
            return target.copy_(self.to_host(source))
        if not source.is_cuda:
            twin = transfers.Twins(self.runtime).of(target, is_overwritten=True)
            transfers.upload(target, twin.copy_(source), self.runtime.copy)
            self.end_copy(non_blocking)
        elif not is_plain_copy(target, source):
            self.library_copy(target, source)
        elif target.data_ptr() != source.data_ptr():
            self.runtime.copy(target.data_ptr(), source.data_ptr(), target.nbytes)
        return target

    def fill(self, tensor: Any, value: Any = 0) -> Any:
        pattern = set(torch.full((1,), value, dtype=tensor.dtype).view(torch.uint8).tolist())
        if len(pattern) > 1 or not transfers.is_dense(tensor):
            return self.library_fill(tensor, value)
        stream = self.runtime.stream()
        self.runtime.call("cudaMemsetAsync", tensor.data_ptr(), *pattern, tensor.nbytes, stream)
        return tensor

    def item(self, tensor: Any) -> Any:
        if self.runtime.is_capturing():
            self.runtime.wait()
        return self.to_host(tensor).item()


COPIES: dict[str, Callable[..., Any]] = {
    "copy_": Copies.copy,
    "fill_.Scalar": Copies.fill,
    "zero_": Copies.fill,
    "_local_scalar_dense": Copies.item,
}


def is_plain_copy(target: Any, source: Any) -> bool:
    def form(tensor: Any) -> tuple[Any, ...]:
        return tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()

    overlap = 0 < abs(target.data_ptr() - source.data_ptr()) < target.nbytes
    return form(target) == form(source) and transfers.is_dense(target) and not overlap


def find_operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def registered_for(key: str) -> set[str]:
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return {name.removeprefix("aten::") for name in names if name.startswith("aten::")}


def refuse(operator: Any, *arguments: Any, **keywords: Any) -> None:
    raise runtimes[-1].lack(f"{operator.name()}, which PyTorch has only for a real GPU")


def choose_substitute(name: str, key: str | None) -> Callable[..., Any]:
    operator = find_operator(name)
    if key is None:
        return functools.partial(refuse, operator)
    return functools.partial(operator._op_dk, getattr(torch.DispatchKey, key))


def cover_cuda_kernels(aten: Any, names: set[str]) -> None:
    """Those of a CUDA build that the CPU has no match for. They do as if they were not there."""
    for name in names:
        has = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, f"aten::{name}")
        key = next(filter(has, COMPOSITES), None)
        kernel = as_kernel(functools.partial(choose_substitute, name, key))
        aten.impl(name, kernel, "CUDA")
        if key == "CompositeImplicitAutograd":
            aten.impl(name, kernel, "AutogradCUDA")


def choose_kernel(name: str) -> Callable[..., Any]:
    runtime = runtimes[-1]
    if name in COPIES:
        return functools.partial(COPIES[name], Copies(runtime))
    operator = find_operator(name)
    if operator.is_view or name in METADATA:
        keys = torch.DispatchKeySet(torch.DispatchKey.CPU)
        return functools.partial(operator.redispatch, keys)
    return Fallback(runtime, operator)


def as_kernel(choose: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
    """Chooses on first use, since a process needs a handful of the two thousand."""
    chosen = functools.cache(choose)

    def kernel(*arguments: Any, **keywords: Any) -> Any:
        # A candidate's torch.set_default_device must not reach the host's side.
        with torch._C.DisableTorchFunction():
            return chosen()(*arguments, **keywords)

    return kernel


def attend(*arguments: Any, **keywords: Any) -> Any:
    """Attention is one operator here, with no derivative, so autograd is given its steps."""
    operator = torch.ops.aten.scaled_dot_product_attention.default
    if torch.is_grad_enabled() and any(getattr(a, "requires_grad", False) for a in arguments):
        given = dict(zip(attention.Request._fields, arguments, strict=False)) | keywords
        return attention.choose(runtimes[-1], operator, given)(*arguments, **keywords)
    with torch._C._AutoDispatchBelowAutograd(), torch._C.DisableTorchFunction():
        return operator(*arguments, **keywords)


@functools.cache
def register() -> None:
    """A nursery does this for all its workers. It changes nothing for tensors on the CPU."""
    names = registered_for("CPU") | set(filter(gpu_rules.exists, gpu_rules.GPU_ONLY))
    names |= WHOLE | COPIES.keys()
    aten, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        cover_cuda_kernels(aten, registered_for("CUDA") - names - NATIVE)
        for name in names - NATIVE:
            aten.impl(name, as_kernel(functools.partial(choose_kernel, name)), "CUDA")
        aten.impl("scaled_dot_product_attention", attend, "AutogradCUDA")
    for key in ("CUDA", *OTHER_KEYS):
        others.fallback(refuse, key)
    libraries.extend([aten, others])


def install(runtime: Runtime) -> None:
    runtimes.append(runtime)
    register()
