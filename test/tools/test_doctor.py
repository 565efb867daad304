# SPDX-License-Identifier: BSD-3-Clause
"""rcx doctor, on healthy and on broken set-ups."""

import json
import shutil
from pathlib import Path

import pytest

from apps import copies, mpi, ucp
from apps.test_stock_modern import known_to_ucx
from harness import Case, Env
from harness.build import SYSTEM

Findings = dict[str, dict[str, str]]


def examine(t: Case, command: list[str], env: Env | None = None, status: int = 0,
            options: tuple[str, ...] = ()) -> Findings:
    report = json.loads(t.run([*command, "doctor", "--json", *options], env, status).out)
    assert report["works"] == (status == 0)
    for finding in report["findings"]:
        assert (finding["level"] == "ok") != ("remedy" in finding), finding
    return {f"{f['check']} {f['subject']}".strip(): f for f in report["findings"]}


def test_healthy_machine(t: Case) -> None:
    found = examine(t, [*t.simulator(), "rcx"])
    adapter = ("adapter", "devx", "blueflame", "device-memory", "tag-matching")
    port = ("port", "gid", "pkey", "gpu", "loopback", "dc", "ordering", "ece", "paging", "routing", "rc-uses",
            "dc-uses")
    for topic in ("ucx", "module", "limit locked-memory", *(f"{c} mlx5_0" for c in adapter),
                  *(f"{c} mlx5_0:1" for c in port)):
        assert found[topic]["level"] == "ok", topic
    assert found["ordering mlx5_0:1"]["detail"].startswith("level 0 alone")
    assert found["rc-uses mlx5_0:1"]["detail"] == "ordering level 0, not forced (all arrives in order); no ECE options"
    assert "rcx works here, on a simulated adapter" in t.run([*t.simulator(), "rcx", "doctor"]).out


@pytest.mark.parametrize("ranks, adapter, env, level, words", [
    (16, "", {}, "ok", "over rc_mlx5"),
    (128000, "", {}, "ok", "over dc_mlx5"),
    (1000, "", {"RCX_TRANSPORTS": "rc"}, "warning", "to stock's dc_mlx5"),
    (16, "", {"RCX_TRANSPORTS": "dc"}, "warning", "to stock's rc_mlx5"),
    (1000, "--without=dc", {}, "warning", "to stock's ud_mlx5"),
    (1000, "--without=dc", {"UCX_NUM_EPS": "1"}, "ok", "over rc_mlx5"),
], ids=["small", "large", "dc-left", "rc-left", "no-dc", "no-dc-mended"])
def test_says_what_would_carry_a_job(t: Case, ranks: int, adapter: str, env: Env, level: str, words: str) -> None:
    found = examine(t, [*t.simulator(*adapter.split()), "rcx"], {**t.build.quick_start, **env},
                    options=(f"--ranks={ranks}",))["ranks mlx5_0:1"]
    assert found["level"] == level and words in found["detail"]


@pytest.mark.parametrize("adapter, env, offered, used", [
    pytest.param("--profile=cx6 --adaptive-sls=0x30", {"UCX_RC_MLX5_ECE": "0"},
                 {"ordering": "level 1 on RC and 1 on DC; a QP cannot force", "paging": "ODP 1", "routing": "0x0030"},
                 {"rc-uses": ("1, not forced", "no ECE options")}, id="cx6"),
    pytest.param("--profile=cx8 --link=bond",
                 {"UCX_RC_MLX5_ECE": "268435457", "UCX_DC_MLX5_ECE": "0", "UCX_DC_MLX5_DDP_ENABLE": "n"},
                 {"ordering": "level 2 on RC and 2 on DC; a QP can force", "paging": "ODP 2", "bond": "over 2 links"},
                 {"rc-uses": ("2, not forced", "ECE options 0x10000001"), "dc-uses": ("1, forced", "no ECE options")},
                 id="cx8-bond"),
])
def test_says_what_a_newer_adapter_offers_and_what_is_used(
        t: Case, adapter: str, env: Env, offered: dict[str, str], used: dict[str, tuple[str, str]]) -> None:
    found = examine(t, [*t.simulator(*known_to_ucx(t, adapter)), "rcx"], {**t.build.quick_start, **env})
    for check, words in {"ece": "has enhanced", **offered}.items():
        assert words in found[f"{check} mlx5_0:1"]["detail"], check
    for check, (level, ece) in used.items():
        detail = found[f"{check} mlx5_0:1"]["detail"]
        assert f"level {level if t.build.ucx_minor >= 18 else '0, not forced'}" in detail and detail.endswith(ece)
    assert all(finding["level"] in ("ok", "note") for finding in found.values() if finding["check"] != "limit")


