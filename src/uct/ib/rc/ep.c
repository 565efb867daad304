/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The life of an endpoint. A destroyed one is retired first: the adapter may still hold its
 * receive entries and owe it CQEs, and its QP number must not be reused until those are consumed.
 */
#include "uct/abi/heap.h"
#include "uct/ib/base/clock.h"
#include "uct/ib/rc/tags.h"

#include <stdlib.h>

/* The event never comes if the memory domain reads none (UCX_IB_ASYNC_EVENTS=n). */
#define LAST_WQE_PATIENCE_SECONDS 5.0

static rcx_ep_t *empty_page[RCX_EP_PAGE_SIZE];

void rcx_iface_init_eps(rcx_iface_t *iface)
{
    ucs_list_link_t *lists[] = {&iface->budgeted, &iface->busy,    &iface->unsignalled,
                                &iface->line,     &iface->waiting, &iface->endpoints,
                                &iface->retired};

    for (size_t i = 0; i < RCX_COUNT_OF(lists); i++)
        ucs_list_head_init(lists[i]);
    for (size_t i = 0; i < RCX_EP_PAGE_SIZE; i++)
        iface->ep_pages[i] = empty_page;
}

static ucs_status_t make_qp(rcx_ep_t *ep, rcx_qp_t *qp, uint32_t blocks, rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_qp_spec_t spec = rcx_iface_qp_spec(iface, ep->cq, blocks);
    ucs_status_t status =
        iface->adapter.driver->create_qp(&iface->adapter, qp, &spec, &ep->txwq, fault);

    if (status != UCS_OK)
        return status;

    rcx_ep_t ***page = &iface->ep_pages[qp->handle.number >> RCX_EP_PAGE_BITS];
    if (*page == empty_page) {
        rcx_ep_t **fresh = calloc(1, sizeof(empty_page));

        if (fresh == NULL)
            return rcx_fail_allocation(fault, "the endpoint table", sizeof(empty_page));
        __atomic_store_n(page, fresh, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&(*page)[qp->handle.number % RCX_EP_PAGE_SIZE], ep, __ATOMIC_RELEASE);
    return UCS_OK;
}

static void drop_qp(rcx_ep_t *ep, rcx_qp_t *qp)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    uint32_t qpn = qp->handle.number;

    if (rcx_iface_find_ep(iface, qpn) == ep)
        iface->ep_pages[qpn >> RCX_EP_PAGE_BITS][qpn % RCX_EP_PAGE_SIZE] = NULL;
    iface->adapter.driver->destroy_qp(&iface->adapter, qp);
}

/* Needs the control lock. The endpoint must be on no list. */
static void release(rcx_ep_t *ep)
{
    if (ep->tag_qp != NULL)
        drop_qp(ep, ep->tag_qp);
    drop_qp(ep, &ep->qp);
    if (ep->cq != NULL)
        ep->cq->free_seats++;
    if (ep->borrowed != 0)
        rcx_ep_return_cq_credits(ep);
    free(ep->tag_qp);
    free(ep);
}

static ucs_status_t equip(rcx_ep_t *ep, rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    ucs_status_t status = rcx_iface_post_receives(iface, fault);

    if (status == UCS_OK)
        status = rcx_iface_seat_ep(iface, &ep->cq, fault);
    if (status == UCS_OK)
        status = make_qp(ep, &ep->qp, iface->plan.ring_blocks, fault);
    if (status != UCS_OK || iface->plan.tags == 0)
        return status;

    ep->tag_qp = calloc(1, sizeof(*ep->tag_qp));
    if (ep->tag_qp == NULL)
        return rcx_fail_allocation(fault, "an endpoint", sizeof(*ep->tag_qp));
    return make_qp(ep, ep->tag_qp, 0, fault);
}

static ucs_status_t log_failure(const rcx_iface_t *iface, ucs_status_t status,
                                const rcx_fault_t *fault)
{
    ucs_error("rcx: %s: cannot create an endpoint: %s", iface->port.name, fault->text);
    return status;
}

ucs_status_t rcx_ep_create(const uct_ep_params_t *params, uct_ep_h *created)
{
    rcx_iface_t *iface = rcx_iface_of(params->iface);
    rcx_ep_t *ep = rcx_allocate_cache_lines(sizeof(*ep));
    rcx_fault_t fault;

    if (ep == NULL)
        return log_failure(iface, rcx_fail_allocation(&fault, "an endpoint", sizeof(*ep)), &fault);
    *ep = (rcx_ep_t){
        .public_part.iface = params->iface,
        .ops_end = &ep->ops,
        .wake_at = UINT64_MAX,
        .error = UCS_ERR_NOT_CONNECTED,
        .ledger = {.credits = iface->plan.window,
                   .signal_at = rcx_min(iface->plan.signal_interval, RCX_OWN_SIGNAL_INTERVAL) *
                                (iface->plan.signal_interval > 1)},
        .fence_epoch = __atomic_load_n(&iface->fence_epoch, __ATOMIC_RELAXED),
        .path_index = params->field_mask & UCT_EP_PARAM_FIELD_PATH_INDEX ? params->path_index : 0,
    };
    ucs_list_head_init(&ep->in_budgeted);
    ucs_list_head_init(&ep->in_busy);
    ucs_list_head_init(&ep->in_unsignalled);
    ucs_list_head_init(&ep->in_waiting);

    pthread_mutex_lock(&iface->control_lock);
    ucs_status_t status = equip(ep, &fault);
    if (status == UCS_OK) {
        ucs_list_add_tail(&iface->endpoints, &ep->in_iface);
        *created = &ep->public_part;
    } else {
        release(ep);
    }
    pthread_mutex_unlock(&iface->control_lock);

    return status == UCS_OK ? UCS_OK : log_failure(iface, status, &fault);
}

