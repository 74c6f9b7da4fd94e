"""Tells a user who has been waiting what a translation is doing."""

import contextlib
import os
import threading
import time

DESCRIPTOR = 4  # the program's standard error: see python_ask in src/run/build/python.c
INTERVAL_SECONDS = 10.0


class Progress:
    """A thread writes the lines, since one run of the problem's code may take minutes."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._doing = ""

    def report(self, doing: str) -> None:
        is_first = not self._doing
        self._doing = doing
        if is_first:
            threading.Thread(target=self._repeat, daemon=True).start()

    def _repeat(self) -> None:
        start = time.monotonic()
        with contextlib.suppress(OSError):
            while True:
                time.sleep(INTERVAL_SECONDS)
                line = (
                    f"translating {self._name}, {time.monotonic() - start:.0f} s: {self._doing}\n"
                )
                os.write(DESCRIPTOR, os.fsencode(line))
