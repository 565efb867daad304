/* SPDX-License-Identifier: BSD-3-Clause */
/* DC initiators: reliable senders that connect to the target which each WQE names. */
#include "sim/nic/dci.h"

#include "sim/base/counters.h"
#include "sim/fabric/link.h"
#include "sim/nic/av.h"
#include "sim/nic/detour.h"
#include "sim/nic/hooks.h"
#include "sim/nic/requester.h"

static bool attrs_are_valid(__attribute__((unused)) const struct qp *qp,
                            const struct qp_attrs *attrs)
{
    return qp_limits_are_valid(attrs);
}

/* These draw no dice, so that a seed loses the same requests however they fall into sessions. */
static void tell_target(const struct qp *qp, enum packet_kind kind)
{
    const struct qp_attrs *attrs = &qp->attrs;
    struct packet packet = {
        .kind = kind,
        .dest_qpn = attrs->dest_qpn,
        .src_qpn = qp->number,
        .psn = qp->initiator.first_psn,
        .address = attrs->dc_key,
        .key = qp->initiator.session,
    };

    if (port_route(attrs->port, attrs->pkey_index, &attrs->path, &packet.route) ||
        kind == PACKET_DC_DISCONNECT) {
        *link_reserve(node_of(packet.dest_qpn), 0) = packet;
        link_commit(node_of(packet.dest_qpn));
    }
}

/* A retry keeps its session, by which the target knows what it has already done. */
static void start_try(struct qp *qp)
{
    static uint32_t last_session;
    const struct send_progress *tx = &qp->tx;

    counter_add(COUNTER_dc_connects, !qp->initiator.session);
    if (!qp->initiator.session || (tx->sent_psn == tx->acked_psn && !tx->next_offset)) {
        /* The clock keeps a process apart from a dead one whose QP numbers it has taken over. */
        last_session = (last_session ? last_session + 2 : (uint32_t)nic.now) | 1;
        qp->initiator = (struct dci_state){.session = last_session, .first_psn = tx->next_psn};
    }
    tell_target(qp, PACKET_DC_CONNECT);
}

static void disconnect(struct qp *qp)
{
    if (qp->initiator.session)
        tell_target(qp, PACKET_DC_DISCONNECT);
    qp->initiator.session = 0;
}

static bool aim(struct qp *qp, const struct wqe *wqe)
{
    const struct mlx5_wqe_av *av = av_of(wqe);
    const struct path path = av_path(qp, av);
    struct qp_attrs *attrs = &qp->attrs;

    if (av_dest_qpn(av) == attrs->dest_qpn && be64toh(av->key.dc_key) == attrs->dc_key &&
        paths_are_equal(&path, &attrs->path))
        return true;
    if (qp->tx.next != qp->tx.oldest)
        return false;
    if (port_is_roce(attrs->port) && !path.is_global)
        STRICT_HOOK(violation, "short address vector on RoCE: QP 0x%x, WQE %u", qp->number,
                    wqe->index);
    disconnect(qp);
    attrs->dest_qpn = av_dest_qpn(av);
    attrs->dc_key = be64toh(av->key.dc_key);
    attrs->path = path;
    return true;
}

static bool receive(struct qp *qp, const struct packet *packet)
{
    if (!packet_is_answer(packet))
        return false;
    /* An earlier target may still be answering a retry, which says nothing of the present one. */
    if (qp->state == IBV_QPS_RTS && packet->src_qpn == qp->attrs.dest_qpn)
        detour_answer(qp, packet, requester_receive);
    return true;
}

const struct qp_ops dci_ops = {
    .type = QP_DCI,
    .has_av = true,
    .attrs_are_valid = attrs_are_valid,
    .send = requester_send,
    .receive = receive,
    .expire = requester_expire,
    .aim = aim,
    .connect = start_try,
    .disconnect = disconnect,
};

const struct qp_ops dci_fetcher_ops = {
    .type = QP_DCI,
    .attrs_are_valid = attrs_are_valid,
    .send = requester_send,
    .receive = receive,
    .expire = requester_expire,
    .connect = start_try,
    .disconnect = disconnect,
};