static void retire(rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    ep->retired = ep->silenced = true;
    rcx_ep_drop_batch(ep, UCS_ERR_CANCELED);
    iface->open_batches -= ep->batch.open;
    ep->batch.open = false;

    /* The last CQE tells us that the ring is no longer in use. */
    rcx_ep_signal_newest(ep);
    rcx_ep_halt(ep, UCS_ERR_CANCELED);
    rcx_ep_settle(ep);
    ep->error_reported = true;
    rcx_ep_pending_purge(&ep->public_part, NULL, NULL);
    rcx_ep_fail_ops(ep, UCS_ERR_CANCELED);

    rcx_list_leave(&ep->in_budgeted);
    rcx_list_leave(&ep->in_busy);
    rcx_list_leave(&ep->in_unsignalled);
    rcx_list_leave(&ep->in_waiting);
    ep->retirement.deadline = rcx_seconds() + LAST_WQE_PATIENCE_SECONDS;
}

void rcx_ep_destroy(uct_ep_h tl_ep)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);

    if (ep->connected)
        retire(ep);

    pthread_mutex_lock(&iface->control_lock);
    ucs_list_del(&ep->in_iface);
    if (ep->connected) {
        ucs_list_add_tail(&iface->retired, &ep->in_iface);
        rcx_iface_add_chore(iface, RCX_CHORE_RETIRED_EPS);
    } else {
        release(ep);
    }
    pthread_mutex_unlock(&iface->control_lock);
}

static bool is_drained(rcx_ep_t *ep)
{
    rcx_adapter_t *adapter = &rcx_ep_iface(ep)->adapter;

    return (adapter->driver->qp_is_drained(adapter, &ep->qp) &&
            (ep->tag_qp == NULL || adapter->driver->qp_is_drained(adapter, ep->tag_qp))) ||
           rcx_seconds() > ep->retirement.deadline;
}

/*
 * Its last receive CQE came before the event, so it is consumed once the CQ has been empty since.
 */
static bool is_forgotten(rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_cq_t *cq = &iface->receive_cq.ring;

    /* A dead device will never write the last CQE. */
    bool abandoned = iface->device_died && rcx_seconds() > ep->retirement.deadline &&
                     !rcx_cq_is_ready(&ep->cq->queue.ring);

    if (ep->dispatching || !(rcx_txwq_is_idle(&ep->txwq) || abandoned))
        return false;
    if (!ep->retirement.drained) {
        if (!is_drained(ep))
            return false;
        ep->retirement.drained = true;
        ep->retirement.receive_mark = cq->lap_start;
        rcx_iface_expand_cqs(iface);
    }
    return !rcx_cq_is_ready(cq) || cq->lap_start - ep->retirement.receive_mark > cq->memory.count;
}

/* Stops at the first that must wait, and takes it last next time, so that a call costs little. */
void rcx_iface_reap_retired(rcx_iface_t *iface)
{
    rcx_ep_t *ep;

    pthread_mutex_lock(&iface->control_lock);
    rcx_list_for_each(ep, &iface->retired, in_iface) {
        ucs_list_del(&ep->in_iface);
        if (!is_forgotten(ep)) {
            ucs_list_add_tail(&iface->retired, &ep->in_iface);
            break;
        }
        release(ep);
    }
    if (ucs_list_is_empty(&iface->retired))
        rcx_iface_drop_chore(iface, RCX_CHORE_RETIRED_EPS);
    pthread_mutex_unlock(&iface->control_lock);
}

void rcx_iface_destroy_eps(rcx_iface_t *iface)
{
    if (!ucs_list_is_empty(&iface->endpoints))
        ucs_warn("rcx: %s: closing an interface with %lu endpoints that were not destroyed",
                 iface->port.name, ucs_list_length(&iface->endpoints));

    /*
     * Completions run here, and may destroy other endpoints. The queues go too, so nothing waits.
     */
    for (rcx_ep_t *first; !ucs_list_is_empty(&iface->endpoints);) {
        first = ucs_list_extract_head(&iface->endpoints, rcx_ep_t, in_iface);
        ucs_list_add_tail(&iface->retired, &first->in_iface);
        if (first->connected)
            retire(first);
    }

    rcx_ep_t *ep;
    rcx_list_for_each(ep, &iface->retired, in_iface)
        release(ep);

    for (size_t i = 0; i < RCX_EP_PAGE_SIZE; i++) {
        if (iface->ep_pages[i] != empty_page)
            free(iface->ep_pages[i]);
    }
}
