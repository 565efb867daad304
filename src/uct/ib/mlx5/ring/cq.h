/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion ring, read in bursts. */
#ifndef RCX_RING_CQ_H
#define RCX_RING_CQ_H

#include "uct/ib/mlx5/ring/barrier.h"

#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <stdbool.h>

/* The 64 bytes of fields. A 128-byte CQE has 64 bytes for scattered data before them. */
typedef struct mlx5_cqe64 rcx_cqe_t;

typedef struct {
    uint8_t *entries;
    uint32_t count;         /* a power of two */
    uint32_t entry_size;    /* 64 or 128 */
    volatile __be32 *dbrec; /* the consumer index, then the arming word */
    uint8_t *uar_page;
    uint32_t number;
    bool compressed;
} rcx_cq_memory_t;

typedef struct {
    rcx_cqe_t *next;
    uint32_t owner; /* the last byte of this lap's usual CQE: its opcode and the owner bit */
    uint32_t log_stride;
    size_t stride;
    size_t burst_bytes;
    rcx_cqe_t *first, *end;
    uint32_t lap_start; /* the consumer index of `first` */
    rcx_cq_memory_t memory;

    /* During a burst, for a callback that polls. */
    rcx_cqe_t *stand_in, *current, *limit;
    rcx_cqe_t *resume; /* the first CQE that it has left, or NULL if it has not polled */

    uint32_t events;   /* taken so far; arming must name the count */
    uint32_t expanded; /* with compression: how far the adapter's ring has been copied out */
} rcx_cq_t;

/*
 * A compressed ring needs `plain`, as large as the ring itself, into which rcx_cq_expand writes
 * ordinary CQEs; all else then works on that copy. For any other ring it is NULL.
 */
void rcx_cq_init(rcx_cq_t *cq, const rcx_cq_memory_t *memory, uint8_t *plain, unsigned burst);
void rcx_cq_expand(rcx_cq_t *cq);

/* Asks for one event, at the next CQE or the next solicited one after those consumed. */
void rcx_cq_arm(rcx_cq_t *cq, bool solicited_only);

/* The last byte of a CQE, with a clear lowest bit if the CQE is ours. */
RCX_INLINE uint32_t rcx_cqe_state(const rcx_cqe_t *cqe, uint32_t owner)
{
    return *(const volatile uint8_t *)&cqe->op_own ^ owner;
}

RCX_INLINE bool rcx_cqe_state_is_ready(uint32_t state)
{
    return !(state & MLX5_CQE_OWNER_MASK);
}

/* Tests ownership and opcode at once. */
RCX_INLINE bool rcx_cqe_state_is_usual(uint32_t state)
{
    return !(state & (0xf0 | MLX5_CQE_OWNER_MASK));
}

/* The consumer index. In a burst it is off. */
RCX_INLINE uint32_t rcx_cq_consumed(const rcx_cq_t *cq)
{
    return cq->lap_start + (((uintptr_t)cq->next - (uintptr_t)cq->first) >> cq->log_stride);
}

/* At first, the usual CQE is that of a send. */
RCX_INLINE void rcx_cq_set_usual(rcx_cq_t *cq, unsigned opcode)
{
    cq->owner = opcode << 4 | (cq->owner & MLX5_CQE_OWNER_MASK);
}

RCX_INLINE bool rcx_cq_is_ready(const rcx_cq_t *cq)
{
    return rcx_cqe_state_is_ready(rcx_cqe_state(cq->next, cq->owner));
}

RCX_INLINE const rcx_cqe_t *rcx_cq_at(const rcx_cq_t *cq, uint32_t index)
{
    size_t place = index & (cq->memory.count - 1);

    return (const rcx_cqe_t *)((uint8_t *)cq->first + (place << cq->log_stride));
}

/* For an index within a lap of the adapter's. It reads only what is constant, and the CQE. */
RCX_INLINE bool rcx_cq_was_written(const rcx_cq_t *cq, uint32_t index)
{
    return rcx_cqe_state_is_ready(
        rcx_cqe_state(rcx_cq_at(cq, index), (index & cq->memory.count) != 0));
}

RCX_INLINE rcx_cqe_t *rcx_cq_after(const rcx_cq_t *cq, rcx_cqe_t *cqe)
{
    return (rcx_cqe_t *)((uint8_t *)cqe + cq->stride);
}

RCX_INLINE uint32_t rcx_cq_distance(const rcx_cq_t *cq, const rcx_cqe_t *from, const rcx_cqe_t *to)
{
    return (uint32_t)(((uintptr_t)to - (uintptr_t)from) >> cq->log_stride);
}

RCX_INLINE uint32_t rcx_cq_index_of(const rcx_cq_t *cq, const rcx_cqe_t *cqe)
{
    return cq->lap_start + rcx_cq_distance(cq, cq->first, cqe);
}

/*
 * A burst handles CQEs of one lap, so its loop needs no test for wrap-around:
 *
 *     cqe = rcx_cq_begin(cq);
 *     do {
 *         if the CQE is not ready, break; if it is a stand-in, use rcx_cq_take_nested instead
 *         rcx_cq_accept(cq, cqe), and handle it
 *     } while (rcx_cq_advance(cq, &cqe));
 *     rcx_cq_end(cq, cqe);
 *
 * Meanwhile the ring shows a stand-in, which is ready and has no valid opcode. A callback that
 * polls thus leaves the common path by a test that is made anyway.
 */
extern rcx_cqe_t rcx_cq_stand_ins[2];

RCX_INLINE void rcx_cq_enter_lap(rcx_cq_t *cq, uint32_t start)
{
    uint32_t parity = (start & cq->memory.count) != 0;

    cq->lap_start = start;
    cq->owner = (cq->owner & ~MLX5_CQE_OWNER_MASK) | parity;
    cq->stand_in = &rcx_cq_stand_ins[parity];
}

