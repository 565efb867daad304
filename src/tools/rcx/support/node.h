/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker with one interface, and the endpoints that it connects. */
#ifndef TOOLS_RCX_SUPPORT_NODE_H
#define TOOLS_RCX_SUPPORT_NODE_H

#include "tools/rcx/support/domain.h"
#include "tools/rcx/support/transport.h"
#include "uct/api/rcx.h"

/* How the reason starts when an endpoint fails. */
#define CONNECTION_FAILED "the connection failed"
/* When UCX does not offer a transport at all. */
#define NOT_OFFERED "UCX offers no"
/* And when rcx does not provide a transport. */
#define STOCK_STAYS "rcx did not take the place of stock"

/* Looked up where the interface is rcx's, so that a process on stock loads nothing of rcx. */
struct rcx_calls {
    __typeof__(rcx_batch_start) *batch_start;
    __typeof__(rcx_batch_complete) *batch_complete;
    __typeof__(rcx_batch_abort) *batch_abort;
    __typeof__(rcx_iface_set_notify_handler) *set_notify_handler;
    __typeof__(rcx_put_notify_short) *put_notify_short;
    __typeof__(rcx_put_notify_zcopy) *put_notify_zcopy;
    __typeof__(rcx_iface_max_sgl_count) *max_sgl_count;
    __typeof__(rcx_put_sgl_zcopy) *put_sgl, *get_sgl;
    __typeof__(rcx_window_create) *window_create;
    __typeof__(rcx_window_destroy) *window_destroy;
    __typeof__(rcx_window_bind) *window_bind;
    __typeof__(rcx_window_invalidate) *window_invalidate;
    __typeof__(rcx_am_short_invalidate) *am_short_invalidate;
    __typeof__(rcx_iface_revoked_key) *revoked_key;
};

struct node {
    ucs_async_context_t *async;
    uct_worker_h worker;
    uct_iface_h iface;
    uct_iface_attr_t attr;
    struct rcx_calls rcx;
    uct_ep_h doomed_ep; /* one that may fail; its failure clears this */
};

struct ep_address {
    uint8_t device[64];
    uint8_t ep[32]; /* on DC and XRC, the interface's */
};

/* Opens the domain that offers a transport on a port, or fails. Without DC or XRC, it skips. */
void node_open_domain(struct domain *domain, enum transport transport, const char *device);

/*
 * Fails unless the interface is served by the transport asked for. `extra`, if given, holds more
 * parameters, such as tag callbacks. The failure of an endpoint fails the job.
 */
void node_open(struct node *node, const struct domain *domain, enum transport transport,
               const uct_iface_params_t *extra);

/* The same, but returns the error if the transport refuses to open. */
ucs_status_t node_try_open(struct node *node, const struct domain *domain, enum transport transport,
                           const uct_iface_params_t *extra);
void node_close(struct node *node);

/* On DC and XRC the first gives NULL, and the second creates the endpoint. */
uct_ep_h node_create_ep(const struct node *node, struct ep_address *address);
void node_connect(const struct node *node, uct_ep_h *ep, const struct ep_address *peer);

/*
 * Connects as UCP does, with the address's length, without which the peer's flush key goes unread.
 * True if an RC endpoint now has that key.
 */
bool node_connect_for_remote_flush(const struct node *node, uct_ep_h *ep,
                                   const struct ep_address *peer);

/* Makes an endpoint on each node and connects the two. */
void node_connect_pair(const struct node nodes[2], uct_ep_h eps[2]);

/* A bcopy call returns a length where the others return UCS_OK. */
static inline ucs_status_t status_of_bcopy(ssize_t packed)
{
    return packed < 0 ? (ucs_status_t)packed : UCS_OK;
}

#endif
