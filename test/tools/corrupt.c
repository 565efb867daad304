/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Preloaded, spoils what CORRUPT names, to show that the commands notice. With CORRUPT_IF_SET, it
 * does so only in processes that have the variable of that name.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <uct/api/uct.h>

#define EXPORT     __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static uct_iface_ops_t real;

static bool spoils(const char *name)
{
    const char *victim = getenv("CORRUPT");
    const char *condition = getenv("CORRUPT_IF_SET");
    return victim != NULL && strcmp(victim, name) == 0 &&
           (condition == NULL || getenv(condition) != NULL);
}

static const void *shifted(const void *data)
{
    return (const char *)data + 1;
}

static ucs_status_t ep_am_short(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                                unsigned length)
{
    return real.ep_am_short(ep, id, length == 50 ? header ^ 1 : header, payload, length);
}

static ucs_status_t ep_am_short_iov(uct_ep_h ep, uint8_t id, const uct_iov_t *iov, size_t count)
{
    return real.ep_am_short_iov(ep, id, iov, count == 3 ? 2 : count);
}

static uct_pack_callback_t real_pack;

static size_t pack_wrongly(void *destination, void *arg)
{
    const size_t length = real_pack(destination, arg);
    if (length > 0) {
        ((uint8_t *)destination)[length - 1] ^= 1;
    }
    return length;
}

static ssize_t ep_am_bcopy(uct_ep_h ep, uint8_t id, uct_pack_callback_t pack, void *arg,
                           unsigned flags)
{
    real_pack = pack;
    return real.ep_am_bcopy(ep, id, pack_wrongly, arg, flags);
}

static ucs_status_t ep_am_zcopy(uct_ep_h ep, uint8_t id, const void *header, unsigned length,
                                const uct_iov_t *iov, size_t count, unsigned flags,
                                uct_completion_t *completion)
{
    uct_iov_t reversed[3];
    for (size_t i = 0; i < count; i++) {
        reversed[i] = iov[count - 1 - i];
    }
    return real.ep_am_zcopy(ep, id, header, length, reversed, count, flags, completion);
}

static ucs_status_t ep_put_short(uct_ep_h ep, const void *buffer, unsigned length, uint64_t address,
                                 uct_rkey_t rkey)
{
    return real.ep_put_short(ep, buffer, length == 50 ? 51 : length, address, rkey);
}

static ssize_t ep_put_bcopy(uct_ep_h ep, uct_pack_callback_t pack, void *arg, uint64_t address,
                            uct_rkey_t rkey)
{
    return real.ep_put_bcopy(ep, pack, arg, address + 1, rkey);
}

static ucs_status_t ep_put_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *completion)
{
    return real.ep_put_zcopy(ep, iov, count, address + 1, rkey, completion);
}

static ucs_status_t ep_get_bcopy(uct_ep_h ep, uct_unpack_callback_t unpack, void *arg,
                                 size_t length, uint64_t address, uct_rkey_t rkey,
                                 uct_completion_t *completion)
{
    return real.ep_get_bcopy(ep, unpack, arg, length, address + 1, rkey, completion);
}

static ucs_status_t ep_get_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t count, uint64_t address,
                                 uct_rkey_t rkey, uct_completion_t *completion)
{
    return real.ep_get_zcopy(ep, iov, count, address + 1, rkey, completion);
}

static ucs_status_t ep_atomic32_post(uct_ep_h ep, unsigned op, uint32_t value, uint64_t address,
                                     uct_rkey_t rkey)
{
    return real.ep_atomic32_post(ep, op, value, address + sizeof(value), rkey);
}

static ucs_status_t ep_atomic64_post(uct_ep_h ep, unsigned op, uint64_t value, uint64_t address,
                                     uct_rkey_t rkey)
{
    return real.ep_atomic64_post(ep, op, value + 1, address, rkey);
}

static ucs_status_t ep_atomic32_fetch(uct_ep_h ep, unsigned op, uint32_t value, uint32_t *result,
                                      uint64_t address, uct_rkey_t rkey,
                                      uct_completion_t *completion)
{
    return real.ep_atomic32_fetch(ep, op, value, result + 1, address, rkey, completion);
}

