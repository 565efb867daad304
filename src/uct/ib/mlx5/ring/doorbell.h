/* SPDX-License-Identifier: BSD-3-Clause */
/* The write to the adapter's register that tells it of new requests. */
#ifndef RCX_RING_DOORBELL_H
#define RCX_RING_DOORBELL_H

#include "uct/ib/mlx5/ring/barrier.h"
#include "uct/ib/mlx5/ring/wqe.h"

typedef enum {
    RCX_MMIO_BF_POST,    /* BlueFlame: the WQE itself, from the one thread that owns the register */
    RCX_MMIO_BF_POST_MT, /* the same, flushed, so that the next post may come from another thread */
    RCX_MMIO_DB,         /* the first 8 bytes of the WQE; the adapter fetches the rest */
    RCX_MMIO_DB_LOCK,    /* the same, under a lock, for a register that other workers share */
    RCX_MMIO_AUTO
} rcx_mmio_mode_t;

enum {
    RCX_BLUEFLAME_HALF = RCX_BLUEFLAME_BBS * sizeof(rcx_bb_t)
};

/* Successive writes alternate between a register's halves, so its QPs share one of these. */
typedef struct {
    volatile rcx_bb_t *half;
} rcx_doorbell_t;

RCX_INLINE bool rcx_mmio_is_blueflame(rcx_mmio_mode_t mode)
{
    return mode == RCX_MMIO_BF_POST || mode == RCX_MMIO_BF_POST_MT;
}

RCX_INLINE volatile rcx_bb_t *rcx_doorbell_take_half(rcx_doorbell_t *doorbell)
{
    volatile rcx_bb_t *half = doorbell->half;

    __asm__("" : "+m"(*doorbell)); /* so that the next line is one instruction, on memory */
    doorbell->half = (volatile rcx_bb_t *)((uintptr_t)doorbell->half ^ RCX_BLUEFLAME_HALF);
    return half;
}

RCX_INLINE void rcx_doorbell_write_head(volatile rcx_bb_t *half, const rcx_wqe_t *wqe)
{
    __be64 head;

    memcpy(&head, wqe, sizeof(head));
    *(volatile __be64 *)half = head;
    rcx_flush_mmio();
}

void rcx_doorbell_write_head_locked(volatile rcx_bb_t *half, const rcx_wqe_t *wqe);

/*
 * Any register of a page rings any of its QPs. libmlx5 hands out the first two, so a write to the
 * third cannot fall into the middle of another thread's BlueFlame copy.
 */
RCX_INLINE volatile rcx_bb_t *rcx_doorbell_spare_register(const rcx_doorbell_t *doorbell)
{
    const uintptr_t page_size = 4096, third_register = 0xc00;

    return (volatile rcx_bb_t *)(((uintptr_t)doorbell->half & ~(page_size - 1)) + third_register);
}

/* For several requests at once; `last` is the newest. */
RCX_INLINE void rcx_doorbell_ring_plain(rcx_doorbell_t *doorbell, rcx_mmio_mode_t mode,
                                        const rcx_wqe_t *last)
{
    if (mode == RCX_MMIO_DB_LOCK)
        rcx_doorbell_write_head_locked(doorbell->half, last);
    else if (mode == RCX_MMIO_DB)
        rcx_doorbell_write_head(doorbell->half, last);
    else
        rcx_doorbell_write_head(rcx_doorbell_take_half(doorbell), last);
}

/* For one request. Where `max_bbs` is a constant that a register holds, `bbs` needs no test. */
RCX_INLINE void rcx_doorbell_ring(rcx_doorbell_t *doorbell, rcx_mmio_mode_t mode,
                                  const rcx_wqe_t *wqe, size_t bbs, size_t max_bbs)
{
    if (!rcx_mmio_is_blueflame(mode) || (max_bbs > RCX_BLUEFLAME_BBS && bbs > RCX_BLUEFLAME_BBS)) {
        rcx_doorbell_ring_plain(doorbell, mode, wqe);
        return;
    }

    volatile rcx_bb_t *half = rcx_doorbell_take_half(doorbell);
#pragma GCC unroll 4
    for (size_t i = 0; i < RCX_BLUEFLAME_BBS; i++) {
        if (i != 0 && i == bbs)
            break;
        rcx_copy_bb_to_mmio(half + i, (const rcx_bb_t *)wqe + i);
    }

    rcx_end_mmio_copies();
    if (mode == RCX_MMIO_BF_POST_MT)
        rcx_flush_mmio();
    else
        rcx_hint_mmio_complete();
}

#endif
