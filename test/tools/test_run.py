# SPDX-License-Identifier: BSD-3-Clause
"""The rcx command itself, and how `rcx run` starts a program."""

import shutil
import signal

import pytest

from harness import Case

LOADER = "lib/ucx/libuct_rcx.so.0"


@pytest.mark.parametrize("name", ["run", "stat", "doctor", "verify", "bench", "rcx"])
def test_help_version_and_unknown_option(t: Case, name: str) -> None:
    command = "rcx" if name == "rcx" else f"rcx {name}"
    assert t.run([*command.split(), "--help"]).out.startswith(f"Usage: {command}")
    assert f"(for UCX 1.{t.build.ucx_minor})" in t.run([*command.split(), "--version"]).out
    assert "unknown option '--frob'" in t.run([*command.split(), "--frob"], status=2).err


def test_manual_has_every_option(t: Case) -> None:
    manual = (t.build.source / "src/tools/rcx/rcx.1").read_text().replace("\\-", "-")
    for command in ("stat", "doctor", "verify", "bench"):
        words = t.run(["rcx", command, "--help"]).out.split()
        options = {word.strip(",") for word in words if word.startswith("--")}
        assert options
        assert not [option for option in options if option not in manual]


def test_is_silent_and_passes_on_the_status(t: Case) -> None:
    assert t.run(["rcx", "run", "--", "sh", "-c", "exit 7"], status=7).output == ""
    t.run(["rcx", "run", "sh", "-c", "kill -TERM $$"], status=-signal.SIGTERM)


def test_says_why_a_program_did_not_start(t: Case) -> None:
    assert "no program given" in t.run(["rcx", "run", "--"], status=2).err
    assert "cannot run ./absent" in t.run(["rcx", "run", "./absent"], status=127).err
    assert "Permission denied" in t.run(["rcx", "run", t.dir], status=126).err


def test_adds_to_ld_preload_once(t: Case) -> None:
    nested = ["rcx", "run", "--", "rcx", "run", "--", "printenv", "LD_PRELOAD"]
    preload = t.run(nested, {"LD_PRELOAD": "libm.so.6 libdl.so.2"}).out
    assert preload == f"libm.so.6:libdl.so.2:{t.build.stage.resolve() / LOADER}\n"


@pytest.mark.parametrize("folder", [
    pytest.param("moved", id="plain"),
    pytest.param("with space", id="space"),
])
def test_works_from_a_moved_installation(t: Case, folder: str) -> None:
    moved = shutil.copytree(t.build.stage, t.dir / folder, symlinks=True)
    process = t.run([moved / "bin/rcx", "run", "cat", "/proc/self/maps"])
    assert str((moved / LOADER).resolve()) in process.out
    assert process.err == ""


def test_refuses_an_installation_that_it_cannot_use(t: Case) -> None:
    moved = shutil.copytree(t.build.stage, t.dir / "a:b", symlinks=True)
    assert "colon" in t.run([moved / "bin/rcx", "run", "true"], status=125).err
    (moved / LOADER).unlink()
    assert "cannot find libuct_rcx" in t.run([moved / "bin/rcx", "run", "true"], status=125).err
