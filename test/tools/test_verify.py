# SPDX-License-Identifier: BSD-3-Clause
"""rcx verify, on one simulated host and between two."""

import re
import socket

import pytest

from apps.test_stock_modern import known_to_ucx
from harness import Case, Env, Process

SHORT = ["--no-bench", "--messages=1500"]


# For each check: a scenario that makes it, and what it says of each spoiler in corrupt.c.
WRONG = "wrong data"
SPOILERS = {
    "am_short": ("db", {"ep_am_short": WRONG}),
    "am_short_iov": ("db", {"ep_am_short_iov": "arrived where one of 3 was due"}),
    "am_bcopy": ("db", {"ep_am_bcopy": WRONG}),
    "am_zcopy": ("db", {"ep_am_zcopy": WRONG}),
    "keepalive": ("db", {"ep_check": "Endpoint timeout"}),
    "put_short": ("db", {"ep_put_short": "byte 50 of a transfer of 50 bytes"}),
    "put_bcopy": ("db", {"ep_put_bcopy": WRONG}),
    "put_zcopy": ("stock-peer", {"ep_put_zcopy": WRONG}),
    "get_bcopy": ("db", {"ep_get_bcopy": WRONG}),
    "get_zcopy": ("db", {"ep_get_zcopy": WRONG}),
    "fence_message": ("db", {"ep_put_zcopy": WRONG}),
    "fence_put": ("db", {"ep_put_zcopy": WRONG}),
    "flush": ("db", {"ep_put_zcopy": WRONG, "iface_flush": "flush ended before"}),
    "atomics32": ("db", {"ep_atomic32_post": "add left", "ep_atomic32_fetch": "add fetched"}),
    "atomics64": ("db", {"ep_atomic64_post": "add left", "ep_atomic_cswap64": "compare-and-swap left"}),
    "eager_expected": ("tags", {"ep_tag_eager_short": "was not matched", "ep_tag_eager_bcopy": "immediate",
                                "ep_tag_eager_zcopy": WRONG, "iface_tag_recv_zcopy": "was not matched"}),
    "eager_unexpected": ("tags-multi-packet", {"ep_tag_eager_short": "with the tag",
                                               "ep_tag_eager_bcopy": "immediate", "ep_tag_eager_zcopy": WRONG}),
    "rendezvous_expected": ("tags", {"ep_tag_rndv_zcopy": WRONG}),
    "rendezvous_unexpected": ("tags", {"ep_tag_rndv_zcopy": "of a transfer", "rendezvous_header": "header byte"}),
    "request_expected": ("tags", {"ep_tag_rndv_request": WRONG}),
    "request_unexpected": ("tags", {"ep_tag_rndv_request": WRONG}),
    "receive_cancel": ("tags", {"iface_tag_recv_cancel": "had been cancelled"}),
    "batch": ("db", {"ep_am_bcopy": WRONG}),
    "put_notify": ("db", {"source": WRONG}),
    "gpu_memory": ("gpu-memory", {"ep_get_zcopy": WRONG, "ep_put_zcopy": WRONG, "ep_am_zcopy": WRONG}),
    "stream": ("db", {"ep_am_short": "of the stream", "kept": "while the handler kept it"}),
    "pending": ("db", {"ep_am_short": "of the stream", "ep_pending_add": "request 1 was run"}),
    "speed": ("defaults", {"refused_messages": "cannot post"}),
    "wakeup_receive": ("db", {"ep_am_bcopy": WRONG, "iface_event_arm": "did not wake"}),
    "wakeup_send": ("db", {"ep_get_bcopy": WRONG, "iface_event_arm": "did not wake"}),
    "fence_overwrite": ("ordering-0", {"ep_put_short": "byte 50 of a transfer of 50 bytes"}),
    "window": ("db", {"ep_put_zcopy": WRONG}),
}
LEVELS = ["ordering-0", "ordering-1", "ordering-2"]
OLD_UCX = "UCX before 1.18 leaves the ordering level to the adapter"
ONE_HOST = "A run on one host cannot show reordering"


