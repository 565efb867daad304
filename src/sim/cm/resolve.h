/* SPDX-License-Identifier: BSD-3-Clause */
/* From IP addresses to a port and a path: the work of IP routing, ARP and the subnet manager. */
#ifndef SIM_CM_RESOLVE_H
#define SIM_CM_RESOLVE_H

#include "sim/cm/id.h"

/* These return 0 or an errno. What the last two find out, an event tells. */
int resolve_bind(struct cm_id *id, const union cm_address *address);
int resolve_address(struct cm_id *id, const union cm_address *source,
                    const union cm_address *destination);
int resolve_route(struct cm_id *id);

/* The way back for a request that came with these headers. False if no port here takes it. */
bool resolve_reverse(struct cm_route *route, const struct route *headers);
/* Adds what a subnet manager would have known of the peer's port from the start. */
void resolve_meet(struct cm_route *route, const struct gid *peer, uint16_t mtu);

#endif
