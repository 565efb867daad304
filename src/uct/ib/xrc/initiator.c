/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds hosts by their port and domain, and makes, connects and retires their initiators. */
#include "uct/ib/xrc/initiator.h"

#include "uct/abi/heap.h"
#include "uct/ib/base/clock.h"
#include "uct/ib/iface/queues.h"

#include <search.h>
#include <stdlib.h>

/* An interface that has broken down never writes the last CQE. */
#define LAST_CQE_PATIENCE_SECONDS 5.0

static int compare_hosts(const void *a, const void *b)
{
    const rcx_xrc_host_t *first = a;

    return memcmp(&first->key, &((const rcx_xrc_host_t *)b)->key, sizeof(first->key));
}

static rcx_path_t path_of(const rcx_xrc_ep_t *ep)
{
    return rcx_path_to(&rcx_xrc_ep_iface(ep)->common.port, &ep->conn.sender.peer.address,
                       ep->path_index);
}

static ucs_status_t find_host(rcx_xrc_ep_t *ep, rcx_fault_t *fault)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);
    rcx_xrc_host_t wanted = {
        .key = {.domain = be64toh(ep->peer.domain), .path_index = ep->path_index}};

    rcx_address_pack(&ep->conn.sender.peer.address, wanted.key.port);

    rcx_xrc_host_t *const *found = tfind(&wanted, &xrc->hosts, compare_hosts);
    rcx_xrc_host_t *host = found != NULL ? *found : NULL;
    if (host == NULL) {
        rcx_path_t path = path_of(ep);
        ucs_status_t status =
            rcx_adapter_resolve(&xrc->common.adapter, &path.route, &wanted.route, fault);

        if (status != UCS_OK)
            return status;
        host = malloc(sizeof(*host));
        if (host != NULL)
            *host = wanted;
        if (host == NULL || tsearch(host, &xrc->hosts, compare_hosts) == NULL) {
            free(host);
            return rcx_fail_allocation(fault, "a remote host", sizeof(wanted));
        }
    }
    host->users++;
    ep->host = host;
    return UCS_OK;
}

void rcx_xrc_forget_host(rcx_xrc_ep_t *ep)
{
    if (ep->host == NULL || --ep->host->users != 0)
        return;
    tdelete(ep->host, &rcx_xrc_ep_iface(ep)->hosts, compare_hosts);
    free(ep->host);
}

/* The lock keeps a survey from looking at the queue meanwhile. */
static void destroy(rcx_xrc_iface_t *xrc, rcx_xrc_initiator_t *initiator)
{
    rcx_iface_t *iface = &xrc->common;

    rcx_tx_unmap_qp(&iface->tx, initiator->qp.handle.number, &initiator->sq);
    iface->adapter.driver->destroy_qp(&iface->adapter, &initiator->qp);
    rcx_sq_cleanup(&initiator->sq);
    pthread_mutex_lock(&xrc->lock);
    free(initiator);
    pthread_mutex_unlock(&xrc->lock);
}

static ucs_status_t create(rcx_xrc_iface_t *xrc, rcx_xrc_initiator_t **created, rcx_fault_t *fault)
{
    rcx_iface_t *iface = &xrc->common;
    rcx_xrc_initiator_t *initiator = rcx_allocate_cache_lines(sizeof(*initiator));

    if (initiator == NULL)
        return rcx_fail_allocation(fault, "an XRC initiator", sizeof(*initiator));
    memset(initiator, 0, sizeof(*initiator));
    ucs_list_head_init(&initiator->eps);

    ucs_status_t status = rcx_sq_init(&initiator->sq, &iface->tx, fault);
    if (status == UCS_OK) {
        rcx_qp_spec_t spec =
            rcx_iface_qp_spec(iface, initiator->sq.reservation.cq, iface->plan.ring_bbs);

        rcx_sq_share(&initiator->sq);
        status = iface->adapter.driver->create_qp(&iface->adapter, &initiator->qp, &spec,
                                                  &initiator->sq.txwq, fault);
    }
    if (status == UCS_OK)
        status = rcx_tx_map_qp(&iface->tx, initiator->qp.handle.number, &initiator->sq, fault);
    if (status == UCS_OK)
        *created = initiator;
    else
        destroy(xrc, initiator);
    return status;
}

