/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The slow path of a post: the protocol's checks, around those of the send queue. Each step is also
 * there inline, for the shortest requests.
 */
#ifndef RCX_PROTO_ADMIT_H
#define RCX_PROTO_ADMIT_H

#include "uct/ib/proto/refusal.h"
#include "uct/ib/tx/slow_path.h"

/* The most that the body of an internal request takes. */
enum {
    RCX_MAX_CONTROL_SEGMENTS = 3
};

/* Room for one request. */
typedef struct {
    rcx_wqe_t *wqe;
    uint64_t position;
    rcx_pool_t *pool; /* from which the request will take a send op, or NULL */
    rcx_kind_t kind;
    ucs_status_t status; /* why there is none */
    uint8_t fc_bits;     /* for the header of an active message */
    bool fenced;
    bool held;
} rcx_slot_t;

/* Takes the slot's kind and pool, and fills in the rest. */
bool rcx_sender_admit(rcx_sender_t *sender, rcx_slot_t *slot);

/* Sends the finished WQE, and grants the budget for those that follow. */
void rcx_sender_commit(rcx_sender_t *sender, const rcx_slot_t *slot, size_t bbs);

/* Moves a fenced put's slot behind a read, which pushes the earlier puts into the peer's memory. */
RCX_COLD bool rcx_sender_push_writes(rcx_sender_t *sender, rcx_slot_t *slot);

/* For an empty pool. */
RCX_COLD ucs_status_t rcx_sender_refill(rcx_sender_t *sender, rcx_pool_t *pool);

RCX_INLINE bool rcx_sender_has_turn(const rcx_sender_t *sender)
{
    return rcx_scheduler_gives_turn(&sender->proto->scheduler, &sender->pending);
}

RCX_INLINE ucs_status_t rcx_sender_stall(rcx_sender_t *sender, rcx_stall_t lack)
{
    sender->proto->stalls[lack]++;
    return UCS_ERR_NO_RESOURCE;
}

RCX_INLINE ucs_status_t rcx_sender_check_request(rcx_sender_t *sender, rcx_kind_t kind,
                                                 rcx_pool_t *pool)
{
    const rcx_tx_t *tx = sender->proto->tx;

    if (rcx_unlikely(sender->status != UCS_OK))
        return rcx_refuse_for_status(sender);
    if (rcx_unlikely(sender->batch.state == RCX_BATCH_DROPPED))
        return sender->batch.error;
    if (rcx_unlikely(rcx_pending_bars_sends(&sender->pending)))
        return UCS_ERR_NO_RESOURCE;
    if (rcx_kind_has(kind, RCX_COSTS_CREDIT) &&
        rcx_fc_credits(&sender->fc, sender->user.messages) <= 0)
        return rcx_sender_stall(sender, RCX_STALL_CREDIT);
    if (rcx_kind_has(kind, RCX_COSTS_GET_BYTES) &&
        (tx->get_bytes_left <= 0 || !rcx_sender_has_turn(sender)))
        return UCS_ERR_NO_RESOURCE;
    if (pool == NULL)
        return UCS_OK;
    if (rcx_unlikely(tx->starved) && pool->kind != RCX_POOL_HEAP && !rcx_sender_has_turn(sender))
        return rcx_sender_stall(sender, RCX_STALL_BUFFER);
    return pool->free == NULL ? rcx_sender_refill(sender, pool) : UCS_OK;
}

/* On a shared queue, takes the last user's budget, unless only the slow path can tell its own. */
RCX_INLINE bool rcx_sender_inherit_budget(rcx_sender_t *sender, rcx_sq_t *sq)
{
    if (sq->budget.accesses == 0 || rcx_sq_may_be_fetching(sq) || sender->status != UCS_OK ||
        sender->batch.state != RCX_BATCH_NONE || !sender->is_busy ||
        rcx_pending_bars_sends(&sender->pending) || sender->fence.due ||
        sender->fence.epoch != sender->proto->fence_epoch)
        return false;
    rcx_sq_hand_over(sq, &sender->user,
                     rcx_fc_plain_messages(&sender->fc, &sender->proto->fc, sender->user.messages));
    return true;
}

