/* SPDX-License-Identifier: BSD-3-Clause */
/* Waits for a queue's newest request, which it posts first where there must be one. */
#include "uct/ib/proto/flush.h"

#include "uct/abi/keys.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/proto/refusal.h"

bool rcx_sender_start_flush(rcx_sender_t *sender)
{
    rcx_sq_t *sq = sender->sq;

    return !(sq->failed && sq->ops == NULL) && rcx_sq_signal_newest(sq);
}

/* The newest request must be signalled. */
static ucs_status_t complete_with_newest(rcx_sender_t *sender, uct_completion_t *comp)
{
    rcx_sq_t *sq = sender->sq;

    if (comp == NULL)
        return UCS_INPROGRESS;

    rcx_send_op_t *op = rcx_pool_get(&sq->tx->ops);
    if (op == NULL)
        return UCS_ERR_NO_MEMORY;
    op->comp = comp;
    op->owner = &sender->user;
    rcx_sq_track(sq, op, sq->signals.newest);
    return UCS_INPROGRESS;
}

/* Returns UCS_INPROGRESS if there is a signalled request to wait for. */
static ucs_status_t begin(rcx_sender_t *sender, unsigned flags)
{
    if (flags & UCT_FLUSH_FLAG_CANCEL)
        return sender->proto->calls->cancel(sender);
    if (sender->batch.state == RCX_BATCH_OPEN)
        return UCS_ERR_BUSY;
    if (rcx_pending_bars_sends(&sender->pending) || (sender->sq->held && !sender->sq->vacant) ||
        sender->status == UCS_ERR_NO_RESOURCE)
        return UCS_ERR_NO_RESOURCE;

    /* A peer without DEVX has no flush key; its acknowledgement is then all that can be had. */
    if ((flags & RCX_FLUSH_FLAG_REMOTE) && sender->peer.flush_key != RCX_NO_KEY &&
        sender->status == UCS_OK) {
        rcx_sq_settle(sender->sq);
        if (sender->user.wrote_remotely && !rcx_post_flush_read(sender))
            return UCS_ERR_NO_RESOURCE;
        sender->user.wrote_remotely = false;
    }
    return rcx_sender_start_flush(sender) ? UCS_INPROGRESS : UCS_OK;
}

static bool flags_conflict(const rcx_proto_t *proto, unsigned flags)
{
    if (!(flags & UCT_FLUSH_FLAG_CANCEL) || !(flags & RCX_FLUSH_FLAG_REMOTE))
        return false;
    ucs_error("rcx: %s: a flush cannot both cancel and be remote", rcx_tx_name(proto->tx));
    return true;
}

ucs_status_t rcx_sender_flush(rcx_sender_t *sender, unsigned flags, uct_completion_t *comp)
{
    if (flags_conflict(sender->proto, flags))
        return UCS_ERR_INVALID_PARAM;

    ucs_status_t status = begin(sender, flags);
    return status == UCS_INPROGRESS ? complete_with_newest(sender, comp) : status;
}

/* Its next post takes the slow path, which marks it busy again. */
static void mark_idle(rcx_sender_t *sender)
{
    rcx_sq_stop(sender->sq);
    sender->is_busy = false;
    rcx_list_leave(&sender->link);
    if (sender->user.wrote_remotely)
        ucs_list_add_tail(&sender->proto->unflushed, &sender->link);
}

/* Leaves on the busy list just the senders with something in flight, or pending. */
static ucs_status_t begin_all(rcx_proto_t *proto, unsigned flags)
{
    ucs_status_t overall = UCS_OK;
    rcx_sender_t *sender;

    if (flags & RCX_FLUSH_FLAG_REMOTE) {
        rcx_list_for_each(sender, &proto->unflushed, link)
            rcx_sender_mark_busy(sender);
    }
    rcx_list_for_each(sender, &proto->busy, link) {
        ucs_status_t status = begin(sender, flags);

        if (status == UCS_OK && sender->pending.first == NULL)
            mark_idle(sender);
        else if (status != UCS_OK && (overall == UCS_OK || overall == UCS_INPROGRESS))
            overall = status;
    }
    return overall;
}

ucs_status_t rcx_proto_flush(rcx_proto_t *proto, unsigned flags, uct_completion_t *comp)
{
    unsigned waits = 0;
    rcx_sender_t *sender;

    if (flags_conflict(proto, flags))
        return UCS_ERR_INVALID_PARAM;
    if (proto->open_batches != 0 && !(flags & UCT_FLUSH_FLAG_CANCEL))
        return UCS_ERR_BUSY;
    if (proto->tx->plan->fence_on_flush)
        rcx_proto_fence(proto);

    ucs_status_t status = begin_all(proto, flags);
    if (comp == NULL)
        return status == UCS_ERR_NO_RESOURCE ? UCS_INPROGRESS : status;
    if (status != UCS_INPROGRESS)
        return status;

    /* Each sender counts the completion down once, and the caller expects one count in all. */
    rcx_list_for_each(sender, &proto->busy, link) {
        if (sender->pending.first != NULL && !rcx_sender_start_flush(sender))
            continue;
        if (complete_with_newest(sender, comp) == UCS_INPROGRESS)
            waits++;
        else if (comp->status == UCS_OK)
            comp->status = UCS_ERR_NO_MEMORY;
    }
    if (waits == 0)
        return UCS_ERR_NO_MEMORY;
    comp->count += (int)waits - 1;
    return UCS_INPROGRESS;
}

void rcx_proto_fence(rcx_proto_t *proto)
{
    proto->fence_epoch++;
    rcx_tx_revoke_budgets(proto->tx);
}

ucs_status_t rcx_sender_check(rcx_sender_t *sender, unsigned flags, uct_completion_t *comp)
{
    if (flags != 0)
        return rcx_refuse(sender, UCS_ERR_INVALID_PARAM, "ep_check takes no flags, and got 0x%x",
                          flags);
    if (sender->batch.state == RCX_BATCH_OPEN)
        return UCS_ERR_BUSY;
    if (sender->status != UCS_OK)
        return sender->status;
    if (sender->sq->held)
        return UCS_ERR_NO_RESOURCE;

    /* In a full ring, the requests on their way are the check, unless they may be another's. */
    if (!rcx_post_keepalive(sender, comp != NULL) && sender->sq->shared)
        return UCS_ERR_NO_RESOURCE;
    return comp == NULL ? UCS_OK : complete_with_newest(sender, comp);
}
