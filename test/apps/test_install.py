# SPDX-License-Identifier: BSD-3-Clause
"""Each way of installing gives a product that works with its source and build trees gone."""

import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from apps import perftest
from apps.jobs import INFO, assert_carried
from apps.perftest import UCT
from harness import Case

MAKE = ["make", f"-j{os.cpu_count()}"]
# Where the loaders step in: preloaded, as a module of UCX, and before AddressSanitizer starts.
LOADER_SYMBOLS = {"ucs_load_modules", "ucs_config_sscanf_allow_list", "ucs_module_global_init",
                  "__asan_default_options"}
# `make dist` works in the build folder, so these tests take turns.
makes_a_tarball = pytest.mark.xdist_group("tarball")
NOT_SHIPPED = re.compile(r"\.gitignore|\.ci/.*")


def configure_arguments(t: Case) -> list[str]:
    return [f"--with-ucx={t.build.ucx_prefix}", f"--with-verbs={t.build.verbs_prefix}",
            f"CC={' '.join(t.build.cc)}", "CFLAGS=-O0"]  # which compiles fastest


def need_checkout(t: Case) -> None:
    t.need("git")
    if not (t.build.source / ".git").exists():
        pytest.skip("the source is not a git checkout")


def unpacked_tarball(t: Case) -> Path:
    t.run([*MAKE, "dist"], cwd=t.build.dir)
    t.run(["tar", "xf", max(t.build.dir.glob("rcx-*.tar.gz"), key=os.path.getmtime)])
    return next(t.dir.glob("rcx-*"))


