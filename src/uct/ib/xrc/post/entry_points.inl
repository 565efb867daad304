/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the operations where an XRC endpoint keeps its parts. */
#include "uct/ib/ops/post.h"
#include "uct/ib/xrc/join.h"

RCX_INLINE rcx_tags_t *tags_of(uct_iface_h iface)
{
    return rcx_iface_of(iface)->tags;
}

RCX_INLINE void begin_post(uct_ep_h ep)
{
    (void)ep;
}

RCX_INLINE rcx_post_t post_on(uct_ep_h tl_ep)
{
    rcx_xrc_ep_t *ep = rcx_xrc_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_iface_of(tl_ep->iface);

    /* An endpoint that has not joined has no budget, so its posts all come here. */
    if (post_mode == RCX_POST_SLOW)
        rcx_xrc_want_to_post(ep);
    return (rcx_post_t){
        .mode = post_mode,
        .format = RCX_XRC_FORMAT,
        .shares_queue = true,
        .fc_apart = true,
        .slow = &RCX_FOR_WIDTH(rcx_xrc_slow),
        .fast = iface->path.posts,
        .ep = tl_ep,
        .sq = ep->conn.sender.sq,
        .sender = &ep->conn.sender,
        .prefix = (const rcx_segment_t *)&ep->prefix,
        .tag_peer = &ep->conn.tag_peer,
        .tx = &iface->tx,
        .limits = &iface->limits,
        .tags = iface->tags,
    };
}

#include "uct/ib/ops/entry_points.inl"