static ucs_status_t ep_atomic_cswap64(uct_ep_h ep, uint64_t compare, uint64_t swap,
                                      uint64_t address, uct_rkey_t rkey, uint64_t *result,
                                      uct_completion_t *completion)
{
    (void)compare;
    return real.ep_atomic64_fetch(ep, UCT_ATOMIC_OP_SWAP, swap, result, address, rkey, completion);
}

static ucs_status_t ep_tag_eager_short(uct_ep_h ep, uct_tag_t tag, const void *data, size_t length)
{
    return real.ep_tag_eager_short(ep, tag ^ 1, data, length);
}

static ssize_t ep_tag_eager_bcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                                  uct_pack_callback_t pack, void *arg, unsigned flags)
{
    return real.ep_tag_eager_bcopy(ep, tag, (uint32_t)immediate, pack, arg, flags);
}

static uct_iov_t moved(const uct_iov_t *iov)
{
    uct_iov_t result = *iov;
    result.buffer = (char *)iov->buffer + 1;
    return result;
}

static ucs_status_t ep_tag_eager_zcopy(uct_ep_h ep, uct_tag_t tag, uint64_t immediate,
                                       const uct_iov_t *iov, size_t count, unsigned flags,
                                       uct_completion_t *completion)
{
    const uct_iov_t first = moved(iov);
    return real.ep_tag_eager_zcopy(ep, tag, immediate, count == 1 ? &first : iov, count, flags,
                                   completion);
}

static ucs_status_ptr_t ep_tag_rndv_zcopy(uct_ep_h ep, uct_tag_t tag, const void *header,
                                          unsigned length, const uct_iov_t *iov, size_t count,
                                          unsigned flags, uct_completion_t *completion)
{
    const uct_iov_t first = moved(iov);
    return real.ep_tag_rndv_zcopy(ep, tag, header, length, &first, count, flags, completion);
}

static ucs_status_ptr_t rendezvous_header(uct_ep_h ep, uct_tag_t tag, const void *header,
                                          unsigned length, const uct_iov_t *iov, size_t count,
                                          unsigned flags, uct_completion_t *completion)
{
    return real.ep_tag_rndv_zcopy(ep, tag, shifted(header), length, iov, count, flags, completion);
}

static ucs_status_t ep_tag_rndv_request(uct_ep_h ep, uct_tag_t tag, const void *header,
                                        unsigned length, unsigned flags)
{
    return real.ep_tag_rndv_request(ep, tag, shifted(header), length, flags);
}

static ucs_status_t iface_tag_recv_zcopy(uct_iface_h iface, uct_tag_t tag, uct_tag_t mask,
                                         const uct_iov_t *iov, size_t count,
                                         uct_tag_context_t *context)
{
    (void)mask;
    return real.iface_tag_recv_zcopy(iface, tag, UINT64_MAX, iov, count, context);
}

static ucs_status_t iface_tag_recv_cancel(uct_iface_h iface, uct_tag_context_t *context, int force)
{
    (void)iface;
    (void)force;
    context->completed_cb(context, 0, 0, 0, NULL, UCS_ERR_CANCELED);
    return UCS_OK;
}

/* Queues the first request behind the second. */
static ucs_status_t ep_pending_add(uct_ep_h ep, uct_pending_req_t *request, unsigned flags)
{
    static uct_pending_req_t *first;
    static unsigned calls;
    if (++calls == 1) {
        first = request;
        return UCS_OK;
    }
    const ucs_status_t status = real.ep_pending_add(ep, request, flags);
    return calls == 2 ? real.ep_pending_add(ep, first, flags) : status;
}

static ucs_status_t iface_flush(uct_iface_h iface, unsigned flags, uct_completion_t *completion)
{
    (void)iface;
    (void)flags;
    (void)completion;
    return UCS_OK;
}

static ucs_status_t iface_event_arm(uct_iface_h iface, unsigned events)
{
    (void)iface;
    (void)events;
    return UCS_OK;
}

