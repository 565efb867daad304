# SPDX-License-Identifier: BSD-3-Clause
"""The googletest programs of a build, under each row of the matrix, cut into shards."""

import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import matrix
from harness import googletest
from harness.build import Build

_SECONDS = 420
_CASES_IN_A_SHARD = 80


@dataclass(frozen=True)
class Program:
    name: str
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    only: str = "*"
    group: str = "default"
    seconds: int = _SECONDS
    obstacle: str = ""  # why it cannot run in this build


@dataclass(frozen=True, eq=False)
class Shard:
    """Cases that share a process, since starting one costs more than most cases do."""

    program: Program
    number: int = 0
    cases: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"gtest/{self.program.name}/shard{self.number}"


def _row(build: Build, name: str, path: str, row: matrix.Row) -> Program:
    simulated = bool(row.simulator) or not build.on_adapter
    adapter = ["mlx5sim", "run", *row.simulator.split(), "--"] if simulated else []
    launcher = ["rcx", "run", "--"] if row.transport == "rcx" else []
    obstacle = build.lack_of_simulator() if simulated else ""
    if build.ucx_minor < row.since_ucx_minor:
        obstacle = f"it needs UCX 1.{row.since_ucx_minor}"
    env = build.quick_start | row.environment() | {"RCX_TEST_EXPECT": row.transport, "RCX_MODE": "require"}
    if simulated:
        env["RCX_TEST_LACKS"] = " ".join(sorted(row.lacks.split()))
    return Program(f"{name}/{row.transport}/{row.name}", [*adapter, *launcher, path], env, row.only,
                   row.group, row.seconds or _SECONDS, obstacle)


def programs(build: Build) -> Iterator[Program]:
    if not build.have_gtest:
        yield Program("all", [], obstacle="configure found no googletest; install libgtest-dev")
    for path in build.plain_gtests:
        yield Program(path.name, [str(path)])
    for path in build.sim_gtests:
        plain = Program(path.name, ["mlx5sim", "run", "--", str(path)], obstacle=build.lack_of_simulator())
        yield plain
        # ThreadSanitizer cannot follow a child of fork that starts a thread.
        yield replace(plain, name=f"{path.name}/threads", only="-*Processes.*", group="threads")
    for path in build.uct_gtests:
        yield from (_row(build, path.name, str(path), row) for row in matrix.ROWS)


def shards(build: Build, program: Program) -> list[Shard]:
    listing = subprocess.run([*program.argv, "--gtest_list_tests", f"--gtest_filter={program.only}"],
                             env=build.environment() | program.env, stdin=subprocess.DEVNULL,
                             capture_output=True, text=True, timeout=_SECONDS)
    cases = googletest.names(listing.stdout)
    assert listing.returncode == 0 and cases, f"{program.name} lists no case: {listing.stderr}"
    count = math.ceil(len(cases) / _CASES_IN_A_SHARD)
    # Dealt out in turn, since slow cases stand together.
    return [Shard(program, number, cases[number::count]) for number in range(count)]
