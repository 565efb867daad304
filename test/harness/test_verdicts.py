# SPDX-License-Identifier: BSD-3-Clause
"""The harness must never call a failure a pass."""

from pathlib import Path

from harness import Case, googletest
from harness.case import Function, Test
from harness.process import wait_until
from harness.report import Result, counts

# Prints what googletest would for the cases in the filter, each ending as its name says.
FAKE_GOOGLETEST = r"""
case $1 in --gtest_list_tests) echo S.; printf '  %s\n' $CASES; exit ;; esac
for name in $CASES; do
    case $2: in *'*'* | *"S.$name:"*) ;; *) continue ;; esac
    echo "[ RUN      ] S.$name"
    case $name in
    crash) kill -KILL $$ ;;
    hang) sleep 60 ;;
    quit) exit 0 ;;
    fail) echo "[  FAILED  ] S.$name"; STATUS=1 ;;
    skip) printf 'a.cc:1: Skipped\nno reason\n[  SKIPPED ] S.skip\n' ;;
    *) echo "[       OK ] S.$name" ;;
    esac
done
exit $STATUS
"""


def outcome(t: Case, function: Function, seconds: int = 60) -> list[Result]:
    return Case.execute(Test("inner", function, seconds=seconds), t.build, t.logs / "inner")


def fake_googletest(cases: str, status: int = 0) -> Function:
    env = {"CASES": cases, "STATUS": str(status)}
    return lambda t: googletest.run(t, ["sh", "-c", FAKE_GOOGLETEST, "sh"], env)


def test_cases_after_a_crash_still_run(t: Case) -> None:
    results = outcome(t, fake_googletest("first fail crash skip last"))
    assert counts(results) == "2 passed, 2 failed, 1 skipped", results
    assert results[3].detail == "no reason"


def test_bad_status_after_good_cases_fails(t: Case) -> None:
    assert counts(outcome(t, fake_googletest("first", status=23))) == "1 passed, 1 failed, 0 skipped"


def test_early_exit_fails(t: Case) -> None:
    assert counts(outcome(t, fake_googletest("quit last"))) == "0 passed, 2 failed, 0 skipped"


def test_hang_fails(t: Case) -> None:
    results = outcome(t, fake_googletest("hang"), seconds=1)
    assert counts(results) == "0 passed, 1 failed, 0 skipped" and "timed out" in results[0].detail


def test_wrong_status_fails(t: Case) -> None:
    assert counts(outcome(t, lambda inner: inner.run(["false"]))) == "0 passed, 1 failed, 0 skipped"


def test_descendants_are_ended(t: Case) -> None:
    outcome(t, lambda inner: inner.run(["bash", "-c", f"set -m; sleep 600 & echo $! >{t.dir}/pid"]))
    command_line = Path("/proc", (t.dir / "pid").read_text().strip(), "cmdline")

    def is_gone() -> bool:
        try:
            return not command_line.read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(is_gone, t.deadline, "the end of the orphan")


def test_only_loopback_has_an_address(t: Case) -> None:
    if t.build.on_adapter:
        t.skip("--adapter uses the host's network")
    addresses = t.run(["ip", "-oneline", "address"]).out.splitlines()
    assert {line.split()[1] for line in addresses} == {"lo"}
