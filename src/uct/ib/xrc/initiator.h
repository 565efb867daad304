/* SPDX-License-Identifier: BSD-3-Clause */
/* The initiator for each remote host, and the endpoints that are on it. */
#ifndef RCX_XRC_INITIATOR_H
#define RCX_XRC_INITIATOR_H

#include "uct/ib/xrc/parts.h"

/* Puts the endpoint on its host's initiator, which is made if there is none. */
ucs_status_t rcx_xrc_board(rcx_xrc_ep_t *ep, rcx_fault_t *fault);

/* Takes it off again, and gives its sender its own queue. The last one retires the initiator. */
void rcx_xrc_leave(rcx_xrc_ep_t *ep);

/* For an endpoint that is freed. */
void rcx_xrc_forget_host(rcx_xrc_ep_t *ep);

ucs_status_t rcx_xrc_connect_initiator(rcx_xrc_ep_t *ep, uint32_t target, rcx_fault_t *fault);

/* It keeps the endpoints that it has, and newcomers get another. */
void rcx_xrc_close_to_newcomers(rcx_xrc_initiator_t *initiator);

RCX_INLINE bool rcx_xrc_is_alone(const rcx_xrc_ep_t *ep)
{
    return ep->initiator != NULL && ep->in_initiator.next == ep->in_initiator.prev;
}

/* Frees those that the adapter has finished with, or all. True if none is left. */
bool rcx_xrc_reap_initiators(rcx_xrc_iface_t *xrc, bool all);

/* Makes one and destroys it. */
ucs_status_t rcx_xrc_try_an_initiator(rcx_xrc_iface_t *xrc, rcx_fault_t *fault);

#endif
