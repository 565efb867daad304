# SPDX-License-Identifier: BSD-3-Clause
"""A lost peer is seen when the program does not handle it, and only then. See lost_peer.c."""

import signal

import pytest

from apps import perftest, ucp
from apps.jobs import Transport, assert_no_complaint, over
from harness import Case, Env, Process

DIAGNOSIS = "retry count exceeded"
GRACE = {"UCX_RC_MLX5_FAILURE_GRACE": "1s"}
INFO_FAILURES = {"UCX_RC_MLX5_FAILURE": "INFO"}


def run(t: Case, kind: str, story: str, transport: Transport = "rcx", env: Env | None = None) -> Process:
    command = [*t.simulator(), *over(transport), ucp.program(t, "lost_peer"), kind, story]
    grace = GRACE if transport == "rcx" else {}
    return t.run(command, {**ucp.SETTINGS, **t.build.quick_start, **grace, **(env or {})}, status=None)


def assert_ended_well(job: Process) -> None:
    assert job.status == 0 and "ended well" in job.out


def assert_ended_by_rcx(job: Process) -> None:
    assert job.status == -signal.SIGABRT and job.output.count(DIAGNOSIS) == 1
    assert "DEBUG" not in job.output and "DIAG " not in job.output


def need_ucp_that_carries_on(t: Case) -> None:
    if t.build.ucx_minor < 22:
        pytest.skip("before UCX 1.22, stock aborts too")


@pytest.mark.parametrize("kind, story", [
    ("handled", "idles"), ("callback-only", "idles"), ("plain", "closes-meanwhile"),
    ("handled", "outlives-a-sender"), ("handled", "fetches-from-a-stranger")])
def test_handled_loss_is_silent(t: Case, kind: str, story: str) -> None:
    job = run(t, kind, story)
    assert_ended_well(job)
    assert job.output == "ended well\n"


def test_handled_loss_is_explained_on_request(t: Case) -> None:
    job = run(t, "handled", "idles", env={"UCX_LOG_LEVEL": "diag"})
    assert_ended_well(job)
    assert_no_complaint(job)
    assert job.output.count(DIAGNOSIS) == 1 and "DEBUG" not in job.output


@pytest.mark.parametrize("kind, story", [
    ("plain", "polls-for-ever"), ("plain", "sleeps-for-ever"), ("mode-only", "polls-for-ever")])
def test_unhandled_loss_ends_the_program(t: Case, kind: str, story: str) -> None:
    assert_ended_by_rcx(run(t, kind, story, env=INFO_FAILURES))


def test_diagnosis_is_shown_at_the_lowest_log_level(t: Case) -> None:
    assert_ended_by_rcx(run(t, "plain", "polls-for-ever", env={"UCX_LOG_LEVEL": "fatal"}))


def test_plugin_tells_the_two_apart(t: Case) -> None:
    if t.build.ucx_minor < 22:
        pytest.skip("UCX_PLUGIN_PATH needs UCX 1.22")
    plugin = {"UCX_PLUGIN_PATH": f"{t.build.stage}/lib/ucx", **GRACE}
    assert_ended_by_rcx(run(t, "plain", "polls-for-ever", "stock", plugin))
    assert run(t, "handled", "idles", "stock", plugin).output == "ended well\n"


@pytest.mark.parametrize("story", ["closes-afterwards", "computes", "talks-to-others", "outlives-a-sender"])
def test_program_that_ends_well_on_stock_is_not_aborted(t: Case, story: str) -> None:
    need_ucp_that_carries_on(t)
    assert_ended_well(run(t, "plain", story, "stock"))
    job = run(t, "plain", story)
    assert_ended_well(job)
    assert job.output.count(DIAGNOSIS) == 1 and "DEBUG" not in job.output


def test_lost_grant_alone_does_not_abort_at_once(t: Case) -> None:
    assert_ended_well(run(t, "plain", "outlives-a-sender", env={"UCX_RC_MLX5_FAILURE_GRACE": "100s"}))


def test_grace_can_be_endless(t: Case) -> None:
    need_ucp_that_carries_on(t)
    assert_ended_well(run(t, "plain", "idles", env={"UCX_RC_MLX5_FAILURE_GRACE": "inf"}))


def test_failure_of_an_endpoint_that_ucp_keeps_to_itself_is_shown(t: Case) -> None:
    job = run(t, "plain", "fetches-from-a-stranger")
    assert_ended_well(job)
    assert job.output.count(DIAGNOSIS) == 1


def test_exit_from_a_completion_still_shows_the_diagnosis(t: Case) -> None:
    job = run(t, "plain", "exits-from-a-completion")
    assert job.status == 1 and job.output.count(DIAGNOSIS) == 1


def test_uct_program_without_a_handler_ends(t: Case) -> None:
    command = ["ucx_perftest", "-l", "-t", "am_bw", "-n", "100000", *perftest.UCT.split()]
    assert_ended_by_rcx(t.run([*t.simulator("--after", "300:loss=1"), *over("rcx"), *command],
                              {**ucp.SETTINGS, **INFO_FAILURES}, status=None))


def test_one_of_hundreds_of_workers_is_woken_when_the_adapter_dies(t: Case) -> None:
    small = {"UCX_IB_RX_QUEUE_LEN": "64", "UCX_IB_TX_BUFS_GROW": "64", "UCX_IB_RX_BUFS_GROW": "64"}
    job = t.run(["prlimit", "--nofile=4096", *t.simulator(), *over("rcx"), ucp.program(t, "many_workers"), 320],
                {**ucp.SETTINGS, **t.build.quick_start, **small})
    assert "the sleeper was told" in job.out and "the local device has died" in job.output
