/* SPDX-License-Identifier: BSD-3-Clause */
/* Flush, fence and keepalive. */
#include "uct/abi/keys.h"
#include "uct/ib/rc/refusal.h"

static bool newest_is_signalled(const rcx_ep_t *ep)
{
    return ep->txwq.head - ep->ledger.signalled <= RCX_WQE_MAX_BLOCKS &&
           rcx_txwq_end_of(&ep->txwq, ep->ledger.signalled) == ep->txwq.head &&
           (rcx_txwq_at(&ep->txwq, ep->ledger.signalled)->control.flags & RCX_WQE_SIGNALLED);
}

bool rcx_ep_signal_newest(rcx_ep_t *ep)
{
    if (rcx_txwq_is_idle(&ep->txwq))
        return false;
    if (!newest_is_signalled(ep))
        rcx_ep_post_control(ep, RCX_CONTROL_NOP, true);
    return true;
}

/* Once a failure has completed every request, the CQEs that remain concern nobody. */
static bool start_flush(rcx_ep_t *ep)
{
    return !(ep->error_reported && ep->ops == NULL) && rcx_ep_signal_newest(ep);
}

static bool have_record(rcx_iface_t *iface)
{
    return iface->records.free != NULL || rcx_pool_refill(&iface->records);
}

/* The newest request must be signalled. */
static ucs_status_t complete_with_newest(rcx_ep_t *ep, uct_completion_t *comp)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    if (comp == NULL)
        return UCS_INPROGRESS;
    if (!have_record(iface))
        return UCS_ERR_NO_MEMORY;

    rcx_op_t *op = rcx_pool_take(&iface->records);
    op->comp = comp;
    rcx_ep_track(ep, op, ep->ledger.signalled);
    return UCS_INPROGRESS;
}

static ucs_status_t cancel(rcx_ep_t *ep)
{
    rcx_ep_drop_batch(ep, UCS_ERR_CANCELED);
    if (!start_flush(ep) && ep->rendezvous_sent == 0)
        return UCS_OK;

    ucs_status_t status = rcx_ep_halt(ep, UCS_ERR_CANCELED);
    ep->silenced = true;
    /* A rendezvous outlasts its WQE, and ends with the first error CQE: make sure of one. */
    if (ep->rendezvous_sent != 0)
        rcx_ep_post_control(ep, RCX_CONTROL_NOP, true);
    return status == UCS_OK ? UCS_INPROGRESS : status;
}

/* Returns UCS_INPROGRESS if there is a signalled request to wait for. */
static ucs_status_t begin(rcx_ep_t *ep, unsigned flags)
{
    if (flags & UCT_FLUSH_FLAG_CANCEL)
        return cancel(ep);
    if (ep->held)
        return UCS_ERR_BUSY;
    if ((ep->pending != NULL && !ep->dispatching) || rcx_ep_is_failing(ep))
        return UCS_ERR_NO_RESOURCE;

    /* A peer without DEVX has no flush key; its acknowledgement is then all that can be had. */
    if ((flags & RCX_FLUSH_FLAG_REMOTE) && ep->flush_key != RCX_NO_KEY && ep->error == UCS_OK) {
        rcx_ep_settle(ep);
        if (ep->wrote_remotely && !rcx_ep_post_control(ep, RCX_CONTROL_FLUSH_READ, true))
            return UCS_ERR_NO_RESOURCE;
        ep->wrote_remotely = false;
    }
    return start_flush(ep) ? UCS_INPROGRESS : UCS_OK;
}

static bool flags_conflict(const rcx_iface_t *iface, unsigned flags)
{
    if (!(flags & UCT_FLUSH_FLAG_CANCEL) || !(flags & RCX_FLUSH_FLAG_REMOTE))
        return false;
    ucs_error("rcx: %s: a flush cannot both cancel and be remote", iface->port.name);
    return true;
}

ucs_status_t rcx_ep_flush(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    if (flags_conflict(rcx_ep_iface(ep), flags))
        return UCS_ERR_INVALID_PARAM;

    if (ep->error_reported)
        rcx_handler_note_flush(flags);

    ucs_status_t status = begin(ep, flags);
    return status == UCS_INPROGRESS ? complete_with_newest(ep, comp) : status;
}