def verify(t: Case, *options: str, host: int = 0) -> list[str]:
    return [*t.simulator(f"--host={host}"), "rcx", "verify", *options]


def preload(t: Case, *names: str) -> Env:
    return {"LD_PRELOAD": ":".join(str(t.build.dir / f"test/tools/.libs/lib{name}.so") for name in names)}


def listen(t: Case, *options: str, env: Env | None = None) -> tuple[Process, int]:
    server = t.start(verify(t, "--listen=127.0.0.1:0", *options, host=1), env)
    server.wait_for(lambda: "--connect" in server.err, "the listening port")
    return server, int(re.findall(r"127\.0\.0\.1:(\d+)", server.err)[0])


def test_one_host(t: Case) -> None:
    process = t.run(verify(t, *SHORT, "--only=defaults,stock-peer,tags-multi-packet"))
    assert "Verdict: PASSED on a simulated adapter" in process.out
    assert "3 passed, 0 skipped, 0 failed" in process.out
    report = (t.dir / "rcx-report.txt").read_text()
    for evidence in ("rcx works here", "rcx:", "posted=", "put_notify", "request_expected", "latency"):
        assert evidence in report, evidence


def test_xrc(t: Case) -> None:
    assert "1 passed, 0 skipped, 0 failed" in t.run(verify(t, *SHORT, "--only=xrc")).out
    assert "transport=xrc_mlx5 posted=" in (t.dir / "rcx-report.txt").read_text()
    without = t.run([*t.simulator("--without=xrc,windows"), "rcx", "verify", *SHORT, "--only=db,xrc",
                     "--checks=window,batch"])
    assert "not offered: window" in without.out and "1 passed, 1 skipped" in without.out


def assert_complete(report: str) -> None:
    """A ConnectX-5 has all but adaptive routing and ECE."""
    assert re.findall(r"^(\S+) +skipped", report, re.M) == [
        "adaptive-routing", *(dc + name for dc in ("", "dc-") for name in [*LEVELS[1:], "ece"])]
    assert set(" ".join(re.findall(r"^checks passed: (.*)", report, re.M)).split()) == set(SPOILERS)
    assert "instructions, post" in report and "Verdict: PASSED" in report


@pytest.mark.long
@pytest.mark.deadline(600)
def test_everything(t: Case) -> None:
    t.run(verify(t), preload(t, "fake_gpu"))
    assert_complete((t.dir / "rcx-report.txt").read_text())


@pytest.mark.long
@pytest.mark.deadline(600)
def test_everything_between_two_hosts(t: Case) -> None:
    server, port = listen(t, env=preload(t, "fake_gpu"))
    t.run(verify(t, f"--connect=127.0.0.1:{port}"), preload(t, "fake_gpu"))
    server.wait()
    for name in ("rcx-report.txt", "rcx-report-listener.txt"):
        assert_complete((t.dir / name).read_text())


def test_gpu_memory(t: Case) -> None:
    command = verify(t, *SHORT, "--only=gpu-memory")
    assert "1 passed" in t.run(command, preload(t, "fake_gpu")).out
    without = t.run(command, {"UCX_IB_GPU_DIRECT_RDMA": "n"}, status=1).out
    assert "skipped: there is no GPU whose memory the adapter can reach" in without


def test_skips_what_the_adapter_lacks(t: Case) -> None:
    command = [*t.simulator("--profile=vf"), "rcx", "verify", *SHORT]
    out = t.run([*command, "--only=srq-list,srq-cyclic,tags"]).out
    assert "not offered: atomics32" in out
    assert "1 passed, 2 skipped, 0 failed" in out
    assert "Verdict: FAILED" in t.run([*command, "--only=tags"], status=1).out


def outcomes(t: Case, adapter: str, scenarios: list[str], env: Env | None = None,
             checks: str = "put_bcopy,flush,fence_overwrite") -> tuple[list[str], str]:
    """What is said of each scenario, and all the output."""
    command = [*t.simulator(*known_to_ucx(t, adapter)), "rcx", "verify", *SHORT, f"--only={','.join(scenarios)}",
               f"--checks={checks}"]
    out = t.start(command, {**t.build.quick_start, **(env or {})}).wait(None).out
    return [re.findall(rf"^{name} +(.*)", out, re.M)[0] for name in scenarios], out


