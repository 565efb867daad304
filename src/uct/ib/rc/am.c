/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends active messages. */
#include "uct/ib/rc/post.h"

enum {
    SHORT_HEADERS = RCX_AM_HEADER_SIZE + sizeof(uint64_t),
    ONE_BLOCK_PAYLOAD = RCX_INLINE_ROOM(1, 0) - SHORT_HEADERS
};

static RCX_COLD ucs_status_t refuse_id(rcx_ep_t *ep, uint8_t id)
{
    return rcx_ep_refuse(ep, "active message id %u exceeds the limit of %u", id, RCX_AM_ID_MASK);
}

/* Starts an inline segment with the wire header, and returns where `length` more bytes go. */
RCX_INLINE uint8_t *begin_inline(const rcx_slot_t *slot, uint8_t id, size_t length)
{
    uint8_t *message = rcx_segment_set_inline(slot->wqe->body, RCX_AM_HEADER_SIZE + length);

    rcx_am_header_set(message, id | slot->flow_bits);
    return message + RCX_AM_HEADER_SIZE;
}

RCX_INLINE uint8_t *begin_buffer(const rcx_slot_t *slot, rcx_op_t *op, uint8_t id)
{
    rcx_am_header_set((uint8_t *)op->data, id | slot->flow_bits);
    return (uint8_t *)op->data + RCX_AM_HEADER_SIZE;
}

/* A short message that no WQE holds. `length` is the sum of the iovs. */
RCX_OPERATION(ucs_status_t, am_short_copied,
              (rcx_ep_t * ep, uint8_t id, const uct_iov_t *iov, size_t iovcnt, size_t length), ep,
              id, iov, iovcnt, length)
{
    rcx_pool_t *pool = &rcx_ep_iface(ep)->buffers;
    rcx_slot_t slot;

    if (!rcx_claim(ep, pace, RCX_KIND_AM_SHORT, 1, pool, &slot))
        return RCX_RETRY(am_short_copied, slot, ep, id, iov, iovcnt, length);

    rcx_op_t *op = rcx_pool_take(pool);
    uint8_t *to = begin_buffer(&slot, op, id);
    for (size_t i = 0; i < iovcnt; to += rcx_iov_length(&iov[i++])) {
        if (rcx_iov_length(&iov[i]) != 0)
            memcpy(to, iov[i].buffer, rcx_iov_length(&iov[i]));
    }
    rcx_submit_buffer(ep, pace, &slot, rcx_send_verb, 0, op, RCX_AM_HEADER_SIZE + length, true);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, am_short_iov,
              (uct_ep_h tl_ep, uint8_t id, const uct_iov_t *iov, size_t iovcnt), tl_ep, id, iov,
              iovcnt)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t limit = rcx_ep_iface(ep)->max_short_send - RCX_AM_HEADER_SIZE;
    size_t length = rcx_iov_total(iov, iovcnt);
    size_t segments = rcx_inline_wqe_segments(0, RCX_AM_HEADER_SIZE + length);
    rcx_slot_t slot;

    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return refuse_id(ep, id);
    if (rcx_unlikely(length > limit))
        return rcx_refuse_length(ep, "am_short_iov", length, limit);
    if (segments > RCX_WQE_MAX_SEGMENTS)
        return am_short_copied_at[pace](ep, id, iov, iovcnt, length);
    if (!rcx_claim(ep, pace, RCX_KIND_AM_SHORT, rcx_blocks_for(segments), NULL, &slot))
        return RCX_RETRY(am_short_iov, slot, tl_ep, id, iov, iovcnt);

    uint8_t *to = begin_inline(&slot, id, length);
    for (const uct_iov_t *end = iov + iovcnt; iov != end; iov++) {
        size_t part = iov->length * iov->count;

        rcx_copy_short(to, iov->buffer, part);
        to += part;
    }
    rcx_submit(ep, pace, &slot, rcx_send_verb, segments, rcx_blocks_for(segments));
    return UCS_OK;
}

typedef struct {
    uint8_t id;
    uint64_t header;
    const void *payload;
    size_t length;
} short_t;

RCX_INLINE void send_short(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot, short_t message,
                           size_t blocks)
{
    uint8_t *to = begin_inline(slot, message.id, sizeof(message.header) + message.length);

    memcpy(to, &message.header, sizeof(message.header));
    rcx_copy_short(to + sizeof(message.header), message.payload, message.length);
    rcx_submit(ep, pace, slot, rcx_send_verb,
               rcx_inline_wqe_segments(0, SHORT_HEADERS + message.length), blocks);
}

