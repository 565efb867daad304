/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes an interface. */
#ifndef RCX_IFACE_OPEN_H
#define RCX_IFACE_OPEN_H

#include "uct/ib/iface/iface.h"

ucs_status_t rcx_iface_open(const rcx_transport_t *transport, uct_md_h md, uct_worker_h worker,
                            const uct_iface_params_t *params, const uct_iface_config_t *config,
                            uct_iface_h *opened);
void rcx_iface_close(uct_iface_h tl_iface);

RCX_INLINE bool rcx_is_our_iface(uct_iface_h iface)
{
    return iface->ops.iface_close == rcx_iface_close;
}

#endif
