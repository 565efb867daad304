# SPDX-License-Identifier: BSD-3-Clause
"""How rcx gets into a process, and that it does no harm there."""

import re

import pytest

from apps import ucp
from apps.jobs import INFO, assert_carried, posted
from apps.perftest import ITERATIONS, UCT
from harness import Case

LOOP = ["-l", "-n", str(ITERATIONS), "-w", "10", "-f"]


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


def test_version_line_names_ucx_itself(t: Case) -> None:
    def source(*launcher: str) -> list[str]:
        job = t.run([*t.simulator(), *launcher, ucp.program(t, "exchange")], INFO | t.build.quick_start)
        return re.findall(r"loaded from (\S+)", job.output + t.run([*launcher, "ucx_info", "-v"]).out)

    assert source("rcx", "run", "--") == source() and (source() or t.build.ucx_minor < 14)


def test_program_with_address_sanitizer(t: Case) -> None:
    ucp.compile_to(t, "exchange", t.dir / "program", "-fsanitize=address")
    env = INFO | {"UCX_TLS": "rc_x", "UCX_MEM_EVENTS": "n"}
    t.env.pop("ASAN_OPTIONS", None)
    assert_carried(t.run([*t.simulator(), "rcx", "run", "--", "./program"], env), "rcx", ucp.EXCHANGED)


def test_loaders_need_no_more_than_glibc_2_28(t: Case) -> None:
    for name in ("libuct_rcx", "libucs_rcx"):
        needs = t.run([t.need("readelf"), "--version-info", t.build.stage / f"lib/ucx/{name}.so.0"]).out
        minors = [int(minor) for minor in re.findall(r"Name: GLIBC_2\.(\d+)", needs)]
        assert minors and max(minors) <= 28, name


def test_no_file_names_ucx_or_verbs(t: Case) -> None:
    files = [*t.build.stage.glob("lib/**/*rcx*.so.0"), *t.build.stage.glob("lib/rcx/rcx-*"), t.build.stage / "bin/rcx"]
    assert len(files) == 8
    needs = t.run([t.need("readelf"), "--dynamic", *files]).out
    assert not re.findall(r"NEEDED.*\[lib(?:uc[mpst]|ibverbs|mlx5)\b.*", needs)


@pytest.mark.parametrize("typed", ["off", " OFF\r", '"no"', "0"])
def test_mode_off_does_nothing(t: Case, typed: str) -> None:
    env = INFO | t.build.quick_start | {"RCX_MODE": typed, "UCX_TLS": "rc_x"}
    command = [*t.simulator(), "rcx", "run", "--", str(ucp.program(t, "exchange"))]
    assert_carried(t.run(command, env), "stock", 0)
    assert "auxiliary" in t.run(command, env | {"UCX_TLS": "rc_mlx5"}, status=2).output


def test_mistyped_mode_is_named(t: Case) -> None:
    job = t.run([*t.simulator(), "rcx", "run", "--", ucp.program(t, "exchange")],
                INFO | t.build.quick_start | {"RCX_MODE": "of", "UCX_TLS": "rc_x"})
    assert job.err.count("rcx: RCX_MODE=of is not on, off or require; using on") == 1
    assert_carried(job, "rcx", ucp.EXCHANGED)


@pytest.mark.parametrize("tls", ["rc_mlx5", "dc_mlx5"])
def test_interface_that_rcx_cannot_open_falls_back(t: Case, tls: str) -> None:
    command = [*t.simulator(), "rcx", "run", "--", str(ucp.program(t, "exchange"))]
    refusing = t.build.dir / "test/tools/.libs/librefuse.so"
    env = INFO | t.build.quick_start | {"UCX_TLS": tls, "LD_PRELOAD": str(refusing)}
    job = t.run(command, env)
    [line] = re.findall(r".*(?:WARN|ERROR).*", job.output)
    assert f"rcx: mlx5_0:1: stock's {tls} stays: " in line and "mlx5dv_init_obj" in line
    assert "exchanged" in job.out and not posted(job)
    job = t.run(command, env | {"RCX_MODE": "require"}, status=2)
    assert re.search(r"ERROR rcx: mlx5_0:1: cannot open an interface: .*mlx5dv_init_obj", job.output)


def test_ucx_without_stock_is_no_news_unless_rcx_is_required(t: Case) -> None:
    command = ["rcx", "run", "--", str(ucp.program(t, "exchange"))]
    env = t.build.quick_start | {"UCX_MODULES": "^ib,rdmacm", "UCX_TLS": "tcp"}
    assert "rcx" not in t.run(command, env).output
    assert "has loaded no rc_mlx5" in t.run(command, env | {"RCX_MODE": "require"}, status=125).err
