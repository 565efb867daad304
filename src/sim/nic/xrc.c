/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC: an initiator's requests each name an SRQ, in any process of its target's host. */
/*
 * A request goes to the process that owns its SRQ. That responds through a deputy: a hidden QP,
 * which takes the target's sequence state from the registry for each packet, and puts it back.
 */
#include "sim/nic/xrc.h"

#include "sim/base/util.h"
#include "sim/fabric/link.h"
#include "sim/nic/hooks.h"
#include "sim/nic/qp_state.h"
#include "sim/nic/receive.h"
#include "sim/nic/requester.h"
#include "sim/nic/responder.h"
#include "sim/nic/scheduler.h"
#include "sim/nic/wqe.h"
#include "sim/nic/xrc_registry.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_XRC_SRQS    1024
#define TARGET_CHECK_NS (20 * NS_PER_MS) /* how often to look whether half a message can go on */

struct deputy {
    struct qp qp;
    struct listener listener;
    uint32_t life; /* of the target */
};

static struct xrc {
    struct rq *srqs[MAX_XRC_SRQS];
    struct deputy *deputies[MAX_XRC_TARGETS];
    TAILQ_HEAD(, qp) handles; /* linked by `in_line`, for a handle takes no turns */
} * xrc;

static bool attrs_are_valid(__attribute__((unused)) const struct qp *qp,
                            const struct qp_attrs *attrs)
{
    return qp_limits_are_valid(attrs) && port_path_is_valid(attrs->port, &attrs->path);
}

/* Two processes would serve their packets in any order, so the earlier must have finished. */
static bool aim(struct qp *qp, const struct wqe *wqe)
{
    if (qp->tx.next_psn != qp->tx.acked_psn)
        return node_of(wqe->remote_srq) == qp->srq_node;
    qp->srq_node = xrc_node_serving(qp->attrs.dest_qpn, wqe->remote_srq);
    return true;
}

static bool take_answer(struct qp *qp, const struct packet *packet)
{
    if (!packet_is_answer(packet) || packet->src_qpn != qp->attrs.dest_qpn)
        return false;
    if (qp->state == IBV_QPS_RTS)
        requester_receive(qp, packet, &(struct head_start){0});
    return true;
}

const struct qp_ops xrc_initiator_ops = {
    .type = QP_XRC_INITIATOR,
    .attrs_are_valid = attrs_are_valid,
    .send = requester_send,
    .receive = take_answer,
    .expire = requester_expire,
    .aim = aim,
};

static struct deputy **place_of(uint32_t number)
{
    return &xrc->deputies[number % MAX_XRC_TARGETS];
}

static void dismiss(struct deputy **place)
{
    if (!*place)
        return;
    receive_abort(&(*place)->qp);
    qp_stop_waiting(&(*place)->qp);
    scheduler_forget(&(*place)->qp);
    free(*place);
    *place = NULL;
}

static bool is_working(const struct xrc_target *target)
{
    return target->state == IBV_QPS_RTR || target->state == IBV_QPS_RTS;
}

/* Half a message holds a receive buffer, which comes back when the target fails or goes. */
static void watch_target(struct qp *qp)
{
    timer_set(&nic.qp_timers, &qp->tx.timer, nic.now + TARGET_CHECK_NS);
    nic_wake_by(qp->tx.timer.deadline);
}

static void check_target(struct qp *qp)
{
    const struct xrc_target *target = xrc_target_lock(qp->number);
    bool goes_on = target && is_working(target) && target->life == (*place_of(qp->number))->life;

    if (target)
        xrc_target_unlock();
    if (goes_on)
        watch_target(qp);
    else
        dismiss(place_of(qp->number));
}

const struct qp_ops xrc_target_ops = {
    .type = QP_XRC_TARGET,
    .attrs_are_valid = attrs_are_valid,
    .expire = check_target,
};

static void tell_handles(struct listener *listener, enum nic_event event)
{
    const struct deputy *deputy = OWNER_OF(listener, struct deputy, listener);
    struct qp *handle;

    TAILQ_FOREACH(handle, &xrc->handles, in_line)
        if (handle->number == deputy->qp.number)
            handle->listener->notify(handle->listener, event);
}

/* NULL if memory ran out. */
static struct qp *deputy_for(const struct xrc_target *target, uint32_t number)
{
    struct deputy **place = place_of(number);

    if (*place && (*place)->life != target->life)
        dismiss(place);
    if (!*place && (*place = malloc(sizeof(**place)))) {
        **place = (struct deputy){
            .qp = {.ops = &xrc_target_ops, .listener = &(*place)->listener, .number = number},
            .listener = {tell_handles},
            .life = target->life,
        };
        responder_start(&(*place)->qp, 0);
    }
    return *place ? &(*place)->qp : NULL;
}

