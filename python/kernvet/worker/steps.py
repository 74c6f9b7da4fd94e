"""The steps of a call, as the C side asks for them."""

import json
from typing import Any

from kernvet.calling import Call, Run, Stage, variants
from kernvet.worker import memory, results
from kernvet.worker.job import Job
from kernvet.worker.loading import load_stage

WRITTEN = ("out", "zeroed", "inout")


def widen(buffer: Any) -> Any:
    return buffer.double() if hasattr(buffer, "double") else buffer.astype("float64")


class Steps:
    wrap: memory.Wrap
    stage_call: Stage
    run_call: Run

    def __init__(self, job: Job, copy: results.Copy) -> None:
        self.job = job
        self.courier = results.Courier(copy)
        self.roles = {argument.name: argument.role for argument in job.arguments}
        self.buffers: dict[str, Any] = {}
        self.widened: dict[str, Any] = {}
        self.result: object = None

    def load(self, entry: str) -> None:
        self.is_check = entry == "check" and self.job.use == "oracle"
        self.wrap = memory.open_device(self.job)
        self.stage_call = load_stage(self.job, entry)

    def read_arguments(self, described: list[Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        self.buffers, self.widened = {}, {}
        for (name, role, kind), (bits, extent, stride) in zip(
            self.job.arguments, described, strict=True
        ):
            if role in ("scalar", "null"):
                values[name] = memory.scalar(bits, kind) if role == "scalar" else None
                continue
            # A check is also given what `inout` buffers held before, under the same names.
            name = f"{name}_before" if name in values else name
            buffer = self.wrap(bits, extent, memory.full_strides(extent, stride), kind)
            values[name] = self.buffers[name] = buffer
            if self.job.use == "oracle" and kind in ("f32", "f16", "bf16"):
                values[name] = self.widened[name] = widen(buffer)
        return values

    def stage(self, request: str) -> None:
        variant, sizes, *described = json.loads(request)
        self.courier.look_again()
        variants.wanted = variant - 1 if variant else None
        values = self.read_arguments(described)
        device = "cpu" if self.job.device == "cpu" else "cuda"
        axes = dict(zip(self.job.axes, sizes, strict=False))
        self.run_call = self.stage_call(Call(axes, values, self.roles, device))

    def run(self, _: str) -> None:
        self.result = self.run_call()

    def deliver(self, _: str) -> None:
        result, self.result = self.result, None
        if self.is_check:
            text = str(result or "").encode()[:255].ljust(256, b"\0")
            for index, byte in enumerate(text[: text.index(0) + 1]):
                self.buffers["complaint"][index] = byte
            return
        for name, wide in self.widened.items():
            if self.roles.get(name) in WRITTEN:
                self.buffers[name][...] = wide
        is_strict = self.job.use == "kernel" and self.job.settings["arrays"] == "torch"
        for name, value in results.pair_up(result, self.roles):
            if is_strict:
                self.courier.deliver(value, name, self.buffers)
            else:
                results.assign(self.buffers[name], value, name)
