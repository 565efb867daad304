# SPDX-License-Identifier: BSD-3-Clause
"""Starts programs over rcx or stock, and reads from their output what carried the traffic."""

import re
import socket
from collections import Counter
from pathlib import Path
from typing import Literal

from harness import Case, Env, Process
from harness.case import Argv

Transport = Literal["rcx", "stock"]

TRANSPORTS: list[Transport] = ["stock", "rcx"]
MIXED: dict[str, tuple[Transport, Transport]] = {
    "rcx-to-stock": ("rcx", "stock"),
    "stock-to-rcx": ("stock", "rcx"),
}
INFO = {"UCX_LOG_LEVEL": "info"}

_LISTEN = "0A"


def over(transport: Transport) -> list[str]:
    """The words that run a command over this transport."""
    return ["rcx", "run", "--"] if transport == "rcx" else []


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == _LISTEN for row in rows)


def client_and_server(t: Case, client: Argv, server: Argv,
                      env: Env | None = None) -> tuple[Process, Process]:
    """Runs to their end two programs that take `-p PORT`, the client also its server's address."""
    port = free_port()
    serving = t.start([*server, "-p", port], env)
    serving.wait_for(lambda: _is_listening(port), "the server's port")
    asking = t.start([*client, "-p", port, "127.0.0.1"], env)
    # When one side fails, the other would spin until the deadline.
    asking.wait_for(lambda: asking.status is not None or bool(serving.status), "the client's end")
    if serving.status:
        serving.wait()
    return asking.wait(), serving.wait()


def posted(process: Process, transport: str = r"\w+") -> Counter[int]:
    """How many requests rcx sent, by the id of each process in which it closed an interface."""
    requests: Counter[int] = Counter()
    for pid, count in re.findall(rf"\[[^]:]*:(\d+) *:.*rcx:.*\btransport={transport} posted=(\d+)", process.output):
        requests[int(pid)] += int(count)
    return requests


def statistics(process: Process) -> dict[str, int]:
    """What `mlx5sim run --stats` printed."""
    return {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", process.err, re.M)}


def assert_no_complaint(process: Process) -> None:
    complaints = re.findall(r".*UCX +(?:WARN|ERROR|FATAL).*", process.output)
    assert not complaints, complaints[0]


def assert_carried(process: Process, transport: Transport, requests: int,
                   processes: int = 1) -> None:
    """Checks that rcx sent at least so many requests in each process, or that it never ran."""
    assert_no_complaint(process)
    if transport == "stock":
        assert "rcx:" not in process.output, "rcx ran in place of stock"
        return
    counts = list(posted(process).values())
    assert len(counts) == processes, f"rcx ran in {len(counts)} processes, not {processes}"
    assert min(counts) >= requests, f"rcx posted {counts}, expected at least {requests}"


def known_to_ucx(t: Case, adapter: str) -> list[str]:
    """The simulator's options. An older UCX leaves a ConnectX-8 to rc_verbs, so it gets the nearest that it knows."""
    if t.build.ucx_minor < 18:
        adapter = adapter.replace("--profile=cx8", "--profile=cx7 --with=unordered-sends")
    return adapter.split()