RCX_OPERATION(ucs_status_t, am_short_large,
              (rcx_ep_t * ep, uint8_t id, uint64_t header, const void *payload, unsigned length),
              ep, id, header, payload, length)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_slot_t slot;

    if (!rcx_claim(ep, pace, RCX_KIND_AM_SHORT, 1, &iface->buffers, &slot))
        return RCX_RETRY(am_short_large, slot, ep, id, header, payload, length);

    rcx_op_t *op = rcx_pool_take(&iface->buffers);
    uint8_t *to = begin_buffer(&slot, op, id);
    memcpy(to, &header, sizeof(header));
    memcpy(to + sizeof(header), payload, length);
    rcx_submit_buffer(ep, pace, &slot, rcx_send_verb, 0, op, SHORT_HEADERS + length, true);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, am_short_any,
              (uct_ep_h tl_ep, uint8_t id, uint64_t header, const void *payload, unsigned length),
              tl_ep, id, header, payload, length)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t limit = rcx_ep_iface(ep)->max_short_send;
    size_t total = SHORT_HEADERS + (size_t)length;
    size_t segments = rcx_inline_wqe_segments(0, total);
    rcx_slot_t slot;

    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return refuse_id(ep, id);
    if (rcx_unlikely(total > limit))
        return rcx_refuse_length(ep, "am_short", total - RCX_AM_HEADER_SIZE,
                                 limit - RCX_AM_HEADER_SIZE);
    if (segments > RCX_WQE_MAX_SEGMENTS)
        return am_short_large_at[pace](ep, id, header, payload, length);
    if (!rcx_claim(ep, pace, RCX_KIND_AM_SHORT, rcx_blocks_for(segments), NULL, &slot))
        return RCX_RETRY(am_short_any, slot, tl_ep, id, header, payload, length);

    send_short(ep, pace, &slot, (short_t){id, header, payload, length}, rcx_blocks_for(segments));
    return UCS_OK;
}

/* A message that fits one block needs no loop, and is within every limit. */
RCX_OPERATION(ucs_status_t, am_short,
              (uct_ep_h tl_ep, uint8_t id, uint64_t header, const void *payload, unsigned length),
              tl_ep, id, header, payload, length)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(length > ONE_BLOCK_PAYLOAD || id > RCX_AM_ID_MASK))
        return am_short_any_at[pace](tl_ep, id, header, payload, length);
    if (!rcx_claim(ep, pace, RCX_KIND_AM_SHORT, 1, NULL, &slot))
        return RCX_RETRY(am_short, slot, tl_ep, id, header, payload, length);

    RCX_EITHER_WAY(slot, send_short(ep, pace, &slot, (short_t){id, header, payload, length}, 1));
    return UCS_OK;
}

RCX_OPERATION(ssize_t, am_bcopy,
              (uct_ep_h tl_ep, uint8_t id, uct_pack_callback_t pack, void *arg, unsigned flags),
              tl_ep, id, pack, arg, flags)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_slot_t slot;

    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return refuse_id(ep, id);
    if (!rcx_claim(ep, pace, RCX_KIND_AM_BCOPY, 1, &iface->buffers, &slot))
        return RCX_RETRY(am_bcopy, slot, tl_ep, id, pack, arg, flags);

    rcx_op_t *op = rcx_pool_take(&iface->buffers);
    size_t length = pack(begin_buffer(&slot, op, id), arg);
    size_t limit = rcx_ep_iface(ep)->plan.segment_size - RCX_AM_HEADER_SIZE;
    if (rcx_unlikely(length > limit)) {
        rcx_op_free(op);
        return rcx_refuse_length(ep, "am_bcopy", length, limit);
    }
    rcx_submit_buffer(ep, pace, &slot, rcx_send_verb, 0, op, RCX_AM_HEADER_SIZE + length, false);
    return (ssize_t)length;
}

RCX_OPERATION(ucs_status_t, am_zcopy,
              (uct_ep_h tl_ep, uint8_t id, const void *header, unsigned header_length,
               const uct_iov_t *iov, size_t iovcnt, unsigned flags, uct_completion_t *comp),
              tl_ep, id, header, header_length, iov, iovcnt, flags, comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    size_t before = rcx_inline_segments(RCX_AM_HEADER_SIZE + (size_t)header_length);
    rcx_verb_t verb = rcx_send_verb;
    rcx_slot_t slot;

    if (rcx_unlikely(id > RCX_AM_ID_MASK))
        return refuse_id(ep, id);
    if (rcx_unlikely(header_length > RCX_MAX_AM_ZCOPY_HEADER))
        return rcx_refuse_length(ep, "am_zcopy header", header_length, RCX_MAX_AM_ZCOPY_HEADER);
    if (rcx_unlikely(iovcnt > RCX_MAX_AM_IOV))
        return rcx_refuse_iov_count(ep, "am_zcopy", iovcnt, RCX_MAX_AM_IOV);
    if (!rcx_claim(ep, pace, RCX_KIND_AM_ZCOPY, rcx_blocks_for(1 + before + iovcnt),
                   &iface->records, &slot))
        return RCX_RETRY(am_zcopy, slot, tl_ep, id, header, header_length, iov, iovcnt, flags,
                         comp);

    rcx_gathered_t payload = rcx_gather(&slot.wqe->body[before], iov, iovcnt);
    size_t limit = iface->plan.segment_size - RCX_AM_HEADER_SIZE;
    if (rcx_unlikely(header_length + payload.bytes > limit))
        return rcx_refuse_length(ep, "am_zcopy", header_length + payload.bytes, limit);

    size_t segments = 1 + before + payload.segments;
    rcx_copy_short(begin_inline(&slot, id, header_length), header, header_length);
    verb.flags |= rcx_signal_for(ep, &slot, comp);
    rcx_submit(ep, pace, &slot, verb, segments, rcx_blocks_for(segments));
    return UCS_INPROGRESS;
}

void RCX_INSTALLER(am)(rcx_iface_t *iface, rcx_pace_t pace)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;

    ops->ep_am_short = am_short_at[pace];
    ops->ep_am_short_iov = am_short_iov_at[pace];
    ops->ep_am_bcopy = am_bcopy_at[pace];
    ops->ep_am_zcopy = am_zcopy_at[pace];
}
