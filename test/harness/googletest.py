# SPDX-License-Identifier: BSD-3-Clause
"""Runs a googletest program and reports each of its cases, also when one crashes or hangs."""

import contextlib
import re

from harness.case import Argv, Case
from harness.process import Env, Timeout
from harness.report import Result, Verdict

_VERDICTS = {"OK": Verdict.PASSED, "FAILED": Verdict.FAILED, "SKIPPED": Verdict.SKIPPED}
_MAX_CRASHES = 5


def _names(listing: str) -> list[str]:
    names = []
    suite = ""
    for line in listing.splitlines():
        if found := re.match(r"([\w/]+\.)(\s|$)", line):
            suite = found[1]
        elif found := re.match(r"  ([\w/]+)", line):
            names.append(suite + found[1])
    return [name for name in names if "DISABLED_" not in name]


def _parse(output: str) -> dict[str, tuple[Verdict | None, str]]:
    """Each case that began, with its verdict, if it came to one, and what it printed."""
    cases = {}
    for chunk in output.split("[ RUN      ] ")[1:]:
        name = chunk.split(maxsplit=1)[0]
        body = chunk.partition("\n")[2]
        end = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(name)}\b", body)
        cases[name] = (_VERDICTS[end[1]], body[: end.start()]) if end else (None, body)
    return cases


def _detail(verdict: Verdict, printed: str) -> str:
    lines = [line for line in printed.splitlines() if line and not line.endswith(": Skipped")]
    return " ".join(lines) if verdict is Verdict.SKIPPED else "\n".join(lines[:30])


def run(t: Case, argv: Argv, env: Env | None = None, only: str = "*") -> None:
    """Runs the cases that the googletest filter `only` selects."""
    waiting = _names(t.run([*argv, "--gtest_list_tests", f"--gtest_filter={only}"], env).out)
    assert waiting, f"no case matches {only}"

    for _ in range(_MAX_CRASHES):
        process = t.start([*argv, "--gtest_color=no", f"--gtest_filter={only}"], env)
        with contextlib.suppress(Timeout):
            process.wait(None)
        ending = "timed out" if process.status is None else f"ended with status {process.status}"
        ending += "\n" + "\n".join(process.err.splitlines()[:30])
        cases = _parse(process.out)
        for name, (verdict, printed) in cases.items():
            detail = _detail(verdict, printed) if verdict else f"{printed[-2000:]}{ending}"
            t.parts.append(Result(f"{t.name}/{name}", verdict or Verdict.FAILED, detail))
        verdicts = {verdict for verdict, _ in cases.values()}
        # A sanitizer's report or a crash at exit shows in the status alone.
        assert process.status == 0 or verdicts & {None, Verdict.FAILED}, f"the program {ending}"
        waiting = [name for name in waiting if name not in cases]
        if not waiting or process.status in (0, None):
            break
        only = ":".join(waiting)
    t.parts += [Result(f"{t.name}/{name}", Verdict.FAILED, "never ran") for name in waiting]
