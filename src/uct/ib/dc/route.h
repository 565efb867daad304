/* SPDX-License-Identifier: BSD-3-Clause */
/* From a peer's address to the address vector of its requests, and back. */
#ifndef RCX_DC_ROUTE_H
#define RCX_DC_ROUTE_H

#include "uct/ib/config/plan.h"
#include "uct/ib/mlx5/ring/av.h"

/* Stock's, on every DCT. */
#define RCX_DC_KEY UINT64_C(0x1ee7a330)

typedef struct {
    rcx_av_local_t local;
    rcx_av_global_t global;
    bool is_global;
} rcx_dc_route_t;

/* The global routes that the kernel has resolved. All zero is an empty set. */
typedef struct {
    void *tree;
} rcx_neighbours_t;

void rcx_neighbours_cleanup(rcx_neighbours_t *neighbours);

typedef struct {
    const rcx_address_t *address;
    uint32_t dct;
    unsigned path_index;
} rcx_dc_target_t;

/* Makes system calls only the first time that it meets a global route. */
ucs_status_t rcx_dc_find_route(const rcx_adapter_t *adapter, const rcx_dc_plan_t *plan,
                               rcx_neighbours_t *neighbours, rcx_dc_target_t target,
                               rcx_dc_route_t *route, rcx_fault_t *fault);

/* As far as a vector tells it; the rest is as at the local port. */
rcx_address_t rcx_dc_address_in(const rcx_port_t *port, const rcx_av_t *av);

#endif
