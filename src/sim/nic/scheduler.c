/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives QPs their turns on the adapter, and hands them their packets. */
#include "sim/nic/scheduler.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/detour.h"
#include "sim/nic/receive.h"
#include "sim/nic/wqe.h"

bool scheduler_any_is_ready(void)
{
    for (unsigned node = 0; nic.num_stalled && node <= MAX_NODES; node++)
        if (nic.stalled[node].length && link_has_room(node))
            return true;
    return nic.ready.length;
}

static void flush(struct qp *qp)
{
    wqe_flush_all(qp);
    if (qp->is_flushing)
        return;
    qp->is_flushing = true;
    detour_drop(qp);
    receive_abort(qp);
    if (qp->ops->disconnect)
        qp->ops->disconnect(qp);
    if (qp->own_rq.entries) {
        TAILQ_INSERT_TAIL(&nic.flushing.qps, qp, in_flushing);
        nic.flushing.length++;
        receive_flush(qp);
    }
    if (qp->ops->raises_last_wqe && qp->rq != &qp->own_rq) {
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

    qp_leave_line(qp);
    count(COUNTER_engine_steps);
    if (is_dead(qp))
        return false;
    switch (qp->state) {
    case IBV_QPS_RTS:
        return qp->ops->send(qp);
    case IBV_QPS_SQE:
        wqe_flush_all(qp);
        return true;
    case IBV_QPS_ERR:
        flush(qp);
        return true;
    default:
        return false;
    }
}

bool scheduler_run_all(void)
{
    bool progressed = false;

    /* Those that have waited for a link come first, so no QP has it twice before they had it. */
    for (unsigned node = 0; nic.num_stalled && node <= MAX_NODES; node++)
        while (nic.stalled[node].length && link_has_room(node))
            progressed |= take_turn(&nic.stalled[node]);
    for (unsigned turns = nic.ready.length; turns > 0 && nic.ready.length; turns--)
        progressed |= take_turn(&nic.ready);
    qp_fail_users_of_broken_cqs();
    return progressed;
}

void scheduler_run_timers(void)
{
    struct timer *timer;

    while ((timer = timers_first(&nic.qp_timers)) && timer->deadline <= nic.now) {
        struct qp *qp = OWNER_OF(timer, struct qp, tx.timer);

        count(COUNTER_engine_steps);
        qp->ops->expire(qp);
    }
    if (timer)
        nic_wake_by(timer->deadline);
}

void scheduler_flush_receives(struct qp *qp)
{
    if (qp->is_flushing && !is_dead(qp))
        receive_flush(qp);
}

void scheduler_sweep_flushing(unsigned most)
{
    for (unsigned left = MIN(most, nic.flushing.length); left > 0; left--) {
        struct qp *qp = TAILQ_FIRST(&nic.flushing.qps);

        TAILQ_REMOVE(&nic.flushing.qps, qp, in_flushing);
        TAILQ_INSERT_TAIL(&nic.flushing.qps, qp, in_flushing);
        count(COUNTER_engine_steps);
        scheduler_flush_receives(qp);
    }
}

static bool accepts(const struct qp *qp, const struct packet *packet)
{
    if (qp->state != IBV_QPS_RTR && qp->state != IBV_QPS_RTS && qp->state != IBV_QPS_SQE)
        return false;
    return packet->kind == PACKET_DC_DISCONNECT ||
           port_accepts(qp->attrs.port, qp->attrs.pkey_index, &packet->route);
}

void scheduler_deliver(const struct packet *packet)
{
    struct qp *qp = qp_find(packet->dest_qpn);

    if (qp && packet->kind != PACKET_LOST && accepts(qp, packet) && qp->ops->receive(qp, packet))
        return;
    if (node_of(packet->dest_qpn) == SHARED_NODE && nic.serve_shared && nic.serve_shared(packet))
        return;

    counter_add(COUNTER_packets_lost, packet->kind < PACKET_LOST);
    if (packet_is_reliable_request(packet))
        qp_report_loss(packet->src_qpn, packet->dest_qpn);
    else if (qp && (packet_is_answer(packet) || packet->kind == PACKET_LOST))
        qp->tx.saw_loss = true;
}

void scheduler_forget(struct qp *qp)
{
    qp_leave_line(qp);
    if (qp->is_flushing && qp->own_rq.entries) {
        TAILQ_REMOVE(&nic.flushing.qps, qp, in_flushing);
        nic.flushing.length--;
    }
    qp->is_flushing = false;
}
