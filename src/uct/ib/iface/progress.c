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

    return rcx_tasks(&iface->slow) != 0 ? count + rcx_iface_slow_progress(iface) : count;
}

RCX_INLINE unsigned after_receives(rcx_iface_t *iface)
{
    if (rcx_cq_is_ready(&iface->tx.cq.queue.ring))
        return poll_sends_and_go_on(iface);
    return rcx_unlikely(rcx_tasks(&iface->slow) != 0) ? rcx_iface_slow_progress(iface) : 0;
}

/* With `rx` for its base, the loop keeps one pointer in a register and not two. */
RCX_INLINE unsigned poll_receives(rcx_rx_t *rx, bool plain)
{
    unsigned count = rcx_rx_poll(rx, &rcx_container_of(rx, rcx_iface_t, rx)->base, plain);

    __asm__("" : "+r"(rx));
    return count + after_receives(rcx_container_of(rx, rcx_iface_t, rx));
}

static RCX_NOINLINE unsigned poll_receives_plain(rcx_rx_t *rx)
{
    return poll_receives(rx, true);
}

static RCX_NOINLINE unsigned poll_receives_each(rcx_rx_t *rx)
{
    return poll_receives(rx, false);
}

/* This calls nothing unless there is work, so an idle poll saves no register. */
RCX_INLINE unsigned progress(rcx_iface_t *iface, bool plain)
{
    if (!rcx_cq_is_ready(&iface->rx.cq.ring))
        return after_receives(iface);
    return plain ? poll_receives_plain(&iface->rx) : poll_receives_each(&iface->rx);
}

static unsigned progress_plain(void *iface)
{
    return progress(iface, true);
}

static unsigned progress_each(void *iface)
{
    return progress(iface, false);
}

static unsigned progress_plain_coalescing(void *iface)
{
    rcx_gatherer_note_progress(&((rcx_iface_t *)iface)->tx.gatherer);
    return progress(iface, true);
}

static unsigned progress_each_coalescing(void *iface)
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
