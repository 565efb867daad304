/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A request that is refused breaks its initiator for every process of the host. But the target
 * serves in order, so all before that request are done and none after it has been. The other
 * endpoints therefore take theirs back, join a new initiator, and send them there. Only silence
 * leaves open what has arrived; whoever has requests in flight must then fail.
 */
#include "uct/ib/xrc/failure.h"

#include "uct/abi/keys.h"
#include "uct/ib/base/clock.h"
#include "uct/ib/conn/failure.h"
#include "uct/ib/mlx5/dev/describe.h"
#include "uct/ib/proto/batch.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/xrc/initiator.h"
#include "uct/ib/xrc/join.h"
#include "uct/ib/xrc/replay.h"

#include <sched.h>

#define DESTROY_PATIENCE_SECONDS 1.0

static const char invalidated[] = "the program invalidated this endpoint";

/* Why an initiator has broken. */
typedef struct {
    ucs_status_t status;
    uint64_t position; /* of the first request that is not known to be done */
    uint64_t culprit;  /* the token of that request's endpoint, or 0 */
    const char *doubt; /* why later requests may have arrived; NULL if they cannot have */
} breach_t;

static void rescue(rcx_xrc_ep_t *ep, const breach_t *breach)
{
    rcx_sender_t *sender = &ep->conn.sender;
    rcx_xrc_loss_t loss = rcx_xrc_take_back(ep, breach->position);

    if (ep->prefix.token == breach->culprit) {
        rcx_xrc_doom(ep, breach->status, NULL);
    } else if (rcx_conn_state(&ep->conn) != RCX_EP_CONNECTED) {
        rcx_xrc_doom(ep, UCS_ERR_CANCELED, invalidated);
    } else if (loss == RCX_XRC_LOST_SOME) {
        rcx_xrc_doom(ep, UCS_ERR_NO_MEMORY,
                     "there is no memory to keep its requests while it connects again");
    } else if (loss == RCX_XRC_TOOK_SOME && breach->doubt != NULL) {
        rcx_xrc_doom(ep, breach->status, breach->doubt);
    } else {
        bool has_work = ep->unsent != NULL || ep->stage != RCX_XRC_JOINED ||
                        sender->pending.first != NULL ||
                        (sender->user.wrote_remotely && sender->peer.flush_key != RCX_NO_KEY) ||
                        rcx_control_waits(sender) || ep->credits.asked != ep->credits.granted;

        rcx_xrc_leave(ep);
        ep->stage = RCX_XRC_IDLE;
        /* So that a flush, too, waits for the unsent requests. */
        if (ep->unsent != NULL)
            sender->status = UCS_ERR_NO_RESOURCE;
        if (has_work)
            rcx_xrc_start_joining(ep);
    }
}

/* It calls nobody back. */
static void break_initiator(rcx_xrc_initiator_t *initiator, const breach_t *breach)
{
    rcx_sq_t *sq = &initiator->sq;
    rcx_xrc_ep_t *ep;

    rcx_xrc_close_to_newcomers(initiator);
    rcx_sq_note_failure(sq);
    if (sq->held) {
        ep = rcx_container_of(sq->user, rcx_xrc_ep_t, conn.sender.user);
        rcx_batch_drop(&ep->conn.sender,
                       ep->prefix.token == breach->culprit ? breach->status : UCS_ERR_NO_RESOURCE);
    }
    rcx_sq_take_over(sq, NULL);
    rcx_list_for_each(ep, &initiator->eps, in_initiator)
        rescue(ep, breach);
    rcx_task_add(sq->tx->slow, RCX_TASK_LEND_QUEUES);
}

static bool is_refusal(uint8_t syndrome)
{
    switch (syndrome) {
    case MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR:
    case MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR:
    case MLX5_CQE_SYNDROME_REMOTE_OP_ERR:
    case MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR:
    case MLX5_CQE_SYNDROME_LOCAL_PROT_ERR:
    case MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR:
        return true;
    default:
        return false;
    }
}

/* The target refuses a request for a process that has gone. RC would time out, as programs expect.
 */
static ucs_status_t status_of(const rcx_cqe_t *cqe)
{
    return rcx_cqe_error(cqe)->syndrome == MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR
               ? UCS_ERR_ENDPOINT_TIMEOUT
               : rcx_status_of(cqe);
}

