# SPDX-License-Identifier: BSD-3-Clause
"""Builds the UCP programs of this folder."""

import os
from pathlib import Path

from harness import Case, Env

# Failures come soon and leave no backtrace, and a worker is small.
SETTINGS: Env = {
    "UCX_TLS": "rc_x",
    "UCX_RC_TIMEOUT": "20ms",
    "UCX_RC_RETRY_COUNT": "3",
    "UCX_HANDLE_ERRORS": "none",
    "UCX_IB_RX_QUEUE_LEN": "1024",
}


EXCHANGED = 100  # messages that exchange.c sends


def _sources(t: Case, name: str) -> list[Path]:
    return [t.build.source / f"test/apps/{file}.c" for file in (name, "ucp_party")]


def compile_to(t: Case, name: str, output: Path, *flags: str) -> None:
    ucx = t.build.ucx_prefix
    t.run([*t.build.cc, "-std=gnu11", "-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-Werror", *flags,
           *_sources(t, name), "-o", output, f"-isystem{ucx}/include", f"-L{ucx}/lib", f"-Wl,-rpath,{ucx}/lib",
           "-lucp", "-lucs", "-ldl"])


def program(t: Case, name: str) -> Path:
    """Compiles NAME.c, once for all tests."""
    built = t.build.dir / f"ucp_{name}"
    if not built.exists() or built.stat().st_mtime < max(s.stat().st_mtime for s in _sources(t, name)):
        mine = built.with_suffix(f".{os.getpid()}")  # another worker may be running the program
        compile_to(t, name, mine)
        mine.replace(built)
    return built
