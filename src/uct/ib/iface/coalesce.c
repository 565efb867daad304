/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends each post straight on, or has it gathered; and packs short active messages. */
#include "uct/ib/iface/coalesce.h"

#include "uct/ib/ops/iov.h"
#include "uct/ib/tx/gather.h"

enum {
    PACKED_BELOW = 640,    /* 512 bytes and UCP's headers */
    MESSAGES_IN_PACK = 32, /* like its first, so that the peer need not wait for a whole burst */
};

RCX_INLINE rcx_gatherer_t *gatherer_of(uct_ep_h ep)
{
    return &rcx_iface_of(ep->iface)->tx.gatherer;
}

RCX_INLINE const rcx_direct_posts_t *direct(uct_ep_h ep)
{
    return &rcx_iface_of(ep->iface)->path.direct;
}

static RCX_NOINLINE rcx_gathering_t *enter(uct_ep_h ep)
{
    rcx_iface_t *iface = rcx_iface_of(ep->iface);
    rcx_sq_t *sq = iface->path.posts->fast_queue_of(ep);

    return rcx_gatherer_enter(&iface->tx.gatherer, ep, sq,
                              iface->transport->peer_takes_packs(ep) ? iface->path.packed_below
                                                                     : 0);
}

/*
 * Defines a posting function that stands in front of a direct one. Its three ways are functions of
 * their own, so that none saves registers for another.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define DEFINE_POST(type, name, direct_one, parameters, arguments)                                 \
    static RCX_NOINLINE type name##_on_another parameters                                          \
    {                                                                                              \
        rcx_gatherer_t *gatherer = gatherer_of(ep);                                                \
                                                                                                   \
        enter(ep);                                                                                 \
        type result = direct(ep)->direct_one arguments;                                            \
        rcx_gatherer_leave(gatherer);                                                              \
        return result;                                                                             \
    }                                                                                              \
                                                                                                   \
    static RCX_NOINLINE type name##_in_burst parameters                                            \
    {                                                                                              \
        rcx_iface_t *iface = rcx_iface_of(ep->iface);                                              \
                                                                                                   \
        if (!rcx_gatherer_enter_again(&iface->tx.gatherer, ep))                                    \
            return name##_on_another arguments;                                                    \
                                                                                                   \
        type result = iface->path.direct.direct_one arguments;                                     \
        rcx_gatherer_leave(&iface->tx.gatherer);                                                   \
        return result;                                                                             \
    }                                                                                              \
                                                                                                   \
    static type name parameters                                                                    \
    {                                                                                              \
        if (rcx_gatherer_sees_burst(gatherer_of(ep)))                                              \
            return name##_in_burst arguments;                                                      \
        return direct(ep)->direct_one arguments;                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
DEFINE_POST(ssize_t, am_bcopy, uct.ep_am_bcopy,
            (uct_ep_h ep, uint8_t id, uct_pack_callback_t pack, void *arg, unsigned flags),
            (ep, id, pack, arg, flags))
DEFINE_POST(ucs_status_t, am_zcopy, uct.ep_am_zcopy,
            (uct_ep_h ep, uint8_t id, const void *header, unsigned length, const uct_iov_t *iov,
             size_t iovcnt, unsigned flags, uct_completion_t *comp),
            (ep, id, header, length, iov, iovcnt, flags, comp))
DEFINE_POST(ucs_status_t, put_short, uct.ep_put_short,
            (uct_ep_h ep, const void *buffer, unsigned length, uint64_t address, uct_rkey_t rkey),
            (ep, buffer, length, address, rkey))
DEFINE_POST(ssize_t, put_bcopy, uct.ep_put_bcopy,
            (uct_ep_h ep, uct_pack_callback_t pack, void *arg, uint64_t address, uct_rkey_t rkey),
            (ep, pack, arg, address, rkey))
DEFINE_POST(ucs_status_t, put_zcopy, uct.ep_put_zcopy,
            (uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address, uct_rkey_t rkey,
             uct_completion_t *comp),
            (ep, iov, iovcnt, address, rkey, comp))
DEFINE_POST(ucs_status_t, get_bcopy, uct.ep_get_bcopy,
            (uct_ep_h ep, uct_unpack_callback_t unpack, void *arg, size_t length, uint64_t address,
             uct_rkey_t rkey, uct_completion_t *comp),
            (ep, unpack, arg, length, address, rkey, comp))
DEFINE_POST(ucs_status_t, get_zcopy, uct.ep_get_zcopy,
            (uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address, uct_rkey_t rkey,
             uct_completion_t *comp),
            (ep, iov, iovcnt, address, rkey, comp))
DEFINE_POST(ucs_status_t, post32, uct.ep_atomic32_post,
            (uct_ep_h ep, unsigned opcode, uint32_t value, uint64_t address, uct_rkey_t rkey),
            (ep, opcode, value, address, rkey))
DEFINE_POST(ucs_status_t, post64, uct.ep_atomic64_post,
            (uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t address, uct_rkey_t rkey),
            (ep, opcode, value, address, rkey))
DEFINE_POST(ucs_status_t, fetch32, uct.ep_atomic32_fetch,
            (uct_ep_h ep, unsigned opcode, uint32_t value, uint32_t *old, uint64_t address,
             uct_rkey_t rkey, uct_completion_t *comp),
            (ep, opcode, value, old, address, rkey, comp))
DEFINE_POST(ucs_status_t, fetch64, uct.ep_atomic64_fetch,
            (uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t *old, uint64_t address,
             uct_rkey_t rkey, uct_completion_t *comp),
            (ep, opcode, value, old, address, rkey, comp))
DEFINE_POST(ucs_status_t, cswap32, uct.ep_atomic_cswap32,
            (uct_ep_h ep, uint32_t compare, uint32_t swap, uint64_t address, uct_rkey_t rkey,
             uint32_t *old, uct_completion_t *comp),
            (ep, compare, swap, address, rkey, old, comp))
DEFINE_POST(ucs_status_t, cswap64, uct.ep_atomic_cswap64,
            (uct_ep_h ep, uint64_t compare, uint64_t swap, uint64_t address, uct_rkey_t rkey,
             uint64_t *old, uct_completion_t *comp),
            (ep, compare, swap, address, rkey, old, comp))
DEFINE_POST(ucs_status_t, eager_short, uct.ep_tag_eager_short,
            (uct_ep_h ep, uct_tag_t tag, const void *data, size_t length),
            (ep, tag, data, length))
DEFINE_POST(ssize_t, eager_bcopy, uct.ep_tag_eager_bcopy,
            (uct_ep_h ep, uct_tag_t tag, uint64_t immediate, uct_pack_callback_t pack, void *arg,
             unsigned flags),
            (ep, tag, immediate, pack, arg, flags))
DEFINE_POST(ucs_status_t, eager_zcopy, uct.ep_tag_eager_zcopy,
            (uct_ep_h ep, uct_tag_t tag, uint64_t immediate, const uct_iov_t *iov, size_t iovcnt,
             unsigned flags, uct_completion_t *comp),
            (ep, tag, immediate, iov, iovcnt, flags, comp))
DEFINE_POST(ucs_status_t, rendezvous_request, uct.ep_tag_rndv_request,
            (uct_ep_h ep, uct_tag_t tag, const void *header, unsigned length, unsigned flags),
            (ep, tag, header, length, flags))
DEFINE_POST(ucs_status_ptr_t, rendezvous, uct.ep_tag_rndv_zcopy,
            (uct_ep_h ep, uct_tag_t tag, const void *header, unsigned length, const uct_iov_t *iov,
             size_t iovcnt, unsigned flags, uct_completion_t *comp),
            (ep, tag, header, length, iov, iovcnt, flags, comp))
DEFINE_POST(ucs_status_t, notify_short, notify_short,
            (uct_ep_h ep, const void *buffer, unsigned length, uint64_t address, uct_rkey_t rkey,
             uint32_t immediate),
            (ep, buffer, length, address, rkey, immediate))
DEFINE_POST(ucs_status_t, notify_zcopy, notify_zcopy,
            (uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address, uct_rkey_t rkey,
             uint32_t immediate, uct_completion_t *comp),
            (ep, iov, iovcnt, address, rkey, immediate, comp))
/* clang-format on */

