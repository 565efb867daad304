# SPDX-License-Identifier: BSD-3-Clause
"""Runs ucx_perftest between two processes."""

import re
from collections.abc import Sequence

from apps.jobs import INFO, Transport, assert_carried, client_and_server, over
from harness import Case, Env, Process

ITERATIONS = 100
UCT = "-x rc_mlx5 -d mlx5_0:1"
RC_ALONE = {"UCX_TLS": "rc_mlx5,ud_mlx5:aux"}


def assert_result(client: Process) -> None:
    assert re.search(r"^(Final:)? +\d+( +[\d.]+){3}", client.out, re.M), "no result row"


def run(t: Case, options: str, sides: tuple[Transport, Transport] = ("rcx", "rcx"),
        env: Env | None = None, iterations: int = ITERATIONS, adapter: Sequence[str] = (),
        prefix: Sequence[str] = ()) -> tuple[Process, Process]:
    """Returns client and server, having checked that the client's transport did every iteration."""
    t.need("ucx_perftest")
    command = ["ucx_perftest", *options.split(), "-n", str(iterations), "-w", "10", "-f"]
    commands = [[*prefix, *t.simulator("--stats", *adapter), *over(side), *command] for side in sides]
    client, server = client_and_server(t, commands[0], commands[1],
                                       t.build.quick_start | INFO | dict(env or {}))
    assert_result(client)
    assert_carried(client, sides[0], iterations)
    assert_carried(server, sides[1], 0)
    return client, server
