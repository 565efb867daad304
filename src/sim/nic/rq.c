/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues: a QP's own ring, or a shared one in list or cyclic order. */
#include "sim/nic/rq.h"

#include "sim/base/counters.h"
#include "sim/nic/hooks.h"

uint16_t rq_position(const struct rq *rq, struct rq_cursor cursor)
{
    return (rq->order == RQ_LIST ? cursor.link : cursor.count) % (1U << rq->log_size);
}

static const uint8_t *entry_at(const struct rq *rq, struct rq_cursor cursor)
{
    return rq->entries + ((size_t)rq_position(rq, cursor) << rq->log_entry_size);
}

struct scatter_list rq_list_at(const struct rq *rq, struct rq_cursor cursor)
{
    return (struct scatter_list){
        (const struct mlx5_wqe_data_seg *)entry_at(rq, cursor) + rq->has_header,
        (1U << rq->log_entry_size) / SEGMENT_SIZE - rq->has_header,
    };
}

void rq_step(const struct rq *rq, struct rq_cursor *cursor)
{
    struct mlx5_wqe_srq_next_seg next;

    if (rq->order == RQ_LIST) {
        dma_read_ring(&next, entry_at(rq, *cursor), sizeof(next));
        cursor->link = be16toh(next.next_wqe_index);
    }
    cursor->count++;
}

bool rq_take(struct rq *rq, struct rq_slot *slot)
{
    uint16_t posted = rq->entries ? dma_read_dbrec(rq->dbrec) : 0;

    if (posted == rq->taken.count)
        return false;
    STRICT_HOOK(receive_wanted, rq, posted);

    *slot = (struct rq_slot){
        .list = rq_list_at(rq, rq->taken),
        .wqe_counter = rq->order == RQ_LIST ? rq_position(rq, rq->taken) : rq->taken.count,
        .stride = rq->next_stride,
    };
    if (rq->stride_size) {
        count(COUNTER_receive_strides);
        if (++rq->next_stride < rq->num_strides)
            return true;
        rq->next_stride = 0;
    }

    STRICT_HOOK(receive_used, rq);
    rq_step(rq, &rq->taken);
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
    STRICT_HOOK(rq_reset, rq);
    rq->taken = (struct rq_cursor){0};
}