/* A failure, a fence and a pending request each take the budget away. */
RCX_INLINE bool may_follow(const rcx_gathering_t *queue, uint8_t id)
{
    return rcx_likely(id <= RCX_AM_ID_MASK) &&
           rcx_likely(queue->sq->txwq.head == queue->after_message) &&
           rcx_likely(queue->sq->held_budget.messages != 0);
}

RCX_INLINE bool may_be_packed(const rcx_gathering_t *queue, uint8_t id, size_t length)
{
    return rcx_likely(length < queue->packed_below) && may_follow(queue, id);
}

RCX_INLINE bool has_room(const rcx_open_pack_t *pack, size_t length)
{
    return rcx_likely((uintptr_t)pack->next + RCX_PACK_LABEL_SIZE + length <= (uintptr_t)pack->end);
}

/* Returns where the `length` bytes go. */
RCX_INLINE uint8_t *append(rcx_tx_t *tx, rcx_open_pack_t *pack, uint8_t id, size_t length)
{
    uint8_t *data = rcx_pack_set_label(pack->next, id, length);

    pack->next = data + length;
    *pack->length = htobe32(data + length - pack->start);
    tx->counters.posted++;
    return data;
}

/* For the current queue. Sends a pack that is full, and opens the next. */
static bool find_room(uct_ep_h ep, rcx_gathering_t *queue, uint8_t id, size_t length)
{
    rcx_iface_t *iface = rcx_iface_of(ep->iface);
    rcx_tx_t *tx = &iface->tx;
    rcx_open_pack_t *pack = &queue->pack;

    if (!may_be_packed(queue, id, length))
        return false;
    if (has_room(pack, length))
        return true;
    if (pack->end != NULL)
        rcx_gatherer_ring_current(&tx->gatherer);
    if (tx->buffers.free == NULL && rcx_tx_refill(tx, &tx->buffers) != UCS_OK)
        return false;
    if (!iface->path.posts->open_pack(ep, pack))
        return false;

    pack->end = pack->next + rcx_min(MESSAGES_IN_PACK * (RCX_PACK_LABEL_SIZE + length),
                                     RCX_MAX_PACK - RCX_AM_HEADER_SIZE);
    queue->after_message = queue->sq->txwq.head;
    tx->counters.posted--; /* its messages are counted in its place */
    return true;
}

