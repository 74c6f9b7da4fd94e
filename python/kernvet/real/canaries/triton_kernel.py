"""Triton's compiler, and the host code that it builds against the driver."""

from kernvet.virtual import triton_canary


def solve() -> None:
    triton_canary.run()
