/* SPDX-License-Identifier: BSD-3-Clause */
/* The format is not a constant here, so that one compilation serves every format. */
#include "uct/ib/ops/post.h"

RCX_INLINE rcx_tags_t *tags_of(uct_iface_h iface)
{
    return (rcx_tags_t *)iface;
}

RCX_INLINE void begin_post(uct_ep_h ep)
{
    (void)ep;
}

RCX_INLINE rcx_post_t post_on(uct_ep_h tl_ep)
{
    fake_ep_t *ep = (fake_ep_t *)tl_ep;
    rcx_sq_t *sq = ep->sender.sq;

    return (rcx_post_t){
        .mode = post_mode,
        .format = sq->tx->format,
        .shares_queue = true,
        .slow = &fake_slow_calls,
        .fast = &fake_bf_calls,
        .ep = tl_ep,
        .sq = sq,
        .sender = &ep->sender,
        .prefix = ep->sender.peer.prefix,
        .tag_peer = &ep->tag_peer,
        .tx = sq->tx,
        .limits = ep->limits,
        .tags = ep->tags,
    };
}

#include "uct/ib/ops/entry_points.inl"
