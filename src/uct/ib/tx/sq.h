/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A send queue: a ring, its share of a CQ, its signalling and the requests in flight.
 *
 * One user or many may post on it. The one that took the slow path last holds the budget.
 * A transport may also lend it to one user after another, and recall it in between.
 */
#ifndef RCX_TX_SQ_H
#define RCX_TX_SQ_H

#include "uct/ib/base/list.h"
#include "uct/ib/tx/tx.h"

/*
 * A request that ends by this ring position needs nothing but to be written and rung. It stands for
 * ring space, the ring's end, CQ entries and signalling, and for whatever else the user has taken
 * into account. Setting it to zero sends the next post down the slow path.
 */
typedef struct {
    uint64_t messages; /* requests that cost a credit */
    uint64_t accesses; /* requests that obey a fence */
} rcx_budget_t;

/* The queue keeps these accounts for each user. Both lag until it is settled. */
struct rcx_sq_user {
    uint64_t messages;   /* how many credits it has ever spent */
    bool wrote_remotely; /* or may have; the user clears it */
    ucs_list_link_t in_waiters;
};

/* What posts change, beside the ring's head and the ops. */
typedef struct {
    uint64_t newest; /* where the newest signalled WQE starts; on a lent queue, or a later one */
    uint64_t next;   /* the first WQE to reach past this is signalled */
} rcx_signals_t;

struct rcx_sq {
    /* All that a short post touches comes first. */
    rcx_budget_t budget;
    rcx_txwq_t txwq;

    rcx_budget_t held_budget; /* in its place while the doorbell is deferred */
    uint64_t held_last;       /* where the newest WQE behind the held doorbell starts */
    rcx_send_op_t *ops, **ops_end;
    uint64_t wake_at; /* a completion from this position on calls rcx_sq_wake */
    rcx_signals_t signals;
    uint8_t wqe_flags; /* RCX_WQE_SIGNALLED while every request of a lent queue is, else 0 */
    rcx_wqe_format_t format;
    rcx_sq_user_t *user;
    uint64_t settled; /* up to here, posts are in the accounts; the rest are in the ring's tally */
    rcx_tx_t *tx;
    uint64_t quota_end; /* where a recalled queue's room ends; else UINT64_MAX */

    struct {
        rcx_send_cq_t *cq;
        uint64_t end;     /* up to here, the ring has CQ entries or has asked for them */
        int32_t borrowed; /* beyond the reserved ones */
    } reservation;

    union {
        struct {
            bool held;         /* by a batch */
            uint8_t gathering; /* its place among the gatherer's queues, from 1; else 0 */
        };
        uint16_t defers_doorbell; /* tests both at once */
    };
    bool vacant;
    bool shared; /* so the requests in flight may go to any peer */
    bool failed; /* once its requests have been ended, later CQEs concern nobody */
    struct {
        uint64_t head, messages;
        rcx_signals_t signals;
    } before_hold;

    /* Of a shared queue. */
    const rcx_sq_user_t *last_poster;
    uint64_t fetches_end; /* no read or atomic starts here or later */

    ucs_list_link_t waiters, in_budgeted, in_unsignalled;
};

/* The tally's low half counts WQEBBs that start no WQE; the high, requests that cost no credit. */
enum {
    RCX_TALLY_UNCHARGED = 1 << 16
};

/* The ring is still to be initialised, by whoever makes the QP on `reservation.cq`. */
ucs_status_t rcx_sq_init(rcx_sq_t *sq, rcx_tx_t *tx, rcx_fault_t *fault);
/* Also after rcx_sq_init has failed. */
void rcx_sq_cleanup(rcx_sq_t *sq);

/*
 * What a user has while no queue is lent to it. It is idle and has no ring, and nobody ever
 * releases its doorbell. Its waiters are the line for a real queue.
 */
void rcx_sq_init_vacant(rcx_sq_t *sq, rcx_tx_t *tx);

/* For a queue that several users will post on. */
RCX_INLINE void rcx_sq_share(rcx_sq_t *sq)
{
    sq->shared = true;
}

void rcx_sq_user_init(rcx_sq_user_t *user);
/* For a user that goes away. */
void rcx_sq_forget_user(rcx_sq_t *sq, rcx_sq_user_t *user);

RCX_INLINE void rcx_sq_revoke_budget(rcx_sq_t *sq)
{
    sq->budget = sq->held_budget = (rcx_budget_t){0, 0};
}

