/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint: one RC connection. */
#ifndef RCX_RC_EP_H
#define RCX_RC_EP_H

#include "uct/ib/base/list.h"
#include "uct/ib/rc/iface.h"

/* Requests of each lane have a budget of their own, since different things stop them. */
typedef enum {
    RCX_LANE_MESSAGE,
    RCX_LANE_DIRECT,
    RCX_LANES
} rcx_lane_t;

typedef enum {
    RCX_OWES_GRANT = 1 << 0,
    RCX_OWES_REQUEST = 1 << 1,
    RCX_OWES_FINISH = 1 << 2
} rcx_debt_t;

typedef enum {
    RCX_PEER_UNKNOWN,
    RCX_PEER_STOCK,
    RCX_PEER_RCX
} rcx_peer_kind_t;

/* The state that posts change, beside the ring, so that a batch can put it back. */
typedef struct {
    int64_t credits;
    uint64_t signalled; /* where the newest WQE known to be signalled starts */
    uint64_t signal_at; /* the first WQE to reach past this is signalled */
    bool grant_wanted;  /* on the next active message */
    bool fenced;
    uint8_t debts;
} rcx_ledger_t;

/* The unexpected tag message that is arriving in fragments. */
typedef struct {
    void *context;
    uct_tag_t tag;
    uint32_t immediate_high;
    enum {
        RCX_FRAGMENTS_NONE,
        RCX_FRAGMENTS_DELIVERED,
        RCX_FRAGMENTS_DROPPED
    } state;
} rcx_fragments_t;

struct rcx_ep {
    uct_ep_t public_part;
    /*
     * The budget: a request that ends by this ring position needs nothing but to be written and
     * rung. It stands for ring space, the ring's end, CQ credits, signalling, flow control, fences,
     * pending requests and failure. Setting it to zero sends the next post through rcx_ep_admit.
     */
    uint64_t stop[RCX_LANES];
    rcx_txwq_t txwq;

    uint64_t held_stop[RCX_LANES]; /* the budget while the doorbell is held back */
    uint64_t held_first, held_last;
    rcx_op_t *ops, **ops_end;
    uint64_t wake_at; /* a completion from this position on calls rcx_ep_wake */
    uint32_t atomic_offset;
    ucs_status_t error; /* UCS_OK while it can send */

    rcx_ledger_t ledger;
    uint64_t settled; /* up to here, posts are in the ledger; the rest are in the ring's tally */
    uint64_t leased;  /* up to here, the ring has CQ credits or has asked for them */
    int32_t borrowed;
    bool held;        /* the doorbell, by an open batch */
    bool dispatching; /* its pending requests */
    rcx_send_cq_t *cq;
    uint64_t fence_epoch;
    uct_pending_req_t *pending, *pending_last;
    ucs_list_link_t in_budgeted, in_busy, in_unsignalled, in_waiting;
    bool wrote_remotely; /* or may have, since the last remote flush */
    bool owing;          /* counted in the interface's eps_owing */

    struct {
        bool open;
        ucs_status_t error;
        rcx_ledger_t ledger;
    } batch;

    bool connected, halted, invalidated, retired;
    bool error_reported; /* to the completions of its requests */
    bool silenced;       /* the error handler has run, or must not */
    bool heard_from;     /* an acknowledgement, a response or a flow-control message */
    rcx_peer_kind_t peer_kind;
    uint32_t peer_qpn, flush_key;
    unsigned path_index;
    rcx_address_t peer;

    uint32_t rendezvous_sent; /* and not yet finished */
    rcx_op_t *finishes_owed;  /* to the senders of rendezvous that did not fit */
    rcx_fragments_t fragments;

    struct {
        double deadline;
        bool drained;
        uint32_t receive_mark;
    } retirement;
    ucs_list_link_t in_iface;
    rcx_qp_t qp;
    rcx_qp_t *tag_qp; /* with tag offload, it receives, and the adapter sends on it */
} __attribute__((aligned(RCX_CACHE_LINE)));

_Static_assert(offsetof(rcx_ep_t, txwq.reported) == RCX_CACHE_LINE,
               "what a short post touches must fill one cache line");

RCX_INLINE rcx_ep_t *rcx_ep_of(uct_ep_h ep)
{
    return (rcx_ep_t *)ep;
}

RCX_INLINE rcx_iface_t *rcx_ep_iface(const rcx_ep_t *ep)
{
    return rcx_iface_of(ep->public_part.iface);
}