/* The next short message on that queue may start a pack. */
static void note_unpacked(rcx_gatherer_t *gatherer, uct_ep_h ep)
{
    if (__atomic_load_n(&gatherer->ep, __ATOMIC_RELAXED) != ep)
        return;
    gatherer->current->after_message = gatherer->current->sq->txwq.head;
    gatherer->current->pack.next = gatherer->current->pack.end = NULL;
}

RCX_INLINE rcx_gathering_t *enter_either_way(rcx_gatherer_t *gatherer, uct_ep_h ep)
{
    return rcx_gatherer_enter_again(gatherer, ep) ? gatherer->current : enter(ep);
}

RCX_INLINE void pack_short(rcx_tx_t *tx, rcx_open_pack_t *pack, uint8_t id, uint64_t header,
                           const void *payload, size_t length)
{
    uint8_t *to = append(tx, pack, id, sizeof(header) + length);

    memcpy(to, &header, sizeof(header));
    if (length <= 32)
        rcx_copy_short(to + sizeof(header), payload, length);
    else
        memcpy(to + sizeof(header), payload, length);
}

static RCX_NOINLINE ucs_status_t am_short_in_any_state(uct_ep_h ep, uint8_t id, uint64_t header,
                                                       const void *payload, unsigned length)
{
    rcx_tx_t *tx = &rcx_iface_of(ep->iface)->tx;
    rcx_gathering_t *queue = enter_either_way(&tx->gatherer, ep);
    ucs_status_t status = UCS_OK;

    if (queue != NULL && find_room(ep, queue, id, sizeof(header) + length)) {
        pack_short(tx, &queue->pack, id, header, payload, length);
    } else {
        status = direct(ep)->uct.ep_am_short(ep, id, header, payload, length);
        note_unpacked(&tx->gatherer, ep);
    }
    rcx_gatherer_leave(&tx->gatherer);
    return status;
}

static RCX_NOINLINE ucs_status_t am_short_of_any_length(uct_ep_h ep, uint8_t id, uint64_t header,
                                                        const void *payload, unsigned length)
{
    rcx_tx_t *tx = &rcx_iface_of(ep->iface)->tx;

    if (!rcx_gatherer_enter_again(&tx->gatherer, ep) ||
        !may_be_packed(tx->gatherer.current, id, sizeof(header) + length) ||
        !has_room(&tx->gatherer.current->pack, sizeof(header) + length))
        return am_short_in_any_state(ep, id, header, payload, length);
    pack_short(tx, &tx->gatherer.current->pack, id, header, payload, length);
    rcx_gatherer_leave(&tx->gatherer);
    return UCS_OK;
}

/* One word, as in entry_points.inl, is within every limit that lets a pack be opened. */
static RCX_NOINLINE ucs_status_t am_short_of_a_word(uct_ep_h ep, uint8_t id, uint64_t header,
                                                    const void *payload)
{
    rcx_tx_t *tx = &rcx_iface_of(ep->iface)->tx;
    const size_t word = sizeof(uint64_t);

    if (!rcx_gatherer_enter_again(&tx->gatherer, ep) || !may_follow(tx->gatherer.current, id) ||
        !has_room(&tx->gatherer.current->pack, sizeof(header) + word))
        return am_short_in_any_state(ep, id, header, payload, word);
    pack_short(tx, &tx->gatherer.current->pack, id, header, payload, word);
    rcx_gatherer_leave(&tx->gatherer);
    return UCS_OK;
}

