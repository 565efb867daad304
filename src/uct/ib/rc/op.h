/* SPDX-License-Identifier: BSD-3-Clause */
/* What an endpoint remembers of a request until it completes, and the pools of such records. */
#ifndef RCX_RC_OP_H
#define RCX_RC_OP_H

#include "uct/ib/base/buffer_pool.h"
#include "uct/ib/base/fault.h"
#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/wqe.h"

typedef struct rcx_op rcx_op_t;
typedef struct rcx_pool rcx_pool_t;

/* Delivers the result. `cqe` is the request's own, or NULL if the request failed. */
typedef void rcx_op_finish_t(rcx_op_t *op, rcx_cqe_t *cqe);

/* In a free record `comp` and `finish` are NULL, so a post sets only what it needs. */
struct rcx_op {
    rcx_op_t *next;
    rcx_pool_t *pool;
    uint64_t position; /* done once the WQE that starts here is */
    uct_completion_t *comp;
    rcx_op_finish_t *finish;
    void *result;   /* where an atomic's goes, or the argument of `unpack` */
    __be64 address; /* of `data`, or of the place in device memory */
    __be32 key;
    uint8_t wqe_flags; /* whether a request that uses this buffer is signalled */

    volatile rcx_block_t *on_device;
    union {
        struct {
            uct_unpack_callback_t unpack;
            uint32_t length;
            uint64_t reply;
        };
        struct {
            uct_tag_t tag;
            uint32_t sender_number;
        } rendezvous; /* that we owe a FIN for */
    };

    rcx_block_t data[]; /* absent from a pool of plain records, whose address is that of `reply` */
};

/* A stack of free records. Those that the adapter touches come from a libucs pool, pinned. */
struct rcx_pool {
    rcx_op_t *free;
    bool is_pinned, holds_buffers;
    uint64_t size;
    rcx_op_t *chunks;   /* of a pool on the heap; the first record of each links them */
    bool dry;           /* the pool behind gave nothing the last time */
    unsigned lazy_left; /* buffers that may yet be handed out as unsignalled */
    rcx_uct_iface_t *iface;
    rcx_buffer_pool_t behind;
};

/* Makes a pinned pool; one that is all zero is on the heap. A `data_size` of 0 is for replies. */
ucs_status_t rcx_pool_init(rcx_pool_t *pool, rcx_uct_iface_t *iface, size_t data_size,
                           const rcx_uct_pool_config_t *config, rcx_fault_t *fault);
void rcx_pool_cleanup(rcx_pool_t *pool);

/* For an empty pool. False if it stays empty. */
bool rcx_pool_refill(rcx_pool_t *pool);

RCX_INLINE bool rcx_pool_is_exhausted(const rcx_pool_t *pool)
{
    return pool->free == NULL && pool->dry;
}

/* The pool must not be empty. */
RCX_INLINE rcx_op_t *rcx_pool_take(rcx_pool_t *pool)
{
    rcx_op_t *op = pool->free;

    pool->free = op->next;
    return op;
}

RCX_INLINE void rcx_op_free(rcx_op_t *op)
{
    op->next = op->pool->free;
    op->pool->free = op;
}

RCX_INLINE rcx_dma_t rcx_op_memory(const rcx_op_t *op)
{
    return (rcx_dma_t){op->address, op->key};
}

/* Frees the record before the user's completion runs, which may want one. */
RCX_INLINE void rcx_op_complete(rcx_op_t *op, rcx_cqe_t *cqe, ucs_status_t status)
{
    if (op->finish != NULL) {
        op->finish(op, cqe);
        op->finish = NULL;
    }
    rcx_op_free(op);

    uct_completion_t *comp = op->comp;
    if (comp != NULL) {
        op->comp = NULL;
        rcx_complete(comp, status);
    }
}

#endif