RCX_INLINE void rcx_ep_revoke_budget(rcx_ep_t *ep)
{
    for (int lane = 0; lane < RCX_LANES; lane++)
        ep->stop[lane] = ep->held_stop[lane] = 0;
}

/* Completions are in order, so the records of an endpoint form a queue. */
RCX_INLINE void rcx_ep_track(rcx_ep_t *ep, rcx_op_t *op, uint64_t position)
{
    op->position = position;
    op->next = NULL;
    *ep->ops_end = op;
    ep->ops_end = &op->next;
}

RCX_INLINE void rcx_ep_complete_ops(rcx_ep_t *ep, uint64_t through, rcx_cqe_t *cqe,
                                    ucs_status_t status)
{
    for (rcx_op_t *op; (op = ep->ops) != NULL && op->position <= through;) {
        ep->ops = op->next;
        if (ep->ops == NULL)
            ep->ops_end = &ep->ops;
        rcx_op_complete(op, cqe, status);
    }
}

/* budget.c */

/* Room for one request. */
typedef struct {
    rcx_wqe_t *wqe;
    uint64_t position;
    rcx_pool_t *pool; /* from which the request will take a record, or NULL */
    rcx_kind_t kind;
    ucs_status_t status; /* why there is none */
    uint8_t flow_bits;   /* for the header of an active message */
    bool fenced;
    bool held;
} rcx_slot_t;

/* The careful way to post: these two do all that the budget lets a post skip. */
bool rcx_ep_admit(rcx_ep_t *ep, rcx_slot_t *slot);
void rcx_ep_commit(rcx_ep_t *ep, const rcx_slot_t *slot, size_t blocks);

/* Whether it has what a request of any kind needs: of its own, and of the interface. */
bool rcx_ep_has_resources(rcx_ep_t *ep);
bool rcx_iface_has_buffers(const rcx_iface_t *iface);
bool rcx_iface_has_resources(const rcx_iface_t *iface);
/* Makes every buffer come back by itself, until the pools have recovered. */
void rcx_iface_starve(rcx_iface_t *iface);
void rcx_ep_wake(rcx_ep_t *ep);
void rcx_ep_return_cq_credits(rcx_ep_t *ep);

/* The tally's low half counts blocks that start no WQE; the high, requests that cost no credit. */
enum {
    RCX_TALLY_UNCHARGED = 1 << 16
};

/* Brings the posts that the budget let through into the ledger. */
RCX_INLINE void rcx_ep_settle(rcx_ep_t *ep)
{
    uint32_t tally = ep->txwq.tally;
    uint64_t requests = ep->txwq.head - ep->settled - tally % RCX_TALLY_UNCHARGED;

    rcx_ep_iface(ep)->counters.posted += requests;
    ep->ledger.credits -= (int64_t)(requests - tally / RCX_TALLY_UNCHARGED);
    ep->wrote_remotely |= tally >= RCX_TALLY_UNCHARGED;
    ep->txwq.tally = 0;
    ep->settled = ep->txwq.head;
}

/* control.c */
typedef enum {
    RCX_CONTROL_NOP,
    RCX_CONTROL_KEEPALIVE,
    RCX_CONTROL_FLUSH_READ
} rcx_control_kind_t;

/* False if the ring is full, in which case its last WQE is signalled. */
bool rcx_ep_post_control(rcx_ep_t *ep, rcx_control_kind_t kind, bool signalled);
void rcx_ep_take_flow_bits(rcx_ep_t *ep, uint8_t bits);
void rcx_ep_pay_debts(rcx_ep_t *ep);
void rcx_ep_owe_finish(rcx_ep_t *ep, uct_tag_t tag, uint32_t rendezvous);

/* pending.c */
ucs_status_t rcx_ep_pending_add(uct_ep_h tl_ep, uct_pending_req_t *request, unsigned flags);
void rcx_ep_pending_purge(uct_ep_h tl_ep, uct_pending_purge_callback_t purge, void *arg);
/* Moves the first requests behind the rest. Does nothing unless `through` is in the queue. */
void rcx_ep_pending_move_to_end(rcx_ep_t *ep, const uct_pending_req_t *through);
/* Sends what has been waiting, as far as resources go. */
void rcx_ep_resume(rcx_ep_t *ep);
void rcx_ep_wait_on_iface(rcx_ep_t *ep);
void rcx_iface_resume_waiting(rcx_iface_t *iface);
bool rcx_iface_can_resume(const rcx_iface_t *iface);