static ucs_status_t ep_check(uct_ep_h ep, unsigned flags, uct_completion_t *completion)
{
    (void)ep;
    (void)flags;
    (void)completion;
    return UCS_ERR_ENDPOINT_TIMEOUT;
}

static ucs_status_t refused_messages(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                                     unsigned length)
{
    return real.ep_am_short(ep, id, header, payload, length << 20);
}

/* For calls that are not in the table of operations: spoils the memory that they send. */
static uint8_t *first_region;

EXPORT ucs_status_t uct_md_mem_reg(uct_md_h md, void *address, size_t length, unsigned flags,
                                   uct_mem_h *memh_p)
{
    first_region = first_region == NULL && flags == UCT_MD_MEM_ACCESS_ALL ? address : first_region;
    return NEXT(uct_md_mem_reg)(md, address, length, flags, memh_p);
}

static ucs_status_t source(uct_ep_h ep, const uct_device_addr_t *device, const uct_ep_addr_t *peer)
{
    memset(first_region + 1000, 0, 8);
    return real.ep_connect_to_ep(ep, device, peer);
}

static uct_am_callback_t real_handler;

static ucs_status_t reuse_kept_buffer(void *arg, void *data, size_t length, unsigned flags)
{
    const ucs_status_t status = real_handler(arg, data, length, flags);
    if (status == UCS_INPROGRESS) {
        memset(data, 0, length);
    }
    return status;
}

EXPORT ucs_status_t uct_iface_set_am_handler(uct_iface_h iface, uint8_t id,
                                             uct_am_callback_t handler, void *arg, uint32_t flags)
{
    real_handler = handler;
    return NEXT(uct_iface_set_am_handler)(iface, id, spoils("kept") ? reuse_kept_buffer : handler,
                                          arg, flags);
}

#define SPOIL_BY(member, function) ops->member = spoils(#function) ? (function) : ops->member
#define SPOIL(member)              SPOIL_BY(member, member)

static void spoil_transfers(uct_iface_ops_t *ops)
{
    SPOIL(ep_am_short);
    SPOIL(ep_am_short_iov);
    SPOIL(ep_am_bcopy);
    SPOIL(ep_am_zcopy);
    SPOIL(ep_put_short);
    SPOIL(ep_put_bcopy);
    SPOIL(ep_put_zcopy);
    SPOIL(ep_get_bcopy);
    SPOIL(ep_get_zcopy);
    SPOIL(ep_atomic32_post);
    SPOIL(ep_atomic64_post);
    SPOIL(ep_atomic32_fetch);
    SPOIL(ep_atomic_cswap64);
}

static void spoil_tags(uct_iface_ops_t *ops)
{
    SPOIL(ep_tag_eager_short);
    SPOIL(ep_tag_eager_bcopy);
    SPOIL(ep_tag_eager_zcopy);
    SPOIL(ep_tag_rndv_zcopy);
    SPOIL_BY(ep_tag_rndv_zcopy, rendezvous_header);
    SPOIL(ep_tag_rndv_request);
    SPOIL(iface_tag_recv_zcopy);
    SPOIL(iface_tag_recv_cancel);
}

static void spoil_control(uct_iface_ops_t *ops)
{
    SPOIL(ep_pending_add);
    SPOIL(iface_flush);
    SPOIL(iface_event_arm);
    SPOIL(ep_check);
    SPOIL_BY(ep_am_short, refused_messages);
    SPOIL_BY(ep_connect_to_ep, source);
}

EXPORT ucs_status_t uct_iface_open(uct_md_h md, uct_worker_h worker,
                                   const uct_iface_params_t *params,
                                   const uct_iface_config_t *config, uct_iface_h *iface_p)
{
    const ucs_status_t status = NEXT(uct_iface_open)(md, worker, params, config, iface_p);
    if (status == UCS_OK) {
        uct_iface_ops_t *ops = &(*iface_p)->ops;
        real = *ops;
        spoil_transfers(ops);
        spoil_tags(ops);
        spoil_control(ops);
    }
    return status;
}
