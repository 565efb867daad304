/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life: its start, its changes of state, and its end. */
#include "sim/nic/qp_state.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/detour.h"
#include "sim/nic/doorbell.h"
#include "sim/nic/hooks.h"
#include "sim/nic/receive.h"
#include "sim/nic/responder.h"
#include "sim/nic/scheduler.h"
#include "sim/nic/wqe.h"

#include <errno.h>
#include <stdlib.h>

static bool has_own_ring(const struct qp *qp)
{
    return qp->sq.bbs && !qp->sq.is_internal;
}

int qp_start(struct qp *qp)
{
    uint32_t slot;

    if ((!qp->dct && counter_read(COUNTER_live_qps) >= sim_options.max_qps) ||
        !table_insert(&nic.qps, qp, MAX_QPS, &slot))
        return ENOMEM;
    if (has_own_ring(qp) && !doorbell_attach(qp)) {
        table_remove(&nic.qps, slot);
        return ENOMEM;
    }
    qp->number = link_node() << NODE_SHIFT | slot;
    qp->state = IBV_QPS_RESET;
    counter_add(COUNTER_live_qps, !qp->dct);
    return 0;
}

static void reset(struct qp *qp)
{
    detour_drop(qp);
    if (qp->rq != &qp->own_rq)
        receive_abort(qp);
    if (qp->sq.is_internal)
        wqe_flush_all(qp);
    if (qp->ops->disconnect)
        qp->ops->disconnect(qp);
    /* No CQE of the QP's may appear once the command has returned. */
    STRICT_HOOK(qp_interrupted, qp);
    cq_release_delayed(NEVER);
    cq_finish_round();
    STRICT_HOOK(flush_cqes, qp->send_cq);

    qp_stop_waiting(qp);
    scheduler_forget(qp);
    if (has_own_ring(qp))
        doorbell_rewind(qp);
    qp->tx = (struct send_progress){0};
    qp->rx = (struct receive_progress){0};
    rq_reset(&qp->own_rq);
    STRICT_HOOK(qp_interrupted, qp);
    qp->state = IBV_QPS_RESET;
}

void qp_stop(struct qp *qp)
{
    reset(qp);
    if (has_own_ring(qp))
        doorbell_detach(qp);
    if (qp->sq.is_internal)
        free(qp->sq.bbs);
    STRICT_HOOK(qp_stopped, qp);
    table_remove(&nic.qps, qp->number % MAX_QPS);
    counter_add(COUNTER_live_qps, -!qp->dct);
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

static bool ordering_is_valid(const struct qp *qp, const struct qp_attrs *attrs)
{
    if (attrs->ordering == ORDERING_ALL && qp->ops->type != QP_DCI && qp->rq->order == RQ_CYCLIC) {
        STRICT_HOOK(violation, "cyclic receive queue at ordering level 2: QP 0x%x", qp->number);
        return false;
    }
    return attrs->ordering <= ORDERING_ALL &&
           (attrs->ordering != ORDERING_RDMA || has_feature(FEATURE_UNORDERED_RDMA)) &&
           (attrs->ordering != ORDERING_ALL || (has_feature(FEATURE_UNORDERED_SENDS) &&
                                                attrs->atomic_mode <= ATOMIC_MODE_UP_TO_8_BYTES)) &&
           (!attrs->forces_ordering || has_feature(FEATURE_FORCED_ORDERING));
}

static bool attrs_are_valid(const struct qp *qp, enum ibv_qp_state state,
                            const struct qp_attrs *attrs)
{
    if (!port_exists(attrs->port.device, attrs->port.number) ||
        attrs->pkey_index >= port_pkey_count(attrs->port) || !ordering_is_valid(qp, attrs) ||
        (attrs->ece && !has_feature(FEATURE_ECE)) || attrs->bond_link > BOND_LINKS)
        return false;
    return state == IBV_QPS_INIT || !qp->ops->attrs_are_valid ||
           qp->ops->attrs_are_valid(qp, attrs);
}

bool qp_may_change(const struct qp *qp, enum ibv_qp_state state, const struct qp_attrs *attrs)
{
    return may_change(qp->state, state) &&
           (state == IBV_QPS_RESET || state == IBV_QPS_ERR || attrs_are_valid(qp, state, attrs));
}

int qp_modify(struct qp *qp, enum ibv_qp_state state, const struct qp_attrs *attrs)
{
    if (!qp_may_change(qp, state, attrs))
        return EINVAL;
    if (state == IBV_QPS_RESET) {
        reset(qp);
        return 0;
    }
    if (state == IBV_QPS_ERR) {
        qp_fail(qp);
        return 0;
    }

    if (state == IBV_QPS_RTR)
        responder_start(qp, attrs->receive_psn);
    if (state == IBV_QPS_RTS && qp->state == IBV_QPS_RTR)
        qp->tx.next_psn = qp->tx.oldest_psn = qp->tx.acked_psn = qp->tx.sent_psn =
            attrs->send_psn & PSN_MASK;
    qp->attrs = *attrs;
    qp->state = state;
    if (qp->tx.posted != qp->tx.oldest)
        qp_make_ready(qp);
    return 0;
}

int qp_make_receptive(struct qp *qp, const struct qp_attrs *attrs)
{
    int error = qp_modify(qp, IBV_QPS_INIT, attrs);

    return error ? error : qp_modify(qp, IBV_QPS_RTR, attrs);
}
