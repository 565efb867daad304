/* SPDX-License-Identifier: BSD-3-Clause */
/* A libucs pool of registered memory that does not keep trying to grow once that has failed. */
#ifndef RCX_BASE_BUFFER_POOL_H
#define RCX_BASE_BUFFER_POOL_H

#include "uct/abi/ucx.h"
#include "uct/ib/base/clock.h"

typedef struct {
    ucs_mpool_t mpool;
    uint64_t taken;
    double retry_at;
} rcx_buffer_pool_t;

/* The most that a first chunk pins. UCX rounds up to huge pages, unless that doubles the size. */
static inline size_t rcx_buffer_pool_chunk_size(const rcx_uct_pool_config_t *config,
                                                size_t buffer_size)
{
    const size_t overhead = 320, huge_page = 2 << 20;
    size_t size = config->buffers_per_chunk * (buffer_size + overhead);

    return 2 * size <= huge_page ? size : (size + huge_page - 1) / huge_page * huge_page;
}

static inline bool rcx_buffer_pool_has_spare(const rcx_buffer_pool_t *pool)
{
    return pool->mpool.freelist != NULL;
}

/* Each failure to grow costs a registration and two lines of libucs's log. */
static inline void *rcx_buffer_pool_take(rcx_buffer_pool_t *pool)
{
    const double seconds_between_tries = 5;

    if (!rcx_buffer_pool_has_spare(pool) && pool->taken != 0 && rcx_seconds() < pool->retry_at)
        return NULL;

    void *element = ucs_mpool_get(&pool->mpool);
    if (element != NULL)
        pool->taken++;
    else if (pool->taken != 0)
        pool->retry_at = rcx_seconds() + seconds_between_tries;
    return element;
}

#endif
