/* SPDX-License-Identifier: BSD-3-Clause */
/* Joins a sender's parts to each other, to its send queue and to the scheduler. */
#include "uct/ib/proto/lifecycle.h"

#include "uct/ib/proto/batch.h"

static rcx_sender_t *owner_of(rcx_pending_t *queue)
{
    return rcx_container_of(queue, rcx_sender_t, pending);
}

static bool has_own_resources(rcx_sender_t *sender)
{
    rcx_sq_t *sq = sender->sq;

    /* Inside its budget, it need not be asked whether it has room and credits. */
    if (sq->user == &sender->user && sq->txwq.head + sq->tx->format.max_bbs <= sq->budget.messages)
        return true;
    rcx_sq_settle(sq);
    if (rcx_fc_credits(&sender->fc, sender->user.messages) <= 0) {
        /* A request that is not yet in the queue was counted when it was refused. */
        sender->proto->stalls[RCX_STALL_CREDIT] += sender->pending.first != NULL;
        return false;
    }
    return !rcx_sq_is_held_by_other(sq, &sender->user) && rcx_sq_has_room(sq);
}

/* With no CQE to come, what it lacks are spare CQ entries, which other queues give back. */
static RCX_COLD rcx_readiness_t readiness_for_list(rcx_sender_t *sender)
{
    rcx_sq_t *sq = sender->sq;

    if (rcx_sq_would_take_list(sq, sender->refused_list_bbs))
        return RCX_PENDING_READY;
    return rcx_sq_expects_cqe(sq) ? RCX_PENDING_LACKS_OWN : RCX_PENDING_LACKS_SHARED;
}

static rcx_readiness_t readiness(rcx_pending_t *queue)
{
    rcx_sender_t *sender = owner_of(queue);

    if (sender->status != UCS_OK)
        return sender->status == UCS_ERR_NO_RESOURCE ? RCX_PENDING_LACKS_OWN : RCX_PENDING_DOOMED;
    if (!has_own_resources(sender) || rcx_batch_was_displaced(sender))
        return RCX_PENDING_LACKS_OWN;
    if (!rcx_tx_has_resources(sender->proto->tx))
        return RCX_PENDING_LACKS_SHARED;
    return rcx_unlikely(sender->refused_list_bbs != 0) ? readiness_for_list(sender)
                                                       : RCX_PENDING_READY;
}

static void revoke_own_budget(rcx_sender_t *sender)
{
    if (sender->sq->user == &sender->user)
        rcx_sq_revoke_budget(sender->sq);
}

static void block(rcx_pending_t *queue)
{
    rcx_sender_t *sender = owner_of(queue);

    revoke_own_budget(sender);
    rcx_sq_wait(sender->sq, &sender->user);
    rcx_sender_mark_busy(sender);
    if (!rcx_tx_has_buffers(sender->proto->tx))
        rcx_tx_starve(sender->proto->tx);
}

/* This holds no doorbell: UCP completes each request, and runs the program's code, right then. */
static void resume(rcx_pending_t *queue)
{
    rcx_sender_t *sender = owner_of(queue);

    if (sender->batch.state == RCX_BATCH_OPEN || rcx_batch_was_displaced(sender)) {
        rcx_sq_wait(sender->sq, &sender->user);
        return;
    }
    if (rcx_control_waits(sender))
        rcx_send_waiting_control(sender);
    rcx_pending_run(&sender->proto->scheduler, queue);
}

void rcx_proto_init(rcx_proto_t *proto, rcx_tx_t *tx, const rcx_sender_calls_t *calls)
{
    static const rcx_pending_calls_t pending_calls = {readiness, block, resume};
    const rcx_plan_t *plan = tx->plan;

    *proto = (rcx_proto_t){
        .fc = {plan->window, plan->soft_credits, plan->hard_credits,
               calls->ask_for_credits != NULL},
        .tx = tx,
        .calls = calls,
    };
    rcx_scheduler_init(&proto->scheduler, &pending_calls, tx->slow);
    ucs_list_head_init(&proto->busy);
    ucs_list_head_init(&proto->unflushed);
}

void rcx_sender_init(rcx_sender_t *sender, rcx_proto_t *proto, rcx_sq_t *sq)
{
    *sender = (rcx_sender_t){
        .sq = sq,
        .proto = proto,
        .status = UCS_ERR_NOT_CONNECTED,
        .fence.epoch = __atomic_load_n(&proto->fence_epoch, __ATOMIC_RELAXED),
    };
    rcx_sq_user_init(&sender->user);
    rcx_fc_init(&sender->fc, &proto->fc);
    rcx_pending_init(&sender->pending);
    ucs_list_head_init(&sender->link);
}

void rcx_sender_resume(rcx_sq_user_t *user)
{
    resume(&rcx_container_of(user, rcx_sender_t, user)->pending);
}

void rcx_sender_take_fc_bits(rcx_sender_t *sender, uint8_t bits)
{
    rcx_sq_t *sq = sender->sq;

    /* The budget was cut to the old thresholds, and might now run past the new. */
    rcx_sq_settle(sq);
    if (sq->user == &sender->user)
        sq->budget.messages = sq->held_budget.messages = 0;

    bool granted = rcx_fc_receive(&sender->fc, &sender->proto->fc, sender->user.messages, bits);
    if (rcx_control_waits(sender))
        rcx_send_waiting_control(sender);
    if (granted && sender->pending.first != NULL)
        resume(&sender->pending);
}

ucs_status_t rcx_sender_add_pending(rcx_sender_t *sender, uct_pending_req_t *request)
{
    return rcx_pending_add(&sender->proto->scheduler, &sender->pending, request);
}

static void drop_request(uct_pending_req_t *request, void *sender)
{
    ucs_warn("rcx: %s: dropping pending request %p", rcx_sender_name(sender), request);
}

void rcx_sender_purge_pending(rcx_sender_t *sender, uct_pending_purge_callback_t purge, void *arg)
{
    if (purge != NULL)
        rcx_pending_purge(&sender->pending, purge, arg);
    else
        rcx_pending_purge(&sender->pending, drop_request, sender);
}

void rcx_sender_stop(rcx_sender_t *sender, ucs_status_t status, ucs_status_t reason)
{
    __atomic_store_n(&sender->status, status, __ATOMIC_RELAXED);
    rcx_batch_drop(sender, reason);
    revoke_own_budget(sender);
    rcx_send_waiting_control(sender);
}

void rcx_sender_close(rcx_sender_t *sender)
{
    rcx_batch_close(sender, false);
    rcx_sender_purge_pending(sender, NULL, NULL);
    rcx_pending_close(&sender->pending);
    rcx_sq_forget_user(sender->sq, &sender->user);
    rcx_list_leave(&sender->link);
}
