# SPDX-License-Identifier: BSD-3-Clause
"""An MPI job that meets a fault ends, and says why without being asked to."""

from apps import mpi
from harness import Case, each

QUICK = {"UCX_RC_TIMEOUT": "20ms", "UCX_HANDLE_ERRORS": "none", "UCX_LOG_LEVEL": "warn"}


@each("case", {
    "loss": ("--after 300:loss=1", "retry count exceeded"),
    "port_down": ("--after 300:port-down=mlx5_0:1", "the local port went down"),
    "locked_memory": ("--memlock 8M", "limited to 8388608 bytes. Likely cause: that limit"),
})
def test_job_ends_with_the_reason(t: Case, case: tuple[str, str]) -> None:
    options, reason = case
    wrapper = [*t.simulator(*options.split()), "rcx", "run", "--"]
    job = mpi.launch(t, mpi.installation(t), wrapper, ["-n", 2, mpi.verifier(t)], QUICK, None)
    assert job.status != 0 and "all correct" not in job.out
    assert any("rcx: mlx5_0:1:" in line and reason in line for line in job.output.splitlines())
