/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive queues: a QP's own ring, or a shared one in list or cyclic order. */
#include "sim/nic/rq.h"

#include "sim/base/counters.h"
#include "sim/nic/strict.h"

bool rq_take(struct rq *rq, struct rq_slot *slot)
{
    uint16_t mask = (1U << rq->log_size) - 1;
    uint16_t counter = rq->order == RQ_LIST ? rq->next_index & mask : rq->consumed;
    const uint8_t *entry;
    uint16_t available;

    if (!rq->entries)
        return false;
    available = be32toh(__atomic_load_n(rq->record, __ATOMIC_ACQUIRE)) - rq->consumed;
    if (!available)
        return false;
    if (available > mask + 1)
        strict_violation("receive ring overrun: %u WQEs posted to a ring of %u", available,
                         mask + 1);

    entry = rq->entries + ((size_t)(counter & mask) << rq->log_entry_size);
    *slot = (struct rq_slot){
        .list.segments = (const struct mlx5_wqe_data_seg *)entry + rq->has_header,
        .list.count = (1U << rq->log_entry_size) / SEGMENT_SIZE - rq->has_header,
        .wqe_counter = counter,
        .stride = rq->next_stride,
    };
    if (rq->stride_size) {
        count(COUNTER_receive_strides);
        if (++rq->next_stride < rq->num_strides)
            return true;
        rq->next_stride = 0;
    }

    rq->consumed++;
    if (rq->order == RQ_LIST)
        rq->next_index = be16toh(((const struct mlx5_wqe_srq_next_seg *)entry)->next_wqe_index);
    count(COUNTER_receives);
    counter_add(COUNTER_receives_cyclic, rq->order == RQ_CYCLIC);

    if (available - 1 < rq->limit) {
        rq->limit = 0;
        rq->listener->notify(rq->listener, EVENT_SRQ_LIMIT);
    }
    return true;
}
