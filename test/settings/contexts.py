# SPDX-License-Identifier: BSD-3-Clause
"""Reads the simulator's command log into the fields of each queue's context.

Every bit counts: one that has no name here is reported under its offset.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

Layout = Mapping[str, tuple[int, int]]  # offset and width, in bits
Context = dict[str, int]


def _layout(base: int, text: str) -> dict[str, tuple[int, int]]:
    """From words like name:offset:width. A name that starts with # differs from run to run."""
    words = (word.split(":") for word in text.split())
    return {name: (base + int(offset, 16), int(width)) for name, offset, width in words}


_HEADER = _layout(0, "#opcode:0:16 #object:48:24")
_QP = _HEADER | _layout(0, "opt_param_mask:80:32 ece:a0:32 #umem_offset:800:64 #umem:840:32") | _layout(0xc0, """
    lag_tx_port_affinity:4:4 st:8:8 pm_state:13:2 offload_type:18:4 dp_ordering_0:26:1 dp_ordering_force:27:1
    #pd:28:24 mtu:40:3 log_msg_max:43:5 log_rq_size:49:4 log_rq_stride:4d:3 no_sq:50:1 log_sq_size:51:4
    ts_format:58:2 counter_set_id:60:8 #uar_page:68:24 full_handshake:83:1 user_index:88:24 #remote_qpn:a8:24
    log_ack_req_freq:380:4 log_sra_max:388:3 retry_count:38d:3 rnr_retry:390:3 #cqn_snd:3e8:24 log_rra_max:488:3
    atomic_mode:48c:4 rre:490:1 rwe:491:1 rae:492:1 dp_ordering_1:49c:1 min_rnr_nak:4a3:5 #cqn_rcv:4e8:24
    #dbr_addr:500:64 rq_type:565:3 #srq:568:24 cs_req:630:8 cs_res:638:8 #dbr_umem:720:32""") | _layout(0x180, """
    pkey_index:10:16 grh:28:1 mlid:29:7 rlid:30:16 ack_timeout:40:5 src_addr_index:48:8 log_rtm:50:4 hop_limit:58:8
    tclass:64:8 flow_label:6c:20 rgid:80:128 dscp:10a:6 udp_sport:110:16 eth_prio:121:3 sl:124:4 port:128:8
    rmac:130:48""")
_DCT = _HEADER | _layout(0x80, """
    offload_type:18:4 dp_ordering_force:27:1 #cqn:48:24 counter_set_id:60:8 atomic_mode:68:4 rre:6c:1 rwe:6d:1
    rae:6e:1 force_full_handshake:72:1 dp_ordering_0:73:1 dp_ordering_1:74:1 cs_res:88:8 min_rnr_nak:93:5 #srq:a8:24
    #pd:c8:24 tclass:e0:8 dc_access_key:100:64 mtu:145:3 port:148:8 pkey_index:150:16 my_addr_index:168:8
    hop_limit:178:8 dscp:1ba:6 ece:200:32""")
_WORK_QUEUE = """wq_type:0:4 #pd:48:24 #dbr_addr:80:64 log_wq_stride:10c:4 log_wq_sz:11b:5 log_num_strides:134:4
    log_stride_size:13d:3 #dbr_umem:140:32 #umem:160:32 #umem_offset:180:64"""
_FIRMWARE: dict[int, tuple[str, Layout]] = {
    0x500: ("create", _QP), 0x502: ("init", _QP), 0x503: ("rtr", _QP), 0x504: ("rts", _QP),
    0x710: ("create", _DCT),
    0x90c: ("create", _HEADER | _layout(0, "state:108:4") | _layout(0x280, _WORK_QUEUE)),
    0x717: ("create", _HEADER | _layout(0x480, _WORK_QUEUE) | _layout(0, """
        topology:94:4 offload:9c:4 #cqn:c8:24 dc:ff:1 log_matching_list_sz:180:4""")),
    0x726: ("dc_params", _HEADER | _layout(0, """
        ack_timeout:83:5 mtu:8d:3 pkey_index:90:16 cnak_reverse_sl:ac:4 reverse_sl:b4:4 sl:bc:4 key:c0:64""")),
}
_SRQ_COMMANDS = {("devx", 0x90c), ("devx", 0x717), ("devx", 0x726), ("verbs", 32)}

# The kernel's structures are little-endian. Their fields are given in turn, each with its bytes.
_DESTINATION = """{0}dgid:16 {0}flow_label:4 {0}dlid:2 {0}spare:2 {0}sgid_index:1 {0}hop_limit:1 {0}traffic_class:1
    {0}sl:1 {0}src_path_bits:1 {0}static_rate:1 {0}is_global:1 {0}dest_port:1"""
