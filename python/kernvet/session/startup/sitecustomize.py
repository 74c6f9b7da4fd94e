"""Python runs this as it starts, since a session puts this folder on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys


def run_hidden_module() -> None:
    """The environment's own sitecustomize, which this one comes before."""
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec(__name__, others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if sys.version_info >= (3, 10):  # noqa: UP036  # the program may start any Python
    from kernvet import session

    if session.is_open():
        session.join()
run_hidden_module()
