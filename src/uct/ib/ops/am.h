/* SPDX-License-Identifier: BSD-3-Clause */
/* Active messages. */
#ifndef RCX_OPS_AM_H
#define RCX_OPS_AM_H

#include "uct/ib/ops/iov.h"
#include "uct/ib/ops/post.h"

enum {
    RCX_AM_SHORT_HEADERS = RCX_AM_HEADER_SIZE + sizeof(uint64_t)
};

typedef struct {
    uint8_t id;
    uint64_t header;
    const void *payload;
    size_t length;
} rcx_am_short_t;

static RCX_COLD ucs_status_t rcx_refuse_am_id(uct_ep_h ep, const rcx_post_calls_t *calls,
                                              uint8_t id)
{
    return rcx_refuse(calls->sender_of(ep), UCS_ERR_INVALID_PARAM,
                      "active message id %u exceeds the limit of %u", id, RCX_AM_ID_MASK);
}

RCX_INLINE uint8_t rcx_am_id_and_fc_bits(rcx_post_t post, const rcx_slot_t *slot, uint8_t id)
{
    return post.fc_apart ? id : id | slot->fc_bits;
}

/* Starts an inline segment with the wire header, and returns where `length` more bytes go. */
RCX_INLINE uint8_t *rcx_am_begin_inline(rcx_post_t post, const rcx_slot_t *slot, uint8_t id,
                                        size_t length)
{
    uint8_t *message = rcx_segment_set_inline(rcx_body(post, slot), RCX_AM_HEADER_SIZE + length);

    rcx_am_header_set(message, rcx_am_id_and_fc_bits(post, slot, id));
    return message + RCX_AM_HEADER_SIZE;
}

RCX_INLINE uint8_t *rcx_am_begin_buffer(rcx_post_t post, const rcx_slot_t *slot, rcx_send_op_t *op,
                                        uint8_t id)
{
    rcx_am_header_set((uint8_t *)op->data, rcx_am_id_and_fc_bits(post, slot, id));
    return (uint8_t *)op->data + RCX_AM_HEADER_SIZE;
}

/* The most that a message holds inline, after the transport's header. */
RCX_INLINE unsigned rcx_am_inline_room(rcx_post_t post)
{
    return rcx_max_inline(post.format, 0) - RCX_AM_HEADER_SIZE;
}

RCX_INLINE ucs_status_t rcx_am_short_again(rcx_post_t post, const rcx_slot_t *slot,
                                           rcx_am_short_t am)
{
    return rcx_is_slow(post)
               ? slot->status
               : post.slow->am_short(post.ep, am.id, am.header, am.payload, am.length);
}

RCX_INLINE void rcx_am_short_write(rcx_post_t post, const rcx_slot_t *slot, rcx_am_short_t am,
                                   size_t bbs)
{
    size_t length = am.length;
    uint8_t *to = rcx_am_begin_inline(post, slot, am.id, sizeof(am.header) + length);

    memcpy(to, &am.header, sizeof(am.header));
    rcx_copy_short(to + sizeof(am.header), am.payload, length);
    rcx_submit(post, slot, rcx_send_ctrl,
               rcx_inline_wqe_segments(post.format, 0, RCX_AM_SHORT_HEADERS + length), bbs);
}

/* A tiny message fits the WQEBBs that any message takes: it needs no loop, and is within limits. */
RCX_INLINE bool rcx_am_short_is_tiny(rcx_post_t post, uint8_t id, unsigned length)
{
    unsigned room = rcx_inline_room(post.format, rcx_bbs_with(post, 1), 0);

    return rcx_likely(length <= room - RCX_AM_SHORT_HEADERS) && rcx_likely(id <= RCX_AM_ID_MASK);
}

RCX_INLINE ucs_status_t rcx_am_short_tiny(rcx_post_t post, rcx_am_short_t am)
{
    size_t bbs = rcx_bbs_with(post, 1);
    rcx_slot_t slot;

    post.inlines_slow_path = post.keeps_held_apart = true;
    if (!rcx_claim(post, RCX_KIND_AM_SHORT, bbs, NULL, &slot))
        return rcx_am_short_again(post, &slot, am);
    if (rcx_likely(!slot.held)) {
        rcx_am_short_write(post, &slot, am, bbs);
    } else {
        rcx_keep_apart();
        rcx_am_short_write(post, &slot, am, bbs);
    }
    return UCS_OK;
}

