/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls of <rcx/rcx.h> for revocable access. */
#include "uct/ib/iface/windows.h"

#include "uct/abi/keys.h"
#include "uct/ib/iface/open.h"
#include "uct/ib/ops/window.h"
#include "uct/ib/proto/refusal.h"

#include <errno.h>
#include <stdlib.h>

struct rcx_window {
    rcx_window_key_t key;
    rcx_iface_t *iface;
    struct ibv_mw *handle;
    ucs_list_link_t link;
};

/* A window is tied to the QP that binds it. Only on plain RC does the peer come in by that one. */
static bool has_one_qp_per_peer(uct_iface_h iface)
{
    return rcx_is_our_iface(iface) && rcx_iface_of(iface)->plan.service == RCX_SERVICE_RC &&
           rcx_iface_of(iface)->tags == NULL;
}

ucs_status_t rcx_window_create(uct_iface_h tl_iface, rcx_window_h *created)
{
    rcx_iface_t *iface = rcx_iface_of(tl_iface);
    rcx_fault_t fault;

    if (!has_one_qp_per_peer(tl_iface) || !iface->caps.has_windows)
        return UCS_ERR_UNSUPPORTED;

    rcx_window_h window = malloc(sizeof(*window));
    struct ibv_mw *handle = window != NULL ? ibv_alloc_mw(iface->md.pd, IBV_MW_TYPE_2) : NULL;
    if (handle == NULL) {
        ucs_status_t status = rcx_fail_call(&fault, "ibv_alloc_mw", errno,
                                            rcx_caps_demand(&iface->caps, RCX_SUPPLY_KEYS, 0));

        ucs_error("rcx: %s: cannot create a window: %s", iface->port.name, fault.text);
        free(window);
        return status;
    }
    *window = (struct rcx_window){.key.key = handle->rkey, .iface = iface, .handle = handle};
    ucs_list_add_tail(&iface->windows, &window->link);
    *created = window;
    return UCS_OK;
}

ucs_status_t rcx_window_destroy(rcx_window_h window)
{
    rcx_fault_t fault;

    if (window->key.requests != 0)
        return UCS_ERR_BUSY;

    int error = ibv_dealloc_mw(window->handle);
    if (error != 0) {
        ucs_status_t status = rcx_fail_call(&fault, "ibv_dealloc_mw", error, (rcx_demand_t){0});

        ucs_error("rcx: %s: cannot destroy a window: %s", window->iface->port.name, fault.text);
        return status;
    }
    ucs_list_del(&window->link);
    free(window);
    return UCS_OK;
}

void rcx_iface_destroy_windows(rcx_iface_t *iface)
{
    rcx_window_h window;

    if (!rcx_list_is_empty(&iface->windows))
        ucs_warn("rcx: %s: closing an interface with %lu windows that were not destroyed",
                 iface->port.name, ucs_list_length(&iface->windows));
    rcx_list_for_each(window, &iface->windows, link)
        rcx_window_destroy(window);
}

static rcx_sender_t *sender_of(uct_ep_h ep)
{
    return rcx_iface_of(ep->iface)->path.posts->sender_of(ep);
}

static ucs_status_t change(uct_ep_h ep, rcx_window_h window, const rcx_binding_t *binding,
                           uct_completion_t *comp)
{
    if (!has_one_qp_per_peer(ep->iface))
        return UCS_ERR_UNSUPPORTED;
    if (window->iface != rcx_iface_of(ep->iface))
        return rcx_refuse(sender_of(ep), UCS_ERR_INVALID_PARAM,
                          "the window belongs to another interface");
    return rcx_post_window_change(sender_of(ep), &window->key, binding, comp);
}

ucs_status_t rcx_window_bind(uct_ep_h ep, rcx_window_h window, const rcx_binding_t *binding,
                             uct_rkey_t *rkey, uct_completion_t *comp)
{
    ucs_status_t status = change(ep, window, binding, comp);

    if (status == UCS_INPROGRESS)
        *rkey = rcx_rkey_from_direct(window->key.key);
    return status;
}

ucs_status_t rcx_window_invalidate(uct_ep_h ep, rcx_window_h window, uct_completion_t *comp)
{
    return change(ep, window, NULL, comp);
}

ucs_status_t rcx_am_short_invalidate(uct_ep_h ep, uint8_t id, uint64_t header, const void *payload,
                                     unsigned length, uct_rkey_t rkey)
{
    if (!has_one_qp_per_peer(ep->iface))
        return UCS_ERR_UNSUPPORTED;

    rcx_sender_t *sender = sender_of(ep);
    if (sender->peer.kind == RCX_PEER_STOCK)
        return rcx_refuse(sender, UCS_ERR_UNSUPPORTED,
                          "only a peer that runs rcx has windows, and %s does not",
                          rcx_address_text(&sender->peer.address).text);
    return rcx_post_revocation(sender,
                               &(rcx_revocation_t){id, header, payload, length, (uint32_t)rkey});
}

ucs_status_t rcx_iface_revoked_key(uct_iface_h iface, uct_rkey_t *rkey)
{
    if (!rcx_is_our_iface(iface))
        return UCS_ERR_UNSUPPORTED;

    const rcx_cqe_t *cqe = rcx_iface_of(iface)->rx.revoking;
    if (cqe == NULL)
        return UCS_ERR_NO_ELEM;
    *rkey = rcx_rkey_from_direct(be32toh(cqe->imm_inval_pkey));
    return UCS_OK;
}
