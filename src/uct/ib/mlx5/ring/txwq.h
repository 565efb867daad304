/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A send ring. Positions count WQEBBs since the ring was made, in 64 bits, and never wrap; the
 * adapter sees their low 16 bits.
 *
 * A WQE that fits before the ring's end is built in place, at rcx_txwq_slot, with no test for
 * wrap-around. Any other is built aside and brought in by rcx_txwq_place.
 */
#ifndef RCX_RING_TXWQ_H
#define RCX_RING_TXWQ_H

#include "uct/ib/mlx5/ring/doorbell.h"

/* A CQE names a position by 16 bits, which must tell the oldest request from the newest. */
enum {
    RCX_TXWQ_MIN_BBS = 16,
    RCX_TXWQ_MAX_BBS = 1 << 15
};

typedef struct {
    /* All that a post touches comes first. */
    uint64_t head;    /* where the next WQE starts */
    uintptr_t origin; /* where position 0 would lie, seen from the current lap */
    __be16 *dbrec;    /* the low half of the doorbell record; barriers surround each store */
    rcx_doorbell_t *doorbell;
    __be32 qpn_word;
    uint32_t tally; /* free for the ring's user, since the cache line has room */

    uint64_t reported; /* one past the start of the WQE that the newest CQE named */
    uint64_t tail;     /* the oldest position in use, as of the last rcx_txwq_tail */
    uint64_t lap_end;
    rcx_bb_t *bbs;
    uint32_t count;
} rcx_txwq_t;

typedef struct {
    rcx_bb_t *bbs;
    uint32_t count;         /* a power of two */
    volatile __be32 *dbrec; /* the send counter */
    uint32_t qpn;
} rcx_txwq_memory_t;

void rcx_txwq_init(rcx_txwq_t *txwq, const rcx_txwq_memory_t *memory, rcx_doorbell_t *doorbell);

/* Valid while the head is before `lap_end`. */
RCX_INLINE rcx_wqe_t *rcx_txwq_slot(const rcx_txwq_t *txwq)
{
    return (rcx_wqe_t *)(txwq->origin + txwq->head * sizeof(rcx_bb_t));
}

/* Any position; only the first WQEBB is sure to be there. */
RCX_INLINE rcx_wqe_t *rcx_txwq_at(const rcx_txwq_t *txwq, uint64_t position)
{
    return (rcx_wqe_t *)&txwq->bbs[position & (txwq->count - 1)];
}

RCX_INLINE uint64_t rcx_txwq_end_of(const rcx_txwq_t *txwq, uint64_t position)
{
    return position + rcx_bbs_for(rcx_txwq_at(txwq, position)->ctrl.segments);
}

/* Moves the head anywhere, and the lap with it. */
RCX_INLINE void rcx_txwq_seek(rcx_txwq_t *txwq, uint64_t head)
{
    uint64_t lap_start = head & ~(uint64_t)(txwq->count - 1);

    txwq->head = head;
    txwq->lap_end = lap_start + txwq->count;
    txwq->origin = (uintptr_t)txwq->bbs - lap_start * sizeof(rcx_bb_t);
}

/* Where to build a WQE of up to `bbs`: in the ring if it fits before the end, else in `aside`. */
RCX_INLINE rcx_wqe_t *rcx_txwq_slot_or(rcx_txwq_t *txwq, size_t bbs, rcx_wqe_t *aside)
{
    if (txwq->head >= txwq->lap_end)
        rcx_txwq_seek(txwq, txwq->head);
    return txwq->head + bbs <= txwq->lap_end ? rcx_txwq_slot(txwq) : aside;
}

/* Copies a WQE to the head, around the ring's end if need be. The head stays. */
void rcx_txwq_place(rcx_txwq_t *txwq, const rcx_wqe_t *wqe, size_t bbs);

/* The reverse, from any position. */
void rcx_txwq_read(const rcx_txwq_t *txwq, uint64_t position, rcx_wqe_t *wqe);

/* Lets the adapter see all that lies before `head`, and prepares for the doorbell. */
RCX_INLINE void rcx_txwq_publish(rcx_txwq_t *txwq, uint64_t head)
{
    rcx_order_wqe_before_record();
    *txwq->dbrec = htobe16((uint16_t)head);
    rcx_order_record_before_mmio();
}

/* Rings once for all from `first` to the head, where `last` starts the newest WQE. */
void rcx_txwq_ring(rcx_txwq_t *txwq, rcx_mmio_mode_t mode, uint64_t first, uint64_t last);

/* Notes a CQE, and returns the position of the WQE that it names. */
RCX_INLINE uint64_t rcx_txwq_complete(rcx_txwq_t *txwq, uint16_t counter)
{
    uint64_t position = txwq->head - (uint16_t)(txwq->head - counter);

    txwq->reported = position + 1;
    return position;
}

/* A CQE tells where a WQE starts, not where it ends; we look that up only when it matters. */
RCX_INLINE uint64_t rcx_txwq_tail(rcx_txwq_t *txwq)
{
    if (txwq->reported > txwq->tail)
        txwq->tail = rcx_txwq_end_of(txwq, txwq->reported - 1);
    return txwq->tail;
}

RCX_INLINE bool rcx_txwq_is_idle(rcx_txwq_t *txwq)
{
    return rcx_txwq_tail(txwq) == txwq->head;
}

#endif
