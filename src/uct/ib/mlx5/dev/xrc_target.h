/* SPDX-License-Identifier: BSD-3-Clause */
/* The target QPs of an XRC domain, on which any of its processes can hold a handle. */
#ifndef RCX_DEV_XRC_TARGET_H
#define RCX_DEV_XRC_TARGET_H

#include "uct/ib/mlx5/dev/xrc_domain.h"

typedef struct {
    rcx_path_t path;
    uint32_t initiator;
    uint8_t reads, rnr_timer;
} rcx_xrc_target_spec_t;

/* A target lasts until its last handle, in any process, is released. */
ucs_status_t rcx_xrc_target_create(const rcx_xrc_domain_t *domain, const rcx_port_t *port,
                                   const rcx_xrc_target_spec_t *spec, struct ibv_qp **target,
                                   rcx_fault_t *fault);

/* NULL if it has gone, or its number has passed to a target of another initiator. */
struct ibv_qp *rcx_xrc_target_open(const rcx_xrc_domain_t *domain,
                                   const rcx_xrc_target_spec_t *spec, uint32_t number);

void rcx_xrc_target_release(struct ibv_qp *qp);

#endif
