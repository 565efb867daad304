/* SPDX-License-Identifier: BSD-3-Clause */
/* Carries the requests that a broken initiator never sent over to the next. */
#ifndef RCX_XRC_REPLAY_H
#define RCX_XRC_REPLAY_H

#include "uct/ib/xrc/parts.h"

typedef enum {
    RCX_XRC_HAD_NONE,
    RCX_XRC_TOOK_SOME,
    RCX_XRC_LOST_SOME /* for lack of memory; it has their ops */
} rcx_xrc_loss_t;

/* Takes the endpoint's requests from this position on out of its initiator, with their ops. */
rcx_xrc_loss_t rcx_xrc_take_back(rcx_xrc_ep_t *ep, uint64_t position);

/* Posts them on the endpoint's new initiator. False while some find no room. */
bool rcx_xrc_replay(rcx_xrc_ep_t *ep);

/* Leaves their ops in the endpoint's own queue. */
void rcx_xrc_drop_unsent(rcx_xrc_ep_t *ep);

#endif
