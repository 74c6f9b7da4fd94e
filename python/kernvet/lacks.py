"""A lack of ours or of the machine's ends the run, whatever the candidate catches.

Much code tries to build an extension, and falls back on something plainer if that fails. A verdict
on the fallback would be about code that its author's machine never runs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from kernvet import folder_copy


class Stop(BaseException):
    """Carries a lack past `except Exception`."""


met: list[Exception] = []
listeners: list[Callable[[Exception], None]] = []  # hear of each at once


def stop(lack: Exception) -> NoReturn:
    """`lack` is one of the errors that leave the verdict undecided."""
    met.append(lack)
    for listener in listeners:
        listener(lack)
    raise Stop(lack)


def prevail(step: Callable[[], object]) -> None:
    """Takes a step of the candidate's. The first lack replaces its outcome, even if caught."""
    try:
        step()
    except BaseException as error:
        lack = met[0] if met else folder_copy.missing_file(error)
        if not lack:
            raise
        raise lack.with_traceback(error.__traceback__) from None
    if met:
        raise met[0]
