# SPDX-License-Identifier: BSD-3-Clause
"""The options that test/run passes to pytest, the workers' networks, and the fixtures."""

import os
import shlex
import signal
import sys
import threading
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from harness import googletest, names, skips
from harness.build import Build
from harness.case import Case, opened
from harness.report import Summary, skip_reason

_SECONDS = 120
_CASE = pytest.StashKey[Case]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, help="the build folder")
    parser.addoption("--adapter", action="store_true", help="use this host's adapter and network")
    parser.addoption("--select", action="append", default=[], metavar="NAME", help="run this test")
    parser.addoption("--repeat", type=int, default=1, metavar="N", help="run each test N times")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.collectonly:
        return
    if not config.option.select:
        raise pytest.UsageError("start the tests with test/run")
    # Unwind on these too, so that the running test's processes are ended.
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary(Build.load(config.option.build).logs))


def pytest_xdist_setupnodes(config: pytest.Config, specs: list[Any]) -> None:
    """UCP and mpirun listen on every interface, and the tests use fixed port numbers."""
    if not config.option.adapter and os.environ.get("LOOPBACK_ONLY") != "0":
        for spec in specs:
            spec.python = shlex.join([str(config.rootpath.parent / "contrib/loopback-only"), sys.executable])


@pytest.hookimpl(trylast=True)  # type: ignore[misc]
def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if (times := metafunc.config.option.repeat) > 1:
        metafunc.parametrize("repetition", range(times), ids=lambda n: f"{names.REPETITION}{n}")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if selected := set(config.option.select):
        items[:] = [item for item in items if names.selector(item) in selected]
    # The long ones first, so that the workers finish together.
    items.sort(key=lambda item: "shard" not in getattr(item, "fixturenames", []))


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    report.name = names.result_name(item)
    if report.skipped and not skips.is_listed(report.name, skip_reason(report), item.config.option.adapter):
        report.outcome, report.longrepr = "failed", f"a skip that test/skips does not list: {skip_reason(report)}"
    if report.when == "call":
        report.duration = item.stash.get(googletest.SECONDS, report.duration)
    if report.failed and _CASE in item.stash:
        report.sections.append(("the last output", item.stash[_CASE].last_output()))


@pytest.fixture(scope="session")
def build(pytestconfig: pytest.Config) -> Build:
    return Build.load(pytestconfig.option.build, pytestconfig.option.adapter)


@pytest.fixture(autouse=True)
def repetition() -> int:
    return 0


@pytest.fixture
def t(request: pytest.FixtureRequest, build: Build, repetition: int) -> Iterator[Case]:
    """Runs a test's commands, and ends them with it."""
    deadline = request.node.get_closest_marker("deadline")
    logs = build.logs_of(names.result_name(request.node), repetition)
    with opened(build, logs, deadline.args[0] if deadline else _SECONDS) as case:
        request.node.stash[_CASE] = case
        yield case
