/* SPDX-License-Identifier: BSD-3-Clause */
/* What rdma-core has gained since version 35, so that a build with older headers can use it too. */
#ifndef RCX_ABI_VERBS_H
#define RCX_ABI_VERBS_H

#include "uct/abi/service.h"

#include <infiniband/mlx5dv.h>
#include <stdbool.h>

enum {
    RCX_QP_CREATE_OOO_DP = 1 << 7
};

/* Whether such a QP can be made with that flag. */
bool rcx_verbs_place_directly(struct ibv_context *context, rcx_service_t service);

/* The port's active_speed_ex; 0 where the library or the kernel has none. */
uint32_t rcx_verbs_extended_speed(struct ibv_context *context, uint8_t port);

#endif
