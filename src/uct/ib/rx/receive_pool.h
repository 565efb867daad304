/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive buffers, which a handler may keep and release later. */
#ifndef RCX_RX_RECEIVE_POOL_H
#define RCX_RX_RECEIVE_POOL_H

#include "uct/ib/base/buffer_pool.h"
#include "uct/ib/base/fault.h"
#include "uct/ib/mlx5/ring/srq.h"

typedef struct {
    rcx_buffer_source_t source;
    size_t headroom;
    bool exists;
    bool aligns_data; /* the program has asked for that */
    rcx_buffer_pool_t behind;

    /* Another thread may draw on this one, once: no buffer can be coming back to it until then. */
    rcx_buffer_source_t reserve_source;
    rcx_buffer_pool_t reserve;
} rcx_receive_pool_t;

ucs_status_t rcx_receive_pool_init(rcx_receive_pool_t *pool, rcx_uct_iface_t *iface,
                                   const uct_iface_params_t *params, size_t buffer_size,
                                   const rcx_pool_plan_t *plan, rcx_fault_t *fault);
void rcx_receive_pool_cleanup(rcx_receive_pool_t *pool);

/* Lets uct_iface_release_desc find the way back, for data that starts `header_size` bytes in. */
void rcx_receive_pool_lend(const rcx_receive_pool_t *pool, uint8_t *buffer, size_t header_size);

#endif
