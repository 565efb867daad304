/* SPDX-License-Identifier: BSD-3-Clause */
/* What a gatherer does to its send queues. */
#ifndef RCX_TX_GATHER_H
#define RCX_TX_GATHER_H

#include "uct/ib/tx/gatherer.h"

/* `gatherer` must be all zero. Returns why it cannot work, or NULL. */
const char *rcx_gatherer_start(rcx_gatherer_t *gatherer, rcx_slow_progress_t *slow,
                               double max_wait);
void rcx_gatherer_stop(rcx_gatherer_t *gatherer);

/* Makes the endpoint's queue the current one. NULL if that is to ring as usual. */
rcx_gathering_t *rcx_gatherer_enter(rcx_gatherer_t *gatherer, uct_ep_h ep, struct rcx_sq *sq,
                                    size_t packed_below);

/* Until rcx_gatherer_leave: rings for the current queue, which goes on gathering. */
void rcx_gatherer_ring_current(rcx_gatherer_t *gatherer);

/* Rings for every queue. */
void rcx_gatherer_end_burst(rcx_gatherer_t *gatherer);

#endif
