/* SPDX-License-Identifier: BSD-3-Clause */
/* Making an endpoint sends nothing and takes no queue; its first request does. */
#include "uct/ib/xrc/ep.h"

#include "uct/abi/heap.h"
#include "uct/abi/keys.h"
#include "uct/ib/conn/failure.h"
#include "uct/ib/conn/reach.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/xrc/failure.h"
#include "uct/ib/xrc/handshake.h"
#include "uct/ib/xrc/initiator.h"
#include "uct/ib/xrc/join.h"

#include <stdlib.h>

/* Whoever has the address may call, so the interface starts to receive now. */
static ucs_status_t get_address(uct_iface_h tl_iface, uct_iface_addr_t *address)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);
    const rcx_md_facts_t *facts = &iface->facts;
    rcx_xrc_address_t own = {
        .version = RCX_XRC_VERSION,
        .flags = (iface->publishes_flush_key ? RCX_XRC_HAS_FLUSH_KEY : 0) |
                 (facts->atomics_unshifted ? RCX_XRC_ATOMICS_UNSHIFTED : 0),
        .atomic_id = facts->atomic_id,
        .flush_key = {facts->flush_key_high & 0xff, facts->flush_key_high >> 8},
        .nonce = htobe32(xrc->nonce),
        .domain = htobe64(iface->adapter.xrc_domain.id),
    };
    rcx_fault_t fault;
    ucs_status_t status = rcx_rx_start(&iface->rx, &fault);

    if (status != UCS_OK)
        ucs_error("rcx: %s: cannot start to receive on XRC: %s", iface->port.name, fault.text);
    rcx_put24(own.ud_qpn, xrc->ud.qp->qp_num);
    rcx_put24(own.srq, iface->rx.srq.handle.number);
    memcpy(address, &own, sizeof(own));
    return status;
}

void rcx_xrc_describe(const rcx_iface_t *iface, uct_iface_attr_t *attr)
{
    (void)iface;
    attr->cap.flags |= UCT_IFACE_FLAG_CONNECT_TO_IFACE;
    attr->iface_addr_len = sizeof(rcx_xrc_address_t);
}

static ucs_status_t check_address(const rcx_iface_t *iface, const uint8_t *address,
                                  rcx_fault_t *fault)
{
    uint8_t version = address[offsetof(rcx_xrc_address_t, version)];

    (void)iface;
    return version == RCX_XRC_VERSION
               ? UCS_OK
               : rcx_fail(fault, UCS_ERR_UNREACHABLE,
                          "the peer's address is of version %u of xrc_mlx5, and this is version %d",
                          version, RCX_XRC_VERSION);
}

int rcx_xrc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params)
{
    return rcx_is_reachable(rcx_iface_of(tl_iface), params, check_address);
}

int rcx_xrc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params)
{
    const rcx_xrc_ep_t *ep = rcx_xrc_ep_of(tl_ep);
    rcx_address_t peer;

    return (params->given & RCX_CONNECTED_DEVICE) && (params->given & RCX_CONNECTED_IFACE) &&
           rcx_address_unpack((const uint8_t *)params->device, RCX_LENGTH_UNKNOWN, &peer) == NULL &&
           rcx_address_same_port(&ep->conn.sender.peer.address, &peer) &&
           memcmp((const uint8_t *)params->iface, &ep->peer, sizeof(ep->peer)) == 0;
}

static ucs_status_t read_peer(rcx_xrc_ep_t *ep, const uct_ep_params_t *params, rcx_fault_t *fault)
{
    const uint64_t addresses = UCT_EP_PARAM_FIELD_DEV_ADDR | UCT_EP_PARAM_FIELD_IFACE_ADDR;
    const rcx_iface_t *iface = &rcx_xrc_ep_iface(ep)->common;
    rcx_peer_t *peer = &ep->conn.sender.peer;

    if ((params->field_mask & addresses) != addresses || params->iface_addr == NULL)
        return rcx_fail(fault, UCS_ERR_INVALID_PARAM,
                        "XRC needs the peer's device and interface addresses");

    ucs_status_t status = rcx_monitor_check(&iface->monitor, fault);
    if (status == UCS_OK)
        status = rcx_read_device_address(iface, params->dev_addr, RCX_LENGTH_UNKNOWN,
                                         &peer->address, fault);
    if (status == UCS_OK)
        status = check_address(iface, (const uint8_t *)params->iface_addr, fault);
    if (status != UCS_OK)
        return status;

    memcpy(&ep->peer, params->iface_addr, sizeof(ep->peer));
    ep->path_index = params->field_mask & UCT_EP_PARAM_FIELD_PATH_INDEX ? params->path_index : 0;
    ep->conn.peer_qpn = rcx_get24(ep->peer.srq);
    peer->kind = RCX_PEER_RCX;
    peer->prefix = (const rcx_segment_t *)&ep->prefix;
    peer->atomic_offset = ep->peer.flags & RCX_XRC_ATOMICS_UNSHIFTED ? 0 : 8 * ep->peer.atomic_id;
    peer->flush_key = ep->peer.flags & RCX_XRC_HAS_FLUSH_KEY
                          ? rcx_flush_key(ep->peer.flush_key, ep->peer.atomic_id)
                          : RCX_NO_KEY;
    return UCS_OK;
}

