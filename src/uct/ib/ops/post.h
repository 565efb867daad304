/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frame of every operation: claim a slot, write the WQE, submit it.
 *
 * An operation has one body, an inline function of an rcx_post_t. A transport fills that with
 * constants, so each posting function is compiled for its QP type and mode, and tests no setting.
 */
#ifndef RCX_OPS_POST_H
#define RCX_OPS_POST_H

#include "uct/abi/keys.h"
#include "uct/ib/ops/calls.h"
#include "uct/ib/ops/limits.h"
#include "uct/ib/proto/admit.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/tag/tags.h"

typedef struct {
    rcx_post_mode_t mode;
    rcx_wqe_format_t format;
    bool shares_queue;
    bool borrows_queue;     /* so that it may have to signal every request */
    bool fc_apart;          /* as rcx_fc_policy_t has it */
    bool inlines_slow_path; /* set by the bodies that are so short that two calls would show */
    bool keeps_held_apart;  /* set by those that have a copy of their own for a held doorbell */
    const rcx_post_calls_t *slow; /* where a request beyond the budget starts again */
    const rcx_post_calls_t *fast; /* if set, where one that inherits a budget does */

    uct_ep_h ep;
    rcx_sq_t *sq;
    rcx_sender_t *sender;
    uint16_t *credits; /* with a borrowed queue, the fast path also keeps these two up to date */
    bool *wrote_remotely;
    const rcx_segment_t *prefix;
    const rcx_segment_t *return_address; /* ends a rendezvous header, where a QP does not tell */
    rcx_tag_peer_t *tag_peer;
    rcx_tx_t *tx;
    const rcx_limits_t *limits;
    rcx_tags_t *tags;
} rcx_post_t;

/* A sleeping stock receiver wakes for solicited messages alone. */
static const rcx_ctrl_t rcx_send_ctrl = {.opcode = MLX5_OPCODE_SEND, .flags = RCX_WQE_SOLICITED};

/* If so, a claim that fails has the final answer in its slot. */
RCX_INLINE bool rcx_is_slow(rcx_post_t post)
{
    return post.mode == RCX_POST_SLOW;
}

/* The slow path tries this first. In the fast one, it would take registers from every post. */
RCX_INLINE bool rcx_inherits_budget(rcx_post_t post)
{
    return rcx_is_slow(post) && post.shares_queue && post.fast != NULL &&
           post.sq->user != &post.sender->user && rcx_sender_inherit_budget(post.sender, post.sq);
}

/* These find the sender again, or the common path would hold it in a register for them. */
static RCX_COLD __attribute__((unused)) ucs_status_t rcx_refuse_on(uct_ep_h ep,
                                                                   const rcx_post_calls_t *calls,
                                                                   bool iovs, const char *what,
                                                                   size_t size, size_t limit)
{
    return (iovs ? rcx_refuse_iov_count : rcx_refuse_length)(calls->sender_of(ep), what, size,
                                                             limit);
}

RCX_INLINE ucs_status_t rcx_too_long(rcx_post_t post, const char *what, size_t length, size_t limit)
{
    return rcx_refuse_on(post.ep, post.slow, false, what, length, limit);
}

RCX_INLINE ucs_status_t rcx_too_many_iovs(rcx_post_t post, const char *what, size_t count,
                                          size_t limit)
{
    return rcx_refuse_on(post.ep, post.slow, true, what, count, limit);
}

/* A tagged send needs neither a credit nor a fence, so either budget will do. */
RCX_INLINE uint64_t rcx_budget_for(const rcx_budget_t *budget, rcx_kind_t kind)
{
    return rcx_kind_has(kind, RCX_COSTS_CREDIT)      ? budget->messages
           : rcx_kind_has(kind, RCX_ACCESSES_MEMORY) ? budget->accesses
                                                     : rcx_max(budget->messages, budget->accesses);
}

