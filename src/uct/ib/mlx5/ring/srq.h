/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared receive ring. The adapter takes entries in the order in which they were posted, but
 * finishes them in any order, since messages of several QPs interleave.
 *
 * Entries are posted again in place, which costs nothing while they come back in order, and waits
 * for stragglers otherwise. Where the adapter follows links, a straggler that stays out for half a
 * ring, as that of a dead sender does, turns the ring into a list for good: entries are then posted
 * in the order in which they come back.
 *
 * A ring in place may start shallow. It then has one buffer for each entry of a period, and the
 * entries that are whole periods apart share it, since no two of them are posted at a time. A list
 * that starts so stays in place until it has its full depth.
 */
#ifndef RCX_RING_SRQ_H
#define RCX_RING_SRQ_H

#include "uct/ib/mlx5/ring/barrier.h"
#include "uct/ib/mlx5/ring/wqe.h"

/* Where receive buffers come from. `take` returns false when it has none. */
typedef struct rcx_buffer_source {
    bool (*take)(struct rcx_buffer_source *source, rcx_dma_t *buffer);
    void (*give_back)(struct rcx_buffer_source *source, uint8_t *buffer);
} rcx_buffer_source_t;

typedef struct {
    uint8_t *entries;
    uint32_t count;   /* a power of two */
    uint32_t strides; /* buffers in an entry: 1, or 8 or 16 for multi-packet receives */
    volatile __be32 *dbrec;
} rcx_srq_memory_t;

typedef enum {
    RCX_SRQ_LIST,
    RCX_SRQ_CYCLIC,         /* the adapter ignores the links */
    RCX_SRQ_CYCLIC_EMULATED /* in place until a straggler holds it up */
} rcx_topology_t;

typedef struct {
    rcx_topology_t topology;
    uint32_t depth; /* entries to keep posted: less than the count, since the last needs a next */
    uint32_t batch; /* entries to gather before posting */
    uint32_t buffer_size;
    rcx_buffer_source_t *source;
    uint32_t first_period; /* a power of two; 0 for a ring that starts at its full depth */
} rcx_srq_policy_t;

/* An entry is the adapter's, and must not change, until the last of its strides is used. */
typedef struct {
    uint16_t taken;
    uint16_t kept; /* a bit for each buffer that the receiver has kept */
} rcx_stride_use_t;

/* `returned`, `posted` and `stripped` count along the sequence in which entries are posted. */
typedef struct {
    rcx_srq_memory_t memory;
    uint32_t mask;
    uint32_t log_entry_size;
    uint32_t returned;
    uint32_t repost_at; /* a batch is back once `returned` is here; with overtakers, at once */
    uint32_t posted;
    uint32_t depth;      /* the policy's, once it has grown */
    uint32_t margin;     /* it should grow when no more entries than this are unused; else 0 */
    uint32_t overtakers; /* entries that came back before their turn */
    uint32_t missing;    /* buffers; while none is, a ring in place is posted without a loop */
    bool is_list;
    rcx_srq_policy_t policy;

    uint32_t period;
    uint16_t *order; /* the entry for each place yet to be posted; else the place itself */
    bool *early;     /* back before its turn */
    uint32_t newest_early;
    rcx_stride_use_t *strides; /* multi-packet */
    uint32_t stripped;         /* how far idle entries have given up their buffers */
} rcx_srq_t;

enum {
    RCX_SRQ_MAX_ENTRIES = 1 << 15,
    RCX_SRQ_PLAIN_ENTRY_SIZE = 32
};

RCX_INLINE size_t rcx_srq_entry_size(uint32_t strides)
{
    return (size_t)RCX_SEGMENT_BYTES << rcx_log2_up(1 + strides);
}

/* Posts nothing yet. False if host memory runs out. */
bool rcx_srq_init(rcx_srq_t *srq, const rcx_srq_memory_t *memory, const rcx_srq_policy_t *policy);
void rcx_srq_cleanup(rcx_srq_t *srq);

