# SPDX-License-Identifier: BSD-3-Clause
"""The example and the generated page, against the installed product."""

import re
from pathlib import Path

import pytest

from harness import Case


def build_example(t: Case, name: str = "batch") -> str:
    stage = t.build.stage
    # The staged rcx.pc names the prefix that the build was configured for.
    where = [f"--define-variable={name}={stage / folder}"
             for name, folder in (("libdir", "lib"), ("includedir", "include"))]
    flags = t.run([t.need("pkg-config"), *where, "--cflags", "--libs", "rcx"],
                  {"PKG_CONFIG_PATH": str(stage / "lib/pkgconfig")}).out.split()
    sanitize = [f"-fsanitize={name}" for name in t.build.sanitizers]
    t.run([*t.build.cc, "-Wall", "-Wextra", "-Werror", *sanitize, "-o", name,
           t.build.source / f"examples/{name}.c", *flags, f"-Wl,-rpath,{stage / 'lib'}"])
    return f"./{name}"


def test_example_runs_on_rcx(t: Case) -> None:
    out = t.run([*t.simulator(), "rcx", "run", "--", build_example(t)]).out
    assert out == "notified with 0xc0ffee of 6 bytes: hello\n32 messages arrived, of 33 requests\n"


def test_window_example(t: Case) -> None:
    example = build_example(t, "window")
    out = t.run([*t.simulator("--strict"), "rcx", "run", "--", example]).out
    assert out.splitlines() == [f"the buffer is back with: block {number}" for number in (1, 2, 3)]
    assert "rcx_window_create: Unsupported operation" in t.run([*t.simulator(), example], status=1).err


def test_example_is_refused_on_stock(t: Case) -> None:
    job = t.run([*t.simulator(), build_example(t)], status=1)
    assert "rcx_batch_start: Unsupported operation" in job.err


def test_settings_page_is_current(t: Case) -> None:
    listing = t.run(["rcx", "run", "--", "ucx_info", "-cf"]).out
    script = t.build.source / "contrib/settings-page"
    page = t.run(["sh", "-c", 'rcx run -- ucx_info -caf | "$0"', script], {"RCX_TRANSPORTS": "rc,dc,xrc"}).out
    assert listing.count("\nUCX_RC_MLX5_SEG_SIZE=") == 1, "stock's table is listed too"
    assert page == (t.build.source / "docs/settings.md").read_text(), "regenerate docs/settings.md"


def test_every_setting_of_stock_is_known(t: Case) -> None:
    def names(*launcher: str) -> set[str]:
        return set(re.findall(r"^UCX_[RD]C_MLX5_\w+", t.run([*launcher, "ucx_info", "-c"]).out, re.M))

    stock = names()
    assert len(stock) > 100 and stock <= names("rcx", "run", "--")


def test_every_public_call_has_a_manual_page(t: Case) -> None:
    header = (t.build.stage / "include/rcx/rcx.h").read_text()
    calls = re.findall(r"^\w+ (rcx_\w+)\(", header, re.M)
    pages = {page.stem for page in t.build.stage.glob("share/man/man3/*.3")}
    assert len(calls) >= 7 and set(calls) == pages


@pytest.mark.parametrize(("ranks", "setting", "transport"), [
    (50, {}, "rc_mlx5"),
    (70, {}, "dc_mlx5"),
    (300, {}, "dc_mlx5"),
    (300, {"UCX_NUM_EPS": "1"}, "rc_mlx5"),
    (300, {"UCX_TLS": "rc_x,sm,self"}, "rc_mlx5"),
], ids=["small", "medium", "large", "large_with_num_eps", "large_with_tls"])
def test_ucp_chooses_as_documented(t: Case, ranks: int, setting: dict[str, str], transport: str) -> None:
    out = t.run([*t.simulator(), "rcx", "run", "--", "ucx_info", "-e", "-u", "t", "-P", "inter",
                 "-n", str(ranks)], setting).out
    assert re.findall(r"lane\[\d+\]: +\d+:(\w+)/.* am\b", out) == [transport]


def test_sources_named_by_the_architecture_exist(t: Case) -> None:
    page = (t.build.source / "docs/architecture.md").read_text()
    names = re.findall(r"`([\w/]+\.(?:c|h|inl))`", page)
    roots = [t.build.source / "src/uct", t.build.source / "src/uct/ib"]
    assert len(names) > 10
    assert [name for name in names if not any((root / name).exists() for root in roots)] == []


def test_suite_includes_every_file_of_tests(t: Case) -> None:
    folder = t.build.source / "test/gtest/uct"
    included = re.findall(r'#include "(?:uct/)?(test_\w+\.cc)"', (folder / "suite.cc").read_text())
    assert sorted(included) == sorted(path.name for path in folder.glob("test_*.cc"))


def test_links_between_pages_resolve(t: Case) -> None:
    def anchors(page: Path) -> set[str]:
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}

    for page in (t.build.source / "README.md", *t.build.source.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {name}#{anchor}"
