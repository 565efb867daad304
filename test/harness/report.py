# SPDX-License-Identifier: BSD-3-Clause
"""Results, and what is printed about them."""

import enum
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


class Verdict(enum.Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Verdict
    detail: str = ""


def counts(results: Iterable[Result]) -> str:
    count = Counter(result.verdict for result in results)
    return ", ".join(f"{count[verdict]} {verdict.value}" for verdict in Verdict)


def having(verdict: Verdict, results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.verdict is verdict]


def describe(name: str, results: list[Result], seconds: float, logs: Path) -> str:
    """One line for a test, then the reason for each failure in it."""
    failures = having(Verdict.FAILED, results)
    word = "FAIL" if failures else "pass" if having(Verdict.PASSED, results) else "skip"
    note = counts(results) if len(results) > 1 else results[0].detail if word == "skip" else ""
    lines = [f"{word} {seconds:5.1f}s {name}" + (f" ({note})" if note else "")]
    for failure in failures[:10]:
        heading = "" if failure.name == name else failure.name + "\n"
        lines.append(textwrap.indent(heading + failure.detail.rstrip(), "     "))
    if failures:
        lines.append(f"     logs: {logs}")
    return "\n".join(lines)


def conclude(results: list[Result], logs: Path) -> None:
    """Keeps every verdict in `results` and the counts in `summary`, and prints the closing lines."""
    with (logs / "results").open("w") as listing:
        for result in results:
            why = [result.detail] if result.verdict is Verdict.SKIPPED else []
            print(result.verdict.value, result.name, *why, sep="\t", file=listing)
    (logs / "summary").write_text(counts(results) + "\n")
    for failure in having(Verdict.FAILED, results)[:40]:
        print("failed:", failure.name)
    print(counts(results))
