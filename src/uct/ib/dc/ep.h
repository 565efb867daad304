/* SPDX-License-Identifier: BSD-3-Clause */
/* UCT's calls on a DC endpoint, other than posts. */
#ifndef RCX_DC_EP_H
#define RCX_DC_EP_H

#include "uct/ib/dc/parts.h"

void rcx_dc_add_ep_ops(uct_iface_ops_t *ops);

/* As rcx_transport_t wants them. */
void rcx_dc_ep_borrow(uct_ep_h tl_ep);
ucs_status_t rcx_dc_ep_invalidate(uct_ep_h tl_ep);
void rcx_dc_rewind(rcx_sender_t *sender, uint64_t position);
void rcx_dc_destroy_eps(rcx_iface_t *iface);

#endif
