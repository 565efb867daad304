/* SPDX-License-Identifier: BSD-3-Clause */
/* What a send queue remembers of a request until it completes, and the pools of these. */
#ifndef RCX_TX_SEND_OP_H
#define RCX_TX_SEND_OP_H

#include "uct/ib/base/buffer_pool.h"
#include "uct/ib/base/fault.h"
#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/wqe.h"

enum {
    RCX_MAX_CONTROL_MESSAGE = 24
};

typedef struct rcx_send_op rcx_send_op_t;
typedef struct rcx_pool rcx_pool_t;

/* Delivers the result. `cqe` is the request's own, or NULL if the request failed. */
typedef void rcx_send_op_finish_t(rcx_send_op_t *op, rcx_cqe_t *cqe);

/* In a free one `comp` and `finish` are NULL, so a post sets only what it needs. */
struct rcx_send_op {
    rcx_send_op_t *next;
    rcx_pool_t *pool;
    uint64_t position; /* done once the WQE that starts here is */
    uct_completion_t *comp;
    rcx_send_op_finish_t *finish;
    void *result;   /* where an atomic's goes, or the argument of `unpack` */
    __be64 address; /* of `data`, of `reply`, or of the place in device memory */
    __be32 key;
    uint8_t wqe_flags; /* whether a request that uses this buffer is signalled */

    volatile rcx_bb_t *on_device;
    uct_unpack_callback_t unpack;
    int64_t *get_bytes_left; /* to which a counted get returns its length */
    uint32_t length;
    union {
        uint64_t reply;
        uint8_t message[RCX_MAX_CONTROL_MESSAGE]; /* that waits for room in the ring */
    };

    struct rcx_sq_user *owner; /* on a shared queue, of one that has a `comp` or a `finish` */
    rcx_bb_t data[];           /* in a pool of buffers */
};

typedef enum {
    RCX_POOL_HEAP,    /* for requests that leave nothing here for the adapter */
    RCX_POOL_REPLIES, /* pinned, as is the next */
    RCX_POOL_BUFFERS,
    RCX_POOL_FIXED /* its maker fills it */
} rcx_pool_kind_t;

/* A stack of free send ops. One that is all zero is an empty pool on the heap. */
struct rcx_pool {
    rcx_send_op_t *free;
    rcx_pool_kind_t kind;
    bool dry;           /* it failed to grow the last time */
    unsigned lazy_left; /* buffers that may yet be handed out as unsignalled */
    uint64_t size;
    rcx_send_op_t *chunks;    /* on the heap; the first of each links them */
    rcx_buffer_pool_t behind; /* allocates and registers pinned ones */
};

/* A `data_size` of 0 makes a pool of replies. */
ucs_status_t rcx_pool_init_pinned(rcx_pool_t *pool, rcx_uct_iface_t *iface, size_t data_size,
                                  const rcx_pool_plan_t *plan, rcx_fault_t *fault);
void rcx_pool_cleanup(rcx_pool_t *pool);

/* For an empty pool. False if it stays empty. */
bool rcx_pool_refill(rcx_pool_t *pool);

RCX_INLINE bool rcx_pool_is_exhausted(const rcx_pool_t *pool)
{
    return pool->free == NULL && pool->dry;
}

/* The pool must not be empty. */
RCX_INLINE rcx_send_op_t *rcx_pool_take(rcx_pool_t *pool)
{
    rcx_send_op_t *op = pool->free;

    pool->free = op->next;
    return op;
}

/* NULL if the pool is empty and cannot grow. */
RCX_INLINE rcx_send_op_t *rcx_pool_get(rcx_pool_t *pool)
{
    return pool->free != NULL || rcx_pool_refill(pool) ? rcx_pool_take(pool) : NULL;
}

RCX_INLINE void rcx_send_op_free(rcx_send_op_t *op)
{
    op->next = op->pool->free;
    op->pool->free = op;
}

RCX_INLINE rcx_dma_t rcx_send_op_memory(const rcx_send_op_t *op)
{
    return (rcx_dma_t){op->address, op->key};
}

/* Frees it before the user's completion runs, which may want one. */
RCX_INLINE void rcx_send_op_complete(rcx_send_op_t *op, rcx_cqe_t *cqe, ucs_status_t status)
{
    if (op->finish != NULL) {
        op->finish(op, cqe);
        op->finish = NULL;
    }

    uct_completion_t *comp = op->comp;
    rcx_send_op_free(op);
    if (comp != NULL) {
        op->comp = NULL;
        rcx_complete(comp, status);
    }
}

#endif
