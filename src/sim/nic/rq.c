/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues: a QP's own ring, or a shared one in list or cyclic order. */
#include "sim/nic/rq.h"

#include "sim/base/counters.h"
#include "sim/base/options.h"
#include "sim/nic/strict.h"

#include <stdlib.h>

static uint16_t position_of(const struct rq *rq, struct rq_cursor cursor)
{
    return (rq->order == RQ_LIST ? cursor.link : cursor.count) % (1U << rq->log_size);
}

static const uint8_t *entry_at(const struct rq *rq, struct rq_cursor cursor)
{
    return rq->entries + ((size_t)position_of(rq, cursor) << rq->log_entry_size);
}

static struct scatter_list list_at(const struct rq *rq, struct rq_cursor cursor)
{
    return (struct scatter_list){
        (const struct mlx5_wqe_data_seg *)entry_at(rq, cursor) + rq->has_header,
        (1U << rq->log_entry_size) / SEGMENT_SIZE - rq->has_header,
    };
}

static void step(const struct rq *rq, struct rq_cursor *cursor)
{
    if (rq->order == RQ_LIST)
        cursor->link =
            be16toh(((const struct mlx5_wqe_srq_next_seg *)entry_at(rq, *cursor))->next_wqe_index);
    cursor->count++;
}

static uint64_t digest_at(const struct rq *rq, struct rq_cursor cursor)
{
    const struct scatter_list list = list_at(rq, cursor);

    return strict_digest(0, list.segments, list.count * sizeof(*list.segments));
}

/* Posting rings no doorbell, so strict mode notes the new WQEs whenever it comes to take one. */
static void watch(struct rq *rq, uint16_t posted)
{
    uint16_t available = posted - rq->taken.count;

    if (available > 1U << rq->log_size) {
        strict_violation("receive ring overrun: %u WQEs posted to a ring of %u", available,
                         1U << rq->log_size);
        return;
    }
    if (!rq->digests)
        rq->digests = calloc(1UL << rq->log_size, sizeof(*rq->digests));
    if (!rq->digests)
        return;

    for (; rq->watched.count != posted; step(rq, &rq->watched)) {
        uint64_t *digest = &rq->digests[position_of(rq, rq->watched)];

        if (*digest)
            strict_violation("receive WQE posted twice: entry %u", position_of(rq, rq->watched));
        *digest = digest_at(rq, rq->watched);
    }
    if (rq->digests[position_of(rq, rq->taken)] != digest_at(rq, rq->taken))
        strict_violation("receive WQE changed while the adapter owned it: entry %u",
                         position_of(rq, rq->taken));
}

bool rq_take(struct rq *rq, struct rq_slot *slot)
{
    uint16_t posted = rq->entries ? be32toh(__atomic_load_n(rq->record, __ATOMIC_ACQUIRE)) : 0;

    if (posted == rq->taken.count)
        return false;
    if (sim_options.strict != STRICT_OFF)
        watch(rq, posted);

    *slot = (struct rq_slot){
        .list = list_at(rq, rq->taken),
        .wqe_counter = rq->order == RQ_LIST ? position_of(rq, rq->taken) : rq->taken.count,
        .stride = rq->next_stride,
    };
    if (rq->stride_size) {
        count(COUNTER_receive_strides);
        if (++rq->next_stride < rq->num_strides)
            return true;
        rq->next_stride = 0;
    }

    if (rq->digests)
        rq->digests[position_of(rq, rq->taken)] = 0;
    step(rq, &rq->taken);
    count(COUNTER_receives);
    counter_add(COUNTER_receives_cyclic, rq->order == RQ_CYCLIC);
    if ((uint16_t)(posted - rq->taken.count) < rq->limit) {
        rq->limit = 0;
        rq->listener->notify(rq->listener, EVENT_SRQ_LIMIT);
    }
    return true;
}

void rq_reset(struct rq *rq)
{
    free(rq->digests);
    rq->digests = NULL;
    rq->taken = rq->watched = (struct rq_cursor){0};
}
