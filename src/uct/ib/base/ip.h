/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCE v2 GIDs as IP addresses, and their subnets. */
#ifndef RCX_BASE_IP_H
#define RCX_BASE_IP_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* `address` has 4 or 16 bytes, in network order. */
union ibv_gid rcx_gid_of_ip(bool ipv4, const void *address);

/* Prefix lengths count within the address's own family: up to 32 for IPv4, 128 for IPv6. */
bool rcx_gid_is_ipv4(const union ibv_gid *gid);
bool rcx_gid_same_subnet(const union ibv_gid *a, const union ibv_gid *b, unsigned prefix_length);

/*
 * Matches a GID against "all", or a list like "10.0.0.0/8,fd00::/16" that a leading "^" inverts.
 * Returns 1 if it is allowed, 0 if not, and -1 if the list is malformed.
 */
int rcx_subnets_allow(const char *subnets, const union ibv_gid *gid);

/* That of this address, or else of the network device's first in its family; 0 if there is none. */
unsigned rcx_gid_local_prefix_length(const union ibv_gid *gid, unsigned device);

#endif
