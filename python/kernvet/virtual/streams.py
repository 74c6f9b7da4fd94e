"""torch.cuda.Stream and Event, on the runtime's own, so that the race checker sees their order."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from ctypes import c_float, c_size_t
from typing import Any, ClassVar

import torch

from kernvet.virtual.runtime import Runtime

# As in PyTorch, a side stream does not wait for the default one.
NON_BLOCKING = 1
WITHOUT_TIMING = 2
TENSOR_RECORDED = 1
# PyTorch hands out so many streams of each priority in turn.
POOLED_STREAMS = 32
PRIORITIES = (0, -3)  # the least and the greatest


@functools.cache
def stream_pool(runtime: Runtime, priority: int) -> Iterator[int]:
    create = "cudaStreamCreateWithPriority"
    return itertools.cycle(
        runtime.ask(c_size_t, create, NON_BLOCKING, priority) for _ in range(POOLED_STREAMS)
    )


class Stream:
    runtime: ClassVar[Runtime]
    device = torch.device("cuda", 0)
    device_index = 0

    def __init__(self, device: Any = None, priority: int = 0, *, stream_id: int | None = None):
        if stream_id is None:
            stream_id = next(stream_pool(self.runtime, priority))
        self.cuda_stream = self.stream_id = stream_id
        self.priority = priority
        self.outer: list[int] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return hash(self.cuda_stream)

    def __enter__(self) -> Stream:
        self.outer.append(self.runtime.stream())
        set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.runtime.set_stream(self.outer.pop())

    @classmethod
    def priority_range(cls) -> tuple[int, int]:
        return PRIORITIES

    def is_capturing(self) -> bool:
        with self:
            return self.runtime.is_capturing()

    def query(self) -> bool:
        return self.runtime.is_done("cudaStreamQuery", self.cuda_stream)

    def synchronize(self) -> None:
        self.runtime.call("cudaStreamSynchronize", self.cuda_stream)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:
        self.wait_event(stream.record_event())


class Event:
    runtime: ClassVar[Runtime]
    device = Stream.device
    cuda_event = 0

    def __init__(
        self,
        enable_timing: bool = False,
        blocking: bool = False,
        interprocess: bool = False,
        external: bool = False,
    ) -> None:
        self.external = external
        flags = 0 if enable_timing else WITHOUT_TIMING
        self.cuda_event = self.runtime.ask(c_size_t, "cudaEventCreateWithFlags", flags)

    def __del__(self) -> None:
        if self.cuda_event:
            self.runtime.status("cudaEventDestroy", self.cuda_event)

    def _handle_of(self, stream: Stream | None) -> int:
        stream = stream or current_stream()
        if self.external and stream.is_capturing():
            raise self.runtime.lack("event nodes in graphs")
        return stream.cuda_stream

    def record(self, stream: Stream | None = None) -> None:
        self.runtime.call("cudaEventRecord", self.cuda_event, self._handle_of(stream))

    def wait(self, stream: Stream | None = None) -> None:
        self.runtime.call("cudaStreamWaitEvent", self._handle_of(stream), self.cuda_event, 0)

    def query(self) -> bool:
        return self.runtime.is_done("cudaEventQuery", self.cuda_event)

    def synchronize(self) -> None:
        self.runtime.call("cudaEventSynchronize", self.cuda_event)

    def elapsed_time(self, end_event: Event) -> float:
        handles = self.cuda_event, end_event.cuda_event
        return float(self.runtime.ask(c_float, "cudaEventElapsedTime", *handles))


def current_stream(device: Any = None) -> Stream:
    return Stream(stream_id=Stream.runtime.stream())


def set_stream(stream: Stream) -> None:
    Stream.runtime.set_stream(stream.cuda_stream)


class StreamContext:
    """A class, as PyTorch's is, since torch.compile asks whether values are of it."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        if self.stream is not None:
            self.stream.__enter__()

    def __exit__(self, *exception: object) -> None:
        if self.stream is not None:
            self.stream.__exit__()


def record_stream(tensor: Any, stream: Stream) -> None:
    address = tensor.untyped_storage().data_ptr()
    Stream.runtime.call("kernvetNoteTensor", address, TENSOR_RECORDED, stream.cuda_stream)


def install(runtime: Runtime) -> None:
    Stream.runtime = Event.runtime = runtime
    cuda = torch.cuda
    cuda.Stream = cuda.streams.Stream = Stream
    cuda.Event = cuda.streams.Event = Event
    cuda.stream = cuda.StreamContext = StreamContext
    cuda.current_stream = current_stream
    cuda.set_stream = set_stream
    cuda.default_stream = lambda device=None: Stream(stream_id=0)
    cuda.ExternalStream = lambda stream_ptr, device=None: Stream(stream_id=stream_ptr)
    torch._C._cuda_getCurrentRawStream = lambda device: runtime.stream()
    # The built-in method takes only PyTorch's own class.
    torch.Tensor.record_stream = record_stream
