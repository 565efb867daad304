/* SPDX-License-Identifier: BSD-3-Clause */
/* Grants each endpoint its budget, and admits the requests that fall outside it. */
#include "uct/ib/rc/refusal.h"
#include "uct/ib/rc/wire.h"

/*
 * Borrows or returns CQ credits so as to cover the lease. Returns how far the ring may be filled.
 */
RCX_INLINE uint64_t cover_lease(rcx_ep_t *ep)
{
    uint64_t tail = rcx_txwq_tail(&ep->txwq);
    uint64_t most = tail + rcx_ep_iface(ep)->plan.max_in_flight;
    uint64_t own = tail + RCX_OWN_CQ_CREDITS;
    int32_t available = ep->borrowed + ep->cq->spare;

    ep->borrowed = (int32_t)rcx_min(rcx_max(rcx_min(ep->leased, most), own) - own, available);
    ep->cq->spare = available - ep->borrowed;
    return rcx_min(own + ep->borrowed, most);
}

RCX_INLINE uint64_t fill_limit(const rcx_ep_t *ep)
{
    return ep->txwq.tail +
           rcx_min(RCX_OWN_CQ_CREDITS + ep->borrowed, rcx_ep_iface(ep)->plan.max_in_flight);
}

/* Signals fall on multiples of the interval, and so on the ring's end: one detour serves both. */
RCX_INLINE uint64_t signal_point_after(const rcx_ep_t *ep, uint64_t position)
{
    uint32_t interval = rcx_ep_iface(ep)->plan.signal_interval;

    if (ep->cq->spare <= ep->cq->plenty)
        interval = rcx_min(interval, RCX_OWN_SIGNAL_INTERVAL);
    return (position | (interval - 1)) + 1;
}

RCX_INLINE void set_alarm(rcx_ep_t *ep)
{
    if (ep->pending != NULL || ep->ledger.debts != 0)
        ep->wake_at = 0;
    else
        ep->wake_at = ep->borrowed != 0 ? ep->ledger.signalled : UINT64_MAX;
}

void rcx_ep_wake(rcx_ep_t *ep)
{
    cover_lease(ep);
    if (ep->pending != NULL || ep->ledger.debts != 0)
        rcx_ep_resume(ep);
    set_alarm(ep);
}

void rcx_ep_return_cq_credits(rcx_ep_t *ep)
{
    ep->cq->spare += ep->borrowed;
    ep->borrowed = 0;
}

bool rcx_iface_has_buffers(const rcx_iface_t *iface)
{
    return !rcx_pool_is_exhausted(&iface->buffers) && !rcx_pool_is_exhausted(&iface->records) &&
           !rcx_pool_is_exhausted(&iface->replies) && !rcx_pool_is_exhausted(&iface->tag_buffers);
}

bool rcx_iface_has_resources(const rcx_iface_t *iface)
{
    return rcx_iface_has_buffers(iface) && iface->get_bytes_left > 0;
}

bool rcx_ep_has_resources(rcx_ep_t *ep)
{
    uint64_t needed = ep->txwq.head + RCX_WQE_MAX_BLOCKS;

    rcx_ep_settle(ep);
    ep->leased = rcx_max(ep->leased, needed);
    return ep->ledger.credits > 0 && cover_lease(ep) >= needed;
}

/* An endpoint with an open batch gets its signal when that closes. */
void rcx_iface_starve(rcx_iface_t *iface)
{
    iface->starved = true;
    while (!ucs_list_is_empty(&iface->unsignalled)) {
        rcx_ep_t *ep = ucs_list_head(&iface->unsignalled, rcx_ep_t, in_unsignalled);

        rcx_ep_revoke_budget(ep);
        if (ep->ops != NULL && !ep->held)
            rcx_ep_signal_newest(ep);
        rcx_list_leave(&ep->in_unsignalled);
    }
}

