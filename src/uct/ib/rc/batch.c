/* SPDX-License-Identifier: BSD-3-Clause */
/* Batches: requests that share a doorbell, and that can be taken back until it rings. */
#include "uct/ib/rc/tags.h"

ucs_status_t rcx_batch_start(uct_ep_h tl_ep)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    if (rcx_unlikely(!rcx_is_our_iface(tl_ep->iface)))
        return UCS_ERR_UNSUPPORTED;
    if (rcx_unlikely(ep->batch.open || ep->dispatching))
        return UCS_ERR_BUSY;
    if (rcx_unlikely(ep->error != UCS_OK))
        return rcx_ep_is_failing(ep) ? UCS_ERR_NO_RESOURCE : ep->error;
    if (rcx_unlikely(ep->pending != NULL))
        return UCS_ERR_NO_RESOURCE;

    rcx_ep_settle(ep);
    ep->batch.open = true;
    ep->batch.error = UCS_OK;
    ep->batch.ledger = ep->ledger;
    rcx_ep_iface(ep)->open_batches++;
    rcx_ep_hold(ep);
    return UCS_OK;
}

static void forget_ops_from(rcx_ep_t *ep, uint64_t position)
{
    rcx_op_t **link = &ep->ops;

    while (*link != NULL && (*link)->position < position)
        link = &(*link)->next;
    for (rcx_op_t *op; (op = *link) != NULL;) {
        *link = op->next;
        op->comp = NULL;
        rcx_op_complete(op, NULL, UCS_ERR_CANCELED);
    }
    ep->ops_end = link;
}

void rcx_ep_drop_batch(rcx_ep_t *ep, ucs_status_t status)
{
    if (!ep->held)
        return;

    rcx_ep_settle(ep);
    for (uint64_t at = ep->held_first; at != ep->txwq.head; at = rcx_txwq_end_of(&ep->txwq, at))
        rcx_ep_iface(ep)->counters.posted--;
    forget_ops_from(ep, ep->held_first);
    if (ep->rendezvous_sent != 0)
        rcx_rendezvous_end_all(ep, ep->held_first, UCS_OK);
    rcx_txwq_seek(&ep->txwq, ep->held_first);
    ep->settled = ep->held_first;
    ep->ledger = ep->batch.ledger;
    ep->wake_at = 0;
    ep->held = false;
    rcx_ep_revoke_budget(ep);
    if (ep->batch.error == UCS_OK)
        ep->batch.error = status;
}

RCX_INLINE ucs_status_t close_batch(uct_ep_h tl_ep, bool send)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    if (rcx_unlikely(!rcx_is_our_iface(tl_ep->iface)))
        return UCS_ERR_UNSUPPORTED;
    if (rcx_unlikely(!ep->batch.open))
        return UCS_ERR_NO_ELEM;

    ucs_status_t status = ep->batch.error;
    if (rcx_likely(send && status == UCS_OK))
        rcx_ep_release_hold(ep);
    else
        rcx_ep_drop_batch(ep, UCS_ERR_CANCELED);
    ep->batch.open = false;
    rcx_ep_iface(ep)->open_batches--;

    if (rcx_unlikely(rcx_ep_iface(ep)->starved) && ep->ops != NULL)
        rcx_ep_signal_newest(ep);
    if (rcx_unlikely(ep->ledger.debts != 0 || ep->owing))
        rcx_ep_pay_debts(ep);
    /* Callbacks belong to progress. */
    if (rcx_unlikely(ep->pending != NULL))
        rcx_ep_wait_on_iface(ep);
    return send ? status : UCS_OK;
}

ucs_status_t rcx_batch_complete(uct_ep_h ep)
{
    return close_batch(ep, true);
}

ucs_status_t rcx_batch_abort(uct_ep_h ep)
{
    return close_batch(ep, false);
}
