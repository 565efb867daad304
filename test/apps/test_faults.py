# SPDX-License-Identifier: BSD-3-Clause
"""An MPI job that meets a fault says why, without being asked to."""

from apps import mpi
from harness import Case, Env, Process

QUIET = {"UCX_RC_TIMEOUT": "20ms", "UCX_HANDLE_ERRORS": "none", "UCX_LOG_LEVEL": "warn"}


def start(t: Case, fault: str, env: Env | None = None) -> Process:
    wrapper = [*t.simulator(*fault.split()), "rcx", "run", "--"]
    return mpi.start(t, mpi.installation(t), wrapper, ["-n", 2, mpi.verifier(t)], {**QUIET, **(env or {})})


def said(job: Process, words: str) -> bool:
    return any("rcx: mlx5_0:1:" in line and words in line for line in job.output.splitlines())


def test_lost_peer_is_explained(t: Case) -> None:
    job = start(t, "--after 300:loss=1")
    # A recent UCP swallows the error, so the job may go on waiting for its receives.
    job.wait_for(lambda: job.status is not None or said(job, "retry count"), "the explanation")
    assert said(job, "retry count exceeded")


def test_failure_level_fatal_ends_the_job(t: Case) -> None:
    job = start(t, "--after 300:port-down=mlx5_0:1", {"UCX_RC_MLX5_FAILURE": "fatal"}).wait(None)
    assert job.status != 0 and said(job, "Likely cause: the local port went down")


def test_usual_limit_on_locked_memory_is_named(t: Case) -> None:
    job = start(t, "--memlock 8M").wait(None)
    assert job.status != 0 and said(job, "limited to 8388608 bytes. Likely cause: that limit")
