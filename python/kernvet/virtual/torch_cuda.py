"""Makes torch.cuda, and the little else that asks about a GPU, answer for the virtual one."""

from __future__ import annotations

import ctypes
import functools
import types
import uuid
from collections.abc import Callable
from ctypes import c_int, c_size_t
from typing import TYPE_CHECKING, Any

import torch

from kernvet.virtual import attention, graphs, streams
from kernvet.virtual.generator import Generator
from kernvet.virtual.runtime import Runtime

if TYPE_CHECKING:
    from kernvet.virtual import Setting

# PyTorch's name for each value of cudaDeviceAttr.
ATTRIBUTES = {
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "is_integrated": 18,
    "pci_bus_id": 33,
    "pci_device_id": 34,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "pci_domain_id": 50,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "is_multi_gpu_board": 84,
    "shared_memory_per_block_optin": 97,
}
MULTIPROCESSOR_COUNT = 16
NAME_BYTES = 256

# There is no cache to manage.
WITHOUT_EFFECT = ["empty_cache", "ipc_collect", "_sleep"]
WITHOUT_EFFECT += ["reset_accumulated_memory_stats", "set_per_process_memory_fraction"]


def constant(value: object) -> Callable[..., Any]:
    return lambda *arguments, **keywords: value


def memory_info(runtime: Runtime) -> tuple[int, int]:
    total = c_size_t()
    return runtime.ask(c_size_t, "cudaMemGetInfo", ctypes.byref(total)), total.value


def properties(runtime: Runtime) -> types.SimpleNamespace:
    class Properties(types.SimpleNamespace):
        @functools.cached_property
        def multi_processor_count(self) -> int:
            """Asked for only when it is read, since the candidate is then tried on other cards."""
            return int(runtime.ask(c_int, "cuDeviceGetAttribute", MULTIPROCESSOR_COUNT, 0))

    record = ctypes.create_string_buffer(NAME_BYTES)
    runtime.call("cuDeviceGetName", record, NAME_BYTES, 0)
    values = {
        name: runtime.ask(c_int, "cudaDeviceGetAttribute", number, 0)
        for name, number in ATTRIBUTES.items()
    }
    name = record.value.decode()
    values |= {"name": name, "gcnArchName": name, "uuid": uuid.UUID(int=0)}
    return Properties(total_memory=memory_info(runtime)[1], **values)


def refuse_placeholders(runtime: Runtime) -> None:
    """For each class that only a CUDA build has, a CPU build has one that raises when used."""

    def refuse(kind: type, *arguments: Any, **keywords: Any) -> None:
        raise runtime.lack(f"PyTorch's {kind.__name__}")

    raises = torch._utils._dummy_type("").__new__.__code__
    for value in (*vars(torch._C).values(), *vars(torch.cuda).values()):
        if isinstance(value, type) and getattr(value.__new__, "__code__", None) is raises:
            setattr(value, "__new__", staticmethod(refuse))  # noqa: B010


def clone_storage(storage: Any) -> Any:
    """copy.deepcopy comes here. The original asks for a kind of storage that this build lacks."""
    view = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    return view.clone().untyped_storage()


def install_device(runtime: Runtime, setting: Setting) -> None:
    def select(index: int) -> int:
        if index > 0:
            runtime.call("cudaSetDevice", index)
        return 0

    cuda = torch.cuda
    describe = functools.cache(lambda: properties(runtime))
    cuda._initialized = True
    cuda.is_available = cuda.is_bf16_supported = constant(True)
    cuda.device_count = constant(1)
    cuda.get_arch_list = constant([f"sm_{setting.architecture}"])
    cuda._get_device_properties = lambda index: describe()
    cuda.mem_get_info = lambda device=None: memory_info(runtime)
    cuda._exchange_device = torch._C._cuda_setDevice = select
    cuda._maybe_exchange_device = lambda index: select(index)  # torch.compile tells them apart
    torch._C._cuda_getDevice = constant(0)
    torch._C._cuda_getDeviceCount = constant(1)
    torch._C._cuda_synchronize = lambda: runtime.call("cudaDeviceSynchronize")
    version = runtime.ask(c_int, "cudaRuntimeGetVersion")
    torch.version.cuda = torch.version.cuda or f"{version // 1000}.{version % 1000 // 10}"


def install_memory(runtime: Runtime) -> None:
    """Each tensor is its own allocation, so as much is reserved as is allocated."""

    def statistics(device: Any = None) -> dict[str, Any]:
        amounts = {"all": {"current": runtime.bytes_in_use(), "peak": runtime.most_bytes()}}
        return {f"{kind}_bytes": amounts for kind in ("allocated", "reserved", "active")}

    def reset_peak(device: Any = None) -> None:
        runtime.reset_most_bytes()

    native = torch._C
    native._cuda_memoryStats = native._accelerator_getDeviceStats = statistics
    native._cuda_resetPeakMemoryStats = native._accelerator_resetPeakStats = reset_peak
    native._cuda_emptyCache = native._accelerator_emptyCache = constant(None)
    native._accelerator_resetAccumulatedStats = constant(None)
    native._accelerator_isAllocatorInitialized = constant(True)
    native._accelerator_getMemoryInfo = torch.cuda.mem_get_info
    torch.cuda.get_allocator_backend = constant("native")
    torch.cuda.memory_summary = constant("")


def install_generator(runtime: Runtime, setting: Setting) -> None:
    """A candidate must draw what its reference does, which has no GPU."""
    if setting.is_session:
        runtime.generator = Generator().serve(runtime)
    else:
        for name in ("manual_seed", "manual_seed_all", "seed", "seed_all", "set_rng_state"):
            setattr(torch.cuda, name, constant(None))
    torch.cuda.default_generators = (runtime.generator or torch.default_generator,)


def install(runtime: Runtime, setting: Setting) -> None:
    install_device(runtime, setting)
    refuse_placeholders(runtime)
    streams.install(runtime)
    graphs.install(runtime)
    attention.install(runtime)
    cuda = torch.cuda
    for name in WITHOUT_EFFECT:
        setattr(cuda, name, constant(None))
    install_generator(runtime, setting)
    install_memory(runtime)
    cuda.nvtx.range_push = cuda.nvtx.range_pop = cuda.nvtx.mark = constant(0)
    torch.UntypedStorage.clone = clone_storage
    torch._C._jit_override_can_fuse_on_gpu(False)
    # One library stands in for both of NVIDIA's, and has no workspace.
    torch._C._set_blas_preferred_backend = torch._C._cuda_clearCublasWorkspaces = constant(None)
    torch.backends.cudnn.is_acceptable = constant(False)
    torch.backends.cudnn.allow_tf32 = False  # as the worker sets it on a real GPU
