/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The slow path of a send queue, which does all that the budget lets a post skip: rcx_sq_take_over,
 * reserve, commit, and grant the next budget. About one post in 50 takes it, so it is inline.
 */
#ifndef RCX_TX_SLOW_PATH_H
#define RCX_TX_SLOW_PATH_H

#include "uct/ib/tx/sq.h"

/* Borrows or gives back CQ entries to cover the reservation. Returns how far to fill the ring. */
RCX_INLINE uint64_t rcx_sq_cover_reservation(rcx_sq_t *sq)
{
    rcx_send_cq_t *cq = sq->reservation.cq;
    uint64_t tail = rcx_txwq_tail(&sq->txwq);
    uint64_t most = rcx_min(tail + sq->tx->max_in_flight, sq->quota_end);
    uint64_t own = tail + cq->reservation;
    int32_t available = sq->reservation.borrowed + cq->spare;
    int32_t borrowed =
        (int32_t)rcx_min(rcx_max(rcx_min(sq->reservation.end, most), own) - own, available);

    sq->reservation.borrowed = borrowed;
    cq->spare = available - borrowed;
    return rcx_min(own + borrowed, most);
}

/* Up to here, a request leaves room for the largest, so that one can always ask for a signal. */
RCX_INLINE uint64_t rcx_sq_safe_limit(const rcx_sq_t *sq)
{
    return sq->txwq.tail +
           rcx_min(sq->reservation.cq->reservation + sq->reservation.borrowed,
                   sq->tx->max_in_flight) -
           sq->tx->format.max_bbs;
}

/* Signals fall on multiples of the interval, and so on the ring's end: one detour serves both. */
RCX_INLINE uint64_t rcx_sq_signal_point_after(const rcx_sq_t *sq, uint64_t position)
{
    const rcx_send_cq_t *cq = sq->reservation.cq;
    uint32_t interval = sq->tx->signal_interval;

    if (cq->spare <= cq->plenty)
        interval = rcx_min(interval, RCX_RESERVED_SIGNAL_INTERVAL);
    return (position | (interval - 1)) + 1;
}

RCX_INLINE void rcx_sq_set_wake_up_point(rcx_sq_t *sq)
{
    if (!rcx_list_is_empty(&sq->waiters) || rcx_sq_is_recalled(sq))
        sq->wake_at = 0;
    else
        sq->wake_at = sq->reservation.borrowed != 0 ? sq->signals.newest : UINT64_MAX;
}

/* Where to build a WQE of up to `bbs`, or NULL. If so, the newest request is signalled. */
RCX_INLINE rcx_wqe_t *rcx_sq_reserve(rcx_sq_t *sq, size_t bbs)
{
    unsigned largest = sq->tx->format.max_bbs;

    sq->reservation.end = rcx_sq_signal_point_after(sq, sq->txwq.head + largest) + largest;
    if (rcx_unlikely(rcx_sq_cover_reservation(sq) < sq->txwq.head + bbs)) {
        rcx_sq_set_wake_up_point(sq);
        return NULL;
    }
    return rcx_txwq_slot_or(&sq->txwq, largest, &sq->tx->aside);
}

/* Signals the WQE if that is due, puts it in the ring and rings, unless the doorbell is held. */
RCX_INLINE void rcx_sq_commit(rcx_sq_t *sq, rcx_kind_t kind, rcx_wqe_t *wqe, size_t bbs)
{
    rcx_tx_t *tx = sq->tx;
    uint64_t start = sq->txwq.head;
    uint64_t end = start + bbs;

    /* Whoever next finds no room must have a completion to wait for. */
    if (end > sq->signals.next || end > rcx_sq_safe_limit(sq)) {
        wqe->ctrl.flags |= RCX_WQE_SIGNALLED;
        sq->signals.next = rcx_sq_signal_point_after(sq, end - 1);
    }
    wqe->ctrl.flags |= sq->wqe_flags;
    if (wqe->ctrl.flags & RCX_WQE_SIGNALLED)
        sq->signals.newest = start;
    if (rcx_unlikely(tx->observed))
        rcx_tx_observe(tx, kind, wqe, sq->format);
    if (wqe == &tx->aside)
        rcx_txwq_place(&sq->txwq, wqe, bbs);

    sq->settled = sq->txwq.head = end;
    if (rcx_likely(!sq->defers_doorbell)) {
        rcx_txwq_publish(&sq->txwq, end);
        rcx_doorbell_ring(sq->txwq.doorbell, tx->mmio_mode, wqe, bbs, RCX_WQE_MAX_BBS);
    } else if (sq->held) {
        sq->held_last = start;
    } else {
        rcx_sq_ring_gathered(sq, start);
    }

    if (rcx_likely(!rcx_kind_has(kind, RCX_IS_INTERNAL))) {
        tx->counters.posted++;
        sq->user->messages += rcx_kind_has(kind, RCX_COSTS_CREDIT);
        sq->user->wrote_remotely |= rcx_kind_has(kind, RCX_ACCESSES_MEMORY);
    }
    rcx_sq_set_wake_up_point(sq);
    rcx_list_join(&tx->unsignalled, &sq->in_unsignalled);
}

/* Lets the user post so many messages, and accesses if allowed, on the fast path. */
RCX_INLINE void rcx_sq_grant_budget(rcx_sq_t *sq, uint64_t messages, bool accesses)
{
    uint64_t end = rcx_min(rcx_min(sq->signals.next, sq->txwq.lap_end), rcx_sq_safe_limit(sq));

    if (rcx_unlikely(sq->tx->starved))
        return;
    end = rcx_min(end, sq->quota_end);
    *(sq->held ? &sq->held_budget : &sq->budget) =
        (rcx_budget_t){rcx_min(end, sq->txwq.head + messages), accesses ? end : 0};
    rcx_list_join(&sq->tx->budgeted, &sq->in_budgeted);
}

#endif
