/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the descriptor that a worker sleeps on, and arms the CQs. */
#include "uct/ib/iface/event.h"
#include "uct/ib/tx/gather.h"

/* The descriptor is made on demand, so that a program that only polls pays nothing for it. */
/* No CQE comes with these. */
#define UNANNOUNCED_TASKS (RCX_TASK_DEVICE_FAILED | RCX_TASK_STRANDED_TAGS | RCX_TASK_LEND_QUEUES)

ucs_status_t rcx_iface_event_fd(uct_iface_h tl_iface, int *fd)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_wakeup_t *wakeup = &iface->monitor.wakeup;
    rcx_fault_t fault;
    ucs_status_t status =
        wakeup->is_open ? UCS_OK : rcx_wakeup_open(wakeup, iface->adapter.event_fd, &fault);

    /* The program may have armed first, while there was no bell. */
    if (rcx_tasks(&iface->slow) & UNANNOUNCED_TASKS)
        rcx_wakeup_ring(wakeup);
    if (status == UCS_OK)
        *fd = wakeup->fd;
    else
        ucs_error("rcx: %s: cannot make an event descriptor: %s", iface->port.name, fault.text);
    return status;
}

/*
 * Arming names the consumer index, so the adapter fires at once for a CQE that comes in between.
 * What would be lost is work that no CQE announces; that is done here, or makes the caller poll.
 */
ucs_status_t rcx_iface_arm(uct_iface_h tl_iface, unsigned events)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    /* A peer that waits for our grant sends nothing more to wake us. */
    bool sends = (events & UCT_EVENT_SEND_COMP) || iface->proto.control_backlog != 0;
    /* A sender also waits for grants, which are unsolicited. */
    bool any_receive = (events & UCT_EVENT_SEND_COMP) && iface->plan.hard_credits != 0;
    bool receives = any_receive || (events & (UCT_EVENT_RECV | UCT_EVENT_RECV_SIG));

    if (rcx_tasks(&iface->slow) & RCX_TASK_END_BURST)
        rcx_gatherer_end_burst(&iface->tx.gatherer);
    rcx_wakeup_silence(&iface->monitor.wakeup);
    if (iface->adapter.driver->take_cq_events(&iface->adapter) != 0 ||
        (rcx_tasks(&iface->slow) & UNANNOUNCED_TASKS))
        return UCS_ERR_BUSY;
    if (rcx_tasks(&iface->slow) & RCX_TASK_REFILL_RECEIVES)
        rcx_rx_refill(&iface->rx);

    rcx_rx_expand_cq(&iface->rx);
    rcx_tx_expand_cqs(&iface->tx);
    if ((receives && (rcx_cq_has_more(&iface->rx.cq.ring) || rcx_pack_has_more(&iface->rx.pack))) ||
        (sends && rcx_tx_has_cqe(&iface->tx)) || rcx_scheduler_has_work(&iface->proto.scheduler))
        return UCS_ERR_BUSY;

    if (receives)
        rcx_cq_arm(&iface->rx.cq.ring, !any_receive);
    rcx_tx_arm(&iface->tx, sends);
    return UCS_OK;
}
