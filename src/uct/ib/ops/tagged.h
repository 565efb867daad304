/* SPDX-License-Identifier: BSD-3-Clause */
/* Tagged sends, for the peer's adapter to match. */
#ifndef RCX_OPS_TAGGED_H
#define RCX_OPS_TAGGED_H

#include "uct/ib/ops/iov.h"
#include "uct/ib/ops/post.h"
#include "uct/ib/tag/rendezvous.h"

typedef struct {
    uct_tag_t tag;
    const void *data;
    size_t length;
} rcx_tag_short_t;

/* A 64-bit immediate travels in two halves: the upper in the header, the lower in the WQE. */
RCX_INLINE rcx_ctrl_t rcx_eager_ctrl(uint64_t immediate)
{
    return (rcx_ctrl_t){.opcode = immediate != 0 ? MLX5_OPCODE_SEND_IMM : MLX5_OPCODE_SEND,
                        .flags = RCX_WQE_SOLICITED,
                        .immediate = (__be32)immediate};
}

RCX_INLINE bool rcx_claim_tag_inline(rcx_post_t post, rcx_kind_t kind, size_t length,
                                     rcx_slot_t *slot)
{
    return rcx_claim(post, kind, rcx_inline_bbs(post, 0, RCX_TAG_HEADER_SIZE + length), NULL, slot);
}

RCX_INLINE void rcx_tag_write(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                              rcx_tag_short_t message)
{
    size_t length = RCX_TAG_HEADER_SIZE + message.length;
    size_t segments = rcx_inline_wqe_segments(post.format, 0, length);
    uint8_t *to = rcx_segment_set_inline(rcx_body(post, slot), length);

    rcx_tag_header_set(to, IBV_TMH_EAGER, message.tag, 0);
    rcx_copy_short(to + RCX_TAG_HEADER_SIZE, message.data, message.length);
    rcx_submit(post, slot, ctrl, segments, rcx_bbs_for(segments));
}

RCX_INLINE ucs_status_t rcx_eager_short_again(rcx_post_t post, const rcx_slot_t *slot,
                                              rcx_tag_short_t message)
{
    return rcx_is_slow(post)
               ? slot->status
               : post.slow->eager_short(post.ep, message.tag, message.data, message.length);
}

/* The length must be within the limit, for the next too. */
RCX_INLINE ucs_status_t rcx_eager_short_inline(rcx_post_t post, rcx_tag_short_t message)
{
    rcx_slot_t slot;

    if (!rcx_claim_tag_inline(post, RCX_KIND_TAG_EAGER, message.length, &slot))
        return rcx_eager_short_again(post, &slot, message);
    rcx_tag_write(post, &slot, rcx_send_ctrl, message);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_eager_short_buffered(rcx_post_t post, rcx_tag_short_t message)
{
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_TAG_EAGER, rcx_bbs_with(post, 1), &post.tx->buffers, &slot))
        return rcx_eager_short_again(post, &slot, message);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    rcx_tag_header_set((uint8_t *)op->data, IBV_TMH_EAGER, message.tag, 0);
    memcpy((uint8_t *)op->data + RCX_TAG_HEADER_SIZE, message.data, message.length);
    rcx_submit_buffer(post, &slot, rcx_send_ctrl, 0, op, RCX_TAG_HEADER_SIZE + message.length,
                      true);
    return UCS_OK;
}

RCX_INLINE ssize_t rcx_eager_bcopy(rcx_post_t post, uct_tag_t tag, uint64_t immediate,
                                   uct_pack_callback_t pack, void *arg)
{
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_TAG_EAGER, rcx_bbs_with(post, 1), post.limits->tag_buffers,
                   &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->eager_bcopy(post.ep, tag, immediate, pack, arg, 0);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    rcx_tag_header_set((uint8_t *)op->data, IBV_TMH_EAGER, tag, immediate >> 32);
    size_t length = pack((uint8_t *)op->data + RCX_TAG_HEADER_SIZE, arg);
    size_t limit = post.limits->tag_bcopy - RCX_TAG_HEADER_SIZE;
    if (rcx_unlikely(length > limit)) {
        rcx_send_op_free(op);
        return rcx_too_long(post, "tag_eager_bcopy", length, limit);
    }
    rcx_submit_buffer(post, &slot, rcx_eager_ctrl(immediate), 0, op, RCX_TAG_HEADER_SIZE + length,
                      false);
    return (ssize_t)length;
}

