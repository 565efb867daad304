/* SPDX-License-Identifier: BSD-3-Clause */
/* Send buffers in device memory: one pool for each worker and device. */
#ifndef RCX_TX_DEVICE_POOL_H
#define RCX_TX_DEVICE_POOL_H

#include "uct/ib/base/shared.h"
#include "uct/ib/mlx5/dev/device_memory.h"
#include "uct/ib/tx/send_op.h"

typedef struct {
    rcx_pool_t slots;
    uint32_t slot_size;
    rcx_shared_t shared;
    rcx_device_memory_t memory;
    rcx_send_op_t *ops;
} rcx_device_pool_t;

/* Joins the worker's pool, or makes it with this size and count. */
ucs_status_t rcx_device_pool_join(rcx_shared_key_t key, const rcx_caps_t *caps, uint32_t size,
                                  uint32_t count, rcx_device_pool_t **joined, rcx_fault_t *fault);
void rcx_device_pool_leave(rcx_device_pool_t *pool);

#endif
