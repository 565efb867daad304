#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Draws a plot of performance.md.

Usage: rcx bench --rows sweep --json | docs/plot.py >docs/sweep.svg
       rcx bench --rows windows --json | docs/plot.py >docs/windows.svg
"""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

LEFT, TOP = 50, 85
GAP_X, GAP_Y = 55, 65
STOCK, RCX, COALESCING = "#b3541e", "#1565c0", "#2e7d32"
SOLID, DASHED = "none", "4 3"


class Series(NamedTuple):
    name: str
    colour: str
    dashes: str


Row = dict[str, Any]
Curves = dict[Series, list[tuple[int, float]]]


@dataclass(frozen=True)
class Figure:
    title: str
    panels: dict[str, Curves]
    ticks: dict[int, str]
    columns: int
    width: int  # of a panel
    height: int


@dataclass(frozen=True)
class Axes:
    """A logarithmic scale, against a cost from zero."""

    figure: Figure
    first: int
    last: int
    top: float

    def x(self, value: int) -> float:
        shift = 1 if self.first == 0 else 0
        least = self.first + shift
        return self.figure.width * math.log2((value + shift) / least) / math.log2((self.last + shift) / least)

    def y(self, cost: float) -> float:
        return self.figure.height * (1 - cost / self.top)


def text(x: float, y: float, words: object, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def line(points: list[tuple[float, float]], colour: str, dashes: str = SOLID, width: int = 2) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}" '
            f'stroke-dasharray="{dashes}"/>')


def panel(figure: Figure, title: str, curves: Curves) -> Iterator[str]:
    points = [point for curve in curves.values() for point in curve]
    highest = max(cost for _, cost in points)
    step = 200 if highest > 10 else 0.4
    axes = Axes(figure, min(figure.ticks), max(x for x, _ in points), math.ceil(highest / step) * step)
    yield text(0, -10, title, 'font-weight="bold"')
    for level in (0, axes.top / 2, axes.top):
        yield line([(0, axes.y(level)), (figure.width, axes.y(level))], "#ccc", width=1)
        yield text(-5, axes.y(level) + 4, f"{level:g}", 'text-anchor="end"')
    for value, label in figure.ticks.items():
        if value <= axes.last:
            yield text(axes.x(value), figure.height + 15, label, 'text-anchor="middle"')
    for series, curve in curves.items():
        yield line([(axes.x(x), axes.y(cost)) for x, cost in curve], series.colour, series.dashes)


def legend(figure: Figure) -> Iterator[str]:
    for index, series in enumerate(next(iter(figure.panels.values()))):
        x = LEFT + 190 * index
        yield line([(x, 42), (x + 28, 42)], series.colour, series.dashes)
        yield text(x + 34, 46, series.name)


def over_sizes(rows: list[Row]) -> Figure:
    panels: dict[str, Curves] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for transport, name, colour in (("rc_mlx5", "stock rc_mlx5", STOCK), ("rcx", "rcx", RCX)):
            for phase, dashes in (("whole", SOLID), ("post", DASHED)):
                if cost := row.get(transport, {}).get(f"{phase}_instructions"):
                    panels[row["operation"]][Series(f"{name}, {phase}", colour, dashes)].append((row["size"], cost))
    ticks = {0: "0", 16: "16", 256: "256", 2000: "2K", 65536: "64K"}
    return Figure("Instructions per message by payload in bytes", panels, ticks, 4, 165, 125)


def over_windows(rows: list[Row]) -> Figure:
    panels: dict[str, Curves] = defaultdict(lambda: defaultdict(list))
    lines = {("rc_mlx5", False): Series("stock rc_mlx5", STOCK, DASHED), ("rcx", False): Series("rcx", RCX, SOLID),
             ("rcx", True): Series("rcx, coalescing", COALESCING, SOLID)}
    for title, metric in (("Instructions, whole", "whole_instructions"), ("Doorbells", "doorbells")):
        for (transport, coalesces), series in lines.items():
            for row in rows:
                if row["coalesce"] == coalesces and (cost := row.get(transport, {}).get(metric)):
                    panels[title][series].append((row["window"], cost))
    ticks = {1 << power: str(1 << power) for power in range(8)}
    return Figure("Cost of a short message by window", panels, ticks, 2, 300, 180)


def main() -> None:
    report = json.load(sys.stdin)
    sweep, windows = ([row for row in report["rows"] if row["group"] == group] for group in ("sweep", "windows"))
    figure = over_sizes(sweep) if sweep else over_windows(windows)
    if not figure.panels:
        sys.exit("plot.py: the input has no counts of the groups sweep or windows")

    step_x, step_y = figure.width + GAP_X, figure.height + GAP_Y
    width = LEFT + figure.columns * step_x - 30
    height = TOP + math.ceil(len(figure.panels) / figure.columns) * step_y - 35
    adapter = "simulated adapter" if report["simulated"] else report["device"]
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
          'font-family="sans-serif" font-size="12">')
    print('<rect width="100%" height="100%" fill="white"/>')
    print(text(LEFT, 22, f"{figure.title} (UCX {report['ucx']}, {adapter})", 'font-size="15"'))
    print(*legend(figure), sep="\n")
    for index, (title, curves) in enumerate(figure.panels.items()):
        x, y = LEFT + index % figure.columns * step_x, TOP + index // figure.columns * step_y
        print(f'<g transform="translate({x},{y})">', *panel(figure, title, curves), "</g>", sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
