# SPDX-License-Identifier: BSD-3-Clause
"""Each fault, given as an option to an unmodified program: from the start, or after some WQEs."""

import signal
import time
from pathlib import Path

import pytest

from apps.jobs import statistics
from harness import Case, Process

# Stock UCX sends to itself, and soon gives up.
PERFTEST = "-l -x rc_mlx5 -d mlx5_0:1 -t am_bw -n 40 -w 0".split()
SETTINGS = {"UCX_RC_TIMEOUT": "100us", "UCX_RC_RNR_TIMEOUT": "10us", "UCX_RC_RNR_RETRY_COUNT": "2",
            "UCX_HANDLE_ERRORS": "none"}

# The options, and the counter that shows why a request failed.
BROKEN_TRAFFIC = {
    "loss": ("--loss=1", "packets_lost"),
    "rnr": ("--rnr=1", "rnr_naks"),
    "gid": ("--link=roce --unroutable-gids=0,1,2,3", "packets_lost"),
    "later-loss": ("--after=5:loss=1", "packets_lost"),
    "later-pkey": ("--after=5:pkeys=0x0001", "packets_lost"),
    "later-port": ("--after=5:port-down=mlx5_0:1", "packets_lost"),
}
OBSTACLES = ["port-down=mlx5_0:1", "fatal=mlx5_0", "dead=mlx5_0", "memlock=64K", "max-qps=0",
             "max-cqs=0", "max-mkeys=0", "max-uars=0"]


def perftest(t: Case, *options: str) -> Process:
    no_core_file = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh"]
    return t.start([*t.simulator(*options), *no_core_file, t.need("ucx_perftest"), *PERFTEST],
                   SETTINGS)


def counters(t: Case, *options: str) -> dict[str, int]:
    return statistics(perftest(t, "--stats", *options).wait(None))


@pytest.mark.parametrize("fault", BROKEN_TRAFFIC.values(), ids=BROKEN_TRAFFIC)
def test_breaks_traffic(t: Case, fault: tuple[str, str]) -> None:
    options, cause = fault
    counted = counters(t, *options.split())
    assert counted["cqes_error"] > 0 and counted[cause] > 0


def test_obstacles_stop_the_start(t: Case) -> None:
    perftest(t).wait()
    for obstacle in OBSTACLES:
        process = perftest(t, "--stats", f"--{obstacle}").wait(None)
        assert process.status != 0 and statistics(process)["wqes"] == 0, obstacle


def test_nth_command_fails(t: Case) -> None:
    assert counters(t, "--fail-command=5")["commands_failed"] == 1


def test_device_memory_and_mtu_shrink(t: Case) -> None:
    report = t.run([*t.simulator("--dm-size=8K", "--mtu=512"), t.need("ibv_devinfo"), "-v"]).out
    assert "8192Bytes" in report and "512 (2)" in report


def test_completions_come_late(t: Case) -> None:
    start = time.monotonic()
    perftest(t, "--completion-delay=200000").wait()
    assert time.monotonic() - start > 0.4, "a message waits for one, and the last flush for another"


def test_process_is_killed_at_its_nth_wqe(t: Case) -> None:
    process = perftest(t, "--stats", "--after=25:signal=kill").wait(-signal.SIGKILL)
    assert statistics(process)["wqes"] == 25


def test_process_is_stopped_and_carries_on(t: Case) -> None:
    process = perftest(t, "--after=25:signal=stop")
    status = Path(f"/proc/{process.pid}/status")
    process.wait_for(lambda: "T (stopped)" in status.read_text(), "its stop")
    process.send_signal(signal.SIGCONT)
    process.wait()
