/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses, reachability and connection. */
#ifndef RCX_RC_CONNECT_H
#define RCX_RC_CONNECT_H

#include "uct/ib/rc/ep.h"

ucs_status_t rcx_rc_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address);
ucs_status_t rcx_rc_ep_address(uct_ep_h tl_ep, uct_ep_addr_t *address);
void rcx_rc_describe_addresses(const rcx_iface_t *iface, uct_iface_attr_t *attr);

int rcx_rc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params);
ucs_status_t rcx_rc_ep_connect(uct_ep_h tl_ep, const uct_device_addr_t *device_address,
                               const uct_ep_addr_t *ep_address, const rcx_connect_params_t *params);
int rcx_rc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params);

#endif