RCX_INLINE bool rcx_claim_in_budget(rcx_post_t post, size_t bbs, rcx_slot_t *slot)
{
    uint64_t end = slot->position + bbs;

    if (post.shares_queue && rcx_unlikely(post.sq->user != &post.sender->user))
        return false;
    /* The budget of messages knows nothing of fences. */
    if (rcx_kind_has(slot->kind, RCX_COSTS_CREDIT) &&
        rcx_kind_has(slot->kind, RCX_ACCESSES_MEMORY) && rcx_unlikely(post.sender->fence.due))
        return false;
    if (slot->pool != NULL && rcx_unlikely(slot->pool->free == NULL))
        return false;
    if (rcx_unlikely(end > rcx_budget_for(&post.sq->budget, slot->kind))) {
        if (end > rcx_budget_for(&post.sq->held_budget, slot->kind))
            return false;
        slot->held = true;
    }
    slot->wqe = rcx_txwq_slot(&post.sq->txwq);
    return true;
}

/* `pool` is where the request will take a send op, or NULL. */
RCX_INLINE bool rcx_claim(rcx_post_t post, rcx_kind_t kind, size_t bbs, rcx_pool_t *pool,
                          rcx_slot_t *slot)
{
    *slot = (rcx_slot_t){.position = post.sq->txwq.head, .pool = pool, .kind = kind};
    if (!(!rcx_is_slow(post)       ? rcx_claim_in_budget(post, bbs, slot)
          : post.inlines_slow_path ? rcx_sender_admit_inline(post.sender, slot)
                                   : rcx_sender_admit(post.sender, slot)))
        return false;
    rcx_wqe_set_prefix(slot->wqe, post.format, post.prefix);
    return true;
}

/* After a callback: finding the slot again costs less than the registers that would keep it. */
RCX_INLINE void rcx_find_slot_again(rcx_post_t post, rcx_slot_t *slot)
{
    if (rcx_is_slow(post))
        return;
    slot->position = post.sq->txwq.head;
    slot->wqe = rcx_txwq_slot(&post.sq->txwq);
}

/* Where the operation's own segments go. */
RCX_INLINE rcx_segment_t *rcx_body(rcx_post_t post, const rcx_slot_t *slot)
{
    return &slot->wqe->body[post.format.prefix];
}

/* The WQEBBs of a request whose body has so many segments. */
RCX_INLINE size_t rcx_bbs_with(rcx_post_t post, size_t body_segments)
{
    return rcx_bbs_for(rcx_wqe_segments(post.format, body_segments));
}

/*
 * The shortest operations have a second copy for a held doorbell, so that neither tests for that.
 * Without this before it, the compiler would merge the two again.
 */
RCX_INLINE void rcx_keep_apart(void)
{
    __asm__("" ::: "memory");
}

/* Completes a WQE whose body is written. `bbs` follows from `segments`, but may be a constant. */
RCX_INLINE void rcx_submit(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                           size_t segments, size_t bbs)
{
    rcx_txwq_t *txwq = &post.sq->txwq;
    uint64_t start = slot->position;
    bool charged = rcx_kind_has(slot->kind, RCX_COSTS_CREDIT);

    rcx_wqe_set_ctrl(slot->wqe, txwq->qpn_word, start, segments, ctrl);
    if (rcx_is_slow(post)) {
        if (post.inlines_slow_path && !post.shares_queue)
            rcx_sender_commit_inline(post.sender, slot, bbs);
        else
            rcx_sender_commit(post.sender, slot, bbs);
        if (post.fc_apart && rcx_unlikely(slot->fc_bits != 0))
            rcx_send_waiting_control(post.sender);
        return;
    }
    if (post.borrows_queue) {
        slot->wqe->ctrl.flags |= post.sq->wqe_flags;
        post.sq->signals.newest = start;
        if (charged)
            --*post.credits;
        else if (rcx_kind_has(slot->kind, RCX_ACCESSES_MEMORY))
            *post.wrote_remotely = true;
    }

    if (post.shares_queue && rcx_kind_has(slot->kind, RCX_FETCHES))
        post.sq->fetches_end = start + 1;

    /* An active message of one WQEBB, the commonest request, adds nothing. */
    txwq->tally += bbs - 1 + (charged ? 0 : RCX_TALLY_UNCHARGED);
    if (charged && rcx_kind_has(slot->kind, RCX_ACCESSES_MEMORY))
        post.sender->user.wrote_remotely = true;
    txwq->head = start + bbs;
    /* In a longer body, asking again saves a register. */
    if (rcx_unlikely(post.keeps_held_apart ? slot->held : post.sq->defers_doorbell)) {
        post.sq->held_last = start;
        return;
    }
    rcx_txwq_publish(txwq, start + bbs);
    rcx_doorbell_ring(txwq->doorbell, (rcx_mmio_mode_t)post.mode, slot->wqe, bbs,
                      post.format.max_bbs);
}

