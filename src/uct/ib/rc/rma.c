/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts and gets, and puts that notify their target. */
#include "uct/ib/rc/post.h"

enum {
    ONE_BLOCK_PUT = RCX_INLINE_ROOM(1, 1)
};

static const rcx_verb_t write_verb = {.opcode = MLX5_OPCODE_RDMA_WRITE};
static const rcx_verb_t read_verb = {.opcode = MLX5_OPCODE_RDMA_READ, .flags = RCX_WQE_SIGNALLED};

RCX_INLINE rcx_verb_t notify_verb(uint32_t immediate)
{
    return (rcx_verb_t){MLX5_OPCODE_RDMA_WRITE_IMM, RCX_WQE_SOLICITED, 0, htobe32(immediate)};
}

/* The direct key may allow relaxed ordering, so the put after a fence takes the other one. */
RCX_INLINE void aim_put(const rcx_ep_t *ep, const rcx_slot_t *slot, uint64_t address,
                        uct_rkey_t rkey)
{
    rcx_remote_t remote = slot->fenced ? rcx_remote_ordered(address, rkey, ep->atomic_offset)
                                       : rcx_remote_direct(address, rkey);

    rcx_segment_set_remote(slot->wqe->body, remote.address, remote.key);
}

typedef struct {
    const void *buffer;
    size_t length;
    uint64_t address;
    uct_rkey_t rkey;
} inline_put_t;

RCX_INLINE void put_inline(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot, rcx_verb_t verb,
                           inline_put_t put, size_t blocks)
{
    aim_put(ep, slot, put.address, put.rkey);
    rcx_copy_short(rcx_segment_set_inline(&slot->wqe->body[1], put.length), put.buffer, put.length);
    rcx_submit(ep, pace, slot, verb, put.length == 0 ? 2 : rcx_inline_wqe_segments(1, put.length),
               blocks);
}

RCX_OPERATION(ucs_status_t, put_short_large,
              (rcx_ep_t * ep, const void *buffer, unsigned length, uint64_t address,
               uct_rkey_t rkey),
              ep, buffer, length, address, rkey)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_slot_t slot;

    if (rcx_unlikely(length > iface->max_short_put))
        return rcx_refuse_length(ep, "put_short", length, iface->max_short_put);
    if (!rcx_claim(ep, pace, RCX_KIND_PUT_SHORT, 1, &iface->buffers, &slot))
        return RCX_RETRY(put_short_large, slot, ep, buffer, length, address, rkey);

    rcx_op_t *op = rcx_pool_take(&iface->buffers);
    aim_put(ep, &slot, address, rkey);
    memcpy(op->data, buffer, length);
    rcx_submit_buffer(ep, pace, &slot, write_verb, 1, op, length, true);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, put_short_any,
              (uct_ep_h tl_ep, const void *buffer, unsigned length, uint64_t address,
               uct_rkey_t rkey),
              tl_ep, buffer, length, address, rkey)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t blocks = rcx_blocks_for(rcx_inline_wqe_segments(1, length));
    rcx_slot_t slot;

    if (length > RCX_MAX_INLINE_PUT)
        return put_short_large_at[pace](ep, buffer, length, address, rkey);
    if (!rcx_claim(ep, pace, RCX_KIND_PUT_SHORT, blocks, NULL, &slot))
        return RCX_RETRY(put_short_any, slot, tl_ep, buffer, length, address, rkey);

    put_inline(ep, pace, &slot, write_verb, (inline_put_t){buffer, length, address, rkey}, blocks);
    return UCS_OK;
}

/* A put that fills part of one block needs no loop. */
RCX_OPERATION(ucs_status_t, put_short,
              (uct_ep_h tl_ep, const void *buffer, unsigned length, uint64_t address,
               uct_rkey_t rkey),
              tl_ep, buffer, length, address, rkey)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(length == 0 || length > ONE_BLOCK_PUT))
        return put_short_any_at[pace](tl_ep, buffer, length, address, rkey);
    if (!rcx_claim(ep, pace, RCX_KIND_PUT_SHORT, 1, NULL, &slot))
        return RCX_RETRY(put_short, slot, tl_ep, buffer, length, address, rkey);

    RCX_EITHER_WAY(slot, put_inline(ep, pace, &slot, write_verb,
                                    (inline_put_t){buffer, length, address, rkey}, 1));
    return UCS_OK;
}

