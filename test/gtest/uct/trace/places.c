/* SPDX-License-Identifier: BSD-3-Clause */
/* Looks into rcx's endpoints and interfaces. */
#include "uct/trace/places.h"

#include "uct/ib/rc/ep.h"

static send_ring_t describe_ring(const rcx_txwq_t *ring)
{
    return (send_ring_t){{ring->bbs, ring->count * sizeof(*ring->bbs)},
                         {ring->dbrec, sizeof(*ring->dbrec)},
                         ring->count - ring->head % ring->count};
}

send_ring_t send_ring_of(uct_ep_h ep)
{
    return describe_ring(&rcx_rc_ep_of(ep)->sq.txwq);
}

send_ring_t tag_list_ring_of(uct_iface_h iface)
{
    return describe_ring(&rcx_iface_of(iface)->tags->commands);
}

bool is_within_budget(uct_ep_h ep, size_t bbs)
{
    const rcx_sq_t *sq = &rcx_rc_ep_of(ep)->sq;

    return sq->txwq.head + bbs <= sq->budget.messages;
}

static place_t record_of(const rcx_cq_t *cq)
{
    return (place_t){(const void *)cq->memory.dbrec, 2 * sizeof(*cq->memory.dbrec)};
}

place_t send_cq_record_of(uct_iface_h iface)
{
    return record_of(&rcx_iface_of(iface)->tx.cq.queue.ring);
}

place_t receive_cq_record_of(uct_iface_h iface)
{
    return record_of(&rcx_iface_of(iface)->rx.cq.ring);
}
