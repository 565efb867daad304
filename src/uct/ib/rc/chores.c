/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of progress that most calls skip. */
#include "uct/ib/rc/tags.h"

void rcx_iface_expand_cqs(rcx_iface_t *iface)
{
    if (iface->receive_cq.plain_copy != NULL)
        rcx_cq_expand(&iface->receive_cq.ring);
    for (rcx_send_cq_t *cq = &iface->send_cq; cq != NULL; cq = rcx_send_cq_next(cq)) {
        if (cq->queue.plain_copy != NULL)
            rcx_cq_expand(&cq->queue.ring);
    }
}

unsigned rcx_iface_expand_and_poll(void *arg)
{
    rcx_iface_t *iface = arg;

    rcx_iface_expand_cqs(iface);
    return iface->poll(iface);
}

/* Progress that a callback calls must not free an endpoint that the outer call still refers to. */
static bool is_inside_callback(const rcx_iface_t *iface)
{
    bool inside = iface->failing_all_eps || rcx_cq_is_in_burst(&iface->receive_cq.ring);

    for (const rcx_send_cq_t *cq = &iface->send_cq; cq != NULL; cq = rcx_send_cq_next(cq))
        inside |= rcx_cq_is_in_burst(&cq->queue.ring);
    return inside;
}

static RCX_NOINLINE unsigned do_all(rcx_iface_t *iface)
{
    unsigned count = 0;

    for (rcx_send_cq_t *cq = &iface->send_cq; (cq = rcx_send_cq_next(cq)) != NULL;) {
        if (rcx_cq_is_ready(&cq->queue.ring))
            count += iface->reap(iface, cq);
    }
    if (rcx_iface_chores(iface) & RCX_CHORE_REFILL_RECEIVES)
        rcx_iface_refill_receives(iface);
    if (rcx_iface_chores(iface) & RCX_CHORE_FAILING_EP)
        rcx_iface_finish_failure(iface);
    if ((rcx_iface_chores(iface) & RCX_CHORE_DEVICE_DIED) && !is_inside_callback(iface))
        rcx_iface_fail_all_eps(iface);
    /* What the adapter wrote before it failed comes first. */
    if ((rcx_iface_chores(iface) & RCX_CHORE_STRANDED_TAGS) && !is_inside_callback(iface) &&
        !rcx_cq_is_ready(&iface->receive_cq.ring))
        rcx_tags_end_stranded(iface);
    if (rcx_iface_chores(iface) & RCX_CHORE_WAITING_EPS)
        rcx_iface_resume_waiting(iface);
    if ((rcx_iface_chores(iface) & RCX_CHORE_RETIRED_EPS) && !is_inside_callback(iface))
        rcx_iface_reap_retired(iface);
    return count;
}

/* An interface with many endpoints comes here on every poll, mostly to find nothing. */
unsigned rcx_iface_do_chores(rcx_iface_t *iface)
{
    if (rcx_iface_chores(iface) != RCX_CHORE_MORE_SEND_CQS)
        return do_all(iface);
    for (rcx_send_cq_t *cq = &iface->send_cq; (cq = rcx_send_cq_next(cq)) != NULL;) {
        if (rcx_cq_is_ready(&cq->queue.ring))
            return do_all(iface);
    }
    return 0;
}