RCX_OPERATION(ssize_t, put_bcopy,
              (uct_ep_h tl_ep, uct_pack_callback_t pack, void *arg, uint64_t address,
               uct_rkey_t rkey),
              tl_ep, pack, arg, address, rkey)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_slot_t slot;

    if (!rcx_claim(ep, pace, RCX_KIND_PUT_BCOPY, 1, &iface->buffers, &slot))
        return RCX_RETRY(put_bcopy, slot, tl_ep, pack, arg, address, rkey);

    rcx_op_t *op = rcx_pool_take(&iface->buffers);
    aim_put(ep, &slot, address, rkey);
    size_t length = pack(op->data, arg);
    size_t limit = rcx_ep_iface(ep)->plan.segment_size;
    if (rcx_likely(length - 1 < limit)) {
        rcx_submit_buffer(ep, pace, &slot, write_verb, 1, op, length, false);
        return (ssize_t)length;
    }

    rcx_op_free(op);
    if (length != 0)
        return rcx_refuse_length(ep, "put_bcopy", length, limit);
    rcx_submit(ep, pace, &slot, write_verb, 2, 1);
    return 0;
}

/* The arguments of a zero-copy put or get. */
typedef struct {
    const uct_iov_t *iov;
    size_t iovcnt;
    uint64_t address;
    uct_rkey_t rkey;
    uct_completion_t *comp;
} transfer_t;

#define TRANSFER_PARAMETERS                                                                        \
    (uct_ep_h tl_ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address, uct_rkey_t rkey,       \
     uct_completion_t *comp)
#define TRANSFER_ARGUMENTS tl_ep, iov, iovcnt, address, rkey, comp

RCX_INLINE bool claim_transfer(rcx_ep_t *ep, rcx_pace_t pace, rcx_kind_t kind, size_t iovcnt,
                               rcx_slot_t *slot)
{
    return rcx_claim(ep, pace, kind, rcx_blocks_for(2 + iovcnt), &rcx_ep_iface(ep)->records, slot);
}

RCX_INLINE void submit_transfer(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot,
                                rcx_verb_t verb, size_t iovcnt, size_t pointers)
{
    bool one_block = __builtin_constant_p(iovcnt) && iovcnt <= 2;

    rcx_submit(ep, pace, slot, verb, 2 + pointers, one_block ? 1 : rcx_blocks_for(2 + pointers));
}

RCX_INLINE ucs_status_t write_gathered(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot,
                                       rcx_verb_t verb, transfer_t put)
{
    rcx_gathered_t payload = rcx_gather(&slot->wqe->body[1], put.iov, put.iovcnt);
    size_t limit = rcx_ep_iface(ep)->port.max_message;

    if (rcx_unlikely(payload.bytes > limit))
        return rcx_refuse_length(ep, "put_zcopy", payload.bytes, limit);
    aim_put(ep, slot, put.address, put.rkey);
    verb.flags |= rcx_signal_for(ep, slot, put.comp);
    submit_transfer(ep, pace, slot, verb, put.iovcnt, payload.segments);
    return UCS_INPROGRESS;
}

RCX_OPERATION(ucs_status_t, put_zcopy_any, TRANSFER_PARAMETERS, TRANSFER_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt > RCX_MAX_RMA_IOV))
        return rcx_refuse_iov_count(ep, "put_zcopy", iovcnt, RCX_MAX_RMA_IOV);
    if (!claim_transfer(ep, pace, RCX_KIND_PUT_ZCOPY, iovcnt, &slot))
        return RCX_RETRY(put_zcopy_any, slot, TRANSFER_ARGUMENTS);
    return write_gathered(ep, pace, &slot, write_verb,
                          (transfer_t){iov, iovcnt, address, rkey, comp});
}

