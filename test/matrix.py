# SPDX-License-Identifier: BSD-3-Clause
"""The transports, adapters and settings under which the public-API googletests run."""

from dataclasses import dataclass
from typing import Literal

EVERYTHING = "*"
REPEATED = "-*Once*"  # such suites choose their own settings


@dataclass(frozen=True)
class Row:
    transport: Literal["rcx", "stock"]
    name: str
    settings: str = ""  # NAME=VALUE words, each without its UCX_
    simulator: str = ""  # options of mlx5sim run
    only: str = REPEATED  # a googletest filter
    group: str = "default"
    since_ucx_minor: int = 13

    def environment(self) -> dict[str, str]:
        pairs = (setting.split("=", 1) for setting in self.settings.split())
        return {f"UCX_{name}": value for name, value in pairs}


ROWS = [
    Row("rcx", "threads", only="*Thread*", group="threads"),
    Row("stock", "default", only=EVERYTHING),
]