static RCX_COLD ucs_status_t refill(rcx_ep_t *ep, rcx_pool_t *pool)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    if (rcx_pool_refill(pool))
        return UCS_OK;
    /* Records in use will come back, but a pool that never had one gives nothing to wait for. */
    if (pool->size != 0) {
        rcx_iface_starve(iface);
        return UCS_ERR_NO_RESOURCE;
    }

    rcx_fault_t fault;
    pool->dry = false;
    rcx_iface_fail_pool(iface, "send buffers (TX_BUFS_GROW x SEG_SIZE)", &iface->plan.tx.pool,
                        iface->plan.segment_size, &fault);
    ucs_error("rcx: %s: %s", iface->port.name, fault.text);
    return rcx_ep_fail_request(ep, UCS_ERR_NO_MEMORY);
}

RCX_INLINE ucs_status_t check_request(rcx_ep_t *ep, rcx_kind_t kind, rcx_pool_t *pool)
{
    if (rcx_unlikely(ep->error != UCS_OK))
        return rcx_ep_refuse_for_error(ep);
    if (rcx_unlikely(ep->batch.open && !ep->held))
        return ep->batch.error; /* a cancel has dropped the batch */
    if (rcx_unlikely(ep->pending != NULL) && !ep->dispatching)
        return UCS_ERR_NO_RESOURCE;
    if (rcx_kind_costs_credit(kind) && ep->ledger.credits <= 0)
        return UCS_ERR_NO_RESOURCE;
    if ((kind == RCX_KIND_GET_BCOPY || kind == RCX_KIND_GET_ZCOPY) &&
        (rcx_ep_iface(ep)->get_bytes_left <= 0 || !rcx_ep_has_turn(ep)))
        return UCS_ERR_NO_RESOURCE;
    if (rcx_unlikely(rcx_ep_iface(ep)->starved) && pool != NULL && pool->is_pinned &&
        !rcx_ep_has_turn(ep))
        return UCS_ERR_NO_RESOURCE;
    return pool != NULL && pool->free == NULL ? refill(ep, pool) : UCS_OK;
}

/* Each request is made once, by the message that is sent with just so many credits left. */
RCX_INLINE uint8_t flow_bits(const rcx_ep_t *ep, const rcx_plan_t *plan)
{
    return (ep->ledger.grant_wanted ? RCX_FLOW_GRANT : 0) |
           (ep->ledger.credits == plan->hard_credits   ? RCX_FLOW_HARD_REQUEST
            : ep->ledger.credits == plan->soft_credits ? RCX_FLOW_SOFT_REQUEST
                                                       : 0);
}

bool rcx_ep_admit(rcx_ep_t *ep, rcx_slot_t *slot)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    uint64_t head = ep->txwq.head;
    bool control = slot->kind == RCX_KIND_CONTROL;

    rcx_ep_revoke_budget(ep);
    rcx_ep_settle(ep);
    slot->status = control ? UCS_OK : check_request(ep, slot->kind, slot->pool);
    if (slot->status != UCS_OK)
        return false;

    ep->leased = signal_point_after(ep, head + RCX_WQE_MAX_BLOCKS) + RCX_WQE_MAX_BLOCKS;
    if (cover_lease(ep) < head + (control ? 1 : RCX_WQE_MAX_BLOCKS)) {
        slot->status = UCS_ERR_NO_RESOURCE;
        set_alarm(ep);
        return false;
    }

    if (rcx_unlikely(ep->fence_epoch != iface->fence_epoch)) {
        ep->fence_epoch = iface->fence_epoch;
        ep->ledger.fenced = ep->batch.ledger.fenced = true;
    }
    slot->fenced = ep->ledger.fenced && rcx_kind_obeys_fence(slot->kind);
    slot->flow_bits = rcx_kind_costs_credit(slot->kind) ? flow_bits(ep, &iface->plan) : 0;
    slot->wqe = rcx_txwq_slot_or(&ep->txwq, &iface->aside);
    return true;
}

