/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the connections of an interface: those in use, spare ones, and retired ones. */
#include "uct/ib/dc/conn.h"

#include "uct/abi/heap.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/proto/lifecycle.h"

#include <stdlib.h>

enum {
    ALWAYS_KEPT = 128
};

static void init(rcx_dc_iface_t *dc, rcx_dc_conn_t *conn, unsigned pool)
{
    rcx_sender_t *sender = &conn->common.sender;

    conn->av.key = htobe64(RCX_DC_KEY);
    conn->pool = &dc->pools[pool];
    conn->fast_sq = &conn->pool->vacant;
    conn->common.tag_peer = (rcx_tag_peer_t){.sender = sender};
    conn->common.ep = NULL;
    conn->common.state = RCX_EP_CONNECTED;
    conn->common.error = UCS_OK;
    conn->common.has_failed = false;
    conn->needs_verdict = false;
    conn->request.number = 0;
    ucs_list_head_init(&conn->request.link);
    rcx_sender_init(sender, &dc->common.proto, &conn->pool->vacant);
    sender->status = UCS_OK;
    sender->peer.prefix = (const rcx_segment_t *)&conn->av;
    sender->peer.kind = RCX_PEER_STOCK; /* DC has no notifying puts */
}

void rcx_dc_conns_init(rcx_dc_iface_t *dc)
{
    ucs_list_head_init(&dc->conns.used);
    ucs_list_head_init(&dc->conns.spare);
    ucs_list_head_init(&dc->conns.retired);
    init(dc, &dc->nobody, 0);
}

static void count(rcx_dc_iface_t *dc, int change)
{
    __atomic_store_n(&dc->conns.count, dc->conns.count + change, __ATOMIC_RELAXED);
}

static void free_a_spare(rcx_dc_iface_t *dc)
{
    rcx_dc_conn_t *conn = rcx_list_take_first(&dc->conns.spare, rcx_dc_conn_t, link);

    pthread_mutex_lock(&dc->lock);
    ucs_list_del(&conn->in_all);
    pthread_mutex_unlock(&dc->lock);
    free(conn);
    count(dc, -1);
}

void rcx_dc_conns_cleanup(rcx_dc_iface_t *dc)
{
    rcx_list_move_all(&dc->conns.spare, &dc->conns.retired);
    while (!rcx_list_is_empty(&dc->conns.spare))
        free_a_spare(dc);
}

static RCX_COLD bool add_a_spare(rcx_dc_iface_t *dc)
{
    rcx_dc_conn_t *conn = rcx_allocate_cache_lines(sizeof(*conn));
    rcx_fault_t fault;

    if (conn == NULL) {
        rcx_fail_allocation(&fault, "the state of a DC endpoint", sizeof(*conn));
        ucs_error("rcx: %s: %s", dc->common.port.name, fault.text);
        return false;
    }
    conn->common.motion = (rcx_motion_t){0};
    init(dc, conn, 0);
    pthread_mutex_lock(&dc->lock);
    ucs_list_add_tail(&dc->all_conns, &conn->in_all);
    pthread_mutex_unlock(&dc->lock);
    ucs_list_add_head(&dc->conns.spare, &conn->link);
    count(dc, 1);
    return true;
}

static rcx_dc_conn_t *take(rcx_dc_iface_t *dc, unsigned pool)
{
    if (rcx_list_is_empty(&dc->conns.spare) && !add_a_spare(dc))
        return NULL;

    rcx_dc_conn_t *conn = rcx_list_take_first(&dc->conns.spare, rcx_dc_conn_t, link);
    ucs_list_add_tail(&dc->conns.used, &conn->link);
    init(dc, conn, pool);
    return conn;
}

static void load(const rcx_dc_iface_t *dc, rcx_sender_t *sender, const rcx_dc_ep_t *ep)
{
    uint64_t epoch = dc->common.proto.fence_epoch;

    sender->peer.flush_key = ep->flush_key;
    sender->fc.limit = sender->user.messages + ep->credits + dc->credits.kept_back;
    sender->fence = (rcx_fence_t){.epoch = epoch, .due = ep->fence_epoch != (uint32_t)epoch};
    sender->user.wrote_remotely = ep->wrote_remotely;
}

static void unload(const rcx_dc_iface_t *dc, const rcx_sender_t *sender, rcx_dc_ep_t *ep)
{
    ep->credits = sender->fc.limit - sender->user.messages - dc->credits.kept_back;
    ep->fence_epoch = sender->fence.epoch - sender->fence.due;
    ep->wrote_remotely = sender->user.wrote_remotely;
}

