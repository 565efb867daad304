# SPDX-License-Identifier: BSD-3-Clause
"""Makes a test of each googletest case. The first case of a shard runs all of that shard."""

import functools

import pytest

from harness import googletest
from harness.build import Build
from harness.case import opened
from harness.programs import Shard, programs, shards
from harness.report import Verdict


def parameters(config: pytest.Config):
    build = Build.load(config.option.build, config.option.adapter)
    for program in programs(build):
        marks = [] if program.group == "default" else [getattr(pytest.mark, program.group)]
        # Listing its cases takes a process, so a program that will not run is one item.
        if program.obstacle or f"gtest/{program.name}" not in config.option.select:
            skip = pytest.mark.skip(reason=program.obstacle or "it was not named by --select")
            yield pytest.param(Shard(program), "", id=program.name, marks=[*marks, skip])
            continue
        for shard in shards(build, program):
            together = [*marks, pytest.mark.xdist_group(shard.name)]
            for case in shard.cases:
                yield pytest.param(shard, case, id=f"{program.name}/{case}", marks=together)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize("shard, case", parameters(metafunc.config))


@pytest.fixture(scope="session")
def outcomes(build: Build):
    @functools.cache
    def of(shard: Shard, repetition: int) -> dict[str, googletest.Outcome]:
        with opened(build, build.logs_of(shard.name, repetition), shard.program.seconds) as t:
            return googletest.run(t, shard.program.argv, shard.program.env, shard.cases)

    return of


def test_case(build: Build, outcomes, shard: Shard, case: str, repetition: int, request) -> None:
    verdict, detail, seconds = outcomes(shard, repetition)[case]
    request.node.stash[googletest.SECONDS] = seconds
    if verdict is Verdict.SKIPPED:
        pytest.skip(detail)
    if verdict is Verdict.FAILED:
        pytest.fail(f"{detail}\nlogs: {build.logs_of(shard.name, repetition)}", pytrace=False)
