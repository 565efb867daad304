/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where a post goes that has found no budget. If all that it lacked was a DCI, it gets one and
 * starts again on the fast path. The includer defines `has_long_av` and RCX_POST_CALLS.
 */
#include "uct/ib/dc/lend.h"
#include "uct/ib/ops/atomic.h"

static const rcx_post_calls_t *slow_calls(void)
{
    return has_long_av ? &rcx_dc_long_slow : &rcx_dc_short_slow;
}

/* Returns the table that the post is to go on with. */
static RCX_NOINLINE const rcx_post_calls_t *prepare(uct_ep_h tl_ep, bool may_go_fast)
{
    rcx_dc_ep_t *ep = rcx_dc_ep_of(tl_ep);
    rcx_dci_t *dci = rcx_dc_conn_dci(ep->conn);

    if (dci == NULL && (dci = rcx_dc_borrow(ep)) != NULL && dci->untouched && may_go_fast)
        return rcx_dc_ep_iface(ep)->common.path.posts;

    ep->conn->request.holds_up_a_post = true;
    if (dci != NULL) {
        if (dci->untouched)
            rcx_dci_touch(dci);
        /* A lease that has outlasted its first budget is likely to go on. */
        if (!rcx_sq_is_recalled(&dci->sq) && dci->sq.txwq.head - dci->lent_at >= dci->first_budget)
            dci->sq.wqe_flags = 0;
    }
    return ep->pool & RCX_POOL_HAS_OTHER_FORMAT ? &rcx_dc_long_slow : slow_calls();
}

/* Only the slow path counts the bytes of gets. */
RCX_INLINE bool gets_go_fast(uct_ep_h ep)
{
    return rcx_iface_of(ep->iface)->plan.get_bytes == INT64_MAX;
}

static ucs_status_t am_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                             unsigned length)
{
    return prepare(ep, true)->am_short(ep, id, header, payload, length);
}

static ucs_status_t am_short_iov(uct_ep_h ep, uint8_t id, const uct_iov_t *iov, size_t iovcnt)
{
    return prepare(ep, true)->am_short_iov(ep, id, iov, iovcnt);
}

static ssize_t am_bcopy(uct_ep_h ep, uint8_t id, uct_pack_callback_t pack, void *arg,
                        unsigned flags)
{
    return prepare(ep, true)->am_bcopy(ep, id, pack, arg, flags);
}

static ucs_status_t am_zcopy(uct_ep_h ep, uint8_t id, const void *header, unsigned length,
                             const uct_iov_t *iov, size_t iovcnt, unsigned flags,
                             uct_completion_t *comp)
{
    return prepare(ep, true)->am_zcopy(ep, id, header, length, iov, iovcnt, flags, comp);
}

static ucs_status_t put_short(uct_ep_h ep, const void *buffer, unsigned length, uint64_t address,
                              uct_rkey_t rkey)
{
    return prepare(ep, true)->put_short(ep, buffer, length, address, rkey);
}

static ssize_t put_bcopy(uct_ep_h ep, uct_pack_callback_t pack, void *arg, uint64_t address,
                         uct_rkey_t rkey)
{
    return prepare(ep, true)->put_bcopy(ep, pack, arg, address, rkey);
}

static ucs_status_t put_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    return prepare(ep, true)->put_zcopy(ep, iov, iovcnt, address, rkey, comp);
}

static ucs_status_t get_bcopy(uct_ep_h ep, uct_unpack_callback_t unpack, void *arg, size_t length,
                              uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    return prepare(ep, gets_go_fast(ep))->get_bcopy(ep, unpack, arg, length, address, rkey, comp);
}

static ucs_status_t get_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt, uint64_t address,
                              uct_rkey_t rkey, uct_completion_t *comp)
{
    return prepare(ep, gets_go_fast(ep))->get_zcopy(ep, iov, iovcnt, address, rkey, comp);
}

static ucs_status_t post32(uct_ep_h ep, unsigned opcode, uint32_t value, uint64_t address,
                           uct_rkey_t rkey)
{
    return prepare(ep, true)->post32(ep, opcode, value, address, rkey);
}

static ucs_status_t fetch32(uct_ep_h ep, unsigned opcode, uint32_t value, uint32_t *result,
                            uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    return prepare(ep, true)->fetch32(ep, opcode, value, result, address, rkey, comp);
}

