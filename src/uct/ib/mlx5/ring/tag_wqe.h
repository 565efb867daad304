/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests to the adapter's tag list, and what receive CQEs say of tags and strides. */
#ifndef RCX_RING_TAG_WQE_H
#define RCX_RING_TAG_WQE_H

#include "uct/ib/mlx5/ring/cq.h"
#include "uct/ib/mlx5/ring/wqe.h"

#include <infiniband/tm_types.h>

enum {
    RCX_OPCODE_TAG_LIST = 0x28
};

typedef enum {
    RCX_LIST_SYNC,
    RCX_LIST_APPEND,
    RCX_LIST_REMOVE
} rcx_list_operation_t;

typedef struct {
    rcx_list_operation_t operation;
    uint16_t entry;      /* to remove; an append names the entry that the next append will take */
    uint16_t unexpected; /* messages that software has seen, by which the adapter keeps order */
    uint64_t tag, mask;  /* as they travel: UCX does not swap them */
} rcx_list_request_t;

/* Takes two segments. A sync asks for no CQE. */
RCX_INLINE void rcx_segment_set_list_request(rcx_segment_t *segment, rcx_list_request_t request)
{
    enum {
        COUNT_VALID = 0x40,
        CQE_WANTED = 0x80
    };
    struct mlx5_wqe_tm_seg *list = (struct mlx5_wqe_tm_seg *)segment;

    memset(list, 0, sizeof(*list));
    list->opcode = (uint8_t)(request.operation << 4);
    list->flags = COUNT_VALID | (request.operation == RCX_LIST_SYNC ? 0 : CQE_WANTED);
    list->index = htobe16(request.entry);
    list->sw_cnt = htobe16(request.unexpected);
    list->append_tag = request.tag;
    list->append_mask = request.mask;
}

typedef enum {
    RCX_TAG_MATCHED = 0x1, /* the data follows with RCX_TAG_DELIVERED */
    RCX_TAG_DELIVERED = 0x2,
    RCX_TAG_UNEXPECTED = 0x3,
    RCX_TAG_ABSENT = 0x4, /* not a tagged message */
    RCX_TAG_APPENDED = 0x5,
    RCX_TAG_REMOVED = 0x6,
    RCX_TAG_MATCHED_UNFINISHED = 0x9, /* a rendezvous that the adapter will not carry out */
    RCX_TAG_MATCHED_AND_DELIVERED = 0xa,
    RCX_TAG_MATCHED_AND_ABANDONED = 0xb,
    RCX_TAG_ABANDONED = 0xc
} rcx_tag_event_t;

RCX_INLINE rcx_tag_event_t rcx_cqe_tag_event(const rcx_cqe_t *cqe)
{
    return (rcx_tag_event_t)cqe->app_op;
}

RCX_INLINE uint16_t rcx_cqe_tag_entry(const rcx_cqe_t *cqe)
{
    return be16toh(cqe->app_info);
}

/* A removal fails if a message matched the entry first. */
RCX_INLINE bool rcx_cqe_removal_succeeded(const rcx_cqe_t *cqe)
{
    return be32toh(cqe->tm_cqe.success) >> 31;
}

/* One stride of a multi-packet receive. */
typedef struct {
    uint32_t length;
    uint32_t stride;
    uint32_t strides_used;
    bool last;   /* of its message */
    bool filler; /* no data: the adapter skipped strides */
} rcx_fragment_t;

RCX_INLINE rcx_fragment_t rcx_cqe_fragment(const rcx_cqe_t *cqe)
{
    uint32_t word = rcx_cqe_length(cqe);
    uint32_t stride = (uint32_t)cqe->rsvd20[2] << 8 | cqe->rsvd20[3];
    bool filler = word >> 31;
    rcx_fragment_t fragment = {
        word & 0xffff,         stride, filler ? (uint32_t)rcx_max(word >> 16 & 0x1fff, 1) : 1,
        (word >> 30 & 1) != 0, filler,
    };

    return fragment;
}

#endif
