# SPDX-License-Identifier: BSD-3-Clause
"""What a UCP job says under real sites' settings, and under those that the other side printed."""

import re

import pytest

from apps.jobs import Transport, client_and_server, over, posted
from harness import Case, Env, Process

TWO_LINKS = ("--devices=2", "--link=ib,roce")
RC = {"UCX_TLS": "rc_x"}


def complaints(process: Process) -> list[str]:
    return re.findall(r"UCX +((?:WARN|ERROR|FATAL).*)", process.output)


def make_worker(t: Case, env: Env, adapter: tuple[str, ...] = TWO_LINKS,
                transport: Transport = "rcx") -> list[str]:
    """Opens every interface of a UCP worker, connects it to itself, and returns the complaints."""
    command = [*t.simulator(*adapter), *over(transport), "ucx_info", "-e", "-u", "t"]
    process = t.run(command, t.build.quick_start | dict(env))
    assert "lane[" in process.out
    return complaints(process)


def test_sites_settings_run_with_one_warning(t: Case) -> None:
    env = {"UCX_RC_MLX5_RETRY_COUNT": "40", "UCX_RC_MLX5_TM_ENABLE": "y", "UCX_IB_TRAFFIC_CLASS": "0xE0",
           "UCX_RC_MLX5_RX_QUEUE_LEN": "32768", "UCX_RC_MLX5_SEG_SIZE": "512", "UCX_LOG_LEVEL": "info"}
    # One message at a time: tag_bw's receives share a buffer, where tag offload puts a rendezvous header.
    command = [*t.simulator(*TWO_LINKS), *over("rcx"), t.need("ucx_perftest"),
               "-t", "tag_lat", "-s", "100000", "-n", "100", "-w", "1", "-f"]
    client, server = client_and_server(t, command, command, t.build.quick_start | RC | env)
    assert sum(posted(client).values()) >= 100
    for process in (client, server):
        [warning] = complaints(process)
        for note in ("RETRY_COUNT=40 is not a whole number from 0 to 7; using 7.",
                     "RX_QUEUE_LEN=32768 is not a whole number from 1 to 32767; using 32767.",
                     "TRAFFIC_CLASS=0xE0 is 224 to rcx, but stock reads it as 0.",
                     "TM_ENABLE=y cannot be honoured on mlx5_1:1: the port has no tag matching; using n."):
            assert note in warning


def test_later_notes_are_no_warnings(t: Case) -> None:
    # This opens and closes one interface after the other.
    env = {"UCX_RC_MLX5_RETRY_COUNT": "40", "UCX_RC_MLX5_SL": "9", "UCX_LOG_LEVEL": "diag"}
    process = t.run([*t.simulator("--devices=3", "--link=ib,roce"), *over("rcx"), "ucx_info", "-d"],
                    t.build.quick_start | env)
    assert re.findall(r"UCX +(\w+) +rcx: (\w+)=", process.output) == [("WARN", "RETRY_COUNT"), ("DIAG", "SL")]


def test_notes_that_do_not_fit_are_counted(t: Case) -> None:
    names = ["RETRY_COUNT", "RNR_RETRY_COUNT", "EXP_BACKOFF", "LOG_ACK_REQ_FREQ", "TX_MAX_POLL", "RX_MAX_POLL",
             "RX_MAX_BATCH", "HOP_LIMIT", "TRAFFIC_CLASS", "ROCE_PATH_FACTOR", "MAX_RD_ATOMIC", "SL", "PKEY",
             "TX_MIN_SGE", "TX_MAX_BATCH", "TX_MIN_INLINE"]
    env = {f"UCX_RC_MLX5_{name}": "0x10000" if name == "PKEY" else "100000" for name in names}
    [warning] = make_worker(t, RC | env, ("--link=roce",))
    more = int(re.findall(r"UCX_LOG_LEVEL=diag shows (\d+) more\.$", warning)[0])
    assert more + sum(f" {name}=" in warning for name in names) == len(names)


