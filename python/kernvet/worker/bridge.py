"""Hands this process over to the C worker, which calls back for each step."""

import copy
import ctypes
import sys
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_void_p

from kernvet import lacks
from kernvet.calling import variants
from kernvet.errors import Faulty
from kernvet.worker import renaming
from kernvet.worker.blame import complaint
from kernvet.worker.job import Job
from kernvet.worker.steps import Steps

SET_BYTES = 512  # of an ArgumentSet: see src/contract/gradients.h
STEP = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_char_p, c_char_p, c_void_p, c_size_t)


class Bridge:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.library = ctypes.CDLL(job.settings["library"])
        self.library.kernvet_copy.argtypes = [c_void_p, c_void_p, c_void_p, c_size_t]
        self.library.kernvet_copy.restype = c_bool
        self.interpreter = 0
        self.steps = Steps(job, self.copy)
        self.slots = [self.steps]  # calls that are timed together are staged side by side

    def copy(self, to: int, source: int, size: int) -> None:
        if not self.library.kernvet_copy(self.interpreter, to, source, size):
            raise Faulty("the memory of the tensor that it returns cannot be read")

    def as_set(self, names: set[str]) -> bytes:
        places = [place for place, each in enumerate(self.job.arguments) if each.name in names]
        return sum(1 << place for place in places).to_bytes(SET_BYTES, "little")

    def pass_report_on(self) -> None:
        report, self.steps.report = self.steps.report, None
        sets = self.as_set(report.linked), self.as_set(report.parameters)
        self.library.kernvet_note_gradients(c_void_p(self.interpreter), int(report.kind), *sets)

    def step(
        self, interpreter: int, slot: int, name: bytes, request: bytes, reply: int, room: int
    ) -> None:
        self.interpreter = interpreter
        if slot == len(self.slots):
            self.slots.append(copy.copy(self.steps))
        self.steps = self.slots[slot]
        try:
            lacks.prevail(lambda: getattr(self.steps, name.decode())(request.decode()))
        except BaseException as error:
            # An exception in a callback would be dropped, and the step would count as done.
            ctypes.memmove(reply, b"fault it raises an exception\0", 29)
            text = complaint(error, self.job.source).encode(errors="replace")[: room - 1] + b"\0"
            ctypes.memmove(reply, text, len(text))
        if self.steps.report:
            self.pass_report_on()
        if variants.known:
            chosen = " and ".join(dict.fromkeys(variants.running)).encode(errors="replace")
            counts = variants.count, len(variants.known), len(variants.ran)
            self.library.kernvet_note_variants(c_void_p(interpreter), *counts, chosen)


def serve(arguments: list[str]) -> None:
    bridge = Bridge(Job.read(arguments))
    del sys.argv[1:]
    renaming.install()
    bridge.library.kernvet_serve(STEP(bridge.step))
