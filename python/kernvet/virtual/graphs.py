"""torch.cuda.CUDAGraph, on the runtime's own graphs, which enforce the rules of a capture.

Kernels, copies and memsets are captured there like any program's. An operator computes on the host,
so it becomes a node that calls back here at each replay. A graph holds addresses, never tensors.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_void_p
from typing import Any, ClassVar

import torch

from kernvet.virtual import streams
from kernvet.virtual.runtime import Runtime

CAPTURE_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}
LAUNCH_FAILURE = 719

Pool = tuple[int, int]
pool_numbers = itertools.count(1)


def graph_pool_handle() -> Pool:
    return 0, next(pool_numbers)


class Freezer:
    """Makes of tensors what a kernel's arguments would be. They overlap as the originals do."""

    def __init__(self) -> None:
        self.storages: dict[int, Any] = {}

    def freeze(self, tensor: Any) -> Any:
        """The host's are passed by value. The device's do not keep their memory."""
        if not tensor.is_cuda:
            return tensor.clone()
        storage = tensor.untyped_storage()
        if storage._cdata not in self.storages:
            self.storages[storage._cdata] = torch._C._construct_storage_from_data_pointer(
                storage.data_ptr(), tensor.device, storage.nbytes()
            )
        frozen = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        frozen.set_(
            self.storages[storage._cdata], tensor.storage_offset(), tensor.shape, tensor.stride()
        )
        torch._C._set_conj(frozen, tensor.is_conj())
        torch._C._set_neg(frozen, tensor.is_neg())
        return frozen


class Operators:
    """The operators of one graph."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.actions: list[Callable[[], None]] = []
        self.errors: list[BaseException] = []
        self.callback = ctypes.CFUNCTYPE(c_int, c_size_t, c_size_t)(self.run)

    def submit(self, action: Callable[[], None]) -> None:
        self.actions.append(action)
        place = len(self.actions) - 1
        self.runtime.call("kernvetLibrarySubmit", self.callback, place, self.runtime.stream())

    def run(self, place: int, stream: int) -> int:
        outer = self.runtime.stream()
        self.runtime.set_stream(stream)
        try:
            with torch._C.DisableTorchFunction(), torch.no_grad():
                self.actions[place]()
        except BaseException as error:  # ctypes would drop it
            self.errors.append(error)
            return LAUNCH_FAILURE
        finally:
            self.runtime.set_stream(outer)
        return 0


class CUDAGraph:
    runtime: ClassVar[Runtime]
    capturing: ClassVar[list[Operators]] = []
    # Underscores keep these clear of a subclass's own.
    _graph = _instance = _stream = 0
    _keeps_graph = False
    _pool: Pool | None = None
    _operators: Operators

    def __init__(self, keep_graph: bool = False, *, num_rng_states: object = None) -> None:
        self._keeps_graph = keep_graph

    def __del__(self) -> None:
        self.reset()

    def capture_begin(
        self,
        pool: Pool | None = None,
        capture_error_mode: str = "global",
        check_input_liveness: bool = False,  # a replay on freed memory is always a fault here
    ) -> None:
        if capture_error_mode not in CAPTURE_MODES:
            raise RuntimeError(f"capture_error_mode must be one of {', '.join(CAPTURE_MODES)}")
        if self._instance:
            raise RuntimeError("this CUDAGraph has captured already; reset it, or make another")
        if not self.runtime.stream():
            raise RuntimeError("CUDA graphs must be captured on a non-default stream")
        self.reset()
        self._stream = self.runtime.stream()
        self.runtime.call("cudaStreamBeginCapture", self._stream, CAPTURE_MODES[capture_error_mode])
        self._pool = pool or graph_pool_handle()
        self.runtime.join_pool(self._pool[1])
        self._operators = Operators(self.runtime)
        self.capturing.append(self._operators)

    def capture_end(self) -> None:
        if not self._stream or self.runtime.stream() != self._stream:
            raise RuntimeError("a capture must end on the stream that it began on")
        if self._operators in self.capturing:
            self.capturing.remove(self._operators)
        graph = c_void_p()
        self.runtime.call("cudaStreamEndCapture", self._stream, ctypes.byref(graph))
        self._graph = graph.value or 0
        if not self._keeps_graph:
            self.instantiate()

    def _require_capture(self, method: str) -> None:
        if not self._graph:
            raise RuntimeError(f"CUDAGraph.{method} needs a capture that has succeeded")

    def _drop_instance(self) -> None:
        if self._instance:
            self.runtime.status("cudaGraphExecDestroy", self._instance)
        self._instance = 0

    def instantiate(self) -> None:
        self._require_capture("instantiate")
        self._drop_instance()
        self._instance = self.runtime.ask(c_size_t, "cudaGraphInstantiateWithFlags", self._graph, 0)

    def replay(self) -> None:
        self._require_capture("replay")
        if not self._instance:
            self.instantiate()
        try:
            self.runtime.call("cudaGraphLaunch", self._instance, self.runtime.stream())
        except RuntimeError:
            if self._operators.errors:
                raise self._operators.errors.pop() from None
            raise

    def reset(self) -> None:
        self._drop_instance()
        if self._graph:
            self.runtime.status("cudaGraphDestroy", self._graph)
        if self._pool:
            self.runtime.leave_pool(self._pool[1])
        self._graph, self._pool = 0, None

    def pool(self) -> Pool | None:
        self._require_capture("pool")
        return self._pool

    def raw_cuda_graph(self) -> int:
        self._require_capture("raw_cuda_graph")
        if not self._keeps_graph:
            raise RuntimeError("CUDAGraph.raw_cuda_graph needs keep_graph=True")
        return self._graph

    def raw_cuda_graph_exec(self) -> int:
        if not self._instance:
            raise RuntimeError("CUDAGraph.raw_cuda_graph_exec needs an instantiated graph")
        return self._instance

    def enable_debug_mode(self) -> None:
        """It only prepares for debug_dump."""

    def debug_dump(self, debug_path: str) -> None:
        raise self.runtime.lack("CUDAGraph.debug_dump")

    def register_generator_state(self, generator: Any) -> None:
        """Each replay draws from the host's generator, which needs no preparing."""


