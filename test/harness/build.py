# SPDX-License-Identifier: BSD-3-Clause
"""The build under test, as `make check-ready` describes it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

SYSTEM = Path("/usr")

# A setting left in the caller's shell must not change a verdict.
_FOREIGN = ("UCX_", "MLX5", "RCX_", "OMPI_", "GTEST_", "LD_PRELOAD", "MAKE", "MFLAGS", "PYTEST_")
_ADAPTER_CHOICE = ("UCX_NET_DEVICES", "UCX_IB_GID_INDEX", "RCX_TEST_DEVICE")
_ALWAYS_KEPT = ("RCX_TEST_SEED", "RCX_TEST_LONG", "RCX_TEST_DEADLINE_MS", "RCX_TEST_OPERATIONS",
                "RCX_TEST_FAULTS")


@dataclass(frozen=True)
class Build:
    dir: Path
    source: Path
    ucx_prefix: Path
    ucx_minor: int
    verbs_prefix: Path
    cc: list[str]
    sanitizers: list[str]
    have_gtest: bool
    plain_gtests: list[Path]
    sim_gtests: list[Path]
    uct_gtests: list[Path]
    on_adapter: bool

    @staticmethod
    def load(directory: Path, on_adapter: bool = False) -> "Build":
        lines = (directory / "test-manifest").read_text().splitlines()
        field = dict(line.split("=", 1) for line in lines)

        def programs(name: str) -> list[Path]:
            return [directory / program for program in field[name].split()]

        verbs = field["verbs_prefix"]
        return Build(
            dir=directory,
            source=Path(field["source"]).resolve(),
            ucx_prefix=Path(field["ucx_prefix"]),
            ucx_minor=int(field["ucx_minor"]),
            verbs_prefix=SYSTEM if verbs in ("", "yes") else Path(verbs),
            cc=field["cc"].split(),
            sanitizers=field["sanitizers"].replace(",", " ").split(),
            have_gtest=field["have_gtest"] == "yes",
            plain_gtests=programs("plain_gtests"),
            sim_gtests=programs("sim_gtests"),
            uct_gtests=programs("uct_gtests"),
            on_adapter=on_adapter,
        )

    @property
    def stage(self) -> Path:
        return self.dir / "stage"

    @property
    def logs(self) -> Path:
        return self.dir / "test-logs"

    def logs_of(self, name: str, repetition: int = 0) -> Path:
        return self.logs / (name.replace("/", ".") + (f".{repetition}" if repetition else ""))

    def lack_of_simulator(self) -> str:
        """Why nothing can run on the simulator, if that is so."""
        if self.on_adapter:
            return "it needs the simulator, and --adapter was given"
        found = shutil.which("mlx5sim", path=self.environment()["PATH"])
        return "" if found else "mlx5sim is not installed"

    @property
    def quick_start(self) -> dict[str, str]:
        """Spares UCX 1.22 the 0.4 s that it spends patching the C library in each process.

        This mode replaces the allocator instead, which rcx must stand too. UCX 1.13 deadlocks in it.
        """
        return {"UCX_MEM_MMAP_HOOK_MODE": "reloc"} if self.ucx_minor >= 22 else {}

    def environment(self) -> dict[str, str]:
        """The caller's environment, with this build's commands and its UCX's first in PATH."""
        kept = _ALWAYS_KEPT + (_ADAPTER_CHOICE if self.on_adapter else ())
        env = {k: v for k, v in os.environ.items() if k in kept or not k.startswith(_FOREIGN)}
        prefixes = [p for p in (self.stage, self.ucx_prefix, self.verbs_prefix) if p != SYSTEM]
        env["PATH"] = os.pathsep.join([*(str(p / "bin") for p in prefixes), env["PATH"]])
        env.update(LC_ALL="C", RCX_STAGE=str(self.stage), RCX_SRCDIR=str(self.source))
        if self.sanitizers:
            suppressions = self.source / "test/sanitizers"
            env.update(
                # The preloaded libraries come before the sanitizer's, and UCX's memory hooks
                # patch the very functions that it intercepts.
                ASAN_OPTIONS="verify_asan_link_order=0:hard_rss_limit_mb=6000",
                UCX_MEM_EVENTS="n",
                UCX_ERROR_SIGNALS="",
                TSAN_OPTIONS=f"suppressions={suppressions}/thread.supp:history_size=7",
                UBSAN_OPTIONS="print_stacktrace=1",
            )
        return env
