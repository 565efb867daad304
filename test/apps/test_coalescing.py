# SPDX-License-Identifier: BSD-3-Clause
"""Unmodified Open MPI and OpenSHMEM with COALESCE=y."""

import re

import pytest

from apps import mpi, perftest
from apps.jobs import assert_carried, over, statistics
from harness import Case, Process

SERVICES = {"rc": {"UCX_TLS": "rc_x,self", "UCX_RC_MLX5_COALESCE": "y"},
            "dc": {"UCX_TLS": "dc_x,self", "UCX_DC_MLX5_COALESCE": "y"}}
# So that a busy machine changes no count.
PATIENT = {"UCX_RC_MLX5_MAX_HOLD_TIME": "100s"}


def stream(t: Case, program: str, arguments: list, env: dict[str, str], *adapter: str) -> Process:
    wrapper = [*t.simulator(*adapter), *over("rcx")]
    return mpi.launch(t, mpi.installation(t), wrapper, ["-n", 2, mpi.compiled(t, program), *arguments], env)


def per_message(job: Process, role: str) -> dict[str, float]:
    [line] = re.findall(rf"^{role} (.*)", job.out, re.M)
    return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", line)}


@pytest.mark.parametrize("service, size, most", [("rc", 8, 0.10), ("rc", 256, 0.25), ("dc", 8, 0.10),
                                                 pytest.param("dc", 256, 0.25, marks=pytest.mark.long)])
def test_sends_meet_their_targets(t: Case, service: str, size: int, most: float) -> None:
    job = stream(t, "mpi_stream", ["send", size], SERVICES[service] | PATIENT, "--strict")
    assert_carried(job, "rcx", 96, 2)
    sent = per_message(job, "sender")
    assert 0 < sent["doorbells"] <= most
    assert 0 < sent["wqes"] <= most
    assert 0 < per_message(job, "receiver")["receives"] <= most


@pytest.mark.parametrize("service", ["rc", pytest.param("dc", marks=pytest.mark.long)])
@pytest.mark.parametrize("program, arguments", [("mpi_stream", ["put", 8]), ("shmem_stream", [])],
                         ids=["mpi", "shmem"])
def test_puts_meet_their_target(t: Case, program: str, arguments: list, service: str) -> None:
    env = SERVICES[service] | PATIENT | {"OMPI_MCA_spml": "ucx", "SHMEM_SYMMETRIC_SIZE": "8M"}
    sent = per_message(stream(t, program, arguments, env, "--strict"), "sender")
    assert 0 < sent["doorbells"] <= 0.10
    assert sent["wqes"] >= 1


def test_rank_that_goes_away_strands_nothing(t: Case) -> None:
    assert "arrived after" in stream(t, "mpi_stream", ["vanish", 8], SERVICES["rc"], "--strict").out


def test_rank_that_exits_strands_nothing(t: Case) -> None:
    """The backstop would come too late, so only the exit itself can ring."""
    job = mpi.start(t, mpi.installation(t), [*t.simulator("--strict"), *over("rcx")],
                    ["-n", 2, mpi.compiled(t, "mpi_stream"), "exit", 8], SERVICES["rc"] | PATIENT)
    assert "arrived after" in job.wait(None).out  # mpirun objects to an exit without MPI_Finalize


@pytest.mark.parametrize("service", SERVICES)
def test_every_byte_is_right_beside_a_stock_rank(t: Case, service: str) -> None:
    job = mpi.verify_mixed(t, ["rcx", "rcx", "stock"], {"UCX_TLS": f"{service}_x,self"},
                           for_rcx=[f"UCX_{service.upper()}_MLX5_COALESCE=y"])
    assert "coalesce=on" in job.output
    assert statistics(job)["doorbells"] < statistics(job)["wqes"]


@pytest.mark.parametrize("service", SERVICES)
def test_perftest_packs_its_messages(t: Case, service: str) -> None:
    """It needs no MPI, and so also runs on AArch64."""
    client, server = perftest.run(t, "-t tag_bw -s 8 -O 32", env=SERVICES[service], iterations=2000)
    assert "coalesce=on" in client.output
    assert statistics(server)["receives"] < 2000
