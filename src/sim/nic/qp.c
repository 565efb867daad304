/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs: their context, and what QPs of every type do alike. */
#include "sim/nic/qp.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/fabric/chance.h"
#include "sim/fabric/link.h"
#include "sim/nic/hooks.h"

enum ordering_level qp_ordering(const struct qp *qp)
{
    bool is_raised = !qp->attrs.forces_ordering && has_feature(FEATURE_UNORDERED_BY_ADMIN) &&
                     has_feature(FEATURE_UNORDERED_RDMA);

    return is_raised && qp->attrs.ordering == ORDERING_STRICT ? ORDERING_RDMA : qp->attrs.ordering;
}

struct qp *qp_find(uint32_t number)
{
    return table_find(&nic.qps, number - (link_node() << NODE_SHIFT));
}

bool qp_is_stalled(const struct qp *qp)
{
    return qp->line && qp->line != &nic.ready;
}

void qp_leave_line(struct qp *qp)
{
    if (!qp->line)
        return;
    nic.num_stalled -= qp_is_stalled(qp);
    TAILQ_REMOVE(&qp->line->qps, qp, in_line);
    qp->line->length--;
    qp->line = NULL;
}

static void join_line(struct qp *qp, struct qp_line *line)
{
    if (qp->line == line)
        return;
    qp_leave_line(qp);
    if (!line->length++)
        TAILQ_INIT(&line->qps);
    TAILQ_INSERT_TAIL(&line->qps, qp, in_line);
    qp->line = line;
    nic.num_stalled += qp_is_stalled(qp);
}

void qp_make_ready(struct qp *qp)
{
    if (!qp->line)
        join_line(qp, &nic.ready);
}

void qp_stall(struct qp *qp, unsigned node)
{
    join_line(qp, &nic.stalled[node]);
}

void qp_unstall(struct qp *qp)
{
    join_line(qp, &nic.ready);
}

void qp_ring(struct qp *qp, uint16_t posted)
{
    uint16_t in_ring = posted - qp->tx.oldest;
    uint16_t first_new = qp->tx.posted;

    if (qp->state == IBV_QPS_RESET)
        return;
    if (in_ring > 1U << qp->sq.log_size || in_ring < (uint16_t)(qp->tx.posted - qp->tx.oldest)) {
        STRICT_HOOK(violation, "send ring overrun: QP 0x%x has %u blocks posted to a ring of %u",
                    qp->number, in_ring, 1U << qp->sq.log_size);
        qp_fail_with_event(qp, EVENT_QP_FATAL);
        return;
    }
    qp->tx.posted = posted;
    STRICT_HOOK(qp_rung, qp, first_new);
    qp_make_ready(qp);
}

void qp_stop_waiting(struct qp *qp)
{
    timer_cancel(&nic.qp_timers, &qp->tx.timer);
    qp->tx.in_rnr_delay = false;
}

void qp_fail(struct qp *qp)
{
    if (qp->state == IBV_QPS_ERR)
        return;
    qp_stop_waiting(qp);
    STRICT_HOOK(qp_interrupted, qp);
    qp->state = IBV_QPS_ERR;
    join_line(qp, &nic.ready);
}

void qp_fail_with_event(struct qp *qp, enum nic_event event)
{
    if (qp->state != IBV_QPS_ERR)
        qp->listener->notify(qp->listener, event);
    qp_fail(qp);
}

struct cq *qp_receive_cq(const struct qp *qp)
{
    return qp->rq->cq ? qp->rq->cq : qp->receive_cq;
}

void qp_fail_users_of_broken_cqs(void)
{
    if (!nic.cq_broke)
        return;
    nic.cq_broke = false;
    for (uint32_t slot = 0; slot < nic.qps.size; slot++) {
        struct qp *qp = table_find(&nic.qps, slot);

        if (qp && qp->state != IBV_QPS_RESET &&
            (qp->send_cq->is_broken || qp_receive_cq(qp)->is_broken))
            qp_fail_with_event(qp, EVENT_QP_FATAL);
    }
}

void qp_report_loss(uint32_t requester, uint32_t responder)
{
    *link_reserve(node_of(requester), 0) =
        (struct packet){.kind = PACKET_LOST, .dest_qpn = requester, .src_qpn = responder};
    link_commit(node_of(requester));
}

/* A QP leaves a link that has gone down, at the cost of the packet that finds that out. */
static bool cross_bond(struct qp *qp)
{
    const struct port port = qp->attrs.port;
    bool is_lost = qp->link_in_use && !port_link_is_up(port, qp->link_in_use);

    qp->link_in_use = bond_remap(port, qp_bond_link(qp));
    count(is_lost                ? COUNTER_bond_failovers
          : qp->link_in_use == 1 ? COUNTER_bond_link1_packets
                                 : COUNTER_bond_link2_packets);
    return !is_lost;
}

struct packet *qp_new_packet(struct qp *qp, const struct path *path, uint32_t dest_qpn,
                             const struct packet *header)
{
    bool request = packet_is_request(header);
    struct packet *packet;
    struct route route;

    if (!port_route(qp->attrs.port, qp->attrs.pkey_index, path, &route) ||
        (port_is_bonded(qp->attrs.port) && !cross_bond(qp)) ||
        chance(request ? DICE_REQUEST_LOSS : DICE_RESPONSE_LOSS, sim_options.loss)) {
        count(COUNTER_packets_lost);
        if (!request)
            qp_report_loss(dest_qpn, qp->number);
        return NULL;
    }
    packet = link_reserve(qp_node_for(qp, dest_qpn), header->length);
    *packet = *header;
    packet->route = route;
    packet->dest_qpn = dest_qpn;
    packet->src_qpn = qp->number;
    packet->ordering = qp_ordering(qp);
    return packet;
}
