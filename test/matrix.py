# SPDX-License-Identifier: BSD-3-Clause
"""The transports, adapters and settings under which the public-API googletests run."""

from dataclasses import dataclass, replace
from typing import Literal

EVERYTHING = "*"
# Leaves out the suites that choose their own adapter, or that range over the settings themselves.
REPEATED = "-" + ":".join([
    "Adapters.*", "Networks.*", "Fences.*", "Configuration.*", "Each*", "FailingCommands.*",
    "Barriers.*", "Shortages.*", "Reordering.*", "ModernAdapters.*", "Coalescing.*",
    "Model.*", "Setting*", "GidIndexRange.*"])
# Every operation and each offload, in a few seconds.
SAMPLE = ":".join([
    "Streams.*/defaults", "Transfers.EveryShortSizeWithoutDeviceMemory/*", "Atomics.Each*",
    "Wire.*", "Batch.Of*", "Events.Each*", "Failure.LostPeer*", "Destruction.InFlight*",
    "DeviceMemory.Size*", "Tags.Expected*", "Race.*/single_packet", "Windows.Is*"])

# Outside strict mode, any doorbell starts every QP of its page, which would hide a missed one.
COALESCING = "Coalescing.*:Lists.Take*:Streams.*/defaults-*.MoreEndpoints*:*.Forked*:*.SaysWhy*"
DC_SAMPLE = f"{SAMPLE}:Lending.*:Dc*"
XRC_SAMPLE = f"{SAMPLE}:SharedConnection.Closed*:SharedConnection.Wrong*:Handshake.Is*"
# Stock's DC keeps those of the cases honest that only rcx's own passes otherwise.
STOCK_DC = "Transfers.*:Atomics.Each*:Streams.*/defaults:Capabilities.*:DcAddress.*:Tags.Expected*"
STOCK_DC += ":Reordering.*:ModernAdapters.*"
WITH_MODEL = REPEATED.replace(":Model.*", "")
# Leaves out the cases that count on one WQE, doorbell or receive buffer a message, or on stock's address.
WITH_PACKS = ":".join([
    WITH_MODEL, "Counters.*", "Registers.*", "DcAddress.IsThe*", "Lending.ServesTheLine*",
    "Failure.ReceiverThatNeverHasABuffer", "Flush.CancelFailsWhatIsInFlight*"])

NEEDS_DEVX = "compression devx indirect-keys masked-atomics multi-packet"


@dataclass(frozen=True)
class Row:
    transport: Literal["rcx", "stock"]
    name: str
    settings: str = ""  # NAME=VALUE words, each without its UCX_
    simulator: str = ""  # options of mlx5sim run
    lacks: str = ""  # what the adapter then lacks, by the names in gtest/common/profile.cc
    only: str = REPEATED  # a googletest filter
    group: str = "default"
    since_ucx_minor: int = 13
    seconds: int | None = None  # a deadline other than the usual
    service: Literal["rc", "dc", "xrc"] = "rc"

    def environment(self) -> dict[str, str]:
        pairs = (setting.split("=", 1) for setting in self.settings.split())
        own = {"RCX_TEST_TRANSPORT": f"{self.service}_mlx5"}
        if self.service == "xrc":
            # Most cases count on a full window from the start.
            own |= {"RCX_TRANSPORTS": "rc,dc,xrc", "UCX_XRC_MLX5_FC_MIN_WND": "512"}
        if "--reorder" in self.simulator:
            own["RCX_TEST_REORDER"] = "1"
        return {f"UCX_{name}": value for name, value in pairs} | own


_SERVICES: list[tuple[str, Literal["rc", "dc"]]] = [("", "rc"), ("dc-", "dc")]

