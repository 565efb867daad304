/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs: their context, their states, and their turn on the adapter. */
#include "sim/nic/qp.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/chance.h"
#include "sim/fabric/link.h"
#include "sim/nic/datagram.h"
#include "sim/nic/loan.h"
#include "sim/nic/receive.h"
#include "sim/nic/reorder.h"
#include "sim/nic/requester.h"
#include "sim/nic/responder.h"
#include "sim/nic/strict.h"
#include "sim/nic/tag.h"
#include "sim/nic/uar.h"
#include "sim/nic/withhold.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool has_own_ring(const struct qp *qp)
{
    return qp->sq.blocks && !qp->sq.is_internal;
}

int qp_start(struct qp *qp)
{
    uint32_t slot;

    if (nic.qps.used >= sim_options.max_qps || !table_insert(&nic.qps, qp, MAX_QPS, &slot))
        return ENOMEM;
    if (has_own_ring(qp) && !uar_attach(qp)) {
        table_remove(&nic.qps, slot);
        return ENOMEM;
    }
    qp->number = link_node() << NODE_SHIFT | slot;
    qp->state = IBV_QPS_RESET;
    count(COUNTER_live_qps);
    return 0;
}

struct qp *qp_find(uint32_t number)
{
    return table_find(&nic.qps, number - (link_node() << NODE_SHIFT));
}

bool qp_is_stalled(const struct qp *qp)
{
    return qp->line && qp->line != &nic.ready;
}

static void leave_line(struct qp *qp)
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
    leave_line(qp);
    if (!line->length++)
        TAILQ_INIT(&line->qps);
    TAILQ_INSERT_TAIL(&line->qps, qp, in_line);
    qp->line = line;
    nic.num_stalled += qp_is_stalled(qp);
}

static void reset(struct qp *qp)
{
    reorder_release(qp);
    if (qp->rq != &qp->own_rq)
        receive_abort(qp);
    tag_abort_rendezvous(qp);
    /* No CQE of the QP's may appear once the command has returned. */
    loans_cancel(qp);
    cq_release_delayed(NEVER);
    cq_finish_round();
    withhold_flush(qp->send_cq);

    requester_stop_waiting(qp);
    leave_line(qp);
    if (qp->is_flushing && qp->own_rq.entries) {
        TAILQ_REMOVE(&nic.flushing.qps, qp, in_flushing);
        nic.flushing.length--;
    }
    if (has_own_ring(qp))
        uar_rewind(qp);
    qp->is_flushing = false;
    qp->tx = (struct send_progress){0};
    qp->rx = (struct receive_progress){0};
    rq_reset(&qp->own_rq);
    loans_cancel(qp);
    qp->state = IBV_QPS_RESET;
}

void qp_stop(struct qp *qp)
{
    reset(qp);
    if (has_own_ring(qp))
        uar_detach(qp);
    if (qp->sq.is_internal)
        free(qp->sq.blocks);
    free(qp->sq.loans);
    table_remove(&nic.qps, qp->number % MAX_QPS);
    counter_add(COUNTER_live_qps, -1);
}

static bool may_change(enum ibv_qp_state from, enum ibv_qp_state to)
{
    switch (to) {
    case IBV_QPS_RESET:
    case IBV_QPS_ERR:
        return true;
    case IBV_QPS_INIT:
        return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
    case IBV_QPS_RTR:
        return from == IBV_QPS_INIT;
    case IBV_QPS_RTS:
        return from == IBV_QPS_RTR || from == IBV_QPS_RTS || from == IBV_QPS_SQE;
    default:
        return false;
    }
}

static bool attrs_are_valid(const struct qp *qp, enum ibv_qp_state state,
                            const struct qp_attrs *attrs)
{
    if (!port_exists(attrs->port.device, attrs->port.number) ||
        attrs->pkey_index >= port_pkey_count(attrs->port))
        return false;
    if (qp->is_datagram || state == IBV_QPS_INIT)
        return true;
    /* A QP that talks to itself, as a tag list's does, needs no address. */
    return attrs->mtu && attrs->max_reads_in <= MAX_READS && attrs->max_reads_out <= MAX_READS &&
           attrs->log_max_message <= LOG_MAX_MESSAGE &&
           (attrs->dest_qpn == qp->number || port_path_is_valid(attrs->port, &attrs->path));
}

