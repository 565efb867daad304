# SPDX-License-Identifier: BSD-3-Clause
"""Makes cases from the settings that ucx_info lists, and runs them with try_settings."""

import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from apps.jobs import Transport, over
from harness import Case

_WHOLE = ["0", "1", "3", "8", "16", "40", "255", "256", "4096", "32768", "65536", "4294967296",
          "-1", "-5", "inf", "AUTO", "0x10", "0xE0", "010", "+5", " 5 ", "5\r", '"5"', "5x", "5.5",
          "1e2", "2k", "many", ""]
_SIZES = ["0", "1", "32", "64", "100", "1k", "4KB", "4kbytes", "4 k", "0.5k", "0x400", "0100",
          "65535", "64K", "1M", "1G", "1T", "-1", "-5", "inf", "auto", "many", ""]
_TIMES = ["0", "2", "50ms", "50MS", "50 ms", "50msec", "1e5us", "100000.00us", "1m", "1min", "10000s",
          "-1", "-5s", "inf", "nan", "auto", ""]
_REALS = ["0", "0.1", ".3", "0.75", "0,3", "0.3x", "3e-1", "1", "2.000", "5000", "-1", "inf", "nan", ""]
_SWITCHES = ["y", "n", "Yes", "NO", "on", "off", "OFF", "1", "0", "true", "try", "maybe", "auto", "2", ""]
_LISTS = {
    "ALLOC": ["heap", "mmap,heap", "HEAP", "heap,", "md", "other", ""],
    "DCT_PORT_AFFINITY": ["default", "random", "1", "2", "0", "other", ""],
    "LAG_PORT_AFFINITY": ["on", "off", "auto", "try", "y", "n", "1", "other", ""],
    "PKEY": ["auto", "0x7fff", "0X7FFF", "0xffff", "0x7fffz", "0x0", "0x5", "0x10000", "32767", ""],
    "LID_PATH_BITS": ["0", "1", "0-3", "3-0", "0,1", "0,", ",0", "0, 1", "0x0", "0-300", "-1", "many", ""],
    "ROCE_SUBNETS": ["all", "ALL", "127.0.0.0/8", "127.0.0.0/8,", "127.0.0.0/8x", "^10.0.0.0/8", "^",
                     "fe80::/10", "::/0", "10.0.0.0/8", "127.1.0.1/40", "127.0.0.0", "many", ""],
    "SEND_OVERHEAD": ["0", "1us", "auto", "inf", "-1", "db:1us", "1us,db:5nsec", "1us,other:1", "many", ""],
    "SRQ_TOPO": ["list", "LIST", "cyclic", "cyclic_emulated", "cyclic,list", "list,", "cyclic, list",
                 "other,list", "list,other", "other", ""],
    "UCX_IB_GID_INDEX": ["0", "1", "2", "3", "4", "0x3", "3x", "auto", "inf"],
    "UCX_IB_MLX5_DEVX_OBJECTS": ["rcqp", "rcsrq", "rcqp,rcsrq", "dct,dci", "auto", ""],
    "UCX_IB_MLX5_DEVX": ["y", "n", "try"],
    "UCX_IB_PCI_RELAXED_ORDERING": ["on", "off", "auto"],
    "UCX_IB_ASYNC_EVENTS": ["y", "n"],
}

# Small pools and queues, under the prefix that any other overrides.
SMALL = {"UCX_IB_RX_QUEUE_LEN": "300", "UCX_IB_RX_BUFS_GROW": "40", "UCX_IB_TX_BUFS_GROW": "8",
         "UCX_RC_TX_CQ_LEN": "256", "UCX_IB_SEG_SIZE": "1k", "UCX_IB_ALLOC": "mmap",
         "UCX_HANDLE_ERRORS": "none", "UCX_ERROR_SIGNALS": ""}
# What gives a setting an effect.
_COMPANIONS = {
    "TM_(?!ENABLE).*": {"UCX_RC_TM_ENABLE": "y"},
    "TRAFFIC_CLASS|HOP_LIMIT": {"UCX_IB_IS_GLOBAL": "y"},
    "ROCE_SUBNET_PREFIX_LEN": {"UCX_IB_ROCE_LOCAL_SUBNET": "y"},
}


@dataclass(frozen=True)
class Setting:
    name: str  # without a prefix, unless it is the memory domain's
    syntax: str
    variables: tuple[str, ...]


