# SPDX-License-Identifier: BSD-3-Clause
"""rcx bench. Its counts are checked; of its times, only that they are there."""

import csv
import json
import platform
import re
from pathlib import Path
from typing import Any

import pytest

from harness import Case

Row = dict[str, Any]
BOTH = "--transports=rcx,rc_mlx5"


def bench(t: Case, *options: str, inside: tuple[str, ...] = ()) -> dict[str, Row]:
    process = t.run([*t.simulator(), *inside, "rcx", "bench", "--json", "--bursts=2", *options])
    report = json.loads(process.out)
    assert report["simulated"]
    return {row["label"]: row for row in report["rows"]}


def is_one(per_message: float) -> bool:
    """One for each message, and at most one more for a credit grant among 32 or more."""
    return 1 <= per_message < 1 + 2 / 32


def need_counts(t: Case) -> None:
    if platform.machine() != "x86_64":
        pytest.skip("instructions are counted on x86-64 only")
    if t.build.sanitizers:
        pytest.skip("stepping through a sanitizer's instrumentation is slow and says nothing")


def need_tuned_counts(t: Case) -> None:
    need_counts(t)
    if not re.search(r"^CFLAGS = .*-O[23]", (t.build.dir / "Makefile").read_text(), re.MULTILINE):
        pytest.skip("the targets are for an optimised build")
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the targets are for the AVX2 path")


def check_targets(t: Case, limits: dict[str, tuple[float, float]], *options: str) -> None:
    """Each operation has the most that its post and its whole may cost, as a share of stock's."""
    need_tuned_counts(t)
    for row in bench(t, f"--rows={','.join(limits)}", "--measure=counts", BOTH, *options).values():
        post, whole = limits[row["operation"]]
        assert row["rcx_over"]["rc_mlx5"]["post_instructions"] <= post, row["label"]
        assert row["rcx_over"]["rc_mlx5"]["whole_instructions"] <= whole, row["label"]
        assert row["rcx"]["whole_fences"] <= row["rc_mlx5"]["whole_fences"], row["label"]


def test_counts_are_exact_and_add_up(t: Case) -> None:
    need_counts(t)
    options = ("--rows=am_short", "--measure=counts", "--bursts=1")
    row = bench(t, *options, "--profile=profile")["am_short:8"]
    with (t.dir / "profile").open() as file:
        sites = list(csv.DictReader(file, delimiter="\t"))
    for transport in ("rcx", "rc_mlx5", "rc_verbs"):
        listed = sum(float(s["per_message"]) for s in sites if s["transport"] == transport)
        assert abs(listed - row[transport]["whole_instructions"]) < 0.5
        assert row[transport]["mmio_bytes"] >= 64
        assert row[transport]["post_fences"] >= 1
    # Not stock's: where the compiler made a memmove of its BlueFlame copy, it stores twice.
    assert is_one(row["rcx"]["doorbells"])
    assert is_one(row["rcx"]["mmio_bytes"] / 64)
    assert row["rcx"]["post_caller_instructions"] == row["rc_mlx5"]["post_caller_instructions"]
    ratio = row["rcx"]["post_instructions"] / row["rc_mlx5"]["post_instructions"]
    assert abs(row["rcx_over"]["rc_mlx5"]["post_instructions"] - ratio) < 0.001

    # Under `rcx run`, and with rcx among the plugins, stock must still be stock.
    t.env["UCX_PLUGIN_PATH"] = f"{t.dir}:{t.build.stage}/lib/ucx"
    assert bench(t, *options, inside=("rcx", "run", "--"))["am_short:8"] == row


def test_short_operations_meet_their_targets(t: Case) -> None:
    whole = 0.37 if t.build.ucx_minor >= 22 else 0.60
    check_targets(t, {"am_short": (0.45, whole), "put_short": (0.45, whole)})


@pytest.mark.long
@pytest.mark.deadline(600)
def test_other_operations_meet_their_targets(t: Case) -> None:
    whole = 0.50 if t.build.ucx_minor >= 22 else 0.60
    others = {name: (1.0, whole) for name in ("am_bcopy", "put_zcopy", "get_zcopy", "fadd64")}
    check_targets(t, others | {"progress": (0.75, 0.75)}, "--bursts=12")


@pytest.mark.long
@pytest.mark.deadline(600)
def test_cost_does_not_grow_with_endpoints(t: Case) -> None:
    need_tuned_counts(t)
    rows = bench(t, "--rows=am_short,am_short@10000", "--measure=counts", "--transports=rcx", "--bursts=12")
    one, many = (row["rcx"]["whole_instructions"] for row in rows.values())
    assert many <= 1.1 * one


def check_dc_targets(t: Case, limits: dict[str, float]) -> None:
    need_tuned_counts(t)
    if t.build.ucx_minor < 22:
        pytest.skip("the targets are for UCX 1.22")
    rows = bench(t, f"--rows={','.join(limits)}", "--measure=counts", "--transports=rcx_dc,dc_mlx5", "--bursts=36")
    for limit, row in zip(limits.values(), rows.values(), strict=True):
        assert row["rcx_over"]["dc_mlx5"]["whole_instructions"] <= limit, row["label"]
        # Each side has a few that it pays once, as it makes an initiator.
        assert row["rcx_dc"]["whole_fences"] <= row["dc_mlx5"]["whole_fences"] + 0.005, row["label"]


