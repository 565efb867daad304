#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Draws the plot of performance.md.

Usage: rcx bench --rows sweep --json | docs/plot_sweep.py >docs/sweep.svg
"""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

COLUMNS = 4
PANEL_WIDTH, PANEL_HEIGHT = 220, 190
PLOT_WIDTH, PLOT_HEIGHT = 165, 125
LEFT, TOP = 50, 85
SERIES = {"rc_mlx5": ("stock rc_mlx5", "#b3541e"), "rcx": ("rcx", "#1565c0")}
PHASES = {"whole_instructions": ("whole", "none"), "post_instructions": ("post", "4 3")}

Curve = list[tuple[int, float]]
Curves = dict[tuple[str, str], Curve]


@dataclass(frozen=True)
class Axes:
    """Sizes on a logarithmic scale, against instructions from zero."""

    largest_size: int
    top: float

    def x(self, size: int) -> float:
        return PLOT_WIDTH * math.log2(size + 1) / math.log2(self.largest_size + 1)

    def y(self, instructions: float) -> float:
        return PLOT_HEIGHT * (1 - instructions / self.top)


def text(x: float, y: float, words: object, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def line(points: list[tuple[float, float]], colour: str, dashes: str = "none", width: int = 2) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}" '
            f'stroke-dasharray="{dashes}"/>')


def panel(operation: str, curves: Curves) -> Iterator[str]:
    points = [point for curve in curves.values() for point in curve]
    axes = Axes(max(size for size, _ in points), math.ceil(max(y for _, y in points) / 200) * 200)
    yield text(0, -10, operation, 'font-weight="bold"')
    for level in (0, axes.top / 2, axes.top):
        yield line([(0, axes.y(level)), (PLOT_WIDTH, axes.y(level))], "#ccc", width=1)
        yield text(-5, axes.y(level) + 4, f"{level:.0f}", 'text-anchor="end"')
    for size, label in ((0, "0"), (16, "16"), (256, "256"), (2000, "2K"), (65536, "64K")):
        if size <= axes.largest_size:
            yield text(axes.x(size), PLOT_HEIGHT + 15, label, 'text-anchor="middle"')
    for (transport, metric), curve in curves.items():
        placed = [(axes.x(size), axes.y(value)) for size, value in curve]
        yield line(placed, SERIES[transport][1], PHASES[metric][1])


def legend() -> Iterator[str]:
    x = LEFT
    for name, colour in SERIES.values():
        for phase, dashes in PHASES.values():
            yield line([(x, 42), (x + 28, 42)], colour, dashes)
            yield text(x + 34, 46, f"{name}, {phase}")
            x += 190


def main() -> None:
    report = json.load(sys.stdin)
    operations: dict[str, Curves] = {}
    for row in (row for row in report["rows"] if row["group"] == "sweep"):
        for transport in SERIES:
            for metric in (metric for metric in PHASES if metric in row.get(transport, {})):
                curve = operations.setdefault(row["operation"], {}).setdefault((transport, metric), [])
                curve.append((row["size"], row[transport][metric]))
    if not operations:
        sys.exit("plot_sweep.py: the input has no counts of the sweep")

    width = LEFT + COLUMNS * PANEL_WIDTH - 30
    height = TOP + math.ceil(len(operations) / COLUMNS) * PANEL_HEIGHT - 35
    adapter = "simulated adapter" if report["simulated"] else report["device"]
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
          'font-family="sans-serif" font-size="12">')
    print('<rect width="100%" height="100%" fill="white"/>')
    print(text(LEFT, 22, f"Instructions per message by payload in bytes (UCX {report['ucx']}, {adapter})",
               'font-size="15"'))
    print(*legend(), sep="\n")
    for index, (operation, curves) in enumerate(operations.items()):
        x, y = LEFT + index % COLUMNS * PANEL_WIDTH, TOP + index // COLUMNS * PANEL_HEIGHT
        print(f'<g transform="translate({x},{y})">', *panel(operation, curves), "</g>", sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
