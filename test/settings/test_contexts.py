# SPDX-License-Identifier: BSD-3-Clause
"""rcx programs its QPs, DCTs and receive queues as stock does, field by field, but for the reasons below."""

import itertools
import random
import re
from collections import Counter

import pytest

from apps.jobs import known_to_ucx
from harness import Case
from settings import contexts, differential
from settings.differential import Trial

ADAPTERS = {f"{profile}-{link}": [f"--profile={profile}", f"--link={link}"]
            for profile in ("cx4", "cx5", "vf", "cx6", "cx7", "cx8") for link in ("ib", "roce")}
ADAPTERS |= {
    "cx6-bond": ["--profile=cx6", "--link=bond"],
    "cx7-bond": ["--profile=cx7", "--link=bond"],
    "cx8-hashed-bond": ["--profile=cx8", "--link=bond", "--with=bond-hash"],
    "cx7-pci-atomics": ["--profile=cx7", "--with=pci-atomics", "--pkeys=0x7fff,0x8005"],
}
IN_DEFAULT_GROUP = ["cx6-roce", "cx7-bond", "cx8-ib"]

# How the queues are made, crossed with what goes into them.
DRIVERS = ["", "IB_MLX5_DEVX=n", "IB_MLX5_DEVX_OBJECTS=", "IB_MLX5_DEVX_OBJECTS=auto"]
ORDERING = [f"IB_AR_ENABLE={routing} RC_DDP_ENABLE={placement}"
            for routing in ("auto", "try", "y", "n") for placement in ("try", "y", "n")]
OTHERS = [
    "RC_ECE=0", "RC_ECE=auto", "RC_ECE=inf", "RC_ECE=268435457", "IB_SL=5", "IB_SL=9", "IB_TRAFFIC_CLASS=41",
    "IB_IS_GLOBAL=y IB_HOP_LIMIT=9 IB_TRAFFIC_CLASS=96", "IB_GID_INDEX=0", "IB_GID_INDEX=1", "IB_GID_INDEX=2",
    "IB_PATH_MTU=1024", "IB_COUNTER_SET_ID=7", "IB_NUM_PATHS=4 IB_ROCE_PATH_FACTOR=5", "IB_PCI_RELAXED_ORDERING=on",
    "IB_RX_INLINE=32 IB_TX_INLINE_RESP=32", "IB_RX_INLINE=0 IB_TX_INLINE_RESP=0", "IB_RX_QUEUE_LEN=1000",
    "IB_TX_QUEUE_LEN=64", "RC_TIMEOUT=50ms RC_RETRY_COUNT=3 RC_RNR_TIMEOUT=5ms RC_RNR_RETRY_COUNT=6",
    "RC_EXP_BACKOFF=2 RC_LOG_ACK_REQ_FREQ=4", "RC_MAX_RD_ATOMIC=8", "RC_SRQ_TOPO=list", "RC_SRQ_TOPO=cyclic,list",
    "RC_SRQ_TOPO=cyclic_emulated,list", "RC_TM_ENABLE=y RC_TM_MP_SRQ_ENABLE=n", "RC_TM_ENABLE=y IB_REVERSE_SL=3",
]
OF_DC = ["DC_LAG_PORT_AFFINITY=on", "DC_LAG_PORT_AFFINITY=off", "DC_DCT_PORT_AFFINITY=2",
         "DC_DCI_FULL_HANDSHAKE=try DC_DCT_FULL_HANDSHAKE=try"]

# Why a field may differ: a pattern for its name, and one for the case's settings.
REASONS = {
    "rcx sizes its send rings itself, and writes its own WQEs": (
        r".*\.create\.(log_sq_size|sq_wqe_count|max_send_wr|max_(send|recv)_sge|max_inline_data|sq_sig_all|user_index)",
        ""),
    "by default the adapter follows the links of rcx's receive queue": (
        r"srq\.create\.wq_type", r"^(?!.*SRQ_TOPO)"),
    "rcx scatters nothing to a CQE where that could be of no use": (
        r".*\.create\.(cs_res|flags)", r"dc_mlx5 .*RX_INLINE"),
    "a priority above 7 is 7 in rcx, with a warning, and cut to three bits in stock": (
        r".*\.rtr\.(eth_prio|sl)", r"(roce|bond) .*IB_SL=9"),
    "stock writes the XRQ's service levels before it has chosen them": (
        r"srq\.dc_params\.(cnak_)?reverse_sl", "IB_REVERSE_SL"),
    "the first version of DC has no other handshake": (r".*full_handshake", "cx4"),
    "a DCI takes its destination from each WQE": (
        r"dci_qp\.rtr\.(dlid|dgid|hop_limit|traffic_class|flow_label|sgid_index)", ""),
    "rcx lets the kernel take every verbs QP to INIT, and choose its counter set": (
        r"dci_qp\.init\.(by_verbs|by_devx|attr_mask|state|pm_state|counter_set_id)", "DEVX_OBJECTS"),
    "the kernel acts on that flag only in its own move to RTR, which DEVX replaces": (
        r".*\.init\.ooo_dp", "rc_mlx5 IB_MLX5_DEVX_OBJECTS"),
    "this stock leaves such a DCI on the first link, and rcx does as later stock does": (
        r"dci_qp\.rtr\.lag_tx_port_affinity", r"^1\.1[89] |^1\.1\d .*DEVX_OBJECTS="),
    "this stock lacks the field or its setting, and rcx does as later stock does": (
        r".*\.(log_ack_req_freq|ts_format|counter_set_id|ece|lag_tx_port_affinity|opt_param_mask)", r"^1\.13 "),
}


