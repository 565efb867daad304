/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of progress that most calls skip. */
#include "uct/ib/iface/progress.h"
#include "uct/ib/iface/speed.h"
#include "uct/ib/tag/list.h"
#include "uct/ib/tx/gather.h"

unsigned rcx_iface_expand_and_poll(void *arg)
{
    rcx_iface_t *iface = arg;

    rcx_rx_expand_cq(&iface->rx);
    rcx_tx_expand_cqs(&iface->tx);
    return iface->path.poll(iface);
}

/* Progress that a callback calls must not free an endpoint that the outer call still refers to. */
static bool is_inside_callback(const rcx_iface_t *iface)
{
    return iface->calling_back != 0 || rcx_cq_is_in_burst(&iface->rx.cq.ring) ||
           rcx_tx_is_in_burst(&iface->tx);
}

static bool is_due(const rcx_iface_t *iface, rcx_task_t task)
{
    return rcx_tasks(&iface->slow) & task;
}

static void fail_all_eps(rcx_iface_t *iface)
{
    rcx_task_drop(&iface->slow, RCX_TASK_DEVICE_FAILED);
    if (iface->tags != NULL)
        rcx_tags_stop(iface->tags);
    iface->calling_back++;
    iface->transport->fail_all_eps(iface);
    iface->calling_back--;
}

RCX_INLINE unsigned poll_send_cqs_from(rcx_iface_t *iface, rcx_send_cq_t *cq)
{
    unsigned count = 0;

    for (; cq != NULL; cq = rcx_send_cq_next(cq)) {
        if (rcx_cq_is_ready(&cq->queue.ring))
            count += iface->path.poll_send_cq(iface, &cq->queue.ring);
    }
    return count;
}

/* Whatever calls the program back must count: it may go to sleep when progress returns 0. */
static RCX_NOINLINE unsigned do_all(rcx_iface_t *iface, rcx_send_cq_t *unpolled)
{
    unsigned count = poll_send_cqs_from(iface, unpolled);

    if (is_due(iface, RCX_TASK_REFILL_RECEIVES))
        rcx_rx_refill(&iface->rx);
    if (is_due(iface, RCX_TASK_FAILING_EP))
        iface->transport->finish_failure(iface);
    if (is_due(iface, RCX_TASK_DEVICE_FAILED) && !is_inside_callback(iface)) {
        fail_all_eps(iface);
        count++;
    }
    /* What the adapter wrote before it failed comes first. */
    if (is_due(iface, RCX_TASK_STRANDED_TAGS) && !is_inside_callback(iface) &&
        !rcx_cq_is_ready(&iface->rx.cq.ring)) {
        rcx_tags_end_stranded(iface->tags);
        count++;
    }
    if (is_due(iface, RCX_TASK_PENDING))
        count += rcx_scheduler_dispatch(&iface->proto.scheduler);
    if (is_due(iface, RCX_TASK_TIMERS))
        iface->transport->run_timers(iface);
    if (is_due(iface, RCX_TASK_SPEED_CHANGED)) {
        rcx_speed_tell(iface);
        count++;
    }
    if (is_due(iface, RCX_TASK_LEND_QUEUES))
        count += iface->transport->lend_queues(iface);
    if (is_due(iface, RCX_TASK_RETIRED_EPS) && !is_inside_callback(iface))
        iface->transport->reap_retired_eps(iface);
    /* Last, since the callbacks above may post. */
    if (is_due(iface, RCX_TASK_END_BURST))
        rcx_gatherer_end_burst(&iface->tx.gatherer);
    return count;
}

static RCX_NOINLINE unsigned poll_further_send_cqs(rcx_iface_t *iface, rcx_send_cq_t *first)
{
    unsigned count = poll_send_cqs_from(iface, first);

    return rcx_tasks(&iface->slow) == RCX_TASK_MORE_SEND_CQS ? count : count + do_all(iface, NULL);
}

/* An interface with many endpoints comes here on every poll, mostly to find nothing. */
unsigned rcx_iface_slow_progress(rcx_iface_t *iface)
{
    if (rcx_tasks(&iface->slow) != RCX_TASK_MORE_SEND_CQS) {
        if (rcx_tasks(&iface->slow) != RCX_TASK_END_BURST)
            return do_all(iface, rcx_send_cq_next(&iface->tx.cq));
        rcx_gatherer_end_burst(&iface->tx.gatherer);
        return 0;
    }
    for (rcx_send_cq_t *cq = &iface->tx.cq; (cq = rcx_send_cq_next(cq)) != NULL;) {
        if (rcx_cq_is_ready(&cq->queue.ring))
            return poll_further_send_cqs(iface, cq);
    }
    return 0;
}
