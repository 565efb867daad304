/* SPDX-License-Identifier: BSD-3-Clause */
/* A libucs pool of registered memory that does not keep trying to grow once that has failed. */
#ifndef RCX_BASE_BUFFER_POOL_H
#define RCX_BASE_BUFFER_POOL_H

#include "uct/abi/ucx.h"

#include <time.h>

typedef struct {
    ucs_mpool_t mpool;
    uint64_t taken;
    double retry_at;
} rcx_buffer_pool_t;

/* Coarse, and read without a system call. */
static inline double rcx_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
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