void rcx_dci_touch(rcx_dci_t *dci)
{
    if (!dci->untouched)
        return;
    dci->untouched = false;
    rcx_sq_settle(&dci->sq);
    load(rcx_dc_conn_iface(dci->conn), &dci->conn->common.sender,
         rcx_dc_ep_of(dci->conn->common.ep));
}

rcx_dc_conn_t *rcx_dc_attach(rcx_dc_ep_t *ep)
{
    rcx_dc_iface_t *dc = rcx_dc_ep_iface(ep);
    rcx_dc_conn_t *conn = ep->conn;

    if (conn == &dc->nobody) {
        conn = take(dc, ep->pool);
        if (conn != NULL) {
            rcx_dc_bind(conn, ep, rcx_av_is_long(ep->av));
            load(dc, &conn->common.sender, ep);
        }
    } else if (rcx_dc_conn_dci(conn) != NULL) {
        rcx_dci_touch(rcx_dc_conn_dci(conn));
    }
    return conn;
}

rcx_dc_conn_t *rcx_dc_conn_for_grant(rcx_dc_iface_t *dc, const rcx_dc_route_t *route)
{
    rcx_dc_conn_t *conn = take(dc, rcx_dc_pool_for_format(dc, route->local));

    if (conn == NULL)
        return NULL;
    conn->av.local = route->local;
    conn->av.global = route->global;
    /* A peer that asks for credits and exits must neither raise an error nor hold up a flush. */
    conn->common.state = RCX_EP_CANCELLED;
    conn->common.sender.is_busy = true;
    return conn;
}

static bool holds_nothing(const rcx_dc_conn_t *conn)
{
    const rcx_sender_t *sender = &conn->common.sender;

    if (!sender->sq->vacant || rcx_control_waits(sender))
        return false;
    return conn->common.ep == NULL ||
           (rcx_conn_state(&conn->common) == RCX_EP_CONNECTED && sender->pending.first == NULL &&
            !sender->pending.running && sender->batch.state == RCX_BATCH_NONE &&
            !conn->needs_verdict && conn->request.number == 0 &&
            conn->common.tag_peer.rendezvous_sent == 0);
}

void rcx_dc_release(rcx_dc_conn_t *conn)
{
    rcx_dc_iface_t *dc = rcx_dc_conn_iface(conn);
    rcx_sender_t *sender = &conn->common.sender;
    rcx_dc_ep_t *ep = rcx_dc_ep_of(conn->common.ep);

    if (!holds_nothing(conn))
        return;
    if (ep != NULL) {
        unload(dc, sender, ep);
        ep->conn = &dc->nobody;
        conn->common.ep = NULL;
    }
    ucs_list_del(&sender->link);
    ucs_list_del(&sender->pending.link);
    ucs_list_del(&sender->user.in_waiters);
    ucs_list_del(&conn->link);
    ucs_list_add_head(&dc->conns.spare, &conn->link);
}

void rcx_dc_retire(rcx_dc_conn_t *conn)
{
    rcx_dc_iface_t *dc = rcx_dc_conn_iface(conn);

    ucs_list_del(&conn->link);
    ucs_list_add_tail(&dc->conns.retired, &conn->link);
    rcx_task_add(&dc->common.slow, RCX_TASK_RETIRED_EPS);
}

bool rcx_dc_reap_conns(rcx_dc_iface_t *dc)
{
    rcx_dc_conn_t *conn;

    rcx_list_for_each(conn, &dc->conns.retired, link) {
        if (!conn->common.sender.pending.running) {
            ucs_list_del(&conn->link);
            ucs_list_add_head(&dc->conns.spare, &conn->link);
        }
    }
    return rcx_list_is_empty(&dc->conns.retired);
}

bool rcx_dc_has_many_conns(const rcx_dc_iface_t *dc)
{
    return __atomic_load_n(&dc->conns.count, __ATOMIC_RELAXED) > ALWAYS_KEPT;
}

/* Half at a time, so that a program that needs them again soon still finds some. */
void rcx_dc_trim_conns(rcx_dc_iface_t *dc)
{
    rcx_dc_conn_t *conn;

    rcx_list_for_each(conn, &dc->conns.used, link)
        rcx_dc_release(conn);
    for (size_t left = (ucs_list_length(&dc->conns.spare) + 1) / 2;
         left != 0 && rcx_dc_has_many_conns(dc); left--)
        free_a_spare(dc);
}
