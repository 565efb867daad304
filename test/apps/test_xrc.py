# SPDX-License-Identifier: BSD-3-Clause
"""xrc_mlx5 under UCP and Open MPI."""

import re

import pytest

from apps import mpi, nodes, ucp
from apps.jobs import INFO, assert_no_complaint, over, posted, statistics
from apps.test_dc import opened
from apps.test_large_jobs import launcher
from harness import Case

XRC = {"UCX_TLS": "xrc_mlx5,self"}


def test_is_offered_only_when_named(t: Case) -> None:
    assert opened(t, {"UCX_TLS": "ib"}) == ({"rc_mlx5", "dc_mlx5"}, [])
    assert opened(t, XRC) == ({"xrc_mlx5"}, [])
    assert opened(t, {"RCX_TRANSPORTS": "rc, XRC"}) == ({"rc_mlx5", "xrc_mlx5"}, [])


def test_doctor_says_that_it_would_carry_the_job(t: Case) -> None:
    out = t.run([*t.simulator(), "rcx", "doctor", "--ranks=1000"], XRC).out
    assert "rcx carries a job of 1000 ranks, over xrc_mlx5" in out and "leaves out" not in out


@pytest.mark.parametrize("adapter", ["--profile=cx4", "--profile=vf --link=roce"], ids=["cx4", "vf-roce"])
def test_mpi_verifies(t: Case, adapter: str) -> None:
    job = mpi.verify(t, 3, env=XRC, adapter=adapter.split())
    assert len(posted(job, "xrc_mlx5")) == 3 and statistics(job)["wqes_xrc"] > 3000


def test_ucp_carries_on_beside_a_lost_peer(t: Case) -> None:
    job = t.run([*t.simulator(), *over("rcx"), ucp.program(t, "lost_peer"), "handled", "talks-to-others"],
                {**ucp.SETTINGS, **t.build.quick_start, **XRC, **INFO})
    assert "ended well" in job.out
    assert re.search(r"rcx: .*Likely cause: the peer has exited", job.output)


def qps_of_a_rank(t: Case, ranks: list[int], tls: str = XRC["UCX_TLS"]) -> float:
    job = nodes.launch(t, [(ranks, [*launcher(t, "rcx"), mpi.compiled(t, "mpi_all_to_all")])], {"UCX_TLS": tls})
    assert f"all correct on {sum(ranks)} ranks" in job.out
    assert_no_complaint(job)
    assert len(posted(job)) == sum(ranks)
    return float(re.findall(r"a rank has (\S+) QPs", job.out)[0])


# One for the handshake; and for each host, its own too, an initiator and a share of the targets.
@pytest.mark.parametrize("ranks", [[2, 2], [8] * 4], ids=["2x2", "4x8"])
def test_qps_of_a_rank_grow_with_the_hosts(t: Case, ranks: list[int]) -> None:
    assert qps_of_a_rank(t, ranks) == 1 + 2 * len(ranks)


@pytest.mark.long
@pytest.mark.deadline(600)
def test_qps_beside_those_of_rc_and_dc(t: Case) -> None:
    dc, xrc, rc = (qps_of_a_rank(t, [8] * 4, f"{name}_mlx5,self") for name in ("dc", "xrc", "rc"))
    assert xrc < rc and dc <= 1 + 32


@pytest.mark.long
@pytest.mark.deadline(1800)
def test_mpi_verifies_on_4_hosts_of_8_ranks(t: Case) -> None:
    job = nodes.launch(t, [([8] * 4, [*launcher(t, "rcx"), mpi.verifier(t)])], XRC)
    mpi.assert_verified(job, ["rcx"] * 32)
