# SPDX-License-Identifier: BSD-3-Clause
"""One build of rcx in every UCX: other versions, renamed libraries, two at once, and those it must decline."""

import json
import re
import sys
from pathlib import Path

import pytest

from apps import copies, perftest, ucp
from apps.jobs import INFO, assert_carried, client_and_server, over, posted
from harness import Case

# Loads each client as an extension module is loaded, and takes them through their steps in turn.
HOST = """
import ctypes, sys
clients = [ctypes.CDLL(path) for path in sys.argv[1:]]
for step in ("open", "run", "run", "close"):
    for client in clients:
        getattr(client, f"exchange_{step}")()
assert not hasattr(ctypes.CDLL(None), "uct_iface_open"), "a copy has become global"
"""
NO_HOOKS = {"UCX_MEM_EVENTS": "n"}  # which take UCX 1.22 half a second


def client(t: Case) -> Path:
    ucp.compile_to(t, "exchange", t.dir / "client.so", "-shared", "-fPIC")
    return t.dir / "client.so"


@pytest.mark.parametrize("options, tls", [
    pytest.param(f"-t am_bw {perftest.UCT}", "all", id="uct"),
    pytest.param("-t tag_bw -s 70000", "rc_mlx5", id="ucp-rc"),
    pytest.param("-t ucp_put_bw", "dc_mlx5", id="ucp-dc"),
])
@pytest.mark.parametrize("peer", ["rcx", "stock"])
def test_other_ucx_is_served(t: Case, options: str, tls: str, peer: str) -> None:
    for prefix in copies.others(t).values():
        command = [prefix / "bin/ucx_perftest", *options.split(), "-n", "100", "-w", "10", "-f"]
        settings = INFO | NO_HOOKS | {"UCX_TLS": tls.replace("rc_mlx5", "rc_x") if peer == "stock" else tls}
        asking, serving = client_and_server(t, [*t.simulator(), *over("rcx"), *command],
                                            [*t.simulator(), *over(peer), *command], settings)
        assert_carried(asking, "rcx", 100)
        assert_carried(serving, peer, 0)


@pytest.mark.deadline(400)
def test_other_ucx_passes_the_tools(t: Case) -> None:
    for version, prefix in copies.others(t).items():
        report = json.loads(t.run([*t.simulator(), "rcx", "doctor", "--json", f"--ucx={prefix}"], NO_HOOKS).out)
        [found] = [finding["detail"] for finding in report["findings"] if finding["check"] == "ucx"]
        assert f"version {version}" in found and not [f for f in report["findings"] if f["level"] == "warning"
                                                      and f["check"] != "limit"]
        t.run([*t.simulator(), "rcx", "verify", "--only=defaults,dc,tags", "--messages=600", "--no-bench",
               "--checks=am_short,put_zcopy,get_bcopy,atomics64,flush,stream,pending,wakeup_receive,eager_expected"],
              NO_HOOKS | {"RCX_UCX": str(prefix)})
        assert f"version {version}" in (t.dir / "rcx-report.txt").read_text()


@pytest.mark.parametrize("way", ["preloaded", "plugin"])
def test_ucx_with_renamed_libraries(t: Case, way: str) -> None:
    if way == "plugin" and t.build.ucx_minor < 22:
        pytest.skip("UCX_PLUGIN_PATH needs UCX 1.22")
    # With its memory hooks, since libucm then calls libucs, which it does not depend on.
    env = INFO | {"UCX_TLS": "rc_mlx5", "UCX_MODULE_DIR": str(t.dir)}
    if way == "plugin":
        env["UCX_PLUGIN_PATH"] = f"{t.build.stage}/lib/ucx"
    renamed = copies.as_in_a_wheel(t, t.build.ucx_prefix, "1a2b3c4d", client(t))
    job = t.run([*t.simulator(), *over("rcx" if way == "preloaded" else "stock"), sys.executable, "-c",
                 HOST + "print(open('/proc/self/maps').read())", renamed], env)
    assert_carried(job, "rcx", 2 * ucp.EXCHANGED)
    assert set(re.findall(r"/(libuct[-.][\w.]+)$", job.out, re.M)) == {"libuct-1a2b3c4d.so.0.0.0"}


def assert_both_are_carried(t: Case, prefix: Path) -> str:
    usual = client(t)
    clients = [copies.as_in_a_wheel(t, prefix, "1a2b3c4d", usual), usual]
    job = t.run([*t.simulator(), *over("rcx"), sys.executable, "-c", HOST, *clients],
                INFO | NO_HOOKS | {"UCX_TLS": "rc_mlx5"})
    assert_carried(job, "rcx", 4 * ucp.EXCHANGED)
    assert len([count for count in re.findall(r"posted=(\d+)", job.output) if int(count) >= 2 * ucp.EXCHANGED]) == 2
    return job.out


def test_two_copies_in_one_process(t: Case) -> None:
    assert_both_are_carried(t, t.build.ucx_prefix)


def test_other_ucx_in_the_same_process(t: Case) -> None:
    """The first to load brings its rdma-core, so that must be the newer."""
    version, prefix = max(copies.others(t).items())
    if int(version.split(".")[1]) < t.build.ucx_minor:
        pytest.skip("no newer version of UCX is installed")
    out = assert_both_are_carried(t, prefix)
    assert f"on UCX {version}" in out and f"on UCX 1.{t.build.ucx_minor}" in out


@pytest.mark.parametrize("version, words", [
    pytest.param("1.12", "is not one that rcx serves, 1.13 to 1.23", id="older"),
    pytest.param("1.24", "is not one that rcx serves", id="newer"),
    pytest.param("2.13", "is not one that rcx serves", id="major"),
    pytest.param("1.15", "does not lay out its ", id="strange-layout"),
])
def test_ucx_that_is_declined_carries_on(t: Case, version: str, words: str) -> None:
    folder = copies.claiming_to_be(t, version)
    command = [*t.simulator(), *over("rcx"), str(ucp.program(t, "exchange"))]
    env = INFO | NO_HOOKS | {"UCX_TLS": "rc_mlx5",
                             "LD_LIBRARY_PATH": f"{folder}:{copies.library_folder(t.build.ucx_prefix)}"}
    job = t.run(command, env)
    [line] = re.findall(r".*\brcx:.*", job.output)
    assert f"UCX {version}.0 in {folder} {words}" in line and line.endswith("; carrying on without rcx")
    assert "exchanged" in job.out and not posted(job)
    assert words in t.run(command, env | {"RCX_MODE": "require"}, status=125).err
    report = " ".join(t.run([*t.simulator(), "rcx", "doctor"], env, status=1).out.split())
    assert words.replace("is not one that rcx serves, ", "").replace("is not one that ", "") in report