/* Brings the posts that the budget let through into the accounts. */
RCX_INLINE void rcx_sq_settle(rcx_sq_t *sq)
{
    uint32_t tally = sq->txwq.tally;
    uint64_t requests = sq->txwq.head - sq->settled - tally % RCX_TALLY_UNCHARGED;

    if (requests == 0)
        return;
    sq->tx->counters.posted += requests;
    sq->user->messages += requests - tally / RCX_TALLY_UNCHARGED;
    sq->user->wrote_remotely |= tally >= RCX_TALLY_UNCHARGED;
    sq->txwq.tally = 0;
    sq->settled = sq->txwq.head;
}

RCX_INLINE bool rcx_sq_is_held_by_other(const rcx_sq_t *sq, const rcx_sq_user_t *user)
{
    return sq->held && sq->user != user;
}

/* Revokes the budget, and settles what was posted under it. */
RCX_INLINE void rcx_sq_stop(rcx_sq_t *sq)
{
    rcx_sq_revoke_budget(sq);
    rcx_sq_settle(sq);
}

/* The slow path starts here. The doorbell must not be held by another user. */
RCX_INLINE void rcx_sq_take_over(rcx_sq_t *sq, rcx_sq_user_t *user)
{
    rcx_sq_stop(sq);
    sq->user = user;
}

RCX_INLINE bool rcx_sq_may_be_fetching(const rcx_sq_t *sq)
{
    return sq->fetches_end > sq->txwq.reported;
}

/*
 * For a WQE of the user who has taken over. A read may fail when it is repeated, long after it was
 * first served. Whatever another user posts waits for reads, and so is then known not to have left.
 */
RCX_INLINE void rcx_sq_follow(rcx_sq_t *sq, rcx_wqe_t *wqe)
{
    if (rcx_likely(!sq->shared))
        return;
    if (sq->last_poster != sq->user && rcx_sq_may_be_fetching(sq))
        wqe->ctrl.flags |= RCX_WQE_FENCE;
    sq->last_poster = sq->user;
    /* The opcodes of atomics follow that of a read. */
    if (wqe->ctrl.opcode >= MLX5_OPCODE_RDMA_READ)
        sq->fetches_end = sq->txwq.head + 1;
}

/* Passes what is left of the budget to another user, who may post so many messages. */
RCX_INLINE void rcx_sq_hand_over(rcx_sq_t *sq, rcx_sq_user_t *user, uint64_t messages)
{
    rcx_sq_settle(sq);
    sq->last_poster = sq->user = user;
    sq->budget.messages = rcx_min(sq->budget.accesses, sq->txwq.head + messages);
}

/* Whether the largest request would fit. */
bool rcx_sq_has_room(rcx_sq_t *sq);

/* Whether a list of requests would; if so, the second makes room. A list may overrun a quota. */
bool rcx_sq_would_take_list(rcx_sq_t *sq, size_t bbs);
void rcx_sq_reserve_for_list(rcx_sq_t *sq, size_t bbs);

RCX_INLINE bool rcx_sq_expects_cqe(const rcx_sq_t *sq)
{
    uint64_t newest = sq->signals.newest;

    return sq->txwq.reported <= newest && newest < sq->txwq.head &&
           (rcx_txwq_at(&sq->txwq, newest)->ctrl.flags & RCX_WQE_SIGNALLED);
}

/* Ends a queue's gathering, and rings for all up to the WQE that starts at `last`. */
void rcx_sq_ring_gathered(rcx_sq_t *sq, uint64_t last);

RCX_INLINE void rcx_sq_stop_gathering(rcx_sq_t *sq)
{
    if (rcx_unlikely(sq->gathering != 0))
        rcx_sq_ring_gathered(sq, sq->held_last);
}

/* Has the user resumed by the next completion that leaves room. Users are served in turn. */
RCX_INLINE void rcx_sq_wait(rcx_sq_t *sq, rcx_sq_user_t *user)
{
    rcx_list_join(&sq->waiters, &user->in_waiters);
    sq->wake_at = 0;
    if (sq->vacant)
        rcx_task_add(sq->tx->slow, RCX_TASK_LEND_QUEUES);
}

void rcx_sq_wake(rcx_sq_t *sq);

/*
 * Lets no request start from this position on, and has the queue drain by itself, with a call of
 * `advanced` for each CQE. The doorbell must not be held.
 */
void rcx_sq_recall(rcx_sq_t *sq, uint64_t position);

RCX_INLINE bool rcx_sq_is_recalled(const rcx_sq_t *sq)
{
    return sq->quota_end != UINT64_MAX;
}

RCX_INLINE void rcx_sq_end_recall(rcx_sq_t *sq)
{
    sq->quota_end = UINT64_MAX;
}

/* Whether all that was posted has completed, and its ops too. */
RCX_INLINE bool rcx_sq_is_drained(rcx_sq_t *sq)
{
    return sq->ops == NULL && rcx_txwq_is_idle(&sq->txwq);
}