def test_adapter_that_is_newer_than_ucx(t: Case) -> None:
    knows_it = t.build.ucx_minor >= 18
    found = examine(t, [*t.simulator("--profile=cx8"), "rcx"], t.build.quick_start, status=0 if knows_it else 1)
    assert knows_it or "older than the adapter" in found["loopback mlx5_0:1"]["remedy"]


def test_absent_offloads_are_notes(t: Case) -> None:
    options = ("--without=devx,blueflame,device-memory,tag-matching", "--link=roce")
    found = examine(t, [*t.simulator(*options), "rcx"])
    for check in ("devx", "blueflame", "device-memory", "tag-matching"):
        assert found[f"{check} mlx5_0"]["level"] == "note", check
    assert "unknown without DEVX" in found["ordering mlx5_0:1"]["detail"]
    assert "RoCE v2" in found["gid mlx5_0:1"]["detail"]


def test_a_port_that_is_down_is_fatal_only_if_it_is_the_last(t: Case) -> None:
    found = examine(t, [*t.simulator("--devices=2", "--port-down=mlx5_0:1"), "rcx"])
    assert found["port mlx5_0:1"]["level"] == "warning"
    assert found["loopback mlx5_1:1"]["level"] == "ok"
    found = examine(t, [*t.simulator("--port-down=mlx5_0:1"), "rcx"], status=1)
    assert found["port"]["level"] == "error"


def test_no_adapter(t: Case) -> None:
    if Path("/sys/class/infiniband_verbs").exists():
        pytest.skip("this machine has RDMA devices")
    found = examine(t, ["rcx"], status=1)
    assert found["adapter"]["level"] == "error"
    assert "mlx5sim run" in found["adapter"]["remedy"]
    assert found["module"]["level"] == "ok"


def test_missing_module(t: Case) -> None:
    moved = shutil.copytree(t.build.stage, t.dir / "moved", symlinks=True)
    (moved / "lib/ucx/libuct_rcx.so.0").unlink()
    found = examine(t, [*t.simulator(), str(moved / "bin/rcx")], status=1)
    assert "cannot find libuct_rcx" in found["module"]["detail"]


def test_ucx_that_is_not_there(t: Case) -> None:
    found = examine(t, [*t.simulator(), "rcx"], status=1, options=(f"--ucx={t.dir}",))
    assert found["ucx"]["detail"] == f"there is no UCX in '{t.dir}': it has no libucp"


def examine_job(t: Case, words: list[str], env: Env, uses_rcx: bool) -> Findings:
    out = t.run([*t.simulator(), "rcx", "doctor", "--json", *words], {**t.build.quick_start, **env},
                int(not uses_rcx)).out
    report = json.loads(out)
    assert report["works"] and report["job_uses_rcx"] == uses_rcx
    return {f"{f['check']} {f['subject']}".strip(): f for f in report["findings"]}


def test_job_and_its_traffic(t: Case) -> None:
    program = str(ucp.program(t, "exchange"))
    found = examine_job(t, ["--ranks=300", "--", "rcx", "run", "--", program], {}, uses_rcx=True)
    assert "libuc" in found["program"]["detail"]
    for kind in ("messages", "rendezvous", "puts-and-gets", "atomics"):
        assert found[f"traffic {kind}"]["detail"].endswith("300 ranks: rcx's dc_mlx5")
    found = examine_job(t, ["--", "UCX_TLS=ud", "rcx", "run", program], {}, uses_rcx=False)
    assert "stock's ud" in found["traffic messages"]["detail"]


@pytest.mark.parametrize("env, words", [
    pytest.param({}, "rcx run", id="not-asked-for"),
    pytest.param({"UCX_PLUGIN_PATH": "{stage}/lib/ucs"}, "UCX_PLUGIN_PATH", id="plugin-path"),
    pytest.param({"UCX_PLUGIN_PATH": "{stage}/lib/ucx", "UCX_MODULES": "^rcx"}, "UCX_MODULES is '^rcx'", id="modules"),
    pytest.param({"LD_PRELOAD": "{stage}/lib/librcx.so.0"}, "does not load rcx", id="preload"),
    pytest.param({"LD_PRELOAD": "{stage}/lib/ucx/libuct_rcx.so.0", "RCX_MODE": "off"}, "RCX_MODE", id="off"),
])
def test_says_what_keeps_rcx_out_of_a_job(t: Case, env: Env, words: str) -> None:
    env = {name: value.format(stage=t.build.stage) for name, value in env.items()}
    found = examine_job(t, ["--", str(ucp.program(t, "exchange"))], env, uses_rcx=False)["activation"]
    assert found["level"] == "warning" and words in found["detail"]


