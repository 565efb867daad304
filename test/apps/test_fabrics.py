# SPDX-License-Identifier: BSD-3-Clause
"""Programs on RoCE, on other InfiniBand subnets, on several rails and on lesser adapters."""

import re

import pytest

from apps import mpi, perftest
from apps.jobs import MIXED, Transport, statistics
from apps.perftest import ITERATIONS, RC_ALONE
from harness import Case

SIDES: dict[str, tuple[Transport, Transport]] = {"rcx": ("rcx", "rcx"), **MIXED}

# The simulator's options, and the settings that a site with such a fabric would make.
FABRICS = {
    "roce": ("--link=roce --mtu=1024", {}),
    "roce_v1": ("--link=roce", {"UCX_IB_GID_INDEX": "0"}),
    "roce_v2_class": ("--link=roce", {"UCX_IB_GID_INDEX": "3", "UCX_IB_TRAFFIC_CLASS": "106"}),
    "roce_paths": ("--link=roce", {"UCX_IB_NUM_PATHS": "2", "UCX_IB_PATH_MTU": "512"}),
    "partition": ("--pkeys=0xffff,0x8005", {"UCX_IB_PKEY": "0x5", "UCX_IB_SL": "3"}),
    "global": ("--subnet-prefix=0xfec0000000000007 --mtu=2048", {"UCX_IB_IS_GLOBAL": "y"}),
}
RAILS = {"devices": "--devices=2", "ports": "--ports=2", "mixed": "--devices=2 --link=ib,roce"}


@pytest.mark.parametrize("sides", SIDES.values(), ids=SIDES)
@pytest.mark.parametrize("fabric", FABRICS.values(), ids=FABRICS)
def test_perftest(t: Case, fabric: tuple[str, dict[str, str]],
                  sides: tuple[Transport, Transport]) -> None:
    adapter, settings = fabric
    perftest.run(t, "-t tag_bw -s 100000", sides, RC_ALONE | settings, adapter=adapter.split())


def test_mpi_on_roce(t: Case) -> None:
    mpi.verify_mixed(t, ["rcx", "rcx", "stock"], adapter=["--link=roce", "--mtu=1024"])


@pytest.mark.parametrize("adapter", RAILS.values(), ids=RAILS)
def test_rendezvous_uses_both_rails(t: Case, adapter: str) -> None:
    if "--ports" in adapter and t.build.ucx_minor > 13:
        pytest.skip("later UCP misaddresses its UD wire-up between two ports of one adapter")
    env = RC_ALONE | {"UCX_MAX_RNDV_RAILS": "2", "UCX_RNDV_SCHEME": "get_zcopy"}
    _, receiver = perftest.run(t, "-t tag_bw -s 200000", env=env, adapter=adapter.split())
    closed = re.findall(r"rcx:.*?(mlx5_\d:\d).*\bposted=(\d+)", receiver.output)
    busy = {port for port, count in closed if int(count) >= ITERATIONS}
    assert len(busy) == 2, f"requests by port: {closed}"


def test_mpi_on_two_rails(t: Case) -> None:
    env = {"UCX_MAX_RNDV_RAILS": "2", "UCX_MAX_EAGER_RAILS": "2"}
    mpi.verify(t, 2, env=env, adapter=["--devices=2"])


@pytest.mark.parametrize("profile", ["cx4", "vf", "no-blueflame"])
def test_mpi_on_a_lesser_adapter(t: Case, profile: str) -> None:
    job = mpi.verify(t, 2, adapter=[f"--profile={profile}"])
    assert (statistics(job)["blueflame_writes"] == 0) == (profile == "no-blueflame")
