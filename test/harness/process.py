# SPDX-License-Identifier: BSD-3-Clause
"""A command that a test started: its output, its deadline and its end."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path

Env = Mapping[str, str]


class Timeout(AssertionError):
    """A deadline passed."""


def wait_until(condition: Callable[[], bool], deadline: float, what: str) -> None:
    """Polls until the condition holds. The deadline is a reading of time.monotonic."""
    while not condition():
        if time.monotonic() > deadline:
            raise Timeout(f"timed out waiting for {what}")
        time.sleep(0.005)


def _session_members(session: int) -> list[int]:
    members = []
    for entry in os.listdir("/proc"):
        with contextlib.suppress(ProcessLookupError):
            if entry.isdigit() and os.getsid(int(entry)) == session:
                members.append(int(entry))
    return members


class Process:
    """Runs in a session of its own, so that all its descendants can be found and ended."""

    def __init__(self, argv: list[str], env: Env, cwd: Path, log: Path, deadline: float) -> None:
        self.command = shlex.join(argv)
        self.deadline = deadline
        self._out = log.with_suffix(".out")
        self._err = log.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self._child = subprocess.Popen(
                argv, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                start_new_session=True)

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def status(self) -> int | None:
        """The exit status, minus the signal if one ended it, or None while it runs."""
        return self._child.poll()

    @property
    def out(self) -> str:
        return self._out.read_text(errors="replace")

    @property
    def err(self) -> str:
        return self._err.read_text(errors="replace")

    @property
    def output(self) -> str:
        return self.out + self.err

    def wait(self, status: int | None = 0) -> "Process":
        """Waits for the exit and checks its status; None accepts any."""
        wait_until(lambda: self.status is not None, self.deadline, self.command)
        assert status in (None, self.status), f"status {self.status}, not {status}: {self.command}"
        return self

    def wait_for(self, condition: Callable[[], bool], what: str) -> None:
        """Waits for something that this process is to bring about."""
        wait_until(lambda: condition() or self.status is not None, self.deadline, what)
        assert condition(), f"status {self.status} before {what}: {self.command}"

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def end(self) -> None:
        # Not killpg: mpirun gives each rank a process group of its own.
        for pid in _session_members(self.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._child.wait()
