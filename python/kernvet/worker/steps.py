"""The steps of a call, as the C side asks for them."""

import gc
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from kernvet.calling import Call, Run, Stage, variants
from kernvet.dtypes import QUANTISED
from kernvet.worker import memory, results
from kernvet.worker.job import Argument, Job
from kernvet.worker.loading import load_stage
from kernvet.worker.results import WRITTEN


def widen(buffer: Any) -> Any:
    """A tensor keeps its strides, so that a reference fails on those that it does not take."""
    if not hasattr(buffer, "double"):
        return buffer.astype("float64")
    wide = buffer.new_empty_strided(buffer.shape, buffer.stride(), dtype=memory.torch_type("f64"))
    return wide.copy_(buffer)


def decode(buffer: Any, extent: list[int], use: str) -> Any:
    """Even in the problem's own types, a reference computes with quantised values in f32."""
    from kernvet import quantised  # needs PyTorch

    return quantised.decode(buffer, memory.torch_type("f64" if use == "oracle" else "f32"), extent)


def as_complaint(result: object) -> str:
    """A check returns what is wrong, or whether all is right."""
    if result is None or isinstance(result, str):
        return result or ""
    return "" if result else "the check returns False"


class Steps:
    wrap: memory.Wrap
    stage_call: Stage
    run_call: Run

    def __init__(self, job: Job, copy: results.Copy) -> None:
        self.job = job
        self.courier = results.Courier(copy)
        self.roles: dict[str, str] = {}
        self.buffers: dict[str, Any] = {}
        self.widened: dict[str, Any] = {}
        self.decoded: dict[str, Any] = {}
        self.held = memory.HeldTensors()
        self.result: object = None
        self.differentiator: Any = None  # for a backward problem
        self.inspects = ""  # or how far this call is inspected: forward or backward
        self.report: Any = None  # of an inspection, until the bridge has passed it on

    def load(self, request: str) -> None:
        entry, *signature = json.loads(request)
        self.job.arguments.extend(Argument(*argument) for argument in signature)
        self.roles = {argument.name: argument.role for argument in self.job.arguments}
        self.is_check = entry == "check" and self.job.use == "oracle"
        # PyTorch's import makes a great many lasting objects, which every collection would visit.
        gc.disable()
        self.wrap = memory.open_device(self.job)
        gc.freeze()
        gc.enable()
        self.stage_call = load_stage(self.job, entry)
        if any(argument.gradient_of for argument in self.job.arguments):
            from kernvet.worker import autograd  # needs PyTorch

            self.differentiator = autograd.Differentiator(self.stage_call, self.job.arguments)

    def read_arguments(self, described: list[Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        self.buffers, self.widened, self.decoded = {}, {}, {}
        for (name, role, kind, _), (bits, extent, stride) in zip(
            self.job.arguments, described, strict=True
        ):
            if role in ("scalar", "null"):
                values[name] = memory.scalar(bits, kind) if role == "scalar" else None
                continue
            # A check is also given what `inout` buffers held before, under the same names.
            name = f"{name}_before" if name in values else name
            buffer = self.wrap(bits, *memory.layout(extent, stride, kind), kind)
            if self.job.use == "kernel" and self.job.settings["arrays"] == "torch":
                buffer = self.held.renew(buffer)
            values[name] = self.buffers[name] = buffer
            if self.job.use == "oracle" and kind in ("f32", "f16", "bf16"):
                values[name] = self.widened[name] = widen(buffer)
            elif self.job.use != "kernel" and kind in QUANTISED and not self.job.is_extension:
                values[name] = self.decoded[name] = decode(buffer, extent, self.job.use)
        return values

    def make_copies(self) -> memory.Copies | None:
        """For a candidate that may overwrite its inputs."""
        is_candidate = self.job.use == "kernel" and self.job.settings["arrays"] == "torch"
        if is_candidate and (self.inspects or "overwrites" in self.job.settings):
            return memory.Copies(self.job.device == "virtual")
        return None

    def make_run(self, call: Call) -> Run:
        copies = self.make_copies()
        if self.inspects:
            from kernvet.worker import autograd  # needs PyTorch

            goes_back = self.inspects == "backward"
            return autograd.inspect(self.stage_call, call, self.job.arguments, copies, goes_back)
        if self.differentiator:
            both: Run = self.differentiator.stage(call, copies)
            return both
        if not copies:
            return self.stage_call(call)
        run = self.stage_call(replace(call, values=copies.of_inputs(call.values, call.roles)))

        def run_on_copies() -> object:
            copies.refill()
            return run()

        return run_on_copies

    def stage_forward_inspection(self, request: str) -> None:
        self.stage(request, "forward")

    def stage_backward_inspection(self, request: str) -> None:
        self.stage(request, "backward")

    def stage(self, request: str, inspects: str = "") -> None:
        self.inspects = inspects
        variant, jitter, sizes, *described = json.loads(request)
        self.courier.look_again()
        variants.begin_call(variant - 1 if variant else None)
        device = "cpu" if self.job.device == "cpu" else "cuda"
        axes = dict(zip(self.job.axes, sizes, strict=False))

        def stage_anew() -> Run:
            values = self.read_arguments(described)
            return self.make_run(Call(axes, values, self.roles, device, jitter))

        self.run_call = lambda: None  # lets go of the last call's tensors
        self.run_call = stage_anew()
        if variant and self.job.use == "oracle" and self.job.settings["arrays"] == "torch":
            self.run_call = lambda: self.follow_ties(stage_anew, variant - 1)

    def follow_ties(self, stage_anew: Callable[[], Run], order: int) -> None:
        """The `out` buffers hold the candidate's answer, and are given the reference's."""
        from kernvet import ties  # needs PyTorch

        before = {name: buffer.clone() for name, buffer in self.buffers.items()}

        def evaluate(watching: AbstractContextManager[object]) -> None:
            for name, buffer in self.buffers.items():
                buffer.copy_(before[name])
            run = stage_anew()
            with watching:
                self.result = run()
            self.deliver("")

        outputs = [self.buffers[name] for name, role in self.roles.items() if role == "out"]
        dtypes = [each.dtype for name, each in self.buffers.items() if name not in self.decoded]
        if ties.follow(evaluate, outputs, order, dtypes):
            variants.offer(1)
            variants.known.add("ties")
        self.widened, self.decoded = {}, {}  # all is delivered

    def run(self, stream: str) -> None:
        if not stream:
            self.result = self.run_call()
            return
        import torch

        with torch.cuda.stream(torch.cuda.ExternalStream(int(stream))):
            self.result = self.run_call()

    def deliver(self, _: str) -> None:
        result, self.result = self.result, None
        if self.inspects:
            self.report = result
            return
        if self.is_check:
            text = as_complaint(result).encode()[:255].ljust(256, b"\0")
            for index, byte in enumerate(text[: text.index(0) + 1]):
                self.buffers["complaint"][index] = byte
            return
        for name, wide in self.widened.items():
            if self.roles.get(name) in WRITTEN:
                self.buffers[name][...] = wide
        is_strict = self.job.use == "kernel" and self.job.settings["arrays"] == "torch"
        named: Any = result if self.differentiator else results.pair_up(result, self.roles)
        for name, value in named:
            if is_strict:
                self.courier.deliver(value, name, self.buffers)
            else:
                results.assign(self.decoded.get(name, self.buffers[name]), value, name)
        self.encode_outputs()

    def encode_outputs(self) -> None:
        for name, values in self.decoded.items():
            if self.roles.get(name) in WRITTEN:
                from kernvet import quantised  # needs PyTorch

                quantised.store(self.buffers[name], values)