RCX_OPERATION(ucs_status_t, put_zcopy, TRANSFER_PARAMETERS, TRANSFER_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt != 1))
        return put_zcopy_any_at[pace](TRANSFER_ARGUMENTS);
    if (!claim_transfer(ep, pace, RCX_KIND_PUT_ZCOPY, 1, &slot))
        return RCX_RETRY(put_zcopy, slot, TRANSFER_ARGUMENTS);
    return write_gathered(ep, pace, &slot, write_verb, (transfer_t){iov, 1, address, rkey, comp});
}

/* An interface that limits the bytes of gets posts them all carefully, so only that pace counts. */
RCX_INLINE void count_get(rcx_op_t *op, rcx_pace_t pace, size_t length)
{
    op->length = length;
    if (pace == RCX_PACE_CAREFUL)
        rcx_container_of(op->pool->iface, rcx_iface_t, base)->get_bytes_left -= (int64_t)length;
}

static void uncount_get(rcx_op_t *op, rcx_cqe_t *cqe)
{
    (void)cqe;
    rcx_container_of(op->pool->iface, rcx_iface_t, base)->get_bytes_left += op->length;
}

static void unpack_get(rcx_op_t *op, rcx_cqe_t *cqe)
{
    if (cqe != NULL)
        op->unpack(op->result, rcx_cqe_has_data(cqe) ? rcx_cqe_data(cqe) : (uint8_t *)op->data,
                   op->length);
}

static void unpack_counted_get(rcx_op_t *op, rcx_cqe_t *cqe)
{
    uncount_get(op, cqe);
    unpack_get(op, cqe);
}

RCX_OPERATION(ucs_status_t, get_bcopy,
              (uct_ep_h tl_ep, uct_unpack_callback_t unpack, void *arg, size_t length,
               uint64_t address, uct_rkey_t rkey, uct_completion_t *comp),
              tl_ep, unpack, arg, length, address, rkey, comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_slot_t slot;

    if (rcx_unlikely(length > iface->plan.segment_size))
        return rcx_refuse_length(ep, "get_bcopy", length, iface->plan.segment_size);
    if (!rcx_claim(ep, pace, RCX_KIND_GET_BCOPY, 1, &iface->buffers, &slot))
        return RCX_RETRY(get_bcopy, slot, tl_ep, unpack, arg, length, address, rkey, comp);

    rcx_op_t *op = rcx_expect_completion(ep, &slot, comp);
    op->finish = pace == RCX_PACE_CAREFUL ? unpack_counted_get : unpack_get;
    op->unpack = unpack;
    op->result = arg;
    count_get(op, pace, length);
    rcx_segment_set_remote(slot.wqe->body, address, (uint32_t)rkey);
    rcx_segment_set_pointer(&slot.wqe->body[1], rcx_op_memory(op), length);
    rcx_submit(ep, pace, &slot, read_verb, 2 + (length != 0), 1);
    return UCS_INPROGRESS;
}

/* A shorter response would land in the CQE, and the CPU must never copy to a zero-copy buffer. */
static RCX_COLD ucs_status_t refuse_get(rcx_ep_t *ep, size_t length)
{
    const rcx_plan_t *plan = &rcx_ep_iface(ep)->plan;

    return rcx_ep_refuse(ep, "get_zcopy length %zu is outside the limits of %u to %u", length,
                         plan->tx.scatter + 1, plan->max_get);
}

RCX_INLINE ucs_status_t read_scattered(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot,
                                       transfer_t get)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    rcx_gathered_t payload = rcx_gather(&slot->wqe->body[1], get.iov, get.iovcnt);

    if (rcx_unlikely(payload.bytes <= iface->plan.tx.scatter ||
                     payload.bytes > iface->plan.max_get))
        return refuse_get(ep, payload.bytes);
    rcx_segment_set_remote(slot->wqe->body, get.address, (uint32_t)get.rkey);

    rcx_op_t *op = rcx_expect_completion(ep, slot, get.comp);
    if (pace == RCX_PACE_CAREFUL) {
        op->finish = uncount_get;
        count_get(op, pace, payload.bytes);
    }
    submit_transfer(ep, pace, slot, read_verb, get.iovcnt, payload.segments);
    return UCS_INPROGRESS;
}

