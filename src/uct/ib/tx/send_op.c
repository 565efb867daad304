/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills the pools of send ops. */
#include "uct/ib/tx/send_op.h"

#include "uct/abi/heap.h"
#include "uct/abi/keys.h"

#include <stdlib.h>

enum {
    REFILL_COUNT = 64,
    MOST_LAZY_BUFFERS = 1024
};

static void note_key(uct_iface_h iface, void *element, uct_mem_h memh)
{
    (void)iface;
    *(rcx_send_op_t *)element = (rcx_send_op_t){.key = htobe32(rcx_key_of(memh))};
}

static bool is_pinned(const rcx_pool_t *pool)
{
    return pool->kind == RCX_POOL_REPLIES || pool->kind == RCX_POOL_BUFFERS;
}

ucs_status_t rcx_pool_init_pinned(rcx_pool_t *pool, rcx_uct_iface_t *iface, size_t data_size,
                                  const rcx_pool_plan_t *plan, rcx_fault_t *fault)
{
    /* A copy to device memory reads whole WQEBBs; one more catches a pack that runs over. */
    size_t bbs = data_size == 0 ? 0 : data_size / sizeof(rcx_bb_t) + 2;
    ucs_status_t status = rcx_buffer_pool_init(
        &pool->behind, iface, plan, sizeof(rcx_send_op_t) + bbs * sizeof(rcx_bb_t), 0,
        RCX_CACHE_LINE, note_key, data_size ? "rcx_send_buffers" : "rcx_replies");

    if (status != UCS_OK)
        return rcx_fail(fault, status, "cannot set up a pool of send buffers: %s",
                        ucs_status_string(status));
    pool->kind = data_size != 0 ? RCX_POOL_BUFFERS : RCX_POOL_REPLIES;
    pool->lazy_left = rcx_min(plan->uct.max_buffers / 2, MOST_LAZY_BUFFERS);
    return UCS_OK;
}

void rcx_pool_cleanup(rcx_pool_t *pool)
{
    if (is_pinned(pool))
        ucs_mpool_cleanup(&pool->behind.mpool, 0);
    for (rcx_send_op_t *chunk; (chunk = pool->chunks) != NULL; free(chunk))
        pool->chunks = chunk->next;
    *pool = (rcx_pool_t){0};
}

static void add(rcx_pool_t *pool, rcx_send_op_t *op)
{
    op->pool = pool;
    rcx_send_op_free(op);
    pool->size++;
}

static void grow_on_heap(rcx_pool_t *pool)
{
    rcx_send_op_t *chunk = rcx_allocate_cache_lines(REFILL_COUNT * sizeof(*chunk));

    if (chunk == NULL)
        return;
    memset(chunk, 0, REFILL_COUNT * sizeof(*chunk));
    chunk->next = pool->chunks;
    pool->chunks = chunk;
    for (unsigned i = 1; i < REFILL_COUNT; i++)
        add(pool, &chunk[i]);
}

/*
 * The buffer of an unsignalled send stays with its queue until that sends more, which may be never.
 * So only the first buffers are lazy; the others are signalled, and come back by themselves. The
 * pool thus grows with the data in flight, not with the number of queues.
 */
static void grow_pinned(rcx_pool_t *pool)
{
    /* Only the first of them may make libucs allocate. */
    for (unsigned i = 0; i == 0 || (i < REFILL_COUNT && rcx_buffer_pool_has_spare(&pool->behind));
         i++) {
        rcx_send_op_t *op = rcx_buffer_pool_take(&pool->behind);

        if (op == NULL)
            break;
        op->address =
            htobe64(pool->kind == RCX_POOL_BUFFERS ? (uintptr_t)op->data : (uintptr_t)&op->reply);
        if (pool->lazy_left != 0)
            pool->lazy_left--;
        else
            op->wqe_flags = RCX_WQE_SIGNALLED;
        add(pool, op);
    }
}

bool rcx_pool_refill(rcx_pool_t *pool)
{
    if (is_pinned(pool))
        grow_pinned(pool);
    else if (pool->kind == RCX_POOL_HEAP)
        grow_on_heap(pool);
    pool->dry = pool->free == NULL;
    return !pool->dry;
}
