# SPDX-License-Identifier: BSD-3-Clause
"""ucx_perftest at the UCT level: on stock, on rcx, and between the two."""

import os
import shutil

import pytest

from apps import perftest
from apps.jobs import MIXED, TRANSPORTS, Transport, statistics
from apps.perftest import ITERATIONS, UCT
from harness import Case

BASIC = {
    "am_lat": "-t am_lat",
    "am_bw": "-t am_bw",
    "put_bw": "-t put_bw",
    "get": "-t get -D zcopy -s 4096",
}
FURTHER = {
    "am_iov": "-t am_bw -D shortiov -s 16,32",
    "am_bcopy": "-t am_bw -D bcopy -s 4000",
    "am_zcopy": "-t am_bw -D zcopy -s 4000,4000",
    "put_lat": "-t put_lat",
    "put_bcopy": "-t put_bw -D bcopy -s 8000",
    "put_zcopy": "-t put_bw -D zcopy -s 100000",
    "get_bcopy": "-t get -D bcopy -s 1000",
    "add": "-t add_lat",
    "fadd": "-t fadd",
    "swap32": "-t swap -s 4",
    "cswap": "-t cswap",
}
TESTS = BASIC | FURTHER
CREDIT_WINDOW = 512
NOBODY = 65534


@pytest.mark.parametrize("name", BASIC)
@pytest.mark.parametrize("tl", ["rc_mlx5", "rc_verbs"])
def test_stock(t: Case, tl: str, name: str) -> None:
    client, _ = perftest.run(t, f"{TESTS[name]} -x {tl} -d mlx5_0:1", ("stock", "stock"))
    assert statistics(client)["doorbells"] > 0


@pytest.mark.parametrize("name", TESTS)
def test_rcx(t: Case, name: str) -> None:
    perftest.run(t, f"{TESTS[name]} {UCT}")


@pytest.mark.parametrize("mode", ["auto", "bf_post", "bf_post_mt", "db", "db_lock"])
def test_mmio_mode(t: Case, mode: str) -> None:
    client, _ = perftest.run(t, f"-t am_lat {UCT}", env={"UCX_IB_MMIO_MODE": mode})
    writes = statistics(client)["blueflame_writes"]
    assert writes == 0 if mode.startswith("db") else writes >= ITERATIONS, f"{writes} by BlueFlame"


@pytest.mark.parametrize("name", [*BASIC, "am_bcopy", "am_zcopy", "fadd", "swap32"])
@pytest.mark.parametrize("sides", MIXED.values(), ids=MIXED)
def test_mixed(t: Case, sides: tuple[Transport, Transport], name: str) -> None:
    # Active messages stop after one window unless the other implementation grants credits.
    iterations = 3 * CREDIT_WINDOW if "-t am_bw" in TESTS[name] else ITERATIONS
    perftest.run(t, f"{TESTS[name]} {UCT}", sides, iterations=iterations)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_normal_user(t: Case, transport: Transport) -> None:
    prefix = []
    if os.geteuid() == 0:
        prefix = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        needed = [t.build.ucx_prefix / "lib", t.build.verbs_prefix / "lib"]
        if any(t.run([*prefix, "test", "-r", folder], status=None).status for folder in needed):
            pytest.skip("root cannot become a normal user who may read this UCX")
        # The build folder may lie in root's home.
        shutil.copytree(t.build.stage, t.dir / "stage", symlinks=True)
        t.run(["chmod", "-R", "a+rX", t.dir])
        t.env["PATH"] = f"{t.dir}/stage/bin:{t.env['PATH']}"
    perftest.run(t, f"-t am_bw {UCT}", (transport, transport), prefix=prefix)
