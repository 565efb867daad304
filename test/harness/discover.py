# SPDX-License-Identifier: BSD-3-Clause
"""Finds the tests of a build: its googletest programs and the functions of test/*/test_*.py."""

import importlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import matrix
from harness import googletest
from harness.build import Build
from harness.case import Case, Function, Test

_GTEST_SECONDS = 420


def _run_plain(t: Case, program: Path) -> None:
    googletest.run(t, [program])


def _run_on_simulator(t: Case, program: Path) -> None:
    googletest.run(t, [*t.simulator(), program])


def _run_row(t: Case, program: Path, row: matrix.Row) -> None:
    if t.build.ucx_minor < row.since_ucx_minor:
        t.skip(f"it needs UCX 1.{row.since_ucx_minor}")
    as_it_is = t.build.on_adapter and not row.simulator
    adapter = [] if as_it_is else t.simulator(*row.simulator.split())
    launcher = ["rcx", "run", "--"] if row.transport == "rcx" else []
    env = t.build.quick_start | row.environment() | {"RCX_TEST_EXPECT": row.transport}
    googletest.run(t, [*adapter, *launcher, program], env, row.only)


def _no_googletest(t: Case) -> None:
    t.skip("configure found no googletest; install libgtest-dev")


def _googletests(build: Build) -> Iterator[Test]:
    if not build.have_gtest:
        yield Test("gtest", _no_googletest)
    for run, programs in ((_run_plain, build.plain_gtests), (_run_on_simulator, build.sim_gtests)):
        for program in programs:
            yield Test(f"gtest/{program.name}", run, {"program": program}, seconds=_GTEST_SECONDS)
    for program, row in itertools.product(build.uct_gtests, matrix.ROWS):
        yield Test(f"gtest/{program.name}/{row.transport}/{row.name}", _run_row,
                   {"program": program, "row": row}, row.group, row.seconds or _GTEST_SECONDS)


def _variants(name: str, function: Function) -> Iterator[Test]:
    axes = getattr(function, "axes", [])
    for choice in itertools.product(*(values.items() for _, values in axes)):
        arguments = {parameter: value for (parameter, _), (_, value) in zip(axes, choice)}
        yield Test("/".join([name, *(label for label, _ in choice)]), function, arguments,
                   **getattr(function, "options", {}))


def _functions(build: Build) -> Iterator[Test]:
    for file in sorted(build.source.glob("test/*/test_*.py")):
        module = importlib.import_module(f"{file.parent.name}.{file.stem}")
        prefix = f"{file.parent.name}/{file.stem.removeprefix('test_')}"
        for name, function in vars(module).items():
            if name.startswith("test_") and callable(function):
                yield from _variants(f"{prefix}/{name.removeprefix('test_')}", function)


def tests(build: Build) -> list[Test]:
    return [*_googletests(build), *_functions(build)]
