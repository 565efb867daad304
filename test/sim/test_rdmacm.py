# SPDX-License-Identifier: BSD-3-Clause
"""librdmacm's own programs and perftest, unmodified, on the simulator's connection manager."""

import re
import signal
from pathlib import Path

import pytest

from apps.jobs import statistics
from harness import Case, Env, Process
from harness.build import SYSTEM

SERVER = "127.1.1.1"  # the first port of host 1
PORT = 7471
LINKS = ["ib", "roce"]
LONG = pytest.mark.long

pytestmark = pytest.mark.deadline(30)

_ACCEPTING = "00010000"


def is_listening(t: Case) -> bool:
    rows = (line.split() for line in Path("/proc/net/unix").read_text().splitlines())
    return any(row[3] == _ACCEPTING and f"/{t.env['MLX5SIM_FABRIC']}/cm" in row[-1] for row in rows)


def start(t: Case, host: int, link: str, command: str) -> Process:
    """perftest is the system's, and takes the build's librdmacm only if it is told to."""
    program, *arguments = command.split()
    verbs = t.build.verbs_prefix
    env: Env = {} if verbs == SYSTEM else {"LD_LIBRARY_PATH": str(verbs / "lib")}
    adapter = t.simulator("--stats", f"--host={host}", f"--link={link}")
    return t.start(["stdbuf", "-oL", *adapter, t.need(program), *arguments], env)


def serve(t: Case, link: str, command: str) -> Process:
    server = start(t, 1, link, command)
    server.wait_for(lambda: is_listening(t), "the server's port")
    return server


def converse(t: Case, link: str, client: str, server: str, connections: int) -> list[Process]:
    serving = serve(t, link, server)
    sides = [start(t, 2, link, client).wait(), serving.wait()]
    assert [statistics(side)["cm_connections"] for side in sides] == [connections] * 2
    return sides


def ping(t: Case, link: str, options: str, count: int) -> None:
    """The client's exit is not awaited: rping can hang there, on an event that it has itself destroyed."""
    client = start(t, 2, link, f"rping -c -v -V -C {count} {options}")
    client.wait_for(lambda: f"rdma-ping-{count - 1}:" in client.out, "the last ping")
    assert re.findall(r"^ping data: rdma-ping-(\d+)", client.out, re.M) == [str(n) for n in range(count)]


@pytest.mark.parametrize("link, options, address", [
    pytest.param("ib", "", SERVER, id="ib"),
    pytest.param("roce", "", SERVER, id="roce"),
    pytest.param("ib", "-q", SERVER, id="ib-own-qp"),
    pytest.param("roce", "-q", SERVER, id="roce-own-qp", marks=LONG),
    pytest.param("ib", "", "fe80::200:51:1:1%1", id="ib-ipv6", marks=LONG),
    pytest.param("roce", "", "fe80::200:51:1:1%1", id="roce-ipv6"),
    pytest.param("bond", "", SERVER, id="bond", marks=LONG),
])
def test_rping(t: Case, link: str, options: str, address: str) -> None:
    common = f"-a {address} -p {PORT} {options}"
    server = serve(t, link, f"rping -s {common}")
    ping(t, link, common, 20)
    counts = statistics(server.wait())
    assert "DISCONNECT EVENT" in server.err
    assert (counts["cm_connections"], counts["wqes_rdma_read"], counts["wqes_rdma_write"]) == (1, 20, 20)


def test_rping_finds_no_listener(t: Case) -> None:
    client = start(t, 2, "ib", f"rping -c -C 1 -a {SERVER} -p {PORT}").wait(None)
    assert client.status != 0 and "RDMA_CM_EVENT_REJECTED, error 8" in client.err


@pytest.mark.parametrize("obstacle", ["--pkeys=0x8001", "--port-down=mlx5_0:1", "--link=roce"],
                         ids=["partition", "port-down", "link-layer"])
def test_rping_cannot_reach_the_listener(t: Case, obstacle: str) -> None:
    server = t.start([*t.simulator("--host=1", obstacle), t.need("rping"), "-s", "-p", PORT])
    server.wait_for(lambda: is_listening(t), "the server's port")
    client = start(t, 2, "ib", f"rping -c -C 1 -a {SERVER} -p {PORT}").wait(None)
    assert client.status != 0 and "RDMA_CM_EVENT_UNREACHABLE, error -110" in client.err
    assert server.status is None and not server.output


def test_rping_serves_on_after_a_killed_client(t: Case) -> None:
    place = f"-a {SERVER} -p {PORT}"
    server = serve(t, "ib", f"rping -s -P {place}")
    victim = t.start([*t.simulator("--host=2", "--after=10:signal=kill"), "rping", "-c", *place.split()])
    victim.wait(-signal.SIGKILL)
    server.wait_for(lambda: "DISCONNECT EVENT" in server.err, "the server to notice")
    ping(t, "ib", place, 3)


@pytest.mark.parametrize("link, options", [
    pytest.param("ib", "", id="ib"),
    pytest.param("roce", "-t 96 -a 14", id="roce"),
    pytest.param("ib", "-m", id="ib-migrating"),
    pytest.param("ib", "-P ib", id="ib-port-space", marks=LONG),
])
def test_ucmatose(t: Case, link: str, options: str) -> None:
    common = f"ucmatose -c 16 -C 5 -S 2000 -p {PORT} {options}"
    for side in converse(t, link, f"{common} -s {SERVER}", common, connections=16):
        assert "data transfers complete" in side.out and "return status 0" in side.out
        assert statistics(side)["receives"] == 16 * 5


@pytest.mark.parametrize("link, program", [
    pytest.param(link, program, id=f"{link}/{program}",
                 marks=[] if (link, program) in (("ib", "send_bw"), ("roce", "read_bw")) else LONG)
    for link in LINKS for program in ("send_bw", "write_bw", "read_bw", "atomic_bw", "send_lat")
])
def test_perftest(t: Case, link: str, program: str) -> None:
    """One connection carries its parameters, and another the measured traffic."""
    common = f"ib_{program} -R -F -n 100 -p {PORT}"
    client, _ = converse(t, link, f"{common} {SERVER}", common, connections=2)
    assert re.search(r"rdma_cm QPs\s*: ON", client.out)
    assert re.search(r"^ *\d+ +100 +[\d.]+ +[\d.]+", client.out, re.M), "no result row"
    assert statistics(client)["wqes"] >= 100


@LONG
def test_googletests_on_roce(t: Case) -> None:
    t.run([*t.simulator("--link=roce"), t.build.dir / "test/gtest/sim/test_cm"])


def test_adapter_without_it(t: Case) -> None:
    refused = t.run([*t.simulator("--without=rdmacm"), t.need("rping"), "-s"], status=None)
    assert refused.status != 0 and "failed to create RDMA CM event channel" in refused.err
