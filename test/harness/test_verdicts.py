# SPDX-License-Identifier: BSD-3-Clause
"""The harness must never call a failure a pass."""

import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Case, googletest
from harness.case import opened
from harness.process import wait_until

# Prints what googletest would for the cases in the filter, each ending as its name says.
FAKE_GOOGLETEST = r"""#!/bin/sh
case $1 in --gtest_list_tests) echo S.; printf '  %s\n' $CASES; exit ;; esac
for name in $CASES; do
    case $2: in *"S.$name:"*) ;; *) continue ;; esac
    echo "[ RUN      ] S.$name"
    case $name in
    crash) kill -KILL $$ ;;
    hang) echo $$ >"${0%/*}/pid"; exec sleep 600 ;;
    quit) exit 0 ;;
    fail) echo "[  FAILED  ] S.$name (1 ms)"; STATUS=1 ;;
    skip*) printf 'a.cc:1: Skipped\n%s\n[  SKIPPED ] S.%s (1 ms)\n' "$WHY" $name ;;
    *) echo "[       OK ] S.$name (1 ms)" ;;
    esac
done
exit ${STATUS-0}
"""


@pytest.fixture
def fake(t: Case) -> Path:
    program = t.dir / "fake"
    program.write_text(FAKE_GOOGLETEST)
    program.chmod(0o755)
    return program


@pytest.fixture
def runner(t: Case, fake: Path) -> list[str | Path]:
    """The command that tests a build whose only program is the fake."""
    manifest = (t.build.dir / "test-manifest").read_text()
    (t.dir / "test-manifest").write_text(f"{manifest}plain_gtests={fake.name}\n")
    return [t.build.source / "test/run", "--jobs=1", "gtest/fake"]


def verdicts(t: Case, fake: Path, cases: str, status: int = 0) -> list[str]:
    env = {"CASES": cases, "STATUS": str(status)}
    outcomes = googletest.run(t, [fake], env, [f"S.{name}" for name in cases.split()])
    return [outcome.verdict.value for outcome in outcomes.values()]


def wait_until_gone(t: Case, pid_file: Path) -> None:
    command_line = Path("/proc", pid_file.read_text().strip(), "cmdline")

    def is_gone() -> bool:
        try:
            return not command_line.read_bytes()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(is_gone, t.deadline, "the end of the orphan")


def test_cases_after_a_crash_still_run(t: Case, runner: list[str | Path]) -> None:
    out = t.run([*runner, "--repeat=2"], {"CASES": "first fail crash more last"}, status=1).out
    assert out.endswith("\n6 passed, 4 failed, 0 skipped\n")
    assert (t.dir / "test-logs/summary").read_text() == "6 passed, 4 failed, 0 skipped\n"
    suite = ElementTree.parse(t.dir / "test-logs/junit.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures")] == ["10", "4"]


def test_only_a_listed_skip_passes(t: Case, runner: list[str | Path]) -> None:
    env = {"CASES": "first skip", "WHY": "no two ports share a network"}
    assert "test/skips does not list: no two ports" in t.run(runner, env, status=1).out
    t.run([*runner, "--adapter"], env | {"WHY": "another reason"}, status=1)
    t.run([*runner, "--adapter"], env)
    assert f"skipped\tgtest/fake/S.skip\t{env['WHY']}\n" in (t.dir / "test-logs/results").read_text()


def test_interrupted_run_fails_and_ends_its_processes(t: Case, runner: list[str | Path]) -> None:
    run, pid_file = t.start(runner, {"CASES": "hang"}), t.dir / "pid"
    run.wait_for(lambda: pid_file.exists() and bool(pid_file.read_text()), "the case's start")
    run.send_signal(signal.SIGTERM)
    assert run.wait(None).status != 0 and re.search(r"^0 passed, 1 failed", run.out, re.M)
    wait_until_gone(t, pid_file)


def test_bad_status_after_good_cases_fails(t: Case, fake: Path) -> None:
    assert verdicts(t, fake, "first last", status=23) == ["passed", "failed"]


def test_early_exit_fails(t: Case, fake: Path) -> None:
    assert verdicts(t, fake, "quit last") == ["failed", "failed"]


@pytest.mark.deadline(1)
def test_hang_fails(t: Case, fake: Path) -> None:
    verdict, detail, _ = googletest.run(t, [fake], {"CASES": "hang"}, ["S.hang"])["S.hang"]
    assert verdict.value == "failed" and "timed out" in detail


def test_wrong_status_fails(t: Case) -> None:
    with pytest.raises(AssertionError, match="status 1, not 0"):
        t.run(["false"])


def test_descendants_are_ended(t: Case) -> None:
    with opened(t.build, t.logs / "inner", 60) as inner:
        inner.run(["bash", "-c", f"set -m; sleep 600 & echo $! >{t.dir}/pid"])
    wait_until_gone(t, t.dir / "pid")


def test_only_loopback_has_an_address(t: Case) -> None:
    if t.build.on_adapter:
        pytest.skip("--adapter uses the host's network")
    addresses = t.run(["ip", "-oneline", "address"]).out.splitlines()
    assert {line.split()[1] for line in addresses} == {"lo"}