/* `length` includes the user's header. */
RCX_INLINE bool rcx_am_short_is_valid(rcx_post_t post, uint8_t id, size_t length)
{
    return id <= RCX_AM_ID_MASK && RCX_AM_HEADER_SIZE + length <= post.limits->short_send;
}

RCX_INLINE ucs_status_t rcx_am_short_refuse(rcx_post_t post, const char *what, uint8_t id,
                                            size_t length)
{
    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return rcx_refuse_am_id(post.ep, post.slow, id);
    return rcx_too_long(post, what, length, post.limits->short_send - RCX_AM_HEADER_SIZE);
}

RCX_INLINE ucs_status_t rcx_am_short_inline(rcx_post_t post, rcx_am_short_t am)
{
    size_t bbs = rcx_inline_bbs(post, 0, RCX_AM_SHORT_HEADERS + am.length);
    rcx_slot_t slot;

    post.inlines_slow_path = true;
    if (rcx_unlikely(!rcx_am_short_is_valid(post, am.id, sizeof(am.header) + am.length)))
        return rcx_am_short_refuse(post, "am_short", am.id, sizeof(am.header) + am.length);
    if (!rcx_claim(post, RCX_KIND_AM_SHORT, bbs, NULL, &slot))
        return rcx_am_short_again(post, &slot, am);
    rcx_am_short_write(post, &slot, am, bbs);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_am_short_buffered(rcx_post_t post, rcx_am_short_t am)
{
    rcx_slot_t slot;

    if (rcx_unlikely(!rcx_am_short_is_valid(post, am.id, sizeof(am.header) + am.length)))
        return rcx_am_short_refuse(post, "am_short", am.id, sizeof(am.header) + am.length);
    if (!rcx_claim(post, RCX_KIND_AM_SHORT, rcx_bbs_with(post, 1), &post.tx->buffers, &slot))
        return rcx_am_short_again(post, &slot, am);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    uint8_t *to = rcx_am_begin_buffer(post, &slot, op, am.id);
    memcpy(to, &am.header, sizeof(am.header));
    memcpy(to + sizeof(am.header), am.payload, am.length);
    rcx_submit_buffer(post, &slot, rcx_send_ctrl, 0, op, RCX_AM_SHORT_HEADERS + am.length, true);
    return UCS_OK;
}

/* In these two, `length` is the sum of the iovs, and the message is valid. */
RCX_INLINE ucs_status_t rcx_am_short_iov_inline(rcx_post_t post, uint8_t id, const uct_iov_t *iov,
                                                size_t iovcnt, size_t length)
{
    size_t segments = rcx_inline_wqe_segments(post.format, 0, RCX_AM_HEADER_SIZE + length);
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_AM_SHORT, rcx_bbs_for(segments), NULL, &slot))
        return rcx_is_slow(post) ? slot.status : post.slow->am_short_iov(post.ep, id, iov, iovcnt);

    uint8_t *to = rcx_am_begin_inline(post, &slot, id, length);
    for (const uct_iov_t *end = iov + iovcnt; iov != end; iov++) {
        size_t part = iov->length * iov->count;

        rcx_copy_short(to, iov->buffer, part);
        to += part;
    }
    rcx_submit(post, &slot, rcx_send_ctrl, segments, rcx_bbs_for(segments));
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_am_short_iov_buffered(rcx_post_t post, uint8_t id, const uct_iov_t *iov,
                                                  size_t iovcnt, size_t length)
{
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_AM_SHORT, rcx_bbs_with(post, 1), &post.tx->buffers, &slot))
        return rcx_is_slow(post) ? slot.status : post.slow->am_short_iov(post.ep, id, iov, iovcnt);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    uint8_t *to = rcx_am_begin_buffer(post, &slot, op, id);
    for (size_t i = 0; i < iovcnt; to += rcx_iov_length(&iov[i++])) {
        if (rcx_iov_length(&iov[i]) != 0)
            memcpy(to, iov[i].buffer, rcx_iov_length(&iov[i]));
    }
    rcx_submit_buffer(post, &slot, rcx_send_ctrl, 0, op, RCX_AM_HEADER_SIZE + length, true);
    return UCS_OK;
}

