/* SPDX-License-Identifier: BSD-3-Clause */
/* Allocates, registers and maps device memory. */
#include "uct/ib/mlx5/dev/device_memory.h"

#include <errno.h>

static ucs_status_t build(rcx_device_memory_t *memory, struct ibv_pd *pd, const rcx_caps_t *caps,
                          size_t size, rcx_fault_t *fault)
{
    struct ibv_alloc_dm_attr attr = {.length = size, .log_align_req = rcx_log2(sizeof(rcx_bb_t))};
    struct mlx5dv_dm inside = {0};
    char call[64] = "";

    rcx_append(call, sizeof(call), "ibv_alloc_dm of %zu bytes", size);
    memory->dm = ibv_alloc_dm(pd->context, &attr);
    if (memory->dm == NULL)
        return rcx_fail_call(fault, call, errno,
                             rcx_caps_demand(caps, RCX_SUPPLY_DEVICE_MEMORY, 0));

    memory->mr = ibv_reg_dm_mr(pd, memory->dm, 0, size, IBV_ACCESS_ZERO_BASED);
    if (memory->mr == NULL)
        return rcx_fail_call(fault, "ibv_reg_dm_mr", errno,
                             rcx_caps_demand(caps, RCX_SUPPLY_KEYS, 0));

    int error = mlx5dv_init_obj(&(struct mlx5dv_obj){.dm = {memory->dm, &inside}}, MLX5DV_OBJ_DM);
    if (error != 0)
        return rcx_fail_call(fault, "mlx5dv_init_obj", error, (rcx_demand_t){0});
    memory->bbs = inside.buf;
    return UCS_OK;
}

ucs_status_t rcx_device_memory_create(rcx_device_memory_t *memory, struct ibv_pd *pd,
                                      const rcx_caps_t *caps, size_t size, rcx_fault_t *fault)
{
    *memory = (rcx_device_memory_t){0};

    ucs_status_t status = build(memory, pd, caps, size, fault);
    if (status != UCS_OK)
        rcx_device_memory_destroy(memory);
    return status;
}

void rcx_device_memory_destroy(rcx_device_memory_t *memory)
{
    if (memory->mr != NULL)
        ibv_dereg_mr(memory->mr);
    if (memory->dm != NULL)
        ibv_free_dm(memory->dm);
    *memory = (rcx_device_memory_t){0};
}
