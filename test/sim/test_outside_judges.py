# SPDX-License-Identifier: BSD-3-Clause
"""The simulator judged by others' code: stock UCX's use of each feature, and rdma-core's tests."""

import gzip
import os
import re
from pathlib import Path

import pytest

from apps import mpi
from apps.jobs import Transport, assert_no_complaint, client_and_server, statistics
from harness import Case
from harness.build import SYSTEM

RDMA_CORE_TESTS = Path("/usr/share/doc/rdma-core/tests")
TAGS = {"UCX_TLS": "rc_x", "UCX_RC_TM_ENABLE": "y", "UCX_TM_THRESH": "0"}
XRC_AND_KEYS = ["test_qp_ex_xrc_send", "test_mw_type1", "test_invalidate_mw_type1", "test_mw_type2_invalidate_local",
                "test_mw_type2_invalidate_remote", "test_mkey_list", "test_mkey_interleaved_new_api",
                "test_mkey_remote_invalidate"]
UCT = "-x rc_mlx5 -d mlx5_0:1"

# The simulator's options, UCX's settings, ucx_perftest's arguments, and the counter that must move.
Feature = tuple[list[str], dict[str, str], str, str]
FEATURES: dict[str, Feature] = {
    "cyclic-queue": ([], {}, f"-t am_bw {UCT}", "receives_cyclic"),
    "device-memory": (["--strict"], {}, f"-t am_lat -s 1000 {UCT}", "dm_reads"),
    "masked-atomics": ([], {}, f"-t fadd -s 4 {UCT}", "wqes_atomic_masked_fa"),
    "rendezvous": ([], {**TAGS, "UCX_RNDV_THRESH": "1000", "UCX_PROTO_ENABLE": "n"}, "-t tag_lat -s 20000",
                   "tag_rendezvous"),
    "strict-am": (["--strict"], {}, f"-t am_bw {UCT}", "blueflame_writes"),
    "strict-put": (["--strict"], {}, f"-t put_bw {UCT}", "wqes_rdma_write"),
    "strict-get": (["--strict"], {}, f"-t get -D zcopy -s 4096 {UCT}", "wqes_rdma_read"),
    "multi-packet": ([], TAGS, "-t tag_bw -s 6000", "receive_strides"),
    "loss": (["--link=roce", "--loss=0.1"], {"UCX_RC_TIMEOUT": "1ms"},
             f"-t get -D zcopy -s 999 {UCT}", "retransmits"),
}


@pytest.mark.parametrize("feature", FEATURES.values(), ids=FEATURES)
def test_stock_uses(t: Case, feature: Feature) -> None:
    options, settings, arguments, counter = feature
    command = [*t.simulator("--stats", *options), str(t.need("ucx_perftest")), *arguments.split(),
               "-n", "60", "-w", "2"]
    sides = client_and_server(t, command, command, {"UCX_IB_MLX5_DEVX": "y", **settings})
    for side in sides:
        assert_no_complaint(side)
    assert sum(statistics(side)[counter] for side in sides) > 0


def test_open_mpi_takes_ucx_unasked(t: Case) -> None:
    """It does so only if sysfs names the adapter's driver."""
    settings = mpi.AS_ROOT | {"UCX_TLS": "rc_x,self"}
    if mpi.installation(t) == SYSTEM:
        # Debian's configuration excludes UCX, and with it goes what hides two broken transports.
        settings |= {"OMPI_MCA_mca_base_param_files": os.devnull, "OMPI_MCA_btl": "^ofi,openib"}
    mpirun = [mpi.installation(t) / "bin/mpirun", "--oversubscribe", "-n", 2, mpi.verifier(t)]
    job = t.run([*t.simulator("--stats"), *mpirun], settings)
    assert "all correct on 2 ranks" in job.out
    assert statistics(job)["wqes"] > 1000


@pytest.mark.long
@pytest.mark.deadline(600)
@pytest.mark.parametrize("transport", ["stock", "rcx"])
def test_mpi_passes_strict_mode(t: Case, transport: Transport) -> None:
    assert statistics(mpi.verify(t, 2, transport, adapter=["--strict"]))["blueflame_writes"] > 0


@pytest.mark.rdma_core
@pytest.mark.deadline(300)
@pytest.mark.parametrize("adapter, must_pass", [
    pytest.param("--profile=cx5", [], id="cx5"),
    pytest.param("--profile=cx7 --link=bond", ["test_odp_dc_traffic", "test_odp_implicit_sync_prefetch_rc_traffic",
                                               "test_rc_modify_lag_port"], id="cx7-bond"),
])
def test_rdma_core_suite(t: Case, adapter: str, must_pass: list[str]) -> None:
    if not (RDMA_CORE_TESTS / "run_tests.py").exists():
        pytest.skip("python3-pyverbs is not installed")
    (t.dir / "tests").mkdir()
    for file in [*RDMA_CORE_TESTS.glob("*.py"), *RDMA_CORE_TESTS.glob("*.py.gz")]:
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (t.dir / "tests" / file.name.removesuffix(".gz")).write_bytes(text)

    command = [*t.simulator(*adapter.split()), "/usr/bin/python3", "tests/run_tests.py", "-v", "--dev", "mlx5_0"]
    report = t.run(command, {"PYTHONPATH": str(t.dir)}, cwd=t.dir).err
    counts = re.search(r"Ran (\d+) tests.*OK \(skipped=(\d+)\)", report, re.S)
    assert counts and int(counts[1]) - int(counts[2]) >= 130
    for name in ("test_dc_rdma_write", "test_dc_send", *XRC_AND_KEYS, *must_pass):
        assert re.search(rf"^{name} .*\n?.* ok$", report, re.M), name
