/* SPDX-License-Identifier: BSD-3-Clause */
/* The public calls for notifying puts and counters. */
#include "uct/ib/rc/refusal.h"

ucs_status_t rcx_iface_set_notify_handler(uct_iface_h iface, rcx_notify_handler_t handler,
                                          void *arg)
{
    if (!rcx_is_our_iface(iface))
        return UCS_ERR_UNSUPPORTED;
    rcx_iface_of(iface)->on_notify = handler;
    rcx_iface_of(iface)->on_notify_arg = arg;
    return UCS_OK;
}

/* Stock would take the notification for an active message, and parse an old buffer. */
static bool can_notify(uct_ep_h tl_ep)
{
    rcx_ep_t *ep = rcx_ep_of(tl_ep);

    if (!rcx_is_our_iface(tl_ep->iface))
        return false;
    if (rcx_likely(ep->peer_kind != RCX_PEER_STOCK))
        return true;
    rcx_ep_refuse_as(ep, UCS_ERR_UNSUPPORTED,
                     "a notifying put needs a target that runs rcx, and %s does not",
                     rcx_address_text(&ep->peer).text);
    return false;
}

ucs_status_t rcx_put_notify_short(uct_ep_h ep, const void *buffer, unsigned length,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate)
{
    if (!can_notify(ep))
        return UCS_ERR_UNSUPPORTED;
    return rcx_iface_of(ep->iface)->put_notify_short(ep, buffer, length, remote_addr, rkey,
                                                     immediate);
}

ucs_status_t rcx_put_notify_zcopy(uct_ep_h ep, const uct_iov_t *iov, size_t iovcnt,
                                  uint64_t remote_addr, uct_rkey_t rkey, uint32_t immediate,
                                  uct_completion_t *comp)
{
    if (!can_notify(ep))
        return UCS_ERR_UNSUPPORTED;
    return rcx_iface_of(ep->iface)->put_notify_zcopy(ep, iov, iovcnt, remote_addr, rkey, immediate,
                                                     comp);
}

ucs_status_t rcx_iface_counter(uct_iface_h iface, const char *name, uint64_t *value)
{
    if (!rcx_is_our_iface(iface))
        return UCS_ERR_UNSUPPORTED;
    return rcx_counter_read(rcx_iface_of(iface), name, value) ? UCS_OK : UCS_ERR_NO_ELEM;
}
