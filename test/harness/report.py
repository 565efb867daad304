# SPDX-License-Identifier: BSD-3-Clause
"""The files `results` and `summary`, and the closing lines of a run."""

import enum
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest


class Verdict(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Result(NamedTuple):
    name: str
    verdict: Verdict
    reason: str = ""


def skip_reason(report: pytest.TestReport) -> str:
    return report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else "xfail"


class Summary:
    """A plugin of the process that hears from all workers."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._results: dict[str, Result] = {}
        logs.mkdir(exist_ok=True)
        (logs / "summary").unlink(missing_ok=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            name = getattr(report, "name", report.nodeid)  # a worker that dies gives none
            reason = skip_reason(report) if report.skipped else ""
            self._results[report.nodeid] = Result(name, Verdict(report.outcome), reason)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        verdicts = {result.verdict for result in self._results.values()}
        if session.exitstatus == pytest.ExitCode.OK and Verdict.PASSED not in verdicts:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus != pytest.ExitCode.OK and Verdict.FAILED not in verdicts:
            self._results[""] = Result("the run, which was cut short", Verdict.FAILED)

    def pytest_unconfigure(self) -> None:
        results = sorted(self._results.values(), key=lambda result: result.name)
        count = Counter(result.verdict for result in results)
        counts = ", ".join(f"{count[verdict]} {verdict.value}" for verdict in Verdict)
        with (self._logs / "results").open("w") as listing:
            for name, verdict, reason in results:
                print(verdict.value, name, *([reason] if reason else []), sep="\t", file=listing)
        (self._logs / "summary").write_text(counts + "\n")
        for name in [result.name for result in results if result.verdict is Verdict.FAILED][:40]:
            print("failed:", name)
        print(counts)
