/* SPDX-License-Identifier: BSD-3-Clause */
/* A fence, which the next request that accesses the peer's memory obeys. */
#ifndef RCX_PROTO_FENCE_H
#define RCX_PROTO_FENCE_H

#include "uct/abi/compiler.h"

#include <stdbool.h>

typedef struct {
    uint64_t epoch;    /* of the interface's fences, as last seen */
    uint64_t used_end; /* the ring position after the newest request that obeyed it */
    bool due;
} rcx_fence_t;

/* An interface's fence only starts an epoch; each sender finds that on its next slow path. */
RCX_INLINE void rcx_fence_catch_up(rcx_fence_t *fence, uint64_t epoch)
{
    if (rcx_unlikely(fence->epoch != epoch)) {
        fence->epoch = epoch;
        fence->due = true;
    }
}

RCX_INLINE void rcx_fence_use(rcx_fence_t *fence, uint64_t end)
{
    fence->due = false;
    fence->used_end = end;
}

/* The requests from this position on never left. */
RCX_INLINE void rcx_fence_rewind(rcx_fence_t *fence, uint64_t position)
{
    if (fence->used_end > position) {
        fence->due = true;
        fence->used_end = 0;
    }
}

#endif
