# SPDX-License-Identifier: BSD-3-Clause
"""Platforms on which no interface can open, and what rcx says there."""

from harness import Case, each


@each("case", {
    "devx": ("nc-uar", "try", "opened once"),
    "verbs": ("nc-uar", "n", "mlx5dv_create_cq failed"),
    "neither_kind": ("nc-uar,blueflame", "try", "for BlueFlame failed: Operation not supported"),
})
def test_refused_uar_is_the_reason_given(t: Case, case: tuple[str, str, str]) -> None:
    missing, devx, words = case
    if t.build.ucx_minor < 22:
        t.skip("an older memory domain needs a verbs CQ itself, and does not open")
    report = t.run([*t.simulator("--without", missing), "rcx", "run", "--", "ucx_info", "-d"],
                   {"UCX_IB_MLX5_DEVX": devx})
    said = [line for line in report.output.splitlines() if "rcx:" in line]
    assert len(said) == 1 and words in said[0], said
    assert "uncached UAR for a verbs CQ" in said[0] and "not supported" in said[0], said
