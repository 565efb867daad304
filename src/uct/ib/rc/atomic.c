/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomic operations on the peer's memory. */
#include "uct/ib/mlx5/ring/atomic_wqe.h"
#include "uct/ib/rc/post.h"

RCX_INLINE rcx_atomic_t atomic_for(uct_atomic_op_t opcode, uint64_t value, size_t size)
{
    switch (opcode) {
    case UCT_ATOMIC_OP_AND:
        return (rcx_atomic_t){.swaps = true, .value = 0, .mask = ~value};
    case UCT_ATOMIC_OP_OR:
        return (rcx_atomic_t){.swaps = true, .value = value, .mask = value};
    case UCT_ATOMIC_OP_SWAP:
        return (rcx_atomic_t){.swaps = true, .value = value, .mask = UINT64_MAX};
    case UCT_ATOMIC_OP_XOR: /* an addition without carries */
        return (rcx_atomic_t){.value = value, .mask = UINT64_MAX};
    default:
        return (rcx_atomic_t){.plain = size == 8, .value = value};
    }
}

RCX_INLINE rcx_atomic_t compare_swap(uint64_t compare, uint64_t swap, size_t size)
{
    return (rcx_atomic_t){true, size == 8, swap, UINT64_MAX, compare, UINT64_MAX};
}

/* A reply inside a CQE is big-endian on every adapter. */
RCX_INLINE void finish_atomic(rcx_op_t *op, rcx_cqe_t *cqe, size_t size, bool host_order)
{
    if (cqe == NULL)
        return;

    bool scattered = rcx_cqe_has_data(cqe);
    const void *reply = scattered ? (const void *)rcx_cqe_data(cqe) : &op->reply;
    if (size == 4) {
        uint32_t value = be32toh(*(const __be32 *)reply);

        memcpy(op->result, &value, sizeof(value));
    } else {
        uint64_t value = host_order && !scattered ? op->reply : be64toh(*(const __be64 *)reply);

        memcpy(op->result, &value, sizeof(value));
    }
}

static void finish32(rcx_op_t *op, rcx_cqe_t *cqe)
{
    finish_atomic(op, cqe, 4, false);
}

static void finish64(rcx_op_t *op, rcx_cqe_t *cqe)
{
    finish_atomic(op, cqe, 8, false);
}

static void finish64_host_order(rcx_op_t *op, rcx_cqe_t *cqe)
{
    finish_atomic(op, cqe, 8, true);
}

typedef struct {
    rcx_atomic_t atomic;
    size_t size;
    uint64_t address;
    uct_rkey_t rkey;
    bool fetches;
    void *result;
    uct_completion_t *comp;
} request_t;

/* False if there was no room; `slot` then says why. */
RCX_INLINE bool post(rcx_ep_t *ep, rcx_pace_t pace, request_t request, rcx_slot_t *slot)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);
    size_t segments = rcx_atomic_segments(request.atomic, request.size);
    rcx_dma_t reply = iface->sink;

    if (!rcx_claim(ep, pace, RCX_KIND_ATOMIC, rcx_blocks_for(segments),
                   request.fetches ? &iface->replies : NULL, slot))
        return false;

    rcx_remote_t remote = rcx_remote_ordered(request.address, request.rkey, ep->atomic_offset);
    rcx_segment_set_remote(slot->wqe->body, remote.address, remote.key);
    rcx_segment_set_operands(&slot->wqe->body[1], request.atomic, request.size);
    if (request.fetches) {
        rcx_op_t *op = rcx_expect_completion(ep, slot, request.comp);

        op->finish = request.size == 4 ? finish32 : iface->finish_atomic64;
        op->result = request.result;
        reply = rcx_op_memory(op);
    }
    /* Even a reply that nobody wants may be meant for a CQE, so there must be one. */
    ep->ledger.signalled = slot->position;
    rcx_segment_set_pointer(&slot->wqe->body[segments - 2], reply, request.size);
    rcx_submit(ep, pace, slot, rcx_atomic_verb(request.atomic, request.size, RCX_WQE_SIGNALLED),
               segments, rcx_blocks_for(segments));
    return true;
}

RCX_INLINE bool offered(uint64_t operations, unsigned opcode)
{
    return opcode < UCT_ATOMIC_OP_LAST && (operations >> opcode & 1);
}

static RCX_COLD ucs_status_t refuse(rcx_ep_t *ep, unsigned opcode, size_t size)
{
    return rcx_ep_refuse_as(ep, UCS_ERR_UNSUPPORTED,
                            "this call does not offer atomic operation %u on %zu bytes; see the "
                            "interface's attributes",
                            opcode, size);
}

#define POST_PARAMETERS(type)                                                                      \
    (uct_ep_h tl_ep, unsigned opcode, type value, uint64_t address, uct_rkey_t rkey)
#define POST_ARGUMENTS tl_ep, opcode, value, address, rkey
#define POSTED(opcode, size)                                                                       \
    (request_t)                                                                                    \
    {                                                                                              \
        atomic_for(opcode, value, size), size, address, rkey, false, NULL, NULL                    \
    }

RCX_OPERATION(ucs_status_t, post32, POST_PARAMETERS(uint32_t), POST_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!offered(rcx_ep_iface(ep)->atomics.post32, opcode)))
        return refuse(ep, opcode, 4);
    return post(ep, pace, POSTED(opcode, 4), &slot) ? UCS_OK
                                                    : RCX_RETRY(post32, slot, POST_ARGUMENTS);
}