RCX_OPERATION(ucs_status_t, get_zcopy_any, TRANSFER_PARAMETERS, TRANSFER_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt > RCX_MAX_RMA_IOV))
        return rcx_refuse_iov_count(ep, "get_zcopy", iovcnt, RCX_MAX_RMA_IOV);
    if (!claim_transfer(ep, pace, RCX_KIND_GET_ZCOPY, iovcnt, &slot))
        return RCX_RETRY(get_zcopy_any, slot, TRANSFER_ARGUMENTS);
    return read_scattered(ep, pace, &slot, (transfer_t){iov, iovcnt, address, rkey, comp});
}

RCX_OPERATION(ucs_status_t, get_zcopy, TRANSFER_PARAMETERS, TRANSFER_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt != 1))
        return get_zcopy_any_at[pace](TRANSFER_ARGUMENTS);
    if (!claim_transfer(ep, pace, RCX_KIND_GET_ZCOPY, 1, &slot))
        return RCX_RETRY(get_zcopy, slot, TRANSFER_ARGUMENTS);
    return read_scattered(ep, pace, &slot, (transfer_t){iov, 1, address, rkey, comp});
}

/* A notifying put draws on the message budget, but must obey a fence as any put does. */
RCX_INLINE bool may_skip_fence(const rcx_ep_t *ep, rcx_pace_t pace)
{
    return pace == RCX_PACE_CAREFUL || !ep->ledger.fenced;
}

RCX_OPERATION(ucs_status_t, notify_short,
              (uct_ep_h tl_ep, const void *buffer, unsigned length, uint64_t address,
               uct_rkey_t rkey, uint32_t immediate),
              tl_ep, buffer, length, address, rkey, immediate)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    size_t blocks = rcx_blocks_for(rcx_inline_wqe_segments(1, length));
    rcx_slot_t slot;

    _Static_assert(RCX_PUT_NOTIFY_MAX_SHORT == RCX_MAX_INLINE_PUT, "the public limit is a WQE's");
    if (rcx_unlikely(length > RCX_MAX_INLINE_PUT))
        return rcx_refuse_length(ep, "rcx_put_notify_short", length, RCX_MAX_INLINE_PUT);
    if (!may_skip_fence(ep, pace) || !rcx_claim(ep, pace, RCX_KIND_NOTIFY, blocks, NULL, &slot))
        return RCX_RETRY(notify_short, slot, tl_ep, buffer, length, address, rkey, immediate);

    put_inline(ep, pace, &slot, notify_verb(immediate),
               (inline_put_t){buffer, length, address, rkey}, blocks);
    return UCS_OK;
}

RCX_OPERATION(ucs_status_t, notify_zcopy,
              (uct_ep_h tl_ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
               uct_rkey_t rkey, uint32_t immediate, uct_completion_t *comp),
              tl_ep, iov, iovcnt, address, rkey, immediate, comp)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(iovcnt > RCX_MAX_RMA_IOV))
        return rcx_refuse_iov_count(ep, "rcx_put_notify_zcopy", iovcnt, RCX_MAX_RMA_IOV);
    if (!may_skip_fence(ep, pace) || !claim_transfer(ep, pace, RCX_KIND_NOTIFY, iovcnt, &slot))
        return RCX_RETRY(notify_zcopy, slot, tl_ep, iov, iovcnt, address, rkey, immediate, comp);
    return write_gathered(ep, pace, &slot, notify_verb(immediate),
                          (transfer_t){iov, iovcnt, address, rkey, comp});
}

void RCX_INSTALLER(rma)(rcx_iface_t *iface, rcx_pace_t pace)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;
    rcx_pace_t get_pace = iface->plan.get_bytes == INT64_MAX ? pace : RCX_PACE_CAREFUL;

    ops->ep_put_short = put_short_at[pace];
    ops->ep_put_bcopy = put_bcopy_at[pace];
    ops->ep_put_zcopy = put_zcopy_at[pace];
    ops->ep_get_bcopy = get_bcopy_at[get_pace];
    ops->ep_get_zcopy = get_zcopy_at[get_pace];
    iface->put_notify_short = notify_short_at[pace];
    iface->put_notify_zcopy = notify_zcopy_at[pace];
}