@dataclass(frozen=True)
class Trial:
    name: str = ""
    value: str = ""
    variable: str = ""
    others: Mapping[str, str] = field(default_factory=dict)
    is_deprecated: bool = False  # and then libucs aborts if it is asked for the value

    def line(self) -> str:
        env = {**self.others, **({self.variable: self.value} if self.variable else {})}
        return "\x1f".join(["" if self.is_deprecated else self.name,
                            *(f"{name}={value}" for name, value in env.items())])


@dataclass
class Outcome:
    verdict: str = ""
    printed: str | None = None
    attributes: dict[str, int] = field(default_factory=dict)
    queues: dict[str, int] = field(default_factory=dict)
    reaches: dict[str, bool] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def listed(t: Case, transport: Transport, name_in_ucx: str = "rc_mlx5") -> dict[str, Setting]:
    """The settings of rc_mlx5 or dc_mlx5, with hidden and deprecated ones."""
    text = t.run([*over(transport), "ucx_info", "-caf"], t.build.quick_start).out
    found = {}
    for paragraph in text.split("\n\n"):
        if name := re.search(rf"^UCX_{name_in_ucx.upper()}_(\w+)", paragraph, re.M):
            syntax = re.findall(r"^# syntax: +(.*)", paragraph, re.M)[0]
            parents = re.findall(r"UCX_\w+", "".join(re.findall(r"^# inherits:.*", paragraph, re.M)))
            found[name[1]] = Setting(name[1], syntax, (name[0], *parents))
    return found


def values(setting: Setting) -> list[str]:
    """The ways in which people type a value of that syntax, in stock's words or rcx's."""
    syntax = setting.syntax
    if setting.name in _LISTS:
        return _LISTS[setting.name]
    if re.match(r"<y|one of n, y", syntax):
        return _SWITCHES
    if re.match(r"\[|one of", syntax):
        words = re.findall(r"\w+", syntax.removeprefix("one of"))
        return [*words, words[0].swapcase(), words[-1] + " ", "other", ""]
    for pattern, typed in (("unsigned|integer|a whole number", _WHOLE), ("memory units|a size", _SIZES),
                           ("time value|a time", _TIMES), ("floating point|a number", _REALS),
                           ("N/A|text", ["4", "many"])):
        if re.match(pattern, syntax):
            return typed
    raise AssertionError(f"no values are known for {setting}")


def trials(settings: Sequence[Setting], chance: random.Random) -> Iterator[Trial]:
    """Each value of each setting, under one of the prefixes that it answers to."""
    of_domain = [Setting(name, "", (name,)) for name in _LISTS if name.startswith("UCX_")]
    for setting in (*settings, *of_domain):
        others = dict(SMALL)
        for pattern, companions in _COMPANIONS.items():
            others |= companions if re.fullmatch(pattern, setting.name) else {}
        for value in values(setting):
            yield Trial(setting.name, value, chance.choice(setting.variables), others, setting.syntax == "N/A")


def run(t: Case, transport: Transport, adapter: Sequence[str], cases: Sequence[Trial],
        peers: Sequence[str] = (), wrapper: Sequence[str] = (), seconds: float = 30) -> list[Outcome]:
    file = t.dir / "cases"
    file.write_bytes("".join(f"{case.line()}\n" for case in cases).encode())
    program = t.build.dir / "test/settings/try_settings"
    output = t.run([*wrapper, *t.simulator(*adapter), *over(transport), program, file, str(seconds), *peers],
                   t.build.quick_start).out
    outcomes = [Outcome()]
    for line in output.split("\n"):
        key, _, rest = line.partition(" ")
        outcome = outcomes[-1]
        if message := re.search(r"UCX +(WARN|ERROR) +(.*)", line):
            (outcome.warnings if message[1] == "WARN" else outcome.errors).append(message[2])
        elif key == "transport":
            assert rest == transport
        elif key == "printed":
            outcome.printed = rest
        elif key == "attribute":
            outcome.attributes[rest.split()[0]] = int(rest.split()[1])
        elif key == "queue":
            outcome.queues[rest.split()[0]] = int(rest.split()[1])
        elif key == "reaches":
            outcome.reaches[rest.split()[0]] = rest.endswith("1")
        elif key == "verdict":
            outcome.verdict = rest
            outcomes.append(Outcome())
    assert len(outcomes) == len(cases) + 1
    return outcomes[:-1]
