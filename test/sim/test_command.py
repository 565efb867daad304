# SPDX-License-Identifier: BSD-3-Clause
"""The mlx5sim command: its arguments, its exit status, and what it passes on."""

import os
import pty
import re
import signal
from pathlib import Path

import pytest

from apps.jobs import statistics
from harness import Case
from harness.process import wait_until

WITH_AND_WITHOUT_STATS = {"plain": [], "stats": ["--stats"]}


def test_help_and_manual_name_every_option_and_counter(t: Case) -> None:
    counters = statistics(t.run([*t.simulator("--stats"), "true"]))
    options = re.findall(r"^  (--[\w-]+)", t.run(["mlx5sim", "--help"]).out, re.M)
    manual = (t.build.source / "docs/simulator.md").read_text()
    assert {"doorbells", "blueflame_writes", "tag_matches"} <= counters.keys()
    assert "--profile" in options
    assert [name for name in [*options, *counters] if f"`{name}" not in manual] == []
    assert re.fullmatch(r"mlx5sim [\d.]+\n", t.run(["mlx5sim", "--version"]).out)


def test_success_is_silent(t: Case) -> None:
    assert t.run([*t.simulator(), "true"]).output == ""


@pytest.mark.parametrize("options", WITH_AND_WITHOUT_STATS.values(), ids=WITH_AND_WITHOUT_STATS)
def test_exit_status(t: Case, options: list[str]) -> None:
    t.run([*t.simulator(*options), "sh", "-c", "exit 7"], status=7)
    t.run([*t.simulator(*options), "sh", "-c", "kill -USR1 $$"], status=-signal.SIGUSR1)
    assert "no-such-program" in t.run([*t.simulator(*options), "no-such-program"], status=127).err


@pytest.mark.parametrize("options", WITH_AND_WITHOUT_STATS.values(), ids=WITH_AND_WITHOUT_STATS)
def test_signals_reach_the_command(t: Case, options: list[str]) -> None:
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.01; done"
    process = t.start([*t.simulator(*options), "sh", "-c", script])
    process.wait_for(lambda: "ready" in process.out, "the shell's start")
    process.send_signal(signal.SIGTERM)
    process.wait(9)


def test_hang_up_reaches_the_command(t: Case) -> None:
    terminal, line = pty.openpty()
    script = "trap 'exit 9' HUP; echo ready; while :; do sleep 0.01; done"
    # The first terminal that a session leader opens becomes its own.
    leader = ["sh", "-c", f'exec "$@" <{os.ttyname(line)}', "sh"]
    process = t.start([*leader, *t.simulator("--stats"), "sh", "-c", script])
    process.wait_for(lambda: "ready" in process.out, "the shell's start")
    os.close(line)
    os.close(terminal)
    process.wait(9)


def test_kill_leaves_nothing(t: Case) -> None:
    fabric = f"killed-{os.getpid()}"
    process = t.start([*t.simulator("--stats"), t.need("ibv_asyncwatch")], {"MLX5SIM_FABRIC": fabric})

    def has_socket() -> bool:
        return f"/{fabric}/" in Path("/proc/net/unix").read_text()

    def has_segment() -> bool:
        rows = Path("/proc/sysvipc/shm").read_text().splitlines()
        return any(row.split()[4] == str(process.pid) for row in rows)

    process.wait_for(has_socket, "the device's opening")
    assert has_segment()
    process.send_signal(signal.SIGKILL)
    wait_until(lambda: not has_socket() and not has_segment(), process.deadline, "their removal")


def test_runs_nest(t: Case) -> None:
    inner = [*t.simulator("--stats", "--link", "RoCE"), str(t.need("ibv_devinfo"))]
    process = t.run([*t.simulator("--stats", "--devices=2"), *inner])
    assert process.out.count("Ethernet") == 2
    inside, outside = re.findall(r"^commands (\d+)$", process.err, re.M)
    assert inside == outside != "0"


def test_named_features_outrank_a_later_profile(t: Case) -> None:
    simulator = t.simulator("--without", "tag-matching", "--profile", "cx5")
    assert "max_num_tags" in t.run([*t.simulator(), t.need("ibv_devinfo"), "-v"]).out
    assert "max_num_tags" not in t.run([*simulator, t.need("ibv_devinfo"), "-v"]).out


def test_wrong_options_are_named(t: Case) -> None:
    expected = {
        "--colour": "colour: no such option",
        "--devices=9": "from 1 to 8",
        "--mtu=1000": "256, 512",
        "--profile=cx9": "cx5, cx4",
        "--without=devx,wings": "blueflame",
        "--loss=-1": "probability",
        "--loss": "needs a value",
        "--memlock=99999999999999999999": "expected a number",
        "--port-down=mlx5_0:2": "no port mlx5_0:2",
        "--signal=kill": "--after",
        "--cq-error=mlx5_0": "--after",
        "--after=5:devices=2": "cannot change",
        "--after=5:fatal=mlx5_1": "no device mlx5_1",
    }
    for option, message in expected.items():
        assert message in t.run([*t.simulator(option), "true"], status=2).err, option
    assert "no command" in t.run(t.simulator(), status=2).err
