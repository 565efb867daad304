# SPDX-License-Identifier: BSD-3-Clause
"""How rcx gets into a process, and what it does in one that it cannot serve."""

import os
import re
from pathlib import Path

import pytest

from apps import perftest
from apps.jobs import INFO, assert_carried
from apps.perftest import ITERATIONS, UCT
from harness import Case
from harness.build import SYSTEM

LOOP = ["-l", "-n", str(ITERATIONS), "-w", "10", "-f"]


def other_ucx(t: Case) -> dict[str, Path]:
    """The system's UCX and those of contrib/check-all-ucx, by version, without the build's own."""
    collection = Path(os.environ.get("RCX_UCX_DIR", t.build.source / "build-ucx"))
    versions = {}
    for prefix in (*sorted(collection.glob("*")), SYSTEM):
        if (prefix / "bin/ucx_info").exists():
            found = re.search(r"[Vv]ersion:? (\d+\.\d+)", t.run([prefix / "bin/ucx_info", "-v"]).out)
            assert found
            versions[found[1]] = prefix
    versions.pop(f"1.{t.build.ucx_minor}", None)
    return versions or pytest.skip("no other version of UCX is installed; see contrib/check-all-ucx")


@pytest.mark.parametrize("options", [
    pytest.param(f"-t am_bw {UCT}", id="uct"),
    pytest.param("-t tag_bw", id="ucp"),
])
def test_other_ucx_carries_on_with_stock(t: Case, options: str) -> None:
    for version, prefix in other_ucx(t).items():
        command = [str(prefix / "bin/ucx_perftest"), *options.split(), *LOOP]
        job = t.run([*t.simulator(), "rcx", "run", "--", *command], INFO | {"UCX_TLS": "rc_x"})
        said = [line for line in job.output.splitlines() if re.search(r"\brcx:", line)]
        assert len(said) == 1, f"UCX {version}: {said}"
        assert version in said[0] and f"1.{t.build.ucx_minor}" in said[0], said[0]
        perftest.assert_result(job)


def test_process_without_ucx_is_untouched(t: Case) -> None:
    def look(*launcher: str) -> tuple[set[str], str, set[str]]:
        shell = t.run([*launcher, "sh", "-c", "cat /proc/$$/maps /proc/$$/status; ls /proc/$$/fd"])
        assert not shell.err
        state = "".join(re.findall(r"^(?:Threads|SigCgt|SigIgn):.*|^\d+$", shell.out, re.M))
        variables = t.run([*launcher, "env"], {"UCX_TLS": "rc_mlx5"}).out.splitlines()
        return set(re.findall(r"/(lib[\w.]+)$", shell.out, re.M)), state, set(variables)

    libraries, state, variables = look()
    libraries_under_rcx, state_under_rcx, variables_under_rcx = look("rcx", "run", "--")
    assert libraries_under_rcx - libraries == {"libuct_rcx.so.0.0.0"}
    assert state_under_rcx == state
    assert {v.partition("=")[0] for v in variables_under_rcx ^ variables} == {"LD_PRELOAD"}


def test_launchers_nest_in_either_order(t: Case) -> None:
    rcx = ["rcx", "run", "--"]
    for launchers in ([*rcx, *t.simulator()], [*rcx, *t.simulator(), *rcx, *t.simulator()]):
        job = t.run([*launchers, "ucx_perftest", "-t", "am_bw", *UCT.split(), *LOOP], INFO)
        assert_carried(job, "rcx", ITERATIONS)


@pytest.mark.parametrize("tls", ["rc_x", "rc_mlx5"])
def test_plugin_path(t: Case, tls: str) -> None:
    if t.build.ucx_minor < 22:
        pytest.skip("UCX_PLUGIN_PATH needs UCX 1.22")
    env = INFO | {"UCX_PLUGIN_PATH": f"{t.build.stage}/lib/ucx", "UCX_TLS": tls}
    job = t.run([*t.simulator(), "ucx_perftest", "-t", "tag_bw", *LOOP], env)
    assert_carried(job, "rcx", ITERATIONS)


def test_ucx_info_lists_one_rc_mlx5(t: Case) -> None:
    report = t.run([*t.simulator(), "rcx", "run", "--", "ucx_info", "-d"], INFO)
    assert len(re.findall(r"Transport: rc_mlx5$", report.out, re.M)) == 1
    assert "Transport: rc_verbs" in report.out and "Transport: ud_mlx5" in report.out
    assert_carried(report, "rcx", 0)


def test_port_is_rated_as_stock_rates_it(t: Case) -> None:
    def rating(*launcher: str) -> list[str]:
        report = t.run([*t.simulator(), *launcher, "ucx_info", "-d"]).out
        section = report.split("Transport: rc_mlx5")[1].split("Transport:")[0]
        return re.findall(r"(?:bandwidth|latency|device priority|device num paths): .*", section)

    assert len(rating()) == 4
    assert rating("rcx", "run", "--") == rating()


def test_tls_set_by_the_program_is_mended(t: Case) -> None:
    ucx = t.build.ucx_prefix
    t.run([*t.build.cc, "-o", "program", t.build.source / "test/apps/tls_by_program.c",
           f"-I{ucx}/include", f"-L{ucx}/lib", f"-Wl,-rpath,{ucx}/lib", "-lucp"])
    assert "auxiliary" in t.run([*t.simulator(), "./program"], status=1).output, "stock must fail"
    job = t.run([*t.simulator(), "rcx", "run", "--", "./program"], INFO)
    assert re.search(r"lane\[0\]: +\d+:rc_mlx5/", job.out) and "rcx:" in job.output
