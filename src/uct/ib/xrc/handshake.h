/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends an endpoint's calls until they are answered, and hands the answers to the worker. */
#ifndef RCX_XRC_HANDSHAKE_H
#define RCX_XRC_HANDSHAKE_H

#include "uct/ib/xrc/parts.h"

/* From the second on, UCX's event thread answers and repeats. The third undoes both. */
ucs_status_t rcx_xrc_handshake_open(rcx_xrc_iface_t *xrc, rcx_fault_t *fault);
ucs_status_t rcx_xrc_handshake_listen(rcx_xrc_iface_t *xrc, rcx_fault_t *fault);
void rcx_xrc_handshake_close(rcx_xrc_iface_t *xrc);

/* Gives a new endpoint its token. Needs the lock. False if memory runs out. */
bool rcx_xrc_call_init(rcx_xrc_ep_t *ep);

/* Asks the peer to join the endpoint's initiator, as that is now. */
void rcx_xrc_call_to_join(rcx_xrc_ep_t *ep);

/* Waits for the grant of its newest request. A rest is sent at once; a call only if that is late.
 */
void rcx_xrc_call_for_credits(rcx_xrc_ep_t *ep, rcx_xrc_kind_t kind);

/* Tells the peer, if that has heard of it. The endpoint gets no more answers. */
void rcx_xrc_hang_up(rcx_xrc_ep_t *ep);

/* NULL if it has hung up. */
rcx_xrc_ep_t *rcx_xrc_find_ep(rcx_xrc_iface_t *xrc, uint64_t token);

typedef struct {
    rcx_xrc_datagram_t answer;
    bool has_answer, met_silence;
} rcx_xrc_news_t;

/* Puts it among those that the worker is to look at, with or without news. */
void rcx_xrc_attend_to(rcx_xrc_ep_t *ep);
size_t rcx_xrc_count_news(rcx_xrc_iface_t *xrc);
/* NULL if there is none. */
rcx_xrc_ep_t *rcx_xrc_take_news(rcx_xrc_iface_t *xrc, rcx_xrc_news_t *news);

#endif
