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

/* Its own completions and grants wake the endpoint. With those in hand, it gets in line. */
static void block(rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    rcx_ep_revoke_budget(ep);
    ep->wake_at = 0;
    if (ep->error != UCS_OK || !rcx_ep_has_resources(ep))
        return;
    rcx_list_join(&iface->line, &ep->in_waiting);
    rcx_iface_add_chore(iface, RCX_CHORE_WAITING_EPS);
    if (!rcx_iface_has_buffers(iface))
        rcx_iface_starve(iface);
}

/* A failed endpoint answers every send at once, with its error. */
static bool would_answer(rcx_ep_t *ep)
{
    if (ep->error != UCS_OK)
        return !rcx_ep_is_failing(ep);
    return rcx_ep_has_turn(ep) && rcx_iface_has_resources(rcx_ep_iface(ep)) &&
           (ep->txwq.head + RCX_WQE_MAX_BLOCKS <= ep->stop[RCX_LANE_MESSAGE] ||
            rcx_ep_has_resources(ep));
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

void rcx_ep_pending_move_to_end(rcx_ep_t *ep, const uct_pending_req_t *through)
{
    uct_pending_req_t *request = ep->pending;

    while (request != NULL && request != through)
        request = next_of(request);
    if (request == NULL)
        return;

    set_next(ep->pending_last, ep->pending);
    ep->pending = next_of(request);
    ep->pending_last = request;
    set_next(request, NULL);
}

/* False if the request stays, although nothing that we know of is lacking. */
static bool run_first(rcx_ep_t *ep)
{
    uct_pending_req_t *request = pop(ep);
    ucs_status_t status = request->func(request);

    if (status == UCS_OK || ep->retired)
        return true;
    push_front(ep, request);
    if (ep->error != UCS_OK)
        return false;
    if (status == UCS_INPROGRESS || !would_answer(ep))
        return true;
    rcx_list_leave(&ep->in_waiting);
    rcx_ep_wait_on_iface(ep);
    return false;
}

/* Each request rings as it is posted: UCP completes it, and runs the program's code, right then. */
void rcx_ep_resume(rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    if (ep->held)
        return;
    if (ep->ledger.debts != 0)
        rcx_ep_pay_debts(ep);
    if (ep->dispatching)
        return;

    ep->dispatching = true;
    while (ep->pending != NULL && would_answer(ep) && run_first(ep)) {
        if (iface->served == ep && !ucs_list_is_empty(&iface->line))
            break;
    }
    ep->dispatching = false;
    if (ep->pending != NULL)
        block(ep);
}

static rcx_ep_t *take_first(ucs_list_link_t *list)
{
    rcx_ep_t *ep = ucs_list_head(list, rcx_ep_t, in_waiting);

    rcx_list_leave(&ep->in_waiting);
    return ep;
}

void rcx_iface_resume_waiting(rcx_iface_t *iface)
{
    rcx_ep_t *outer = iface->served;
    UCS_LIST_HEAD(once);

    ucs_list_splice_tail(&once, &iface->waiting);
    ucs_list_head_init(&iface->waiting);
    while (!ucs_list_is_empty(&once))
        rcx_ep_resume(take_first(&once));

    /* One request each. An endpoint that has more joins the end of the line again. */
    while (!ucs_list_is_empty(&iface->line) && rcx_iface_has_resources(iface)) {
        iface->served = take_first(&iface->line);
        rcx_ep_resume(iface->served);
    }
    iface->served = outer;
    if (ucs_list_is_empty(&iface->line) && ucs_list_is_empty(&iface->waiting))
        rcx_iface_drop_chore(iface, RCX_CHORE_WAITING_EPS);
}

bool rcx_iface_can_resume(const rcx_iface_t *iface)
{
    return iface->waiting.next != &iface->waiting ||
           (iface->line.next != &iface->line && rcx_iface_has_resources(iface));
}