RCX_INLINE ssize_t rcx_am_bcopy(rcx_post_t post, unsigned id, uct_pack_callback_t pack, void *arg)
{
    rcx_slot_t slot;

    __asm__("" : "+r"(id)); /* or it is kept both narrow and wide */
    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return rcx_refuse_am_id(post.ep, post.slow, id);
    post.inlines_slow_path = true;
    if (!rcx_claim(post, RCX_KIND_AM_BCOPY, rcx_bbs_with(post, 1), &post.tx->buffers, &slot))
        return rcx_is_slow(post) ? slot.status : post.slow->am_bcopy(post.ep, id, pack, arg, 0);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    size_t length = pack(rcx_am_begin_buffer(post, &slot, op, id), arg);

    rcx_find_slot_again(post, &slot);
    post.tx = post.sq->tx; /* for the same reason */
    if (rcx_unlikely(length > post.tx->am_buffer_room)) {
        rcx_keep_apart();
        rcx_send_op_free(op);
        return rcx_too_long(post, "am_bcopy", length, post.tx->am_buffer_room);
    }
    rcx_submit_buffer(post, &slot, rcx_send_ctrl, 0, op, RCX_AM_HEADER_SIZE + length, false);
    return (ssize_t)length;
}

/* Posts an empty pack on a queue that gathers. False if that would take the slow path. */
RCX_INLINE bool rcx_am_open_pack(rcx_post_t post, rcx_open_pack_t *pack)
{
    size_t bbs = rcx_bbs_with(post, 1);
    rcx_slot_t slot;

    if (rcx_is_slow(post) || !rcx_claim(post, RCX_KIND_AM_SHORT, bbs, &post.tx->buffers, &slot))
        return false;

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    struct mlx5_wqe_data_seg *pointer = (struct mlx5_wqe_data_seg *)rcx_body(post, &slot);
    rcx_ctrl_t ctrl = rcx_send_ctrl;

    pack->start = (uint8_t *)op->data;
    pack->next = rcx_am_begin_buffer(post, &slot, op, RCX_AM_PACK);
    pack->length = &pointer->byte_count;
    rcx_segment_set_pointer(rcx_body(post, &slot), rcx_send_op_memory(op), RCX_AM_HEADER_SIZE);
    rcx_sq_track(post.sq, op, slot.position);
    /* Its CQE costs a message little, and keeps the buffers few and in the cache. */
    ctrl.flags |= RCX_WQE_SIGNALLED;
    post.sq->signals.newest = slot.position;
    rcx_submit(post, &slot, ctrl, rcx_wqe_segments(post.format, 1), bbs);
    return true;
}

RCX_INLINE ucs_status_t rcx_am_zcopy(rcx_post_t post, uint8_t id, const void *header,
                                     unsigned header_length, const uct_iov_t *iov, size_t iovcnt,
                                     uct_completion_t *comp)
{
    size_t before = rcx_inline_segments(RCX_AM_HEADER_SIZE + (size_t)header_length);
    size_t header_limit = rcx_max_am_zcopy_header(post.format);
    rcx_ctrl_t ctrl = rcx_send_ctrl;
    rcx_slot_t slot;

    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return rcx_refuse_am_id(post.ep, post.slow, id);
    if (rcx_unlikely(header_length > header_limit))
        return rcx_too_long(post, "am_zcopy header", header_length, header_limit);
    if (rcx_unlikely(iovcnt > RCX_MAX_AM_IOV))
        return rcx_too_many_iovs(post, "am_zcopy", iovcnt, RCX_MAX_AM_IOV);
    if (!rcx_claim(post, RCX_KIND_AM_ZCOPY, rcx_bbs_with(post, before + iovcnt), &post.tx->ops,
                   &slot))
        return rcx_is_slow(post)
                   ? slot.status
                   : post.slow->am_zcopy(post.ep, id, header, header_length, iov, iovcnt, 0, comp);

    rcx_gathered_t payload = rcx_gather(&rcx_body(post, &slot)[before], iov, iovcnt);
    size_t limit = post.tx->am_buffer_room;
    if (rcx_unlikely(header_length + payload.bytes > limit))
        return rcx_too_long(post, "am_zcopy", header_length + payload.bytes, limit);

    size_t segments = rcx_wqe_segments(post.format, before + payload.segments);
    rcx_copy_short(rcx_am_begin_inline(post, &slot, id, header_length), header, header_length);
    ctrl.flags |= rcx_signal_for(post, &slot, comp);
    rcx_submit(post, &slot, ctrl, segments, rcx_bbs_for(segments));
    return UCS_INPROGRESS;
}

#endif
