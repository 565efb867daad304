# SPDX-License-Identifier: BSD-3-Clause
"""Runs Open MPI jobs on several simulated hosts."""

import itertools
from pathlib import Path

import pytest

from apps import mpi
from apps.jobs import INFO
from harness import Case, Env, Process
from harness.case import Argv

# Stands in for ssh. The node gets a name and an adapter of its own, and a boot id, by which UCX
# tells whom it can reach through shared memory. As after a real login, it gets neither the
# caller's LD_PRELOAD nor its UCX settings.
_AGENT = """#!/bin/sh
node=$1
shift
cat /proc/sys/kernel/random/uuid > "$0.$node"
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" MLX5SIM_FABRIC="$MLX5SIM_FABRIC" \\
    LD_LIBRARY_PATH="$LD_LIBRARY_PATH" \\
    unshare --uts --mount sh -ec '
        hostname "$1"
        mount --bind "$3" /proc/sys/kernel/random/boot_id
        exec mlx5sim run --host="$2" -- sh -c "$4"' sh "$node" "${node#node}" "$0.$node" "$*"
"""

# Open MPI 5 starts no node over loopback, so the job gets a namespace with a link that leads nowhere.
_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-ec", """
ip link set lo up
ip link add near type veth peer far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set far up
exec "$@"
""", "sh"]


def launch(t: Case, programs: list[tuple[list[int], Argv]], env: Env | None = None) -> Process:
    """Each program gets hosts of its own, with so many ranks on each. Of UCX's settings, the ranks
    get only `env` and the log level."""
    t.simulator()
    if t.run([*_NETWORK, "true"], status=None).status:
        pytest.skip("the nodes need user namespaces and veth links")
    agent = t.dir / "agent"
    agent.write_text(_AGENT)
    agent.chmod(0o755)
    settings = INFO | t.build.quick_start | dict(env or {})
    exported = [word for name, value in settings.items() for word in ("-x", f"{name}={value}")]
    numbers = itertools.count(1)
    parts: list[str | int | Path] = []
    for ranks, command in programs:
        hosts = ",".join(f"node{next(numbers)}:{count}" for count in ranks)
        parts += [":", "--host", hosts, "-n", sum(ranks), *exported, *command]
    return mpi.launch(t, mpi.installation(t), [*_NETWORK, "env", "-u", "UCX_TLS"],
                      ["--mca", "plm_rsh_agent", str(agent), "--mca", "plm_rsh_no_tree_spawn", "1", *parts[1:]])
