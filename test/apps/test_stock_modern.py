# SPDX-License-Identifier: BSD-3-Clause
"""Stock UCX and the verbs tools on ConnectX-6, 7 and 8 and on a bond."""

import re
from pathlib import Path

import pytest

from apps import perftest
from apps.jobs import client_and_server, known_to_ucx, statistics
from harness import Case

ADAPTERS = {"cx6": "--profile=cx6", "cx7": "--profile=cx7", "cx8": "--profile=cx8", "bond": "--profile=cx7 --link=bond"}
IN_DEFAULT_GROUP = ["cx6-dc", "cx8-rc", "cx8-dc", "bond-rc"]
PORT = "/sys/class/infiniband/mlx5_0/ports/1"


@pytest.mark.parametrize("profile, part, rate", [
    ("cx5", 4119, "100 Gb/sec (4X EDR)"),
    ("cx6", 4123, "200 Gb/sec (4X HDR)"),
    ("cx7", 4129, "400 Gb/sec (4X NDR)"),
    ("cx8", 4131, "800 Gb/sec (4X XDR)"),
], ids=["cx5", "cx6", "cx7", "cx8"])
def test_link_speed(t: Case, profile: str, part: int, rate: str) -> None:
    simulator = t.simulator(f"--profile={profile}")
    devinfo = t.need("ibv_devinfo")
    report = t.run([*simulator, devinfo, "-v"]).out
    lane = int(rate.split()[0]) // 4
    if b"200.0 Gbps" not in Path(devinfo).read_bytes():
        lane = min(lane, 100)  # an rdma-core from before XDR sees NDR
    assert re.search(rf"vendor_part_id:\s+{part}\n.*active_width:\s+4X.*active_speed:\s+{lane}\.0 Gbps", report, re.S)
    assert t.run([*simulator, "cat", f"{PORT}/rate"]).out.strip() == rate


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_pingpong_with_paging(t: Case, adapter: str) -> None:
    command = [*t.simulator("--stats", *adapter.split()), str(t.need("ibv_rc_pingpong")), "--chk", "--odp",
               "--prefetch", "--gid-idx=0", "--iters=50"]
    for side in client_and_server(t, command, command):
        assert "50 iters in" in side.out and "invalid data" not in side.output and "prefetch" not in side.err


@pytest.mark.parametrize("operation", ["write", *(pytest.param(name, marks=pytest.mark.long)
                                                  for name in ("send", "read", "atomic"))])
@pytest.mark.parametrize("link", [1, pytest.param(2, marks=pytest.mark.long)])
def test_perftest_outlives_a_link(t: Case, operation: str, link: int) -> None:
    """Its two QPs take a link each."""
    options = [*ADAPTERS["bond"].split(), f"--after=50:port-down=mlx5_0:{link}"]
    command = [*t.simulator("--stats", *options), str(t.need(f"ib_{operation}_bw")), "-F", "-q", "2", "-n", "200",
               "-t", "8", "-Q", "1"]
    client, _ = client_and_server(t, command, command)
    assert statistics(client)["bond_failovers"] == 1


@pytest.mark.parametrize("adapter, transport", [
    pytest.param(adapter, transport, id=f"{name}-{transport}",
                 marks=[] if f"{name}-{transport}" in IN_DEFAULT_GROUP else pytest.mark.long)
    for name, adapter in ADAPTERS.items() for transport in ("rc", "dc")])
def test_stock(t: Case, adapter: str, transport: str) -> None:
    """From 1.18 on it takes the highest level unasked, so its messages meet real reordering."""
    has_level_2 = "cx8" in adapter
    test = "am_bw -D bcopy" if has_level_2 else "get -D zcopy"
    sides = perftest.run(t, f"-t {test} -s 8000 -x {transport}_mlx5 -d mlx5_0:1", ("stock", "stock"),
                         adapter=[*known_to_ucx(t, adapter), "--reorder"])
    reordered = sum(statistics(side)["receives_reordered" if has_level_2 else "reads_reordered"] for side in sides)
    assert (reordered > 0) == (t.build.ucx_minor >= 18)
    assert (statistics(sides[0])["wqes_dc"] > 0) == (transport == "dc")
