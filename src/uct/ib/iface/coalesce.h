/* SPDX-License-Identifier: BSD-3-Clause */
/* Coalescing: posting functions that stand in front of the usual ones, and gather bursts. */
#ifndef RCX_IFACE_COALESCE_H
#define RCX_IFACE_COALESCE_H

#include "uct/ib/iface/iface.h"

/* Once the usual ones are installed. Returns why it cannot be had, or NULL. */
const char *rcx_iface_start_coalescing(rcx_iface_t *iface);

RCX_INLINE bool rcx_iface_coalesces(const rcx_iface_t *iface)
{
    return iface->tx.gatherer.queues != NULL;
}

/* Whether its addresses say that it takes packs. */
RCX_INLINE bool rcx_iface_takes_packs(const rcx_iface_t *iface)
{
    return rcx_iface_coalesces(iface) && iface->plan.segment_size >= RCX_MAX_PACK &&
           iface->plan.strides == 1 && !iface->rx.pool.aligns_data;
}

#endif
