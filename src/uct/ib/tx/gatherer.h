/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gathers the requests of a burst, so that they share doorbells.
 *
 * A queue that gathers has its budget where a batch has it, so the usual posting functions write
 * their WQEs and do not ring. Progress ends the burst; whatever takes a queue's slow path rings for
 * that queue. If neither comes in time, the backstop's thread rings. The worker therefore holds a
 * biased lock for all that it does to a gathering queue's doorbell, newest WQE or pack.
 */
#ifndef RCX_TX_GATHERER_H
#define RCX_TX_GATHERER_H

#include "uct/ib/base/backstop.h"
#include "uct/ib/base/biased_lock.h"
#include "uct/ib/base/slow_progress.h"
#include "uct/ib/mlx5/ring/txwq.h"

#include <uct/api/uct.h>

enum {
    RCX_POSTS_BEFORE_BURST = 2, /* after a progress call, so many ring at once */
    RCX_MAX_GATHERING = UINT8_MAX
};

/* A pack whose WQE has not been rung, and so may still grow. With no `end`, it has no room. */
typedef struct {
    uint8_t *start, *next, *end;
    __be32 *length; /* in its WQE */
} rcx_open_pack_t;

typedef struct {
    struct rcx_sq *sq;
    uint64_t first;         /* where the oldest WQE starts that has not been rung */
    uint64_t after_message; /* the ring's head after the newest short message or pack */
    rcx_open_pack_t pack;
    size_t packed_below; /* a length; 0 unless the peer takes packs */
    volatile rcx_bb_t *spare_register;
} rcx_gathering_t;

typedef struct {
    /*
     * Each post counts it down, and is in a burst if that makes it negative. Progress stores only
     * the low half, so the sign stays until the burst is ended. A high half above zero is the
     * number of bursts that are not to be gathered.
     */
    union {
        int64_t whole;
        uint32_t low_half;
    } allowance;

    /* Posts on this endpoint need only enter the lock. The backstop clears it before a visit. */
    uct_ep_h ep;
    rcx_gathering_t *current;
    rcx_biased_lock_t lock;

    bool is_overdue;  /* the backstop has come, or is trying to */
    bool was_rescued; /* it has rung */
    unsigned rescues; /* in a row */
    unsigned count;
    rcx_gathering_t *queues; /* NULL unless the interface coalesces */
    rcx_slow_progress_t *slow;
    rcx_backstop_t backstop;
} rcx_gatherer_t;

/* For each post. */
RCX_INLINE bool rcx_gatherer_sees_burst(rcx_gatherer_t *gatherer)
{
    return --gatherer->allowance.whole < 0;
}

/* For each progress call. */
RCX_INLINE void rcx_gatherer_note_progress(rcx_gatherer_t *gatherer)
{
    gatherer->allowance.low_half = RCX_POSTS_BEFORE_BURST;
}

/* A post in a burst takes this, or else rcx_gatherer_enter; and then rcx_gatherer_leave. */
RCX_INLINE bool rcx_gatherer_enter_again(rcx_gatherer_t *gatherer, uct_ep_h ep)
{
    rcx_biased_enter(&gatherer->lock);
    return rcx_likely(__atomic_load_n(&gatherer->ep, __ATOMIC_RELAXED) == ep);
}

RCX_INLINE void rcx_gatherer_leave(rcx_gatherer_t *gatherer)
{
    rcx_biased_unlock(&gatherer->lock);
}

#endif
