/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The posting functions as UCT calls them. Each picks the body for its size; the rarer ones are out
 * of line, so that the commonest saves no register.
 *
 * A transport includes this once for each post mode, having defined:
 *
 *     post_mode               a constant
 *     begin_post(uct_ep_h)    which the commonest posts call first; it may find them a queue
 *     post_on(uct_ep_h)       which gives the rcx_post_t
 *     tags_of(uct_iface_h)    which gives the rcx_tags_t
 *     RCX_POST_CALLS          the name of the table at the end
 */
#include "uct/ib/ops/am.h"
#include "uct/ib/ops/atomic.h"
#include "uct/ib/ops/rma.h"
#include "uct/ib/ops/tag_list.h"
#include "uct/ib/ops/tagged.h"

#define UNUSED __attribute__((unused))

enum {
    WORD = sizeof(uint64_t)
};

/* A number, a pointer or a flag is the commonest payload, and makes a WQE's sizes constant. */
RCX_INLINE bool is_one_word(unsigned length)
{
    return post_mode != RCX_POST_SLOW && __builtin_expect_with_probability(length == WORD, 1, 0.7);
}

static RCX_NOINLINE ucs_status_t am_short_buffered(uct_ep_h ep, uint8_t id, uint64_t header,
                                                   const void *payload, unsigned length)
{
    return rcx_am_short_buffered(post_on(ep), (rcx_am_short_t){id, header, payload, length});
}

static RCX_NOINLINE ucs_status_t am_short_inline(uct_ep_h ep, uint8_t id, uint64_t header,
                                                 const void *payload, unsigned length)
{
    return rcx_am_short_inline(post_on(ep), (rcx_am_short_t){id, header, payload, length});
}

static ucs_status_t am_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                             unsigned length)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->am_short(ep, id, header, payload, length);
    if (is_one_word(length) && rcx_am_short_is_tiny(post_on(ep), id, WORD))
        return rcx_am_short_tiny(post_on(ep), (rcx_am_short_t){id, header, payload, WORD});
    if (rcx_am_short_is_tiny(post_on(ep), id, length))
        return rcx_am_short_tiny(post_on(ep), (rcx_am_short_t){id, header, payload, length});
    if (length > rcx_am_inline_room(post_on(ep)) - sizeof(header))
        return am_short_buffered(ep, id, header, payload, length);
    return am_short_inline(ep, id, header, payload, length);
}

static RCX_NOINLINE ucs_status_t am_short_iov_buffered(uct_ep_h ep, uint8_t id,
                                                       const uct_iov_t *iov, size_t iovcnt,
                                                       size_t length)
{
    return rcx_am_short_iov_buffered(post_on(ep), id, iov, iovcnt, length);
}

static ucs_status_t am_short_iov(uct_ep_h ep, uint8_t id, const uct_iov_t *iov, size_t iovcnt)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->am_short_iov(ep, id, iov, iovcnt);

    rcx_post_t post = post_on(ep);
    size_t length = rcx_iov_total(iov, iovcnt);

    if (rcx_unlikely(!rcx_am_short_is_valid(post, id, length)))
        return rcx_am_short_refuse(post, "am_short_iov", id, length);
    if (length > rcx_am_inline_room(post))
        return am_short_iov_buffered(ep, id, iov, iovcnt, length);
    return rcx_am_short_iov_inline(post, id, iov, iovcnt, length);
}

static ssize_t am_bcopy(uct_ep_h ep, uint8_t id, uct_pack_callback_t pack, void *arg,
                        UNUSED unsigned flags)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->am_bcopy(ep, id, pack, arg, 0);
    return rcx_am_bcopy(post_on(ep), id, pack, arg);
}

static ucs_status_t am_zcopy(uct_ep_h ep, uint8_t id, const void *header, unsigned header_length,
                             const uct_iov_t *iov, size_t iovcnt, UNUSED unsigned flags,
                             uct_completion_t *comp)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->am_zcopy(ep, id, header, header_length, iov, iovcnt, 0, comp);
    return rcx_am_zcopy(post_on(ep), id, header, header_length, iov, iovcnt, comp);
}

static RCX_NOINLINE ucs_status_t put_short_buffered(uct_ep_h ep, const void *buffer,
                                                    unsigned length, uint64_t address,
                                                    uct_rkey_t rkey)
{
    return rcx_put_short_buffered(post_on(ep), (rcx_put_short_t){buffer, length, address, rkey});
}

static RCX_NOINLINE ucs_status_t put_short_inline(uct_ep_h ep, const void *buffer, unsigned length,
                                                  uint64_t address, uct_rkey_t rkey)
{
    return rcx_put_short_inline(post_on(ep), (rcx_put_short_t){buffer, length, address, rkey});
}

static ucs_status_t put_short(uct_ep_h ep, const void *buffer, unsigned length, uint64_t address,
                              uct_rkey_t rkey)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->put_short(ep, buffer, length, address, rkey);
    if (is_one_word(length))
        return rcx_put_short_tiny(post_on(ep), (rcx_put_short_t){buffer, WORD, address, rkey});
    if (rcx_likely(rcx_put_short_is_tiny(post_on(ep), length)))
        return rcx_put_short_tiny(post_on(ep), (rcx_put_short_t){buffer, length, address, rkey});
    if (length > rcx_max_inline(post_on(ep).format, 1))
        return put_short_buffered(ep, buffer, length, address, rkey);
    return put_short_inline(ep, buffer, length, address, rkey);
}

