/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of buffers, as UCT passes them. */
#ifndef RCX_OPS_IOV_H
#define RCX_OPS_IOV_H

#include "uct/abi/keys.h"
#include "uct/ib/mlx5/ring/wqe.h"

/* Saturates beyond every limit, so that a sum of them cannot wrap around. */
RCX_INLINE size_t rcx_iov_length(const uct_iov_t *iov)
{
    return rcx_min(iov->length, 1U << 31) * iov->count;
}

RCX_INLINE size_t rcx_iov_total(const uct_iov_t *iov, size_t count)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total = rcx_min(total + rcx_iov_length(&iov[i]), 1UL << 62);
    return total;
}

/* The common case, which needs no arithmetic and no further check. */
RCX_INLINE bool rcx_is_one_buffer(const uct_iov_t *iov, size_t count, size_t shortest,
                                  size_t longest)
{
    return rcx_likely(count == 1) && rcx_likely(iov->count == 1) &&
           rcx_likely(iov->length >= shortest) && rcx_likely(iov->length <= longest);
}

typedef struct {
    size_t segments;
    size_t bytes;
} rcx_gathered_t;

/* Writes a pointer for each buffer that is not empty. Never touches the buffers. */
RCX_INLINE rcx_gathered_t rcx_gather(rcx_segment_t *segments, const uct_iov_t *iov, size_t count)
{
    rcx_gathered_t gathered = {0, 0};

    for (size_t i = 0; i < count; i++) {
        size_t length = rcx_iov_length(&iov[i]);

        if (rcx_unlikely(length == 0))
            continue;
        rcx_segment_set_pointer(&segments[gathered.segments++],
                                rcx_dma((uintptr_t)iov[i].buffer, rcx_key_of(iov[i].memh)), length);
        gathered.bytes = count == 1 ? length : rcx_min(gathered.bytes + length, 1UL << 62);
    }
    return gathered;
}

#endif