void rcx_xrc_send_failed(rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position)
{
    rcx_xrc_initiator_t *initiator = rcx_container_of(sq, rcx_xrc_initiator_t, sq);
    const rcx_wqe_t *wqe = rcx_txwq_at(&sq->txwq, position);
    uint8_t syndrome = rcx_cqe_error(cqe)->syndrome;
    char doubt[400] = "";

    if (initiator->is_retired)
        return;
    initiator->cqe = *cqe;
    initiator->position = position;
    rcx_append(doubt, sizeof(doubt),
               "the XRC connection to its host broke with requests in flight, and it is not known "
               "which have arrived. "
               "Observed: %s on local QP 0x%x, for another endpoint's request. Check the failure "
               "of that one.",
               rcx_syndrome_name(syndrome), rcx_cqe_qpn(cqe));
    break_initiator(initiator, &(breach_t){
                                   .status = status_of(cqe),
                                   .position = position,
                                   .culprit = wqe->ctrl.opcode != MLX5_OPCODE_NOP
                                                  ? ((const rcx_xrc_segment_t *)wqe->body)->token
                                                  : 0,
                                   .doubt = is_refusal(syndrome) ? NULL : doubt,
                               });
    rcx_xrc_serve_news(rcx_container_of(sq->tx, rcx_iface_t, tx));
}

/* The sender learns of it too, and nothing here is the worse for it. */
void rcx_xrc_receive_failed(rcx_rx_t *rx, const rcx_cqe_t *cqe)
{
    bool is_too_long = rcx_cqe_error(cqe)->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;

    ucs_log(is_too_long ? UCS_LOG_LEVEL_ERROR : UCS_LOG_LEVEL_DEBUG, "rcx: %s: %s%s",
            rcx_rx_name(rx), rcx_describe_cqe(cqe).text,
            is_too_long ? "; check that SEG_SIZE is the same on both sides" : "");
}

void rcx_xrc_fail_all_eps(rcx_iface_t *iface)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    rcx_fault_t breakdown;
    UCS_LIST_HEAD(all);
    rcx_xrc_ep_t *ep;

    rcx_monitor_check(&iface->monitor, &breakdown);
    pthread_mutex_lock(&xrc->lock);
    rcx_list_move_all(&all, &xrc->eps);
    pthread_mutex_unlock(&xrc->lock);
    rcx_list_for_each(ep, &all, link) {
        rcx_batch_drop(&ep->conn.sender, UCS_ERR_IO_ERROR);
        if (ep->initiator != NULL) {
            rcx_sq_note_failure(&ep->initiator->sq);
            rcx_xrc_take_back(ep, rcx_txwq_tail(&ep->initiator->sq.txwq));
        }
        rcx_xrc_doom(ep, UCS_ERR_IO_ERROR, breakdown.text);
    }
    pthread_mutex_lock(&xrc->lock);
    rcx_list_move_all(&xrc->eps, &all);
    pthread_mutex_unlock(&xrc->lock);
    rcx_xrc_serve_news(iface);
}

/* That would leave open what has become of the requests of others, so these run to their end. */
ucs_status_t rcx_xrc_halt(rcx_sender_t *sender, rcx_fault_t *fault)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_sending(sender);

    if (!rcx_xrc_is_alone(ep))
        return UCS_OK;
    rcx_xrc_close_to_newcomers(ep->initiator);
    return rcx_adapter_halt_qp(&rcx_xrc_ep_iface(ep)->common.adapter, &ep->initiator->qp, fault);
}

ucs_status_t rcx_xrc_cancel(rcx_sender_t *sender)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_sending(sender);

    if (ep->stage == RCX_XRC_JOINED)
        return rcx_sq_is_held_by_other(sender->sq, &sender->user) ? UCS_ERR_NO_RESOURCE
                                                                  : rcx_conn_cancel(sender);
    /* Some of its requests are on the new initiator, and the rest soon will be. */
    if (ep->stage == RCX_XRC_REPLAYING)
        return UCS_ERR_NO_RESOURCE;
    /* An endpoint that is failing has requests left until its last callback. */
    if (ep->own_sq.ops == NULL && ep->unsent == NULL && ep->stage != RCX_XRC_DOOMED)
        return UCS_OK;
    if (rcx_conn_apply(&ep->conn, RCX_EP_CANCEL))
        rcx_conn_stop(&ep->conn, UCS_ERR_CANCELED);
    rcx_xrc_doom(ep, UCS_ERR_CANCELED, "the program cancelled its requests");
    ep->own_sq.signals.newest = UINT64_MAX;
    return UCS_INPROGRESS;
}

static void doom_invalidated(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    if (cqe != NULL)
        rcx_xrc_doom(rcx_container_of(op->owner, rcx_xrc_ep_t, conn.sender.user), UCS_ERR_CANCELED,
                     invalidated);
}

