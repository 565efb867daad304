# SPDX-License-Identifier: BSD-3-Clause
"""Where stock starts and moves correct data, rcx does too: each setting, value and adapter."""

import math
import random
import re
from collections import Counter

import pytest

from harness import Case
from settings import differential
from settings.differential import Outcome, Trial

ADAPTERS = {f"{profile}-{link}": [f"--profile={profile}", f"--link={link}", "--memlock=300M",
                                  *(["--mtu=1024"] if link == "roce" else [])]
            for profile in ("cx5", "cx4", "vf", "no-blueflame") for link in ("ib", "roce")}
SAMPLE = 60

# Stock runs with these, and rcx refuses them: the setting, and what the error must say.
REFUSED = {
    # A CQE has 16 bits for a length. Older stock does not check, and delivers long messages cut short.
    "SEG_SIZE|TM_SEG_SIZE|TM_MAX_BCOPY": "must be a size from 64 to 65535",
    # No job that was written for stock sets rcx's own, so a value that is none of theirs is a slip.
    "SIMD|COALESCE|MAX_HOLD_TIME|COUNTERS|TRACE|FAILURE_GRACE": "Invalid value",
}

_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "s": 1, "ms": 1e-3, "us": 1e-6}


def same_number(stocks: str | None, ours: str | None) -> bool:
    """True too if either is no plain number."""
    pattern = r"(\d[\d.]*(?:e[-+]\d+)?)([KMGT]|[mu]?s|)"
    numbers = [re.fullmatch(pattern, text or "") for text in (stocks, ours)]
    return not all(numbers) or math.isclose(*(float(n[1]) * _UNITS[n[2]] for n in numbers), rel_tol=1e-3)


def fault(trial: Trial, stock: Outcome, rcx: Outcome, stock_has_it: bool, is_ignored: bool) -> str:
    if rcx.verdict in ("refused", "unreadable"):
        if not rcx.errors:
            return "rcx refuses it without a word"
        excused = any(re.fullmatch(names, trial.name) and words in rcx.errors[0]
                      for names, words in REFUSED.items())
        return "rcx refuses it, and stock runs" if stock.verdict == "works" and not excused else ""
    if rcx.verdict != "works":
        # Nothing is ever sent from buffers that cannot be allocated.
        return "" if trial.name == "ALLOC" and stock.verdict != "works" else f"rcx {rcx.verdict}"

    warnings = [text for text in rcx.warnings if text.startswith("rcx:") or text not in stock.warnings]
    if len(warnings) > 1 or set(rcx.errors) - set(stock.errors):
        return "rcx says more than one warning"
    name = "TM_SEG_SIZE" if trial.name == "TM_MAX_BCOPY" else trial.name
    explained = re.search(rf" {name}=.*(using \w|to rcx, but stock|is read as|no effect)", "".join(warnings))
    if stock.verdict == "works" and stock_has_it and not explained:
        if not is_ignored and not same_number(stock.printed, rcx.printed):
            return f"in silence, rcx reads {rcx.printed} and stock {stock.printed}"
        if changed := set(rcx.attributes.items()) - set(stock.attributes.items()):
            return f"in silence, rcx has {changed} and stock {[stock.attributes[k] for k, _ in changed]}"
    return ""


def compare(t: Case, adapter: list[str], sample: int | None, name: str) -> None:
    t.env["TRY_TRANSPORT"] = name
    chance = random.Random(f"{t.env.get('RCX_TEST_SEED', 1)} {adapter}")
    stocks = differential.listed(t, "stock", name)
    assert len(stocks) > 60
    ours = differential.listed(t, "rcx", name)
    ignored = {setting.name for setting in ours.values() if setting.syntax == "text"}
    trials = list(differential.trials(list((ours | stocks).values()), chance))
    if sample is not None:
        trials = chance.sample(trials, sample)
    # Stock hangs on some. If it is merely slow, the case demands less of rcx, and does not fail.
    results = list(zip(trials, differential.run(t, "stock", adapter, trials, seconds=0.7),
                       differential.run(t, "rcx", adapter, trials), strict=True))

    tally = Counter(f"stock {stock.verdict}, rcx {rcx.verdict}" for _, stock, rcx in results)
    (t.logs / "tally").write_text("".join(f"{count} {pair}\n" for pair, count in tally.most_common()))
    assert tally["stock works, rcx works"] > len(trials) / 10
    faults = [f"{trial.variable}={trial.value!r}: {text} {rcx.errors + rcx.warnings}"
              for trial, stock, rcx in results
              if (text := fault(trial, stock, rcx, trial.name in stocks or trial.name.startswith("UCX_"),
                                trial.name in ignored))]
    (t.logs / "faults").write_text("".join(f"{text}\n" for text in faults))
    assert not faults, "\n".join(faults[:20])


@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
def test_sample(t: Case, adapter: list[str]) -> None:
    compare(t, adapter, SAMPLE, "rc_mlx5")


@pytest.mark.parametrize("adapter", ["cx5-ib", "vf-roce"])
def test_dc_sample(t: Case, adapter: str) -> None:
    compare(t, ADAPTERS[adapter], SAMPLE, "dc_mlx5")


@pytest.mark.long
@pytest.mark.deadline(1800)
@pytest.mark.parametrize("adapter", ADAPTERS.values(), ids=ADAPTERS)
@pytest.mark.parametrize("name", ["rc_mlx5", "dc_mlx5"])
def test_everything(t: Case, adapter: list[str], name: str) -> None:
    compare(t, adapter, None, name)
