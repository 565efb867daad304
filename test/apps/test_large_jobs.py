# SPDX-License-Identifier: BSD-3-Clause
"""Open MPI with no UCX_TLS, on separate simulated hosts, at each size that UCP tells apart."""

import re

import pytest

from apps import mpi, nodes
from apps.jobs import Transport, assert_no_complaint, over, posted, statistics
from harness import Case

# The size that UCP is told, and what then carries the messages.
SIZES = {16: "rc_mlx5", 128: "dc_mlx5", 1000: "dc_mlx5", 128000: "dc_mlx5"}


def launcher(t: Case, transport: Transport) -> list[str]:
    return [f"{t.build.stage}/bin/rcx", "run", "--"] if transport == "rcx" else []


@pytest.mark.parametrize("ranks", [("rcx", "rcx"), ("rcx", "stock", "rcx")], ids=["alone", "mixed"])
@pytest.mark.parametrize("size", SIZES)
def test_rcx_carries(t: Case, size: int, ranks: tuple[Transport, ...]) -> None:
    job = nodes.launch(t, [([1], [*launcher(t, rank), mpi.verifier(t)]) for rank in ranks], {"UCX_NUM_EPS": str(size)})
    mpi.assert_verified(job, ranks)
    assert "intra-node" not in job.output
    assert min(posted(job, SIZES[size]).values()) > 1000


@pytest.mark.long
@pytest.mark.deadline(900)
def test_all_to_all_of_64_ranks(t: Case) -> None:
    job = nodes.launch(t, [([8] * 8, [*launcher(t, "rcx"), mpi.compiled(t, "mpi_all_to_all")])])
    assert "all correct on 64 ranks" in job.out
    assert_no_complaint(job)
    on_dc = posted(job, "dc_mlx5")
    assert len(on_dc) == 64 and min(on_dc.values()) >= 2 * 56


def test_rank_of_a_large_job_pins_at_most_half_of_stocks(t: Case) -> None:
    def pinned(transport: Transport) -> int:
        job = nodes.launch(t, [([1, 1], [*launcher(t, transport), mpi.compiled(t, "mpi_all_to_all")])],
                           {"UCX_NUM_EPS": "1000"})
        return int(re.findall(r"pins (\d+) KiB at the end", job.out)[0])

    assert 0 < pinned("rcx") <= pinned("stock") / 2


@pytest.mark.parametrize("transports", ["rc_x,self", "dc_x,self"])
def test_start_up_takes_few_more_adapter_commands_than_stocks(t: Case, transports: str) -> None:
    def commands(transport: Transport) -> int:
        return statistics(t.run([*t.simulator("--stats"), *over(transport), "ucx_info", "-w", "-u", "t"],
                                {**t.build.quick_start, "UCX_TLS": transports}))["commands"]

    assert commands("rcx") <= commands("stock") + 35