/* The two halves of the next. A burst may handle its first CQE in between. */
RCX_INLINE void rcx_cq_show_stand_in(rcx_cq_t *cq)
{
    cq->next = cq->stand_in;
}

RCX_INLINE void rcx_cq_limit_burst(rcx_cq_t *cq, const rcx_cqe_t *first)
{
    cq->limit = (rcx_cqe_t *)rcx_min((uintptr_t)first + cq->burst_bytes, (uintptr_t)cq->end);
}

RCX_INLINE rcx_cqe_t *rcx_cq_begin(rcx_cq_t *cq)
{
    rcx_cqe_t *cqe = cq->next;

    rcx_cq_limit_burst(cq, cqe);
    rcx_cq_show_stand_in(cq);
    return cqe;
}

RCX_INLINE bool rcx_cq_is_in_burst(const rcx_cq_t *cq)
{
    return cq->next == cq->stand_in;
}

/* For a CQE that rcx_cq_begin gave. */
RCX_INLINE bool rcx_cq_is_stand_in(const rcx_cq_t *cq, const rcx_cqe_t *cqe)
{
    return cqe == cq->next;
}

/* Comes between seeing that a CQE is ready and reading the rest of it. */
RCX_INLINE void rcx_cq_accept(rcx_cq_t *cq, rcx_cqe_t *cqe)
{
    rcx_order_owner_before_cqe();
    cq->current = cqe;
}

RCX_INLINE bool rcx_cq_advance(const rcx_cq_t *cq, rcx_cqe_t **cqe)
{
    *cqe = rcx_cq_after(cq, *cqe);
    return (uintptr_t)*cqe < (uintptr_t)cq->limit;
}

/* Lets the adapter reuse the entries before this consumer index. */
RCX_INLINE void rcx_cq_release(rcx_cq_t *cq, uint32_t index)
{
    rcx_order_use_before_record();
    cq->memory.dbrec[0] = htobe32(index & 0xffffff);
}

/* `cqe` is the first that the loop did not handle. */
RCX_INLINE void rcx_cq_end(rcx_cq_t *cq, rcx_cqe_t *cqe)
{
    if (rcx_unlikely(cq->resume != NULL)) {
        cqe = cq->resume;
        cq->resume = NULL;
    }

    uint32_t index = rcx_cq_index_of(cq, cqe);
    if (rcx_unlikely(cqe == cq->end)) {
        cqe = cq->first;
        rcx_cq_enter_lap(cq, index);
    }
    cq->next = cqe;
    rcx_cq_release(cq, index);
}

/* The same, if that is all that it takes and `cqe` is not ready. Else it does nothing. */
RCX_INLINE bool rcx_cq_end_if_quiet(rcx_cq_t *cq, rcx_cqe_t *cqe)
{
    if (rcx_unlikely(cq->resume != NULL || cqe == cq->end) ||
        rcx_cqe_state_is_ready(rcx_cqe_state(cqe, cq->owner)))
        return false;
    cq->next = cqe;
    rcx_cq_release(cq, rcx_cq_index_of(cq, cqe));
    return true;
}

/*
 * For a poll from inside a burst: takes the next CQE, or gives NULL, and makes that burst end with
 * its current CQE. It releases nothing, since the burst's callback may be reading that one.
 */
rcx_cqe_t *rcx_cq_take_nested(rcx_cq_t *cq);

/* The consumer index of the first CQE that has not been taken, also inside a burst. */
uint32_t rcx_cq_taken(const rcx_cq_t *cq);

/* How many CQEs have been taken and not yet released. */
uint32_t rcx_cq_held(const rcx_cq_t *cq);

/* Whether a poll would find a CQE, also inside a burst. */
bool rcx_cq_has_more(const rcx_cq_t *cq);

RCX_INLINE unsigned rcx_cqe_opcode(const rcx_cqe_t *cqe)
{
    return cqe->op_own >> 4;
}

RCX_INLINE uint32_t rcx_cqe_qpn(const rcx_cqe_t *cqe)
{
    return be32toh(cqe->sop_drop_qpn) & 0xffffff;
}

RCX_INLINE uint16_t rcx_cqe_counter(const rcx_cqe_t *cqe)
{
    return be16toh(cqe->wqe_counter);
}

/* The same in the low half, for those who mask it anyway: a whole word needs no widening. */
RCX_INLINE uint32_t rcx_cqe_counter_word(const rcx_cqe_t *cqe)
{
    __be32 word;

    memcpy(&word, (const uint8_t *)cqe + offsetof(rcx_cqe_t, wqe_counter) - 2, sizeof(word));
    return be32toh(word);
}

RCX_INLINE uint32_t rcx_cqe_length(const rcx_cqe_t *cqe)
{
    return be32toh(cqe->byte_cnt);
}

RCX_INLINE bool rcx_cqe_has_data(const rcx_cqe_t *cqe)
{
    return cqe->op_own & (MLX5_INLINE_SCATTER_32 | MLX5_INLINE_SCATTER_64);
}

/* Where the adapter put a payload that it scattered to the CQE instead of the buffer. */
RCX_INLINE uint8_t *rcx_cqe_data(rcx_cqe_t *cqe)
{
    return (uint8_t *)cqe - (size_t)(cqe->op_own & MLX5_INLINE_SCATTER_64) * 8;
}

RCX_INLINE const struct mlx5_err_cqe *rcx_cqe_error(const rcx_cqe_t *cqe)
{
    return (const struct mlx5_err_cqe *)cqe;
}

#endif
