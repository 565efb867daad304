/* SPDX-License-Identifier: BSD-3-Clause */
/* The address of a DC interface, as stock lays it out, and the endpoints that are made from one. */
#ifndef RCX_DC_ADDRESS_H
#define RCX_DC_ADDRESS_H

#include "uct/ib/dc/parts.h"

ucs_status_t rcx_dc_iface_address(uct_iface_h tl_iface, uct_iface_addr_t *address);
void rcx_dc_describe(const rcx_iface_t *iface, uct_iface_attr_t *attr);
int rcx_dc_is_reachable(uct_iface_h tl_iface, const rcx_reach_params_t *params);

ucs_status_t rcx_dc_ep_create(const uct_ep_params_t *params, uct_ep_h *created);
int rcx_dc_ep_is_connected(uct_ep_h tl_ep, const rcx_connected_params_t *params);
bool rcx_dc_peer_takes_packs(uct_ep_h ep);

#endif
