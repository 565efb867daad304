/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts and gets, and puts that notify their target. */
#ifndef RCX_OPS_RMA_H
#define RCX_OPS_RMA_H

#include "uct/ib/ops/iov.h"
#include "uct/ib/ops/post.h"
#include "uct/ib/proto/control.h"

static const rcx_ctrl_t rcx_write_ctrl = {.opcode = MLX5_OPCODE_RDMA_WRITE};
static const rcx_ctrl_t rcx_read_ctrl = {.opcode = MLX5_OPCODE_RDMA_READ,
                                         .flags = RCX_WQE_SIGNALLED};

typedef struct {
    const void *buffer;
    unsigned length;
    uint64_t address;
    uct_rkey_t rkey;
} rcx_put_short_t;

/* The arguments of a zero-copy put or get. */
typedef struct {
    const uct_iov_t *iov;
    size_t iovcnt;
    uint64_t address;
    uct_rkey_t rkey;
    uct_completion_t *comp;
    bool is_one_buffer; /* within its limits */
} rcx_zcopy_t;

RCX_INLINE rcx_gathered_t rcx_gather_zcopy(rcx_segment_t *segments, rcx_zcopy_t zcopy)
{
    const uct_iov_t *iov = zcopy.iov;

    if (!zcopy.is_one_buffer)
        return rcx_gather(segments, iov, zcopy.iovcnt);
    rcx_segment_set_pointer(segments, rcx_dma((uintptr_t)iov->buffer, rcx_key_of(iov->memh)),
                            iov->length);
    return (rcx_gathered_t){1, iov->length};
}

/* The direct key may allow relaxed ordering, so the put after a fence takes the other one. */
RCX_INLINE void rcx_aim_put(rcx_post_t post, const rcx_slot_t *slot, uint64_t address,
                            uct_rkey_t rkey)
{
    rcx_remote_t remote = slot->fenced
                              ? rcx_remote_ordered(address, rkey, post.sender->peer.atomic_offset)
                              : rcx_remote_direct(address, rkey);

    rcx_segment_set_remote(rcx_body(post, slot), remote.address, remote.key);
}

RCX_INLINE void rcx_put_write(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                              rcx_put_short_t put, size_t bbs)
{
    size_t length = put.length;

    rcx_aim_put(post, slot, put.address, put.rkey);
    rcx_copy_short(rcx_segment_set_inline(&rcx_body(post, slot)[1], length), put.buffer, length);
    rcx_submit(post, slot, ctrl,
               length == 0 ? rcx_wqe_segments(post.format, 1)
                           : rcx_inline_wqe_segments(post.format, 1, length),
               bbs);
}

RCX_INLINE ucs_status_t rcx_put_short_again(rcx_post_t post, const rcx_slot_t *slot,
                                            rcx_put_short_t put)
{
    return rcx_is_slow(post)
               ? slot->status
               : post.slow->put_short(post.ep, put.buffer, put.length, put.address, put.rkey);
}

/* A tiny put fits the WQEBBs that any put takes, and needs no loop. */
RCX_INLINE bool rcx_put_short_is_tiny(rcx_post_t post, unsigned length)
{
    return length != 0 && length <= rcx_inline_room(post.format, rcx_bbs_with(post, 2), 1);
}

