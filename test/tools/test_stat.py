# SPDX-License-Identifier: BSD-3-Clause
"""rcx stat and UCX's VFS, on processes that run, wait, hang, stop and die."""

import json
import os
import re
import shutil
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from apps import ucp
from apps.jobs import Transport, over
from harness import Case, Process

Interface = dict[str, Any]
SERVICES = pytest.mark.parametrize("service", ["rc", "dc"])


def start(t: Case, state: str, service: str = "rc") -> Process:
    job = t.start([*t.simulator(), *over("rcx"), ucp.program(t, "watched"), state],
                  t.build.quick_start | {"UCX_TLS": f"{service}_x"})
    job.wait_for(lambda: "ready" in job.out, "the job's start")
    return job


def interfaces(t: Case, job: Process) -> list[Interface]:
    [process] = json.loads(t.run(["rcx", "stat", job.pid, "--json"]).out)["processes"]
    assert (process["pid"], process["command"]) == (job.pid, "ucp_watched")
    return list(process["interfaces"])


def sender_once(t: Case, job: Process, condition: Callable[[Interface], Any]) -> Interface:
    while not condition(sender := interfaces(t, job)[0]):
        pass  # the case's deadline ends this
    return sender


@SERVICES
def test_running_process(t: Case, service: str) -> None:
    job = start(t, "busy", service)
    first = sender_once(t, job, lambda sender: sender["posted_per_second"] > 0)
    sender, receiver = interfaces(t, job)
    assert (sender["port"], sender["transport"], sender["endpoints"]) == ("mlx5_0:1", f"{service}_mlx5", 1)
    assert sender["posted"] > first["posted"] and receiver["received_per_second"] > 0
    assert abs(receiver["received"] - sender["posted"]) < sender["posted"] / 10
    assert (sender["errors"], sender["pending"], sender["stuck"]) == (0, 0, [])
    pinned = re.search(r"VmPin:\s+(\d+)", job.out)
    assert pinned and 1 << 18 < sender["pinned_bytes"] + receiver["pinned_bytes"] <= int(pinned[1]) * 1024
    table = t.run(["rcx", "stat"]).out
    assert "POST/s" in table
    assert len(re.findall(rf"^ *{job.pid} ucp_watched +mlx5_0:1 +{service}_mlx5", table, re.M)) == 2


@SERVICES
def test_peer_that_grants_no_credits(t: Case, service: str) -> None:
    job = start(t, "deaf", service)
    sender = sender_once(t, job, lambda sender: sender["stuck"])
    [stuck] = sender["stuck"]
    assert stuck["on"] == "credits" and "lid" in stuck["peer"].lower() and stuck["seconds"] >= 1
    assert stuck["pending"] == sender["pending"] > 1000 and sender["credit_stalls"] > 0
    assert 2000 <= sender["pending"] + sender["posted"] < 2020
    assert interfaces(t, job)[1]["progress_stopped"] and not sender["progress_stopped"]
    assert re.search(r"stuck for \d+ s on credits: .*\n +the peer grants none", t.run(["rcx", "stat", job.pid]).out)


def test_process_that_hangs_stops_and_is_killed(t: Case) -> None:
    def files() -> set[Path]:
        return {*t.dir.rglob("*"), *Path("/dev/shm").glob("*rcx*")}

    before = files()
    job = start(t, "hung")
    sender = sender_once(t, job, lambda sender: sender["stuck"])
    assert sender["stuck"][0]["on"] == "progress" and sender["in_flight"] > 100
    job.send_signal(signal.SIGSTOP)
    assert sender_once(t, job, lambda sender: sender["age_seconds"] > 2)["posted"] == sender["posted"]
    assert "the process is stopped" in t.run(["rcx", "stat", job.pid]).out
    job.send_signal(signal.SIGKILL)
    job.wait(-signal.SIGKILL)
    assert f"there is no process {job.pid}" in t.run(["rcx", "stat", job.pid], status=1).err
    assert files() == before


def test_other_users_see_nothing(t: Case) -> None:
    as_another = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    if os.geteuid() != 0 or t.run([*as_another, "true"], status=None).status:
        pytest.skip("becoming another user needs root")
    t.dir.chmod(0o755)
    stat = shutil.copy(t.build.stage / "lib/rcx/rcx-stat", t.dir)
    job = start(t, "busy")
    assert json.loads(t.run([*as_another, stat, "--json"]).out)["processes"] == []
    assert "is not open to you" in t.run([*as_another, stat, job.pid], status=1).err


def test_refreshes_on_a_terminal(t: Case) -> None:
    job = start(t, "busy")
    on_terminal = t.start(["/usr/bin/python3", "-uc", "import pty, sys; pty.spawn(sys.argv[1:])",
                           "rcx", "stat", job.pid])
    on_terminal.wait_for(lambda: on_terminal.out.count("\033[J") >= 2, "a second frame")
    assert on_terminal.out.startswith("\033[H") and on_terminal.out.count("ucp_watched") >= 4


def test_bad_arguments(t: Case) -> None:
    assert "has no interface of rcx" in t.run(["rcx", "stat", os.getpid()], status=1).err
    assert "PID" in t.run(["rcx", "stat", "job"], status=2).err
    assert "unexpected argument '2'" in t.run(["rcx", "stat", "1", "2"], status=2).err


@SERVICES
def test_vfs_has_what_stock_publishes(t: Case, service: str) -> None:
    def values(transport: Transport) -> dict[str, set[str]]:
        out = t.run([*t.simulator(), *over(transport), ucp.program(t, "watched"), "vfs"],
                    t.build.quick_start | {"UCX_TLS": f"{service}_x"}).out
        found: dict[str, set[str]] = {}
        for path, value in re.findall(r"^/uct/worker/\S+?/iface/\w+/(\S+)=(.*)", out, re.M):
            # An older stock has an initiator's folder where a later one has a link to it.
            name = re.sub(r"/(0x[\da-f]+|\d+)\b", "/N", path).replace("dci_pool/N/N/", "dci/N/")
            found.setdefault(name, set()).add(value)
        return found

    def forms(texts: set[str]) -> set[str]:
        return {re.sub(r"[-\da-f]+$", "N", text) for text in texts}

    stocks, ours = values("stock"), values("rcx")
    assert len([name for name in stocks if re.match("ep/|dci|reads_|cq_", name)]) >= 11
    expected = {name: forms(texts) for name, texts in stocks.items() if "/" not in name or re.match("ep/|dc", name)}
    assert expected.items() <= {name: forms(texts) for name, texts in ours.items()}.items()
    assert stocks.keys() <= ours.keys() and ("dci_pool/N/N" in ours) == (service == "dc")
    assert max(int(text) for name in ours if name.endswith("/sw_pi") for text in ours[name]) in range(10, 40)