@pytest.mark.parametrize("env", [
    {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_NET_DEVICES": "mlx5_0:1"},
    {"UCX_RC_MLX5_RETRY_COUNT": "40", "UCX_RC_MLX5_SEG_SIZE": "1M", "UCX_TLS": "ud"},
    {"UCX_IB_GID_INDEX": "3"},
    {"UCX_IB_GID_INDEX": "3", "UCX_NET_DEVICES": "mlx5_1:1"},
    {"UCX_IB_GID_INDEX": "7", "UCX_TLS": "tcp,self"},
    {"UCX_IB_GID_INDEX": "7", "UCX_TLS": "^ib"},
    {"UCX_IB_GID_INDEX": "7", "UCX_NET_DEVICES": "lo"},
    {"UCX_IB_PKEY": "0x7fff", "UCX_IB_TRAFFIC_CLASS": "106"},  # each is for one of the two ports
    {"UCX_IB_SEG_SIZE": "1M", "UCX_RC_MLX5_SEG_SIZE": "8k", "UCX_TLS": "rc_x", "UCX_UD_SEG_SIZE": "8k"},
], ids=lambda env: ",".join(f"{name[4:]}={value}" for name, value in env.items()))
def test_nothing_is_said_of_what_the_job_does_not_use(t: Case, env: dict[str, str]) -> None:
    assert not [text for text in make_worker(t, env) if "rcx" in text or "ERROR" in text]


@pytest.mark.parametrize("devices", ["all", "mlx5_0:1,lo"])
def test_gid_index_that_leaves_no_port_is_named(t: Case, devices: str) -> None:
    env = {"UCX_IB_GID_INDEX": "7" if devices == "all" else "3", "UCX_NET_DEVICES": devices}
    [warning] = [text for text in make_worker(t, env) if "rcx" in text]
    assert re.match(r"WARN +rcx: UCX_IB_GID_INDEX=\d names no GID.*in use are: 0\b.*mlx5_\d:1", warning)


def test_roce_port_without_a_usable_gid_does_not_end_the_job(t: Case) -> None:
    # No address handle can be made from any of its GIDs, as when they are another container's.
    shim = t.dir / "no_handles.c"
    shim.write_text("#include <errno.h>\nvoid *ibv_create_ah(void) { errno = ENODEV; return 0; }\n")
    t.run([*t.build.cc, "-shared", "-fPIC", "-o", "no_handles.so", shim])
    env = {"LD_PRELOAD": str(t.dir / "no_handles.so"), "UCX_LOG_LEVEL": "info", "UCX_TLS": "rc_x,self"}
    command = ["ucx_info", "-w", "-u", "t"]
    if t.run([*t.simulator("--link=roce"), *command], env, status=None).status:
        pytest.skip("this stock cannot make a worker there either")
    process = t.run([*t.simulator("--link=roce"), *over("rcx"), *command], env)
    assert re.search(r"rcx: mlx5_0:1: opened GID fe80:.*RoCE v1", process.out) and not complaints(process)


# Values that stock would refuse or misread as they are typed.
TYPED = {"TRAFFIC_CLASS": "0xE0", "FC_ENABLE": "TRUE", "TX_QUEUE_LEN": "1k", "RX_MAX_BUFS": "inf",
         "PKEY": "0xffff", "TM_ENABLE": "try", "TM_MP_SRQ_ENABLE": "auto", "TIMEOUT": "2 min",
         "SRQ_TOPO": " List, Cyclic", "SEG_SIZE": "4 KiB", "SIMD": "portable", "RETRY_COUNT": "40"}


def printed(t: Case, transport: Transport, option: str, env: Env) -> str:
    text = t.run([*over(transport), "ucx_info", option], t.build.quick_start | dict(env)).out
    return "".join(f"{line}\n" for line in text.splitlines() if not re.search("UCX +(WARN|ERROR)", line))


@pytest.mark.parametrize("place", ["environment", "ucx.conf"])
@pytest.mark.parametrize("writer, typed", [("stock", {}), ("rcx", {}), ("rcx", TYPED)],
                         ids=["stock", "rcx", "rcx-changed"])
def test_printed_settings_are_read_quietly(t: Case, writer: Transport, typed: dict[str, str], place: str) -> None:
    def read(reader: Transport, text: str) -> set[str]:
        """The words of the complaints, in which the variables come in any order."""
        (t.dir / "ucx.conf").write_text(text if place == "ucx.conf" else "")
        env = dict(re.findall(r"^(UCX_\w+)=(.*)", text, re.M)) if place == "environment" else {}
        said = make_worker(t, env, ("--link=ib",) if typed else TWO_LINKS, reader)
        (t.dir / "ucx.conf").unlink()
        return set(re.findall(r"\w+", " ".join(said)))

    option = "-cf" if place == "ucx.conf" else "-c"
    text = printed(t, writer, option, {f"UCX_RC_MLX5_{name}": value for name, value in typed.items()})
    # Stock itself complains of some that it prints, for modules that the job does not load.
    usual = read("stock", printed(t, "stock", option, {}))
    assert not any("RC_MLX5" in word for word in usual)
    assert read("stock" if writer == "rcx" else "rcx", text) <= usual
    if typed:
        assert {"TRAFFIC_CLASS=224", "TX_QUEUE_LEN=1024", "RETRY_COUNT=7", "SRQ_TOPO=list,cyclic"} <= set(
            re.findall(r"^UCX_RC_MLX5_(.*)", text, re.M))


def test_hidden_settings_are_listed_on_request(t: Case) -> None:
    env = {"UCX_RC_MLX5_SIMD": "Portable"}
    assert "UCX_RC_MLX5_SIMD" not in printed(t, "rcx", "-cf", env)
    assert {"UCX_RC_MLX5_SIMD=portable", "UCX_RC_MLX5_TRACE=n"} <= set(printed(t, "rcx", "-ca", env).split())
