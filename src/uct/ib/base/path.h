/* SPDX-License-Identifier: BSD-3-Clause */
/* From a local port to a peer's: whether there is a way, and which. */
#ifndef RCX_BASE_PATH_H
#define RCX_BASE_PATH_H

#include "uct/ib/base/port.h"

typedef struct {
    struct ibv_ah_attr route;
    enum ibv_mtu mtu;
    unsigned index; /* among the port's parallel paths */
} rcx_path_t;

/* If no packet could reach the peer, the fault says why, with both sides' values. */
ucs_status_t rcx_path_check(const rcx_port_t *port, const rcx_address_t *peer, rcx_fault_t *fault);

/*
 * For a peer that has passed that: whether IP subnets and routes lead to it. It is only a forecast,
 * by which UCP pairs rails; as with stock, a program that connects all the same may find a way.
 */
ucs_status_t rcx_path_check_subnets(const rcx_port_t *port, const rcx_address_t *peer,
                                    rcx_fault_t *fault);

enum ibv_mtu rcx_path_mtu(const rcx_port_t *port, const rcx_address_t *peer);

rcx_path_t rcx_path_to(const rcx_port_t *port, const rcx_address_t *peer, unsigned index);

/*
 * Whether a route is the one that this address asks for. After librdmacm, UCP keeps an endpoint or
 * makes a new one by this answer, and both ends must decide alike. So it is stock's answer, which
 * is no for a floating LID, for path bits, and for a route without the GRH that the address wants.
 */
bool rcx_route_matches(const struct ibv_ah_attr *route, const rcx_address_t *address);

#endif