def test_short_operations_meet_their_targets_on_dc(t: Case) -> None:
    check_dc_targets(t, {"am_short": 0.45, "put_short": 0.45, "am_short@100000": 0.45 * 1.15})


@pytest.mark.long
@pytest.mark.deadline(900)
def test_other_operations_meet_their_targets_on_dc(t: Case) -> None:
    names = "put_short am_bcopy am_zcopy put_bcopy put_zcopy get_bcopy get_zcopy fadd64".split()
    check_dc_targets(t, {name: 0.55 for name in names} | {f"{name}@100000": 0.55 * 1.15 for name in names})


def test_short_message_on_xrc_costs_at_most_15_instructions_more(t: Case) -> None:
    need_tuned_counts(t)
    row = bench(t, "--rows=am_short", "--measure=counts", "--transports=rcx,rcx_xrc", "--bursts=24")["am_short:8"]
    assert row["rcx_xrc"]["whole_instructions"] <= row["rcx"]["whole_instructions"] + 15


def test_lending_stands_beside_registering(t: Case) -> None:
    need_counts(t)
    row = bench(t, "--rows=lend", "--measure=counts,time", "--transports=rcx,rc_mlx5,rcx_dc")["lend:4096"]
    assert row["rcx"]["doorbells"] == 2 and "whole_ns" in row["rcx_over"]["rc_mlx5"]
    assert "whole_instructions" not in row["rc_mlx5"]
    assert row["rcx_dc"]["reason"] == "it has no windows"


@pytest.mark.parametrize("link", ["ib", "roce"])
def test_dc_endpoint_takes_no_more_than_stocks(t: Case, link: str) -> None:
    if t.build.sanitizers:
        pytest.skip("a sanitizer adds memory of its own to each allocation")
    report = t.run([*t.simulator("--link", link), "rcx", "bench", "--json", "--rows=memory@100000",
                    "--transports=rcx_dc,dc_mlx5"]).out
    [row] = json.loads(report)["rows"]
    assert 0 < row["rcx_dc"]["endpoint_kib"] <= row["dc_mlx5"]["endpoint_kib"]


def test_memory_meets_its_target(t: Case) -> None:
    if t.build.sanitizers:
        pytest.skip("a sanitizer adds memory of its own to each allocation")
    row = bench(t, "--rows=memory", BOTH)["memory@2000"]
    assert row["rcx_over"]["rc_mlx5"]["endpoint_kib"] <= 0.35


def test_a_batch_rings_once(t: Case) -> None:
    need_counts(t)
    rows = bench(t, "--rows=am_short,batch", "--measure=counts", "--transports=rcx")
    assert round(rows["batch:8"]["rcx"]["doorbells"] * 64) in (2, 3)  # two batches, perhaps a grant
    assert rows["batch:8"]["rcx"]["post_instructions"] < rows["am_short:8"]["rcx"]["post_instructions"]


def test_coalescing_shares_doorbells_in_a_window_and_spares_a_lone_message(t: Case) -> None:
    need_tuned_counts(t)
    t.env["UCX_RC_MLX5_MAX_HOLD_TIME"] = "100s"
    rows = bench(t, "--rows=am_short/1,am_short/1+coalesce,am_short/64+coalesce", "--measure=counts",
                 "--transports=rcx")
    off, on, window = (row["rcx"] for row in rows.values())
    assert [(row["window"], row["coalesce"]) for row in rows.values()] == [(1, False), (1, True), (64, True)]
    assert is_one(off["doorbells"])
    assert is_one(on["doorbells"])
    assert on["whole_instructions"] <= 1.03 * off["whole_instructions"]
    assert 0 < window["doorbells"] <= 0.10


def test_a_list_rings_once(t: Case) -> None:
    need_counts(t)
    rows = bench(t, "--rows=put_sgl/64,get_sgl/64", "--measure=counts", "--transports=rcx", "--bursts=4")
    assert [round(row["rcx"]["doorbells"] * 64, 1) for row in rows.values()] == [1, 1]


def test_model_charges_each_mmio_write_on_both_sides(t: Case) -> None:
    need_counts(t)
    options = ("--rows=put_short", "--mmio-ns=100", BOTH)
    row = bench(t, *options)["put_short:8"]
    for side in (row["rcx"], row["rc_mlx5"]):
        assert side["mmio_writes"] >= 1
        assert side["modelled_ns"] == pytest.approx(side["whole_ns"] + 100 * side["mmio_writes"], abs=0.5)
    table = t.run([*t.simulator(), "rcx", "bench", "--bursts=1", *options]).out
    assert "A model, not a measurement: host time, and 100 ns" in table


