/* SPDX-License-Identifier: BSD-3-Clause */
/* A libucs pool of registered memory that does not keep trying to grow once that has failed. */
#ifndef RCX_BASE_BUFFER_POOL_H
#define RCX_BASE_BUFFER_POOL_H

#include "uct/abi/ucx.h"
#include "uct/ib/base/clock.h"
#include <string.h>

typedef struct {
    rcx_uct_pool_config_t uct; /* with the size of the first chunk */
    unsigned largest_chunk;
} rcx_pool_plan_t;

typedef struct {
    ucs_mpool_t mpool;
    uint64_t taken;
    size_t element_size, pinned_bytes;
    double retry_at;
    /* In buffers. Each chunk doubles the pool, up to the largest; with a next of 0, libucs decides.
     */
    unsigned next_chunk, largest_chunk, doubled;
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

static inline ucs_status_t rcx_buffer_pool_init(rcx_buffer_pool_t *pool, rcx_uct_iface_t *iface,
                                                const rcx_pool_plan_t *plan, size_t element_size,
                                                size_t aligned_offset, size_t alignment,
                                                void (*prepare)(uct_iface_h, void *, uct_mem_h),
                                                const char *name)
{
    rcx_uct_pool_config_t config = plan->uct;

    *pool = (rcx_buffer_pool_t){.element_size = element_size, .largest_chunk = plan->largest_chunk};
    if (config.buffers_per_chunk < plan->largest_chunk)
        pool->next_chunk = config.buffers_per_chunk;
    config.buffers_per_chunk = plan->largest_chunk;
    return uct_iface_mpool_init(iface, &pool->mpool, element_size, aligned_offset, alignment,
                                &config, config.buffers_per_chunk, prepare, name);
}

/* A free element starts with the link to the next. */
static inline size_t rcx_buffer_pool_spares(const rcx_buffer_pool_t *pool)
{
    size_t count = 0;

    for (const void *spare = pool->mpool.freelist; spare != NULL; count++)
        memcpy(&spare, spare, sizeof(spare)); /* it need not be aligned */
    return count;
}

static inline void *rcx_buffer_pool_get_or_grow(rcx_buffer_pool_t *pool)
{
    if (rcx_buffer_pool_has_spare(pool))
        return rcx_ucx.pool_get(&pool->mpool);
    if (pool->next_chunk != 0) {
        /* UCX 1.13 would pin a whole chunk for the last few buffers of the quota. */
        unsigned count = rcx_min(pool->next_chunk, rcx_pool_quota(&pool->mpool));

        ucs_mpool_grow(&pool->mpool, count);
        if (!rcx_buffer_pool_has_spare(pool))
            return NULL;
        pool->doubled += count;
        pool->next_chunk = rcx_min(pool->doubled, pool->largest_chunk);
    }

    void *element = rcx_ucx.pool_get(&pool->mpool);
    if (element != NULL)
        pool->pinned_bytes += (1 + rcx_buffer_pool_spares(pool)) * pool->element_size;
    return element;
}

/* Each failure to grow costs a registration and two lines of libucs's log. */
static inline void *rcx_buffer_pool_take(rcx_buffer_pool_t *pool)
{
    const double seconds_between_tries = 5;

    if (!rcx_buffer_pool_has_spare(pool) && pool->taken != 0 && rcx_seconds() < pool->retry_at)
        return NULL;

    void *element = rcx_buffer_pool_get_or_grow(pool);
    if (element != NULL)
        pool->taken++;
    else if (pool->taken != 0)
        pool->retry_at = rcx_seconds() + seconds_between_tries;
    return element;
}

#endif
