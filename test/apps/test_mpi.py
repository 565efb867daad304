# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI, unmodified, with a program that checks every result."""

import pytest

from apps import mpi
from apps.jobs import MIXED, Transport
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


@pytest.mark.parametrize("tls", ["rc_x", "ib"])
@pytest.mark.parametrize("transports", MIXED.values(), ids=MIXED)
def test_mixed(t: Case, transports: tuple[Transport, Transport], tls: str) -> None:
    for _ in range(REPETITIONS):
        mpi.verify_mixed(t, transports, {"UCX_TLS": tls})