static void respond(struct qp *qp, struct xrc_target *target, const struct packet *packet)
{
    uint32_t slot = packet->srq - (link_node() << NODE_SHIFT);
    struct rq *srq = slot < MAX_XRC_SRQS ? xrc->srqs[slot] : NULL;

    /* Its own queue, which is empty, stands for an SRQ that the domain lacks. */
    qp->rq = srq && srq->xrc_domain == target->domain ? srq : &qp->own_rq;
    qp->pd = qp->rq->pd;
    qp->state = target->state;
    qp->attrs = target->attrs;
    qp->rx.expected_psn = target->expected_psn;
    qp->rx.sent_nak = target->sent_nak;
    STRICT_HOOK(peer_spoke, qp);
    responder_receive(qp, packet, &(struct head_start){0});
    target->state = qp->state;
    target->expected_psn = qp->rx.expected_psn;
    target->sent_nak = qp->rx.sent_nak;

    if (qp->state == IBV_QPS_ERR)
        dismiss(place_of(qp->number));
    else if (qp->rx.offset)
        watch_target(qp);
    else
        qp_stop_waiting(qp);
}

static bool serve(const struct packet *packet)
{
    struct xrc_target *target =
        packet_is_reliable_request(packet) ? xrc_target_lock(packet->dest_qpn) : NULL;
    struct qp *qp = NULL;

    if (!target)
        return false;
    if (is_working(target) && packet->src_qpn == target->attrs.dest_qpn &&
        port_accepts(target->attrs.port, target->attrs.pkey_index, &packet->route))
        qp = deputy_for(target, packet->dest_qpn);
    if (qp)
        respond(qp, target, packet);
    xrc_target_unlock();
    return qp;
}

int xrc_start(void)
{
    int error = xrc_registry_attach();

    if (error || xrc)
        return error;
    xrc = calloc(1, sizeof(*xrc));
    if (!xrc)
        return ENOMEM;
    TAILQ_INIT(&xrc->handles);
    nic.serve_shared = serve;
    return 0;
}

void xrc_stop(void)
{
    for (size_t i = 0; xrc && i < MAX_XRC_TARGETS; i++)
        free(xrc->deputies[i]);
    free(xrc);
    xrc = NULL;
    xrc_registry_detach();
}

/* The lowest free number, since firmware may reuse one at once. */
int xrc_srq_add(struct rq *rq, uint32_t *number)
{
    for (uint32_t slot = 0; slot < MAX_XRC_SRQS; slot++) {
        if (!xrc->srqs[slot]) {
            xrc->srqs[slot] = rq;
            *number = link_node() << NODE_SHIFT | slot;
            return 0;
        }
    }
    return ENOMEM;
}

void xrc_srq_remove(const struct rq *rq)
{
    for (size_t i = 0; i < MAX_XRC_TARGETS; i++) {
        struct qp *qp = xrc->deputies[i] ? &xrc->deputies[i]->qp : NULL;

        /* The deputy stays, for it may remember the atomics of another SRQ. */
        if (qp && qp->rq == rq) {
            receive_abort(qp);
            qp->rq = &qp->own_rq;
        }
    }
    for (size_t i = 0; i < MAX_XRC_SRQS; i++)
        if (xrc->srqs[i] == rq)
            xrc->srqs[i] = NULL;
}

void xrc_handle_add(struct qp *handle)
{
    handle->ops = &xrc_target_ops;
    handle->rq = &handle->own_rq;
    TAILQ_INSERT_TAIL(&xrc->handles, handle, in_line);
    xrc_handle_refresh(handle);
}

void xrc_handle_remove(struct qp *handle)
{
    TAILQ_REMOVE(&xrc->handles, handle, in_line);
    xrc_target_close(handle->number);
}

void xrc_handle_refresh(struct qp *handle)
{
    const struct xrc_target *target = xrc_target_lock(handle->number);

    handle->state = target->state;
    handle->attrs = target->attrs;
    handle->rx.expected_psn = target->expected_psn;
    xrc_target_unlock();
}

int xrc_handle_modify(struct qp *handle, enum ibv_qp_state state, const struct qp_attrs *attrs)
{
    struct xrc_target *target;

    if (!qp_may_change(handle, state, attrs))
        return EINVAL;
    target = xrc_target_lock(handle->number);
    if (state == IBV_QPS_RTR) {
        target->life++;
        target->expected_psn = attrs->receive_psn & PSN_MASK;
        target->sent_nak = false;
    }
    target->state = state;
    target->attrs = *attrs;
    xrc_target_unlock();
    return 0;
}