def files_under(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def assert_main_job_runs(t: Case, prefix: Path) -> None:
    t.env["PATH"] = f"{prefix}/bin:{t.env['PATH']}"
    preloaded = t.run(["rcx", "run", "--", "printenv", "LD_PRELOAD"]).out
    assert preloaded.startswith(str(prefix)), preloaded
    perftest.run(t, f"-t am_lat {UCT}")
    perftest.run(t, "-t tag_lat", env={"UCX_TLS": "rc_mlx5"})


def test_only_public_symbols_are_exported(t: Case) -> None:
    libraries = [path for path in t.build.stage.glob("lib/**/*rcx*.so*") if not path.is_symlink()]
    assert any(path.name.startswith("libuct_rcx") for path in libraries)
    header = (t.build.stage / "include/rcx/rcx.h").read_text()
    public = set(re.findall(r"\b(rcx_\w+)\(", header)) | LOADER_SYMBOLS
    exported = set()
    for library in libraries:
        listing = t.run([t.need("nm"), "--dynamic", "--defined-only", library]).out
        exported |= set(re.findall(r"^\w+ [^A] (\w+)", listing, re.M))
    assert exported == public, f"not in both the header and the libraries: {exported ^ public}"


def test_every_symbol_resolves(t: Case) -> None:
    """The linker cannot check the module that libucs loads, which links no UCX."""
    libraries = [path for path in t.build.stage.glob("lib/**/*.so*") if not path.is_symlink()]
    assert any(path.name.startswith("libucs_rcx") for path in libraries)
    for library in libraries:
        loaded = t.run(["ucx_info", "-v"], {"LD_PRELOAD": str(library), "LD_BIND_NOW": "1"})
        assert loaded.err == ""


@pytest.mark.install
@makes_a_tarball
def test_tarball_holds_the_whole_checkout(t: Case) -> None:
    need_checkout(t)
    tracked = t.run(["git", "-c", "safe.directory=*", "ls-files"], cwd=t.build.source).out.split()
    missing = {name for name in tracked if not NOT_SHIPPED.fullmatch(name)}
    missing -= files_under(unpacked_tarball(t))
    assert not missing, f"in no Makefile's list: {' '.join(sorted(missing))}"


def distcheck(t: Case, *arguments: str) -> None:
    # The whole suite runs elsewhere; a sample shows that it works from a read-only tarball.
    flags = shlex.join([*configure_arguments(t), *arguments])
    t.run([*MAKE, "distcheck", "TEST_ARGS=harness/ perftest_uct/rcx/am_lat mpi/rcx/2",
           f"DISTCHECK_CONFIGURE_FLAGS={flags}"], cwd=t.build.dir)


@pytest.mark.long
@pytest.mark.deadline(900)
@makes_a_tarball
def test_distcheck(t: Case) -> None:
    distcheck(t)


@pytest.mark.install
@pytest.mark.deadline(900)
@makes_a_tarball
def test_distcheck_without_googletest(t: Case) -> None:
    distcheck(t, "ac_cv_header_gtest_gtest_h=no")


def cloned_checkout(t: Case) -> Path:
    need_checkout(t)
    t.run(["git", "clone", "--quiet", t.build.source.as_uri(), "clone"])
    t.run(["./autogen.sh"], cwd=t.dir / "clone")
    return t.dir / "clone"


@pytest.mark.long
@pytest.mark.deadline(600)
@pytest.mark.parametrize("source", [
    pytest.param(unpacked_tarball, id="tarball"),
    pytest.param(cloned_checkout, id="clone"),
])
@makes_a_tarball
def test_prefix_and_destdir(t: Case, source: Callable[[Case], Path]) -> None:
    tree, prefix, root = source(t), t.dir / "opt/my-tools_1.0+x", t.dir / "root"
    t.run(["./configure", f"--prefix={prefix}", f"--libdir={prefix}/lib64", *configure_arguments(t)],
          cwd=tree)
    t.run([*MAKE, "install", f"DESTDIR={root}"], cwd=tree)
    assert not prefix.exists()

    moved = shutil.copytree(f"{root}{prefix}", t.dir / "moved", symlinks=True)
    t.run([*MAKE, "uninstall", f"DESTDIR={root}"], cwd=tree)
    assert not files_under(root) and not list(Path(f"{root}{prefix}").rglob("*rcx*"))
    t.run([*MAKE, "install"], cwd=tree)
    shutil.rmtree(tree)

    assert {"bin/rcx", "bin/mlx5sim", "lib64/ucx/libuct_rcx.so.0"} <= files_under(prefix)
    assert files_under(prefix) == files_under(Path(moved))
    assert_main_job_runs(t, prefix)
    shutil.rmtree(prefix)
    assert_main_job_runs(t, Path(moved))


@pytest.mark.long
@pytest.mark.deadline(600)
@makes_a_tarball
def test_in_the_prefix_of_ucx_and_back_to_stock(t: Case) -> None:
    if t.build.ucx_minor < 22:
        pytest.skip("only UCX 1.22 loads every module in its folder")
    tree, prefix = unpacked_tarball(t), t.dir / "prefix"
    shutil.copytree(t.build.ucx_prefix / "lib/ucx", prefix / "lib/ucx", symlinks=True)
    for library in t.build.ucx_prefix.glob("lib/libuc[mpst].so*"):
        shutil.copy(library, prefix / "lib", follow_symlinks=False)
    before = files_under(prefix)
    t.run(["./configure", f"--prefix={prefix}", "--disable-sim", *configure_arguments(t)], cwd=tree)

    # Preloaded, since the programs of UCX may name their own libraries by an RPATH.
    env = INFO | {"UCX_TLS": "rc_x", "LD_PRELOAD": " ".join(f"{prefix}/lib/libuc{x}.so.0" for x in "mstp")}
    job = [*t.simulator(), "ucx_perftest", "-t", "tag_bw", "-l", "-n", "100", "-w", "10", "-f"]
    t.run([*MAKE, "install"], cwd=tree)
    assert_carried(t.run(job, env), "rcx", 100)
    t.run([*MAKE, "uninstall"], cwd=tree)
    assert_carried(t.run(job, env), "stock", 0)
    assert files_under(prefix) == before


@pytest.mark.long
@pytest.mark.deadline(600)
@makes_a_tarball
def test_tarball_without_simulator(t: Case) -> None:
    tree, prefix = unpacked_tarball(t), t.dir / "prefix"
    t.run(["./configure", f"--prefix={prefix}", "--disable-sim", *configure_arguments(t)], cwd=tree)
    t.run([*MAKE, "install"], cwd=tree)
    shutil.rmtree(tree)
    installed = files_under(prefix)
    assert {"bin/rcx", "lib/ucx/libuct_rcx.so.0"} <= installed
    assert not [name for name in installed if "mlx5sim" in name]
    assert_main_job_runs(t, prefix)


@pytest.mark.install
@pytest.mark.deadline(600)
def test_quickstart(t: Case) -> None:
    t.simulator()
    quickstart = t.run([t.build.source / "contrib/quickstart", *configure_arguments(t)],
                       {"BUILD_DIR": str(t.dir / "build")})
    for name in ("am_lat", "am_bw", "put_bw", "get"):
        assert re.search(rf"^{name}( +[\d.]+){{5}}$", quickstart.out, re.M), f"no row for {name}"
    if "on the simulator" in quickstart.out:
        assert re.search(r"^blueflame_writes [1-9]\d{3}", quickstart.out, re.M)
