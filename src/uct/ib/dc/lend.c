/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds a DCI for a connection, recalls them, and serves the line. */
#include "uct/ib/dc/lend.h"

#include "uct/ib/dc/dci.h"
#include "uct/ib/dc/failure.h"
#include "uct/ib/proto/control.h"
#include "uct/ib/proto/lifecycle.h"

static bool has_line(const rcx_dci_pool_t *pool)
{
    return !rcx_list_is_empty(&pool->vacant.waiters);
}

/* Else a grant, the scheduler or the end of a callback brings it back to the line. */
static bool lacks_only_a_dci(const rcx_sender_t *sender)
{
    const rcx_pending_t *pending = &sender->pending;

    return sender->status == UCS_OK &&
           (rcx_control_waits(sender) ||
            (pending->first != NULL && !pending->running && rcx_list_is_empty(&pending->link) &&
             rcx_fc_credits(&sender->fc, sender->user.messages) > 0));
}

/* They outlast their DCI, so no error CQE may come to end them. */
static bool has_cancelled_rendezvous(const rcx_dc_conn_t *conn)
{
    return conn->common.tag_peer.rendezvous_sent != 0 &&
           rcx_conn_state(&conn->common) == RCX_EP_CANCELLED;
}

void rcx_dc_abandon(rcx_dci_t *dci)
{
    rcx_dc_conn_t *conn = dci->conn;
    rcx_sender_t *sender = &conn->common.sender;

    rcx_sq_take_over(&dci->sq, NULL);
    rcx_list_leave(&sender->user.in_waiters);
    dci->conn = NULL;
    conn->fast_sq = sender->sq = &conn->pool->vacant;
    conn->common.tag_peer.origin += dci->sq.txwq.head;
    sender->fence.used_end = 0;
}

static void take_back(rcx_dci_t *dci)
{
    rcx_dc_conn_t *conn = dci->conn;

    rcx_sq_stop_gathering(&dci->sq);
    if (conn != NULL) {
        rcx_sender_t *sender = &conn->common.sender;

        rcx_dci_touch(dci);
        if (conn->common.ep != NULL && dci->sq.txwq.head != dci->lent_at && !dci->sq.failed)
            rcx_dc_ep_of(conn->common.ep)->was_acknowledged = true;
        rcx_dc_abandon(dci);
        /* Where the cancel came too late for every request, no error CQE has run the queue. */
        if (rcx_conn_state(&conn->common) == RCX_EP_CANCELLED && sender->pending.first != NULL)
            rcx_pending_retry(&sender->proto->scheduler, &sender->pending);
        if (lacks_only_a_dci(sender) || has_cancelled_rendezvous(conn))
            rcx_sq_wait(sender->sq, &sender->user);
        else
            rcx_dc_release(conn);
    }
    rcx_dci_put_back(dci);
}

static bool can_be_taken(rcx_dci_t *dci)
{
    return !dci->sq.held && rcx_sq_is_drained(&dci->sq);
}

static void join_lent(rcx_dci_t *dci)
{
    ucs_list_insert_after(dci->pool->hand, &dci->link);
    dci->pool->hand = &dci->link;
}

/* One that waits for its turn at the buffers would lose that turn. */
static bool is_idle(rcx_dci_t *dci)
{
    return can_be_taken(dci) && (rcx_list_is_empty(&dci->conn->common.sender.pending.link) ||
                                 dci->pool->count == dci->pool->limit);
}

static void take_back_an_idle_one(rcx_dci_pool_t *pool)
{
    for (ucs_list_link_t *last = pool->hand, *link = last->next;; link = link->next) {
        if (link != &pool->lent && is_idle(rcx_container_of(link, rcx_dci_t, link))) {
            pool->hand = link;
            take_back(rcx_container_of(link, rcx_dci_t, link));
            return;
        }
        if (link == last)
            return;
    }
}

/* Until progress has destroyed them, they hold QPs that a new one may need. */
static bool awaits_spoiled(const rcx_dci_pool_t *pool)
{
    rcx_dc_iface_t *dc = rcx_dci_pool_iface(pool);

    return !dc->is_broken && !rcx_list_is_empty(&dc->spoiled_dcis);
}

static void add_one(rcx_dci_pool_t *pool, rcx_fault_t *fault)
{
    const rcx_iface_t *iface = &rcx_dci_pool_iface(pool)->common;

    if (rcx_monitor_check(&iface->monitor, fault) != UCS_OK ||
        rcx_dci_create(pool, fault) == UCS_OK || pool->count == 0 || awaits_spoiled(pool))
        return;
    ucs_diag("rcx: %s: going on with %u DC initiators: %s", iface->port.name, pool->count,
             fault->text);
    pool->limit = pool->count;
}

