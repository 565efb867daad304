/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lends initiators. A connection keeps its DCI, idle or not, until another needs one. That takes an
 * idle DCI, or else a new one. When there are no more, it joins the line and all are recalled: each
 * holder may finish its quota, and its DCI goes to the first in line once it has drained.
 */
#ifndef RCX_DC_LEND_H
#define RCX_DC_LEND_H

#include "uct/ib/dc/conn.h"

/* For an endpoint that has no DCI. NULL if it gets none now. */
rcx_dci_t *rcx_dc_borrow(rcx_dc_ep_t *ep);

/* Has it drain, and come back by itself. */
void rcx_dc_recall(rcx_dci_t *dci);

/* For a recalled DCI whose holder is going away. The second takes it back if no CQE is to come. */
void rcx_dc_abandon(rcx_dci_t *dci);
void rcx_dc_reclaim(rcx_dci_t *dci);

/* For a breakdown, after which no CQE comes: first this, and then, with all requests ended, the
 * next. */
void rcx_dc_stop_lending(rcx_dc_iface_t *dc);
void rcx_dc_take_all_back(rcx_dc_iface_t *dc);

/* As rcx_transport_t wants them. */
void rcx_dc_dci_advanced(rcx_sq_t *sq);
unsigned rcx_dc_serve_lines(rcx_iface_t *iface);

/* For a drained DCI. It has its own CQ entries for that far, and each request will be signalled. */
RCX_INLINE void rcx_dci_open_budget(rcx_dci_t *dci, uint64_t credits, bool must_fence)
{
    rcx_txwq_t *txwq = &dci->sq.txwq;
    uint64_t head = txwq->head;
    uint64_t end = rcx_min(head + dci->first_budget, txwq->lap_end);

    dci->lent_at = head;
    dci->sq.budget.messages = rcx_min(end, head + credits);
    dci->sq.budget.accesses = must_fence ? 0 : end;
}

/* The DCI that was lent longest ago, if it has drained and is untouched. Else NULL. */
RCX_INLINE rcx_dci_t *rcx_dc_next_to_pass_on(rcx_dci_pool_t *pool)
{
    ucs_list_link_t *link = pool->hand->next;

    if (rcx_unlikely(link == &pool->lent) && (link = link->next) == &pool->lent)
        return NULL;

    rcx_dci_t *dci = rcx_container_of(link, rcx_dci_t, link);
    if (rcx_unlikely(!dci->untouched || dci->sq.ops != NULL ||
                     dci->sq.txwq.reported != dci->sq.signals.newest + 1 ||
                     dci->conn->common.tag_peer.rendezvous_sent != 0))
        return NULL;
    return dci;
}

/* A batch, a flush, a fence and a lack of buffers each take the budget away. */
RCX_INLINE bool rcx_dci_is_ready_for_budget(const rcx_dci_t *dci)
{
    return dci->sq.budget.messages != 0 && dci->sq.txwq.head < dci->sq.txwq.lap_end;
}

/* The common case of a post to one peer after another. `ep` gets the connection too. */
RCX_INLINE void rcx_dc_pass_on(rcx_dci_pool_t *pool, rcx_dci_t *dci, rcx_dc_ep_t *ep,
                               bool has_long_av)
{
    rcx_dc_iface_t *dc = rcx_dc_ep_iface(ep);
    rcx_dc_conn_t *conn = dci->conn;
    rcx_dc_ep_t *last = rcx_dc_ep_of(conn->common.ep);

    pool->hand = &dci->link;
    last->was_acknowledged = true;
    last->conn = &dc->nobody;
    rcx_dc_bind(conn, ep, has_long_av);
    rcx_dci_open_budget(dci, ep->credits | dc->credits.endless,
                        ep->fence_epoch != (uint32_t)dc->common.proto.fence_epoch);
}

#endif
