# SPDX-License-Identifier: BSD-3-Clause
"""The Debian packages, installed by dpkg in a root that has only what they say they need."""

import os
import re
import shutil
from pathlib import Path

import pytest

from apps import perftest
from harness import Case
from harness.build import SYSTEM

DPKG = Path("var/lib/dpkg")
BASE = ["dpkg", "dash", "coreutils", "diffutils", "libc-bin", "ucx-utils"]

# The mounts exist only in the command's own namespace.
ENTER = """
for folder in dev proc sys; do mount --rbind /$folder "$0/$folder"; done
PATH=/usr/sbin:/usr/bin exec chroot "$0" "$@"
"""


def with_dependencies(t: Case, names: list[str]) -> list[str]:
    """Those of the packages, and of all that they depend on, that this system has."""
    tree = t.run(["apt-cache", "depends", "--recurse", "--installed", "--important", *names]).out
    listing = t.run(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n"]).out
    return sorted(set(re.findall(r"^\w\S*", tree, re.M)) & set(re.findall(r"^installed (\S+)", listing, re.M)))


def make_root(t: Case, packages: list[str]) -> Path:
    """Copies installed packages from this system, since tests have no network to fetch them from."""
    root = t.dir / "root"
    for folder in ("dev", "proc", "sys", "tmp", "etc", "var/log", f"{DPKG}/info", f"{DPKG}/updates"):
        (root / folder).mkdir(parents=True)
    for folder in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / folder).mkdir(parents=True)
        (root / folder).symlink_to(f"usr/{folder}")

    for name in t.run(["dpkg-query", "--listfiles", *packages]).out.splitlines():
        copy = root / name.lstrip("/")
        if name.startswith("/") and os.path.isfile(name) and not os.path.lexists(copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(name, copy, follow_symlinks=False)
    (root / DPKG / "status").write_text(t.run(["dpkg-query", "--status", *packages]).out)
    for record in ("/" / DPKG / "info").iterdir():
        if record.name == "format" or record.stem.partition(":")[0] in packages:
            shutil.copy(record, root / DPKG / "info")
    return root


def product_files(root: Path) -> set[str]:
    found = (str(path.relative_to(root)) for path in root.rglob("*"))
    return {name for name in found if re.search("rcx|mlx5sim", name) and not name.startswith("tmp/")}


@pytest.mark.long
@pytest.mark.deadline(900)
def test_install_run_and_purge(t: Case) -> None:
    t.need("dh")
    t.simulator()
    if t.build.ucx_prefix != SYSTEM:
        pytest.skip("the packages are for the system's UCX")
    unshare = ["unshare", "--mount", "--propagation=private", *(["--map-root-user"] if os.geteuid() else [])]
    if t.run([*unshare, "true"], status=None).status:
        pytest.skip("it needs a mount namespace")

    built = t.run([t.build.source / "contrib/build-deb", t.dir / "deb"], {"DEB_BUILD_OPTIONS": "noopt"})
    packages = {Path(file).name.partition("_")[0]: file for file in built.out.split()[-2:]}
    depends = " ".join(t.run(["dpkg-deb", "--field", file, "Depends"]).out for file in packages.values())
    root = make_root(t, with_dependencies(t, BASE + re.findall(r"\b[a-z][\w+.-]+", depends)))
    for name, file in packages.items():
        shutil.copy(file, root / f"tmp/{name}.deb")
    shutil.rmtree(t.dir / "deb")
    inside = [*unshare, "sh", "-ec", ENTER, str(root)]
    t.env |= {"TMPDIR": "/tmp", "HOME": "/tmp", "PATH": f"{t.env['PATH']}:/usr/sbin"}

    t.run([*inside, "dpkg", "--install", "/tmp/rcx.deb"])
    assert not [name for name in product_files(root) if "mlx5sim" in name]
    t.run([*inside, "dpkg", "--install", "/tmp/mlx5sim.deb"])
    assert "librcx.so.0" in t.run([*inside, "ldconfig", "-p"]).out
    perftest.run(t, f"-t am_lat {perftest.UCT}", prefix=inside)
    perftest.run(t, "-t tag_lat", env={"UCX_TLS": "rc_mlx5"}, prefix=inside)
    t.run([*inside, *t.simulator(), "rcx", "verify", "--only=defaults", "--no-bench", "--report=/tmp/report"])

    t.run([*inside, "dpkg", "--purge", "rcx"])
    perftest.run(t, f"-t am_lat {perftest.UCT}", ("stock", "stock"), prefix=inside)
    t.run([*inside, "dpkg", "--purge", "mlx5sim"])
    assert not product_files(root)
    assert "librcx" not in t.run([*inside, "ldconfig", "-p"]).out