/* Whether no other endpoint has a prior claim to the interface's resources. */
RCX_INLINE bool rcx_ep_has_turn(const rcx_ep_t *ep)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    return iface->line.next == &iface->line || iface->served == ep;
}

/*
 * Until its handler has run, a failed endpoint must seem merely full. UCP posts a request again as
 * soon as it fails, and learns only from the handler that it must take another lane.
 */
RCX_INLINE bool rcx_ep_is_failing(const rcx_ep_t *ep)
{
    return ep->error_reported && !ep->silenced;
}

/* batch.c */
/* Takes back an open batch's requests, and makes the batch fail with `status`. */
void rcx_ep_drop_batch(rcx_ep_t *ep, ucs_status_t status);

/* Holds the doorbell back, for a batch. */
RCX_INLINE void rcx_ep_hold(rcx_ep_t *ep)
{
    ep->held = true;
    ep->held_first = ep->txwq.head;
    for (int lane = 0; lane < RCX_LANES; lane++) {
        ep->held_stop[lane] = ep->stop[lane];
        ep->stop[lane] = 0;
    }
}

/* Rings once for all that was posted meanwhile. */
RCX_INLINE void rcx_ep_release_hold(rcx_ep_t *ep)
{
    ep->held = false;
    for (int lane = 0; lane < RCX_LANES; lane++) {
        ep->stop[lane] = ep->held_stop[lane];
        ep->held_stop[lane] = 0;
    }
    if (ep->txwq.head != ep->held_first)
        rcx_txwq_ring(&ep->txwq, rcx_ep_iface(ep)->mmio_mode, ep->held_first, ep->held_last);
}

/* flush.c */
ucs_status_t rcx_ep_flush(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp);
ucs_status_t rcx_ep_fence(uct_ep_h tl_ep, unsigned flags);
ucs_status_t rcx_ep_check(uct_ep_h tl_ep, unsigned flags, uct_completion_t *comp);
ucs_status_t rcx_iface_flush(uct_iface_h tl_iface, unsigned flags, uct_completion_t *comp);
ucs_status_t rcx_iface_fence(uct_iface_h tl_iface, unsigned flags);
/* Makes sure that a CQE will come for the newest request. False if the ring is idle. */
bool rcx_ep_signal_newest(rcx_ep_t *ep);

/* failure.c */
void rcx_send_failed(rcx_iface_t *iface, rcx_cqe_t cqe);
/* Ends the failure that is under way, if any. A completion that calls progress gets here too. */
void rcx_iface_finish_failure(rcx_iface_t *iface);
void rcx_receive_failed(rcx_iface_t *iface, const rcx_cqe_t *cqe);
void rcx_iface_fail_all_eps(rcx_iface_t *iface);
ucs_status_t rcx_ep_invalidate(uct_ep_h tl_ep);
/* Refuses further posts, and moves the QPs to the error state. */
ucs_status_t rcx_ep_halt(rcx_ep_t *ep, ucs_status_t reason);
void rcx_ep_fail_ops(rcx_ep_t *ep, ucs_status_t status);

/* diagnosis.c */
/*
 * `cqe` must be the last that the send ring has noted, or a receive's, for which `wqe` is NULL.
 * Without a CQE, the interface has broken down.
 */
rcx_diagnosis_t rcx_diagnose(const rcx_ep_t *ep, ucs_status_t status, const rcx_cqe_t *cqe,
                             const rcx_wqe_t *wqe);

/* ep.c */
ucs_status_t rcx_ep_create(const uct_ep_params_t *params, uct_ep_h *created);
void rcx_ep_destroy(uct_ep_h tl_ep);
void rcx_iface_init_eps(rcx_iface_t *iface);
void rcx_iface_reap_retired(rcx_iface_t *iface);
void rcx_iface_destroy_eps(rcx_iface_t *iface);

/* connect.c */
ucs_status_t rcx_iface_device_address(uct_iface_h tl_iface, uct_device_addr_t *address);
ucs_status_t rcx_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address);
int rcx_iface_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params);
ucs_status_t rcx_ep_address(uct_ep_h tl_ep, uct_ep_addr_t *address);
ucs_status_t rcx_ep_connect(uct_ep_h tl_ep, const uct_device_addr_t *device_address,
                            const uct_ep_addr_t *ep_address, const rcx_connect_params_t *params);
int rcx_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params);

#endif
