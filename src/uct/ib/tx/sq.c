/* SPDX-License-Identifier: BSD-3-Clause */
/* A send queue's start and end, its waiters, and what is done to all the queues of an interface. */
#include "uct/ib/tx/sq.h"

#include "uct/ib/tx/slow_path.h"

static void clear(rcx_sq_t *sq, rcx_tx_t *tx)
{
    uint32_t interval = rcx_min(tx->signal_interval, RCX_RESERVED_SIGNAL_INTERVAL);

    *sq = (rcx_sq_t){
        .ops_end = &sq->ops,
        .wake_at = UINT64_MAX,
        .signals.next = interval > 1 ? interval : 0,
        .format = tx->format,
        .tx = tx,
        .quota_end = UINT64_MAX,
    };
    ucs_list_head_init(&sq->waiters);
    ucs_list_head_init(&sq->in_budgeted);
    ucs_list_head_init(&sq->in_unsignalled);
}

ucs_status_t rcx_sq_init(rcx_sq_t *sq, rcx_tx_t *tx, rcx_fault_t *fault)
{
    clear(sq, tx);
    return rcx_tx_reserve_cq(tx, &sq->reservation.cq, fault);
}

void rcx_sq_init_vacant(rcx_sq_t *sq, rcx_tx_t *tx)
{
    clear(sq, tx);
    sq->held = sq->vacant = true;
}

/* A queue that was never used may be cleaned up beside progress, so it touches nothing shared. */
void rcx_sq_cleanup(rcx_sq_t *sq)
{
    if (sq->reservation.cq == NULL)
        return;
    rcx_list_leave(&sq->in_budgeted);
    rcx_list_leave(&sq->in_unsignalled);
    sq->reservation.cq->free_reservations++;
    if (sq->reservation.borrowed != 0)
        sq->reservation.cq->spare += sq->reservation.borrowed;
}

void rcx_sq_user_init(rcx_sq_user_t *user)
{
    *user = (rcx_sq_user_t){0};
    ucs_list_head_init(&user->in_waiters);
}

void rcx_sq_forget_user(rcx_sq_t *sq, rcx_sq_user_t *user)
{
    if (sq->user == user)
        rcx_sq_take_over(sq, NULL);
    rcx_list_leave(&user->in_waiters);
}

bool rcx_sq_has_room(rcx_sq_t *sq)
{
    uint64_t needed = sq->txwq.head + sq->tx->format.max_bbs;

    sq->reservation.end = rcx_max(sq->reservation.end, needed);
    return rcx_sq_cover_reservation(sq) >= needed;
}

bool rcx_sq_would_take_list(rcx_sq_t *sq, size_t bbs)
{
    const rcx_send_cq_t *cq = sq->reservation.cq;
    uint64_t entries = cq->reservation + sq->reservation.borrowed + cq->spare;

    return sq->txwq.head + bbs - rcx_txwq_tail(&sq->txwq) <=
           rcx_min(entries, sq->tx->max_in_flight);
}

void rcx_sq_reserve_for_list(rcx_sq_t *sq, size_t bbs)
{
    uint64_t end = sq->txwq.head + bbs;

    sq->reservation.end = rcx_max(sq->reservation.end, end);
    sq->quota_end = rcx_max(sq->quota_end, end);
    rcx_sq_cover_reservation(sq);
}

/* A user that must wait again goes behind those that have had no turn. */
static RCX_NOINLINE void resume_waiters(rcx_sq_t *sq)
{
    UCS_LIST_HEAD(turns);

    rcx_list_move_all(&turns, &sq->waiters);
    while (!ucs_list_is_empty(&turns) && rcx_sq_has_room(sq))
        sq->tx->calls->resume(rcx_list_take_first(&turns, rcx_sq_user_t, in_waiters));
    rcx_list_move_all(&turns, &sq->waiters);
    rcx_list_move_all(&sq->waiters, &turns);
}

/* Where each completion frees one entry, waiters that were resumed at once would each ring. */
static bool waits_for_more_room(rcx_sq_t *sq)
{
    return sq->tx->gatherer.queues != NULL && rcx_sq_expects_cqe(sq) &&
           !rcx_sq_would_take_list(sq, (sq->txwq.head - rcx_txwq_tail(&sq->txwq)) / 4);
}

void rcx_sq_wake(rcx_sq_t *sq)
{
    if (!ucs_list_is_empty(&sq->waiters) && !waits_for_more_room(sq))
        resume_waiters(sq);
    rcx_sq_cover_reservation(sq);
    rcx_sq_set_wake_up_point(sq);
    if (rcx_sq_is_recalled(sq))
        sq->tx->calls->advanced(sq);
}

void rcx_sq_recall(rcx_sq_t *sq, uint64_t position)
{
    if (!sq->failed)
        rcx_sq_signal_newest(sq);
    rcx_sq_stop_gathering(sq);
    rcx_sq_revoke_budget(sq);
    sq->wqe_flags = RCX_WQE_SIGNALLED;
    sq->quota_end = rcx_max(position, sq->txwq.head) + sq->format.max_bbs - 1;
    sq->wake_at = 0;
}

