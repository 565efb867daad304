# SPDX-License-Identifier: BSD-3-Clause
"""One run of a test: a scratch folder, a fabric of its own, logs and a deadline."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from harness.build import Build
from harness.process import Env, Process

Argv = Sequence[str | int | Path]

# Lines that would crowd a failure out of its report: UCX's information, statistics, backtraces.
_ROUTINE = re.compile(r"UCX +INFO|rdmacm|^\w+ \d+$|\[0x[\da-f]+\]$")

_serial_numbers = itertools.count()


class Case:
    def __init__(self, build: Build, logs: Path, scratch: Path, seconds: float) -> None:
        self.build = build
        self.logs = logs
        self.dir = scratch
        self.deadline = time.monotonic() + seconds
        fabric = f"test-{os.getpid()}-{next(_serial_numbers)}"
        self.env = build.environment() | {
            "MLX5SIM_FABRIC": fabric,
            "RCX_XRC_DOMAIN": fabric,  # the adapters of all fabrics have the same GUIDs
            "TMPDIR": str(scratch),
            "HOME": str(scratch),  # UCX and Open MPI read settings from there
        }
        self._processes: list[Process] = []

    def start(self, argv: Argv, env: Env | None = None, cwd: Path | None = None) -> Process:
        """Starts a command, with env added to the environment. It is ended with the case."""
        words = [str(word) for word in argv]
        added = dict(env or {})
        number = len(self._processes) + 1
        with (self.logs / "commands").open("a") as commands:
            print(f"{number}:", *(f"{k}={shlex.quote(v)}" for k, v in added.items()),
                  shlex.join(words), file=commands)
        process = Process(words, self.env | added, cwd or self.dir, self.logs / str(number),
                          self.deadline)
        self._processes.append(process)
        return process

    def run(self, argv: Argv, env: Env | None = None, status: int | None = 0,
            cwd: Path | None = None) -> Process:
        """Runs a command to its end and checks its status; None accepts any."""
        return self.start(argv, env, cwd).wait(status)

    def need(self, program: str) -> Path:
        """Finds a program, or skips the test."""
        found = shutil.which(program, path=self.env["PATH"])
        return Path(found) if found else pytest.skip(f"{program} is not installed")

    def simulator(self, *options: str) -> list[str]:
        """The words that run a command on the simulator."""
        if lack := self.build.lack_of_simulator():
            pytest.skip(lack)
        return ["mlx5sim", "run", *options, "--"]

    def last_output(self) -> str:
        lines = []
        for process in self._processes[-2:]:
            for text in (process.out, process.err):
                lines += [line for line in text.splitlines() if not _ROUTINE.search(line)][-15:]
        return "\n".join([*lines, f"logs: {self.logs}"])

    def end(self) -> None:
        for process in self._processes:
            process.end()


@contextlib.contextmanager
def opened(build: Build, logs: Path, seconds: float) -> Iterator[Case]:
    """A case that leaves nothing behind but its logs."""
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    # Not pytest's tmp_path: another user cannot enter it, and it is long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="rcx-") as scratch:
        case = Case(build, logs, Path(scratch), seconds)
        try:
            yield case
        finally:
            case.end()
