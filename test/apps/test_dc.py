# SPDX-License-Identifier: BSD-3-Clause
"""rcx's DC beside stock's: as its peer, in UCP's choice, and where stock's is to stay."""

import re

import pytest

from apps import mpi, perftest, ucp
from apps.jobs import INFO, MIXED, Transport, over, posted, statistics
from apps.test_stock_dc import DC, RUNS
from harness import Case, Env

WITH_A_STOCK_PEER = ["am-verbs", "am-cx4", "credits", "credits-roce", "masked-atomic", "ucp-tag",
                     "ucp-wake-up", "multi-packet", "rendezvous"]


@pytest.mark.parametrize("sides", MIXED.values(), ids=MIXED)
@pytest.mark.parametrize("name", WITH_A_STOCK_PEER)
def test_perftest(t: Case, name: str, sides: tuple[Transport, Transport]) -> None:
    arguments, options, settings, counter = RUNS[name]
    counted = [statistics(side) for side in perftest.run(t, arguments, sides, settings, adapter=options.split())]
    assert counted[0]["wqes_dc"] >= perftest.ITERATIONS
    assert sum(side[counter] for side in counted) > 0


@pytest.mark.parametrize("options, settings", [
    pytest.param("", {"UCX_DC_MLX5_NUM_DCI": "1", "UCX_DC_MLX5_FC_WND_SIZE": "16"}, id="one-initiator"),
    pytest.param("--link roce", {"UCX_IB_MLX5_DEVX_OBJECTS": ""}, id="roce-verbs"),
    pytest.param("", {"UCX_DC_MLX5_TM_ENABLE": "y"}, id="tags"),
    pytest.param("", {"UCX_IB_IS_GLOBAL": "y", "UCX_DC_MLX5_FC_WND_SIZE": "16"}, id="routed"),
])
def test_mpi_mixed(t: Case, options: str, settings: Env) -> None:
    mpi.verify_mixed(t, ["rcx", "stock", "rcx"], {"UCX_TLS": "dc_x,self", **settings}, options.split())


def test_ucp_carries_on_beside_a_lost_peer(t: Case) -> None:
    settings = {**ucp.SETTINGS, **t.build.quick_start, **DC, **INFO, "UCX_DC_MLX5_NUM_DCI": "1"}
    job = t.run([*t.simulator("--stats"), *over("rcx"), ucp.program(t, "lost_peer"), "handled", "talks-to-others"],
                settings)
    assert "ended well" in job.out
    assert re.search(r"rcx: .* DCT 0x\w+, failed: .*Likely cause: the peer has exited", job.output)
    assert statistics(job)["wqes_dc"] > 10


def lanes(t: Case, transport: Transport, adapter: str, *options: str) -> list[str]:
    out = t.run([*t.simulator(*adapter.split()), *over(transport), "ucx_info", "-e", "-P", "inter", *options],
                t.build.quick_start).out
    return re.findall(r"lane\[\d+\]:.*", out)


@pytest.mark.parametrize("adapter", ["", "--link roce --devices 2", "--profile cx4"], ids=["ib", "roce", "cx4"])
def test_ucp_chooses_the_same_lanes_as_for_stock(t: Case, adapter: str) -> None:
    for options in ("-u t -n 58", "-u t -n 62", "-u tra -n 200", "-u ate -n 200", "-u twe -n 128000"):
        stocks = lanes(t, "stock", adapter, *options.split())
        assert stocks and lanes(t, "rcx", adapter, *options.split()) == stocks, options


def opened(t: Case, env: Env) -> tuple[set[str], list[str]]:
    """The transports that rcx opens, and its warnings."""
    output = t.run([*t.simulator(), *over("rcx"), "ucx_info", "-w", "-u", "t"],
                   {**t.build.quick_start, **INFO, **env}).output
    return set(re.findall(r"rcx: .* opened .*transport=(\w+)", output)), re.findall(r"WARN +(.*)", output)


@pytest.mark.parametrize("typed, transports", [
    ("", "rc dc"), ("rc", "rc"), ("dc", "dc"), (" DC , rc_x,\r", "rc dc"), ('"rc_mlx5"', "rc")])
def test_transports_are_chosen_by_a_variable(t: Case, typed: str, transports: str) -> None:
    assert opened(t, {"RCX_TRANSPORTS": typed}) == ({f"{name}_mlx5" for name in transports.split()}, [])


@pytest.mark.parametrize("typed, used", [("rc,ud", "rc"), ("none", "rc,dc")])
def test_unknown_transport_is_named(t: Case, typed: str, used: str) -> None:
    transports, [warning] = opened(t, {"RCX_TRANSPORTS": typed})
    assert transports == {f"{name}_mlx5" for name in used.split(",")}
    assert f"'{typed.split(',')[-1]}', which is not rc, dc or xrc; using {used}" in warning


def test_stocks_dc_carries_the_job_when_it_is_left_in_place(t: Case) -> None:
    job = mpi.launch(t, mpi.installation(t), [*t.simulator("--stats"), *over("rcx")], ["-n", 2, mpi.verifier(t)],
                     {"UCX_TLS": "dc_x,self", "RCX_TRANSPORTS": "rc"})
    assert "all correct" in job.out and not posted(job) and statistics(job)["wqes_dc"] > 1000


@pytest.mark.parametrize("policy", ["dcs", "dcs_quota", "dcs_hybrid", "rand", "hw_dcs"])
def test_each_policy_is_accepted(t: Case, policy: str) -> None:
    transports, warnings = opened(t, {"UCX_DC_MLX5_TX_POLICY": policy})
    assert "dc_mlx5" in transports
    assert [text.endswith("using dcs_quota.") for text in warnings] == ([] if policy in "dcs_quota" else [True])
