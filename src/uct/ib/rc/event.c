/* SPDX-License-Identifier: BSD-3-Clause */
/* Sleeping until a completion comes. */
#include "uct/ib/rc/ep.h"

/* The descriptor is made on demand, so that a program that only polls pays nothing for it. */
ucs_status_t rcx_iface_event_fd(uct_iface_h tl_iface, int *fd)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_wakeup_t *wakeup = &iface->monitor.wakeup;
    rcx_fault_t fault;
    ucs_status_t status =
        wakeup->is_open ? UCS_OK : rcx_wakeup_open(wakeup, iface->adapter.event_fd, &fault);

    if (status == UCS_OK)
        *fd = wakeup->fd;
    else
        ucs_error("rcx: %s: cannot make an event descriptor: %s", iface->port.name, fault.text);
    return status;
}

static bool send_cqe_waits(rcx_iface_t *iface)
{
    for (rcx_send_cq_t *cq = &iface->send_cq; cq != NULL; cq = rcx_send_cq_next(cq)) {
        if (rcx_cq_has_more(&cq->queue.ring))
            return true;
    }
    return false;
}

/*
 * Arming names the consumer index, so the adapter fires at once for a CQE that comes in between.
 * What would be lost is work that no CQE announces; that is done here, or makes the caller poll.
 */
ucs_status_t rcx_iface_arm(uct_iface_h tl_iface, unsigned events)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    /* A peer that waits for our grant sends nothing more to wake us. */
    bool sends = (events & UCT_EVENT_SEND_COMP) || iface->eps_owing != 0;
    /* A sender also waits for grants, which are unsolicited. */
    bool any_receive = (events & UCT_EVENT_SEND_COMP) && iface->plan.hard_credits != 0;
    bool receives = any_receive || (events & (UCT_EVENT_RECV | UCT_EVENT_RECV_SIG));

    rcx_wakeup_silence(&iface->monitor.wakeup);
    if (iface->adapter.driver->take_cq_events(&iface->adapter) != 0 ||
        (rcx_iface_chores(iface) & (RCX_CHORE_DEVICE_DIED | RCX_CHORE_STRANDED_TAGS)))
        return UCS_ERR_BUSY;
    if (rcx_iface_chores(iface) & RCX_CHORE_REFILL_RECEIVES)
        rcx_iface_refill_receives(iface);

    rcx_iface_expand_cqs(iface);
    if ((receives && rcx_cq_has_more(&iface->receive_cq.ring)) ||
        (sends && send_cqe_waits(iface)) || rcx_iface_can_resume(iface))
        return UCS_ERR_BUSY;

    if (receives)
        rcx_cq_arm(&iface->receive_cq.ring, !any_receive);
    for (rcx_send_cq_t *cq = &iface->send_cq; sends && cq != NULL; cq = rcx_send_cq_next(cq))
        rcx_cq_arm(&cq->queue.ring, false);
    iface->sends_armed = sends;
    return UCS_OK;
}
