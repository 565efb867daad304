/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomic operations on the peer's memory. */
#ifndef RCX_OPS_ATOMIC_H
#define RCX_OPS_ATOMIC_H

#include "uct/ib/mlx5/ring/atomic_wqe.h"
#include "uct/ib/ops/post.h"

/* The arguments of any of UCT's six calls. */
typedef struct {
    enum {
        RCX_ATOMIC_POST,
        RCX_ATOMIC_FETCH,
        RCX_ATOMIC_CSWAP
    } call;
    size_t size;
    unsigned opcode;
    uint64_t value, compare;
    uint64_t address;
    uct_rkey_t rkey;
    void *result;
    uct_completion_t *comp;
} rcx_atomic_args_t;

RCX_INLINE rcx_atomic_t rcx_atomic_for(rcx_atomic_args_t args)
{
    uint64_t value = args.value;

    if (args.call == RCX_ATOMIC_CSWAP)
        return (rcx_atomic_t){true, args.size == 8, value, UINT64_MAX, args.compare, UINT64_MAX};
    switch (args.opcode) {
    case UCT_ATOMIC_OP_AND:
        return (rcx_atomic_t){.swaps = true, .value = 0, .mask = ~value};
    case UCT_ATOMIC_OP_OR:
        return (rcx_atomic_t){.swaps = true, .value = value, .mask = value};
    case UCT_ATOMIC_OP_SWAP:
        return (rcx_atomic_t){.swaps = true, .value = value, .mask = UINT64_MAX};
    case UCT_ATOMIC_OP_XOR: /* an addition without carries */
        return (rcx_atomic_t){.value = value, .mask = UINT64_MAX};
    default:
        return (rcx_atomic_t){.plain = args.size == 8, .value = value};
    }
}

RCX_INLINE void rcx_deliver_reply(void *result, const void *reply, size_t size, bool host_order)
{
    if (size == 4) {
        uint32_t value = be32toh(*(const __be32 *)reply);

        memcpy(result, &value, sizeof(value));
    } else {
        uint64_t value = host_order ? *(const uint64_t *)reply : be64toh(*(const __be64 *)reply);

        memcpy(result, &value, sizeof(value));
    }
}

/* A reply inside a CQE is big-endian on every adapter. It is usually in the short form. */
RCX_INLINE void rcx_finish_atomic(rcx_send_op_t *op, rcx_cqe_t *cqe, size_t size, bool host_order)
{
    if (cqe == NULL)
        return;
    if (rcx_likely(cqe->op_own & MLX5_INLINE_SCATTER_32)) {
        rcx_deliver_reply(op->result, cqe, size, false);
        return;
    }
    rcx_keep_apart();
    if (rcx_cqe_has_data(cqe))
        rcx_deliver_reply(op->result, rcx_cqe_data(cqe), size, false);
    else
        rcx_deliver_reply(op->result, &op->reply, size, host_order);
}

static inline void rcx_finish32(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    rcx_finish_atomic(op, cqe, 4, false);
}

static inline void rcx_finish64(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    rcx_finish_atomic(op, cqe, 8, false);
}

static inline void rcx_finish64_host_order(rcx_send_op_t *op, rcx_cqe_t *cqe)
{
    rcx_finish_atomic(op, cqe, 8, true);
}

RCX_INLINE ucs_status_t rcx_atomic_again(const rcx_post_calls_t *slow, uct_ep_h ep,
                                         rcx_atomic_args_t a)
{
    switch (a.call) {
    case RCX_ATOMIC_POST:
        return a.size == 4 ? slow->post32(ep, a.opcode, a.value, a.address, a.rkey)
                           : slow->post64(ep, a.opcode, a.value, a.address, a.rkey);
    case RCX_ATOMIC_FETCH:
        return a.size == 4
                   ? slow->fetch32(ep, a.opcode, a.value, a.result, a.address, a.rkey, a.comp)
                   : slow->fetch64(ep, a.opcode, a.value, a.result, a.address, a.rkey, a.comp);
    default:
        return a.size == 4
                   ? slow->cswap32(ep, a.compare, a.value, a.address, a.rkey, a.result, a.comp)
                   : slow->cswap64(ep, a.compare, a.value, a.address, a.rkey, a.result, a.comp);
    }
}

/* For an operation that is known to be on offer. */
RCX_INLINE ucs_status_t rcx_atomic_offered(rcx_post_t post, rcx_atomic_args_t args)
{
    rcx_atomic_t atomic = rcx_atomic_for(args);
    size_t body_segments = rcx_atomic_segments(atomic, args.size);
    size_t bbs = rcx_bbs_with(post, body_segments);
    bool fetches = args.call != RCX_ATOMIC_POST;
    rcx_dma_t reply = post.tx->sink;
    rcx_slot_t slot;

    if (!rcx_claim(post, RCX_KIND_ATOMIC, bbs, fetches ? &post.tx->replies : NULL, &slot))
        return rcx_is_slow(post) ? slot.status : rcx_atomic_again(post.slow, post.ep, args);

    rcx_segment_t *body = rcx_body(post, &slot);
    rcx_remote_t remote =
        rcx_remote_ordered(args.address, args.rkey, post.sender->peer.atomic_offset);
    rcx_segment_set_remote(&body[0], remote.address, remote.key);
    rcx_segment_set_operands(&body[1], atomic, args.size);
    if (fetches) {
        rcx_keep_apart(); /* or the loads below are made early, and need registers saved */
        rcx_send_op_t *op = rcx_expect_completion(post, &slot, args.comp);

        op->finish = args.size == 4 ? rcx_finish32 : post.limits->finish_atomic64;
        op->result = args.result;
        reply = rcx_send_op_memory(op);
    } else {
        /* Even a reply that nobody wants may be meant for a CQE, so there must be one. */
        post.sq->signals.newest = slot.position;
    }
    rcx_segment_set_pointer(&body[body_segments - 1], reply, args.size);
    rcx_submit(post, &slot, rcx_atomic_ctrl(atomic, args.size, RCX_WQE_SIGNALLED),
               rcx_wqe_segments(post.format, body_segments), bbs);
    return fetches ? UCS_INPROGRESS : UCS_OK;
}

RCX_INLINE ucs_status_t rcx_atomic(rcx_post_t post, rcx_atomic_args_t args)
{
    const rcx_atomic_offer_t *offer =
        args.size == 4 ? &post.limits->atomics32 : &post.limits->atomics64;
    uint64_t operations = args.call == RCX_ATOMIC_POST ? offer->post : offer->fetch;

    /* Compare-and-swap is in the same set as the fetching ones, but has a call of its own. */
    if (args.call == RCX_ATOMIC_FETCH)
        operations &= ~UCS_BIT(UCT_ATOMIC_OP_CSWAP);
    if (rcx_unlikely(args.opcode >= UCT_ATOMIC_OP_LAST || !(operations >> args.opcode & 1)))
        return rcx_refuse(post.sender, UCS_ERR_UNSUPPORTED,
                          "this call does not offer atomic operation %u on %zu bytes; see the "
                          "interface's attributes",
                          args.opcode, args.size);
    return rcx_atomic_offered(post, args);
}

#endif
