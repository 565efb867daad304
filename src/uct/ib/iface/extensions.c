/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <rcx/rcx.h>, but for those of windows. */
#include "uct/ib/iface/counters.h"
#include "uct/ib/iface/lists.h"
#include "uct/ib/iface/open.h"
#include "uct/ib/proto/batch.h"
#include "uct/ib/proto/refusal.h"

/* NULL for an endpoint of another transport. */
RCX_INLINE rcx_sender_t *sender_of(uct_ep_h ep)
{
    return rcx_is_our_iface(ep->iface) ? rcx_iface_of(ep->iface)->path.posts->sender_of(ep) : NULL;
}

static RCX_NOINLINE ucs_status_t free_queue_and_start(uct_ep_h ep)
{
    const rcx_transport_t *transport = rcx_iface_of(ep->iface)->transport;

    if (transport->borrow_queue != NULL)
        transport->borrow_queue(ep);
    rcx_sq_stop_gathering(sender_of(ep)->sq);
    return rcx_batch_open(sender_of(ep));
}

ucs_status_t rcx_batch_start(uct_ep_h ep)
{
    rcx_sender_t *sender = sender_of(ep);
    ucs_status_t status = sender != NULL ? rcx_batch_open(sender) : UCS_ERR_UNSUPPORTED;

    return rcx_unlikely(status == UCS_ERR_NO_RESOURCE) ? free_queue_and_start(ep) : status;
}

ucs_status_t rcx_batch_complete(uct_ep_h ep)
{
    rcx_sender_t *sender = sender_of(ep);

    return sender != NULL ? rcx_batch_close(sender, true) : UCS_ERR_UNSUPPORTED;
}

ucs_status_t rcx_batch_abort(uct_ep_h ep)
{
    rcx_sender_t *sender = sender_of(ep);

    return sender != NULL ? rcx_batch_close(sender, false) : UCS_ERR_UNSUPPORTED;
}

/* A handler is told the endpoint that the put came in on, and a DC target has none. */
static bool has_notifications(uct_iface_h iface)
{
    return rcx_iface_of(iface)->plan.service != RCX_SERVICE_DC;
}

ucs_status_t rcx_iface_set_notify_handler(uct_iface_h iface, rcx_notify_handler_t handler,
                                          void *arg)
{
    if (!rcx_is_our_iface(iface) || !has_notifications(iface))
        return UCS_ERR_UNSUPPORTED;
    rcx_rx_set_notify_handler(&rcx_iface_of(iface)->rx, handler, arg);
    return UCS_OK;
}

/* Stock would take the notification for an active message, and parse an old buffer. */
RCX_INLINE bool can_notify(uct_ep_h ep)
{
    rcx_sender_t *sender = sender_of(ep);

    if (sender == NULL)
        return false;
    if (rcx_likely(sender->peer.kind != RCX_PEER_STOCK))
        return true;
    if (has_notifications(ep->iface))
        rcx_refuse(sender, UCS_ERR_UNSUPPORTED,
                   "a notifying put needs a target that runs rcx, and %s does not",
                   rcx_address_text(&sender->peer.address).text);
    return false;
}

ucs_status_t rcx_put_notify_short(uct_ep_h ep, const void *buffer, unsigned length,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate)
{
    if (!can_notify(ep))
        return UCS_ERR_UNSUPPORTED;
    return rcx_iface_of(ep->iface)->path.notify_short(ep, buffer, length, remote_addr, rkey,
                                                      immediate);
}

ucs_status_t rcx_put_notify_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate,
                                  uct_completion_t *comp)
{
    if (!can_notify(ep))
        return UCS_ERR_UNSUPPORTED;
    return rcx_iface_of(ep->iface)->path.notify_zcopy(ep, iov, iovcnt, remote_addr, rkey, immediate,
                                                      comp);
}

ucs_status_t rcx_put_sgl_zcopy(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp)
{
    return rcx_is_our_iface(ep->iface) ? rcx_ep_put_list(ep, list, comp) : UCS_ERR_UNSUPPORTED;
}

ucs_status_t rcx_get_sgl_zcopy(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp)
{
    return rcx_is_our_iface(ep->iface) ? rcx_ep_get_list(ep, list, comp) : UCS_ERR_UNSUPPORTED;
}

size_t rcx_iface_max_sgl_count(uct_iface_h iface)
{
    return rcx_is_our_iface(iface) ? rcx_iface_longest_list(iface) : 0;
}

ucs_status_t rcx_iface_counter(uct_iface_h iface, const char *name, uint64_t *value)
{
    if (!rcx_is_our_iface(iface))
        return UCS_ERR_UNSUPPORTED;
    return rcx_counter_read(rcx_iface_of(iface), name, value) ? UCS_OK : UCS_ERR_NO_ELEM;
}
