/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending side of XRC's flow control, in which the peer chooses each window. */
#ifndef RCX_XRC_CREDITS_H
#define RCX_XRC_CREDITS_H

#include "uct/ib/xrc/handshake.h"

void rcx_xrc_credits_init(rcx_xrc_iface_t *xrc);

/* As rcx_sender_calls_t wants it. */
size_t rcx_xrc_ask_for_credits(rcx_sender_t *sender, rcx_segment_t *body, rcx_ctrl_t *ctrl);

void rcx_xrc_take_grant(rcx_xrc_ep_t *ep, const rcx_xrc_datagram_t *answer);

/* For one that has joined, and whose request for credits has met with silence. */
void rcx_xrc_check_on_peer(rcx_xrc_ep_t *ep);

/* Gives back the windows of those that have sent nothing since the last call. */
void rcx_xrc_rest_idle_eps(rcx_iface_t *iface);

#endif
