# SPDX-License-Identifier: BSD-3-Clause
"""What configure refuses, and how it says so."""

from pathlib import Path

import pytest

from harness import Case

SUPPORTED = "1.13 1.14 1.15 1.16 1.17 1.18 1.19 1.20 1.21 1.22 1.23"


def fake_ucx(t: Case, version: str, symbols: str = "") -> Path:
    """An installation with a version and libraries that define the given symbols alone."""
    major, minor = version.split(".")
    prefix = t.dir / "ucx"
    (prefix / "include/uct/api").mkdir(parents=True)
    (prefix / "include/uct/api/version.h").write_text(
        f"#define UCT_VERNO_MAJOR {major}\n#define UCT_VERNO_MINOR {minor}\n")
    (prefix / "lib").mkdir()
    (t.dir / "ucx.c").write_text("".join(f"void {name}(void) {{}}\n" for name in symbols.split()))
    for library in ("libuct.so", "libucs.so"):
        t.run([*t.build.cc, "-shared", "-fPIC", "ucx.c", "-o", prefix / "lib" / library])
    return prefix


def refusal(t: Case, argument: str) -> str:
    configure = t.run([t.build.source / "configure", argument], status=1)
    assert not (t.dir / "Makefile").exists()
    return " ".join(configure.err.split())


@pytest.mark.parametrize("version", ["1.12", "1.24", "2.13"])
def test_unsupported_ucx(t: Case, version: str) -> None:
    message = refusal(t, f"--with-ucx={fake_ucx(t, version)}")
    assert f"UCX {version} is not supported" in message and SUPPORTED in message


def test_ucx_with_statistics(t: Case) -> None:
    prefix = fake_ucx(t, "1.22", "uct_tl_register ucs_stats_node_alloc")
    assert "--enable-stats" in refusal(t, f"--with-ucx={prefix}")


@pytest.mark.parametrize("option", ["with-ucx", "with-verbs"])
def test_empty_prefix(t: Case, option: str) -> None:
    assert f"--{option}: {t.dir} has no include/" in refusal(t, f"--{option}={t.dir}")
