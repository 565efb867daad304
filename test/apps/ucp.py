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


def program(t: Case, name: str) -> Path:
    """Compiles NAME.c, once for all tests."""
    folder = t.build.source / "test/apps"
    sources = [folder / f"{name}.c", folder / "ucp_party.c"]
    built = t.build.dir / f"ucp_{name}"
    if not built.exists() or built.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        ucx = t.build.ucx_prefix
        mine = built.with_suffix(f".{os.getpid()}")  # another worker may be running the program
        t.run([*t.build.cc, "-std=gnu11", "-D_GNU_SOURCE", "-O1", "-Wall", "-Wextra", "-Werror",
               *sources, "-o", mine, f"-isystem{ucx}/include", f"-L{ucx}/lib", f"-Wl,-rpath,{ucx}/lib",
               "-lucp", "-lucs", "-ldl"])
        mine.replace(built)
    return built
