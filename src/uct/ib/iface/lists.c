/* SPDX-License-Identifier: BSD-3-Clause */
/* Leads from an endpoint to the sender that is to post its list. */
#include "uct/ib/iface/lists.h"

RCX_INLINE ucs_status_t post(uct_ep_h ep, rcx_kind_t kind, const rcx_sgl_t *list,
                             uct_completion_t *comp)
{
    const rcx_iface_t *iface = rcx_iface_of(ep->iface);

    return rcx_post_list(iface->path.posts->slow_sender_of(ep), &iface->limits,
                         iface->path.write_list, kind, list, comp);
}

ucs_status_t rcx_ep_put_list(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp)
{
    return post(ep, RCX_KIND_PUT_ZCOPY, list, comp);
}

ucs_status_t rcx_ep_get_list(uct_ep_h ep, const rcx_sgl_t *list, uct_completion_t *comp)
{
    return post(ep, RCX_KIND_GET_ZCOPY, list, comp);
}

size_t rcx_iface_longest_list(uct_iface_h iface)
{
    return rcx_iface_of(iface)->limits.list;
}
