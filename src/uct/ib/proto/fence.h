/* SPDX-License-Identifier: BSD-3-Clause */
/* A fence, which the next request that accesses the peer's memory obeys. */
#ifndef RCX_PROTO_FENCE_H
#define RCX_PROTO_FENCE_H

#include "uct/abi/ucx.h"

typedef struct {
    uint64_t epoch;    /* of the interface's fences, as last seen */
    uint64_t used_end; /* the ring position after the newest request that obeyed it */
    bool due;
    bool is_loose; /* a message has followed it, so a put need only take the ordered key */
} rcx_fence_t;

RCX_INLINE void rcx_fence_raise(rcx_fence_t *fence)
{
    fence->due = true;
    fence->is_loose = false;
}

/* An interface's fence only starts an epoch; each sender finds that on its next slow path. */
RCX_INLINE void rcx_fence_catch_up(rcx_fence_t *fence, uint64_t epoch)
{
    if (rcx_unlikely(fence->epoch != epoch)) {
        fence->epoch = epoch;
        rcx_fence_raise(fence);
    }
}

RCX_INLINE void rcx_fence_use(rcx_fence_t *fence, uint64_t end)
{
    fence->due = false;
    fence->used_end = end;
}

/* Only a message that takes the slow path can loosen it. */
RCX_INLINE bool rcx_fence_awaits_loosening(const rcx_fence_t *fence)
{
    return rcx_unlikely(fence->due) && !fence->is_loose && rcx_release.send_loosens_fence;
}

/* A message needs no flag, since its CQE follows the data of all that came before it. */
RCX_INLINE void rcx_fence_pass(rcx_fence_t *fence, uint64_t end)
{
    if (!rcx_fence_awaits_loosening(fence))
        return;
    fence->due = !rcx_release.send_ends_fence;
    fence->is_loose = true;
    fence->used_end = end;
}

/* The requests from this position on never left. */
RCX_INLINE void rcx_fence_rewind(rcx_fence_t *fence, uint64_t position)
{
    if (fence->used_end > position) {
        rcx_fence_raise(fence);
        fence->used_end = 0;
    }
}

#endif