RCX_INLINE bool rcx_sender_admit_inline(rcx_sender_t *sender, rcx_slot_t *slot)
{
    rcx_proto_t *proto = sender->proto;
    rcx_sq_t *sq = sender->sq;
    size_t bbs = sq->format.max_bbs;

    slot->status = UCS_ERR_NO_RESOURCE;
    if (rcx_unlikely(rcx_sq_is_held_by_other(sq, &sender->user))) {
        if (sender->status != UCS_OK && !rcx_kind_has(slot->kind, RCX_IS_INTERNAL))
            slot->status = rcx_refuse_for_status(sender);
        else
            rcx_sender_stall(sender, RCX_STALL_QUEUE);
        return false;
    }
    rcx_sq_take_over(sq, &sender->user);

    if (rcx_unlikely(rcx_kind_has(slot->kind, RCX_IS_INTERNAL))) {
        bbs = rcx_bbs_for(rcx_wqe_segments(sq->format, RCX_MAX_CONTROL_SEGMENTS));
    } else {
        ucs_status_t status = rcx_sender_check_request(sender, slot->kind, slot->pool);

        if (status != UCS_OK) {
            slot->status = status;
            return false;
        }
    }

    slot->wqe = rcx_sq_reserve(sq, bbs);
    if (slot->wqe == NULL) {
        rcx_sender_stall(sender, RCX_STALL_QUEUE);
        return false;
    }
    slot->position = sq->txwq.head;
    rcx_fence_catch_up(&sender->fence, proto->fence_epoch);
    slot->fenced = sender->fence.due && rcx_kind_has(slot->kind, RCX_ACCESSES_MEMORY);
    if (rcx_unlikely(slot->fenced) && proto->tx->plan->fence_needs_read &&
        !rcx_kind_has(slot->kind, RCX_FETCHES) && !rcx_sender_push_writes(sender, slot))
        return false;
    slot->fc_bits = rcx_kind_has(slot->kind, RCX_COSTS_CREDIT)
                        ? rcx_fc_bits(&sender->fc, &proto->fc, sender->user.messages)
                        : 0;
    return true;
}

/* For a WQE that ends at the position `end`. */
RCX_INLINE void rcx_sender_obey_fence(rcx_sender_t *sender, rcx_kind_t kind, rcx_wqe_t *wqe,
                                      uint64_t end)
{
    if (!sender->fence.is_loose || rcx_kind_has(kind, RCX_FETCHES))
        wqe->ctrl.flags |= sender->proto->tx->plan->fence_flag;
    rcx_fence_use(&sender->fence, end);
}

RCX_INLINE void rcx_sender_commit_inline(rcx_sender_t *sender, const rcx_slot_t *slot, size_t bbs)
{
    rcx_proto_t *proto = sender->proto;
    rcx_tx_t *tx = proto->tx;
    rcx_sq_t *sq = sender->sq;

    if (rcx_unlikely(slot->fenced))
        rcx_sender_obey_fence(sender, slot->kind, slot->wqe, slot->position + bbs);
    else if (!rcx_kind_has(slot->kind, RCX_IS_INTERNAL | RCX_ACCESSES_MEMORY))
        rcx_fence_pass(&sender->fence, slot->position + bbs);
    if (rcx_unlikely(tx->starved)) {
        if (slot->pool != NULL)
            slot->wqe->ctrl.flags |= RCX_WQE_SIGNALLED;
        if (rcx_scheduler_is_idle(&proto->scheduler))
            rcx_tx_recover(tx);
    }
    rcx_sq_commit(sq, slot->kind, slot->wqe, bbs);

    if (rcx_unlikely(slot->fc_bits != 0))
        rcx_fc_note_sent(&sender->fc, sender->user.messages, slot->fc_bits,
                         rcx_kind_has(slot->kind, RCX_HAS_FC_BITS) && !proto->fc.apart);
    rcx_sender_mark_busy(sender);
    if (rcx_likely(sender->status == UCS_OK && sender->batch.state != RCX_BATCH_DROPPED &&
                   !rcx_pending_bars_sends(&sender->pending) &&
                   !rcx_fence_awaits_loosening(&sender->fence)))
        rcx_sq_grant_budget(sq,
                            rcx_fc_plain_messages(&sender->fc, &proto->fc, sender->user.messages),
                            !sender->fence.due);
}

#endif
