/* SPDX-License-Identifier: BSD-3-Clause */
/* Device addresses, and whether a peer can be reached. */
#ifndef RCX_CONN_REACH_H
#define RCX_CONN_REACH_H

#include "uct/ib/iface/iface.h"

/* The number of a QP or DCT in an address has its low byte first. */
static inline void rcx_put24(uint8_t bytes[3], uint32_t value)
{
    for (int i = 0; i < 3; i++)
        bytes[i] = value >> 8 * i;
}

static inline uint32_t rcx_get24(const uint8_t bytes[3])
{
    return bytes[0] | bytes[1] << 8 | bytes[2] << 16;
}

ucs_status_t rcx_device_address(uct_iface_h tl_iface, uct_device_addr_t *address);

/* Fails if it is malformed, or if no packet could get there. */
ucs_status_t rcx_read_device_address(const rcx_iface_t *iface, const uct_device_addr_t *packed,
                                     size_t length, rcx_address_t *peer, rcx_fault_t *fault);

ucs_status_t rcx_check_tags_match(const rcx_iface_t *iface, unsigned peer_has_tags,
                                  rcx_fault_t *fault);

typedef ucs_status_t rcx_check_iface_address_t(const rcx_iface_t *iface, const uint8_t *address,
                                               rcx_fault_t *fault);

int rcx_is_reachable(const rcx_iface_t *iface, const rcx_reach_params_t *params,
                     rcx_check_iface_address_t *check_iface_address);

/* For a transport whose endpoints connect to an interface. */
ucs_status_t rcx_refuse_to_connect(uct_ep_h ep, const uct_device_addr_t *device,
                                   const uct_ep_addr_t *peer, const rcx_connect_params_t *params);

#endif
