/* SPDX-License-Identifier: BSD-3-Clause */
/* A WQE names its endpoint in its XRC segment, and an op that anybody waits for names its owner. */
#include "uct/ib/xrc/replay.h"

#include "uct/abi/heap.h"
#include "uct/ib/tx/slow_path.h"

#include <stdlib.h>

/* One endpoint's share of a ring. */
typedef struct {
    rcx_xrc_unsent_t *first, *last;
    rcx_send_op_t *ops, **ops_end;
    bool has_requests, lacks_memory;
} share_t;

static void add_request(share_t *share, const rcx_txwq_t *txwq, uint64_t position)
{
    rcx_xrc_unsent_t *unsent =
        share->lacks_memory ? NULL : rcx_allocate_cache_lines(sizeof(*unsent));

    share->has_requests = true;
    share->lacks_memory = unsent == NULL;
    if (unsent == NULL)
        return;
    rcx_txwq_read(txwq, position, &unsent->wqe);
    unsent->next = NULL;
    unsent->ops = 0;
    *(share->last != NULL ? &share->last->next : &share->first) = unsent;
    share->last = unsent;
}

static void add_op(share_t *share, rcx_send_op_t *op)
{
    op->position = UINT64_MAX;
    *share->ops_end = op;
    share->ops_end = &op->next;
    if (share->last != NULL)
        share->last->ops++;
}

/* A flush hangs on whichever request was the newest, and needs only the endpoint's own. */
static share_t take_share(rcx_xrc_ep_t *ep, rcx_sq_t *sq, uint64_t from)
{
    share_t share = {.ops_end = &share.ops};
    rcx_send_op_t **link = &sq->ops;

    while (*link != NULL && (*link)->position < from)
        link = &(*link)->next;
    for (uint64_t at = from; at < sq->txwq.head; at = rcx_txwq_end_of(&sq->txwq, at)) {
        const rcx_wqe_t *wqe = rcx_txwq_at(&sq->txwq, at);
        bool is_own = wqe->ctrl.opcode != MLX5_OPCODE_NOP &&
                      ((const rcx_xrc_segment_t *)wqe->body)->token == ep->prefix.token;

        if (is_own)
            add_request(&share, &sq->txwq, at);
        for (rcx_send_op_t *op; (op = *link) != NULL && op->position == at;) {
            if (rcx_send_op_is_plain(op)
                    ? is_own
                    : op->owner == &ep->conn.sender.user && share.has_requests) {
                *link = op->next;
                add_op(&share, op);
            } else {
                link = &op->next;
            }
        }
    }
    sq->ops_end = link;

    /* An earlier replay may not have finished, and the rest of that comes after these. */
    if (share.ops != NULL) {
        if (ep->own_sq.ops == NULL)
            ep->own_sq.ops_end = share.ops_end;
        *share.ops_end = ep->own_sq.ops;
        ep->own_sq.ops = share.ops;
    }
    if (share.last != NULL) {
        share.last->next = ep->unsent;
        ep->unsent = share.first;
    }
    share.ops_end = NULL;
    return share;
}

rcx_xrc_loss_t rcx_xrc_take_back(rcx_xrc_ep_t *ep, uint64_t position)
{
    share_t share = take_share(ep, &ep->initiator->sq, position);

    return share.lacks_memory   ? RCX_XRC_LOST_SOME
           : share.has_requests ? RCX_XRC_TOOK_SOME
                                : RCX_XRC_HAD_NONE;
}

static void move_op(rcx_sq_t *from, rcx_sq_t *to, uint64_t position)
{
    rcx_send_op_t *op = from->ops;

    from->ops = op->next;
    if (from->ops == NULL)
        from->ops_end = &from->ops;
    rcx_sq_track(to, op, position);
}

bool rcx_xrc_replay(rcx_xrc_ep_t *ep)
{
    rcx_sq_t *sq = &ep->initiator->sq;

    for (rcx_xrc_unsent_t *unsent; (unsent = ep->unsent) != NULL; free(unsent)) {
        size_t bbs = rcx_bbs_for(unsent->wqe.ctrl.segments);

        if (sq->held)
            return false;
        rcx_sq_take_over(sq, &ep->conn.sender.user);

        rcx_wqe_t *wqe = rcx_sq_reserve(sq, sq->format.max_bbs);
        if (wqe == NULL)
            return false;
        memcpy(wqe, &unsent->wqe, bbs * sizeof(rcx_bb_t));
        memcpy(wqe->ctrl.qpn, &sq->txwq.qpn_word, sizeof(wqe->ctrl.qpn));
        wqe->ctrl.index = htobe16((uint16_t)sq->txwq.head);
        wqe->ctrl.flags |= RCX_WQE_SIGNALLED;
        rcx_sq_follow(sq, wqe);
        for (unsigned i = 0; i < unsent->ops; i++)
            move_op(&ep->own_sq, sq, sq->txwq.head);
        /* It has been counted, and has spent its credit. */
        rcx_sq_commit(sq, RCX_KIND_CONTROL, wqe, bbs);
        ep->unsent = unsent->next;
    }
    return true;
}

void rcx_xrc_drop_unsent(rcx_xrc_ep_t *ep)
{
    for (rcx_xrc_unsent_t *unsent; (unsent = ep->unsent) != NULL; free(unsent))
        ep->unsent = unsent->next;
}