static ssize_t put_bcopy(uct_ep_h ep, uct_pack_callback_t pack, void *arg, uint64_t address,
                         uct_rkey_t rkey)
{
    begin_post(ep);
    return rcx_put_bcopy(post_on(ep), pack, arg, address, rkey);
}

static RCX_NOINLINE ucs_status_t put_zcopy_any(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt,
                                               uint64_t address, uct_rkey_t rkey,
                                               uct_completion_t *comp)
{
    return rcx_put_zcopy(post_on(ep), (rcx_zcopy_t){iov, iovcnt, address, rkey, comp, false});
}

static ucs_status_t put_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    begin_post(ep);
    if (rcx_inherits_budget(post_on(ep)))
        return post_on(ep).fast->put_zcopy(ep, iov, iovcnt, address, rkey, comp);
    if (!rcx_is_one_buffer(iov, iovcnt, 1, post_on(ep).limits->message))
        return put_zcopy_any(ep, iov, iovcnt, address, rkey, comp);
    return rcx_put_zcopy(post_on(ep), (rcx_zcopy_t){iov, 1, address, rkey, comp, true});
}

static ucs_status_t get_bcopy(uct_ep_h ep, uct_unpack_callback_t unpack, void *arg, size_t length,
                              uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    begin_post(ep);
    return rcx_get_bcopy(post_on(ep), unpack, arg, length, address, rkey, comp);
}

static RCX_NOINLINE ucs_status_t get_zcopy_any(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt,
                                               uint64_t address, uct_rkey_t rkey,
                                               uct_completion_t *comp)
{
    return rcx_get_zcopy(post_on(ep), (rcx_zcopy_t){iov, iovcnt, address, rkey, comp, false});
}

static ucs_status_t get_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    begin_post(ep);
    if (!rcx_is_one_buffer(iov, iovcnt, post_on(ep).limits->shortest_get, post_on(ep).limits->get))
        return get_zcopy_any(ep, iov, iovcnt, address, rkey, comp);
    return rcx_get_zcopy(post_on(ep), (rcx_zcopy_t){iov, 1, address, rkey, comp, true});
}

static ucs_status_t notify_short(uct_ep_h ep, const void *buffer, unsigned length, uint64_t address,
                                 uct_rkey_t rkey, uint32_t immediate)
{
    return rcx_notify_short(post_on(ep), (rcx_put_short_t){buffer, length, address, rkey},
                            immediate);
}

static ucs_status_t notify_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
                                 uct_rkey_t rkey, uint32_t immediate, uct_completion_t *comp)
{
    return rcx_notify_zcopy(post_on(ep), (rcx_zcopy_t){iov, iovcnt, address, rkey, comp, false},
                            immediate);
}

static ucs_status_t post32(uct_ep_h ep, unsigned opcode, uint32_t value, uint64_t address,
                           uct_rkey_t rkey)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_POST, 4, opcode, value, 0,
                                                       address, rkey, NULL, NULL});
}

static RCX_NOINLINE ucs_status_t post64(uct_ep_h ep, unsigned opcode, uint64_t value,
                                        uint64_t address, uct_rkey_t rkey)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_POST, 8, opcode, value, 0,
                                                       address, rkey, NULL, NULL});
}

/* Addition is a plain atomic, of a fixed shape. */
static ucs_status_t post64_adding(uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t address,
                                  uct_rkey_t rkey)
{
    begin_post(ep);
    if (opcode != UCT_ATOMIC_OP_ADD)
        return post64(ep, opcode, value, address, rkey);
    return rcx_atomic_offered(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_POST, 8, opcode, value, 0,
                                                               address, rkey, NULL, NULL});
}

static ucs_status_t fetch32(uct_ep_h ep, unsigned opcode, uint32_t value, uint32_t *result,
                            uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_FETCH, 4, opcode, value, 0,
                                                       address, rkey, result, comp});
}

static RCX_NOINLINE ucs_status_t fetch64(uct_ep_h ep, unsigned opcode, uint64_t value,
                                         uint64_t *result, uint64_t address, uct_rkey_t rkey,
                                         uct_completion_t *comp)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_FETCH, 8, opcode, value, 0,
                                                       address, rkey, result, comp});
}

static ucs_status_t fetch64_adding(uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t *result,
                                   uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    begin_post(ep);
    if (opcode != UCT_ATOMIC_OP_ADD)
        return fetch64(ep, opcode, value, result, address, rkey, comp);
    return rcx_atomic_offered(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_FETCH, 8, opcode, value,
                                                               0, address, rkey, result, comp});
}

static ucs_status_t cswap32(uct_ep_h ep, uint32_t compare, uint32_t swap, uint64_t address,
                            uct_rkey_t rkey, uint32_t *result, uct_completion_t *comp)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_CSWAP, 4, UCT_ATOMIC_OP_CSWAP,
                                                       swap, compare, address, rkey, result, comp});
}

