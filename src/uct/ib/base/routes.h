/* SPDX-License-Identifier: BSD-3-Clause */
/* What the host's routing tables say of a RoCE v2 peer. */
#ifndef RCX_BASE_ROUTES_H
#define RCX_BASE_ROUTES_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Lengths are those of the longest matching prefix in any table, or -1 if none matches. */
typedef struct {
    int through_device, through_any;
    bool through_loopback; /* as the tables of a VRF have it */
    bool is_local;         /* an address of this host */
} rcx_routes_to_t;

/*
 * `device` is the index of a network device. The tables are read once in a process, so later calls
 * make no system call. False if the kernel does not give them.
 */
bool rcx_find_routes(const union ibv_gid *peer, unsigned device, rcx_routes_to_t *found);

#endif