RCX_INLINE void enter_in_ledger(rcx_ep_t *ep, const rcx_slot_t *slot)
{
    rcx_ep_iface(ep)->counters.posted += slot->kind != RCX_KIND_CONTROL;
    ep->settled = ep->txwq.head;
    if (!rcx_kind_costs_credit(slot->kind)) {
        ep->wrote_remotely |= rcx_kind_obeys_fence(slot->kind);
        return;
    }

    ep->ledger.credits--;
    ep->ledger.grant_wanted = false;
    if (rcx_unlikely(slot->kind == RCX_KIND_NOTIFY)) {
        /* It has no header, so what it would have carried goes in messages of their own. */
        ep->wrote_remotely = true;
        ep->ledger.debts |= (slot->flow_bits & RCX_FLOW_GRANT ? RCX_OWES_GRANT : 0) |
                            (slot->flow_bits & RCX_FLOW_HARD_REQUEST ? RCX_OWES_REQUEST : 0);
    }
}

RCX_INLINE uint64_t plain_messages_left(const rcx_ep_t *ep, const rcx_plan_t *plan)
{
    int64_t credits = ep->ledger.credits;

    if (ep->ledger.grant_wanted)
        return 0;
    return credits - (credits >= plan->soft_credits   ? plan->soft_credits
                      : credits >= plan->hard_credits ? plan->hard_credits
                                                      : 0);
}

/* The budget leaves room for the largest request, so that one can always ask for a signal. */
RCX_INLINE void grant_budget(rcx_ep_t *ep, rcx_iface_t *iface, uint64_t limit)
{
    uint64_t *stop = !ep->held ? ep->stop : ep->held_stop;
    uint64_t end =
        rcx_min(rcx_min(ep->ledger.signal_at, ep->txwq.lap_end), limit - RCX_WQE_MAX_BLOCKS);

    if (rcx_unlikely(ep->error != UCS_OK || (ep->batch.open && !ep->held)) ||
        (ep->pending != NULL && !ep->dispatching))
        return;
    if (rcx_unlikely(iface->starved)) {
        if (!ucs_list_is_empty(&iface->line) || iface->served != NULL ||
            !rcx_iface_has_buffers(iface))
            return;
        iface->starved = false;
    }
    stop[RCX_LANE_MESSAGE] = rcx_min(end, ep->txwq.head + plain_messages_left(ep, &iface->plan));
    stop[RCX_LANE_DIRECT] = ep->ledger.fenced ? 0 : end;
    rcx_list_join(&iface->budgeted, &ep->in_budgeted);
}

void rcx_ep_commit(rcx_ep_t *ep, const rcx_slot_t *slot, size_t blocks)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_control_t *control = &slot->wqe->control;
    uint64_t start = ep->txwq.head;
    uint64_t end = start + blocks;
    uint64_t limit = fill_limit(ep);

    /* Whoever next finds no room must have a completion to wait for. */
    if (end > ep->ledger.signal_at || end + RCX_WQE_MAX_BLOCKS > limit) {
        control->flags |= RCX_WQE_SIGNALLED;
        ep->ledger.signal_at = signal_point_after(ep, end - 1);
    }
    if (rcx_unlikely(iface->starved) && slot->pool != NULL)
        control->flags |= RCX_WQE_SIGNALLED;
    if (control->flags & RCX_WQE_SIGNALLED)
        ep->ledger.signalled = start;
    if (rcx_unlikely(slot->fenced)) {
        control->flags |= iface->plan.fence_flag;
        ep->ledger.fenced = false;
    }
    if (rcx_unlikely(iface->plan.counters || iface->plan.trace))
        rcx_observe_wqe(iface, slot->kind, slot->wqe);
    if (slot->wqe == &iface->aside)
        rcx_txwq_place(&ep->txwq, slot->wqe, blocks);

    ep->txwq.head = end;
    if (!ep->held) {
        rcx_txwq_publish(&ep->txwq, end);
        rcx_doorbell_ring(ep->txwq.doorbell, iface->mmio_mode, slot->wqe, blocks);
    } else {
        ep->held_last = start;
    }

    enter_in_ledger(ep, slot);
    grant_budget(ep, iface, limit);
    set_alarm(ep);
    if (rcx_likely(!ep->retired)) {
        rcx_list_join(&iface->busy, &ep->in_busy);
        rcx_list_join(&iface->unsignalled, &ep->in_unsignalled);
    }
    if (rcx_unlikely(slot->kind == RCX_KIND_NOTIFY && ep->ledger.debts != 0))
        rcx_ep_pay_debts(ep);
}
