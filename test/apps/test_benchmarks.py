# SPDX-License-Identifier: BSD-3-Clause
"""Debian's hpcc and NetPIPE, each with its own verification."""

import re
from pathlib import Path

import pytest

from apps import mpi
from apps.jobs import assert_carried
from harness import Case, Process
from harness.build import SYSTEM

# hpcc reads each value from the start of a fixed line: HPL's input, then PTRANS's.
HPCC_INPUT = ["", "", "HPL.out", "8",
              "1", "256",  # one problem size
              "1", "32",  # one block size
              "0", "1", "1", "2",  # one grid, of 1 x 2 ranks
              "16.0",  # the residual allowed
              *"1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8".split(),  # one variant of the algorithm
              "", "0", "", "0", ""]  # no further sizes for PTRANS

OFFLOADS = {"default": {}, "tag_offload": {"UCX_RC_TM_ENABLE": "y"}}


def on_two_ranks(t: Case, program: list[str | Path], env: dict[str, str]) -> Process:
    job = mpi.launch(t, SYSTEM, [*t.simulator(), "rcx", "run", "--"], ["-n", 2, *program], env)
    assert_carried(job, "rcx", 100, processes=2)
    return job


@pytest.mark.long
@pytest.mark.deadline(900)
@pytest.mark.parametrize("env", OFFLOADS.values(), ids=OFFLOADS)
def test_hpcc(t: Case, env: dict[str, str]) -> None:
    (t.dir / "hpccinf.txt").write_text("".join(f"{value} #\n" for value in HPCC_INPUT))
    on_two_ranks(t, [t.need("hpcc")], env)
    report = (t.dir / "hpccoutf.txt").read_text()
    (t.logs / "hpccoutf.txt").write_text(report)
    assert "Success=1" in report and "PASSED" in report and "FAILED" not in report
    assert re.findall(r"^MPIRandomAccess\w*_Errors=(\d+)", report, re.M) == ["0", "0"]


@pytest.mark.long
@pytest.mark.deadline(300)
@pytest.mark.parametrize("mode", [
    pytest.param([], id="blocking"),
    pytest.param(["-a"], id="preposted"),
    pytest.param(["-S"], id="synchronous"),
    pytest.param(["-z"], id="wildcard"),
])
@pytest.mark.parametrize("env", OFFLOADS.values(), ids=OFFLOADS)
def test_netpipe(t: Case, env: dict[str, str], mode: list[str]) -> None:
    job = on_two_ranks(t, [t.need("NPopenmpi"), "-i", "-n", "10", "-u", "4194304", *mode], env)
    assert job.output.count("Integrity check passed") >= 30
    assert "Integrity check failed" not in job.output
