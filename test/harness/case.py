# SPDX-License-Identifier: BSD-3-Clause
"""One run of a test function: a scratch folder, a fabric of its own, logs and a deadline."""

import itertools
import os
import re
import shlex
import shutil
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from harness.build import Build
from harness.process import Env, Process
from harness.report import Result, Verdict

Argv = Sequence[str | int | Path]
Function = Callable[..., object]

# Lines that would crowd a failure out of its report: UCX's information, statistics, backtraces.
_ROUTINE = re.compile(r"UCX +INFO|rdmacm|^\w+ \d+$|\[0x[\da-f]+\]$")

_serial_numbers = itertools.count()


class _Skipped(Exception):
    pass


@dataclass(frozen=True)
class Test:
    """A function with its arguments bound. It passes by returning."""

    name: str
    function: Function
    arguments: Mapping[str, Any] = field(default_factory=dict)
    group: str = "default"
    seconds: int = 120


def each(parameter: str, values: Iterable[Any] | Mapping[str, Any]) -> Callable[[Function], Function]:
    """Repeats a test for each value, named by its key or its text. Stacked, they multiply."""
    named = dict(values) if isinstance(values, Mapping) else {str(v): v for v in values}

    def decorate(function: Function) -> Function:
        vars(function).setdefault("axes", []).insert(0, (parameter, named))
        return function

    return decorate


def group(name: str, seconds: int) -> Callable[[Function], Function]:
    """Takes a test out of the default suite: it runs with --group NAME, under this deadline."""

    def decorate(function: Function) -> Function:
        vars(function)["options"] = {"group": name, "seconds": seconds}
        return function

    return decorate


class Case:
    def __init__(self, test: Test, build: Build, logs: Path, scratch: Path) -> None:
        self.name = test.name
        self.build = build
        self.logs = logs
        self.dir = scratch
        self.parts: list[Result] = []  # a googletest program reports its cases here
        self.deadline = time.monotonic() + test.seconds
        self.env = build.environment() | {
            "MLX5SIM_FABRIC": f"test-{os.getpid()}-{next(_serial_numbers)}",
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

    def skip(self, why: str) -> NoReturn:
        raise _Skipped(why)

    def need(self, program: str) -> Path:
        """Finds a program, or skips the test."""
        found = shutil.which(program, path=self.env["PATH"])
        return Path(found) if found else self.skip(f"{program} is not installed")

    def simulator(self, *options: str) -> list[str]:
        """The words that run a command on the simulator."""
        if self.build.on_adapter:
            self.skip("it needs the simulator, and --adapter was given")
        self.need("mlx5sim")
        return ["mlx5sim", "run", *options, "--"]

    def _last_output(self) -> str:
        lines = []
        for process in self._processes[-2:]:
            for text in (process.out, process.err):
                lines += [line for line in text.splitlines() if not _ROUTINE.search(line)][-15:]
        return "\n".join(f"| {line}" for line in lines)

    def _call(self, test: Test) -> list[Result]:
        try:
            test.function(self, **test.arguments)
        except _Skipped as why:
            return [*self.parts, Result(self.name, Verdict.SKIPPED, str(why))]
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            detail = f"{Path(frame.filename).name}:{frame.lineno}: {str(error) or frame.line}"
            if not isinstance(error, AssertionError):
                detail = traceback.format_exc()
            return [*self.parts, Result(self.name, Verdict.FAILED, f"{detail}\n{self._last_output()}")]
        finally:
            for process in self._processes:
                process.end()
        return self.parts or [Result(self.name, Verdict.PASSED)]

    @staticmethod
    def execute(test: Test, build: Build, logs: Path) -> list[Result]:
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir(parents=True)
        with tempfile.TemporaryDirectory(prefix="rcx-") as scratch:
            return Case(test, build, logs, Path(scratch))._call(test)
