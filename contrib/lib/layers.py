#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Checks that includes and calls point down the layers, and form no large circle.

usage: layers.py TOP COMPILATION-DATABASE [TREE...]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# The folders of each tree, from the top layer down. Those in one string share a rank, and may use
# each other. A folder that is not named belongs to the nearest one above it that is.
LAYERS = {
    "src/sim": ["api", "os", "cm", "uverbs", "devx", "strict", "nic", "fabric", "base"],
    "src/uct": ["ib/install", "ib/rc ib/dc ib/xrc", "ib/conn", "ib/iface", "ib/ops", "ib/tag", "ib/proto",
                "ib/tx", "ib/rx", "ib/config", "ib/mlx5/dev", "ib/mlx5/ring", "ib/base", "abi", "api"],
}
STRANGERS = {"src/uct", "src/sim"}  # neither includes anything of the other
LARGEST_CIRCLE = 3  # a source and its header count as one file

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.M)


class Use(NamedTuple):
    user: Path
    used: Path
    how: str


def sources(tree: str) -> list[Path]:
    return sorted(path for path in Path(tree).rglob("*") if path.suffix in (".c", ".h", ".inl"))


def includes(files: Iterable[Path]) -> Iterator[Use]:
    for file in files:
        for name in INCLUDE.findall(file.read_text()):
            places = (Path(os.path.normpath(folder / name)) for folder in (file.parent, Path("src")))
            if found := next((place for place in places if place.is_file()), None):
                yield Use(file, found, "includes")


def output(*argv: str | Path, cwd: str | None = None) -> str:
    return subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols(binary: str | Path, *options: str) -> set[str]:
    return {line.split()[0].partition("@")[0]
            for line in output("nm", "--portability", *options, binary).splitlines()}


def references(files: list[Path], database: Path) -> Iterator[Use]:
    """Compiles each file, and pairs the symbols that it needs with those that others define."""
    commands = {Path(entry["file"]): entry for entry in json.loads(database.read_text())}

    def defined_and_needed(file: Path) -> tuple[set[str], set[str]]:
        command = commands[file.resolve()]
        with tempfile.TemporaryDirectory() as scratch:
            binary = Path(scratch, "file.o")
            output(*command["arguments"], "-w", "-o", binary, cwd=command["directory"])
            return symbols(binary, "--defined-only", "--extern-only"), symbols(binary, "--undefined-only")

    compiled = [file for file in files if file.resolve() in commands]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tables = dict(zip(compiled, pool.map(defined_and_needed, compiled), strict=True))
    # A file that stands in for a function of the C library is not what its callers mean.
    libc = symbols(output("cc", "-print-file-name=libc.so.6").strip(), "--dynamic", "--defined-only")
    for user, (_, needed) in tables.items():
        for used, (defined, _) in tables.items():
            if shared := needed & defined - libc:
                yield Use(user, used, f"uses {min(shared)} of")


def rank(tree: str, file: Path) -> int | None:
    ranks = {Path(tree, folder): number
             for number, folders in enumerate(LAYERS[tree]) for folder in folders.split()}
    return next((ranks[folder] for folder in file.parents if folder in ranks), None)


def upward(tree: str, uses: list[Use]) -> Iterator[str]:
    for user, used, how in uses:
        low, high = rank(tree, user), rank(tree, used)
        if low is not None and high is not None and high < low:
            yield f"{user} {how} {used}, which is in a higher layer"


def circles(uses: list[Use]) -> Iterator[list[str]]:
    """The sets of files in which each reaches all the others, if they are too large."""
    reach: dict[str, set[str]] = defaultdict(set)
    for user, used, _ in uses:
        reach[str(user.with_suffix(""))].add(str(used.with_suffix("")))
    for middle, beyond in reach.items():
        for reached in reach.values():
            if middle in reached:
                reached |= beyond
    for file, reached in reach.items():
        circle = sorted(other for other in reached if file in reach.get(other, ()))
        if len(circle) > LARGEST_CIRCLE and file == circle[0]:
            yield circle


def findings(tree: str, database: Path) -> Iterator[str]:
    files = sources(tree)
    included = list(includes(files))
    if tree in STRANGERS:
        yield from (f"{user} includes {used}, and the two trees must share nothing"
                    for user, used, _ in included
                    if any(used.is_relative_to(other) for other in STRANGERS - {tree}))
    if tree not in LAYERS:
        return
    yield from (f"{file} is in no layer" for file in files if rank(tree, file) is None)
    for level, uses in (("include", included), ("link", list(references(files, database)))):
        yield from upward(tree, uses)
        for circle in circles(uses):
            yield f"{len(circle)} files form a circle at {level} level: {' '.join(circle)}"


def main(top: str, database: str, *trees: str) -> int:
    commands = Path(database).resolve()
    os.chdir(top)
    found = [finding for tree in trees or sorted({*LAYERS, *STRANGERS})
             for finding in findings(tree, commands)]
    for finding in found:
        print(finding)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
