# SPDX-License-Identifier: BSD-3-Clause
"""An MPI job that meets a fault says why, without being asked to."""

import pytest

from apps import mpi
from harness import Case, Env, Process

QUIET = {"UCX_RC_TIMEOUT": "20ms", "UCX_HANDLE_ERRORS": "none", "UCX_LOG_LEVEL": "warn"}


def start(t: Case, fault: str, env: Env | None = None) -> Process:
    wrapper = [*t.simulator(*fault.split()), "rcx", "run", "--"]
    return mpi.start(t, mpi.installation(t), wrapper, ["-n", 2, mpi.verifier(t)], {**QUIET, **(env or {})})


def said(job: Process, words: str) -> bool:
    return any("rcx: mlx5_0:1:" in line and words in line for line in job.output.splitlines())


@pytest.mark.parametrize("fault, words", [("loss=1", "retry count exceeded"), ("cq-error=mlx5_0", "overrun")])
def test_fault_ends_the_job_with_an_explanation(t: Case, fault: str, words: str) -> None:
    settings = {"UCX_RC_MLX5_FAILURE": "INFO", "UCX_RC_MLX5_FAILURE_GRACE": "1s"}
    job = start(t, f"--after 300:{fault}", settings).wait(None)
    assert job.status != 0 and said(job, words)


def test_rank_that_finalizes_after_a_lost_message_ends_the_job(t: Case) -> None:
    prefix = mpi.installation(t)
    t.run([prefix / "bin/mpicc", "-D_GNU_SOURCE", t.build.source / "test/apps/mpi_last_message.c",
           "-o", "program", "-ldl"], {"OMPI_CC": t.build.cc[-1]})
    job = mpi.start(t, prefix, [*t.simulator(), "rcx", "run", "--"], ["-n", 2, "./program"],
                    {**QUIET, "UCX_RC_MLX5_FAILURE_GRACE": "1s"}).wait(None)
    assert job.status != 0 and said(job, "retry count exceeded")


@pytest.mark.parametrize("tls", ["rc_x,self", "rc_mlx5,ud_verbs:aux,self"])
def test_job_that_cannot_wire_up_points_at_the_gid(t: Case, tls: str) -> None:
    settings = {"UCX_TLS": tls, "UCX_UD_TIMEOUT": "1s", "UCX_RC_MLX5_FAILURE_GRACE": "1s"}
    job = start(t, "--link roce --unroutable-gids 3", settings).wait(None)
    assert job.status != 0 and said(job, "GID index 3") and said(job, "Check UCX_IB_GID_INDEX")


def test_job_on_a_routable_gid_says_nothing(t: Case) -> None:
    job = start(t, "--link roce --unroutable-gids 3", {"UCX_IB_GID_INDEX": "2", "UCX_RC_TIMEOUT": "1s"}).wait()
    assert "all correct" in job.out and "rcx" not in job.output


def test_failure_level_fatal_ends_the_job(t: Case) -> None:
    job = start(t, "--after 300:port-down=mlx5_0:1", {"UCX_RC_MLX5_FAILURE": "fatal"}).wait(None)
    assert job.status != 0 and said(job, "Likely cause: the local port went down")


def test_usual_limit_on_locked_memory_is_named(t: Case) -> None:
    job = start(t, "--memlock 8M").wait(None)
    assert job.status != 0 and said(job, "limited to 8388608 bytes. Likely cause: that limit")
