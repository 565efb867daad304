/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCE v2 GIDs as IP addresses: subnets and routes. */
#ifndef RCX_BASE_IP_H
#define RCX_BASE_IP_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Prefix lengths count within the address's own family: up to 32 for IPv4, 128 for IPv6. */
bool rcx_gid_is_ipv4(const union ibv_gid *gid);
bool rcx_gid_same_subnet(const union ibv_gid *a, const union ibv_gid *b, unsigned prefix_length);

/*
 * Matches a GID against "all", or a list like "10.0.0.0/8,fd00::/16" that a leading "^" inverts.
 * Returns 1 if it is allowed, 0 if not, and -1 if the list is malformed.
 */
int rcx_subnets_allow(const char *subnets, const union ibv_gid *gid);

/* The prefix length that the host has configured for this address, or 0 if it has none. */
unsigned rcx_gid_local_prefix_length(const union ibv_gid *gid);

/* False only if the kernel says that it has no route. Sends no packet. */
bool rcx_gid_has_route(const union ibv_gid *from, const union ibv_gid *to);

#endif
