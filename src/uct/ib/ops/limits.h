/* SPDX-License-Identifier: BSD-3-Clause */
/* The largest request of each kind, which follows from the WQE's format and from the plan. */
#ifndef RCX_OPS_LIMITS_H
#define RCX_OPS_LIMITS_H

#include "uct/ib/rx/am_header.h"
#include "uct/ib/tx/tx.h"

enum {
    RCX_MAX_AM_IOV = 3
};

/* The most inline bytes after `before` other segments of the body. */
RCX_INLINE size_t rcx_max_inline(rcx_wqe_format_t format, size_t before)
{
    return rcx_inline_room(format, format.max_bbs, format.slack + before);
}

RCX_INLINE size_t rcx_max_am_zcopy_header(rcx_wqe_format_t format)
{
    return rcx_max_inline(format, RCX_MAX_AM_IOV) - RCX_AM_HEADER_SIZE;
}

RCX_INLINE size_t rcx_max_iov(rcx_wqe_format_t format, size_t before)
{
    return (size_t)format.max_bbs * RCX_SEGMENTS_PER_BB -
           rcx_wqe_segments(format, format.slack + before);
}

/* Sets of atomics have a bit for each uct_atomic_op_t. */
typedef struct {
    uint64_t post, fetch;
} rcx_atomic_offer_t;

/* Lengths include the transport's headers. */
typedef struct {
    uint32_t short_send, short_put;
    uint32_t tag_bcopy, tag_zcopy;
    uint32_t list; /* elements */
    size_t bcopy;
    size_t message;
    size_t shortest_get, get; /* of a get_zcopy; a shorter response would land in the CQE */
    rcx_atomic_offer_t atomics32, atomics64;
    rcx_send_op_finish_t *finish_atomic64; /* the dispatcher knows the adapter's byte order */
    rcx_pool_t *tag_buffers;
} rcx_limits_t;

/* `tx` must have its pools. */
void rcx_limits_init(rcx_limits_t *limits, rcx_tx_t *tx);

#endif
