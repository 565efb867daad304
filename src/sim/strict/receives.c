/* SPDX-License-Identifier: BSD-3-Clause */
/* Strict mode's watch over the receive WQEs that a driver has posted. */
#include "sim/strict/receives.h"

#include "sim/strict/finding.h"

#include <stdlib.h>

struct rq_watch {
    struct rq_cursor next; /* the first WQE that has not been noted */
    uint64_t digests[];    /* for each entry; 0 unless it is posted */
};

static uint64_t digest_at(const struct rq *rq, struct rq_cursor cursor)
{
    const struct scatter_list list = rq_list_at(rq, cursor);
    uint8_t wqe[MAX_RECEIVE_WQE];

    dma_read_ring(wqe, list.segments, list.count * sizeof(*list.segments));
    return strict_digest(0, wqe, list.count * sizeof(*list.segments));
}

void receives_check(struct rq *rq, uint16_t posted)
{
    uint16_t available = posted - rq->taken.count;
    struct rq_watch *watch;

    if (available > 1U << rq->log_size) {
        strict_violation("receive ring overrun: %u WQEs posted to a ring of %u", available,
                         1U << rq->log_size);
        return;
    }
    if (!rq->watch)
        rq->watch = calloc(1, sizeof(*watch) + (sizeof(*watch->digests) << rq->log_size));
    watch = rq->watch;
    if (!watch)
        return;

    for (; watch->next.count != posted; rq_step(rq, &watch->next)) {
        uint64_t *digest = &watch->digests[rq_position(rq, watch->next)];

        if (*digest)
            strict_violation("receive WQE posted twice: entry %u", rq_position(rq, watch->next));
        *digest = digest_at(rq, watch->next);
    }
    if (watch->digests[rq_position(rq, rq->taken)] != digest_at(rq, rq->taken))
        strict_violation("receive WQE changed while the adapter owned it: entry %u",
                         rq_position(rq, rq->taken));
}

void receives_release(struct rq *rq)
{
    if (rq->watch)
        rq->watch->digests[rq_position(rq, rq->taken)] = 0;
}

void receives_forget(struct rq *rq)
{
    free(rq->watch);
    rq->watch = NULL;
}
