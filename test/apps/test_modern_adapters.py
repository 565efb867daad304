# SPDX-License-Identifier: BSD-3-Clause
"""UCP programs on ConnectX-6, 7 and 8 and on a bond: rcx beside stock, and with it in one job."""

import re

import pytest

from apps import mpi, perftest
from apps.jobs import MIXED, Transport, known_to_ucx, statistics
from harness import Case

ADAPTERS = {"cx7": "--profile=cx7", "cx8": "--profile=cx8", "bond": "--profile=cx7 --link=bond"}
SERVICES = {"rc": {"UCX_TLS": "rc_x"}, "dc": {"UCX_TLS": "dc_x"}}


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("adapter", ["cx8", pytest.param("cx7", marks=pytest.mark.long),
                                     pytest.param("bond", marks=pytest.mark.long)])
def test_mixed_job_needs_no_setting(t: Case, adapter: str, service: str) -> None:
    job = mpi.verify_mixed(t, ["rcx", "stock"], {"UCX_TLS": f"{service}_x,self"},
                           known_to_ucx(t, f"{ADAPTERS[adapter]} --reorder"))
    if t.build.ucx_minor >= 18:
        assert statistics(job)["writes_reordered"] + statistics(job)["reads_reordered"] > 0
        assert (statistics(job)["receives_reordered"] > 0) == (adapter == "cx8")


@pytest.mark.parametrize("service", SERVICES)
def test_put_rendezvous_is_fenced_no_more_than_stock(t: Case, service: str) -> None:
    env = SERVICES[service] | {"UCX_RNDV_SCHEME": "put_zcopy", "UCX_PROTO_ENABLE": "y"}
    fenced, writes = {}, {}
    for side in ("stock", "rcx"):
        client, _ = perftest.run(t, "-t tag_bw -s 100000", (side, side), env, 200, [ADAPTERS["cx7"]])
        fenced[side], writes[side] = (statistics(client)[name] for name in ("wqes_fenced", "wqes_rdma_write"))
    (t.logs / "fenced").write_text(f"{fenced}\n")
    assert min(writes.values()) >= 200
    # Flushes and the keys of the memory domain add a few, at random.
    assert fenced["rcx"] <= fenced["stock"] + 20, fenced


def protocols(t: Case, side: Transport, test: str, env: dict[str, str], adapter: list[str]) -> set[str]:
    """The rows of UCP's tables: a range of sizes, its protocol, and the shares of its paths."""
    env = env | {"UCX_PROTO_ENABLE": "y", "UCX_PROTO_INFO": "y"}
    rows, title = set(), ""
    for process in perftest.run(t, f"-t {test} -s 300000", (side, side), env, 5, adapter):
        for line in process.output.splitlines():
            cells = [cell.strip() for cell in line.split("|")[1:-1]]
            if len(cells) == 1:
                title = cells[0]
            elif len(cells) == 3:
                rows.add(" | ".join([re.sub(r"0x\w+|cfg#\d+", "", title), *cells]))
    return rows


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("test", ["tag_bw", *(pytest.param(name, marks=pytest.mark.long)
                                              for name in ("ucp_get", "ucp_put_bw", "ucp_am_bw"))])
def test_ucp_picks_what_it_picks_for_stock(t: Case, test: str, adapter: str, service: str) -> None:
    options = known_to_ucx(t, ADAPTERS[adapter])
    stocks, ours = (protocols(t, side, test, SERVICES[service], options) for side in ("stock", "rcx"))
    assert any(f"{service}_mlx5" in row for row in stocks)
    assert ours == stocks, "\n".join([*(f"stock: {row}" for row in sorted(stocks - ours)),
                                      *(f"rcx:   {row}" for row in sorted(ours - stocks))])


@pytest.mark.parametrize("sides", [("rcx", "rcx"), *MIXED.values()], ids=["rcx", *MIXED])
@pytest.mark.parametrize("profile", ["cx6", "cx7"])
def test_settings_of_grace(t: Case, profile: str, sides: tuple[Transport, Transport]) -> None:
    """UCX's own ucx.conf sets these there. On cx6, a DEVX QP could not take a page fault."""
    env = SERVICES["rc"] | {"UCX_IB_MLX5_DEVX_OBJECTS": "auto" if t.build.ucx_minor >= 21 else "",
                            "UCX_REG_NONBLOCK_MEM_TYPES": "host", "UCX_WARN_UNUSED_ENV_VARS": "n"}
    if t.build.ucx_minor >= 18:
        env["UCX_IB_ODP_MEM_TYPES"] = "host"
    client, server = perftest.run(t, "-t tag_bw -s 300000", sides, env, 20, [f"--profile={profile}"])
    by_verbs = profile == "cx6" or t.build.ucx_minor < 21
    assert f"queues={'verbs' if by_verbs else 'devx'}" in client.output + server.output