RCX_INLINE ucs_status_t rcx_put_short_tiny(rcx_post_t post, rcx_put_short_t put)
{
    size_t bbs = rcx_bbs_with(post, 2);
    rcx_slot_t slot;

    post.inlines_slow_path = post.keeps_held_apart = true;
    if (!rcx_claim(post, RCX_KIND_PUT_SHORT, bbs, NULL, &slot))
        return rcx_put_short_again(post, &slot, put);
    if (rcx_likely(!slot.held)) {
        rcx_put_write(post, &slot, rcx_write_ctrl, put, bbs);
    } else {
        rcx_keep_apart();
        rcx_put_write(post, &slot, rcx_write_ctrl, put, bbs);
    }
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_put_short_inline(rcx_post_t post, rcx_put_short_t put)
{
    size_t bbs = rcx_inline_bbs(post, 1, put.length);
    rcx_slot_t slot;

    post.inlines_slow_path = true;
    if (!rcx_claim(post, RCX_KIND_PUT_SHORT, bbs, NULL, &slot))
        return rcx_put_short_again(post, &slot, put);
    rcx_put_write(post, &slot, rcx_write_ctrl, put, bbs);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_put_short_buffered(rcx_post_t post, rcx_put_short_t put)
{
    rcx_slot_t slot;

    if (rcx_unlikely(put.length > post.limits->short_put))
        return rcx_too_long(post, "put_short", put.length, post.limits->short_put);
    if (!rcx_claim(post, RCX_KIND_PUT_SHORT, rcx_bbs_with(post, 2), &post.tx->buffers, &slot))
        return rcx_put_short_again(post, &slot, put);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    rcx_aim_put(post, &slot, put.address, put.rkey);
    memcpy(op->data, put.buffer, put.length);
    rcx_submit_buffer(post, &slot, rcx_write_ctrl, 1, op, put.length, true);
    return UCS_OK;
}

RCX_INLINE ssize_t rcx_put_bcopy(rcx_post_t post, uct_pack_callback_t pack, void *arg,
                                 uint64_t address, uct_rkey_t rkey)
{
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_PUT_BCOPY, rcx_bbs_with(post, 2), &post.tx->buffers, &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->put_bcopy(post.ep, pack, arg, address, rkey);

    rcx_send_op_t *op = rcx_pool_take(slot.pool);
    rcx_aim_put(post, &slot, address, rkey);
    size_t length = pack(op->data, arg);
    size_t limit = post.limits->bcopy;
    rcx_find_slot_again(post, &slot);
    if (rcx_likely(length - 1 < limit)) {
        rcx_submit_buffer(post, &slot, rcx_write_ctrl, 1, op, length, false);
        return (ssize_t)length;
    }

    rcx_send_op_free(op);
    if (length != 0)
        return rcx_too_long(post, "put_bcopy", length, limit);
    rcx_submit(post, &slot, rcx_write_ctrl, rcx_wqe_segments(post.format, 1),
               rcx_bbs_with(post, 1));
    return 0;
}

RCX_INLINE bool rcx_claim_zcopy(rcx_post_t post, rcx_kind_t kind, size_t iovcnt, rcx_slot_t *slot)
{
    return rcx_claim(post, kind, rcx_bbs_with(post, 1 + iovcnt), &post.tx->ops, slot);
}

RCX_INLINE void rcx_submit_zcopy(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                                 size_t iovcnt, size_t pointers)
{
    size_t fewest = rcx_bbs_with(post, 1);
    bool constant = __builtin_constant_p(iovcnt) && rcx_bbs_with(post, 1 + iovcnt) == fewest;

    rcx_submit(post, slot, ctrl, rcx_wqe_segments(post.format, 1 + pointers),
               constant ? fewest : rcx_bbs_with(post, 1 + pointers));
}

RCX_INLINE ucs_status_t rcx_put_gathered(rcx_post_t post, const rcx_slot_t *slot, rcx_ctrl_t ctrl,
                                         rcx_zcopy_t put)
{
    rcx_gathered_t payload = rcx_gather_zcopy(&rcx_body(post, slot)[1], put);

    if (!put.is_one_buffer && rcx_unlikely(payload.bytes > post.limits->message))
        return rcx_too_long(post, "put_zcopy", payload.bytes, post.limits->message);
    rcx_aim_put(post, slot, put.address, put.rkey);
    ctrl.flags |= rcx_signal_for(post, slot, put.comp);
    rcx_submit_zcopy(post, slot, ctrl, put.iovcnt, payload.segments);
    return UCS_INPROGRESS;
}

RCX_INLINE ucs_status_t rcx_put_zcopy(rcx_post_t post, rcx_zcopy_t put)
{
    size_t max_iov = rcx_max_iov(post.format, 1);
    rcx_slot_t slot;

    if (rcx_unlikely(put.iovcnt > max_iov))
        return rcx_too_many_iovs(post, "put_zcopy", put.iovcnt, max_iov);
    if (!rcx_claim_zcopy(post, RCX_KIND_PUT_ZCOPY, put.iovcnt, &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->put_zcopy(post.ep, put.iov, put.iovcnt, put.address,
                                                        put.rkey, put.comp);
    return rcx_put_gathered(post, &slot, rcx_write_ctrl, put);
}

/* Only the slow path counts: an interface that limits the bytes of gets posts them all by it. */
RCX_INLINE void rcx_count_get(rcx_post_t post, rcx_send_op_t *op, size_t length)
{
    op->length = length;
    if (rcx_is_slow(post)) {
        op->get_bytes_left = &post.tx->get_bytes_left;
        post.tx->get_bytes_left -= (int64_t)length;
    }
}

static inline void rcx_uncount_get(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    (void)cqe;
    *op->get_bytes_left += op->length;
}

static inline void rcx_unpack_get(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    if (cqe != NULL)
        op->unpack(op->result, rcx_cqe_has_data(cqe) ? rcx_cqe_data(cqe) : (uint8_t *)op->data,
                   op->length);
}

static inline void rcx_unpack_counted_get(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    rcx_uncount_get(op, cqe);
    rcx_unpack_get(op, cqe);
}

RCX_INLINE ucs_status_t rcx_get_bcopy(rcx_post_t post, uct_unpack_callback_t unpack, void *arg,
                                      size_t length, uint64_t address, uct_rkey_t rkey,
                                      uct_completion_t *comp)
{
    rcx_slot_t slot;

    if (rcx_unlikely(length > post.limits->bcopy))
        return rcx_too_long(post, "get_bcopy", length, post.limits->bcopy);
    if (!rcx_claim(post, RCX_KIND_GET_BCOPY, rcx_bbs_with(post, 2), &post.tx->buffers, &slot))
        return rcx_is_slow(post)
                   ? slot.status
                   : post.slow->get_bcopy(post.ep, unpack, arg, length, address, rkey, comp);

    rcx_send_op_t *op = rcx_expect_completion(post, &slot, comp);
    op->finish = rcx_is_slow(post) ? rcx_unpack_counted_get : rcx_unpack_get;
    op->unpack = unpack;
    op->result = arg;
    rcx_count_get(post, op, length);
    rcx_segment_set_remote(rcx_body(post, &slot), address, (uint32_t)rkey);
    rcx_segment_set_pointer(&rcx_body(post, &slot)[1], rcx_send_op_memory(op), length);
    rcx_submit(post, &slot, rcx_read_ctrl, rcx_wqe_segments(post.format, 1 + (length != 0)),
               rcx_bbs_with(post, 2));
    return UCS_INPROGRESS;
}

/* A shorter response would land in the CQE, and the CPU must never copy to a zero-copy buffer. */
static RCX_COLD ucs_status_t rcx_refuse_get(rcx_sender_t *sender, const rcx_limits_t *limits,
                                            size_t length)
{
    return rcx_refuse(sender, UCS_ERR_INVALID_PARAM,
                      "get_zcopy length %zu is outside the limits of %zu to %zu", length,
                      limits->shortest_get, limits->get);
}

RCX_INLINE ucs_status_t rcx_get_zcopy(rcx_post_t post, rcx_zcopy_t get)
{
    size_t max_iov = rcx_max_iov(post.format, 1);
    rcx_slot_t slot;

    if (rcx_unlikely(get.iovcnt > max_iov))
        return rcx_too_many_iovs(post, "get_zcopy", get.iovcnt, max_iov);
    if (!rcx_claim_zcopy(post, RCX_KIND_GET_ZCOPY, get.iovcnt, &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->get_zcopy(post.ep, get.iov, get.iovcnt, get.address,
                                                        get.rkey, get.comp);

    rcx_gathered_t payload = rcx_gather_zcopy(&rcx_body(post, &slot)[1], get);
    if (!get.is_one_buffer &&
        rcx_unlikely(payload.bytes < post.limits->shortest_get || payload.bytes > post.limits->get))
        return rcx_refuse_get(post.sender, post.limits, payload.bytes);
    rcx_segment_set_remote(rcx_body(post, &slot), get.address, (uint32_t)get.rkey);

    rcx_send_op_t *op = rcx_expect_completion(post, &slot, get.comp);
    if (rcx_is_slow(post)) {
        op->finish = rcx_uncount_get;
        rcx_count_get(post, op, payload.bytes);
    }
    rcx_submit_zcopy(post, &slot, rcx_read_ctrl, get.iovcnt, payload.segments);
    return UCS_INPROGRESS;
}

RCX_INLINE rcx_ctrl_t rcx_notify_ctrl(uint32_t immediate)
{
    return (rcx_ctrl_t){.opcode = MLX5_OPCODE_RDMA_WRITE_IMM,
                        .flags = RCX_WQE_SOLICITED,
                        .immediate = htobe32(immediate)};
}

/* It has no header, so the flow-control bits that were due go in messages of their own. */
RCX_INLINE void rcx_after_notify(rcx_post_t post)
{
    if (rcx_is_slow(post) && rcx_control_waits(post.sender))
        rcx_send_waiting_control(post.sender);
}

RCX_INLINE ucs_status_t rcx_notify_short(rcx_post_t post, rcx_put_short_t put, uint32_t immediate)
{
    size_t limit = rcx_min(RCX_PUT_NOTIFY_MAX_SHORT, rcx_max_inline(post.format, 1));
    size_t bbs = rcx_inline_bbs(post, 1, put.length);
    rcx_slot_t slot;

    if (rcx_unlikely(put.length > limit))
        return rcx_too_long(post, "rcx_put_notify_short", put.length, limit);
    if (!rcx_claim(post, RCX_KIND_NOTIFY, bbs, NULL, &slot))
        return rcx_is_slow(post) ? slot.status
                                 : post.slow->notify_short(post.ep, put.buffer, put.length,
                                                           put.address, put.rkey, immediate);
    rcx_put_write(post, &slot, rcx_notify_ctrl(immediate), put, bbs);
    rcx_after_notify(post);
    return UCS_OK;
}

RCX_INLINE ucs_status_t rcx_notify_zcopy(rcx_post_t post, rcx_zcopy_t put, uint32_t immediate)
{
    size_t max_iov = rcx_max_iov(post.format, 1);
    rcx_slot_t slot;

    if (rcx_unlikely(put.iovcnt > max_iov))
        return rcx_too_many_iovs(post, "rcx_put_notify_zcopy", put.iovcnt, max_iov);
    if (!rcx_claim_zcopy(post, RCX_KIND_NOTIFY, put.iovcnt, &slot))
        return rcx_is_slow(post)
                   ? slot.status
                   : post.slow->notify_zcopy(post.ep, put.iov, put.iovcnt, put.address, put.rkey,
                                             immediate, put.comp);

    ucs_status_t status = rcx_put_gathered(post, &slot, rcx_notify_ctrl(immediate), put);
    rcx_after_notify(post);
    return status;
}

#endif
