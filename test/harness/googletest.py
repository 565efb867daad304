# SPDX-License-Identifier: BSD-3-Clause
"""Runs a googletest program and reports each of its cases, also when one crashes or hangs."""

import contextlib
import re
from typing import NamedTuple

import pytest

from harness.case import Argv, Case
from harness.process import Env, Timeout
from harness.report import Verdict

SECONDS = pytest.StashKey[float]()  # what a case took by itself

_VERDICTS = {"OK": Verdict.PASSED, "FAILED": Verdict.FAILED, "SKIPPED": Verdict.SKIPPED}
_MAX_CRASHES = 5


class Outcome(NamedTuple):
    verdict: Verdict
    detail: str
    seconds: float = 0


def names(listing: str) -> list[str]:
    """The cases in the output of --gtest_list_tests."""
    cases = []
    suite = ""
    for line in listing.splitlines():
        if found := re.match(r"([\w/]+\.)(\s|$)", line):
            suite = found[1]
        elif found := re.match(r"  ([\w/]+)", line):
            cases.append(suite + found[1])
    return [name for name in cases if "DISABLED_" not in name]


def _detail(verdict: Verdict, printed: str) -> str:
    lines = [line for line in printed.splitlines() if line and not line.endswith(": Skipped")]
    return " ".join(lines) if verdict is Verdict.SKIPPED else "\n".join(lines[:30])


def _parse(output: str, ending: str) -> dict[str, Outcome]:
    """Each case that began. One that came to no verdict has failed, with the program's ending."""
    cases = {}
    for chunk in output.split("[ RUN      ] ")[1:]:
        name = chunk.split(maxsplit=1)[0]
        body = chunk.partition("\n")[2]
        end = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(name)}\b.*\((\d+) ms\)", body)
        if end:
            verdict = _VERDICTS[end[1]]
            cases[name] = Outcome(verdict, _detail(verdict, body[: end.start()]), int(end[2]) / 1000)
        else:
            cases[name] = Outcome(Verdict.FAILED, body[-2000:] + ending)
    return cases


def run(t: Case, argv: Argv, env: Env, cases: list[str]) -> dict[str, Outcome]:
    """Runs the cases in one process, and after a crash those that remain in another."""
    outcomes: dict[str, Outcome] = {}
    waiting = cases
    for _ in range(_MAX_CRASHES):
        process = t.start([*argv, "--gtest_color=no", f"--gtest_filter={':'.join(waiting)}"], env)
        with contextlib.suppress(Timeout):
            process.wait(None)
        how = "timed out" if process.status is None else f"ended with status {process.status}"
        ending = "\n".join([f"the program {how}", *process.err.splitlines()[:30]])
        ran = _parse(process.out, ending)
        # A sanitizer's report or a crash at exit shows in the status alone.
        if process.status != 0 and all(o.verdict is not Verdict.FAILED for o in ran.values()):
            ran[next(reversed(ran), waiting[0])] = Outcome(Verdict.FAILED, f"outside any case, {ending}")
        outcomes |= ran
        waiting = [name for name in waiting if name not in ran]
        if not waiting or process.status in (0, None):
            break
    return outcomes | {name: Outcome(Verdict.FAILED, "it never ran") for name in waiting}
