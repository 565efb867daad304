# SPDX-License-Identifier: BSD-3-Clause
"""UCP's listeners over librdmacm. See client_server.c."""

import itertools
import re
import signal
from dataclasses import dataclass, field

import pytest

from apps import ucp
from apps.jobs import INFO, TRANSPORTS, assert_carried, over, posted, statistics
from harness import Case

ENDINGS = ["client-flushes", "client-forces", "server-flushes", "server-forces"]
RESET = "Connection reset by remote peer"

pytestmark = pytest.mark.deadline(40)


@dataclass(frozen=True)
class Network:
    """The server is host 1, and the client host 2."""

    both: str = ""
    server: str = ""
    client: str = ""
    listen: str = "0.0.0.0"
    address: str = "127.1.1.1"
    env: dict = field(default_factory=dict)


ROCE = "--link=roce"
NETWORKS = {
    "ib": Network(),
    "roce": Network(ROCE),
    "bond": Network("--link=bond"),
    "cx7": Network("--profile=cx7"),
    "cx8": Network("--profile=cx8"),
    "roce-cx8": Network(f"{ROCE} --profile=cx8"),
    "cx5-to-cx7": Network(server="--profile=cx7"),
    "no-devx": Network("--profile=vf"),
    "roce-no-devx": Network(f"{ROCE} --profile=vf"),
    "one-host": Network(client="--host=1", address="127.0.0.1"),
    "second-adapter": Network("--devices=2", listen="127.1.1.3", address="127.1.1.3"),
    "roce-two-rails": Network(f"{ROCE} --devices=2"),
    "small-mtu": Network("--mtu=1024"),
    "small-mtu-at-server": Network(server="--mtu=1024"),
    "roce-small-mtu-at-client": Network(ROCE, client="--mtu=1024"),
    "roce-small-mtu-at-server": Network(ROCE, server="--mtu=1024"),
    "path-mtu-setting": Network(env={"UCX_IB_PATH_MTU": "1024"}),
    "roce-ipv6": Network(ROCE, listen="::", address="fe80::200:51:1:1%1"),
    "roce-other-gid": Network(ROCE, env={"UCX_IB_GID_INDEX": "0"}),
    "roce-traffic-class": Network(ROCE, env={"UCX_IB_TRAFFIC_CLASS": "96"}),
    "service-level": Network(env={"UCX_IB_SL": "3"}),
    "site-local-prefix": Network("--subnet-prefix=0xfec0000000000007"),
    "global-prefix": Network("--subnet-prefix=0x2001000000000007"),
    "global-setting": Network(env={"UCX_IB_IS_GLOBAL": "y"}),
    # The simulator has no router, so each floating LID is the port's own.
    "two-subnets": Network(server="--subnet-prefix=0xfec0000000110001", client="--subnet-prefix=0xfec0000000210002"),
    "small-mtus": Network(server="--mtu=1024", client="--mtu=2048"),
    "limited-member": Network(server="--pkeys=0x8001", client="--pkeys=0x0001"),
    "second-partition": Network("--pkeys=0x8001,0xffff"),
    "other-partition": Network("--pkeys=0x8001"),
    "tag-offload": Network(env={"UCX_RC_TM_ENABLE": "y"}),
    "roce-two-paths": Network(ROCE, env={"UCX_IB_NUM_PATHS": "2"}),
    "two-rails": Network("--devices=2"),
}


# What stock cannot do, over librdmacm or at all.
BEYOND_STOCK = {
    # A DCT has one MTU for all its senders.
    *(f"{name}/dc" for name in NETWORKS if "mtu-at" in name or name == "small-mtus"),
    # It answers from its own GID, which is not of this IP version.
    "roce-ipv6/dc",
}


def start(t: Case, role: str, side: str, tl: str, network: Network, port: str, stories: list[str]):
    host, address = (1, network.listen) if role == "server" else (2, network.address)
    adapter = t.simulator("--stats", f"--host={host}", *network.both.split(), *getattr(network, role).split())
    settings = {**ucp.SETTINGS, **t.build.quick_start, **INFO, "UCX_TLS": f"{tl}_x", **network.env}
    return t.start([*adapter, *over(side), ucp.program(t, "client_server"), role, address, port, *stories], settings)


def run(t: Case, sides: str, tl: str, network: Network, stories: list[str]):
    """Returns client and server once both have ended."""
    client_side, server_side = sides.split("-to-")
    server = start(t, "server", server_side, tl, network, "0", stories)
    server.wait_for(lambda: re.search(r"^listening on \d+\n", server.out, re.M), "the server's port")
    port = re.search(r"listening on (\d+)", server.out)[1]
    client = start(t, "client", client_side, tl, network, port, stories)
    client.wait(None)
    assert client.status in (0, -signal.SIGKILL)
    return client, server.wait(None)


