# SPDX-License-Identifier: BSD-3-Clause
"""The simulator's DC, judged by stock UCX's dc_mlx5 and by perftest."""

import re

import pytest

from apps import mpi, perftest, ucp
from apps.jobs import client_and_server, statistics
from harness import Case, Env

DC = {"UCX_TLS": "dc_x"}
TAGS = DC | {"UCX_DC_MLX5_TM_ENABLE": "y", "UCX_TM_THRESH": "0"}
RENDEZVOUS = TAGS | {"UCX_RNDV_THRESH": "1000", "UCX_PROTO_ENABLE": "n"}
UCT = "-x dc_mlx5 -d mlx5_0:1"
ADAPTERS = {
    "devx": "",
    "verbs": "--profile vf",
    "roce": "--link roce",
    "roce-verbs": "--link roce --without devx",
    "cx4": "--profile cx4",
}

# ucx_perftest's arguments, the simulator's options, UCX's settings, and a counter that must move.
RUNS: dict[str, tuple[str, str, Env, str]] = {
    **{f"am-{name}": (f"-t am_bw {UCT}", options, {}, "wqes_send") for name, options in ADAPTERS.items()},
    "am-zcopy": (f"-t am_bw -D zcopy -s 8000 {UCT}", "", {}, "wqes_send"),
    "credits": (f"-t am_bw {UCT}", "", {"UCX_DC_MLX5_FC_WND_SIZE": "8"}, "wqes_send_imm"),
    "credits-roce": (f"-t am_bw {UCT}", "--link roce", {"UCX_DC_MLX5_FC_WND_SIZE": "8"}, "wqes_send_imm"),
    "put": (f"-t put_bw -D zcopy -s 100000 {UCT}", "", {}, "wqes_rdma_write"),
    "get": (f"-t get -D zcopy -s 100000 {UCT}", "--profile vf", {}, "wqes_rdma_read"),
    # Without DEVX, UCX 1.22 otherwise adds an offset to the address that no key takes away.
    "atomic": (f"-t cswap {UCT}", "--profile vf", {"UCX_IB_INDIRECT_ATOMIC": "n"}, "wqes_atomic_cs"),
    "masked-atomic": (f"-t fadd -s 4 {UCT}", "", {}, "wqes_atomic_masked_fa"),
    "loss": (f"-t fadd {UCT}", "--loss 0.05", {"UCX_DC_MLX5_TIMEOUT": "1ms"}, "retransmits"),
    "strict": (f"-t am_lat -D zcopy -s 999 {UCT}", "--strict", {}, "blueflame_writes"),
    "ucp-tag": ("-t tag_bw -s 300000", "--link roce", DC, "wqes_rdma_read"),
    "ucp-strict": ("-t tag_lat", "--strict", DC, "blueflame_writes"),
    "ucp-wake-up": ("-t tag_lat -E sleep", "", DC, "cq_events"),
    "tag-matching": ("-t tag_lat -s 100", "", TAGS, "tag_appends"),
    "multi-packet": ("-t tag_bw -s 6000", "", TAGS, "receive_strides"),
    "rendezvous": ("-t tag_lat -s 20000", "", RENDEZVOUS, "tag_rendezvous"),
}


@pytest.mark.parametrize("arguments, options, settings, counter", RUNS.values(), ids=RUNS)
def test_perftest(t: Case, arguments: str, options: str, settings: Env, counter: str) -> None:
    sides = perftest.run(t, arguments, ("stock", "stock"), settings, adapter=options.split())
    counted = [statistics(side) for side in sides]
    assert counted[0]["wqes_dc"] >= perftest.ITERATIONS
    assert sum(side[counter] for side in counted) > 0
    assert [side["live_dc_connections"] for side in counted] == [0, 0]


@pytest.mark.parametrize("options, settings", [
    pytest.param("", {"UCX_DC_MLX5_NUM_DCI": "2"}, id="few-initiators"),
    # With no DEVX at all, UCX 1.22 has no key for a remote flush, and reads through it all the same.
    pytest.param("--link roce", {"UCX_DC_MLX5_TX_POLICY": "rand", "UCX_IB_MLX5_DEVX_OBJECTS": ""},
                 id="roce-verbs-shared"),
    pytest.param("", {"UCX_DC_MLX5_TM_ENABLE": "y"}, id="tags"),
])
def test_mpi(t: Case, options: str, settings: Env) -> None:
    job = mpi.verify(t, 3, "stock", {"UCX_TLS": "dc_x,self", **settings}, options.split())
    assert statistics(job)["wqes_dc"] > 1000


@pytest.mark.parametrize("options", [ADAPTERS["devx"], ADAPTERS["roce-verbs"]], ids=["devx", "roce-verbs"])
def test_initiator_recovers_from_a_lost_peer(t: Case, options: str) -> None:
    """The one initiator fails on the lost peer, and must then reach the healthy one."""
    settings = {**ucp.SETTINGS, **t.build.quick_start, **DC, "UCX_DC_MLX5_NUM_DCI": "1",
                "UCX_DC_MLX5_TIMEOUT": "1ms"}
    job = t.run([*t.simulator("--stats", *options.split()), ucp.program(t, "lost_peer"), "handled",
                 "talks-to-others"], settings)
    counted = statistics(job)
    assert "ended well" in job.out
    assert counted["cqes_error"] > 0 and counted["wqes_dc"] > 10


@pytest.mark.parametrize("options", [[], ["--without", "devx"]], ids=["devx", "verbs"])
def test_adapter_without_it(t: Case, options: list[str]) -> None:
    def transports(*more: str) -> set[str]:
        listing = t.run([*t.simulator(*options, *more), t.need("ucx_info"), "-d"], t.build.quick_start)
        return set(re.findall(r"Transport: (\w+)", listing.out))

    assert transports() - transports("--without", "dc") == {"dc_mlx5"}


@pytest.mark.parametrize("link", ["ib", "roce"])
@pytest.mark.parametrize("operation", ["write", "send", "read", "atomic"])
def test_verbs_perftest(t: Case, operation: str, link: str) -> None:
    command = [*t.simulator("--stats", "--link", link), str(t.need(f"ib_{operation}_bw")), "-F",
               "-c", "DC", "-n", "200"]
    client, _ = client_and_server(t, command, command)
    assert re.search(r"^ *\d+ +200 +[\d.]+ +[\d.]+", client.out, re.M), "no result row"
    assert statistics(client)["wqes_dc"] >= 200
