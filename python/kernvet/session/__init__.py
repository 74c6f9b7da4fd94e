"""The user's own program on the virtual GPU: the Python side of src/tools/session/session.h.

Nothing happens until a process imports PyTorch. It then asks the session for a device, and gives
PyTorch that as `cuda:0`. startup/sitecustomize.py arranges this in every Python that the program
starts, and pytest_plugin holds each finding against a test.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import struct
import threading
from collections.abc import Iterator
from typing import Any

from kernvet.imports import around_import

VARIABLE = "KERNVET_SESSION"  # has the session's folder
LENGTH = struct.Struct("=I")


class SessionLost(RuntimeError):
    def __init__(self) -> None:
        super().__init__("the `kernvet run` that lent the virtual GPU has ended")


def receive(channel: socket.socket) -> dict[str, Any]:
    def take(size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += (piece := channel.recv(size - len(data)))
            if not piece:
                raise SessionLost
        return data

    return dict(json.loads(take(*LENGTH.unpack(take(LENGTH.size)))))


class Connection:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.channel = socket.socket(socket.AF_UNIX)
        folder = os.open(os.environ[VARIABLE], os.O_PATH)  # its name may be too long for a socket
        try:
            self.channel.connect(f"/proc/self/fd/{folder}/socket")
        finally:
            os.close(folder)

    def __del__(self) -> None:
        self.channel.close()

    def ask(self, **request: str) -> dict[str, Any]:
        text = json.dumps(request).encode()
        with self.lock:
            self.channel.sendall(LENGTH.pack(len(text)) + text)
            return receive(self.channel)

    def receive_descriptor(self) -> int:
        descriptor = socket.recv_fds(self.channel, 1, 1)[1][0]
        os.set_inheritable(descriptor, False)
        return descriptor


@functools.cache
def connection() -> Connection:
    return Connection()


def is_open() -> bool:
    return os.path.isdir(os.environ.get(VARIABLE, ""))


@contextlib.contextmanager
def _lending_device() -> Iterator[None]:
    from kernvet.session import device

    with device.lent():
        yield


@functools.cache
def join() -> None:
    """Gives this process a device as soon as it has PyTorch."""
    os.register_at_fork(after_in_child=connection.cache_clear)
    around_import("torch", _lending_device)
