# SPDX-License-Identifier: BSD-3-Clause
"""ucx_perftest at the UCP level, and the ways in which UCX_TLS selects rcx."""

import pytest

from apps import perftest
from apps.jobs import INFO, MIXED, Transport, client_and_server, over, posted
from apps.perftest import ITERATIONS, RC_ALONE
from harness import Case

TESTS = {
    "tag_lat": "-t tag_lat",
    "tag_bw": "-t tag_bw -s 4000",
    "tag_rendezvous": "-t tag_bw -s 300000",
    "tag_unexpected": "-t tag_lat -U -s 2000",
    "tag_wildcard_iov": "-t tag_bw -C -D iov,iov -s 100,9000,20000",
    "tag_sync": "-t tag_sync_lat",
    "tag_error_handling": "-t tag_lat -e",
    "stream_lat": "-t stream_lat",
    "stream_bw": "-t stream_bw -s 20000 -r recv_data",
    "am_lat": "-t ucp_am_lat",
    "am_bw": "-t ucp_am_bw -s 100000 -H 32",
    "put_lat": "-t ucp_put_lat",
    "put_bw": "-t ucp_put_bw -s 100000",
    "get": "-t ucp_get -s 100000",
    "add": "-t ucp_add",
    "fadd32": "-t ucp_fadd -s 4",
    "swap": "-t ucp_swap",
    "cswap": "-t ucp_cswap",
}


@pytest.mark.parametrize("name", TESTS)
def test_rcx(t: Case, name: str) -> None:
    perftest.run(t, TESTS[name], env={"UCX_TLS": "rc_mlx5"})


@pytest.mark.parametrize("name", ["tag_lat", "tag_rendezvous", "fadd32"])
def test_stock_with_devx(t: Case, name: str) -> None:
    perftest.run(t, TESTS[name], ("stock", "stock"), RC_ALONE | {"UCX_IB_MLX5_DEVX": "y"})


@pytest.mark.parametrize("name", ["tag_lat", "tag_rendezvous", "put_bw", "fadd32"])
@pytest.mark.parametrize("sides", MIXED.values(), ids=MIXED)
def test_mixed(t: Case, sides: tuple[Transport, Transport], name: str) -> None:
    perftest.run(t, TESTS[name], sides, {"UCX_TLS": "rc_x"})


@pytest.mark.parametrize("name", ["tag_bw", "am_bw", "put_bw", "fadd32"])
def test_threads(t: Case, name: str) -> None:
    threads = 2
    client, _ = perftest.run(t, f"{TESTS[name]} -T {threads} -M multi", env=RC_ALONE)
    assert posted(client).total() >= threads * ITERATIONS


@pytest.mark.parametrize("name", ["tag_lat", "tag_rendezvous", "stream_lat", "am_lat"])
def test_sleeping(t: Case, name: str) -> None:
    perftest.run(t, f"{TESTS[name]} -I -E sleep", env=RC_ALONE)


@pytest.mark.parametrize("sides", MIXED.values(), ids=MIXED)
def test_sleeping_mixed(t: Case, sides: tuple[Transport, Transport]) -> None:
    perftest.run(t, "-t tag_lat -I -E sleep", sides, RC_ALONE)


@pytest.mark.parametrize("tls", [
    "rc", "rc_x", "ib", "all", pytest.param("^tcp", id="but_tcp"), pytest.param(None, id="unset")])
def test_tls_chooses_rcx(t: Case, tls: str | None) -> None:
    # Without shared memory the two processes choose as they would on two hosts.
    env = {"UCX_SHM_DEVICES": ""} | ({"UCX_TLS": tls} if tls else {})
    perftest.run(t, "-t tag_lat", env=env)


def test_tls_in_a_file(t: Case) -> None:
    (t.dir / "ucx.conf").write_text("UCX_TLS=rc_mlx5\n")
    perftest.run(t, "-t tag_lat")


@pytest.mark.parametrize("tls", ["rc_verbs,ud_verbs:aux", "ud_mlx5", "ud_verbs", "posix", "tcp"])
def test_other_transports_work_beside_rcx(t: Case, tls: str) -> None:
    command = [*t.simulator(), *over("rcx"), *f"ucx_perftest -t tag_lat -n {ITERATIONS} -w 10".split()]
    client, _ = client_and_server(t, command, command, INFO | {"UCX_TLS": tls})
    perftest.assert_result(client)
    assert not posted(client)
