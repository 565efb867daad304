/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the operations where a DC endpoint keeps its parts. The includer defines `has_long_av`. */
#include "uct/ib/dc/lend.h"
#include "uct/ib/ops/post.h"

RCX_INLINE rcx_tags_t *tags_of(uct_iface_h iface)
{
    return rcx_iface_of(iface)->tags;
}

/* The shortest way to a DCI, which calls nothing. If it fails, the post finds no budget. */
RCX_INLINE void begin_post(uct_ep_h tl_ep)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);
    rcx_dc_iface_t *dc = rcx_dc_ep_iface(ep);

    if (rcx_likely(ep->conn != &dc->nobody) || post_mode == RCX_POST_SLOW)
        return;

    rcx_dci_pool_t *pool = &dc->pools[ep->pool];
    __asm__("" : "+r"(pool)); /* or each use works it out again */

    rcx_dci_t *dci = rcx_dc_next_to_pass_on(pool);
    if (rcx_likely(dci != NULL && rcx_dci_is_ready_for_budget(dci)))
        rcx_dc_pass_on(pool, dci, ep, has_long_av);
}

RCX_INLINE rcx_post_t post_on(uct_ep_h tl_ep)
{
    rcx_dc_conn_t *conn = rcx_dc_ep_of(tl_ep)->conn;
    rcx_dc_iface_t *dc = rcx_dc_ep_iface(rcx_dc_ep_of(tl_ep));

    return (rcx_post_t){
        .mode = post_mode,
        .format = has_long_av ? RCX_DC_LONG_FORMAT : RCX_DC_SHORT_FORMAT,
        .borrows_queue = true,
        .fc_apart = true,
#ifdef RCX_DC_IS_SLOW_PATH
        .slow = &RCX_POST_CALLS,
#else
        .slow = has_long_av ? &rcx_dc_long_borrowing : &rcx_dc_short_borrowing,
#endif
        .ep = tl_ep,
        .sq = post_mode == RCX_POST_SLOW ? conn->common.sender.sq : conn->fast_sq,
        .sender = &conn->common.sender,
        .credits = &rcx_dc_ep_of(tl_ep)->credits,
        .wrote_remotely = &rcx_dc_ep_of(tl_ep)->wrote_remotely,
        .prefix = (const rcx_segment_t *)&conn->av,
        .return_address = &dc->return_address,
        .tag_peer = &conn->common.tag_peer,
        .tx = &dc->common.tx,
        .limits = &dc->common.limits,
        .tags = dc->common.tags,
    };
}

#include "uct/ib/ops/entry_points.inl"