/* For a WQE that ends with `length` inline bytes, after `before` other segments of its body. */
RCX_INLINE size_t rcx_inline_bbs(rcx_post_t post, size_t before, size_t length)
{
    return rcx_bbs_for(rcx_inline_wqe_segments(post.format, before, length));
}

/* Takes a send op for the request in `slot`, which the caller must signal. */
RCX_INLINE rcx_send_op_t *rcx_expect_completion(rcx_post_t post, const rcx_slot_t *slot,
                                                uct_completion_t *comp)
{
    rcx_send_op_t *op = rcx_pool_take(slot->pool);

    op->comp = comp;
    if (post.shares_queue)
        op->owner = &post.sender->user;
    rcx_sq_track(post.sq, op, slot->position);
    post.sq->signals.newest = slot->position;
    return op;
}

/* Returns the flags of a zero-copy send or put, which is signalled only if someone waits for it. */
RCX_INLINE uint8_t rcx_signal_for(rcx_post_t post, const rcx_slot_t *slot, uct_completion_t *comp)
{
    if (comp == NULL)
        return 0;
    rcx_expect_completion(post, slot, comp);
    return RCX_WQE_SIGNALLED;
}

/* Moves a packed buffer to a free slot of device memory, if that is large enough. Notes `length`.
 */
static RCX_NOINLINE __attribute__((unused)) rcx_send_op_t *
rcx_move_to_device(rcx_sq_t *sq, rcx_send_op_t *op, size_t length)
{
    rcx_tx_t *tx = sq->tx;

    op->length = length;
    if (length > tx->device_slot_size)
        return op;

    rcx_send_op_t *slot = rcx_pool_take(tx->device_slots);
    slot->length = length;
    rcx_device_memory_write(slot->on_device, op->data, length);
    rcx_send_op_free(op);
    /*
     * A busy adapter may act on the dbrec alone. A quiet one waits for the doorbell, whose barrier
     * does for this too, unless another thread may ring.
     */
    if (!rcx_sq_is_quiet(sq) || sq->gathering != 0)
        rcx_flush_mmio();
    sq->signals.newest = sq->txwq.head;
    return slot;
}

/*
 * Submits a request whose payload is in a send buffer, after `before` segments of the body.
 * Device memory saves latency, not work, so a bcopy takes it only when nothing is queued before it.
 */
RCX_INLINE void rcx_submit_buffer(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                                  size_t before, rcx_send_op_t *op, size_t length, bool is_short)
{
    rcx_slot_t again = *slot;

    if ((is_short || rcx_unlikely(rcx_sq_is_quiet(post.sq))) &&
        post.tx->device_slots->free != NULL) {
        op = rcx_move_to_device(post.sq, op, length);
        length = op->length; /* so that no register keeps it over the call */
        rcx_find_slot_again(post, &again);
    }
    slot = &again;
    rcx_segment_set_pointer(&rcx_body(post, slot)[before], rcx_send_op_memory(op), length);
    rcx_sq_track(post.sq, op, slot->position);
    ctrl.more_flags = op->wqe_flags;
    rcx_submit(post, slot, ctrl, rcx_wqe_segments(post.format, before + 1),
               rcx_bbs_with(post, before + 1));
}

#endif