RCX_INLINE ucs_status_t rcx_eager_zcopy(rcx_post_t post, uct_tag_t tag, uint64_t immediate,
                                        const uct_iov_t *iov, size_t iovcnt, uct_completion_t *comp)
{
    size_t before = rcx_inline_segments(RCX_TAG_HEADER_SIZE);
    size_t max_iov = rcx_max_iov(post.format, before);
    rcx_ctrl_t ctrl = rcx_eager_ctrl(immediate);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt > max_iov))
        return rcx_too_many_iovs(post, "tag_eager_zcopy", iovcnt, max_iov);
    if (!rcx_claim(post, RCX_KIND_TAG_EAGER, rcx_bbs_with(post, before + iovcnt), &post.tx->ops,
                   &slot))
        return rcx_is_slow(post)
                   ? slot.status
                   : post.slow->eager_zcopy(post.ep, tag, immediate, iov, iovcnt, 0, comp);

    rcx_gathered_t payload = rcx_gather(&rcx_body(post, &slot)[before], iov, iovcnt);
    size_t segments = rcx_wqe_segments(post.format, before + payload.segments);
    size_t limit = post.limits->tag_zcopy - RCX_TAG_HEADER_SIZE;
    if (rcx_unlikely(payload.bytes > limit))
        return rcx_too_long(post, "tag_eager_zcopy", payload.bytes, limit);

    rcx_tag_header_set(rcx_segment_set_inline(rcx_body(post, &slot), RCX_TAG_HEADER_SIZE),
                       IBV_TMH_EAGER, tag, immediate >> 32);
    ctrl.flags |= rcx_signal_for(post, &slot, comp);
    rcx_submit(post, &slot, ctrl, segments, rcx_bbs_for(segments));
    return UCS_INPROGRESS;
}

/* An immediate of zero, which an eager send never has, marks a rendezvous left to software. */
RCX_INLINE ucs_status_t rcx_rendezvous_request(rcx_post_t post, rcx_tag_short_t message)
{
    size_t limit =
        rcx_min(post.limits->bcopy, rcx_max_inline(post.format, 0)) - RCX_TAG_HEADER_SIZE;
    rcx_slot_t slot;

    if (rcx_unlikely(message.length > limit))
        return rcx_too_long(post, "tag_rndv_request", message.length, limit);
    if (!rcx_claim_tag_inline(post, RCX_KIND_TAG_RENDEZVOUS, message.length, &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->rendezvous_request(post.ep, message.tag, message.data,
                                                                 message.length, 0);
    rcx_tag_write(post, &slot,
                  (rcx_ctrl_t){.opcode = MLX5_OPCODE_SEND_IMM, .flags = RCX_WQE_SOLICITED},
                  message);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_check_rendezvous(rcx_post_t post, size_t header_length,
                                             const uct_iov_t *iov, size_t iovcnt)
{
    size_t header_limit = post.tags->rendezvous_header_room + RCX_RENDEZVOUS_SPILL;

    if (rcx_unlikely(iovcnt > 1))
        return rcx_too_many_iovs(post, "tag_rndv_zcopy", iovcnt, 1);
    if (rcx_unlikely(header_length > header_limit))
        return rcx_too_long(post, "tag_rndv_zcopy header", header_length, header_limit);
    if (rcx_unlikely(rcx_iov_total(iov, iovcnt) > post.limits->message))
        return rcx_too_long(post, "tag_rndv_zcopy", rcx_iov_length(iov), post.limits->message);
    return UCS_OK;
}

RCX_INLINE ucs_status_ptr_t rcx_rendezvous(rcx_post_t post, rcx_tag_short_t header,
                                           const uct_iov_t *iov, size_t iovcnt,
                                           uct_completion_t *comp)
{
    size_t kept = rcx_min(header.length, post.tags->rendezvous_header_room);
    size_t spilled = header.length - kept;
    size_t headers = rcx_rendezvous_headers_size(post.return_address != NULL);
    size_t length = headers + kept;
    size_t segments = rcx_inline_wqe_segments(post.format, 0, length);
    ucs_status_t status = rcx_check_rendezvous(post, header.length, iov, iovcnt);
    rcx_slot_t slot;

    if (rcx_unlikely(status != UCS_OK))
        return UCS_STATUS_PTR(status);
    if (!rcx_claim(post, RCX_KIND_TAG_RENDEZVOUS, rcx_bbs_for(segments), NULL, &slot))
        return rcx_is_slow(post) ? UCS_STATUS_PTR(slot.status)
                                 : post.slow->rendezvous(post.ep, header.tag, header.data,
                                                         header.length, iov, iovcnt, 0, comp);

    const rcx_rendezvous_t *send =
        rcx_rendezvous_begin(post.tags, post.tag_peer, slot.position, comp);
    if (rcx_unlikely(send == NULL))
        return UCS_STATUS_PTR(rcx_fail_request(post.sender, UCS_ERR_NO_MEMORY));

    size_t bytes = rcx_iov_total(iov, iovcnt);
    struct ibv_rvh source = {0};
    if (bytes != 0)
        source = (struct ibv_rvh){htobe64((uintptr_t)iov->buffer), htobe32(rcx_key_of(iov->memh)),
                                  htobe32(bytes)};

    const uint8_t *from = header.data;
    uint8_t *to = rcx_segment_set_inline(rcx_body(post, &slot), length);
    uint8_t *spill = to + offsetof(struct ibv_tmh, reserved);
    rcx_tag_header_set(to, IBV_TMH_RNDV, header.tag, send->id);
    spill[0] = spilled;
    for (size_t i = 0; i < spilled; i++)
        spill[1 + i] = from[i];
    memcpy(to + RCX_TAG_HEADER_SIZE, &source, sizeof(source));
    if (post.return_address != NULL)
        memcpy(to + headers - sizeof(rcx_segment_t), post.return_address, sizeof(rcx_segment_t));
    rcx_copy_short(to + headers, from + spilled, kept);
    rcx_submit(post, &slot, rcx_send_ctrl, segments, rcx_bbs_for(segments));
    return (ucs_status_ptr_t)(uintptr_t)send->id;
}

#endif