def test_job_under_open_mpi(t: Case) -> None:
    prefix = mpi.installation(t)
    job = [str(prefix / "bin/mpirun"), "-n", "100", "rcx", "run", "--", str(mpi.verifier(t))]
    found = examine_job(t, ["--", *job], {} if prefix == SYSTEM else {"OMPI_MCA_pml": "^ucx"}, uses_rcx=False)
    assert "has UCX switched off" in found["mpi"]["detail"] and "--mca pml ucx" in found["mpi"]["remedy"]
    found = examine_job(t, ["--", job[0], "--mca", "pml", "ucx", *job[1:]], {}, uses_rcx=True)
    assert "libmpi" in found["program mpi"]["detail"]
    assert found["traffic messages"]["detail"].endswith("100 ranks: rcx's dc_mlx5")


def test_job_on_other_ucx(t: Case) -> None:
    version, prefix = copies.others(t).popitem()
    found = examine_job(t, ["--", "rcx", "run", str(prefix / "bin/ucx_perftest")],
                        {"UCX_MEM_MMAP_HOOK_MODE": "none"}, True)
    assert f"version {version}" in found["ucx"]["detail"]


@pytest.mark.parametrize("program, words", [("./absent", "there is no program"), ("true", "is linked with UCX")])
def test_job_that_cannot_use_ucx(t: Case, program: str, words: str) -> None:
    assert words in examine_job(t, ["--", program], {}, uses_rcx=False)["program"]["detail"]


def test_gpu(t: Case) -> None:
    command = [*t.simulator(), "rcx"]
    env = {"LD_PRELOAD": str(t.build.dir / "test/tools/.libs/libfake_gpu.so")}
    assert examine(t, command, env)["gpu mlx5_0:1"]["detail"] == "UCX can register GPU memory"
    assert "no module" in examine(t, command, env | {"NO_GPU_MODULE": "1"})["gpu mlx5_0:1"]["detail"]


def test_settings(t: Case) -> None:
    (t.dir / "ucx.conf").write_text("# a comment\nUCX_IB_SL = 0\nUCX_RC_TIMEOUT=2s\n")
    found = examine(t, [*t.simulator(), "rcx"], {
        "UCX_RC_TIMEOUT": "3s",
        "UCX_RC_MLX5_TX_QUEUE_LEN": "512",
        "UCX_RNDV_THRESH": "8k",
        "UCX_RC_MLX5_TX_QUEUE_LENGTH": 'a"\\',
        "UCX_TX_QUEUE_LEN": "512",
        "UCX_ZCOPY_THRESH": "large",
        "UCX_RC_TX_NUM_GET_OPS": "1",
        "UCX_TLS": "^rc,dc,tcp",
        "UCX_NET_DEVICES": "mlx5_0",
    })
    assert found["setting UCX_IB_SL"]["detail"].startswith("is '0', from ./ucx.conf")
    assert found["setting UCX_RC_TIMEOUT"]["detail"] == "is '3s', from the environment"
    warned = {topic.split()[1] for topic, f in found.items() if f["check"] == "setting" and f["level"] != "ok"}
    assert warned == {"UCX_RC_MLX5_TX_QUEUE_LENGTH", "UCX_TX_QUEUE_LEN", "UCX_ZCOPY_THRESH", "UCX_TLS",
                      "UCX_NET_DEVICES"}


def test_adjusted_value_is_noted(t: Case) -> None:
    found = examine(t, [*t.simulator(), "rcx"], {"UCX_RC_MLX5_RETRY_COUNT": "40", "UCX_RC_MLX5_SIMD": "portable"})
    assert found["loopback mlx5_0:1"]["level"] == found["setting UCX_RC_MLX5_SIMD"]["level"] == "ok"
    assert found["adjusted mlx5_0:1"]["detail"] == "RETRY_COUNT=40 is not a whole number from 0 to 7; using 7."


def test_bad_value_is_named(t: Case) -> None:
    found = examine(t, [*t.simulator(), "rcx"], {"UCX_RC_MLX5_MMIO_MODE": "fast"}, status=1)
    assert "MMIO_MODE" in found["loopback mlx5_0:1"]["detail"]
    assert "bf_post" in found["setting UCX_RC_MLX5_MMIO_MODE"]["detail"]


def test_low_limit(t: Case) -> None:
    found = examine(t, ["prlimit", "--nofile=200", *t.simulator(), "rcx"])
    assert found["limit open-files"]["level"] == "warning"


def test_corrupt_transfer(t: Case) -> None:
    env = {"LD_PRELOAD": str(t.build.dir / "test/tools/.libs/libcorrupt.so"), "CORRUPT": "ep_put_zcopy"}
    found = examine(t, [*t.simulator(), "rcx"], env, status=1)
    assert "differs" in found["loopback mlx5_0:1"]["detail"]
