# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI, unmodified, with a program that checks every result."""

import re

import pytest

from apps import mpi
from apps.jobs import MIXED, Transport, over
from harness import Case

# Which side wins a simultaneous connect differs from run to run.
REPETITIONS = 3


def test_stock(t: Case) -> None:
    mpi.verify(t, 2, "stock")


@pytest.mark.parametrize("ranks", [2, 4])
def test_rcx(t: Case, ranks: int) -> None:
    mpi.verify(t, ranks)


def test_rc_mlx5_alone(t: Case) -> None:
    mpi.verify(t, 2, env={"UCX_TLS": "rc_mlx5"})


def pinned_mib(t: Case, transport: Transport, env: dict[str, str]) -> float:
    job = mpi.launch(t, mpi.installation(t), [*t.simulator(), *over(transport)],
                     ["-n", 2, mpi.compiled(t, "mpi_pinned")], env)
    [kib] = re.findall(r"VmPin:\s*(\d+) kB", job.out)
    return int(kib) / 1024


def test_rank_pins_at_most_half_of_stocks(t: Case) -> None:
    assert 0 < pinned_mib(t, "rcx", {}) <= pinned_mib(t, "stock", {}) / 2


def test_added_ud_is_small_unless_the_user_has_sized_it(t: Case) -> None:
    alone = {"UCX_TLS": "rc_mlx5,self"}
    assert 0 < pinned_mib(t, "rcx", alone) <= 16
    assert pinned_mib(t, "rcx", alone | {"UCX_UD_RX_BUFS_GROW": "4096"}) > 16


@pytest.mark.parametrize("tls", ["rc_x", "ib"])
@pytest.mark.parametrize("transports", MIXED.values(), ids=MIXED)
def test_mixed(t: Case, transports: tuple[Transport, Transport], tls: str) -> None:
    for _ in range(REPETITIONS):
        mpi.verify_mixed(t, transports, {"UCX_TLS": tls})
