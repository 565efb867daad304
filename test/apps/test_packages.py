# SPDX-License-Identifier: BSD-3-Clause
"""The environment module, the RPM spec and the conda recipe: each is loaded or installed, and carries a job."""

import re
import shutil
from pathlib import Path

import pytest

from apps import ucp
from apps.jobs import INFO, assert_carried
from apps.test_install import makes_a_tarball, unpacked_tarball
from harness import Case
from harness.case import Argv

MODULES = Path("/usr/share/modules/init/bash")
JOB = ["ucx_perftest", "-t", "tag_bw", "-l", "-n", "100", "-w", "10", "-f"]
SETTINGS = INFO | {"UCX_TLS": "rc_x"}


def isolated(t: Case, *words: str | Path) -> Argv:
    """Building a package takes the host's network; a job must not."""
    return [t.build.source / "contrib/loopback-only", *words]


def test_recipes_have_this_version(t: Case) -> None:
    version = t.run(["rcx", "--version"]).out.split()[1]
    for name in ("rpm/rcx.spec", "conda/recipe.yaml"):
        assert re.findall(r"^ *[Vv]ersion: (.*)", (t.build.source / "contrib" / name).read_text(), re.M) == [version]


def test_module_file(t: Case) -> None:
    def run_after(commands: str) -> Argv:
        return ["bash", "-ec", f'. {MODULES}; module use "$0"; {commands}; exec "$@"',
                t.build.stage / "share/modulefiles",
                shutil.which("mlx5sim", path=path) or "", "run", "--", ucp.program(t, "exchange")]

    t.simulator()
    path, t.env["PATH"] = t.env["PATH"], "/usr/bin:/bin"
    assert_carried(t.run(run_after("module load rcx; rcx --version"), SETTINGS), "rcx", ucp.EXCHANGED)
    assert_carried(t.run(run_after("module load rcx; module unload rcx"), SETTINGS), "stock", 0)


@pytest.mark.packages
@pytest.mark.deadline(900)
@makes_a_tarball
def test_rpm(t: Case) -> None:
    tarball = t.build.dir / f"{unpacked_tarball(t).name}.tar.gz"
    # This system's packages are not in RPM's database.
    t.run([t.need("rpmbuild"), "-tb", "--nodeps", f"--define=_topdir {t.dir}/rpm", "--define=optflags -O0", tarball])
    root = t.dir / "root"
    rpm = ["rpm", f"--root={root}"]
    t.run([*rpm, "--install", "--nodeps", *t.dir.glob("rpm/RPMS/*/*.rpm")])
    needs = t.run([*rpm, "--query", "--requires", "rcx"]).out
    assert "libc.so" in needs and not re.search("libuc|ucx|verbs|mlx5", needs)
    simulator = [root / "usr/bin/mlx5sim", "run", "--"]
    assert_carried(t.run(isolated(t, *simulator, root / "usr/bin/rcx", "run", "--", *JOB), SETTINGS), "rcx", 100)
    t.run(isolated(t, *simulator, root / "usr/bin/rcx", "doctor"))
    t.run([*rpm, "--erase", "--nodeps", "rcx", "mlx5sim"])
    assert not [*root.glob("usr/**/*rcx*"), *root.glob("usr/**/*mlx5sim*")]


@pytest.mark.packages
@pytest.mark.deadline(1800)
@makes_a_tarball
def test_conda(t: Case) -> None:
    recipe, channel, prefix = unpacked_tarball(t) / "contrib/conda", t.dir / "channel", t.dir / "env"
    t.run([t.need("rattler-build"), "build", f"--recipe={recipe}", "--channel=conda-forge", f"--output-dir={channel}"])
    t.run([t.need("micromamba"), "create", "-y", "-p", prefix, "-c", channel.as_uri(), "-c", "conda-forge", "rcx",
           "ucx=1.22", "rdma-core", "sysroot_linux-64=2.28"])
    simulator = [prefix / "bin/mlx5sim", "run", "--"]
    # UCX 1.22 loads what is in its own folder.
    assert_carried(t.run(isolated(t, *simulator, prefix / "bin" / JOB[0], *JOB[1:]), SETTINGS), "rcx", 100)
    assert_carried(t.run(isolated(t, *simulator, prefix / "bin/rcx", "run", "--", *JOB), SETTINGS), "rcx", 100)

    # On glibc 2.28 itself, this package carries a job, and the loader of a newer system does no harm.
    old = next(prefix.glob("*-conda-linux-gnu/sysroot/lib64"))
    on_old = [next(old.glob("ld-linux*.so.?")), "--library-path", old, prefix / "bin" / JOB[0], *JOB[1:]]
    assert_carried(t.run(isolated(t, *simulator, *on_old), SETTINGS), "rcx", 100)
    t.run([t.need("micromamba"), "remove", "-y", "-p", prefix, "--force", "rcx"])
    job = t.run(isolated(t, "rcx", "run", "--", *on_old), {"UCX_TLS": "tcp"})
    assert re.fullmatch(r"rcx: cannot load librcx: .*GLIBC.*; carrying on without rcx\n", job.err)
