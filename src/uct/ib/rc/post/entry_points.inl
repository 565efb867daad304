/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells the operations where an RC endpoint keeps its parts. */
#include "uct/ib/ops/post.h"
#include "uct/ib/rc/ep.h"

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
    rcx_rc_ep_t *ep = rcx_rc_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_rc_ep_iface(ep);

    return (rcx_post_t){
        .mode = post_mode,
        .format = RCX_RC_FORMAT,
        .shares_queue = false,
        .slow = &RCX_FOR_WIDTH(rcx_rc_slow),
        .ep = tl_ep,
        .sq = &ep->sq,
        .sender = &ep->conn.sender,
        .tag_peer = &ep->conn.tag_peer,
        .tx = &iface->tx,
        .limits = &iface->limits,
        .tags = iface->tags,
    };
}

#include "uct/ib/ops/entry_points.inl"
