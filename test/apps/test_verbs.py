# SPDX-License-Identifier: BSD-3-Clause
"""The verbs tools and perftest, unmodified, on the simulator."""

import re

import pytest

from apps.jobs import client_and_server, statistics
from harness import Case

ITERATIONS = 200


def test_devinfo(t: Case) -> None:
    report = t.run([*t.simulator(), t.need("ibv_devinfo"), "-v"]).out
    for line in (r"hca_id:\s+mlx5_0", r"state:\s+PORT_ACTIVE", r"link_layer:\s+InfiniBand",
                 r"vendor_id:\s+0x02c9", r"GID\[ *0\]:\s+fe80:"):
        assert re.search(line, report), f"no line like {line}"


@pytest.mark.parametrize("options", [
    pytest.param([], id="polling"),
    pytest.param(["-e"], id="events"),
])
@pytest.mark.parametrize("kind", ["rc", "srq", "ud"])
def test_pingpong(t: Case, kind: str, options: list[str]) -> None:
    command = [*t.simulator("--stats"), str(t.need(f"ibv_{kind}_pingpong")), "-c", *options,
               "-n", str(ITERATIONS)]
    for side in client_and_server(t, command, command):
        assert f"{ITERATIONS} iters in" in side.out
        assert "invalid data" not in side.output  # -c reports this, yet exits with 0
        assert statistics(side)["doorbells"] >= ITERATIONS // 2


@pytest.mark.parametrize("operation", ["send", "write", "read", "atomic"])
def test_perftest(t: Case, operation: str) -> None:
    command = [*t.simulator("--stats"), str(t.need(f"ib_{operation}_bw")), "-F",
               "-n", str(ITERATIONS)]
    client, _ = client_and_server(t, command, command)
    assert re.search(rf"^ *\d+ +{ITERATIONS} +[\d.]+ +[\d.]+", client.out, re.M), "no result row"
    assert statistics(client)["doorbells"] > 0


@pytest.mark.parametrize("mode", ["--stats", "--strict", "--loss=0.05"])
def test_xsrq_pingpong(t: Case, mode: str) -> None:
    command = [*t.simulator("--stats", mode), str(t.need("ibv_xsrq_pingpong")), "-n", "20"]
    for side in client_and_server(t, command, command):
        assert "success" in side.out
        assert statistics(side)["wqes_xrc"] >= 20


@pytest.mark.parametrize("operation", ["send", "write", "read", "atomic"])
def test_perftest_on_xrc(t: Case, operation: str) -> None:
    command = [*t.simulator("--stats"), str(t.need(f"ib_{operation}_bw")), "-F", "-c", "XRC", "-n", str(ITERATIONS)]
    client, _ = client_and_server(t, command, command)
    assert re.search(rf"^ *\d+ +{ITERATIONS} +[\d.]+ +[\d.]+", client.out, re.M), "no result row"
    assert statistics(client)["wqes_xrc"] >= ITERATIONS
