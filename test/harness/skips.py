# SPDX-License-Identifier: BSD-3-Clause
"""Reads test/skips."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

_LIST = Path(__file__).parent.parent / "skips"


def is_listed(name: str, reason: str, on_adapter: bool) -> bool:
    lines = [line for line in _LIST.read_text().splitlines() if line.strip() and not line.startswith("#")]
    return any((on_adapter if test == "--adapter" else fnmatchcase(name, test)) and fnmatchcase(reason, why)
               for test, why in (re.split(r"\s{2,}", line.strip(), maxsplit=1) for line in lines))
