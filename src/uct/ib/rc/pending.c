/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests that wait for resources. While any do, the endpoint takes no others. */
#include "uct/ib/rc/ep.h"

static uct_pending_req_t *next_of(const uct_pending_req_t *request)
{
    uct_pending_req_t *next;

    memcpy(&next, request->priv, sizeof(uintptr_t));
    return next;
}

static void set_next(uct_pending_req_t *request, uct_pending_req_t *next)
{
    memcpy(request->priv, &next, sizeof(uintptr_t));
}

/* A request leaves the queue before its callback runs, since that may free it. */
static uct_pending_req_t *pop(rcx_ep_t *ep)
{
    uct_pending_req_t *request = ep->pending;

    ep->pending = next_of(request);
    return request;
}

static void push_front(rcx_ep_t *ep, uct_pending_req_t *request)
{
    if (ep->pending == NULL)
        ep->pending_last = request;
    set_next(request, ep->pending);
    ep->pending = request;
}

void rcx_ep_wait_on_iface(rcx_ep_t *ep)
{
    rcx_list_join(&rcx_ep_iface(ep)->waiting, &ep->in_waiting);
    rcx_iface_add_chore(rcx_ep_iface(ep), RCX_CHORE_WAITING_EPS);
}

/* Its own completions and grants wake the endpoint; the interface's buffers have another way. */
static void block(rcx_ep_t *ep)
{
    rcx_ep_revoke_budget(ep);
    ep->wake_at = 0;
    if (!rcx_iface_has_resources(rcx_ep_iface(ep)))
        rcx_ep_wait_on_iface(ep);
}

/* A failed endpoint answers every send at once, with its error. */
static bool would_answer(rcx_ep_t *ep)
{
    return ep->error != UCS_OK || rcx_ep_has_resources(ep);
}

ucs_status_t rcx_ep_pending_add(uct_ep_h tl_ep, uct_pending_req_t *request, unsigned flags)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    (void)flags;
    if (ep->pending == NULL) {
        if (would_answer(ep))
            return UCS_ERR_BUSY;
        push_front(ep, request);
        block(ep);
        rcx_list_join(&rcx_ep_iface(ep)->busy, &ep->in_busy);
    } else {
        set_next(request, NULL);
        set_next(ep->pending_last, request);
        ep->pending_last = request;
    }
    return UCS_OK;
}

void rcx_ep_pending_purge(uct_ep_h tl_ep, uct_pending_purge_callback_t purge, void *arg)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    uct_pending_req_t *request = ep->pending;

    /* The callback may queue requests again; those stay. */
    ep->pending = NULL;
    while (request != NULL) {
        uct_pending_req_t *next = next_of(request);

        if (purge != NULL)
            purge(request, arg);
        else
            ucs_warn("rcx: %s: dropping pending request %p", rcx_ep_iface(ep)->port.name, request);
        request = next;
    }
}

/* Inside its budget, an endpoint need not be asked whether it has room and credits. */
static bool may_run_next(rcx_ep_t *ep)
{
    return (ep->txwq.head + RCX_WQE_MAX_BLOCKS <= ep->held_stop[RCX_LANE_MESSAGE] &&
            rcx_iface_has_resources(rcx_ep_iface(ep))) ||
           would_answer(ep);
}

static void run_pending(rcx_ep_t *ep)
{
    while (ep->pending != NULL && may_run_next(ep)) {
        uct_pending_req_t *request = pop(ep);
        ucs_status_t status = request->func(request);

        if (status == UCS_OK || ep->retired)
            continue;
        push_front(ep, request);
        if (status == UCS_INPROGRESS && ep->error == UCS_OK)
            continue;
        /* It lacks something that we know nothing of, so no event of ours would bring it back. */
        if (status == UCS_ERR_NO_RESOURCE && ep->error == UCS_OK && rcx_ep_has_resources(ep))
            rcx_ep_wait_on_iface(ep);
        return;
    }
}

void rcx_ep_resume(rcx_ep_t *ep)
{
    if (ep->hold != RCX_HOLD_NONE)
        return;

    rcx_ep_hold(ep, RCX_HOLD_PENDING);
    if (ep->ledger.debts != 0)
        rcx_ep_pay_debts(ep);
    run_pending(ep);
    rcx_ep_release_hold(ep);
    if (ep->pending != NULL)
        block(ep);
}