class Capture:
    """torch.cuda.graph."""

    default_capture_stream: ClassVar[streams.Stream | None] = None

    def __init__(
        self,
        cuda_graph: CUDAGraph,
        pool: Pool | None = None,
        stream: streams.Stream | None = None,
        capture_error_mode: str = "global",
        enable_annotations: bool = False,
        check_input_liveness: bool = False,
    ) -> None:
        Capture.default_capture_stream = Capture.default_capture_stream or streams.Stream()
        self.cuda_graph = cuda_graph
        self.pool = pool
        self.capture_stream = stream or Capture.default_capture_stream
        self.capture_error_mode = capture_error_mode

    def __enter__(self) -> None:
        torch.cuda.synchronize()
        self.capture_stream.__enter__()
        self.cuda_graph.capture_begin(self.pool, self.capture_error_mode)

    def __exit__(self, *exception: object) -> None:
        """As in PyTorch, the capture's stream stays the current one if the capture has failed."""
        self.cuda_graph.capture_end()
        self.capture_stream.__exit__()


def submit(action: Callable[[], None]) -> None:
    """Adds an operator to the capture that the current stream is part of."""
    if len(CUDAGraph.capturing) != 1:
        raise CUDAGraph.runtime.lack("PyTorch's operators in any capture but one CUDAGraph's")
    CUDAGraph.capturing[0].submit(action)


def install(runtime: Runtime) -> None:
    """PyTorch's own make_graphed_callables works on top of these."""
    CUDAGraph.runtime = runtime
    for module in (torch.cuda, torch.cuda.graphs):
        module.CUDAGraph = CUDAGraph
        module.graph = Capture
        module.graph_pool_handle = graph_pool_handle
        module.is_current_stream_capturing = runtime.is_capturing
    torch._C._CUDAGraph = CUDAGraph
    torch._C._cuda_isCurrentStreamCapturing = runtime.is_capturing