ucs_status_t rcx_xrc_try_an_initiator(rcx_xrc_iface_t *xrc, rcx_fault_t *fault)
{
    rcx_xrc_initiator_t *initiator = NULL;
    ucs_status_t status = create(xrc, &initiator, fault);

    if (initiator != NULL)
        destroy(xrc, initiator);
    return status;
}

ucs_status_t rcx_xrc_board(rcx_xrc_ep_t *ep, rcx_fault_t *fault)
{
    ucs_status_t status = ep->host != NULL ? UCS_OK : find_host(ep, fault);
    rcx_xrc_host_t *host = ep->host;

    if (host != NULL && host->initiator == NULL)
        status = create(rcx_xrc_ep_iface(ep), &host->initiator, fault);
    if (host == NULL || host->initiator == NULL)
        return status;
    ep->initiator = host->initiator;
    ep->initiator->host = host;
    ucs_list_add_tail(&ep->initiator->eps, &ep->in_initiator);
    return UCS_OK;
}

ucs_status_t rcx_xrc_connect_initiator(rcx_xrc_ep_t *ep, uint32_t target, rcx_fault_t *fault)
{
    rcx_iface_t *iface = &rcx_xrc_ep_iface(ep)->common;
    rcx_link_t link = {
        .path = path_of(ep), .peer_qpn = target, .reliability = iface->plan.reliability};
    ucs_status_t status =
        iface->adapter.driver->connect_qp(&iface->adapter, &ep->initiator->qp, &link, fault);

    if (status == UCS_OK)
        ep->initiator->target = target;
    else
        rcx_xrc_close_to_newcomers(ep->initiator);
    return status;
}

void rcx_xrc_close_to_newcomers(rcx_xrc_initiator_t *initiator)
{
    if (initiator->host != NULL)
        initiator->host->initiator = NULL;
    initiator->host = NULL;
}

static void retire(rcx_xrc_iface_t *xrc, rcx_xrc_initiator_t *initiator)
{
    rcx_fault_t fault;

    rcx_xrc_close_to_newcomers(initiator);
    /* The last CQE tells us that the ring is no longer in use. */
    if (!initiator->sq.failed)
        rcx_sq_signal_newest(&initiator->sq);
    if (rcx_adapter_halt_qp(&xrc->common.adapter, &initiator->qp, &fault) != UCS_OK)
        ucs_debug("rcx: %s: cannot stop an XRC initiator: %s", xrc->common.port.name, fault.text);
    initiator->is_retired = true;
    initiator->deadline = rcx_seconds() + LAST_CQE_PATIENCE_SECONDS;
    ucs_list_add_tail(&xrc->retired_initiators, &initiator->link);
    rcx_task_add(&xrc->common.slow, RCX_TASK_RETIRED_EPS);
}

void rcx_xrc_leave(rcx_xrc_ep_t *ep)
{
    rcx_xrc_initiator_t *initiator = ep->initiator;
    rcx_sender_t *sender = &ep->conn.sender;

    if (initiator == NULL)
        return;
    rcx_sq_forget_user(&initiator->sq, &sender->user);
    initiator->sq.last_poster = NULL;
    __atomic_store_n(&sender->sq, &ep->own_sq, __ATOMIC_RELAXED);
    sender->fence.used_end = 0;
    ucs_list_del(&ep->in_initiator);
    ep->initiator = NULL;
    if (rcx_list_is_empty(&initiator->eps))
        retire(rcx_xrc_ep_iface(ep), initiator);
}

static bool is_finished(rcx_xrc_iface_t *xrc, rcx_xrc_initiator_t *initiator)
{
    rcx_fault_t breakdown;

    return rcx_txwq_is_idle(&initiator->sq.txwq) ||
           (rcx_seconds() > initiator->deadline &&
            !rcx_cq_is_ready(&initiator->sq.reservation.cq->queue.ring) &&
            rcx_monitor_check(&xrc->common.monitor, &breakdown) != UCS_OK);
}

bool rcx_xrc_reap_initiators(rcx_xrc_iface_t *xrc, bool all)
{
    rcx_xrc_initiator_t *initiator;

    rcx_list_for_each(initiator, &xrc->retired_initiators, link) {
        if (all || is_finished(xrc, initiator)) {
            ucs_list_del(&initiator->link);
            /* Only buffers are left, of endpoints that have gone. */
            rcx_sq_complete_ops(&initiator->sq, UINT64_MAX, NULL, UCS_ERR_CANCELED);
            destroy(xrc, initiator);
        }
    }
    return rcx_list_is_empty(&xrc->retired_initiators);
}
