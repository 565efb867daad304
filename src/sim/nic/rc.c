/* SPDX-License-Identifier: BSD-3-Clause */
/* Reliably connected QPs. */
#include "sim/nic/rc.h"

#include "sim/nic/detour.h"
#include "sim/nic/hooks.h"
#include "sim/nic/requester.h"
#include "sim/nic/responder.h"

static bool attrs_are_valid(const struct qp *qp, const struct qp_attrs *attrs)
{
    /* A QP that talks to itself, as a tag list's does, needs no address. */
    return qp_limits_are_valid(attrs) &&
           (attrs->dest_qpn == qp->number || port_path_is_valid(attrs->port, &attrs->path));
}

static bool receive(struct qp *qp, const struct packet *packet)
{
    if (packet->src_qpn != qp->attrs.dest_qpn ||
        !(packet_is_reliable_request(packet) || packet_is_answer(packet)))
        return false;
    if (packet_is_request(packet)) {
        STRICT_HOOK(peer_spoke, qp);
        detour_request(qp, packet, responder_receive);
    } else if (qp->state == IBV_QPS_RTS) {
        detour_answer(qp, packet, requester_receive);
    }
    return true;
}

const struct qp_ops rc_ops = {
    .type = QP_RC,
    .raises_last_wqe = true,
    .attrs_are_valid = attrs_are_valid,
    .send = requester_send,
    .receive = receive,
    .expire = requester_expire,
};
