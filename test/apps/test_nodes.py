# SPDX-License-Identifier: BSD-3-Clause
"""The forms of mpirun that docs/install.md gives for several nodes."""

import pytest

from apps import mpi
from apps.jobs import INFO
from harness import Case

# Stands in for ssh. The node gets a name and an adapter of its own, and as after a real login,
# neither the caller's LD_PRELOAD nor its UCX settings.
AGENT = """#!/bin/sh
node=$1
shift
exec env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" MLX5SIM_FABRIC="$MLX5SIM_FABRIC" \\
    LD_LIBRARY_PATH="$LD_LIBRARY_PATH" \\
    unshare --uts sh -c 'hostname "$1" && exec mlx5sim run --host="$2" -- sh -c "$3"' \\
    sh "$node" "${node#node}" "$*"
"""

# Open MPI 5 starts no node over loopback, so the job gets a namespace with a link that leads nowhere.
NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-ec", """
ip link set lo up
ip link add near type veth peer far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set far up
exec "$@"
""", "sh"]


@pytest.mark.parametrize("form", ["launcher", "plugin"])
def test_mpirun(t: Case, form: str) -> None:
    t.simulator()
    if form == "plugin" and t.build.ucx_minor < 22:
        pytest.skip("UCX_PLUGIN_PATH needs UCX 1.22")
    if t.run([*NETWORK, "true"], status=None).status:
        pytest.skip("the nodes need user namespaces and veth links")
    agent = t.dir / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    stage = t.build.stage
    words = {
        "launcher": [f"{stage}/bin/rcx", "run", "--"],
        "plugin": ["-x", f"UCX_PLUGIN_PATH={stage}/lib/ucx"],
    }[form]
    nodes = ["--mca", "plm_rsh_agent", str(agent), "--host", "node1,node2", "-n", "2"]
    exported = [word for name in INFO for word in ("-x", name)]
    job = mpi.launch(t, mpi.installation(t), NETWORK, [*nodes, *exported, *words, mpi.verifier(t)])
    mpi.assert_verified(job, ["rcx", "rcx"])
