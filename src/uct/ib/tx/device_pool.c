/* SPDX-License-Identifier: BSD-3-Clause */
/* Cuts device memory into send buffers. */
#include "uct/ib/tx/device_pool.h"

#include "uct/abi/heap.h"

#include <stdlib.h>

static void destroy(rcx_device_pool_t *pool)
{
    rcx_device_memory_destroy(&pool->memory);
    free(pool->ops);
    free(pool);
}

static ucs_status_t fill(rcx_device_pool_t *pool, struct ibv_pd *pd, const rcx_caps_t *caps,
                         uint32_t count, rcx_fault_t *fault)
{
    size_t bbs = (pool->slot_size + sizeof(rcx_bb_t) - 1) / sizeof(rcx_bb_t);

    pool->ops = rcx_allocate_cache_lines(count * sizeof(rcx_send_op_t));
    if (pool->ops == NULL)
        return rcx_fail_allocation(fault, "the state of device memory",
                                   count * sizeof(rcx_send_op_t));

    ucs_status_t status =
        rcx_device_memory_create(&pool->memory, pd, caps, count * bbs * sizeof(rcx_bb_t), fault);
    for (size_t i = 0; i < count && status == UCS_OK; i++) {
        pool->ops[i] = (rcx_send_op_t){
            .pool = &pool->slots,
            .address = htobe64(i * bbs * sizeof(rcx_bb_t)),
            .key = htobe32(pool->memory.mr->lkey),
            .wqe_flags = RCX_WQE_SIGNALLED,
            .on_device = pool->memory.bbs + i * bbs,
        };
        rcx_send_op_free(&pool->ops[i]);
    }
    return status;
}

ucs_status_t rcx_device_pool_join(rcx_shared_key_t key, const rcx_caps_t *caps, uint32_t size,
                                  uint32_t count, rcx_device_pool_t **joined, rcx_fault_t *fault)
{
    rcx_shared_t *shared = rcx_shared_find(key);

    if (shared != NULL) {
        *joined = rcx_container_of(shared, rcx_device_pool_t, shared);
        return UCS_OK;
    }

    rcx_device_pool_t *pool = calloc(1, sizeof(*pool));
    if (pool == NULL)
        return rcx_fail_allocation(fault, "a device memory pool", sizeof(*pool));
    pool->slots.kind = RCX_POOL_FIXED;
    pool->slot_size = size;

    ucs_status_t status = fill(pool, key.pd, caps, count, fault);
    if (status != UCS_OK) {
        destroy(pool);
        return status;
    }
    rcx_shared_add(&pool->shared, key);
    *joined = pool;
    return UCS_OK;
}

void rcx_device_pool_leave(rcx_device_pool_t *pool)
{
    if (rcx_shared_leave(&pool->shared))
        destroy(pool);
}