@pytest.mark.parametrize("dc", ["", pytest.param("dc-", marks=pytest.mark.long)], ids=["rc", "dc"])
def test_levels_and_ece(t: Case, dc: str) -> None:
    said, out = outcomes(t, "--profile=cx8 --reorder", [dc + name for name in [*LEVELS, "ece"]])
    asks = t.build.ucx_minor >= 18
    assert said == ["passed" if asks else f"skipped: {OLD_UCX}"] * 3 + ["passed"]
    assert (ONE_HOST in out) == asks
    used = set(re.findall(r"ordering=(\S+)", (t.dir / "rcx-report.txt").read_text()))
    assert used == ({"0+forced", "1+forced", "2+forced", "2"} if asks else {"0"})


@pytest.mark.parametrize("adapter, scenario, reason", [
    pytest.param("--profile=cx5", "ece", "the adapter has no ECE", id="ece"),
    *(pytest.param(*row[1:], id=row[0], marks=pytest.mark.long) for row in [
        ("level-1", "--profile=cx5", "ordering-1", "the adapter has no ordering level 1"),
        ("level-2", "--profile=cx7", "dc-ordering-2", "the adapter has no ordering level 2"),
        ("force", "--profile=cx6", "ordering-0", "the adapter cannot force a level below its highest"),
        ("sl", "--profile=cx7 --adaptive-sls=0xffff", "ordering-0", "every service level routes adaptively"),
        ("devx", "--profile=cx7 --without=devx", "ordering-1", "the adapter has no DEVX")]),
])
def test_says_what_a_level_or_ece_lacks(t: Case, adapter: str, scenario: str, reason: str) -> None:
    if "force" in reason and t.build.ucx_minor < 18:
        reason = OLD_UCX
    said, out = outcomes(t, adapter, [scenario])
    assert said == [f"skipped: {reason}"] and ONE_HOST not in out


def test_levels_1_and_2_find_a_fence_that_does_nothing(t: Case) -> None:
    env = {"UCX_RC_MLX5_FENCE": "none", "UCX_IB_PCI_RELAXED_ORDERING": "off"}
    said, _ = outcomes(t, "--profile=cx8 --reorder", LEVELS, env, "fence_overwrite")
    expected = ["passed", "FAILED in fence_overwrite", "FAILED in fence_overwrite"]
    if t.build.ucx_minor < 18:
        expected = [f"skipped: {OLD_UCX}"] * 3
    assert [line.split(",")[0] for line in said] == expected


@pytest.mark.long
def test_a_level_that_was_not_taken_fails(t: Case) -> None:
    said, _ = outcomes(t, "--profile=cx7", ["ordering-1"], {"UCX_IB_MLX5_DEVX": "n"})
    assert said[0].endswith("the interface took level 0" if t.build.ucx_minor >= 18 else OLD_UCX)


@pytest.mark.long
def test_levels_and_ece_find_wrong_data(t: Case) -> None:
    env = {**preload(t, "corrupt"), "CORRUPT": "ep_put_bcopy", "CORRUPT_IF_SET": "UCX_LOG_LEVEL"}
    names = [*LEVELS, "ece"] if t.build.ucx_minor >= 18 else ["ece"]
    said, _ = outcomes(t, "--profile=cx8", [dc + name for dc in ("", "dc-") for name in names], env)
    assert all(line.startswith("FAILED in put_bcopy") for line in said), said


@pytest.mark.long
@pytest.mark.deadline(600)
@pytest.mark.parametrize("adapter", ["cx6", "cx7", "cx8", "cx8 --link=bond"], ids=["cx6", "cx7", "cx8", "bond"])
def test_every_scenario_under_reordering(t: Case, adapter: str) -> None:
    command = [*t.simulator("--reorder", *known_to_ucx(t, f"--profile={adapter}")), "rcx", "verify", *SHORT]
    assert "Verdict: PASSED" in t.run(command, {**t.build.quick_start, "UCX_IB_PCI_RELAXED_ORDERING": "on"}).out


