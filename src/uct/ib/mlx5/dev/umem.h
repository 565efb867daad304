/* SPDX-License-Identifier: BSD-3-Clause */
/* Pinned memory for the rings and doorbell records of DEVX queues. */
#ifndef RCX_DEV_UMEM_H
#define RCX_DEV_UMEM_H

#include "uct/ib/base/fault.h"

#include <infiniband/mlx5dv.h>

typedef struct rcx_umem {
    struct rcx_umem *next;
    uint8_t *start;
    size_t size;
    struct mlx5dv_devx_umem *registration;
} rcx_umem_t;

/* A piece of a umem. */
typedef struct {
    const rcx_umem_t *umem;
    uint8_t *address;
} rcx_pinned_t;

/* Pieces of one size, cut from umems that grow, so that many QPs need few mappings. */
typedef struct {
    size_t piece_size;
    size_t next_umem_size;
    rcx_umem_t *umems;
    rcx_pinned_t free; /* each free piece starts with the next one's description */
} rcx_slab_t;

ucs_status_t rcx_umem_create(struct ibv_context *context, size_t size, rcx_umem_t **created,
                             rcx_fault_t *fault);
void rcx_umem_destroy(rcx_umem_t *umem);

static inline uint32_t rcx_pinned_umem_id(rcx_pinned_t pinned)
{
    return pinned.umem->registration->umem_id;
}

static inline size_t rcx_pinned_offset(rcx_pinned_t pinned)
{
    return pinned.address - pinned.umem->start;
}

/* `piece_size` is a power of two. */
void rcx_slab_init(rcx_slab_t *slab, size_t piece_size);
void rcx_slab_cleanup(rcx_slab_t *slab);

/* The piece's first cache line is zero. */
ucs_status_t rcx_slab_take(rcx_slab_t *slab, struct ibv_context *context, rcx_pinned_t *piece,
                           rcx_fault_t *fault);

/* Accepts a piece that was never taken, which is all zero. */
void rcx_slab_give_back(rcx_slab_t *slab, rcx_pinned_t piece);

#endif