/* An idle endpoint may still have writes to flush remotely. */
static void count_all_as_busy(rcx_iface_t *iface)
{
    rcx_ep_t *ep;

    pthread_mutex_lock(&iface->control_lock);
    rcx_list_for_each(ep, &iface->endpoints, in_iface) {
        if (ep->wrote_remotely)
            rcx_list_join(&iface->busy, &ep->in_busy);
    }
    pthread_mutex_unlock(&iface->control_lock);
}

/* Leaves on the busy list just the endpoints that there is something to wait for. */
static ucs_status_t begin_all(rcx_iface_t *iface, unsigned flags)
{
    ucs_status_t overall = UCS_OK;
    rcx_ep_t *ep;

    if (flags & RCX_FLUSH_FLAG_REMOTE)
        count_all_as_busy(iface);
    rcx_list_for_each(ep, &iface->busy, in_busy) {
        ucs_status_t status = begin(ep, flags);

        if (status == UCS_OK) {
            rcx_ep_revoke_budget(ep);
            rcx_ep_settle(ep);
            rcx_list_leave(&ep->in_busy);
        } else if (overall == UCS_OK || overall == UCS_INPROGRESS) {
            overall = status;
        }
    }
    return overall;
}

ucs_status_t rcx_iface_flush(uct_iface_h tl_iface, unsigned flags, uct_completion_t *comp)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    unsigned waits = 0;
    rcx_ep_t *ep;

    if (flags_conflict(iface, flags))
        return UCS_ERR_INVALID_PARAM;
    if (iface->open_batches != 0 && !(flags & UCT_FLUSH_FLAG_CANCEL))
        return UCS_ERR_BUSY;
    if (iface->plan.fence_on_flush)
        rcx_iface_fence(tl_iface, 0);

    ucs_status_t status = begin_all(iface, flags);
    if (comp == NULL)
        return status == UCS_ERR_NO_RESOURCE ? UCS_INPROGRESS : status;
    if (status != UCS_INPROGRESS)
        return status;

    /* Each endpoint counts the completion down once, and the caller expects one count in all. */
    rcx_list_for_each(ep, &iface->busy, in_busy) {
        if (complete_with_newest(ep, comp) == UCS_INPROGRESS)
            waits++;
        else if (comp->status == UCS_OK)
            comp->status = UCS_ERR_NO_MEMORY;
    }
    if (waits == 0)
        return UCS_ERR_NO_MEMORY;
    comp->count += (int)waits - 1;
    return UCS_INPROGRESS;
}

ucs_status_t rcx_ep_fence(uct_ep_h tl_ep, unsigned flags)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    (void)flags;
    ep->ledger.fenced = ep->batch.ledger.fenced = true;
    ep->stop[RCX_LANE_DIRECT] = ep->held_stop[RCX_LANE_DIRECT] = 0;
    return UCS_OK;
}

/* An endpoint without a budget finds the new epoch when it next asks for one. */
ucs_status_t rcx_iface_fence(uct_iface_h tl_iface, unsigned flags)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);

    (void)flags;
    iface->fence_epoch++;
    while (!ucs_list_is_empty(&iface->budgeted)) {
        rcx_ep_t *ep = ucs_list_head(&iface->budgeted, rcx_ep_t, in_budgeted);

        rcx_ep_revoke_budget(ep);
        rcx_list_leave(&ep->in_budgeted);
    }
    return UCS_OK;
}

ucs_status_t rcx_ep_check(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    if (flags != 0)
        return rcx_ep_refuse(ep, "ep_check takes no flags, and got 0x%x", flags);
    if (ep->held)
        return UCS_ERR_BUSY;
    if (ep->error != UCS_OK)
        return ep->error;

    /* In a full ring, the requests on their way are the check. */
    rcx_ep_post_control(ep, RCX_CONTROL_KEEPALIVE, comp != NULL);
    return comp == NULL ? UCS_OK : complete_with_newest(ep, comp);
}
