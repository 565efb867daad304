/* SPDX-License-Identifier: BSD-3-Clause */
/* The segments of a work request. A WQE is built in one piece; txwq.h sees to the ring's end. */
#ifndef RCX_RING_WQE_H
#define RCX_RING_WQE_H

#include "uct/ib/mlx5/ring/copy.h"

#include <endian.h>
#include <infiniband/mlx5dv.h>
#include <stdbool.h>

enum {
    RCX_SEGMENT_BYTES = 16,
    RCX_SEGMENTS_PER_BB = 4,
    RCX_BLUEFLAME_BBS = 4, /* what a register holds; a larger WQE gets a plain doorbell */
    RCX_WQE_MAX_BBS = 8,
    RCX_WQE_MAX_SEGMENTS = RCX_WQE_MAX_BBS * RCX_SEGMENTS_PER_BB
};

typedef enum {
    RCX_WQE_SOLICITED = MLX5_WQE_CTRL_SOLICITED,
    RCX_WQE_SIGNALLED = MLX5_WQE_CTRL_CQ_UPDATE,
    RCX_WQE_FENCE = 2 << 5,       /* waits for earlier reads and atomics */
    RCX_WQE_STRONG_ORDER = 3 << 5 /* waits for all earlier requests */
} rcx_wqe_flag_t;

/* The bytes of mlx5_wqe_ctrl_seg, cut so that no field needs shifting into place. */
typedef struct __attribute__((packed, may_alias)) {
    uint8_t modifier;
    __be16 index;
    uint8_t opcode;
    uint8_t qpn[3];
    uint8_t segments;
    uint8_t reserved[3];
    uint8_t flags;
    __be32 immediate;
} rcx_ctrl_seg_t;

typedef struct __attribute__((may_alias)) {
    __be32 length;
    uint8_t data[];
} rcx_inline_t;

typedef struct __attribute__((aligned(16), may_alias)) {
    uint8_t bytes[RCX_SEGMENT_BYTES];
} rcx_segment_t;

typedef struct __attribute__((aligned(64), may_alias)) {
    rcx_ctrl_seg_t ctrl;
    rcx_segment_t body[RCX_WQE_MAX_SEGMENTS - 1];
} rcx_wqe_t;

/* What the control segment says of a request, beside its place and size. */
typedef struct {
    uint8_t opcode;
    uint8_t flags;
    uint8_t modifier;
    __be32 immediate;
    uint8_t more_flags; /* kept apart from the constant ones */
} rcx_ctrl_t;

/*
 * The WQEs of a QP type. Between the control segment and the body lies a prefix: none on RC, one
 * segment for XRC's remote SRQ, and one or three for an address vector. With those, an empty put or
 * get takes as many WQEBBs as one of a byte, on which the operations rely.
 */
typedef struct {
    uint8_t prefix;
    uint8_t max_bbs;
    uint8_t slack; /* segments by which another peer's prefix may be longer; limits allow for it */
} rcx_wqe_format_t;

/* The segments of a WQE whose body has so many. */
RCX_INLINE size_t rcx_wqe_segments(rcx_wqe_format_t format, size_t body_segments)
{
    return 1 + format.prefix + body_segments;
}

/* The most that an inline segment holds in `bbs`, after `before` other segments of the body. */
RCX_INLINE size_t rcx_inline_room(rcx_wqe_format_t format, size_t bbs, size_t before)
{
    return (bbs * RCX_SEGMENTS_PER_BB - rcx_wqe_segments(format, before)) * RCX_SEGMENT_BYTES -
           sizeof(rcx_inline_t);
}

RCX_INLINE size_t rcx_inline_segments(size_t length)
{
    return (sizeof(rcx_inline_t) + length + RCX_SEGMENT_BYTES - 1) / RCX_SEGMENT_BYTES;
}

/* The segments of a WQE that ends with inline data, after `before` other segments of its body. */
RCX_INLINE size_t rcx_inline_wqe_segments(rcx_wqe_format_t format, size_t before, size_t length)
{
    return rcx_inline_segments(rcx_wqe_segments(format, before) * RCX_SEGMENT_BYTES + length);
}

RCX_INLINE size_t rcx_bbs_for(size_t segments)
{
    return (segments + RCX_SEGMENTS_PER_BB - 1) / RCX_SEGMENTS_PER_BB;
}

/* `qpn_word` is the second word of the segment with no size in it; see rcx_qpn_word. */
RCX_INLINE void rcx_wqe_set_ctrl(rcx_wqe_t *wqe, __be32 qpn_word, uint64_t index, size_t segments,
                                 rcx_ctrl_t ctrl)
{
    __be32 first = htobe32((uint32_t)ctrl.modifier << 24 | ctrl.opcode);
    __be64 last = htole64((uint64_t)le32toh(ctrl.immediate) << 32 | (uint32_t)ctrl.flags << 24);

    memcpy(&wqe->ctrl, &first, sizeof(first));
    memcpy(wqe->ctrl.qpn, &qpn_word, sizeof(qpn_word));
    memcpy(wqe->ctrl.reserved, &last, sizeof(last));
    /* Narrow stores on top cost less than merging these into the words. */
    __asm__("" : "+m"(wqe->ctrl));
    wqe->ctrl.index = htobe16((uint16_t)index);
    wqe->ctrl.segments = (uint8_t)segments;
    wqe->ctrl.flags |= ctrl.more_flags;
}

/* Returns where the body goes. */
RCX_INLINE rcx_segment_t *rcx_wqe_set_prefix(rcx_wqe_t *wqe, rcx_wqe_format_t format,
                                             const rcx_segment_t *prefix)
{
    for (size_t i = 0; i < format.prefix; i++)
        wqe->body[i] = prefix[i];
    return &wqe->body[format.prefix];
}

RCX_INLINE __be32 rcx_qpn_word(uint32_t qpn)
{
    return htobe32(qpn << 8);
}

/* Returns where the `length` bytes go. */
RCX_INLINE uint8_t *rcx_segment_set_inline(rcx_segment_t *segment, size_t length)
{
    rcx_inline_t *header = (rcx_inline_t *)segment;

    header->length = htobe32((uint32_t)length + MLX5_INLINE_SEG);
    return header->data;
}

/* Memory as the adapter addresses it, ready to be stored. */
typedef struct {
    __be64 address;
    __be32 key;
} rcx_dma_t;

RCX_INLINE rcx_dma_t rcx_dma(uint64_t address, uint32_t key)
{
    rcx_dma_t dma = {htobe64(address), htobe32(key)};

    return dma;
}

/* `length` must not be zero, which would mean 2 GiB. */
RCX_INLINE void rcx_segment_set_pointer(rcx_segment_t *segment, rcx_dma_t memory, size_t length)
{
    struct mlx5_wqe_data_seg *pointer = (struct mlx5_wqe_data_seg *)segment;

    pointer->byte_count = htobe32((uint32_t)length);
    pointer->lkey = memory.key;
    pointer->addr = memory.address;
}

RCX_INLINE void rcx_segment_set_remote(rcx_segment_t *segment, uint64_t address, uint32_t key)
{
    struct mlx5_wqe_raddr_seg *remote = (struct mlx5_wqe_raddr_seg *)segment;

    remote->raddr = htobe64(address);
    remote->rkey = htobe32(key);
    remote->reserved = 0;
}

#endif