def assert_ended_well(process, side: str, tl: str, connections: int) -> None:
    assert process.status == 0 and "ended well" in process.out
    assert statistics(process)["cm_connections"] == connections, "UCP fell back to TCP"
    lanes = re.findall(r"^# +lane\[\d+\]: +\d+:(\w+)/.*-> .* (?:am|rma|rma_bw)\b", process.out, re.M)
    assert set(lanes) == {f"{tl}_mlx5"}
    assert (statistics(process)["wqes_dc"] > 0) == (tl == "dc")
    assert_carried(process, side, 0)
    if side == "rcx":
        assert posted(process, f"{tl}_mlx5").total() >= 6 * connections


def failures(process) -> dict[str, str]:
    return dict(re.findall(r"^((?:client|server)-\w+): (.*)", process.out, re.M))


def cases(default: list[str], *axes: list[str], without=()):
    """Every combination, of which all but those named are in the long group."""
    rows = {"/".join(row): row for row in itertools.product(*axes) if "/".join(row) not in without}
    assert set(default) <= set(rows)
    return [pytest.param(*row, id=name, marks=[] if name in default else [pytest.mark.long])
            for name, row in rows.items()]


SIDES = [f"{client}-to-{server}" for client in TRANSPORTS for server in TRANSPORTS]
TLS = ["rc", "dc"]
LINKS = ["ib", "roce"]


@pytest.mark.parametrize("sides, tl, network", cases(
    ["stock-to-stock/rc/ib", "rcx-to-rcx/rc/roce", "rcx-to-rcx/dc/ib", "rcx-to-stock/dc/roce", "stock-to-rcx/rc/ib"],
    SIDES, TLS, LINKS))
def test_rejection_and_each_close(t: Case, sides: str, tl: str, network: str) -> None:
    client, server = run(t, sides, tl, NETWORKS[network], ["server-rejects", *ENDINGS])
    for process, side in zip((client, server), sides.split("-to-"), strict=True):
        assert_ended_well(process, side, tl, len(ENDINGS))
    assert failures(client) == {"server-rejects": "Operation rejected by remote peer",
                                "server-flushes": RESET, "server-forces": RESET}
    assert failures(server) == {"client-flushes": RESET, "client-forces": RESET}


@pytest.mark.parametrize("victim, sides, tl, network", cases(
    ["client/stock-to-rcx/dc/ib", "server/rcx-to-rcx/rc/roce"], ["client", "server"], SIDES, TLS, LINKS))
def test_killed_peer(t: Case, victim: str, sides: str, tl: str, network: str) -> None:
    client, server = run(t, sides, tl, NETWORKS[network], [f"{victim}-dies"])
    dead, survivor = (client, server) if victim == "client" else (server, client)
    assert dead.status == -signal.SIGKILL
    assert_ended_well(survivor, sides.split("-to-")[victim == "client"], tl, 1)
    assert failures(survivor) == {f"{victim}-dies": RESET}


@pytest.mark.parametrize("side, tl", cases(["rcx/rc"], TRANSPORTS, TLS))
def test_no_listener(t: Case, side: str, tl: str) -> None:
    no_fallback = Network(env={"UCX_SOCKADDR_TLS_PRIORITY": "rdmacm"})
    client = start(t, "client", side, tl, no_fallback, "5000", ["server-absent"]).wait()
    assert failures(client) == {"server-absent": RESET}


@pytest.mark.parametrize("network, tl", cases(
    ["roce-ipv6/rc", "path-mtu-setting/rc", "other-partition/dc", "global-prefix/rc", "tag-offload/rc"],
    list(NETWORKS), TLS, without=BEYOND_STOCK))
def test_paths_equal_stock(t: Case, network: str, tl: str) -> None:
    if network == "two-subnets" and t.build.ucx_minor < 22:
        pytest.skip("this stock knows no floating LIDs")
    if network == "global-setting" and t.build.ucx_minor < 22:
        pytest.skip("this stock may abort, since librdmacm gives it no GID")
    if "cx8" in network and t.build.ucx_minor < 18:
        pytest.skip("this stock knows no ConnectX-8")

    def paths(sides: str) -> list[set[str]]:
        processes = run(t, sides, tl, NETWORKS[network], ["show-paths"])
        for process, side in zip(processes, sides.split("-to-"), strict=True):
            assert_ended_well(process, side, tl, 1)
        return [set(re.findall(r"^path (.*)", process.out, re.M)) for process in processes]

    stock = paths("stock-to-stock")
    assert all(stock)
    assert paths("rcx-to-stock") == stock
    assert paths("stock-to-rcx") == stock
    assert paths("rcx-to-rcx") == stock


@pytest.mark.long
@pytest.mark.parametrize("tl", TLS)
def test_global_setting_does_no_harm(t: Case, tl: str) -> None:
    for process in run(t, "rcx-to-rcx", tl, NETWORKS["global-setting"], ["show-paths"]):
        assert_ended_well(process, "rcx", tl, 1)


@pytest.mark.long
def test_tcp_serves_without_librdmacm(t: Case) -> None:
    network = Network("--without=rdmacm", address="127.0.0.1", env={"UCX_TLS": "rc_x,tcp"})
    for process in run(t, "rcx-to-rcx", "rc", network, ["client-flushes"]):
        assert process.status == 0 and statistics(process)["cm_connections"] == 0
        assert_carried(process, "rcx", 6)
