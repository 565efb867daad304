/* SPDX-License-Identifier: BSD-3-Clause */
/* The XRC domain that one user's processes on a host share, and the target QPs in it. */
#ifndef RCX_DEV_XRC_DOMAIN_H
#define RCX_DEV_XRC_DOMAIN_H

#include "uct/ib/base/path.h"

/* All zero while it is closed. */
typedef struct {
    struct ibv_xrcd *xrcd;
    uint64_t id; /* the same in all who share it */
    int fd;
} rcx_xrc_domain_t;

ucs_status_t rcx_xrc_domain_open(rcx_xrc_domain_t *domain, struct ibv_context *context,
                                 rcx_fault_t *fault);
void rcx_xrc_domain_close(rcx_xrc_domain_t *domain);

/*
 * False if an SRQ of the domain has had this number before: what peers still send to that one would
 * arrive here. The caller must then open a domain again, and gets a new one.
 */
bool rcx_xrc_domain_claim(const rcx_xrc_domain_t *domain, uint32_t srq_number);

typedef struct {
    rcx_path_t path;
    uint32_t initiator;
    uint8_t reads, rnr_timer;
} rcx_xrc_target_spec_t;

/* A target lasts until its last handle, in any process, has gone to ibv_destroy_qp. */
ucs_status_t rcx_xrc_target_create(const rcx_xrc_domain_t *domain, const rcx_port_t *port,
                                   const rcx_xrc_target_spec_t *spec, struct ibv_qp **target,
                                   rcx_fault_t *fault);

/* NULL if it has gone, or its number has passed to a target of another initiator. */
struct ibv_qp *rcx_xrc_target_open(const rcx_xrc_domain_t *domain,
                                   const rcx_xrc_target_spec_t *spec, uint32_t number);

#endif
