#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""usage: aarch64_barriers.py OBJDUMP LIBRARY

Follows every path through the transport's AArch64 code, and checks the order of its barriers,
which no emulator on a strongly ordered host can show.
"""

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

# The first writes a payload to device memory; the second is checked as a part of its callers.
NOT_DOORBELLS = {"rcx_move_to_device", "rcx_doorbell_write_head_locked"}
POLLS = re.compile(r"poll_(sends|receives)_(plain|traced|each|rest)")
# Each gives CQEs or receive entries back to the adapter by a doorbell record.
HAND_BACK = {"poll_sends_plain", "poll_sends_traced", "rcx_tx_poll_nested", "rcx_srq_refill"}
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z) .*?(\w+) <")


class Disorder(Exception):
    pass


class Stage(Enum):
    START = auto()
    WQE_ORDERED = auto()
    DBREC_STORED = auto()
    DBREC_ORDERED = auto()
    MMIO_STORED = auto()
    CQE_ORDERED = auto()


@dataclass(frozen=True)
class Function:
    name: str
    code: dict[int, str]


def functions_in(objdump: str, path: str) -> Iterator[Function]:
    listing = subprocess.run([objdump, "-d", "--no-show-raw-insn", path], check=True, text=True,
                             capture_output=True).stdout
    for name, body in re.findall(r"^\w+ <(\S+)>:\n((?:.+\n)+)", listing, re.M):
        lines = re.findall(r"^ *(\w+):\t(.*)", body, re.M)
        yield Function(name, {int(at, 16): " ".join(text.split()) for at, text in lines})


def is_blueflame(instruction: str) -> bool:
    return instruction.startswith("st1 {v16")


def ends_mmio(instruction: str) -> bool:
    return instruction in ("dgh", "hint #0x6", "dsb st")


def step_of_post(stage: Stage, instruction: str) -> Stage:
    """WQE, barrier, doorbell record, barrier, MMIO write, and a flush or the hint for one."""
    if instruction == "dmb oshst":
        return Stage.DBREC_ORDERED if stage == Stage.DBREC_STORED else Stage.WQE_ORDERED
    if is_blueflame(instruction) or ends_mmio(instruction) or "head_locked>" in instruction:
        if stage not in (Stage.DBREC_ORDERED, Stage.MMIO_STORED):
            raise Disorder("a doorbell that has no barrier on each side of its record")
        return Stage.MMIO_STORED if is_blueflame(instruction) else Stage.START
    if stage == Stage.WQE_ORDERED and instruction.startswith(("str w", "strh w")):
        return Stage.DBREC_STORED
    if stage == Stage.MMIO_STORED and instruction == "ret":
        raise Disorder("a BlueFlame write that is left in the core")
    return stage


def step_of_poll(stage: Stage, instruction: str) -> Stage:
    """A CQE is handed on only behind the barrier after its owner bit."""
    # A poll from inside a callback takes its CQE by rcx_cq_take_nested, which has the barrier.
    if instruction in ("dmb oshld", "dmb osh") or re.match(r"bl .*_nested[\w.]*>", instruction):
        return Stage.CQE_ORDERED
    if stage == Stage.START and instruction.startswith(("bl ", "blr ")):
        raise Disorder("a CQE that is handled with no barrier after its owner bit")
    return stage


def step_of_nested_take(stage: Stage, instruction: str) -> Stage:
    if stage == Stage.START and instruction == "ret":
        raise Disorder("a CQE that is returned with no barrier after its owner bit")
    return Stage.CQE_ORDERED if instruction == "dmb oshld" else stage


def step_of_expansion(stage: Stage, instruction: str) -> Stage:
    """Nothing is copied out of a compressed ring before the barrier after an entry's signature."""
    if stage == Stage.START and instruction.startswith(("bl ", "st")) and "[sp" not in instruction:
        raise Disorder("a CQE that is copied with no barrier after its signature")
    return Stage.CQE_ORDERED if instruction == "dmb oshld" else stage


def follow(function: Function, step: Callable[[Stage, str], Stage], first: Stage) -> None:
    seen = set()
    paths = [(min(function.code), first)]
    while paths:
        at, stage = paths.pop()
        if at not in function.code or (at, stage) in seen:
            continue
        seen.add((at, stage))
        instruction = function.code[at]
        try:
            stage = step(stage, instruction)
        except Disorder as disorder:
            sys.exit(f"{function.name}, at {at:#x}: {disorder}")
        branch = BRANCH.match(instruction)
        if branch:
            paths.append((int(branch[2], 16), stage))
        if not instruction.startswith(("b ", "br ", "ret")):
            paths.append((at + 4, stage))


def main(objdump: str, library: str) -> None:
    posts = polls = 0
    unordered = set(HAND_BACK)
    for function in functions_in(objdump, library):
        if function.name not in NOT_DOORBELLS:
            has_no_wqe = function.name == "rcx_cq_arm"
            follow(function, step_of_post, Stage.WQE_ORDERED if has_no_wqe else Stage.START)
            posts += any(map(ends_mmio, function.code.values()))
        if POLLS.fullmatch(function.name):
            follow(function, step_of_poll, Stage.START)
            polls += 1
        if function.name == "rcx_cq_take_nested":
            follow(function, step_of_nested_take, Stage.START)
        if function.name == "rcx_cq_expand":
            follow(function, step_of_expansion, Stage.START)
        if "dmb osh" in function.code.values():
            unordered.discard(function.name)
    if not posts or not polls:
        sys.exit(f"found {posts} functions that post and {polls} that poll; is this the transport?")
    if unordered:
        sys.exit(f"{', '.join(sorted(unordered))}: no barrier before entries go back to the adapter")
    print(f"The barriers are in order in {posts} functions that post and {polls} that poll")


if __name__ == "__main__":
    main(*sys.argv[1:])
