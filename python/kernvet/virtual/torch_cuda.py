"""Makes torch.cuda, and the little else that asks about a GPU, answer for the virtual one."""

from __future__ import annotations

import ctypes
import functools
import types
from collections.abc import Callable
from ctypes import c_int, c_size_t
from typing import TYPE_CHECKING, Any

import torch

from kernvet.errors import Unsupported
from kernvet.virtual import streams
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
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "is_multi_gpu_board": 84,
    "shared_memory_per_block_optin": 97,
}
MULTIPROCESSOR_COUNT = 16
NAME_BYTES = 256

# There is no cache to manage or to count, and random numbers come from the CPU's generator.
WITHOUT_EFFECT = ["empty_cache", "ipc_collect", "reset_peak_memory_stats", "_sleep"]
WITHOUT_EFFECT += ["reset_max_memory_allocated", "manual_seed", "manual_seed_all", "set_rng_state"]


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
    return Properties(name=name, gcnArchName=name, total_memory=memory_info(runtime)[1], **values)


def refuse_graphs(*arguments: Any, **keywords: Any) -> None:
    raise Unsupported("PyTorch's CUDA graphs do not run on the virtual GPU")


def compile_nothing(model: Any = None, **options: Any) -> Any:
    """torch.compile, also as a decorator with options. Eager PyTorch means the same."""
    return compile_nothing if model is None else model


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
    cuda._exchange_device = cuda._maybe_exchange_device = torch._C._cuda_setDevice = select
    torch._C._cuda_getDevice = constant(0)
    torch._C._cuda_synchronize = lambda: runtime.call("cudaDeviceSynchronize")
    version = runtime.ask(c_int, "cudaRuntimeGetVersion")
    torch.version.cuda = f"{version // 1000}.{version % 1000 // 10}"


def install(runtime: Runtime, setting: Setting) -> None:
    install_device(runtime, setting)
    streams.install(runtime)
    cuda = torch.cuda
    for name in WITHOUT_EFFECT:
        setattr(cuda, name, constant(None))
    cuda.get_rng_state = lambda device="cuda": torch.get_rng_state()
    cuda.memory.memory_stats_as_nested_dict = constant({})
    cuda.nvtx.range_push = cuda.nvtx.range_pop = cuda.nvtx.mark = constant(0)
    cuda.is_current_stream_capturing = constant(False)
    cuda.CUDAGraph = cuda.graph = cuda.make_graphed_callables = refuse_graphs
    torch.UntypedStorage.clone = clone_storage
    torch._C._jit_override_can_fuse_on_gpu(False)
    torch.backends.cudnn.is_acceptable = constant(False)
    torch.compile = compile_nothing
    torch.nn.Module.compile = constant(None)
