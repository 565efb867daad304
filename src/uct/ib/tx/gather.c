/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts and ends the gathering of each queue, from the worker and from the backstop. */
#include "uct/ib/tx/gather.h"

#include "uct/ib/tx/sq.h"

#include <stdlib.h>

/* After so many rescues in a row, one burst in 2^N is still gathered, to see if things changed. */
enum {
    MOST_RESCUES_COUNTED = 10
};

static void forget_current(rcx_gatherer_t *gatherer)
{
    __atomic_store_n(&gatherer->ep, NULL, __ATOMIC_RELAXED);
}

static bool has_unrung(const rcx_gathering_t *queue)
{
    return queue->sq->held_last + 1 > queue->first;
}

/* The worker may be on its way into the queue's slow path, and so may move the head. */
static void ring_from_afar(rcx_gathering_t *queue)
{
    rcx_txwq_t *txwq = &queue->sq->txwq;
    uint64_t last = queue->sq->held_last;

    queue->first = rcx_txwq_end_of(txwq, last);
    rcx_txwq_publish(txwq, queue->first);
    rcx_doorbell_write_head(queue->spare_register, rcx_txwq_at(txwq, last));
}

/* A worker that is still posting finds that it is overdue, and rings by itself. */
static bool rescue(rcx_backstop_t *backstop)
{
    rcx_gatherer_t *gatherer = rcx_container_of(backstop, rcx_gatherer_t, backstop);

    __atomic_store_n(&gatherer->is_overdue, true, __ATOMIC_RELAXED);
    forget_current(gatherer);
    if (!rcx_biased_begin_visit(&gatherer->lock))
        return false;

    /* If the worker has set it again, its next post would not wait for this visit to end. */
    bool is_safe = __atomic_load_n(&gatherer->ep, __ATOMIC_RELAXED) == NULL;
    for (unsigned i = 0; is_safe && i < gatherer->count; i++) {
        if (has_unrung(&gatherer->queues[i])) {
            ring_from_afar(&gatherer->queues[i]);
            gatherer->was_rescued = true;
        }
    }
    __atomic_store_n(&gatherer->is_overdue, true, __ATOMIC_RELAXED);
    rcx_biased_end_visit(&gatherer->lock);
    return is_safe;
}

const char *rcx_gatherer_start(rcx_gatherer_t *gatherer, rcx_slow_progress_t *slow, double max_wait)
{
    rcx_gathering_t *queues = calloc(RCX_MAX_GATHERING, sizeof(*queues));

    gatherer->allowance.whole = RCX_POSTS_BEFORE_BURST;
    gatherer->slow = slow;
    gatherer->backstop = (rcx_backstop_t){.max_wait = max_wait, .rescue = rescue};

    const char *lack =
        queues == NULL ? "host memory has run out" : rcx_backstop_join(&gatherer->backstop);
    if (lack == NULL)
        gatherer->queues = queues;
    else
        free(queues);
    return lack;
}

RCX_INLINE void allow_posts(rcx_gatherer_t *gatherer, uint64_t bursts_to_skip)
{
    gatherer->allowance.whole = (int64_t)(bursts_to_skip << 32 | RCX_POSTS_BEFORE_BURST);
    rcx_task_mark_burst(gatherer->slow, false);
}

void rcx_gatherer_stop(rcx_gatherer_t *gatherer)
{
    if (gatherer->queues == NULL)
        return;
    rcx_gatherer_end_burst(gatherer);
    allow_posts(gatherer, INT32_MAX); /* closing runs completions, which may post */
    rcx_backstop_leave(&gatherer->backstop);
    free(gatherer->queues);
    gatherer->queues = NULL;
}

RCX_INLINE void ring(rcx_gathering_t *queue)
{
    rcx_sq_t *sq = queue->sq;

    if (has_unrung(queue))
        rcx_txwq_ring(&sq->txwq, sq->tx->mmio_mode, queue->first, sq->held_last);
}

RCX_INLINE void let_go(rcx_gathering_t *queue)
{
    rcx_sq_t *sq = queue->sq;

    ring(queue);
    sq->gathering = 0;
    sq->budget = sq->held_budget;
    sq->held_budget = (rcx_budget_t){0, 0};
}

/* A program that posts and goes away gains nothing from gathering, and its messages come late. */
RCX_INLINE uint64_t bursts_to_skip(rcx_gatherer_t *gatherer)
{
    if (rcx_likely(!gatherer->was_rescued)) {
        gatherer->rescues = 0;
        return 0;
    }
    gatherer->was_rescued = false;

    unsigned earlier = gatherer->rescues;
    gatherer->rescues = rcx_min(earlier + 1, MOST_RESCUES_COUNTED);
    return (UINT64_C(1) << earlier) - 1;
}