/* This may run beside progress. */
static ucs_status_t set_up(rcx_xrc_ep_t *ep, const uct_ep_params_t *params, rcx_fault_t *fault)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(rcx_iface_of(params->iface));
    rcx_sender_t *sender = &ep->conn.sender;

    *ep = (rcx_xrc_ep_t){.public_part.iface = params->iface,
                         .conn = {.tag_peer.sender = sender, .ep = &ep->public_part}};
    rcx_sq_init_vacant(&ep->own_sq, &xrc->common.tx);
    rcx_sender_init(sender, &xrc->common.proto, &ep->own_sq);
    ucs_list_head_init(&ep->credits.in_busy);

    ucs_status_t status = read_peer(ep, params, fault);
    if (status != UCS_OK)
        return status;
    rcx_conn_apply(&ep->conn, RCX_EP_CONNECT);
    rcx_conn_apply(&ep->conn, RCX_EP_CONNECT_DONE);
    rcx_sender_open(sender, UCS_OK);

    pthread_mutex_lock(&xrc->lock);
    if (rcx_xrc_call_init(ep)) {
        ep->prefix =
            (rcx_xrc_segment_t){.srq = htobe32(ep->conn.peer_qpn), .token = ep->call.token};
        ucs_list_add_tail(&xrc->eps, &ep->link);
    } else {
        status = rcx_fail_allocation(fault, "an endpoint", sizeof(*ep));
    }
    pthread_mutex_unlock(&xrc->lock);
    return status;
}

static ucs_status_t create(const uct_ep_params_t *params, uct_ep_h *created)
{
    rcx_xrc_ep_t *ep = rcx_allocate_cache_lines(sizeof(*ep));
    rcx_fault_t fault;
    ucs_status_t status = ep != NULL ? set_up(ep, params, &fault)
                                     : rcx_fail_allocation(&fault, "an endpoint", sizeof(*ep));

    if (status == UCS_OK) {
        *created = &ep->public_part;
    } else {
        ucs_error("rcx: %s: cannot create an endpoint: %s", rcx_iface_of(params->iface)->port.name,
                  fault.text);
        free(ep);
    }
    return status;
}

/* It is freed later, since one of its callbacks may be running. */
static void destroy(uct_ep_h tl_ep)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_of(tl_ep);
    rcx_xrc_iface_t *xrc = rcx_xrc_ep_iface(ep);

    pthread_mutex_lock(&xrc->lock);
    ucs_list_del(&ep->link);
    pthread_mutex_unlock(&xrc->lock);
    rcx_conn_apply(&ep->conn, RCX_EP_DESTROY);
    rcx_conn_stop(&ep->conn, UCS_ERR_CANCELED);
    rcx_sender_close(&ep->conn.sender);
    rcx_xrc_abandon(ep);
    ucs_list_add_tail(&xrc->retired_eps, &ep->link);
    rcx_task_add(&xrc->common.slow, RCX_TASK_RETIRED_EPS);
}

static bool reap(rcx_xrc_iface_t *xrc, bool all)
{
    rcx_xrc_ep_t *ep;

    rcx_list_for_each(ep, &xrc->retired_eps, link) {
        if (ep->conn.sender.pending.running)
            continue;
        ucs_list_del(&ep->link);
        rcx_xrc_forget_host(ep);
        free(ep->doom.reason);
        free(ep);
    }
    return rcx_xrc_reap_initiators(xrc, all) && rcx_list_is_empty(&xrc->retired_eps);
}

void rcx_xrc_reap(rcx_iface_t *iface)
{
    if (reap(rcx_xrc_iface_of(iface), false))
        rcx_task_drop(&iface->slow, RCX_TASK_RETIRED_EPS);
}

void rcx_xrc_destroy_eps(rcx_iface_t *iface)
{
    rcx_xrc_iface_t *xrc = rcx_xrc_iface_of(iface);

    if (!rcx_list_is_empty(&xrc->eps))
        ucs_warn("rcx: %s: closing an interface with %lu endpoints that were not destroyed",
                 iface->port.name, ucs_list_length(&xrc->eps));
    while (!rcx_list_is_empty(&xrc->eps))
        destroy(&ucs_list_head(&xrc->eps, rcx_xrc_ep_t, link)->public_part);
    reap(xrc, true);
}

void rcx_xrc_ep_prepare(uct_ep_h tl_ep)
{
    rcx_xrc_want_to_post(rcx_xrc_ep_of(tl_ep));
}

static rcx_sender_t *sender_of(uct_ep_h ep)
{
    return &rcx_xrc_ep_of(ep)->conn.sender;
}

static ucs_status_t add_pending(uct_ep_h ep, uct_pending_req_t *request, unsigned flags)
{
    (void)flags;
    rcx_xrc_ep_prepare(ep);
    return rcx_sender_add_pending(sender_of(ep), request);
}

static void purge_pending(uct_ep_h ep, uct_pending_purge_callback_t purge, void *arg)
{
    rcx_sender_purge_pending(sender_of(ep), purge, arg);
}

static ucs_status_t flush(uct_ep_h ep, unsigned flags, uct_completion_t *comp)
{
    return rcx_conn_flush(&rcx_xrc_ep_of(ep)->conn, flags, comp);
}

static ucs_status_t fence(uct_ep_h ep, unsigned flags)
{
    (void)flags;
    rcx_sender_fence(sender_of(ep));
    return UCS_OK;
}

static ucs_status_t check(uct_ep_h ep, unsigned flags, uct_completion_t *comp)
{
    rcx_xrc_ep_prepare(ep);
    return rcx_sender_check(sender_of(ep), flags, comp);
}

void rcx_xrc_add_ops(uct_iface_ops_t *ops)
{
    ops->iface_get_address = get_address;
    ops->iface_get_device_address = rcx_device_address;
    ops->ep_create = create;
    ops->ep_destroy = destroy;
    ops->ep_pending_add = add_pending;
    ops->ep_pending_purge = purge_pending;
    ops->ep_flush = flush;
    ops->ep_fence = fence;
    ops->ep_check = check;
}