RCX_INLINE struct mlx5_wqe_data_seg *rcx_srq_pointers(const rcx_srq_t *srq, uint32_t counter)
{
    size_t offset = (size_t)(counter & srq->mask) << srq->log_entry_size;

    return (struct mlx5_wqe_data_seg *)(srq->memory.entries + offset + RCX_SEGMENT_BYTES);
}

RCX_INLINE uint8_t *rcx_srq_buffer(const rcx_srq_t *srq, uint32_t counter, uint32_t stride)
{
    return (uint8_t *)be64toh(rcx_srq_pointers(srq, counter)[stride].addr);
}

/* The same for a ring without strides. */
RCX_INLINE uint8_t *rcx_srq_plain_buffer(const rcx_srq_t *srq, uint32_t counter)
{
    const uint8_t *entry =
        srq->memory.entries + (size_t)(counter & srq->mask) * RCX_SRQ_PLAIN_ENTRY_SIZE;

    return (uint8_t *)be64toh(
        ((const struct mlx5_wqe_data_seg *)(entry + RCX_SEGMENT_BYTES))->addr);
}

/* The receiver keeps a buffer, so the entry needs another. Precedes the entry's release. */
void rcx_srq_replace_buffer(rcx_srq_t *srq, uint32_t counter, uint32_t stride);

RCX_INLINE void rcx_srq_release(rcx_srq_t *srq, uint32_t counter)
{
    uint32_t difference = counter ^ srq->returned;

    if (rcx_likely((difference & srq->mask) == 0)) {
        __asm__("" : "+m"(srq->returned)); /* so that the next line is one instruction */
        srq->returned++;
        return;
    }
    __asm__("" : "+r"(difference), "+m"(*srq)); /* so that the path above keeps nothing for this */
    counter = (uint16_t)(difference ^ srq->returned);
    if (srq->is_list) {
        srq->order[srq->returned++ & srq->mask] = (uint16_t)(counter & srq->mask);
    } else {
        srq->early[counter & srq->mask] = true;
        srq->newest_early = counter;
        srq->overtakers++;
        srq->repost_at = srq->returned;
    }
}

/* For any ring. An entry comes back with the last of its strides. */
void rcx_srq_release_strides(rcx_srq_t *srq, uint32_t counter, uint32_t strides);

/*
 * Posts all that it can, but for `withheld` entries whose CQEs the adapter cannot yet reuse. False
 * if buffers ran out, so that it must be called again later.
 */
bool rcx_srq_refill(rcx_srq_t *srq, uint32_t withheld);

RCX_INLINE bool rcx_srq_is_shallow(const rcx_srq_t *srq)
{
    return srq->margin != 0;
}

/* Doubles the period of a shallow ring. The next refill finds the buffers. */
void rcx_srq_deepen(rcx_srq_t *srq);

/*
 * Takes a shallow ring to its full depth, and posts the new entries with buffers from `source`.
 * It may run beside rcx_srq_release and rcx_srq_wants_repost. False if buffers ran out.
 */
bool rcx_srq_deepen_fully(rcx_srq_t *srq, rcx_buffer_source_t *source);

RCX_INLINE void rcx_srq_publish(rcx_srq_t *srq, uint32_t posted)
{
    __atomic_store_n(&srq->posted, posted, __ATOMIC_RELAXED);
    rcx_order_use_before_record();
    *srq->memory.dbrec = htobe32(posted & 0xffff);
}

/* After a burst of releases. */
RCX_INLINE bool rcx_srq_wants_repost(const rcx_srq_t *srq)
{
    return (int32_t)(srq->returned - srq->repost_at) >= 0;
}

/* False if that takes rcx_srq_refill. */
RCX_INLINE bool rcx_srq_repost_in_place(rcx_srq_t *srq)
{
    if (rcx_unlikely(srq->overtakers != 0 || srq->is_list || srq->missing != 0))
        return false;
    srq->repost_at = srq->returned + srq->policy.batch;
    rcx_srq_publish(srq, srq->returned + srq->depth);
    return true;
}

#endif