int qp_modify(struct qp *qp, enum ibv_qp_state state, const struct qp_attrs *attrs)
{
    if (!may_change(qp->state, state))
        return EINVAL;
    if (state == IBV_QPS_RESET) {
        reset(qp);
        return 0;
    }
    if (state == IBV_QPS_ERR) {
        qp_fail(qp);
        return 0;
    }
    if (!attrs_are_valid(qp, state, attrs))
        return EINVAL;

    if (state == IBV_QPS_RTR) {
        qp->rx.expected_psn = attrs->receive_psn & PSN_MASK;
        memset(qp->rx.result_psns, 0xff, sizeof(qp->rx.result_psns));
    }
    if (state == IBV_QPS_RTS && qp->state == IBV_QPS_RTR)
        qp->tx.next_psn = qp->tx.oldest_psn = qp->tx.acked_psn = qp->tx.sent_psn =
            attrs->send_psn & PSN_MASK;
    qp->attrs = *attrs;
    qp->state = state;
    if (qp->tx.posted != qp->tx.oldest)
        qp_make_ready(qp);
    return 0;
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

bool qp_any_is_ready(void)
{
    for (unsigned node = 0; nic.num_stalled && node <= MAX_NODES; node++)
        if (nic.stalled[node].length && link_has_room(node))
            return true;
    return nic.ready.length;
}

void qp_ring(struct qp *qp, uint16_t posted)
{
    uint16_t in_ring = posted - qp->tx.oldest;
    uint16_t first_new = qp->tx.posted;

    if (qp->state == IBV_QPS_RESET)
        return;
    if (in_ring > 1U << qp->sq.log_size || in_ring < (uint16_t)(qp->tx.posted - qp->tx.oldest)) {
        strict_violation("send ring overrun: QP 0x%x has %u blocks posted to a ring of %u",
                         qp->number, in_ring, 1U << qp->sq.log_size);
        qp_fail_with_event(qp, EVENT_QP_FATAL);
        return;
    }
    qp->tx.posted = posted;
    loans_open(qp, first_new);
    qp_make_ready(qp);
}

void qp_fail(struct qp *qp)
{
    if (qp->state == IBV_QPS_ERR)
        return;
    reorder_release(qp);
    requester_stop_waiting(qp);
    loans_cancel(qp);
    qp->state = IBV_QPS_ERR;
    join_line(qp, &nic.ready);
}

void qp_fail_with_event(struct qp *qp, enum nic_event event)
{
    if (qp->state != IBV_QPS_ERR)
        qp->listener->notify(qp->listener, event);
    qp_fail(qp);
}

static void flush(struct qp *qp)
{
    tag_abort_rendezvous(qp);
    requester_flush(qp);
    if (qp->is_flushing)
        return;
    qp->is_flushing = true;
    receive_abort(qp);
    if (qp->own_rq.entries) {
        TAILQ_INSERT_TAIL(&nic.flushing.qps, qp, in_flushing);
        nic.flushing.length++;
        receive_flush(qp);
    }
    if (qp->rq != &qp->own_rq) {
        cq_release_delayed(NEVER);
        cq_finish_round();
        qp->listener->notify(qp->listener, EVENT_LAST_WQE);
    }
}

static bool is_dead(const struct qp *qp)
{
    return sim_options.dead_devices >> qp->attrs.port.device & 1;
}

static bool take_turn(struct qp_line *line)
{
    struct qp *qp = TAILQ_FIRST(&line->qps);

    leave_line(qp);
    count(COUNTER_engine_steps);
    if (is_dead(qp))
        return false;
    switch (qp->state) {
    case IBV_QPS_RTS:
        return qp->is_datagram ? datagram_send(qp) : requester_send(qp);
    case IBV_QPS_SQE:
        requester_flush(qp);
        return true;
    case IBV_QPS_ERR:
        flush(qp);
        return true;
    default:
        return false;
    }
}

struct cq *qp_receive_cq(const struct qp *qp)
{
    return qp->rq->tags ? qp->rq->tags->cq : qp->receive_cq;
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

bool qp_run_all(void)
{
    bool progressed = false;

    /* Those that have waited for a link come first, so no QP has it twice before they had it. */
    for (unsigned node = 0; nic.num_stalled && node <= MAX_NODES; node++)
        while (nic.stalled[node].length && link_has_room(node))
            progressed |= take_turn(&nic.stalled[node]);
    for (unsigned turns = nic.ready.length; turns > 0; turns--)
        progressed |= take_turn(&nic.ready);
    qp_fail_users_of_broken_cqs();
    return progressed;
}

void qp_flush_receives(struct qp *qp)
{
    if (qp->is_flushing && !is_dead(qp))
        receive_flush(qp);
}

void qp_sweep_flushing(unsigned most)
{
    for (unsigned left = MIN(most, nic.flushing.length); left > 0; left--) {
        struct qp *qp = TAILQ_FIRST(&nic.flushing.qps);

        TAILQ_REMOVE(&nic.flushing.qps, qp, in_flushing);
        TAILQ_INSERT_TAIL(&nic.flushing.qps, qp, in_flushing);
        count(COUNTER_engine_steps);
        qp_flush_receives(qp);
    }
}

static bool is_request(const struct packet *packet)
{
    return packet->kind < PACKET_ACK;
}

void qp_report_loss(uint32_t requester, uint32_t responder)
{
    *link_reserve(node_of(requester), 0) =
        (struct packet){.kind = PACKET_LOST, .dest_qpn = requester, .src_qpn = responder};
    link_commit(node_of(requester));
}

static bool accepts(const struct qp *qp, const struct packet *packet)
{
    if (qp->state != IBV_QPS_RTR && qp->state != IBV_QPS_RTS && qp->state != IBV_QPS_SQE)
        return false;
    if (qp->is_datagram ? packet->kind != PACKET_DATAGRAM
                        : packet->kind == PACKET_DATAGRAM || packet->src_qpn != qp->attrs.dest_qpn)
        return false;
    return port_accepts(qp->attrs.port, qp->attrs.pkey_index, &packet->route);
}

void qp_deliver(const struct packet *packet)
{
    struct qp *qp = qp_find(packet->dest_qpn);

    if (qp && packet->kind != PACKET_LOST && accepts(qp, packet)) {
        if (is_request(packet))
            loans_return_payloads(qp);
        if (qp->is_datagram)
            datagram_receive(qp, packet);
        else if (is_request(packet))
            responder_receive(qp, packet);
        else if (qp->state == IBV_QPS_RTS)
            requester_receive(qp, packet);
        return;
    }

    counter_add(COUNTER_packets_lost, packet->kind != PACKET_LOST);
    if (packet_is_reliable_request(packet))
        qp_report_loss(packet->src_qpn, packet->dest_qpn);
    else if (qp && !is_request(packet))
        qp->tx.saw_loss = true;
}

struct packet *qp_new_packet(struct qp *qp, const struct path *path, uint32_t dest_qpn,
                             const struct packet *header)
{
    bool request = is_request(header);
    struct packet *packet;
    struct route route;

    if (!port_route(qp->attrs.port, qp->attrs.pkey_index, path, &route) ||
        chance(request ? DICE_REQUEST_LOSS : DICE_RESPONSE_LOSS, sim_options.loss)) {
        count(COUNTER_packets_lost);
        if (!request)
            qp_report_loss(dest_qpn, qp->number);
        return NULL;
    }
    packet = link_reserve(node_of(dest_qpn), header->length);
    *packet = *header;
    packet->route = route;
    packet->dest_qpn = dest_qpn;
    packet->src_qpn = qp->number;
    return packet;
}
