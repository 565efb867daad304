# SPDX-License-Identifier: BSD-3-Clause
"""The forms of mpirun that docs/install.md gives for several nodes."""

import pytest

from apps import mpi, nodes
from harness import Case


@pytest.mark.parametrize("form", ["launcher", "plugin"])
def test_mpirun(t: Case, form: str) -> None:
    if form == "plugin" and t.build.ucx_minor < 22:
        pytest.skip("UCX_PLUGIN_PATH needs UCX 1.22")
    stage = t.build.stage
    words = {
        "launcher": [f"{stage}/bin/rcx", "run", "--"],
        "plugin": ["-x", f"UCX_PLUGIN_PATH={stage}/lib/ucx"],
    }[form]
    job = nodes.launch(t, [([1, 1], [*words, mpi.verifier(t)])])
    mpi.assert_verified(job, ["rcx", "rcx"])