/* Returns how many bursts are not to be gathered. */
RCX_INLINE uint64_t let_all_go(rcx_gatherer_t *gatherer)
{
    forget_current(gatherer);
    for (unsigned i = 0; i < gatherer->count; i++)
        let_go(&gatherer->queues[i]);
    if (gatherer->count != 0)
        rcx_backstop_end_wait(&gatherer->backstop);
    gatherer->count = 0;
    __atomic_store_n(&gatherer->is_overdue, false, __ATOMIC_RELAXED);
    return bursts_to_skip(gatherer);
}

void rcx_gatherer_end_burst(rcx_gatherer_t *gatherer)
{
    rcx_biased_lock(&gatherer->lock);
    allow_posts(gatherer, let_all_go(gatherer));
    rcx_biased_unlock(&gatherer->lock);
}

/* False if the rest of this burst is not to be gathered. */
static RCX_COLD bool start_afresh(rcx_gatherer_t *gatherer)
{
    uint64_t bursts = let_all_go(gatherer);

    if (bursts != 0)
        allow_posts(gatherer, bursts);
    return bursts == 0;
}

RCX_INLINE void add(rcx_gatherer_t *gatherer, rcx_sq_t *sq, size_t packed_below)
{
    rcx_gathering_t *queue = &gatherer->queues[gatherer->count];
    uint64_t head = sq->txwq.head;

    queue->sq = sq;
    queue->first = head;
    /* Of many endpoints, each may get just one message, which is better off inline. */
    queue->after_message = gatherer->count == 0 ? head : UINT64_MAX;
    queue->pack.next = queue->pack.end = NULL;
    queue->packed_below = packed_below;
    queue->spare_register = rcx_doorbell_spare_register(sq->txwq.doorbell);
    sq->gathering = ++gatherer->count;
    sq->held_last = head - 1;
    sq->held_budget = sq->budget;
    sq->budget = (rcx_budget_t){0, 0};
    if (gatherer->count == 1)
        rcx_backstop_start_wait(&gatherer->backstop);
}

rcx_gathering_t *rcx_gatherer_enter(rcx_gatherer_t *gatherer, uct_ep_h ep, rcx_sq_t *sq,
                                    size_t packed_below)
{
    rcx_biased_lock(&gatherer->lock);
    rcx_task_mark_burst(gatherer->slow, true);
    if (rcx_unlikely(__atomic_load_n(&gatherer->is_overdue, __ATOMIC_RELAXED) ||
                     (gatherer->count == RCX_MAX_GATHERING && sq->gathering == 0)) &&
        !start_afresh(gatherer))
        return NULL;

    if (sq->gathering == 0) {
        /* Without a budget the post takes the slow path, or is part of a batch. */
        if ((sq->budget.messages | sq->budget.accesses) == 0)
            return NULL;
        add(gatherer, sq, packed_below);
    }
    gatherer->current = &gatherer->queues[sq->gathering - 1];
    __atomic_store_n(&gatherer->ep, ep, __ATOMIC_RELAXED);
    return gatherer->current;
}

void rcx_gatherer_ring_current(rcx_gatherer_t *gatherer)
{
    rcx_gathering_t *queue = gatherer->current;

    ring(queue);
    queue->first = queue->sq->txwq.head;
    queue->pack.next = queue->pack.end = NULL;
    if (gatherer->count == 1)
        rcx_backstop_start_wait(&gatherer->backstop);
}

void rcx_sq_ring_gathered(rcx_sq_t *sq, uint64_t last)
{
    rcx_gatherer_t *gatherer = &sq->tx->gatherer;
    rcx_gathering_t *queue = &gatherer->queues[sq->gathering - 1];
    bool is_inside_post = __atomic_load_n(&gatherer->lock.owner_inside, __ATOMIC_RELAXED);

    rcx_biased_lock(&gatherer->lock);
    forget_current(gatherer);
    sq->held_last = last;
    let_go(queue);
    if (queue != &gatherer->queues[--gatherer->count]) {
        *queue = gatherer->queues[gatherer->count];
        queue->sq->gathering = queue - gatherer->queues + 1;
    }
    if (gatherer->count == 0)
        rcx_backstop_end_wait(&gatherer->backstop);
    if (!is_inside_post)
        rcx_biased_unlock(&gatherer->lock);
}
