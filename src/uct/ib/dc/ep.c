/* SPDX-License-Identifier: BSD-3-Clause */
/* Each call gives the endpoint as much as it needs for it: nothing, a connection, or a DCI too. */
#include "uct/ib/dc/ep.h"

#include "uct/abi/keys.h"
#include "uct/ib/conn/failure.h"
#include "uct/ib/dc/lend.h"
#include "uct/ib/proto/flush.h"
#include "uct/ib/proto/lifecycle.h"
#include "uct/ib/tag/rendezvous.h"

#include <stdlib.h>

static bool has_conn(const rcx_dc_ep_t *ep)
{
    return ep->conn != &rcx_dc_ep_iface(ep)->nobody;
}

/* Returns its sender: at worst the one of `nobody`, which answers all that needs a DCI. */
static rcx_sender_t *try_to_borrow(rcx_dc_ep_t *ep)
{
    if (rcx_dc_conn_dci(ep->conn) == NULL)
        rcx_dc_borrow(ep);
    if (has_conn(ep))
        rcx_dc_attach(ep);
    return &ep->conn->common.sender;
}

void rcx_dc_ep_borrow(uct_ep_h tl_ep)
{
    try_to_borrow(rcx_dc_ep_of(tl_ep));
}

static ucs_status_t pending_add(uct_ep_h tl_ep, uct_pending_req_t *request, unsigned flags)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);

    (void)flags;
    try_to_borrow(ep);

    rcx_dc_conn_t *conn = rcx_dc_attach(ep);
    return conn != NULL ? rcx_sender_add_pending(&conn->common.sender, request) : UCS_ERR_NO_MEMORY;
}

static void pending_purge(uct_ep_h tl_ep, uct_pending_purge_callback_t purge, void *arg)
{
    rcx_sender_purge_pending(&rcx_dc_ep_of(tl_ep)->conn->common.sender, purge, arg);
}

static bool needs_flush_read(rcx_dc_ep_t *ep, unsigned flags)
{
    return (flags & RCX_FLUSH_FLAG_REMOTE) && ep->flush_key != RCX_NO_KEY &&
           (has_conn(ep) ? ep->conn->common.sender.user.wrote_remotely : ep->wrote_remotely);
}

static ucs_status_t flush(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);

    /* A plain flush only waits, which an untouched DCI can do. */
    if (flags != 0 && has_conn(ep))
        rcx_dc_attach(ep);
    if (needs_flush_read(ep, flags)) {
        try_to_borrow(ep);
        if (!has_conn(ep))
            return UCS_ERR_NO_RESOURCE;
    }
    return rcx_conn_flush(&ep->conn->common, flags, comp);
}

/* As on stock: no list leads to the endpoints that have written, so only their own flush is remote.
 */
static ucs_status_t flush_iface(uct_iface_h iface, unsigned flags, uct_completion_t *comp)
{
    if (!(flags & UCT_FLUSH_FLAG_CANCEL))
        flags &= ~RCX_FLUSH_FLAG_REMOTE;
    return rcx_proto_flush(&rcx_iface_of(iface)->proto, flags, comp);
}

static ucs_status_t fence(uct_ep_h tl_ep, unsigned flags)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);

    (void)flags;
    ep->fence_epoch = rcx_dc_ep_iface(ep)->common.proto.fence_epoch - 1;
    if (has_conn(ep))
        rcx_sender_fence(&ep->conn->common.sender);
    return UCS_OK;
}

void rcx_dc_rewind(rcx_sender_t *sender, uint64_t position)
{
    /* The endpoint has counted the credits of the batch, and only its connection can undo that. */
    rcx_dci_touch(rcx_dci_of(sender->sq));
    rcx_conn_rewind(sender, position);
}

static ucs_status_t check(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp)
{
    return rcx_sender_check(try_to_borrow(rcx_dc_ep_of(tl_ep)), flags, comp);
}

static ucs_status_t cancel_rendezvous(uct_ep_h tl_ep, void *handle)
{
    rcx_rendezvous_cancel(rcx_iface_of(tl_ep->iface)->tags,
                          &rcx_dc_ep_of(tl_ep)->conn->common.tag_peer, (uintptr_t)handle);
    return UCS_OK;
}

/* Without a DCI, the next that it borrows is halted. */
ucs_status_t rcx_dc_ep_invalidate(uct_ep_h tl_ep)
{
    rcx_dc_conn_t *conn = rcx_dc_attach(rcx_dc_ep_of(tl_ep));

    return conn != NULL ? rcx_conn_invalidate(&conn->common) : UCS_ERR_NO_MEMORY;
}

static bool program_waits_on(const rcx_sq_t *sq)
{
    for (const rcx_send_op_t *op = sq->ops; op != NULL; op = op->next) {
        if (op->comp != NULL || op->finish != NULL || op->pool->kind == RCX_POOL_HEAP)
            return true;
    }
    return false;
}

/* As on stock, what has been posted still leaves, unless the adapter must let go of a buffer. */
static void close_conn(rcx_dc_conn_t *conn)
{
    rcx_iface_t *iface = rcx_conn_iface(&conn->common);
    rcx_conn_t *common = &conn->common;

    if (rcx_dc_conn_dci(conn) != NULL)
        rcx_dci_touch(rcx_dc_conn_dci(conn));
    iface->calling_back++;
    rcx_conn_apply(common, RCX_EP_DESTROY);
    rcx_dc_forget_request(conn);
    rcx_dc_retire(conn);
    rcx_conn_stop(common, UCS_ERR_CANCELED);
    rcx_sender_close(&common->sender);
    common->ep = NULL;

    rcx_dci_t *dci = rcx_dc_conn_dci(conn);
    if (dci != NULL) {
        bool halts = program_waits_on(&dci->sq);

        rcx_dc_recall(dci);
        if (halts)
            rcx_conn_halt(common);
        rcx_dc_abandon(dci);
        if (halts)
            rcx_sq_complete_ops(&dci->sq, UINT64_MAX, NULL, UCS_ERR_CANCELED);
        rcx_dc_reclaim(dci);
    }
    rcx_conn_end_requests(common, UCS_ERR_CANCELED);
    iface->calling_back--;
}

static void destroy(uct_ep_h tl_ep)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);

    if (has_conn(ep))
        close_conn(ep->conn);
    __atomic_fetch_sub(&rcx_dc_ep_iface(ep)->endpoints, 1, __ATOMIC_RELAXED);
    free(ep);
}

/* Endpoints without a connection are on no list: as with stock, they are the program's to destroy.
 */
void rcx_dc_destroy_eps(rcx_iface_t *iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);

    rcx_ticker_stop(&dc->ticker);
    while (!rcx_list_is_empty(&dc->conns.used)) {
        rcx_dc_conn_t *conn = ucs_list_head(&dc->conns.used, rcx_dc_conn_t, link);
        uct_ep_h ep = conn->common.ep;

        close_conn(conn);
        free(ep);
    }
}

void rcx_dc_add_ep_ops(uct_iface_ops_t *ops)
{
    ops->iface_flush = flush_iface;
    ops->ep_pending_add = pending_add;
    ops->ep_pending_purge = pending_purge;
    ops->ep_flush = flush;
    ops->ep_fence = fence;
    ops->ep_check = check;
    ops->ep_tag_rndv_cancel = cancel_rendezvous;
    ops->ep_destroy = destroy;
}