RCX_OPERATION(ucs_status_t, post64_any, POST_PARAMETERS(uint64_t), POST_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!offered(rcx_ep_iface(ep)->atomics.post64, opcode)))
        return refuse(ep, opcode, 8);
    return post(ep, pace, POSTED(opcode, 8), &slot) ? UCS_OK
                                                    : RCX_RETRY(post64_any, slot, POST_ARGUMENTS);
}

/* Addition is a plain atomic, of a fixed shape. */
RCX_OPERATION(ucs_status_t, post64, POST_PARAMETERS(uint64_t), POST_ARGUMENTS)
{
    rcx_slot_t slot;

    if (opcode != UCT_ATOMIC_OP_ADD)
        return post64_any_at[pace](POST_ARGUMENTS);
    return post(rcx_ep_of(tl_ep), pace, POSTED(UCT_ATOMIC_OP_ADD, 8), &slot)
               ? UCS_OK
               : RCX_RETRY(post64, slot, POST_ARGUMENTS);
}

#define FETCH_PARAMETERS(type)                                                                     \
    (uct_ep_h tl_ep, unsigned opcode, type value, typeof(type) *result, uint64_t address,          \
     uct_rkey_t rkey, uct_completion_t *comp)
#define FETCH_ARGUMENTS tl_ep, opcode, value, result, address, rkey, comp
#define FETCHING(atomic)                                                                           \
    (request_t)                                                                                    \
    {                                                                                              \
        atomic, sizeof(*result), address, rkey, true, result, comp                                 \
    }

/* Compare-and-swap is in the same set, but has a call of its own. */
RCX_INLINE bool fetch_offered(uint64_t operations, unsigned opcode)
{
    return opcode != UCT_ATOMIC_OP_CSWAP && offered(operations, opcode);
}

RCX_OPERATION(ucs_status_t, fetch32, FETCH_PARAMETERS(uint32_t), FETCH_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!fetch_offered(rcx_ep_iface(ep)->atomics.fetch32, opcode)))
        return refuse(ep, opcode, 4);
    return post(ep, pace, FETCHING(atomic_for(opcode, value, 4)), &slot)
               ? UCS_INPROGRESS
               : RCX_RETRY(fetch32, slot, FETCH_ARGUMENTS);
}

RCX_OPERATION(ucs_status_t, fetch64_any, FETCH_PARAMETERS(uint64_t), FETCH_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!fetch_offered(rcx_ep_iface(ep)->atomics.fetch64, opcode)))
        return refuse(ep, opcode, 8);
    return post(ep, pace, FETCHING(atomic_for(opcode, value, 8)), &slot)
               ? UCS_INPROGRESS
               : RCX_RETRY(fetch64_any, slot, FETCH_ARGUMENTS);
}

RCX_OPERATION(ucs_status_t, fetch64, FETCH_PARAMETERS(uint64_t), FETCH_ARGUMENTS)
{
    rcx_slot_t slot;

    if (opcode != UCT_ATOMIC_OP_ADD)
        return fetch64_any_at[pace](FETCH_ARGUMENTS);
    return post(rcx_ep_of(tl_ep), pace, FETCHING(atomic_for(UCT_ATOMIC_OP_ADD, value, 8)), &slot)
               ? UCS_INPROGRESS
               : RCX_RETRY(fetch64, slot, FETCH_ARGUMENTS);
}

#define SWAP_PARAMETERS(type)                                                                      \
    (uct_ep_h tl_ep, type compare, type swap, uint64_t address, uct_rkey_t rkey,                   \
     typeof(type) *result, uct_completion_t * comp)
#define SWAP_ARGUMENTS tl_ep, compare, swap, address, rkey, result, comp

RCX_OPERATION(ucs_status_t, cswap32, SWAP_PARAMETERS(uint32_t), SWAP_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!offered(rcx_ep_iface(ep)->atomics.fetch32, UCT_ATOMIC_OP_CSWAP)))
        return refuse(ep, UCT_ATOMIC_OP_CSWAP, 4);
    return post(ep, pace, FETCHING(compare_swap(compare, swap, 4)), &slot)
               ? UCS_INPROGRESS
               : RCX_RETRY(cswap32, slot, SWAP_ARGUMENTS);
}

RCX_OPERATION(ucs_status_t, cswap64, SWAP_PARAMETERS(uint64_t), SWAP_ARGUMENTS)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);
    rcx_slot_t slot;

    if (rcx_unlikely(!offered(rcx_ep_iface(ep)->atomics.fetch64, UCT_ATOMIC_OP_CSWAP)))
        return refuse(ep, UCT_ATOMIC_OP_CSWAP, 8);
    return post(ep, pace, FETCHING(compare_swap(compare, swap, 8)), &slot)
               ? UCS_INPROGRESS
               : RCX_RETRY(cswap64, slot, SWAP_ARGUMENTS);
}

void RCX_INSTALLER(atomics)(rcx_iface_t *iface, rcx_pace_t pace)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;
    bool adds = offered(iface->atomics.fetch64, UCT_ATOMIC_OP_ADD);

    iface->finish_atomic64 = iface->caps.atomics.host_order_64 ? finish64_host_order : finish64;
    ops->ep_atomic32_post = post32_at[pace];
    ops->ep_atomic64_post = (adds ? post64_at : post64_any_at)[pace];
    ops->ep_atomic32_fetch = fetch32_at[pace];
    ops->ep_atomic64_fetch = (adds ? fetch64_at : fetch64_any_at)[pace];
    ops->ep_atomic_cswap32 = cswap32_at[pace];
    ops->ep_atomic_cswap64 = cswap64_at[pace];
}