/* Signalled. In a full ring it posts nothing, since the newest request is signalled then. */
void rcx_sq_post_nop(rcx_sq_t *sq);

/* Makes sure that a CQE will come for the newest request. False if the ring is idle. */
bool rcx_sq_signal_newest(rcx_sq_t *sq);

/* Whether the adapter has finished with the ring, and so will not look at it before a doorbell. */
RCX_INLINE bool rcx_sq_is_quiet(const rcx_sq_t *sq)
{
    return sq->txwq.reported == sq->txwq.head;
}

/* Completions are in order, so the ops of a queue form a list. */
RCX_INLINE void rcx_sq_track(rcx_sq_t *sq, rcx_send_op_t *op, uint64_t position)
{
    op->position = position;
    op->next = NULL;
    *sq->ops_end = op;
    sq->ops_end = &op->next;
}

RCX_INLINE bool rcx_send_op_is_plain(const rcx_send_op_t *op)
{
    return ((uintptr_t)op->comp | (uintptr_t)op->finish) == 0;
}

/* Frees `op` and the plain ones after it that are done. Returns the first that it has left. */
RCX_INLINE rcx_send_op_t *rcx_free_plain_ops(rcx_send_op_t *op, uint64_t through)
{
    do {
        rcx_send_op_t *next = op->next;

        rcx_send_op_free(op);
        op = next;
    } while (op != NULL && op->position <= through && rcx_send_op_is_plain(op));
    return op;
}

RCX_INLINE void rcx_sq_complete_ops(rcx_sq_t *sq, uint64_t through, rcx_cqe_t *cqe,
                                    ucs_status_t status)
{
    for (rcx_send_op_t *op; (op = sq->ops) != NULL && op->position <= through;) {
        bool is_plain = op->comp == NULL && op->finish == NULL;

        sq->ops = is_plain ? rcx_free_plain_ops(op, through) : op->next;
        if (sq->ops == NULL) {
            rcx_sq_t *same = sq;

            __asm__ volatile("" : "+r"(same)); /* or the loop keeps this address in a register */
            same->ops_end = &same->ops;
        }
        if (!is_plain)
            rcx_send_op_complete(op, cqe, status);
    }
}

RCX_INLINE void rcx_sq_note_failure(rcx_sq_t *sq)
{
    sq->failed = true;
}

/*
 * Holds back the doorbell of a queue that does not gather. No other user may post until it is
 * released or the queue rewound.
 */
RCX_INLINE void rcx_sq_hold(rcx_sq_t *sq, rcx_sq_user_t *user)
{
    if (rcx_unlikely(sq->user != user))
        rcx_sq_take_over(sq, user);
    rcx_sq_settle(sq);
    sq->held = true;
    sq->before_hold.head = sq->txwq.head;
    sq->before_hold.messages = user->messages;
    sq->before_hold.signals = sq->signals;
    sq->held_budget = sq->budget;
    sq->budget = (rcx_budget_t){0, 0};
}

/* Behind a held doorbell: takes in so many requests that cost no credit, written up to `end`. */
RCX_INLINE void rcx_sq_take_in(rcx_sq_t *sq, uint64_t end, size_t requests)
{
    sq->fetches_end = sq->settled = sq->txwq.head = end;
    sq->tx->counters.posted += requests;
}

/* Rings once for all that was posted meanwhile. */
RCX_INLINE void rcx_sq_release(rcx_sq_t *sq)
{
    sq->held = false;
    sq->budget = sq->held_budget;
    sq->held_budget = (rcx_budget_t){0, 0};
    if (sq->txwq.head != sq->before_hold.head)
        rcx_txwq_ring(&sq->txwq, sq->tx->mmio_mode, sq->before_hold.head, sq->held_last);
    if (rcx_unlikely(sq->tx->starved) && sq->ops != NULL)
        rcx_sq_signal_newest(sq);
}

/* Takes it all back instead. No completion is invoked. */
void rcx_sq_rewind(rcx_sq_t *sq);

/* For all the queues of an interface. */
void rcx_tx_revoke_budgets(rcx_tx_t *tx);
/* Makes every buffer in use bring a completion, and keeps it so until rcx_tx_recover. */
void rcx_tx_starve(rcx_tx_t *tx);

RCX_INLINE void rcx_tx_recover(rcx_tx_t *tx)
{
    tx->starved = !rcx_tx_has_buffers(tx);
}

/* UCS_ERR_NO_RESOURCE if the empty pool cannot grow, but has ops that will come back. */
ucs_status_t rcx_tx_refill(rcx_tx_t *tx, rcx_pool_t *pool);

/* Counts what the queues have not yet settled too. */
uint64_t rcx_tx_posted(rcx_tx_t *tx);

#endif
