/* SPDX-License-Identifier: BSD-3-Clause */
/* Specialises the polling loops, and puts them in order. */
#include "uct/ib/iface/progress.h"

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

/* These two call nothing unless there is work, so an idle poll saves no register. */
static unsigned progress_plain(void *arg)
{
    rcx_iface_t *iface = arg;

    return rcx_cq_is_ready(&iface->rx.cq.ring) ? poll_receives_plain(&iface->rx)
                                               : after_receives(iface);
}

static unsigned progress_each(void *arg)
{
    rcx_iface_t *iface = arg;

    return rcx_cq_is_ready(&iface->rx.cq.ring) ? poll_receives_each(&iface->rx)
                                               : after_receives(iface);
}

void RCX_FOR_WIDTH(rcx_choose_progress)(rcx_iface_t *iface)
{
    iface->path.poll_send_cq = iface->plan.trace ? poll_sends_traced : poll_sends_plain;
    iface->path.poll = iface->tx.observed || iface->tags != NULL ? progress_each : progress_plain;
}
