# SPDX-License-Identifier: BSD-3-Clause
"""Other copies of UCX: those that are installed, and rearrangements of one."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import Case
from harness.build import SYSTEM

_LIBRARIES = ["libucm", "libucs", "libuct", "libucp"]


def others(t: Case) -> dict[str, Path]:
    """The system's UCX and those of contrib/check-all-ucx, by version, without the build's own."""
    collection = Path(os.environ.get("RCX_UCX_DIR", t.build.source / "build-ucx"))
    versions = {}
    for prefix in (*sorted(collection.glob("*")), SYSTEM):
        if (prefix / "bin/ucx_info").exists():
            found = re.search(r"[Vv]ersion:? (\d+\.\d+)", t.run([prefix / "bin/ucx_info", "-v"]).out)
            assert found
            versions[found[1]] = prefix
    versions.pop(f"1.{t.build.ucx_minor}", None)
    return versions or pytest.skip("no other version of UCX is installed; see contrib/check-all-ucx")


def library_folder(prefix: Path) -> Path:
    return next(path for pattern in ("lib", "lib64", "lib/*") for path in prefix.glob(f"{pattern}/libucp.so.0")).parent


def as_in_a_wheel(t: Case, prefix: Path, tag: str, client: Path) -> Path:
    """Copies a UCX and its client. The libraries get a tag in their names; nothing keeps a short name."""
    source, wheel, outside = library_folder(prefix), t.dir / f"wheel-{tag}", t.dir / f"outside-{tag}"
    names = {f"{name}.so.0": f"{name}-{tag}.so.0.0.0" for name in _LIBRARIES}
    names |= {module.name: f"ucx/{module.name}.0.0" for module in source.glob("ucx/libuct_ib*.so.0")
              if module.name in ("libuct_ib.so.0", "libuct_ib_mlx5.so.0")}
    (wheel / "ucx").mkdir(parents=True)
    outside.mkdir()
    for pattern in ("libibverbs.so.1", "libmlx5.so.1", "libnl*.so.200"):
        for library in source.glob(pattern):
            (outside / library.name).symlink_to(library)
    renaming = [word for old, new in names.items() for word in ("--replace-needed", old, Path(new).name)]
    for old, new in {**names, str(client): client.name}.items():
        shutil.copy(source / Path(new).parent / old, wheel / new)
        # Some versions of patchelf spoil a file when they make several changes at once.
        for change in (renaming, ["--set-rpath", f"$ORIGIN:$ORIGIN/..:{outside}"], ["--set-soname", Path(new).name]):
            t.run([t.need("patchelf"), *change, wheel / new])
    return wheel / client.name


def claiming_to_be(t: Case, version: str) -> Path:
    """The library folder of a copy of the build's UCX whose libucp tells another version."""
    source, folder = library_folder(t.build.ucx_prefix), t.dir / "lib"
    (folder / "ucx").mkdir(parents=True)
    for file in (*(source / f"{name}.so.0" for name in _LIBRARIES), *source.glob("ucx/libuct_ib*.so.0")):
        shutil.copy(file, folder / file.relative_to(source))
    (folder / "libucp.so.0").rename(folder / "librest.so")
    t.run([t.need("patchelf"), "--set-soname", "librest.so", folder / "librest.so"])
    major, minor = version.split(".")
    (t.dir / "version.c").write_text(
        f"void ucp_get_version(unsigned *a, unsigned *b, unsigned *c) {{ *a = {major}; *b = {minor}; *c = 0; }}")
    t.run([*t.build.cc, "-shared", "-fPIC", "version.c", "-o", folder / "libucp.so.0", "-Wl,--no-as-needed",
           f"-L{folder}", "-lrest"])
    return folder
