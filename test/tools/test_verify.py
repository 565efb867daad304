# SPDX-License-Identifier: BSD-3-Clause
"""rcx verify, on one simulated host and between two."""

import re
import socket

from harness import Case, Process, each, group

SHORT = ["--no-bench", "--messages=1500"]


def verify(t: Case, *options: str) -> list[str]:
    return [*t.simulator(), "rcx", "verify", *options]


def listen(t: Case) -> tuple[Process, int]:
    server = t.start(verify(t, "--listen=127.0.0.1:0", "--no-bench", "--report=server.txt"))
    server.wait_for(lambda: "--connect" in server.err, "the listening port")
    return server, int(re.findall(r"127\.0\.0\.1:(\d+)", server.err)[0])


def test_one_host(t: Case) -> None:
    process = t.run(verify(t, *SHORT, "--only=defaults,stock-peer,tags-multi-packet"))
    assert "Verdict: PASSED on a simulated adapter" in process.out
    assert "3 passed, 0 skipped, 0 failed" in process.out
    report = (t.dir / "rcx-report.txt").read_text()
    for evidence in ("rcx works here", "rcx:", "posted=", "put_notify", "tags_rendezvous", "latency"):
        assert evidence in report, evidence


@group("long", seconds=600)
def test_everything(t: Case) -> None:
    process = t.run(verify(t))
    assert "0 skipped, 0 failed" in process.out
    assert "instructions, post" in (t.dir / "rcx-report.txt").read_text()


def test_skips_what_the_adapter_lacks(t: Case) -> None:
    command = [*t.simulator("--profile=vf"), "rcx", "verify", *SHORT]
    out = t.run([*command, "--only=srq-list,srq-cyclic,tags"]).out
    assert "not offered: atomics32" in out
    assert "1 passed, 2 skipped, 0 failed" in out
    assert "Verdict: FAILED" in t.run([*command, "--only=tags"], status=1).out


def test_two_hosts(t: Case) -> None:
    server, port = listen(t)
    t.run(verify(t, *SHORT, f"--connect=127.0.0.1:{port}", "--only=stock-alone,stock-peer"))
    server.wait()
    for name in ("rcx-report.txt", "server.txt"):
        report = (t.dir / name).read_text()
        assert "== The other host ==" in report
        assert "2 passed, 0 skipped, 0 failed" in report


@each("operation", ["am_short", "put_zcopy", "atomics64"])
def test_finds_wrong_data(t: Case, operation: str) -> None:
    # The doctor would notice a spoilt put first, so only the scenario's processes get it.
    env = {"LD_PRELOAD": str(t.build.dir / "test/tools/.libs/libcorrupt.so"), "CORRUPT": operation,
           "CORRUPT_IF_SET": "UCX_RC_MLX5_MMIO_MODE"}
    process = t.run(verify(t, *SHORT, "--only=db"), env, status=1)
    assert re.search(rf"FAILED in {operation}, on side \d \(rcx\): wrong data", process.out)
    assert "Verdict: FAILED" in (t.dir / "rcx-report.txt").read_text()


def test_listener_refuses_another_program(t: Case) -> None:
    server, port = listen(t)
    with socket.create_connection(("127.0.0.1", port), timeout=10) as client:
        client.sendall(b"\x1b" + b"x" * 31)
        assert "the other side is not rcx verify" in server.wait(1).err
    assert "\x1b" not in server.err


def test_says_when_nobody_listens(t: Case) -> None:
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        command = verify(t, f"--connect=127.0.0.1:{unlistening.getsockname()[1]}")
        assert "Connection refused" in t.run(command, status=1).err


@each("case", {
    "scenario": (["--only=defaults,nope"], "unknown scenario 'nope'"),
    "port": (["--listen=127.0.0.1:65536"], "the port must be a number from 0 to 65535"),
    "address": (["--connect=[::1"], "is not HOST, HOST:PORT or [IPV6]:PORT"),
    "roles": (["--listen=127.0.0.1", "--connect=127.0.0.1"], "one --listen or one --connect"),
    "choice": (["--listen=127.0.0.1", "--only=db"], "belong on the side that connects"),
})
def test_refuses(t: Case, case: tuple[list[str], str]) -> None:
    assert case[1] in t.run(["rcx", "verify", *case[0]], status=2).err
