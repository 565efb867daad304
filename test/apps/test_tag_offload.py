# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI and ucx_perftest with tag matching in the adapter."""

import pytest

from apps import mpi, perftest
from apps.jobs import MIXED, Transport, statistics
from apps.perftest import RC_ALONE
from harness import Case, Process

# By default UCP keeps receives under 1 KiB to itself.
ON = {"UCX_RC_TM_ENABLE": "y", "UCX_TM_THRESH": "0"}
QUEUES = {
    "single_packet": {"UCX_RC_TM_MP_SRQ_ENABLE": "n"},
    "multi_packet": {"UCX_RC_TM_MP_SRQ_ENABLE": "y"},
}
# Stock refuses `y` on Open MPI's second context, which has no use for tags.
QUEUES_FOR_STOCK = QUEUES | {"multi_packet": {"UCX_RC_TM_MP_SRQ_ENABLE": "try"}}
LISTS = {"long_list": {}, "list_of_4": {"UCX_RC_TM_LIST_SIZE": "4"}}


def assert_matched_by_the_adapter(job: Process) -> None:
    assert statistics(job)["tag_matches"] >= 10


@pytest.mark.parametrize("queue", QUEUES_FOR_STOCK.values(), ids=QUEUES_FOR_STOCK)
def test_stock(t: Case, queue: dict[str, str]) -> None:
    assert_matched_by_the_adapter(mpi.verify(t, 2, "stock", ON | queue))


@pytest.mark.parametrize("entries", LISTS.values(), ids=LISTS)
@pytest.mark.parametrize("queue", QUEUES.values(), ids=QUEUES)
def test_mpi(t: Case, queue: dict[str, str], entries: dict[str, str]) -> None:
    assert_matched_by_the_adapter(mpi.verify(t, 2, env=ON | queue | entries))


def test_mpi_with_many_senders(t: Case) -> None:
    env = ON | QUEUES["multi_packet"] | {"UCX_RC_TM_MP_NUM_STRIDES": "16"}
    assert_matched_by_the_adapter(mpi.verify(t, 4, env=env))


@pytest.mark.parametrize("transports", MIXED.values(), ids=MIXED)
@pytest.mark.parametrize("queue", QUEUES_FOR_STOCK.values(), ids=QUEUES_FOR_STOCK)
def test_mixed(t: Case, queue: dict[str, str], transports: tuple[Transport, Transport]) -> None:
    assert_matched_by_the_adapter(mpi.verify_mixed(t, transports, ON | queue))


def test_off_by_default(t: Case) -> None:
    _, server = perftest.run(t, "-t tag_lat -s 4000", env=RC_ALONE)
    assert statistics(server)["tag_matches"] == 0


@pytest.mark.parametrize("options", [
    pytest.param("-s 4000", id="eager"),
    pytest.param("-s 300000", id="rendezvous"),
    pytest.param("-s 4000 -I -E sleep", id="sleeping"),
])
def test_perftest(t: Case, options: str) -> None:
    _, server = perftest.run(t, f"-t tag_lat {options}", env=RC_ALONE | ON)
    assert_matched_by_the_adapter(server)
