# SPDX-License-Identifier: BSD-3-Clause
"""Runs jobs with Open MPI over the build's UCX."""

import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from apps.jobs import INFO, Transport, assert_carried, over
from harness import Case, Env, Process
from harness.build import SYSTEM
from harness.case import Argv

# mpi_verify sends far more than this from each rank, and wiring up alone far less.
_REQUESTS = 1000

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
_SETTINGS = AS_ROOT | {
    # Debian's configuration excludes UCX.
    "OMPI_MCA_pml": "ucx",
    "OMPI_MCA_osc": "ucx",
    "OMPI_MCA_btl": "self",
    "OMPI_MCA_coll": "^sm,ucc",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "UCX_TLS": "rc_x,self",
}


def installation(t: Case) -> Path:
    """The Open MPI that came with the build's UCX, or else the system's."""
    for prefix in (t.build.ucx_prefix, SYSTEM):
        if (prefix / "bin/ompi_info").exists() and (prefix / "bin/mpicc").exists():
            return prefix
    pytest.skip("Open MPI is not installed")


def start(t: Case, prefix: Path, wrapper: Argv, job: Argv, env: Env | None = None) -> Process:
    """Starts `wrapper mpirun job`."""
    libraries = {} if prefix == t.build.ucx_prefix else {"LD_LIBRARY_PATH": f"{t.build.ucx_prefix}/lib"}
    mpirun = [str(prefix / "bin/mpirun"), "--oversubscribe", "--bind-to", "none"]
    return t.start([*wrapper, *mpirun, *job], _SETTINGS | INFO | libraries | dict(env or {}))


def launch(t: Case, prefix: Path, wrapper: Argv, job: Argv, env: Env | None = None) -> Process:
    """The same, to its end."""
    return start(t, prefix, wrapper, job, env).wait()


def compiled(t: Case, name: str) -> Path:
    """Compiles a program of this folder, once for all tests."""
    source = t.build.source / f"test/apps/{name}.c"
    program = t.build.dir / name
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        compiler = "oshcc" if name.startswith("shmem") else "mpicc"
        mine = program.with_suffix(f".{os.getpid()}")  # another worker may be running the program
        t.run([installation(t) / "bin" / compiler, "-std=gnu11", "-O1", "-Wall", "-Wextra", "-Werror",
               source, "-o", mine, "-ldl"], {"OMPI_CC": t.build.cc[-1], "OSHMEM_CC": t.build.cc[-1]})
        mine.replace(program)
    return program


def verifier(t: Case) -> Path:
    return compiled(t, "mpi_verify")


def assert_verified(job: Process, ranks: Sequence[Transport]) -> None:
    assert f"mpi_verify: all correct on {len(ranks)} ranks" in job.out
    assert_carried(job, "rcx" if "rcx" in ranks else "stock", _REQUESTS, ranks.count("rcx"))


def verify(t: Case, ranks: int, transport: Transport = "rcx", env: Env | None = None,
           adapter: Sequence[str] = ()) -> Process:
    """Runs mpi_verify as a user would, with one command in front of mpirun."""
    wrapper = [*t.simulator("--stats", *adapter), *over(transport)]
    job = launch(t, installation(t), wrapper, ["-n", ranks, verifier(t)], env)
    assert_verified(job, [transport] * ranks)
    return job


def verify_mixed(t: Case, transports: Sequence[Transport], env: Env | None = None,
                 adapter: Sequence[str] = (), for_rcx: Sequence[str] = ()) -> Process:
    """Runs mpi_verify with a rank on each of the transports. `for_rcx` has settings that stock would warn of."""
    words = [word for transport in transports
             for word in (":", "-n", "1", *(["env", *for_rcx] if transport == "rcx" else []), *over(transport),
                          str(verifier(t)))]
    job = launch(t, installation(t), t.simulator("--stats", *adapter), words[1:], env)
    assert_verified(job, transports)
    return job