static ucs_status_t cswap32(uct_ep_h ep, uint32_t compare, uint32_t swap, uint64_t address,
                            uct_rkey_t rkey, uint32_t *result, uct_completion_t *comp)
{
    return prepare(ep, true)->cswap32(ep, compare, swap, address, rkey, result, comp);
}

static ucs_status_t post64(uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t address,
                           uct_rkey_t rkey)
{
    return prepare(ep, true)->post64(ep, opcode, value, address, rkey);
}

static ucs_status_t fetch64(uct_ep_h ep, unsigned opcode, uint64_t value, uint64_t *result,
                            uint64_t address, uct_rkey_t rkey, uct_completion_t *comp)
{
    return prepare(ep, true)->fetch64(ep, opcode, value, result, address, rkey, comp);
}

static ucs_status_t cswap64(uct_ep_h ep, uint64_t compare, uint64_t swap, uint64_t address,
                            uct_rkey_t rkey, uint64_t *result, uct_completion_t *comp)
{
    return prepare(ep, true)->cswap64(ep, compare, swap, address, rkey, result, comp);
}

static ucs_status_t eager_short(uct_ep_h ep, uct_tag_t tag, const void *data, size_t length)
{
    return prepare(ep, true)->eager_short(ep, tag, data, length);
}

static ssize_t eager_bcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate, uct_pack_callback_t pack,
                           void *arg, unsigned flags)
{
    return prepare(ep, true)->eager_bcopy(ep, tag, immediate, pack, arg, flags);
}

static ucs_status_t eager_zcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                                const uct_iov_t *iov, size_t iovcnt, unsigned flags,
                                uct_completion_t *comp)
{
    return prepare(ep, true)->eager_zcopy(ep, tag, immediate, iov, iovcnt, flags, comp);
}

static ucs_status_t rendezvous_request(uct_ep_h ep, uct_tag_t tag, const void *header,
                                       unsigned length, unsigned flags)
{
    return prepare(ep, true)->rendezvous_request(ep, tag, header, length, flags);
}

static ucs_status_ptr_t rendezvous(uct_ep_h ep, uct_tag_t tag, const void *header, unsigned length,
                                   const uct_iov_t *iov, size_t iovcnt, unsigned flags,
                                   uct_completion_t *comp)
{
    return prepare(ep, true)->rendezvous(ep, tag, header, length, iov, iovcnt, flags, comp);
}

static ucs_status_t tag_receive(uct_iface_h iface, uct_tag_t tag, uct_tag_t mask,
                                const uct_iov_t *iov, size_t iovcnt, uct_tag_context_t *context)
{
    return slow_calls()->tag_receive(iface, tag, mask, iov, iovcnt, context);
}

static ucs_status_t tag_cancel(uct_iface_h iface, uct_tag_context_t *context, int force)
{
    return slow_calls()->tag_cancel(iface, context, force);
}

static rcx_sender_t *sender_of(uct_ep_h ep)
{
    return &rcx_dc_ep_of(ep)->conn->common.sender;
}

static rcx_sender_t *slow_sender_of(uct_ep_h ep)
{
    return prepare(ep, false)->sender_of(ep);
}

const rcx_post_calls_t RCX_POST_CALLS = {
    .sender_of = sender_of,
    .slow_sender_of = slow_sender_of,
    .am_short = am_short,
    .am_short_iov = am_short_iov,
    .am_bcopy = am_bcopy,
    .am_zcopy = am_zcopy,
    .put_short = put_short,
    .put_bcopy = put_bcopy,
    .put_zcopy = put_zcopy,
    .get_bcopy = get_bcopy,
    .get_zcopy = get_zcopy,
    .post32 = post32,
    .fetch32 = fetch32,
    .cswap32 = cswap32,
    .post64 = post64,
    .fetch64 = fetch64,
    .cswap64 = cswap64,
    .eager_short = eager_short,
    .eager_bcopy = eager_bcopy,
    .eager_zcopy = eager_zcopy,
    .rendezvous_request = rendezvous_request,
    .rendezvous = rendezvous,
    .post64_adding = post64,
    .fetch64_adding = fetch64,
    .finish64 = rcx_finish64,
    .finish64_host_order = rcx_finish64_host_order,
    .tag_receive = tag_receive,
    .tag_cancel = tag_cancel,
};