def cases(name: str, sample: int | None, chance: random.Random) -> list[str]:
    settings = [*ORDERING, *OTHERS, *(OF_DC if name == "dc_mlx5" else [])]
    crossed = [f"{driver} {setting}" for driver, setting in itertools.product(DRIVERS, settings)]
    return DRIVERS + (crossed if sample is None else chance.sample(crossed, sample))


def observe(t: Case, transport, adapter: list[str], settings: list[str]) -> list[contexts.Context | None]:
    logs = [t.dir / f"{transport}.{i}" for i in range(len(settings))]
    trials = [Trial(others=differential.SMALL | {"MLX5SIM_COMMAND_LOG": str(log), "TRY_PATH": str(i % 3)}
                    | dict(f"UCX_{word}".split("=", 1) for word in words.split()))
              for i, (words, log) in enumerate(zip(settings, logs, strict=True))]
    outcomes = differential.run(t, transport, adapter, trials, seconds=30 if transport == "rcx" else 5)
    return [contexts.of_queues(contexts.read(log), outcome.queues) | {"paths": outcome.attributes["paths"]}
            if outcome.verdict == "works" else None for log, outcome in zip(logs, outcomes, strict=True)]


def reason_for(field: str, case: str) -> str | None:
    return next((reason for reason, (fields, settings) in REASONS.items()
                 if re.fullmatch(fields, field) and re.search(settings, case)), None)


def compare(t: Case, adapter: str, name: str, sample: int | None) -> None:
    t.env["TRY_TRANSPORT"] = name
    settings = cases(name, sample, random.Random(f"{t.env.get('RCX_TEST_SEED', 1)} {adapter}"))
    tally: Counter[str] = Counter()
    faults = []
    options = known_to_ucx(t, " ".join(ADAPTERS[adapter]))
    for words, stocks, ours in zip(settings, observe(t, "stock", options, settings),
                                   observe(t, "rcx", options, settings), strict=True):
        case = f"1.{t.build.ucx_minor} {adapter} {name} {words}"
        tally["cases that stock runs" if stocks else "cases that stock does not run"] += 1
        if stocks and not ours:
            faults.append(f"{case}: stock runs, and rcx does not")
        for field in sorted(stocks | ours) if stocks and ours else []:
            values = stocks.get(field, 0), ours.get(field, 0)
            reason = "equal fields" if values[0] == values[1] else reason_for(field, case)
            tally[reason or "unexplained"] += 1
            if not reason:
                faults.append(f"{case}: {field} is {values[0]:#x} in stock and {values[1]:#x} in rcx")
    (t.logs / "tally").write_text("".join(f"{count} {what}\n" for what, count in tally.most_common()))
    (t.logs / "faults").write_text("".join(f"{text}\n" for text in faults))
    assert not faults, "\n".join(faults[:20])
    assert tally["cases that stock runs"] > len(settings) / 2
    assert tally["equal fields"] > 25 * tally["cases that stock runs"]


@pytest.mark.parametrize("adapter", IN_DEFAULT_GROUP)
@pytest.mark.parametrize("name", ["rc_mlx5", "dc_mlx5"])
def test_sample(t: Case, adapter: str, name: str) -> None:
    compare(t, adapter, name, 16)


@pytest.mark.long
@pytest.mark.deadline(600)
@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("name", ["rc_mlx5", "dc_mlx5"])
def test_everything(t: Case, adapter: str, name: str) -> None:
    compare(t, adapter, name, None)
