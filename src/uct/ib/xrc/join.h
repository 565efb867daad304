/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes an endpoint through its stages: onto an initiator, and off it to fail. */
#ifndef RCX_XRC_JOIN_H
#define RCX_XRC_JOIN_H

#include "uct/ib/xrc/parts.h"

/* Starts the handshake of one that is idle. It calls nobody back. */
RCX_COLD void rcx_xrc_start_joining(rcx_xrc_ep_t *ep);

RCX_INLINE void rcx_xrc_want_to_post(rcx_xrc_ep_t *ep)
{
    if (rcx_unlikely(ep->stage == RCX_XRC_IDLE))
        rcx_xrc_start_joining(ep);
}

/*
 * Has the next progress call fail it, with what is in its own queue. Without a reason, the failure
 * is that of the request that has broken its initiator.
 */
void rcx_xrc_doom(rcx_xrc_ep_t *ep, ucs_status_t status, const char *reason);

/* Ends its dealings with its peer and its initiator. */
void rcx_xrc_end(rcx_xrc_ep_t *ep);

/* As rcx_transport_t wants it. */
unsigned rcx_xrc_serve_news(rcx_iface_t *iface);

#endif