_VERBS = {
    24: ("""#user:8 #pd:4 #send_cq:4 #recv_cq:4 #srq:4 max_send_wr:4 max_recv_wr:4 max_send_sge:4 max_recv_sge:4
            max_inline_data:4 sq_sig_all:1 qp_type:1 is_srq:1 spare:1 comp_mask:4 create_flags:4 #table:4 #source:4""",
         """#buffer:8 #dbrec:8 sq_wqe_count:4 rq_wqe_count:4 rq_wqe_shift:4 flags:4 #user_index:4 #register:4
            access_key:8 ece:4 streams:2 spare:2"""),
    26: (f"""{_DESTINATION.format("")} {_DESTINATION.format("alt_")} #handle:4 attr_mask:4 qkey:4 rq_psn:4 sq_psn:4
            #dest_qpn:4 access:4 pkey_index:2 alt_pkey_index:2 state:1 cur_state:1 path_mtu:1 path_mig_state:1
            notify:1 max_rd_atomic:1 max_dest_rd_atomic:1 min_rnr_timer:1 port:1 timeout:1 retry_cnt:1 rnr_retry:1
            alt_port:1 alt_timeout:1 spare2:2 rate_limit:4 spare3:4""",
         "ooo_dp:4 burst:8 ece:4"),
}
_CREATE_QP, _PLAIN_CREATE_QP_BYTES = 24, 56
_CREATE_SRQ, _PLAIN_CREATE_SRQ_BYTES = 32, 32
_PLAIN_SRQ = "#reply:8 #user:8 #pd:4 max_wr:4 max_sge:4 limit:4"
_EXTENDED_SRQ = "#reply:8 #user:8 type:4 #pd:4 max_wr:4 max_sge:4 limit:4 max_num_tags:4 #xrcd:4 #cq:4"
_REMOTE_RIGHTS = 0xe
_STATES = {1: "init", 2: "rtr", 3: "rts"}


@dataclass(frozen=True)
class Command:
    interface: str
    code: int
    number: int
    request: bytes
    driver_request: bytes


def read(log: Path) -> list[Command]:
    lines = ([*line.split(), ""] for line in log.read_text().splitlines())
    return [Command(words[1], int(words[2], 16), int(words[3], 16), bytes.fromhex(words[4]), bytes.fromhex(words[5]))
            for words in lines]


def _bit_fields(command: bytes, layout: Layout) -> Iterator[tuple[str, int]]:
    size = max(8 * len(command), *(offset + width for offset, width in layout.values()))
    rest = int.from_bytes(command.ljust(size // 8 + 1, b"\0"), "big")
    size = 8 * (size // 8 + 1)
    for name, (offset, width) in layout.items():
        shift = size - offset - width
        value = rest >> shift & (1 << width) - 1
        rest ^= value << shift
        yield name, value
    while rest:
        yield f"bit_{size - rest.bit_length():#x}", 1
        rest ^= 1 << rest.bit_length() - 1


def _byte_fields(data: bytes, layout: str) -> Iterator[tuple[str, int]]:
    for name, size in (word.split(":") for word in layout.split()):
        yield name, int.from_bytes(data[:int(size)], "little")
        data = data[int(size):]
    yield "beyond", int.from_bytes(data, "little")


def _decode(command: Command) -> tuple[str, Context]:
    """The step of a queue's life, and its fields. The step is empty if it is no part of setting up."""
    request = command.request
    if command.interface == "devx":
        step, layout = _FIRMWARE.get(command.code, ("", _HEADER))
        return step, dict(_bit_fields(request, layout))
    if command.code == _CREATE_SRQ:
        return "create", dict(_byte_fields(request, _PLAIN_SRQ if len(request) == _PLAIN_CREATE_SRQ_BYTES
                                           else _EXTENDED_SRQ))
    if command.code == _CREATE_QP and len(request) == _PLAIN_CREATE_QP_BYTES:
        request = request[8:]
    core, driver = _VERBS[command.code]
    fields = dict(_byte_fields(request, core)) | dict(_byte_fields(command.driver_request, driver))
    if command.code != _CREATE_QP:
        # The kernel passes on no more than this.
        fields["access"] &= _REMOTE_RIGHTS
        fields["flow_label"] &= 0xfffff
        fields["traffic_class"] *= fields["is_global"]
    return "create" if command.code == _CREATE_QP else _STATES.get(fields["state"], ""), fields


def _life(commands: list[Command], number: int, is_srq: bool) -> Context:
    found: Context = {}
    for command in commands:
        is_of_srq = (command.interface, command.code) in _SRQ_COMMANDS
        is_known = command.interface == "verbs" or command.code in _FIRMWARE
        if command.number == number and is_of_srq == is_srq and is_known:
            step, fields = _decode(command)
            if step == "create":
                found = {}  # the number was another queue's before
            if step:
                found |= {f"{step}.by_{command.interface}": 1}
                found |= {f"{step}.{name}": value for name, value in fields.items()}
    return found


def of_queues(commands: list[Command], qps: Mapping[str, int]) -> Context:
    """The fields of these QPs and of their receive queue, as role.step.field, but for those that are zero."""
    lives = {role: _life(commands, number, False) for role, number in qps.items()}
    first = next(iter(lives.values()))
    lives["srq"] = _life(commands, first["create.#srq"], True)
    # With tag matching, an RC endpoint sends to its peer's second QP.
    peer = first.get("rtr.#remote_qpn") or first.get("rtr.#dest_qpn")
    if peer:
        lives["peer"] = _life(commands, peer, False)
    return {f"{role}.{name}": value for role, life in lives.items() for name, value in life.items()
            if value and "#" not in name}