/* Beside others, it fails once its requests have ended. */
ucs_status_t rcx_xrc_invalidate(uct_ep_h tl_ep)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_of(tl_ep);
    rcx_sender_t *sender = &ep->conn.sender;

    if (ep->stage == RCX_XRC_JOINED && rcx_xrc_is_alone(ep))
        return rcx_conn_invalidate(&ep->conn);
    if (ep->stage >= RCX_XRC_DOOMED || rcx_conn_state(&ep->conn) != RCX_EP_CONNECTED)
        return UCS_OK;

    rcx_sq_t *sq = ep->initiator != NULL ? &ep->initiator->sq : NULL;
    if (sq != NULL && rcx_sq_is_held_by_other(sq, &sender->user))
        return UCS_ERR_BUSY;

    rcx_send_op_t *op = rcx_pool_get(&sender->proto->tx->ops);
    if (op == NULL)
        return UCS_ERR_NO_MEMORY;
    rcx_conn_apply(&ep->conn, RCX_EP_INVALIDATE);
    rcx_sender_stop(sender, UCS_ERR_NO_RESOURCE, UCS_ERR_CANCELED);
    if (sq != NULL && ep->stage != RCX_XRC_CALLING && rcx_sq_signal_newest(sq)) {
        rcx_xrc_drop_unsent(ep);
        op->finish = doom_invalidated;
        op->owner = &sender->user;
        rcx_sq_track(sq, op, sq->signals.newest);
    } else {
        rcx_send_op_free(op);
        rcx_xrc_doom(ep, UCS_ERR_CANCELED, invalidated);
    }
    return UCS_OK;
}

static rcx_send_op_t *find_op(rcx_send_op_t *op, const rcx_xrc_ep_t *ep)
{
    while (op != NULL && (rcx_send_op_is_plain(op) || op->owner != &ep->conn.sender.user))
        op = op->next;
    return op;
}

static bool has_reached(const rcx_sq_t *sq, const rcx_cqe_t *cqe, uint64_t position)
{
    return rcx_qpn_word(rcx_cqe_qpn(cqe)) == sq->txwq.qpn_word &&
           (rcx_cqe_opcode(cqe) != MLX5_CQE_REQ ||
            sq->txwq.head - (uint16_t)(sq->txwq.head - rcx_cqe_counter(cqe)) >= position);
}

/* The program may reuse a buffer once its request has completed. This consumes no CQE. */
static void wait_for_adapter(const rcx_sq_t *sq, const rcx_xrc_ep_t *ep)
{
    const rcx_cq_t *cq = &sq->reservation.cq->queue.ring;
    double deadline = rcx_seconds() + DESTROY_PATIENCE_SECONDS;
    uint64_t end = 0;

    for (rcx_send_op_t *op = find_op(sq->ops, ep); op != NULL; op = find_op(op->next, ep))
        end = op->position + 1;
    for (uint32_t index = rcx_cq_taken(cq); end > sq->txwq.reported && rcx_seconds() < deadline;) {
        if (!rcx_cq_was_written(cq, index)) {
            sched_yield();
            continue;
        }
        rcx_order_owner_before_cqe();
        if (has_reached(sq, rcx_cq_at(cq, index++), end - 1))
            return;
    }
}

/* Their buffers stay in the queue. A completion may change that, so each search starts afresh. */
static void disown_ops(rcx_sq_t *sq, const rcx_xrc_ep_t *ep)
{
    for (rcx_send_op_t *op; (op = find_op(sq->ops, ep)) != NULL;) {
        uct_completion_t *comp = op->comp;

        if (op->finish != NULL)
            op->finish(op, NULL);
        op->finish = NULL;
        op->comp = NULL;
        if (comp != NULL)
            rcx_complete(comp, UCS_ERR_CANCELED);
    }
}

void rcx_xrc_abandon(rcx_xrc_ep_t *ep)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_initiator_t *initiator = ep->initiator;

    if (initiator != NULL && !rcx_xrc_is_alone(ep))
        wait_for_adapter(&initiator->sq, ep);
    rcx_xrc_end(ep);
    xrc->common.calling_back++;
    if (initiator != NULL)
        disown_ops(&initiator->sq, ep);
    rcx_list_for_each(initiator, &xrc->retired_initiators, link)
        disown_ops(&initiator->sq, ep);
    rcx_conn_end_requests(&ep->conn, UCS_ERR_CANCELED);
    xrc->common.calling_back--;
}
