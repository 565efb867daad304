/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an XRC endpoint, and the addresses that it is made from. */
#ifndef RCX_XRC_EP_H
#define RCX_XRC_EP_H

#include "uct/ib/xrc/parts.h"

void rcx_xrc_add_ops(uct_iface_ops_t *ops);

/* As rcx_transport_t wants them. */
void rcx_xrc_describe(const rcx_iface_t *iface, uct_iface_attr_t *attr);
int rcx_xrc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params);
int rcx_xrc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params);
void rcx_xrc_ep_prepare(uct_ep_h tl_ep);
void rcx_xrc_reap(rcx_iface_t *iface);
void rcx_xrc_destroy_eps(rcx_iface_t *iface);

#endif
