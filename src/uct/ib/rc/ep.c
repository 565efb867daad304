/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The life of an endpoint. A destroyed one is retired first: the adapter may still hold its
 * receive entries and owe it CQEs, and its QP number must not be reused until those are consumed.
 */
#include "uct/ib/rc/ep.h"

#include "uct/abi/heap.h"
#include "uct/ib/base/clock.h"
#include "uct/ib/conn/failure.h"
#include "uct/ib/iface/queues.h"
#include "uct/ib/proto/lifecycle.h"

#include <stdlib.h>
#include <ucs/vfs/base/vfs_obj.h>

/* The event never comes if the memory domain reads none (UCX_IB_ASYNC_EVENTS=n). */
#define LAST_WQE_PATIENCE_SECONDS 5.0

static ucs_status_t make_qp(rcx_rc_ep_t *ep, rcx_qp_t *qp, uint32_t bbs, rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    rcx_qp_spec_t spec = rcx_iface_qp_spec(iface, ep->sq.reservation.cq, bbs);
    ucs_status_t status =
        iface->adapter.driver->create_qp(&iface->adapter, qp, &spec, &ep->sq.txwq, fault);

    return status != UCS_OK ? status : rcx_tx_map_qp(&iface->tx, qp->handle.number, &ep->sq, fault);
}

static void drop_qp(rcx_rc_ep_t *ep, rcx_qp_t *qp)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);

    rcx_tx_unmap_qp(&iface->tx, qp->handle.number, &ep->sq);
    iface->adapter.driver->destroy_qp(&iface->adapter, qp);
}

/* Needs the interface's lock. The endpoint must be on neither of its lists. */
static void release(rcx_rc_ep_t *ep)
{
    if (ep->qps.tag_qp != NULL)
        drop_qp(ep, ep->qps.tag_qp);
    drop_qp(ep, &ep->qps.qp);
    rcx_sq_cleanup(&ep->sq);
    free(ep->qps.tag_qp);
    free(ep);
}

static ucs_status_t equip(rcx_rc_ep_t *ep, rcx_fault_t *fault)
{
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);
    ucs_status_t status = rcx_rx_start(&iface->rx, fault);

    if (status == UCS_OK)
        status = rcx_sq_init(&ep->sq, &iface->tx, fault);
    if (status == UCS_OK)
        status = make_qp(ep, &ep->qps.qp, iface->plan.ring_bbs, fault);
    if (status != UCS_OK || iface->tags == NULL)
        return status;

    ep->qps.tag_qp = calloc(1, sizeof(rcx_qp_t));
    if (ep->qps.tag_qp == NULL)
        return rcx_fail_allocation(fault, "an endpoint", sizeof(rcx_qp_t));
    return make_qp(ep, ep->qps.tag_qp, 0, fault);
}

static ucs_status_t log_failure(const rcx_iface_t *iface, ucs_status_t status,
                                const rcx_fault_t *fault)
{
    ucs_error("rcx: %s: cannot create an endpoint: %s", iface->port.name, fault->text);
    return status;
}

ucs_status_t rcx_rc_ep_create(const uct_ep_params_t *params, uct_ep_h *created)
{
    rcx_iface_t *iface = rcx_iface_of(params->iface);
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    rcx_rc_ep_t *ep = rcx_allocate_cache_lines(sizeof(*ep));
    rcx_fault_t fault;

    if (ep == NULL)
        return log_failure(iface, rcx_fail_allocation(&fault, "an endpoint", sizeof(*ep)), &fault);
    *ep = (rcx_rc_ep_t){.public_part.iface = params->iface,
                        .conn = {.tag_peer.sender = &ep->conn.sender, .ep = &ep->public_part}};
    if (params->field_mask & UCT_EP_PARAM_FIELD_PATH_INDEX)
        ep->qps.path_index = params->path_index;
    rcx_sender_init(&ep->conn.sender, &iface->proto, &ep->sq);

    pthread_mutex_lock(&rc->lock);
    ucs_status_t status = equip(ep, &fault);
    if (status == UCS_OK) {
        ucs_list_add_tail(&rc->endpoints, &ep->link);
        *created = &ep->public_part;
    } else {
        release(ep);
    }
    pthread_mutex_unlock(&rc->lock);

    return status == UCS_OK ? UCS_OK : log_failure(iface, status, &fault);
}

