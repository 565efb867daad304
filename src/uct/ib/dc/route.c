/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds local address vectors itself, and remembers what libmlx5 makes of global ones. */
#include "uct/ib/dc/route.h"

#include <search.h>
#include <stdlib.h>

typedef struct {
    /* All that differs between the routes of one interface. It has no padding. */
    struct {
        uint8_t gid[16];
        uint32_t flow_label;
        uint16_t lid;
        uint8_t gid_index, path_bits;
    } key;
    struct mlx5_wqe_av vector;
} neighbour_t;

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(((neighbour_t *)NULL)->key));
}

void rcx_neighbours_cleanup(rcx_neighbours_t *neighbours)
{
    tdestroy(neighbours->tree, free);
    neighbours->tree = NULL;
}

static ucs_status_t resolve(const rcx_adapter_t *adapter, rcx_neighbours_t *neighbours,
                            struct ibv_ah_attr *path, rcx_av_t *av, rcx_fault_t *fault)
{
    neighbour_t wanted = {.key = {.flow_label = path->grh.flow_label,
                                  .lid = path->dlid,
                                  .gid_index = path->grh.sgid_index,
                                  .path_bits = path->src_path_bits}};

    memcpy(wanted.key.gid, path->grh.dgid.raw, sizeof(wanted.key.gid));

    neighbour_t *const *known = tfind(&wanted, &neighbours->tree, compare);
    if (known != NULL) {
        memcpy(av, &(*known)->vector, sizeof(*av));
        return UCS_OK;
    }

    ucs_status_t status = rcx_adapter_resolve(adapter, path, &wanted.vector, fault);
    if (status != UCS_OK)
        return status;
    memcpy(av, &wanted.vector, sizeof(*av));

    /* Without memory, it is just resolved again next time. */
    neighbour_t *kept = malloc(sizeof(*kept));
    if (kept != NULL) {
        *kept = wanted;
        if (tsearch(kept, &neighbours->tree, compare) == NULL)
            free(kept);
    }
    return UCS_OK;
}

ucs_status_t rcx_dc_find_route(const rcx_adapter_t *adapter, const rcx_dc_plan_t *plan,
                               rcx_neighbours_t *neighbours, rcx_dc_target_t target,
                               rcx_dc_route_t *route, rcx_fault_t *fault)
{
    struct ibv_ah_attr path = rcx_path_to(adapter->port, target.address, target.path_index).route;
    rcx_av_t av = {.local = {0, path.sl, path.src_path_bits, htobe16(path.dlid)}};
    ucs_status_t status = path.is_global ? resolve(adapter, neighbours, &path, &av, fault) : UCS_OK;

    av.local.target = htobe32((path.is_global || !plan->short_av ? MLX5_EXTENDED_UD_AV : 0) |
                              (uint32_t)plan->reverse_sl << 24 | target.dct);
    *route = (rcx_dc_route_t){av.local, av.global, path.is_global};
    return status;
}

rcx_address_t rcx_dc_address_in(const rcx_port_t *port, const rcx_av_t *av)
{
    static const uint8_t no_gid[16];
    rcx_address_t address = port->address;

    address.lid = address.ethernet ? 0 : be16toh(av->local.lid) & ~av->local.path_bits;
    address.has_guid =
        rcx_av_is_long(av->local) && memcmp(av->global.gid, no_gid, sizeof(no_gid)) != 0;
    if (address.has_guid)
        memcpy(address.gid.raw, av->global.gid, sizeof(address.gid.raw));
    else
        address.gid.global.interface_id = 0;
    return address;
}
