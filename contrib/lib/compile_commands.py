#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Prints the compilation database of a configured build folder, without building anything."""

import itertools
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

SOURCE = re.compile(r"([\w./+-]+\.cc?)(?= *(?:&&.*)?$)")
KEPT = ("-D", "-U", "-I", "-std=", "-mavx", "-pthread", "-Wall", "-Wextra", "-Wno-")
KEPT_WITH_VALUE = ("-include", "-iquote", "-isystem")


def flags(command: str) -> list[str]:
    words = shlex.split(command.partition(" -c ")[0])
    return [word for before, word in itertools.pairwise(["", *words])
            if word.startswith(KEPT) or word in KEPT_WITH_VALUE or before in KEPT_WITH_VALUE]


def main(build: Path) -> None:
    top = Path(__file__).resolve().parents[2]
    subprocess.run(["make", "--silent", "Makefile", "config.h"], cwd=build, check=True, stdout=sys.stderr)
    # Even a dry run would remake, and so empty, the dependency files that the Makefile includes.
    makefile = re.sub(r"^include .*", "", (build / "Makefile").read_text(), flags=re.M)
    recipes = subprocess.run(
        ["make", "--file=-", "--dry-run", "--always-make", "--old-file=config.h", "V=1",
         "all-programs"],
        cwd=build, input=makefile, check=True, stdout=subprocess.PIPE, text=True).stdout
    database = {}
    for command in recipes.splitlines():
        if " -c " in command and (found := SOURCE.search(command)):
            file = (build / found[1] if (build / found[1]).exists() else top / found[1]).resolve()
            compiler = "c++" if file.suffix == ".cc" else "cc"
            database[file] = {"directory": str(build), "file": str(file),
                              "arguments": [compiler, *flags(command), "-c", str(file)]}
    json.dump(list(database.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