static ucs_status_t cswap64(uct_ep_h ep, uint64_t compare, uint64_t swap, uint64_t address,
                            uct_rkey_t rkey, uint64_t *result, uct_completion_t *comp)
{
    return rcx_atomic(post_on(ep), (rcx_atomic_args_t){RCX_ATOMIC_CSWAP, 8, UCT_ATOMIC_OP_CSWAP,
                                                       swap, compare, address, rkey, result, comp});
}

static RCX_NOINLINE ucs_status_t eager_short_buffered(uct_ep_h ep, uct_tag_t tag, const void *data,
                                                      size_t length)
{
    return rcx_eager_short_buffered(post_on(ep), (rcx_tag_short_t){tag, data, length});
}

static ucs_status_t eager_short(uct_ep_h ep, uct_tag_t tag, const void *data, size_t length)
{
    rcx_post_t post = post_on(ep);
    size_t limit = post.limits->short_send - RCX_TAG_HEADER_SIZE;

    if (rcx_unlikely(length > limit))
        return rcx_too_long(post, "tag_eager_short", length, limit);
    if (length > rcx_max_inline(post.format, 0) - RCX_TAG_HEADER_SIZE)
        return eager_short_buffered(ep, tag, data, length);
    return rcx_eager_short_inline(post, (rcx_tag_short_t){tag, data, length});
}

static ssize_t eager_bcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate, uct_pack_callback_t pack,
                           void *arg, UNUSED unsigned flags)
{
    return rcx_eager_bcopy(post_on(ep), tag, immediate, pack, arg);
}

static ucs_status_t eager_zcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                                const uct_iov_t *iov, size_t iovcnt, UNUSED unsigned flags,
                                uct_completion_t *comp)
{
    return rcx_eager_zcopy(post_on(ep), tag, immediate, iov, iovcnt, comp);
}

static ucs_status_t rendezvous_request(uct_ep_h ep, uct_tag_t tag, const void *header,
                                       unsigned length, UNUSED unsigned flags)
{
    return rcx_rendezvous_request(post_on(ep), (rcx_tag_short_t){tag, header, length});
}

static ucs_status_ptr_t rendezvous(uct_ep_h ep, uct_tag_t tag, const void *header, unsigned length,
                                   const uct_iov_t *iov, size_t iovcnt, UNUSED unsigned flags,
                                   uct_completion_t *comp)
{
    return rcx_rendezvous(post_on(ep), (rcx_tag_short_t){tag, header, length}, iov, iovcnt, comp);
}

static ucs_status_t tag_receive(uct_iface_h iface, uct_tag_t tag, uct_tag_t mask,
                                const uct_iov_t *iov, size_t iovcnt, uct_tag_context_t *context)
{
    return rcx_tag_receive(tags_of(iface), post_mode, tag, mask, iov, iovcnt, context);
}

static ucs_status_t tag_cancel(uct_iface_h iface, uct_tag_context_t *context, int force)
{
    return rcx_tag_cancel(tags_of(iface), post_mode, context, force);
}

static rcx_sender_t *sender_of(uct_ep_h ep)
{
    return post_on(ep).sender;
}

static rcx_sq_t *fast_queue_of(uct_ep_h ep)
{
    begin_post(ep);
    return post_on(ep).sq;
}

static rcx_sender_t *slow_sender_of(uct_ep_h ep)
{
    rcx_post_t post = post_on(ep);

    return (post.borrows_queue || post.shares_queue) && !rcx_is_slow(post)
               ? post.slow->slow_sender_of(ep)
               : post.sender;
}

static bool open_pack(uct_ep_h ep, rcx_open_pack_t *pack)
{
    return rcx_am_open_pack(post_on(ep), pack);
}

const rcx_post_calls_t RCX_POST_CALLS = {
    .sender_of = sender_of,
    .fast_queue_of = fast_queue_of,
    .slow_sender_of = slow_sender_of,
    .open_pack = open_pack,
    .am_short = am_short,
    .am_short_iov = am_short_iov,
    .am_bcopy = am_bcopy,
    .am_zcopy = am_zcopy,
    .put_short = put_short,
    .put_bcopy = put_bcopy,
    .put_zcopy = put_zcopy,
    .get_bcopy = get_bcopy,
    .get_zcopy = get_zcopy,
    .notify_short = notify_short,
    .notify_zcopy = notify_zcopy,
    .post32 = post32,
    .fetch32 = fetch32,
    .cswap32 = cswap32,
    .post64 = post64,
    .post64_adding = post64_adding,
    .fetch64 = fetch64,
    .fetch64_adding = fetch64_adding,
    .cswap64 = cswap64,
    .finish64 = rcx_finish64,
    .finish64_host_order = rcx_finish64_host_order,
    .eager_short = eager_short,
    .eager_bcopy = eager_bcopy,
    .eager_zcopy = eager_zcopy,
    .rendezvous_request = rendezvous_request,
    .rendezvous = rendezvous,
    .tag_receive = tag_receive,
    .tag_cancel = tag_cancel,
};