@pytest.mark.long
def test_both_hosts_skip_what_one_lacks(t: Case) -> None:
    server, port = listen(t, "--no-bench")
    command = [*t.simulator("--profile=cx7"), "rcx", "verify", *SHORT, f"--connect=127.0.0.1:{port}", "--only=db,ece"]
    for out in (t.run(command).out, server.wait().out):
        assert "skipped: on side 1, the adapter has no ECE" in out


def test_two_hosts(t: Case) -> None:
    server, port = listen(t, "--no-bench")
    t.run(verify(t, *SHORT, f"--connect=127.0.0.1:{port}", "--only=stock-alone,stock-peer"))
    assert "No other host can reach that loopback address" in server.wait().err
    for name in ("rcx-report.txt", "rcx-report-listener.txt"):
        report = (t.dir / name).read_text()
        assert "== The other host ==" in report
        assert "2 passed, 0 skipped, 0 failed" in report
        assert len(set(re.findall(r"InfiniBand, LID (\d+)", report))) == 2


def assert_fails(t: Case, check: str, spoiler: str) -> None:
    scenario, complaints = SPOILERS[check]
    # The doctor would notice some first, so only a scenario's processes, which log, are spoilt.
    env = {**preload(t, "corrupt", "fake_gpu"), "CORRUPT": spoiler, "CORRUPT_IF_SET": "UCX_LOG_LEVEL"}
    process = t.run(verify(t, *SHORT, f"--only={scenario}", f"--checks={check}"), env, status=1)
    assert re.search(rf"FAILED in {check}, on side \d \(\w+\): .*{complaints[spoiler]}", process.out)
    assert "Verdict: FAILED" in (t.dir / "rcx-report.txt").read_text()


def test_finds_wrong_data(t: Case) -> None:
    assert_fails(t, "rendezvous_unexpected", "ep_tag_rndv_zcopy")


def test_both_hosts_give_up_when_failures_take_long(t: Case) -> None:
    env = {**preload(t, "corrupt"), "CORRUPT": "ep_am_short", "CORRUPT_IF_SET": "UCX_LOG_LEVEL"}
    server, port = listen(t)
    client = t.run(verify(t, f"--connect=127.0.0.1:{port}", "--patience=1"), env, status=1)
    for out in (client.out, server.wait(1).out):
        assert "nothing more is run" in out and "0 passed, 0 skipped, 1 failed" in out
        assert "FAILED in am_short, on side 1" in out and "Costs on this host" not in out


def test_each_check_has_a_spoiler(t: Case) -> None:
    assert t.run(["rcx", "verify", "--list"]).out.partition("Checks:")[2].split() == list(SPOILERS)


@pytest.mark.long
@pytest.mark.parametrize("check", list(SPOILERS))
def test_check_can_fail(t: Case, check: str) -> None:
    for spoiler in SPOILERS[check][1]:
        assert_fails(t, check, spoiler)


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


@pytest.mark.parametrize("options, message", [
    pytest.param(["--only=defaults,nope"], "xrc-least-window, not 'nope'", id="scenario"),
    pytest.param(["--checks=nope"], "--checks takes am_short, am_short_iov,", id="check"),
    pytest.param(["--only=db", "--checks=gpu_memory"], "none of those scenarios makes any", id="nothing"),
    pytest.param(["--listen=127.0.0.1:65536"], "the port must be a number from 0 to 65535", id="port"),
    pytest.param(["--connect=[::1"], "is not HOST, HOST:PORT or [IPV6]:PORT", id="address"),
    pytest.param(["--listen=127.0.0.1", "--connect=127.0.0.1"], "one --listen or one --connect", id="roles"),
    pytest.param(["--listen=127.0.0.1", "--only=db"], "belong on the side that connects", id="choice"),
])
def test_refuses(t: Case, options: list[str], message: str) -> None:
    assert message in t.run(["rcx", "verify", *options], status=2).err