ROWS = [
    Row("rcx", "threads", only="*Thread*", group="threads"),
    Row("stock", "default", only=EVERYTHING),
    Row("rcx", "default", only=EVERYTHING),
    Row("rcx", "verbs-portable", "IB_MLX5_DEVX=n RC_MLX5_SIMD=portable", lacks=NEEDS_DEVX, only=SAMPLE),
    Row("rcx", "strict", simulator="--strict", only=SAMPLE),
    Row("rcx", "coalesce-strict", "RC_MLX5_COALESCE=y", "--strict", only=COALESCING),
    Row("rcx", "coalesce", "RC_MLX5_COALESCE=y", only=WITH_PACKS, group="long"),
    Row("rcx", "strict-all", simulator="--strict", only=EVERYTHING, group="long", seconds=2400),
    Row("stock", "strict-all", simulator="--strict", only=EVERYTHING, group="long", seconds=2400),
    Row("rcx", "verbs", "IB_MLX5_DEVX=n", lacks=NEEDS_DEVX, group="long"),
    Row("rcx", "portable", "RC_MLX5_SIMD=portable", group="long"),
    Row("rcx", "list", "RC_SRQ_TOPO=list", group="long"),
    Row("rcx", "cx4", simulator="--profile cx4", lacks="compression device-memory multi-packet tags",
        group="long"),
    Row("rcx", "vf", simulator="--profile vf", lacks=f"{NEEDS_DEVX} device-memory tags", group="long"),
    Row("rcx", "no-blueflame", simulator="--profile no-blueflame", lacks="blueflame", group="long"),
    Row("rcx", "roce", simulator="--link roce", lacks="infiniband multi-packet tags", group="long"),
    *(Row("rcx", f"{prefix}{profile}-reorder", simulator=f"--profile {profile} --reorder --devices 2", lacks=lacks,
          only=WITH_MODEL, group="long", since_ucx_minor=18, seconds=900, service=service)
      for profile, lacks in [("cx7", ""), ("cx8", "multi-packet tags")] for prefix, service in _SERVICES),
    *(replace(row, name=f"dc-{row.name}", service="dc") for row in [
        Row("rcx", "threads", only="*Thread*", group="threads"),
        Row("stock", "default", only=STOCK_DC),
        Row("rcx", "default", only=EVERYTHING),
        Row("rcx", "strict", simulator="--strict", only=DC_SAMPLE),
        Row("rcx", "coalesce-strict", "DC_MLX5_COALESCE=y", "--strict", only=COALESCING),
        Row("rcx", "coalesce", "DC_MLX5_COALESCE=y", only=WITH_PACKS, group="long"),
        Row("rcx", "verbs-portable", "IB_MLX5_DEVX=n RC_MLX5_SIMD=portable", lacks=f"{NEEDS_DEVX} tags",
            only=DC_SAMPLE),
        Row("rcx", "roce-sample", simulator="--link roce", lacks="infiniband multi-packet tags", only=DC_SAMPLE),
        Row("rcx", "cx4-sample", simulator="--profile cx4", lacks="compression device-memory multi-packet tags",
            only=DC_SAMPLE, group="long"),
        Row("rcx", "vf-sample", simulator="--profile vf --link roce", only=DC_SAMPLE, group="long",
            lacks=f"{NEEDS_DEVX} device-memory infiniband tags"),
        Row("rcx", "strict-all", simulator="--strict", only=EVERYTHING, group="long", seconds=2400),
    ]),
    *(replace(row, name=f"xrc-{row.name}", service="xrc") for row in [
        Row("rcx", "threads", only="*Thread*:Handshake.*", group="threads"),
        Row("rcx", "default", only=WITH_MODEL),
        Row("rcx", "all", only=EVERYTHING, group="long"),
        Row("rcx", "strict", simulator="--strict", only=XRC_SAMPLE),
        Row("rcx", "roce-sample", simulator="--link roce", lacks="infiniband multi-packet tags", only=XRC_SAMPLE),
        Row("rcx", "cx4-sample", simulator="--profile cx4", lacks="compression device-memory multi-packet tags",
            only=XRC_SAMPLE, group="long"),
    ]),
]
