"""Runs a project's tests on the virtual GPU: `pytest --kernvet`, or `kernvet run -m pytest`.

After each phase of a test, the plugin claims what the device has found. A finding fails the test,
whatever it caught or expected. What the device cannot run skips it. Both are written on pytest's
reports, which is how they travel from xdist's workers.
"""

# mypy: disable-error-code="untyped-decorator"

from __future__ import annotations

import os
import shlex
import socket
import subprocess
import sys
from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from kernvet import program, session, virtual
from kernvet.errors import LibraryCall, MissingTool, Unsupported
from kernvet.session import device

SECTION = "kernvet"


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("kernvet")
    group.addoption(
        "--kernvet", action="store_true", help="run on kernvet's virtual GPU, under its checkers"
    )
    group.addoption(
        "--kernvet-flags",
        default="",
        metavar="FLAGS",
        help="flags of `kernvet run`, as in --kernvet-flags='--arch sm_90'",
    )


def open_session(config: Any, flags: list[str]) -> None:
    """Starts a `kernvet run` that lends devices to this process and its children."""
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            [program.find_program(), "run", "--attach", *flags],
            stdin=theirs.fileno(),
            env=program.environment() | {"KERNVET_PYTHON": sys.executable},
        )
    before: dict[str, str | None] = {}

    def close() -> None:
        ours.close()
        server.wait()
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})

    config.add_cleanup(close)
    try:
        settings = session.receive(ours)["settings"]
    except session.SessionLost:
        raise pytest.UsageError("--kernvet: the virtual GPU could not be started") from None
    for name, _, value in (setting.partition("=") for setting in settings):
        before[name] = os.environ.get(name)
        os.environ[name] = value


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """A conftest.py may import PyTorch, so this cannot wait for pytest_configure."""
    options = early_config.known_args_namespace
    if options.kernvet and not session.is_open():
        open_session(early_config, shlex.split(options.kernvet_flags))
        try:
            session.join()
        except MissingTool as error:
            raise pytest.UsageError(f"--kernvet: {error}") from None


def pytest_configure(config: Any) -> None:
    if session.is_open():
        config.pluginmanager.register(Checker(), "kernvet-checker")
    elif config.option.kernvet:
        raise pytest.UsageError(
            "--kernvet needs the plugin before any conftest.py: install kernvet"
        )


def is_lack(error: BaseException) -> bool:
    return isinstance(error, Unsupported | MissingTool | LibraryCall) or virtual.is_lack(error)


def fail(report: Any, finding: str, place: str) -> None:
    """What the test itself raised most often follows from the finding, so it comes second."""
    if report.failed:
        report.sections.append(("what the test raised", report.longreprtext))
    report.outcome, report.longrepr, report.kernvet_finding = "failed", finding, (place, finding)
    vars(report).pop("wasxfail", None)


def skip(report: Any, place: tuple[str, int], reason: str) -> None:
    report.outcome, report.longrepr, report.kernvet_skip = "skipped", (*place, reason), reason
    vars(report).pop("wasxfail", None)


def hold_against(report: Any, node: Any, line: int) -> None:
    claimed = device.claim()
    if claimed["finding"]:
        fail(report, claimed["finding"], claimed["place"])
    elif claimed["is_lost"]:  # later tests would all be skipped, and the run would look well
        fail(report, claimed["undecided"], "the device")
        node.session.shouldfail = "the virtual GPU has ended"
    elif claimed["undecided"]:
        skip(report, (str(node.path), line), claimed["undecided"].partition("\n")[0])


def count_tests(by_cause: dict[str, dict[str, None]]) -> int:
    return len({test for tests in by_cause.values() for test in tests})


class Checker:
    def __init__(self) -> None:
        # The names of tests, by their finding or by why they were skipped.
        self.failed: dict[str, dict[str, None]] = defaultdict(dict)
        self.skipped: dict[str, dict[str, None]] = defaultdict(dict)
        self.first_at: dict[str, str] = {}  # the first finding at each place stands for the others
        self.summary = ""

    def pytest_report_header(self) -> str:
        return f"kernvet: a virtual sm_{os.environ[f'{session.VARIABLE}_ARCHITECTURE']} GPU"

    # As the outermost wrappers, these have the last word, after xfail.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if call.excinfo and is_lack(call.excinfo.value):
            device.tell_lack(call.excinfo.value)
        hold_against(report, item, (item.location[1] or 0) + 1)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(collector, pytest.File):
            hold_against(report, collector, 1)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if finding := getattr(report, "kernvet_finding", None):
            self.failed[self.first_at.setdefault(*finding)][report.nodeid] = None
        if reason := getattr(report, "kernvet_skip", None):
            self.skipped[reason][report.nodeid] = None

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if hasattr(session.config, "workerinput"):
            return
        summary = device.summarise()
        self.summary = summary["text"]
        # A test that is run again may pass, but its finding stands.
        is_amiss = self.failed or summary["has_finding"] or summary["has_undecided"]
        if session.exitstatus == 0 and is_amiss:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        terminalreporter.section(SECTION)
        for verb, causes in ("skipped", self.skipped), ("failed", self.failed):
            for cause, tests in causes.items():
                write(cause)
                for test in tests:
                    write(f"    {verb} {test}")
        write(self.summary)
        failed, skipped = (count_tests(each) for each in (self.failed, self.skipped))
        write(f"kernvet: {failed} failed by a finding, {skipped} skipped as beyond the virtual GPU")