/* To the ABI this is am_short, but it passes the id on without widening it again. */
typedef union {
    uct_ep_am_short_func_t usual;
    ucs_status_t (*with_wide_id)(uct_ep_h, unsigned, uint64_t, const void *, unsigned);
} am_short_call_t;

static ucs_status_t am_short(uct_ep_h ep, unsigned id, uint64_t header, const void *payload,
                             unsigned length)
{
    rcx_iface_t *iface = rcx_iface_of(ep->iface);

    if (rcx_gatherer_sees_burst(&iface->tx.gatherer))
        return length == sizeof(uint64_t) ? am_short_of_a_word(ep, id, header, payload)
                                          : am_short_of_any_length(ep, id, header, payload, length);
    return ((am_short_call_t){iface->path.direct.uct.ep_am_short})
        .with_wide_id(ep, id, header, payload, length);
}

static RCX_NOINLINE ucs_status_t am_short_iov_in_burst(uct_ep_h ep, uint8_t id,
                                                       const uct_iov_t *iov, size_t iovcnt)
{
    rcx_tx_t *tx = &rcx_iface_of(ep->iface)->tx;
    rcx_gathering_t *queue = enter_either_way(&tx->gatherer, ep);
    size_t length = rcx_iov_total(iov, iovcnt);
    ucs_status_t status = UCS_OK;

    if (queue != NULL && find_room(ep, queue, id, length)) {
        uint8_t *to = append(tx, &queue->pack, id, length);

        for (size_t i = 0; i < iovcnt; to += rcx_iov_length(&iov[i++]))
            rcx_copy_short(to, iov[i].buffer, rcx_iov_length(&iov[i]));
    } else {
        status = direct(ep)->uct.ep_am_short_iov(ep, id, iov, iovcnt);
        note_unpacked(&tx->gatherer, ep);
    }
    rcx_gatherer_leave(&tx->gatherer);
    return status;
}

static ucs_status_t am_short_iov(uct_ep_h ep, uint8_t id, const uct_iov_t *iov, size_t iovcnt)
{
    rcx_iface_t *iface = rcx_iface_of(ep->iface);

    if (rcx_gatherer_sees_burst(&iface->tx.gatherer))
        return am_short_iov_in_burst(ep, id, iov, iovcnt);
    return iface->path.direct.uct.ep_am_short_iov(ep, id, iov, iovcnt);
}

static void install(rcx_iface_t *iface)
{
    uct_iface_ops_t *ops = &iface->base.public_part.ops;

    iface->path.direct =
        (rcx_direct_posts_t){*ops, iface->path.notify_short, iface->path.notify_zcopy};
    iface->path.notify_short = notify_short;
    iface->path.notify_zcopy = notify_zcopy;
    ops->ep_am_short = ((am_short_call_t){.with_wide_id = am_short}).usual;
    ops->ep_am_short_iov = am_short_iov;
    ops->ep_am_bcopy = am_bcopy;
    ops->ep_am_zcopy = am_zcopy;
    ops->ep_put_short = put_short;
    ops->ep_put_bcopy = put_bcopy;
    ops->ep_put_zcopy = put_zcopy;
    ops->ep_get_bcopy = get_bcopy;
    ops->ep_get_zcopy = get_zcopy;
    ops->ep_atomic32_post = post32;
    ops->ep_atomic64_post = post64;
    ops->ep_atomic32_fetch = fetch32;
    ops->ep_atomic64_fetch = fetch64;
    ops->ep_atomic_cswap32 = cswap32;
    ops->ep_atomic_cswap64 = cswap64;
    ops->ep_tag_eager_short = eager_short;
    ops->ep_tag_eager_bcopy = eager_bcopy;
    ops->ep_tag_eager_zcopy = eager_zcopy;
    ops->ep_tag_rndv_request = rendezvous_request;
    ops->ep_tag_rndv_zcopy = rendezvous;
}

const char *rcx_iface_start_coalescing(rcx_iface_t *iface)
{
    const char *lack = iface->tx.observed ? "with COUNTERS or TRACE each request rings by itself"
                                          : rcx_gatherer_start(&iface->tx.gatherer, &iface->slow,
                                                               iface->plan.max_hold_time);

    if (lack != NULL)
        return lack;
    if (iface->plan.segment_size >= RCX_MAX_PACK)
        iface->path.packed_below =
            rcx_min(PACKED_BELOW, iface->limits.short_send - RCX_AM_HEADER_SIZE + 1);
    install(iface);
    return NULL;
}