/* NULL if all are busy. If the pool is then empty, `fault` says why. */
static rcx_dci_t *find_dci(rcx_dci_pool_t *pool, rcx_fault_t *fault)
{
    if (rcx_list_is_empty(&pool->free))
        take_back_an_idle_one(pool);
    if (rcx_list_is_empty(&pool->free) && pool->count < pool->limit)
        add_one(pool, fault);
    return rcx_list_is_empty(&pool->free) ? NULL : ucs_list_head(&pool->free, rcx_dci_t, link);
}

void rcx_dc_recall(rcx_dci_t *dci)
{
    if (rcx_sq_is_recalled(&dci->sq))
        return;
    rcx_dci_touch(dci);
    rcx_dci_unlink(dci);
    ucs_list_add_tail(&dci->pool->recalled, &dci->link);
    rcx_sq_recall(&dci->sq, dci->lent_at + dci->sq.tx->plan->dc.quota);
}

/* One with an open batch cannot drain, and is looked at again in each progress call. */
static void recall_all(rcx_dci_pool_t *pool)
{
    rcx_dci_t *dci;

    rcx_list_for_each(dci, &pool->lent, link) {
        if (!dci->sq.held)
            rcx_dc_recall(dci);
        else if (has_line(pool))
            rcx_task_add(pool->vacant.tx->slow, RCX_TASK_LEND_QUEUES);
    }
}

/* Settling once in a lap keeps the ring's tally from running over. */
static void make_ready_for_budget(rcx_dci_t *dci)
{
    rcx_sq_settle(&dci->sq);
    rcx_txwq_seek(&dci->sq.txwq, dci->sq.txwq.head);
    rcx_list_join(&dci->sq.tx->budgeted, &dci->sq.in_budgeted);
    rcx_sender_mark_busy(&dci->conn->common.sender);
}

/* A lease starts with every request signalled, so that a short one ends without a further WQE. */
static void lend(rcx_dci_t *dci, rcx_dc_conn_t *conn)
{
    rcx_sender_t *sender = &conn->common.sender;
    rcx_sq_t *sq = &dci->sq;
    const rcx_proto_t *proto = sender->proto;

    rcx_dci_unlink(dci);
    join_lent(dci);
    rcx_list_leave(&sender->user.in_waiters);
    dci->conn = conn;
    dci->lent_at = sq->txwq.head;
    sender->sq = sq;
    conn->common.tag_peer.origin -= sq->txwq.head;
    rcx_sq_take_over(sq, &sender->user);
    sq->wqe_flags = RCX_WQE_SIGNALLED;
    if (has_line(conn->pool))
        rcx_dc_recall(dci);
    if (rcx_conn_state(&conn->common) == RCX_EP_INVALIDATED)
        rcx_conn_halt(&conn->common);
    if (rcx_dci_pool_index(conn->pool) & RCX_POOL_HAS_OTHER_FORMAT)
        return;

    conn->fast_sq = sq;
    rcx_fence_catch_up(&sender->fence, proto->fence_epoch);
    if (sq->tx->starved || sender->batch.state != RCX_BATCH_NONE)
        return;
    make_ready_for_budget(dci);
    rcx_dci_open_budget(dci, rcx_fc_plain_messages(&sender->fc, &proto->fc, sender->user.messages),
                        sender->fence.due);
    sq->budget.messages = rcx_min(sq->budget.messages, sq->quota_end);
    sq->budget.accesses = rcx_min(sq->budget.accesses, sq->quota_end);
}

rcx_dci_t *rcx_dc_borrow(rcx_dc_ep_t *ep)
{
    rcx_dc_iface_t *dc = rcx_dc_ep_iface(ep);
    rcx_dci_pool_t *pool = &dc->pools[ep->pool];
    bool had_none = ep->conn == &dc->nobody;
    const rcx_sender_t *sender = &ep->conn->common.sender;
    rcx_fault_t fault;

    if (has_line(pool) || sender->status != UCS_OK || rcx_pending_bars_sends(&sender->pending))
        return NULL;

    rcx_dci_t *dci = had_none ? rcx_dc_next_to_pass_on(pool) : NULL;
    if (dci != NULL && !dci->sq.defers_doorbell && !dc->common.tx.starved) {
        make_ready_for_budget(dci);
        rcx_dc_pass_on(pool, dci, ep, rcx_av_is_long(ep->av));
        return dci;
    }

    dci = find_dci(pool, &fault);
    if (dci == NULL && pool->count != 0) {
        recall_all(pool);
        return NULL;
    }

    rcx_dc_conn_t *conn = rcx_dc_attach(ep);
    if (conn == NULL)
        return NULL;
    if (dci == NULL) {
        /* Progress tries once more, and then fails it: a post calls no handler. */
        conn->needs_verdict = true;
        rcx_sq_wait(&pool->vacant, &conn->common.sender.user);
        return NULL;
    }
    lend(dci, conn);
    dci->untouched =
        had_none && conn->fast_sq == &dci->sq && !dc->common.tx.observed && !has_line(pool);
    return dci;
}