static bool newest_is_signalled(const rcx_sq_t *sq)
{
    uint64_t signalled = sq->signals.newest;

    return sq->txwq.head - signalled <= sq->tx->format.max_bbs &&
           rcx_txwq_end_of(&sq->txwq, signalled) == sq->txwq.head &&
           (rcx_txwq_at(&sq->txwq, signalled)->ctrl.flags & RCX_WQE_SIGNALLED);
}

bool rcx_sq_signal_newest(rcx_sq_t *sq)
{
    bool is_busy = !rcx_txwq_is_idle(&sq->txwq);

    if (is_busy && !newest_is_signalled(sq))
        rcx_sq_post_nop(sq);
    rcx_sq_stop_gathering(sq);
    return is_busy;
}

void rcx_sq_post_nop(rcx_sq_t *sq)
{
    /* The fence keeps its CQE behind the responses to earlier reads. */
    const rcx_ctrl_t nop = {.opcode = MLX5_OPCODE_NOP,
                            .flags = RCX_WQE_SIGNALLED | MLX5_WQE_CTRL_FENCE};
    rcx_budget_t budget = sq->budget;

    rcx_sq_stop(sq);
    rcx_wqe_t *wqe = rcx_sq_reserve(sq, 1);
    if (wqe == NULL)
        return;
    rcx_wqe_set_ctrl(wqe, sq->txwq.qpn_word, sq->txwq.head, 1, nop);
    rcx_sq_commit(sq, RCX_KIND_CONTROL, wqe, 1);

    /* What the user was allowed before, it still is. */
    if (budget.messages != 0 || budget.accesses != 0)
        rcx_sq_grant_budget(sq, rcx_max(budget.messages, sq->txwq.head) - sq->txwq.head,
                            budget.accesses != 0);
}

static void forget_ops_from(rcx_sq_t *sq, uint64_t position)
{
    rcx_send_op_t **link = &sq->ops;

    while (*link != NULL && (*link)->position < position)
        link = &(*link)->next;
    for (rcx_send_op_t *op; (op = *link) != NULL;) {
        *link = op->next;
        op->comp = NULL;
        rcx_send_op_complete(op, NULL, UCS_ERR_CANCELED);
    }
    sq->ops_end = link;
}

void rcx_sq_rewind(rcx_sq_t *sq)
{
    uint64_t head = sq->before_hold.head;

    rcx_sq_stop(sq);
    for (uint64_t at = head; at != sq->txwq.head; at = rcx_txwq_end_of(&sq->txwq, at))
        sq->tx->counters.posted -= rcx_txwq_at(&sq->txwq, at)->ctrl.opcode != MLX5_OPCODE_NOP;
    /* The fence that rcx_sq_follow has set goes with it, and is owed again. */
    if (sq->shared && head != sq->txwq.head &&
        (rcx_txwq_at(&sq->txwq, head)->ctrl.flags & RCX_WQE_FENCE))
        sq->last_poster = NULL;
    sq->fetches_end = rcx_min(sq->fetches_end, head);
    forget_ops_from(sq, head);
    rcx_txwq_seek(&sq->txwq, head);
    sq->settled = head;
    sq->user->messages = sq->before_hold.messages;
    sq->signals = sq->before_hold.signals;
    sq->wake_at = 0;
    rcx_sq_release(sq);
}

void rcx_tx_revoke_budgets(rcx_tx_t *tx)
{
    while (!ucs_list_is_empty(&tx->budgeted))
        rcx_sq_stop(rcx_list_take_first(&tx->budgeted, rcx_sq_t, in_budgeted));
}

/* A queue with a held doorbell gets its signal when that is released. */
void rcx_tx_starve(rcx_tx_t *tx)
{
    tx->starved = true;
    rcx_tx_revoke_budgets(tx);
    while (!ucs_list_is_empty(&tx->unsignalled)) {
        rcx_sq_t *sq = ucs_list_head(&tx->unsignalled, rcx_sq_t, in_unsignalled);

        if (sq->ops != NULL && !sq->held)
            rcx_sq_signal_newest(sq);
        rcx_list_leave(&sq->in_unsignalled);
    }
}

ucs_status_t rcx_tx_refill(rcx_tx_t *tx, rcx_pool_t *pool)
{
    rcx_fault_t fault;

    if (rcx_pool_refill(pool))
        return UCS_OK;
    if (pool->size != 0) {
        rcx_tx_starve(tx);
        return UCS_ERR_NO_RESOURCE;
    }

    /* A pool that never had a buffer gives nothing to wait for. */
    pool->dry = false;
    rcx_tx_fail_buffers(tx, &fault);
    ucs_error("rcx: %s: %s", rcx_tx_name(tx), fault.text);
    return UCS_ERR_NO_MEMORY;
}

uint64_t rcx_tx_posted(rcx_tx_t *tx)
{
    rcx_sq_t *sq;

    rcx_list_for_each(sq, &tx->budgeted, in_budgeted)
        rcx_sq_settle(sq);
    return tx->counters.posted;
}
