# SPDX-License-Identifier: BSD-3-Clause
"""Runs Open MPI jobs on several simulated hosts."""

import pytest

from apps import mpi
from apps.jobs import INFO
from harness import Case, Env, Process
from harness.case import Argv

# Stands in for ssh. The node gets a name and an adapter of its own, and as after a real login,
# neither the caller's LD_PRELOAD nor its UCX settings.
_AGENT = """#!/bin/sh
node=$1
shift
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" MLX5SIM_FABRIC="$MLX5SIM_FABRIC" \\
    LD_LIBRARY_PATH="$LD_LIBRARY_PATH" SIMULATOR_OPTIONS="$SIMULATOR_OPTIONS" \\
    unshare --uts sh -c 'hostname "$1" && exec mlx5sim run --host="$2" $SIMULATOR_OPTIONS -- sh -c "$3"' \\
    sh "$node" "${node#node}" "$*"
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


def launch(t: Case, slots: list[int], job: Argv, env: Env | None = None, adapter: str = "") -> Process:
    """Each host has so many slots. Of UCX's settings, the ranks get only `env` and the log level."""
    t.simulator()
    if t.run([*_NETWORK, "true"], status=None).status:
        pytest.skip("the nodes need user namespaces and veth links")
    agent = t.dir / "agent"
    agent.write_text(_AGENT)
    agent.chmod(0o755)
    hosts = ",".join(f"node{number}:{count}" for number, count in enumerate(slots, 1))
    settings = INFO | t.build.quick_start | dict(env or {})
    exported = [word for name, value in settings.items() for word in ("-x", f"{name}={value}")]
    # Each part of a job with several programs has its own options.
    parts = [word for each in [":", *job] for word in ([each, *exported] if each == ":" else [each])]
    return mpi.launch(t, mpi.installation(t), [*_NETWORK, "env", "-u", "UCX_TLS"],
                      ["--mca", "plm_rsh_agent", str(agent), "--mca", "plm_rsh_no_tree_spawn", "1",
                       "--host", hosts, *parts[1:]], {"SIMULATOR_OPTIONS": adapter})
