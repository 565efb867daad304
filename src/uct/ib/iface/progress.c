/* SPDX-License-Identifier: BSD-3-Clause */
/* Specialises the polling loops, and puts them in order. */
#include "uct/ib/iface/progress.h"

#include "uct/ib/iface/coalesce.h"
#include "uct/ib/rx/poll.h"
#include "uct/ib/tx/poll.h"

static RCX_NOINLINE unsigned poll_sends_plain(rcx_iface_t *iface, rcx_cq_t *cq)
{
    return rcx_tx_poll(&iface->tx, cq, true);
}

static RCX_NOINLINE unsigned poll_sends_traced(rcx_iface_t *iface, rcx_cq_t *cq)
{
    return rcx_tx_poll(&iface->tx, cq, false);
}

static RCX_NOINLINE unsigned poll_sends_and_go_on(rcx_iface_t *iface)
{
    unsigned count = iface->path.poll_send_cq(iface, &iface->tx.cq.queue.ring);

    return rcx_has_tasks(&iface->slow) ? count + rcx_iface_slow_progress(iface) : count;
}

RCX_INLINE unsigned after_receives(rcx_iface_t *iface)
{
    if (rcx_cq_is_ready(&iface->tx.cq.queue.ring))
        return poll_sends_and_go_on(iface);
    return rcx_unlikely(rcx_has_tasks(&iface->slow)) ? rcx_iface_slow_progress(iface) : 0;
}

/* With `rx` for their base, these keep one pointer in a register and not two. */
RCX_INLINE rcx_iface_t *iface_of(rcx_rx_t *rx)
{
    return rcx_container_of(rx, rcx_iface_t, rx);
}

RCX_INLINE unsigned go_on(rcx_rx_t *rx, unsigned count)
{
    __asm__("" : "+r"(rx));
    return count + after_receives(iface_of(rx));
}

static RCX_NOINLINE unsigned poll_receives_each(rcx_rx_t *rx)
{
    return go_on(rx, rcx_rx_poll_each(rx));
}

static RCX_NOINLINE unsigned poll_receives_rest(rcx_rx_t *rx, rcx_cqe_t *first)
{
    return go_on(rx, rcx_rx_poll_rest(rx, &iface_of(rx)->base, first));
}

static RCX_NOINLINE unsigned poll_receives_plain(rcx_rx_t *rx, rcx_cqe_t *first)
{
    if (!rcx_rx_poll_first(rx, &iface_of(rx)->base, first))
        return poll_receives_rest(rx, first);
    return go_on(rx, 1);
}

/* This calls nothing unless there is work, so an idle poll saves no register. */
RCX_INLINE unsigned progress(rcx_iface_t *iface, bool plain)
{
    const rcx_cq_t *cq = &iface->rx.cq.ring;
    uint32_t state = rcx_cqe_state(cq->next, cq->owner);

    if (!rcx_cqe_state_is_ready(state))
        return after_receives(iface);
    if (rcx_likely(plain && rcx_cqe_state_is_usual(state)))
        return poll_receives_plain(&iface->rx, cq->next);
    return poll_receives_each(&iface->rx);
}

/* Or the compiler has them share their ends, at the cost of a jump. */
#define WHOLE RCX_NOINLINE

static WHOLE unsigned progress_plain(void *iface)
{
    return progress(iface, true);
}

static WHOLE unsigned progress_each(void *iface)
{
    return progress(iface, false);
}

static WHOLE unsigned progress_plain_coalescing(void *iface)
{
    rcx_gatherer_note_progress(&((rcx_iface_t *)iface)->tx.gatherer);
    return progress(iface, true);
}

static WHOLE unsigned progress_each_coalescing(void *iface)
{
    rcx_gatherer_note_progress(&((rcx_iface_t *)iface)->tx.gatherer);
    return progress(iface, false);
}

void RCX_FOR_WIDTH(rcx_choose_progress)(rcx_iface_t *iface)
{
    iface->path.poll_send_cq = iface->plan.trace ? poll_sends_traced : poll_sends_plain;
    if (iface->tx.observed || iface->tags != NULL)
        iface->path.poll = rcx_iface_coalesces(iface) ? progress_each_coalescing : progress_each;
    else
        iface->path.poll = rcx_iface_coalesces(iface) ? progress_plain_coalescing : progress_plain;
}