def test_says_whether_coalescing_won(t: Case) -> None:
    rows = bench(t, "--rows=put_short,put_short+coalesce", "--measure=wire", "--transports=rcx")
    off, on = (row["rcx"] for row in rows.values())
    assert "wins_in_rate" not in off
    gains = {"wins_in_rate": on["million_messages_per_second"] / off["million_messages_per_second"],
             "wins_in_latency": off["latency_us"] / on["latency_us"]}
    for key, gain in gains.items():
        assert on[key] in ({"on"} if gain > 1.05 else {"off"} if gain < 0.95 else {"on", "off", "neither"})


def test_every_operation_runs(t: Case) -> None:
    need_counts(t)
    names = "am_bcopy,am_zcopy,put_short,put_bcopy,put_zcopy,get_bcopy,get_zcopy,fadd64,progress,ucp_tag"
    rows = bench(t, f"--rows={names}", "--measure=counts", "--transports=rcx", "--bursts=1")
    assert len(rows) == len(names.split(","))
    for label, row in rows.items():
        assert row["rcx"]["post_instructions"] > row["rcx"]["post_caller_instructions"], label
        assert is_one(row["rcx"]["doorbells"] + (label == "progress")), label


def need_mpi(t: Case) -> None:
    need_counts(t)
    t.need("mpirun")
    if t.build.ucx_minor != 13 and not (t.build.ucx_prefix / "bin/mpirun").exists():
        pytest.skip("there is no Open MPI for this UCX")
    t.env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")


@pytest.mark.long
@pytest.mark.deadline(600)
def test_stream_rows(t: Case) -> None:
    need_mpi(t)
    rows = bench(t, "--rows=streams", "--measure=counts", "--transports=rcx")
    assert len(rows) == 6
    for label, row in rows.items():
        doorbells = row["rcx"]["doorbells"]
        assert 0 < doorbells <= 0.25 if row["coalesce"] else is_one(doorbells), label


@pytest.mark.long
def test_mpi_row(t: Case) -> None:
    need_mpi(t)
    row = bench(t, "--rows=mpi", "--measure=counts", "--transports=rcx", "--bursts=1")["mpi:8"]
    assert is_one(row["rcx"]["doorbells"])
    assert row["rcx"]["whole_instructions"] > row["rcx"]["post_instructions"]


def test_times_memory_and_many_endpoints(t: Case) -> None:
    rows = bench(t, "--rows=am_short@3,memory@40", "--measure=time,wire", "--transports=rcx")
    for key in ("post_ns", "completion_ns", "latency_us", "million_messages_per_second", "connect_us"):
        assert key in rows["am_short:8@3"]["rcx"]
    assert "post_instructions" not in rows["am_short:8@3"]["rcx"]
    assert rows["memory@40"]["rcx"]["endpoint_kib"] >= 16


def test_table_names_the_simulator_and_what_was_skipped(t: Case) -> None:
    process = t.run([*t.simulator(), "rcx", "bench", "--rows=put_short,put_short:1M", "--measure=time", BOTH])
    assert "not hardware figures" in process.out
    assert "ratio" in process.out
    assert "put_short:1048576 on rcx skipped: its limit is" in process.out
    assert "[2/2] put_short:1048576" in process.err


def test_says_that_strict_mode_prevents_counting(t: Case) -> None:
    need_counts(t)
    command = ["rcx", "bench", "--rows=put_short", "--measure=counts", "--transports=rcx"]
    assert "Nothing was counted" in t.run([*t.simulator("--strict"), *command]).out


def test_a_failed_job_fails_the_command(t: Case) -> None:
    command = [*t.simulator(), "rcx", "bench", "--rows=am_short", "--transports=rcx"]
    process = t.run(command, {"UCX_RC_MLX5_MMIO_MODE": "wrong"}, status=1)
    assert "am_short:8 on rcx failed" in process.out
    assert "'mlx5_9' is no active mlx5 port" in t.run([*command, "--device=mlx5_9"], status=1).err


@pytest.mark.parametrize("option, message", [
    pytest.param("--rows=am_shrot", "unknown row 'am_shrot'", id="row"),
    pytest.param("--rows=", "unknown row ''", id="empty"),
    pytest.param("--rows=am_short:-1", "the size must be a number from 0 to 1048576, not '-1'", id="size"),
    pytest.param("--rows=fadd64:4", "fadd64 takes no size", id="fixed"),
    pytest.param("--rows=am_short@0", "endpoints must be a number from 1", id="endpoints"),
    pytest.param("--rows=am_short/3", "the window must be a power of two, not 3", id="window"),
    pytest.param("--rows=mpi/4", "mpi takes no window", id="no_window"),
    pytest.param("--rows=am_short+fast", "may end in +coalesce, but not in '+fast'", id="option"),
    pytest.param("--bursts=99999999999999999999", "--bursts must be a number from 1 to 1000", id="bursts"),
    pytest.param("--transports=rcx,tcp", "not 'tcp'", id="transport"),
    pytest.param("--rows", "--rows needs a value", id="value"),
    pytest.param("core", "unexpected argument 'core'", id="argument"),
])
def test_refuses(t: Case, option: str, message: str) -> None:
    assert message in t.run(["rcx", "bench", option], status=2).err