/* No CQE would bring it back. */
static void take_back_if_drained(rcx_dci_t *dci)
{
    if (!rcx_sq_is_recalled(&dci->sq))
        return;
    if (dci->sq.failed && rcx_txwq_is_idle(&dci->sq.txwq) && dci->conn == NULL)
        rcx_sq_complete_ops(&dci->sq, UINT64_MAX, NULL, UCS_ERR_CANCELED);
    if (can_be_taken(dci)) {
        take_back(dci);
    } else if (rcx_sq_is_drained(&dci->sq) || (dci->sq.held && !dci->sq.failed)) {
        /* Its batch may yet be taken back. */
        rcx_sq_end_recall(&dci->sq);
        rcx_dci_unlink(dci);
        join_lent(dci);
    }
}

static unsigned serve_line(rcx_dci_pool_t *pool)
{
    unsigned served = 0;
    rcx_fault_t fault;

    while (has_line(pool)) {
        rcx_sender_t *sender = ucs_list_head(&pool->vacant.waiters, rcx_sender_t, user.in_waiters);
        rcx_dc_conn_t *conn = rcx_dc_conn_of(sender);
        bool wants = lacks_only_a_dci(sender);
        rcx_dci_t *dci = wants || conn->needs_verdict ? find_dci(pool, &fault) : NULL;

        if (wants && dci == NULL && pool->count != 0) {
            recall_all(pool);
            break;
        }
        if (pool->count == 0 && awaits_spoiled(pool))
            break;
        rcx_list_leave(&sender->user.in_waiters);
        if (pool->count == 0 && (wants || conn->needs_verdict)) {
            rcx_dc_fail_for(conn, &fault);
            served++;
        } else if (wants) {
            lend(dci, conn);
            rcx_sender_resume(&sender->user);
            take_back_if_drained(dci);
            served++;
        } else if (has_cancelled_rendezvous(conn)) {
            rcx_conn_fail(&conn->common, (rcx_symptom_t){.status = UCS_ERR_CANCELED});
            served++;
        } else {
            conn->needs_verdict = false;
            rcx_dc_release(conn);
        }
    }
    return served;
}

void rcx_dc_dci_advanced(rcx_sq_t *sq)
{
    rcx_dci_t *dci = rcx_dci_of(sq);

    take_back_if_drained(dci);
    if (!rcx_sq_is_recalled(sq))
        serve_line(dci->pool);
}

unsigned rcx_dc_serve_lines(rcx_iface_t *iface)
{
    rcx_dc_iface_t *dc = rcx_dc_iface_of(iface);
    unsigned served = 0;

    rcx_task_drop(&iface->slow, RCX_TASK_LEND_QUEUES);
    iface->calling_back++;
    for (unsigned i = 0; i < dc->pool_count; i++)
        served += serve_line(&dc->pools[i]);
    iface->calling_back--;
    return served;
}

void rcx_dc_reclaim(rcx_dci_t *dci)
{
    take_back_if_drained(dci);
    if (has_line(dci->pool))
        rcx_task_add(dci->sq.tx->slow, RCX_TASK_LEND_QUEUES);
}

void rcx_dc_stop_lending(rcx_dc_iface_t *dc)
{
    rcx_dci_t *dci;

    dc->is_broken = true;
    for (rcx_dci_pool_t *pool = dc->pools; pool != dc->pools + dc->pool_count; pool++) {
        rcx_list_for_each(dci, &pool->free, link)
            rcx_dci_put_back(dci);
        rcx_list_for_each(dci, &pool->recalled, link)
            rcx_sq_note_failure(&dci->sq);
        rcx_list_for_each(dci, &pool->lent, link) {
            rcx_sq_note_failure(&dci->sq);
            rcx_dc_recall(dci);
        }
    }
}

void rcx_dc_take_all_back(rcx_dc_iface_t *dc)
{
    for (rcx_dci_pool_t *pool = dc->pools; pool != dc->pools + dc->pool_count; pool++) {
        while (!rcx_list_is_empty(&pool->recalled))
            take_back(ucs_list_head(&pool->recalled, rcx_dci_t, link));
    }
    rcx_task_add(&dc->common.slow, RCX_TASK_LEND_QUEUES);
}
