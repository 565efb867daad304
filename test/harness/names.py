# SPDX-License-Identifier: BSD-3-Clause
"""The names and groups by which test/run knows pytest's items."""

import pytest

from harness.programs import Shard

GROUPS = ["long", "install", "packages", "threads", "rdma-core"]
REPETITION = "#"  # begins the id of a repetition, which is no part of a name


def result_name(item: pytest.Item) -> str:
    """Such as apps/mpi/rcx/2, or gtest/test_uct/rcx/default/Wire.Credits."""
    assert isinstance(item, pytest.Function)
    # The public id joins these with a dash, which they may hold themselves.
    ids = item.callspec._idlist if hasattr(item, "callspec") else []
    function = [item.path.stem.removeprefix("test_"), item.originalname.removeprefix("test_")]
    return "/".join([item.path.parent.name, *([] if "shard" in item.fixturenames else function),
                     *(label for label in ids if not label.startswith(REPETITION))])


def selector(item: pytest.Item) -> str:
    """What patterns match: the same, but that a googletest case goes by its program and row."""
    assert isinstance(item, pytest.Function)
    shard = item.callspec.params.get("shard") if hasattr(item, "callspec") else None
    return f"gtest/{shard.program.name}" if isinstance(shard, Shard) else result_name(item)


def group(item: pytest.Item) -> str:
    return next((g for g in GROUPS if item.get_closest_marker(g.replace("-", "_"))), "default")
