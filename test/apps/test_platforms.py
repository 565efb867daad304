# SPDX-License-Identifier: BSD-3-Clause
"""Platforms on which no interface can open, and what rcx says there."""

import pytest

from harness import Case


@pytest.mark.parametrize("missing, devx, words", [
    pytest.param("nc-uar", "try", "opened once", id="devx"),
    pytest.param("nc-uar", "n", "mlx5dv_create_cq failed", id="verbs"),
    pytest.param("nc-uar,blueflame", "try", "for BlueFlame failed: Operation not supported", id="neither_kind"),
])
def test_refused_uar_is_the_reason_given(t: Case, missing: str, devx: str, words: str) -> None:
    if t.build.ucx_minor < 22:
        pytest.skip("an older memory domain needs a verbs CQ itself, and does not open")
    report = t.run([*t.simulator("--without", missing), "rcx", "run", "--", "ucx_info", "-d"],
                   {"UCX_IB_MLX5_DEVX": devx})
    said = [line for line in report.output.splitlines() if "rcx:" in line]
    assert len(said) == 1 and words in said[0], said
    assert "uncached UAR for a verbs CQ" in said[0] and "not supported" in said[0], said
