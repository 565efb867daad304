/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frame of every posting function: claim a slot, write the WQE, submit it.
 *
 * An operation has one body. RCX_OPERATION stamps it out for each pace, and the build compiles the
 * result for each vector width, so that no setting is tested while posting.
 */
#ifndef RCX_RC_POST_H
#define RCX_RC_POST_H

#include "uct/abi/keys.h"
#include "uct/ib/rc/dispatch.h"
#include "uct/ib/rc/refusal.h"
#include "uct/ib/rc/wire.h"

#define RCX_UNWRAP(...) __VA_ARGS__

#define RCX_AT_PACE(pace, result, name, parameters, ...)                                           \
    static RCX_NOINLINE result name##_##pace parameters                                            \
    {                                                                                              \
        return name(RCX_PACE_##pace, __VA_ARGS__);                                                 \
    }

/* Starts the definition of the body, which sees `pace`, and declares `name##_at[pace]`. */
#define RCX_OPERATION(result, name, parameters, ...)                                               \
    RCX_INLINE result name(rcx_pace_t pace, RCX_UNWRAP parameters);                                \
    RCX_AT_PACE(BF_POST, result, name, parameters, __VA_ARGS__)                                    \
    RCX_AT_PACE(BF_POST_MT, result, name, parameters, __VA_ARGS__)                                 \
    RCX_AT_PACE(DB, result, name, parameters, __VA_ARGS__)                                         \
    RCX_AT_PACE(DB_LOCK, result, name, parameters, __VA_ARGS__)                                    \
    RCX_AT_PACE(CAREFUL, result, name, parameters, __VA_ARGS__)                                    \
    static typeof(name##_DB) *const name##_at[] = {name##_BF_POST, name##_BF_POST_MT, name##_DB,   \
                                                   name##_DB_LOCK, name##_CAREFUL};                \
    RCX_INLINE result name(rcx_pace_t pace, RCX_UNWRAP parameters)

/* The result of an operation whose claim failed: a fast pace tries again carefully. */
#define RCX_RETRY(name, slot, ...)                                                                 \
    (pace == RCX_PACE_CAREFUL ? (slot).status : name##_CAREFUL(__VA_ARGS__))

/* A tagged send needs neither a credit nor a fence, so the budget of either lane will do. */
RCX_INLINE uint64_t rcx_budget_for(const uint64_t stop[RCX_LANES], rcx_kind_t kind)
{
    return rcx_kind_costs_credit(kind)  ? stop[RCX_LANE_MESSAGE]
           : rcx_kind_obeys_fence(kind) ? stop[RCX_LANE_DIRECT]
                                        : rcx_max(stop[RCX_LANE_MESSAGE], stop[RCX_LANE_DIRECT]);
}

RCX_INLINE bool rcx_claim(rcx_ep_t *ep, rcx_pace_t pace, rcx_kind_t kind, size_t blocks,
                          rcx_pool_t *pool, rcx_slot_t *slot)
{
    uint64_t end = ep->txwq.head + blocks;

    *slot = (rcx_slot_t){.position = ep->txwq.head, .pool = pool, .kind = kind};
    if (pace == RCX_PACE_CAREFUL)
        return rcx_ep_admit(ep, slot);

    if (pool != NULL && rcx_unlikely(pool->free == NULL))
        return false;
    if (rcx_unlikely(end > rcx_budget_for(ep->stop, kind))) {
        if (end > rcx_budget_for(ep->held_stop, kind))
            return false;
        slot->held = true;
    }
    slot->wqe = rcx_txwq_slot(&ep->txwq);
    return true;
}

/*
 * Runs `statement`, which submits `slot`, in two copies, so that neither tests for a held doorbell.
 * It is for the shortest operations, where that test shows.
 */
#define RCX_EITHER_WAY(slot, statement)                                                            \
    do {                                                                                           \
        if (rcx_likely(!(slot).held)) {                                                            \
            statement;                                                                             \
        } else {                                                                                   \
            __asm__("" ::: "memory"); /* or the compiler would merge the copies again */           \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

/*
 * Completes a WQE whose body is written. `blocks` follows from `segments`, but may be a constant.
 */
RCX_INLINE void rcx_submit(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot, rcx_verb_t verb,
                           size_t segments, size_t blocks)
{
    uint64_t start = slot->position;

    rcx_wqe_set_control(slot->wqe, ep->txwq.qpn_word, start, segments, verb);
    if (pace == RCX_PACE_CAREFUL) {
        rcx_ep_commit(ep, slot, blocks);
        return;
    }

    /* A one-block active message, the commonest request, adds nothing. */
    ep->txwq.tally += blocks - 1 + (rcx_kind_costs_credit(slot->kind) ? 0 : RCX_TALLY_UNCHARGED);
    if (slot->kind == RCX_KIND_NOTIFY)
        ep->wrote_remotely = true;
    ep->txwq.head = start + blocks;
    if (rcx_unlikely(slot->held)) {
        ep->held_last = start;
        return;
    }
    rcx_txwq_publish(&ep->txwq, start + blocks);
    rcx_doorbell_ring(ep->txwq.doorbell, (rcx_mmio_mode_t)pace, slot->wqe, blocks);
}

/* Takes a record for the request at the head, which the caller must signal. */
RCX_INLINE rcx_op_t *rcx_expect_completion(rcx_ep_t *ep, const rcx_slot_t *slot,
                                           uct_completion_t *comp)
{
    rcx_op_t *op = rcx_pool_take(slot->pool);

    op->comp = comp;
    rcx_ep_track(ep, op, slot->position);
    ep->ledger.signalled = slot->position;
    return op;
}

/* Returns the flags of a zero-copy send or put, which is signalled only if someone waits for it. */
RCX_INLINE uint8_t rcx_signal_for(rcx_ep_t *ep, const rcx_slot_t *slot, uct_completion_t *comp)
{
    if (comp == NULL)
        return 0;
    rcx_expect_completion(ep, slot, comp);
    return RCX_WQE_SIGNALLED;
}

/* Saturates beyond every limit, so that a sum of them cannot wrap around. */
RCX_INLINE size_t rcx_iov_length(const uct_iov_t *iov)
{
    return rcx_min(iov->length, 1U << 31) * iov->count;
}

RCX_INLINE size_t rcx_iov_total(const uct_iov_t *iov, size_t count)
{
    size_t total = 0;

    for (size_t i = 0; i < count; i++)
        total = rcx_min(total + rcx_iov_length(&iov[i]), 1UL << 62);
    return total;
}

typedef struct {
    size_t segments;
    size_t bytes;
} rcx_gathered_t;

/* Writes a pointer for each buffer that is not empty. Never touches the buffers. */
RCX_INLINE rcx_gathered_t rcx_gather(rcx_segment_t *segments, const uct_iov_t *iov, size_t count)
{
    rcx_gathered_t gathered = {0, 0};

    for (size_t i = 0; i < count; i++) {
        size_t length = rcx_iov_length(&iov[i]);

        if (rcx_unlikely(length == 0))
            continue;
        rcx_segment_set_pointer(&segments[gathered.segments++],
                                rcx_dma((uintptr_t)iov[i].buffer, rcx_key_of(iov[i].memh)), length);
        gathered.bytes = count == 1 ? length : rcx_min(gathered.bytes + length, 1UL << 62);
    }
    return gathered;
}

/* Whether the adapter has finished with the ring, and so will not look at it before a doorbell. */
RCX_INLINE bool rcx_ep_is_quiet(const rcx_ep_t *ep)
{
    return ep->txwq.reported == ep->txwq.head;
}

/* Moves a packed buffer to device memory, if a slot is free and large enough. */
static RCX_NOINLINE __attribute__((unused)) rcx_op_t *rcx_move_to_device(rcx_ep_t *ep, rcx_op_t *op,
                                                                         size_t length)
{
    rcx_iface_t *iface = rcx_ep_iface(ep);

    if (iface->device_slots->free == NULL || length > iface->device_slot_size)
        return op;

    rcx_op_t *slot = rcx_pool_take(iface->device_slots);
    rcx_device_memory_write(slot->on_device, op->data, length);
    rcx_op_free(op);
    /* A busy adapter may act on the record alone; a quiet one waits for the doorbell's barrier. */
    if (!rcx_ep_is_quiet(ep))
        rcx_flush_mmio();
    ep->ledger.signalled = ep->txwq.head;
    return slot;
}

/*
 * Submits a request whose payload is in a send buffer, after `before` segments of the body.
 * Device memory saves latency, not work, so a bcopy takes it only when nothing is queued before it.
 */
RCX_INLINE void rcx_submit_buffer(rcx_ep_t *ep, rcx_pace_t pace, const rcx_slot_t *slot,
                                  rcx_verb_t verb, size_t before, rcx_op_t *op, size_t length,
                                  bool is_short)
{
    if (is_short ? rcx_ep_iface(ep)->device_slots->free != NULL : rcx_unlikely(rcx_ep_is_quiet(ep)))
        op = rcx_move_to_device(ep, op, length);
    rcx_segment_set_pointer(&slot->wqe->body[before], rcx_op_memory(op), length);
    rcx_ep_track(ep, op, slot->position);
    verb.flags |= op->wqe_flags;
    rcx_submit(ep, pace, slot, verb, 2 + before, 1);
}

#endif