/* False for one that was never connected, of which the adapter knows nothing. */
static bool retire(rcx_rc_ep_t *ep)
{
    if (!rcx_conn_apply(&ep->conn, RCX_EP_DESTROY))
        return false;

    rcx_conn_stop(&ep->conn, UCS_ERR_CANCELED);
    rcx_sender_close(&ep->conn.sender);
    /* The last CQE tells us that the ring is no longer in use. */
    rcx_sq_signal_newest(&ep->sq);
    rcx_conn_halt(&ep->conn);
    rcx_conn_end_requests(&ep->conn, UCS_ERR_CANCELED);
    ep->retirement.deadline = rcx_seconds() + LAST_WQE_PATIENCE_SECONDS;
    return true;
}

void rcx_rc_ep_destroy(uct_ep_h tl_ep)
{
    rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    rcx_rc_iface_t *rc = rcx_rc_iface_of(rcx_rc_ep_iface(ep));
    bool retired = retire(ep);

    pthread_mutex_lock(&rc->lock);
    ucs_list_del(&ep->link);
    ucs_vfs_obj_remove(ep);
    if (retired) {
        ucs_list_add_tail(&rc->retired, &ep->link);
        rcx_task_add(&rc->common.slow, RCX_TASK_RETIRED_EPS);
    } else {
        release(ep);
    }
    pthread_mutex_unlock(&rc->lock);
}

static bool is_drained(rcx_rc_ep_t *ep)
{
    rcx_adapter_t *adapter = &rcx_rc_ep_iface(ep)->adapter;
    rcx_qp_t *tag_qp = ep->qps.tag_qp;

    return (adapter->driver->qp_is_drained(adapter, &ep->qps.qp) &&
            (tag_qp == NULL || adapter->driver->qp_is_drained(adapter, tag_qp))) ||
           rcx_seconds() > ep->retirement.deadline;
}

/* An interface that has broken down will never write the last CQE. */
static bool is_abandoned(rcx_rc_ep_t *ep)
{
    rcx_fault_t breakdown;

    return rcx_seconds() > ep->retirement.deadline &&
           !rcx_cq_is_ready(&ep->sq.reservation.cq->queue.ring) &&
           rcx_monitor_check(&rcx_rc_ep_iface(ep)->monitor, &breakdown) != UCS_OK;
}

/* Its last receive CQE precedes the event, so is consumed once the CQ has been empty since. */
static bool is_forgotten(rcx_rc_ep_t *ep)
{
    rcx_rx_t *rx = &rcx_rc_ep_iface(ep)->rx;
    rcx_cq_t *cq = &rx->cq.ring;

    if (ep->conn.sender.pending.running || !(rcx_txwq_is_idle(&ep->sq.txwq) || is_abandoned(ep)))
        return false;
    if (!ep->retirement.drained) {
        if (!is_drained(ep))
            return false;
        ep->retirement.drained = true;
        ep->retirement.receive_mark = cq->lap_start;
        rcx_rx_expand_cq(rx);
    }
    return !rcx_cq_is_ready(cq) || cq->lap_start - ep->retirement.receive_mark > cq->memory.count;
}

/* Stops at the first that must wait, and takes it last next time, so that a call costs little. */
void rcx_rc_reap_retired_eps(rcx_iface_t *iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    rcx_rc_ep_t *ep;

    pthread_mutex_lock(&rc->lock);
    rcx_list_for_each(ep, &rc->retired, link) {
        ucs_list_del(&ep->link);
        if (!is_forgotten(ep)) {
            ucs_list_add_tail(&rc->retired, &ep->link);
            break;
        }
        release(ep);
    }
    if (rcx_list_is_empty(&rc->retired))
        rcx_task_drop(&iface->slow, RCX_TASK_RETIRED_EPS);
    pthread_mutex_unlock(&rc->lock);
}

void rcx_rc_destroy_eps(rcx_iface_t *iface)
{
    rcx_rc_iface_t *rc = rcx_rc_iface_of(iface);
    rcx_rc_ep_t *ep;

    if (!rcx_list_is_empty(&rc->endpoints))
        ucs_warn("rcx: %s: closing an interface with %lu endpoints that were not destroyed",
                 iface->port.name, ucs_list_length(&rc->endpoints));

    /* Completions run here, and may destroy other endpoints. The queues go too, so none waits. */
    while (!rcx_list_is_empty(&rc->endpoints)) {
        ep = rcx_list_take_first(&rc->endpoints, rcx_rc_ep_t, link);
        ucs_list_add_tail(&rc->retired, &ep->link);
        retire(ep);
    }
    rcx_list_for_each(ep, &rc->retired, link)
        release(ep);
}
